//! A primary's permit to serve, and a replica's duty to wait it out.
//!
//! A permit runs for a little under one term from the moment that a sign of life was *sent*. A replica
//! takes over only a whole term after the last sign that it *heard*. There are two kinds of sign: a
//! promise that every replica gives, and a write to the primary's presence in etcd. So safety rests
//! on etcd's transactions and on the pace of clocks, and not on when etcd ends a lease.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::agent::Agent;
use super::etcd::Outcome;
use super::local_copy::Saved;
use super::map::{Map, Standing};
use super::mirror::Presence;
use crate::config::Config;
use crate::engine::Engine;
use crate::persist::copies;
use crate::replication::shard;
use crate::resp::{Error, Result};

/// etcd gives no shorter lease.
const SHORTEST_LEASE_SECONDS: i64 = 2;
const LONGEST_BETWEEN_ROUNDS: Duration = Duration::from_millis(500);

fn lease_seconds(config: &Config) -> i64 {
    (config.cluster_node_timeout / 1000).clamp(SHORTEST_LEASE_SECONDS, 24 * 3600)
}

/// No longer than the lease, so that a permit ends before that can lapse.
pub fn term(config: &Config) -> Duration {
    let millis = config.cluster_node_timeout.clamp(1000, lease_seconds(config) * 1000);
    Duration::from_millis(millis.unsigned_abs())
}

pub struct Tenure {
    permit: Cell<Option<Instant>>,
    /// Until then, another node of the shard may be serving.
    quiet_at: Cell<Instant>,
    /// A primary that has come back without its data gives no sign of life.
    pub is_abdicating: Cell<bool>,
    /// It may have handed over, and its heir would then wait for no permit to run out.
    pub is_suspended: Cell<bool>,
    /// Whether the local copy has this node's place. Were a primary to serve before that, it could start
    /// again as a replica, and promise its predecessor to keep still.
    pub is_recorded: Cell<bool>,
    /// What the local copy should say of the log.
    pub has_whole_log: Cell<bool>,
    /// Whether it has served as a primary since it started.
    has_served: Cell<bool>,
}

/// What the engine has of the shard's data.
#[derive(Clone, Copy)]
pub struct Holding {
    pub offset: Option<u64>,
    has_linked: bool,
    is_logged: bool,
}

impl Holding {
    pub fn of(engine: &Engine) -> Self {
        let is_logged = copies::synced(engine).is_some();
        Self { offset: shard::offset(engine), has_linked: engine.role.has_linked, is_logged }
    }
}

impl Tenure {
    pub fn new(saved: &Saved) -> Self {
        let tenure = Self {
            permit: None.into(),
            quiet_at: Instant::now().into(),
            is_abdicating: false.into(),
            is_suspended: false.into(),
            is_recorded: true.into(),
            has_whole_log: saved.has_whole_log.into(),
            has_served: false.into(),
        };
        // What the last process promised is not known.
        if saved.must_wait || !saved.map.myself().is_primary() {
            tenure.wait(saved.map.my_primary().unwrap_or(saved.map.myself()).term());
        }
        tenure
    }

    fn wait(&self, term: Duration) {
        self.quiet_at.set(self.quiet_at.get().max(Instant::now() + term));
    }

    /// Takes note of a sign of life from this node's primary.
    pub fn hear(&self, map: &Map) {
        if let Some(primary) = map.my_primary().filter(|primary| primary.id != map.me) {
            self.wait(primary.term());
        }
    }

    pub fn follow(&self, old: &Map, new: &Map) {
        if old.place() == new.place() {
            return;
        }
        self.is_recorded.set(false);
        self.permit.set(None);
        self.hear(new);
        let myself = new.myself();
        if myself.is_primary() && (myself.was_handed_over || myself.shard != old.myself().shard) {
            self.quiet_at.set(Instant::now());
        }
    }

    /// Whether this process has linked to a primary, or served as one.
    pub fn has_taken_part(&self, holding: Holding) -> bool {
        holding.has_linked || self.has_served.get()
    }

    pub fn note(&self, holding: Holding) {
        let has_data = self.has_whole_log.get() || !self.is_abdicating.get();
        self.has_whole_log.set(has_data && holding.is_logged);
    }

    /// How long another node of the shard may yet serve.
    pub fn wait_left(&self) -> Duration {
        self.quiet_at.get().saturating_duration_since(Instant::now())
    }

    pub fn must_wait(&self) -> bool {
        !self.wait_left().is_zero()
    }

    pub fn permit_left(&self) -> Duration {
        self.permit
            .get()
            .map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()))
    }

    pub fn has_permit(&self) -> bool {
        !self.permit_left().is_zero()
    }
}

#[derive(Default)]
struct Lease {
    /// With its length in seconds.
    held: Option<(i64, i64)>,
    renewed: Option<Instant>,
    written: Option<Presence>,
}

impl Agent {
    /// Replicas go by the term in the record, so a longer one counts only once it is there.
    fn own_term(&self) -> Duration {
        self.myself().term().min(term(&self.config()))
    }

    fn may_serve(&self) -> bool {
        let Tenure { is_abdicating, is_suspended, is_recorded, .. } = &self.tenure;
        self.myself().is_primary()
            && is_recorded.get()
            && !(self.tenure.must_wait() || is_abdicating.get() || is_suspended.get())
    }

    /// Stops serving until it is known what became of this node's last transaction.
    pub fn suspend_if_in_doubt(&self) {
        if self.is_in_doubt() {
            self.tenure.is_suspended.set(true);
            self.tenure.permit.set(None);
            self.desk.adjust(|view| view.permit = None);
        }
    }

