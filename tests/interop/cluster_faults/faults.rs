//! The faults. Most come in rounds of up to three that overlap, and some rounds are sure to end a
//! primary's reign. The seed chooses their kinds, their times and the roles of their victims.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::history::Time;
use super::hosts::{ETCD, Hosts, NODES, SHARDS, is_whole, primary, run, run_within};
use super::load::Load;
use crate::support::{Value, eventually};

#[derive(Debug)]
enum Fault {
    Kill(Vec<usize>),
    Pause(Vec<usize>),
    /// What the first hosts send to the second is lost, and what comes back too unless it is one-way.
    Cut {
        from: Vec<usize>,
        to: Vec<usize>,
        is_one_way: bool,
    },
    /// CLUSTER FAILOVER, which may well be refused.
    HandOver(usize),
    /// The same, and the replica is killed as soon as it answers.
    HandOverAndKill(usize),
}

fn everyone() -> Vec<usize> {
    NODES.chain(ETCD).collect()
}

impl Fault {
    fn cut(from: Vec<usize>, mut to: Vec<usize>, is_one_way: bool) -> Self {
        to.retain(|host| !from.contains(host));
        Self::Cut { from, to, is_one_way }
    }

    /// Most strike `shard`, so that the faults of a round meet.
    fn choose(random: &mut StdRng, shard: usize) -> Self {
        let shard = if random.random_bool(0.7) { shard } else { random.random_range(0..3) };
        let (nodes, others) = (SHARDS[shard].clone(), SHARDS[(shard + 1) % 3].clone());
        let primary = primary(shard).unwrap_or(nodes.start);
        let replicas = Vec::from_iter(nodes.clone().filter(|&node| node != primary));
        let replica = *replicas.choose(random).unwrap();
        let node = if random.random_bool(0.7) { primary } else { replica };
        let member = ETCD.choose(random).unwrap();
        let (kind, is_one_way, turns) =
            (random.random_range(0..26), random.random_bool(0.3), random.random());
        let cut = |one, other| match Self::cut(one, other, is_one_way) {
            Self::Cut { from, to, .. } if turns => Self::cut(to, from, is_one_way),
            cut => cut,
        };
        match kind {
            0..4 => Self::Kill(vec![node]),
            4 => Self::Kill(nodes.collect()),
            5..8 => Self::Pause(vec![node]),
            8..10 => cut(vec![node], everyone()),
            10..12 => cut(vec![node], ETCD.collect()),
            12 => cut(vec![primary], vec![replica]),
            13 => cut(vec![primary], ETCD.chain([replica]).collect()),
            14 => cut(nodes.collect(), others.collect()),
            15 => cut(vec![primary, member], everyone()),
            16 => cut(NODES.collect(), ETCD.collect()),
            17 => Self::Kill(vec![member]),
            18 => Self::Pause(vec![member]),
            19 => Self::Kill(ETCD.collect()),
            20 => Self::Pause(ETCD.collect()),
            21..24 => Self::HandOver(replica),
            _ => Self::HandOverAndKill(replica),
        }
    }

    fn set(&self, hosts: &mut Hosts, is_on: bool) {
        match self {
            Self::Kill(victims) if is_on => victims.iter().for_each(|&host| hosts.kill(host)),
            Self::Kill(victims) => victims.iter().for_each(|&host| hosts.launch(host)),
            Self::Pause(victims) => {
                let name = if is_on { "-STOP" } else { "-CONT" };
                victims.iter().for_each(|&host| hosts.signal(host, name));
            }
            Self::Cut { from, to, is_one_way } => {
                let pairs = from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to)));
                let back = pairs.clone().map(|(from, to)| (to, from)).filter(|_| !is_one_way);
                hosts.network.set_cut(&Vec::from_iter(pairs.chain(back)), is_on);
            }
            Self::HandOver(replica) if is_on => {
                run_within(*replica, "CLUSTER FAILOVER", Duration::from_millis(100));
            }
            Self::HandOver(_) => {}
            &Self::HandOverAndKill(replica) => {
                Self::HandOver(replica).set(hosts, is_on);
                Self::Kill(vec![replica]).set(hosts, is_on);
            }
        }
    }
}

pub struct Saboteur<'a> {
    pub hosts: &'a mut Hosts,
    pub random: StdRng,
    pub load: &'a Load,
}

