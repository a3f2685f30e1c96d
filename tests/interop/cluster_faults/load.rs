//! The traffic: a writer for each node, which goes on sending to it whatever it has become, and
//! resharders, which finish each move through whichever nodes are then the primaries.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::history::{Action, Contents, Key, Move, Outcome, Receipt, TOKEN_LEN, Write};
use super::hosts::{NODES, SHARDS, connect, endpoint, first_owner, primary, run, shard_of};
use crate::support::{Client, Value, encode_request, eventually};

pub const RESHARDERS: usize = 2;
const SLOTS_IN_USE: usize = 24;
/// Of each slot's first keys, some are appended to and as many are never touched.
const APPENDED_KEYS: usize = 4;
/// About this many of the keys that were set are left undeleted.
const SPARED_KEYS: usize = 100;
const WRITER_PATIENCE: Duration = Duration::from_millis(500);

pub struct Load {
    pub origin: Instant,
    pub is_over: AtomicBool,
    /// Each slot in use, with its hash tag and the shard that last got it.
    slots: BTreeMap<i64, (usize, AtomicUsize)>,
    tokens: AtomicUsize,
    deletable: Mutex<VecDeque<Key>>,
    /// For each shard, it is told just before a MIGRATE from it or to it.
    migrates: [Condvar; 3],
}

impl Load {
    pub fn new() -> Self {
        let slots = (0..SLOTS_IN_USE).map(|tag| {
            let slot = run(0, &format!("CLUSTER KEYSLOT {tag}")).integer();
            (slot, (tag, first_owner(slot).into()))
        });
        let (origin, is_over, slots) = (Instant::now(), false.into(), slots.collect());
        let (tokens, deletable, migrates) = Default::default();
        Self { origin, is_over, slots, tokens, deletable, migrates }
    }

    /// Keys are in flight for so little of the time that a fault has to be aimed at it. False if none
    /// are about to be.
    pub fn await_migrate(&self, shard: usize) -> bool {
        let patience = Duration::from_millis(200);
        !self.migrates[shard].wait_for(&mut self.deletable.lock(), patience).timed_out()
    }

    fn key(&self, slot: i64, name: impl std::fmt::Display) -> Key {
        Key { slot, name: format!("{{{}}}{name}", self.slots[&slot].0) }
    }

    fn token(&self) -> String {
        format!("{:0width$},", self.tokens.fetch_add(1, Relaxed), width = TOKEN_LEN - 1)
    }

    fn owner(&self, slot: i64) -> usize {
        self.slots[&slot].1.load(Relaxed)
    }

    /// Sets the first keys, and waits until all replicas have them.
    pub fn fill(&self) -> Contents {
        let keys = self.slots.keys().flat_map(|&slot| {
            (0..2 * APPENDED_KEYS).map(move |index| (self.key(slot, index), self.token()))
        });
        let contents = Contents::from_iter(keys);
        for (key, token) in &contents {
            let (node, set) = (SHARDS[self.owner(key.slot)].start, &["SET", &key.name, token]);
            eventually("a first key is set", || !run(node, &set.join(" ")).is_error());
        }
        for nodes in SHARDS {
            let replicas = nodes.len() as i64 - 1;
            eventually("the replicas have the first keys", || {
                run(nodes.start, &format!("WAIT {replicas} 0")) == Value::Integer(replicas)
            });
        }
        contents
    }

    /// Writes until the run is over. It follows ASK, and never MOVED.
    pub fn write_to(&self, home: usize, mut random: StdRng) -> Vec<Write> {
        let (mut writes, mut clients) = (Vec::new(), Vec::from_iter(NODES.map(|_| None)));
        while !self.is_over.load(Relaxed) {
            let ((action, key), waits) = (self.choose(home, &mut random), random.random_bool(0.05));
            let (mut next, mut outcome) = (Some(home), Outcome::Refused);
            for is_asking in [false, true] {
                let Some(node) = next.take() else { break };
                let (key, token, sent) = (key.clone(), self.token(), self.origin.elapsed());
                let mut write = Write { key, action, token, node, sent, ended: sent, outcome };
                let client = clients[node].take().or_else(|| connect(node, WRITER_PATIENCE).ok());
                let Some(mut client) = client else { break };
                if let Ok(asked) = self.send(&mut client, &mut write, is_asking, waits) {
                    (next, clients[node]) = (asked, Some(client));
                }
                outcome = write.outcome;
                writes.push(write);
            }
            if let (Action::Set, Outcome::Acknowledged(_)) | (Action::Delete, Outcome::Refused) =
                (action, outcome)
            {
                self.deletable.lock().push_back(key);
            }
            sleep(Duration::from_millis(if outcome == Outcome::Refused { 25 } else { 8 }));
        }
        writes
    }