    /// `sent` is when the sign of life was about to leave, and `term` the term as it was then.
    fn extend_permit(&self, sent: Instant, term: Duration) {
        // The tenth allows for clocks of different pace.
        let permit = Some(sent + term * 9 / 10);
        if self.may_serve() && permit > self.tenure.permit.get() {
            self.tenure.permit.set(permit);
            self.tenure.has_served.set(true);
            self.desk.adjust(move |view| (view.permit, view.grace_until) = (permit, None));
        }
    }

    pub async fn hold_lease(&self) {
        let mut lease = Lease::default();
        loop {
            // An engine that is stuck does not answer, and so its lease lapses.
            let holding = self.desk.ask(|_, engine| Holding::of(engine)).await;
            self.tenure.note(holding);
            let is_registered = self.mirror().is_stored(&self.myself());
            if is_registered && !(self.tenure.is_abdicating.get() && self.myself().is_primary()) {
                _ = self.renew(&mut lease, self.presence(holding)).await;
            }
            self.rest().await;
        }
    }

    /// A replica that has restarted does not stand before it has linked again. It may have missed any
    /// number of writes, which a primary that is only slow to start still has.
    fn presence(&self, holding: Holding) -> Presence {
        let (map, offset) = (self.map(), holding.offset);
        let is_willing = map.myself().standing == Standing::InSync
            && offset.is_some()
            && !self.config().cluster_replica_no_failover;
        let stands = is_willing && self.tenure.has_taken_part(holding);
        let is_silent = map.my_primary().is_some_and(|it| self.tenure.wait_left() < it.term() / 3);
        Presence { stands, bid: offset.filter(|_| is_willing && (is_silent || !stands)) }
    }

    /// Writes to etcd only what is needed, as each write stays in its history.
    async fn renew(&self, lease: &mut Lease, presence: Presence) -> Result<()> {
        let (sent, term, me) = (Instant::now(), self.own_term(), self.myself().id.clone());
        let is_new = self.mirror().presence(&me).is_none() || lease.written.is_none();
        let is_short = self.may_serve() && self.tenure.permit_left() < term / 2;
        let must_write = is_new || is_short || lease.written != Some(presence);
        if !must_write && lease.renewed.is_some_and(|renewed| renewed.elapsed() < term / 4) {
            return Ok(());
        }
        let id = self.keep_lease(lease).await?;
        lease.renewed = Some(sent);
        let (seen, expected, puts) = {
            let mirror = self.mirror();
            let must_write = must_write || lease.written.is_none();
            let version = (is_new || lease.written.is_none()).then(|| mirror.put_version());
            let puts =
                must_write.then(|| mirror.put_presence(presence, id)).into_iter().chain(version);
            // Without a write, this finds out whether the watch has fallen behind.
            let expected = if must_write { mirror.same_record(&me) } else { mirror.same_version() };
            (mirror.news, expected, Vec::from_iter(puts))
        };
        let (writes, was_serving) = (!puts.is_empty(), self.may_serve());
        match self.heed(self.etcd.transact(&[expected], puts).await)? {
            Outcome::Committed { .. } if writes => {
                lease.written = Some(presence);
                if was_serving && !self.is_in_doubt() {
                    self.extend_permit(sent, term);
                }
                if is_new {
                    self.catch_up(seen).await;
                }
            }
            Outcome::Committed { .. } => {}
            Outcome::Conflict => self.catch_up(seen).await,
        }
        Ok(())
    }

    async fn keep_lease(&self, lease: &mut Lease) -> Result<i64> {
        let seconds = lease_seconds(&self.config());
        if let Some((id, _)) = lease.held.filter(|held| held.1 == seconds)
            && self.heed(self.etcd.keep_alive(id).await)?
        {
            return Ok(id);
        }
        let id = self.heed(self.etcd.grant(seconds).await)?;
        (lease.held, lease.written) = (Some((id, seconds)), None);
        Ok(id)
    }

    /// Asks every replica to promise not to take over. This needs no etcd.
    pub async fn gather_promises(&self, copy_is_current: bool) {
        let (mut were_all_there, mut knows_map) = (true, copy_is_current);
        loop {
            self.desk.ask(|_, _| ()).await;
            knows_map |= !self.is_in_doubt();
            if !self.may_serve() || !knows_map {
                self.rest().await;
                continue;
            }
            let (sent, term, me) = (Instant::now(), self.own_term(), self.myself().id.clone());
            let replicas = Vec::from_iter(self.map().other_replicas().cloned());
            // Promises that cannot add up to a permit would only hold back a failover.
            let millis = if were_all_there { term.as_millis() } else { 0 }.to_string();
            let words = ["promise", &me, &millis];
            let answers = replicas.iter().map(|node| self.call(node, &words, self.patience()));
            let are_all_there = join_all(answers).await.iter().all(Result::is_ok);
            if were_all_there && are_all_there {
                self.extend_permit(sent, term);
            }
            let is_back = are_all_there && !were_all_there;
            were_all_there = are_all_there;
            if !is_back {
                let pause = (term / 4).min(LONGEST_BETWEEN_ROUNDS);
                tokio::time::sleep(pause.saturating_sub(sent.elapsed()).max(pause / 4)).await;
            }
        }
    }

    /// Answers a primary that asks for a promise.
    pub fn promise(&self, asker: &str, term: Duration) -> Result<()> {
        let map = self.map();
        if map.my_primary().is_none_or(|primary| primary.id != asker || asker == map.me) {
            return Err(Error::new("That is not this node's master"));
        }
        self.tenure.wait(term);
        Ok(())
    }
}