impl Saboteur<'_> {
    /// Causes that many faults, and heals them all. Returns each primary that was killed while nothing
    /// else was wrong, and when.
    pub fn strike(&mut self, mut count: usize) -> Vec<(usize, Time)> {
        let mut lone_kills = Vec::new();
        for round in 0.. {
            let shard = self.random.random_range(0..SHARDS.len());
            count -= match round % 10 {
                _ if count == 0 => break,
                0 => {
                    lone_kills.push(self.depose(shard, |victim| Fault::Kill(vec![victim])));
                    1
                }
                2 => {
                    self.depose(shard, |victim| Fault::cut(vec![victim], everyone(), false));
                    1
                }
                4 | 7 => {
                    self.strand(shard);
                    1
                }
                _ => {
                    let overlapping = self.random.random_range(1..=3).min(count);
                    self.overlap(shard, overlapping);
                    overlapping
                }
            };
            sleep(self.some_millis(1500));
        }
        lone_kills
    }

    /// Until each shard has a primary that all its replicas follow, and all nodes know it.
    pub fn await_recovery(&self) {
        let is_followed = |shard: usize| {
            let replicas = SHARDS[shard].len() as i64 - 1;
            let count = primary(shard).map(|node| run(node, &format!("WAIT {replicas} 200")));
            count == Some(Value::Integer(replicas))
        };
        eventually("the cluster has recovered", || {
            sleep(Duration::from_millis(200));
            (0..SHARDS.len()).all(is_followed) && is_whole()
        });
    }

    fn some_millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.random.random_range(0..most))
    }

    fn set(&mut self, fault: &Fault, is_on: bool) {
        println!(
            "{:.3?} {} {fault:?}",
            self.load.origin.elapsed(),
            if is_on { "start" } else { "end" }
        );
        fault.set(self.hosts, is_on);
    }

    /// The primary of a shard that has recovered, at a moment when keys are likely to be in flight.
    fn aim_at(&self, shard: usize) -> usize {
        self.await_recovery();
        let victim = primary(shard).unwrap_or(SHARDS[shard].start);
        (0..10).any(|_| self.load.await_migrate(shard));
        victim
    }

    /// The fault lasts until a replica has taken over. Returns its victim and its start.
    fn depose(&mut self, shard: usize, fault: fn(usize) -> Fault) -> (usize, Time) {
        let (victim, at) = (self.aim_at(shard), self.load.origin.elapsed());
        self.set(&fault(victim), true);
        eventually("a replica takes over", || {
            sleep(Duration::from_millis(200));
            primary(shard).is_some_and(|node| node != victim)
        });
        sleep(Duration::from_millis(300));
        self.set(&fault(victim), false);
        (victim, at)
    }

    /// Kills a primary that has writes which its replicas lack.
    fn strand(&mut self, shard: usize) {
        let victim = self.aim_at(shard);
        let faults = [
            Fault::cut(vec![victim], SHARDS[shard].clone().collect(), false),
            Fault::Kill(vec![victim]),
        ];
        for (fault, millis) in faults.iter().zip([700, 3000]) {
            self.set(fault, true);
            sleep(Duration::from_millis(millis));
        }
        faults.iter().for_each(|fault| self.set(fault, false));
    }

    fn overlap(&mut self, shard: usize, count: usize) {
        let (started, mut events) = (Instant::now(), Vec::new());
        for index in 0..count {
            let start = if index == 0 { Duration::ZERO } else { self.some_millis(3000) };
            // Some end well before a failover, and the rest at about its time or after.
            let length = match self.random.random_bool(0.3) {
                true => self.some_millis(500),
                false => Duration::from_millis(1500) + self.some_millis(3000),
            };
            events.extend([(start, index), (start + length, index)]);
        }
        events.sort();
        let mut faults = Vec::from_iter((0..count).map(|_| None));
        for (at, index) in events {
            sleep(at.saturating_sub(started.elapsed()));
            match faults[index].take() {
                Some(fault) => self.set(&fault, false),
                None => {
                    let fault = Fault::choose(&mut self.random, shard);
                    self.load.await_migrate(shard);
                    sleep(Duration::from_micros(self.random.random_range(0..3000)));
                    self.set(faults[index].insert(fault), true);
                }
            }
        }
    }
}