    /// Mostly in a slot that the node's shard has.
    fn choose(&self, node: usize, random: &mut StdRng) -> (Action, Key) {
        let is_own = |slot| self.owner(slot) == shard_of(node);
        let slots = Vec::from_iter(self.slots.keys().copied());
        let own = slots.iter().filter(|&&slot| is_own(slot)).choose(random);
        let slot = *own.filter(|_| random.random_bool(0.8)).or(slots.choose(random)).unwrap();
        let mut deletable = self.deletable.lock();
        let doomed = deletable.iter().position(|key| is_own(key.slot));
        match (random.random_range(0..10), doomed.filter(|_| deletable.len() > SPARED_KEYS)) {
            (0..2, _) => (Action::Set, self.key(slot, self.token())),
            (2..5, Some(at)) => (Action::Delete, deletable.remove(at).unwrap()),
            _ => (Action::Append, self.key(slot, random.random_range(0..APPENDED_KEYS))),
        }
    }

    /// Fills in the outcome. Returns the node that an ASK names.
    fn send(
        &self,
        client: &mut Client,
        write: &mut Write,
        is_asking: bool,
        waits: bool,
    ) -> io::Result<Option<usize>> {
        write.outcome = Outcome::Unknown;
        let request = match write.action {
            Action::Append => encode_request(&["APPEND", &write.key.name, &write.token]),
            Action::Set => encode_request(&["SET", &write.key.name, &write.token]),
            Action::Delete => encode_request(&["DEL", &write.key.name]),
        };
        let asking = if is_asking { encode_request(&["ASKING"]) } else { Vec::new() };
        client.try_send_raw(&[asking, request, encode_request(&["CLUSTER", "INFO"])].concat())?;
        if is_asking {
            client.try_read()?;
        }
        let (reply, info) = (client.try_read()?.value, client.try_read()?.value);
        write.ended = self.origin.elapsed();
        if reply.is_error() {
            write.outcome = Outcome::Refused;
            let is_asked = |node: &usize| {
                reply.text() == format!("ASK {} {}", write.key.slot, endpoint(*node))
            };
            return Ok(NODES.into_iter().find(is_asked));
        }
        let epoch = info.text().lines().find_map(|line| line.strip_prefix("cluster_my_epoch:"));
        let number = if write.action == Action::Set { 1 } else { reply.integer() };
        let receipt =
            Receipt { number, epoch: epoch.unwrap().parse().unwrap(), is_confirmed: false };
        write.outcome = Outcome::Acknowledged(receipt);
        if waits {
            let replicas = SHARDS[shard_of(write.node)].len() as i64 - 1;
            let count = client.try_call(&["WAIT", &replicas.to_string(), "50"])?.value;
            let is_confirmed = count == Value::Integer(replicas);
            write.outcome = Outcome::Acknowledged(Receipt { is_confirmed, ..receipt });
        }
        Ok(None)
    }

    /// Moves its share of the slots in turn, until the run is over.
    pub fn reshard(&self, share: usize, ids: &[String], mut random: StdRng) -> Vec<Move> {
        let slots = self.slots.keys().skip(share).step_by(RESHARDERS).cycle();
        let moves = slots.take_while(|_| !self.is_over.load(Relaxed)).map(|&slot| {
            let (from, opened) = (self.owner(slot), self.origin.elapsed());
            let to = (from + random.random_range(1..SHARDS.len())) % SHARDS.len();
            let mut last_failure = String::new();
            while let Err(failure) = self.try_move(slot, from, to, ids) {
                // A key that both nodes hold would stop redis-cli for good.
                assert!(!failure.contains("BUSYKEY"), "slot {slot} from shard {from}: {failure}");
                assert!(self.origin.elapsed() < opened + Duration::from_secs(120), "{failure}");
                if failure != last_failure {
                    println!(
                        "{:.3?} slot {slot}, {from} to {to}: {failure}",
                        self.origin.elapsed()
                    );
                }
                last_failure = failure;
                sleep(Duration::from_millis(100));
            }
            self.slots[&slot].1.store(to, Relaxed);
            Move { slot, from, to, opened, closed: self.origin.elapsed() }
        });
        moves.collect()
    }

    /// The steps of `redis-cli --cluster reshard`. They can be repeated after any failure.
    fn try_move(&self, slot: i64, from: usize, to: usize, ids: &[String]) -> Result<(), String> {
        let (source, target) = primary(from).zip(primary(to)).ok_or("a shard has no primary")?;
        let call = |node, line: String| match run(node, &line) {
            error @ Value::Error(_) => Err(format!("node {node}: {}", error.text())),
            reply => Ok(reply),
        };
        let set_slot = |node, state, other: usize| {
            call(node, format!("CLUSTER SETSLOT {slot} {state} {}", ids[other]))
        };
        match set_slot(target, "IMPORTING", source) {
            Err(error) if error.contains("already the owner") => return Ok(()),
            outcome => outcome?,
        };
        set_slot(source, "MIGRATING", target)?;
        loop {
            let keys = call(source, format!("CLUSTER GETKEYSINSLOT {slot} 3"))?;
            let keys = Vec::from_iter(keys.items().iter().map(Value::text)).join(" ");
            if keys.is_empty() {
                break;
            }
            let (ip, port) = (endpoint(target).ip(), endpoint(target).port());
            _ = [from, to].map(|shard| self.migrates[shard].notify_one());
            call(source, format!("MIGRATE {ip} {port}  0 3000 KEYS {keys}"))?;
            sleep(Duration::from_millis(25));
        }
        set_slot(target, "NODE", target)?;
        set_slot(source, "NODE", target).map(drop)
    }
}
