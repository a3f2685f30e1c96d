//! How a replica becomes the primary: by election, by force, or by its primary's leave.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::agent::{Agent, TICK};
use super::map::{Id, Map, Standing};
use crate::replication::shard;
use crate::resp::{Error, Result};

/// How long a forced failover first tries to be an orderly one.
const COURTESY: Duration = Duration::from_secs(1);

impl Agent {
    pub async fn stand_for_election(&self) {
        loop {
            self.rest().await;
            let leads = self.outbid(&self.map()).is_some();
            // The bid may be the last process's.
            if !leads || !self.has_copy().await {
                continue;
            }
            let elected = self.change(|map| {
                let Some(others) = self.outbid(map) else { return Ok(false) };
                map.promote(&map.me.clone(), false, &others);
                Ok(true)
            });
            if elected.await == Ok(true) {
                tracing::warn!("Taking over, as the primary's lease has lapsed");
            }
        }
    }

    /// The other candidates, if this node is to take over now. It waits for the bid of each that has
    /// a lease, so the most current one wins.
    fn outbid(&self, map: &Map) -> Option<Vec<Id>> {
        let mirror = self.mirror();
        let own = (mirror.presence(&map.me).filter(|it| it.stands)?.bid?, &map.me);
        let primary = map.my_primary()?;
        if map.myself().standing != Standing::InSync
            || self.tenure.must_wait()
            || mirror.presence(&primary.id).is_some()
        {
            return None;
        }
        let others = map.other_replicas().filter(|node| node.standing == Standing::InSync);
        let rivals = others.filter_map(|node| Some((mirror.presence(&node.id)?, &node.id)));
        let rivals = rivals.filter(|(presence, _)| presence.stands);
        rivals.map(|(presence, id)| ((presence.bid?, id) < own).then(|| id.clone())).collect()
    }

    /// CLUSTER FAILOVER, on the replica.
    pub async fn fail_over(&self, forces: bool) -> Result<()> {
        let (myself, primary) = (self.myself(), self.map().my_primary().cloned());
        let limit = Duration::from_millis(self.config().cluster_manual_failover_timeout as u64);
        let limit = if forces { limit.min(COURTESY) } else { limit };
        let orderly = match primary {
            Some(primary) => {
                let words = ["handover", &myself.id, &limit.as_millis().to_string()];
                let patience = limit + if forces { limit } else { 4 * self.patience() };
                self.receive(primary.slots.clone(), self.call(&primary, &words, patience)).await
            }
            None => Err(Error::new("I'm a replica but my master is unknown to me")),
        };
        if orderly.is_ok() || !forces {
            return orderly;
        }
        self.change(|map| match map.myself().standing {
            Standing::Primary => Ok(()),
            Standing::New if map.my_primary().is_some() => Err(Error::new(
                "The master has never seen this replica. If it is gone for good, FORGET it",
            )),
            _ => {
                map.promote(&map.me.clone(), false, &[]);
                Ok(())
            }
        })
        .await
    }

    /// On the primary: commands wait until `heir` has every write, and then the two change places.
    pub async fn hand_over(&self, heir: &str, limit: Duration) -> Result<()> {
        let check = |map: &Map| {
            let is_replica = map.other_replicas().any(|node| node.id == heir);
            let is_fit = is_replica && map.myself().is_primary() && self.tenure.has_permit();
            is_fit.then_some(()).ok_or_else(|| {
                Error::new("Master is down or failed, please use CLUSTER FAILOVER FORCE")
            })
        };
        // Nothing is made to wait if etcd is down.
        self.change(|map| check(map)).await?;
        let freezing = self.desk.between_commands(|view, engine| {
            let was_frozen = std::mem::replace(&mut view.locks.is_frozen, true);
            view.take_effect(engine);
            (!was_frozen).then(|| shard::ask_to_confirm(engine))
        });
        let offset = freezing.await.ok_or_else(|| Error::new("A failover is under way"))?;
        let heirs = [heir.to_string()];
        let outcome = match timeout(limit, self.await_replicas(heirs.into(), offset)).await {
            Err(_) => Err(Error::new("The replica did not catch up in time")),
            Ok(_) => {
                let swap = self.change(|map| {
                    check(map)?;
                    let in_sync = map.other_replicas().filter(|it| it.standing == Standing::InSync);
                    let in_sync =
                        Vec::from_iter(in_sync.chain([map.myself()]).map(|it| it.id.clone()));
                    map.promote(heir, true, &in_sync);
                    Ok(())
                });
                swap.await.inspect_err(|_| self.suspend_if_in_doubt())
            }
        };
        self.desk.adjust(|view| view.locks.is_frozen = false);
        outcome
    }

    /// A node that has just started lets no replica copy it until it knows that it still is the primary.
    pub async fn come_back(&self) {
        if self.tenure.is_abdicating.get() {
            self.abdicate().await;
            self.tenure.is_abdicating.set(false);
        }
        while self.myself().is_primary() && !self.tenure.has_permit() {
            sleep(TICK / 10).await;
        }
        self.desk.tell(|_, engine| engine.role.refuses_syncs = false);
    }

    /// For a node that may have started without its latest data: it does not serve as a primary while a
    /// replica may have them.
    async fn abdicate(&self) {
        // One that was meant to keep every write waits for as long as it takes.
        let has_lost_log = self.myself().is_primary() && self.config().appendonly;
        let (mut since, mut has_warned) = (Instant::now(), false);
        while !self.has_copy().await {
            let has_etcd = self.mirror().is_loaded && self.etcd_trouble.borrow().is_none();
            let (waited, term) = (since.elapsed(), self.myself().term());
            let is_late = waited > 4 * term + 20 * TICK;
            if !has_etcd || !self.myself().is_primary() {
                since = Instant::now();
            } else if !self.may_have_heir(has_lost_log || waited < term) || is_late && !has_lost_log
            {
                break;
            } else if self.appointee(&self.map(), waited > term).is_some() {
                let appointing = self.change(|map| {
                    let heir = self.appointee(map, waited > term);
                    Ok(heir.inspect(|heir| map.promote(heir, false, &[])))
                });
                if let Ok(Some(heir)) = appointing.await {
                    tracing::warn!("Giving way to node {heir}, as this node lacks its data");
                }
            } else if is_late && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(
                    "Not serving: this node has lost its log, and a replica may have the data. Send \
                     that CLUSTER FAILOVER FORCE, or if it is gone for good, FORGET it"
                );
            }
            self.rest().await;
        }
    }

    /// After an outage of etcd, a replica may have yet to take a new lease.
    fn may_have_heir(&self, counts_absent: bool) -> bool {
        let (mirror, map) = (self.mirror(), self.map());
        let mut in_sync = map.other_replicas().filter(|it| it.standing == Standing::InSync);
        in_sync.any(|node| mirror.presence(&node.id).map_or(counts_absent, |it| it.has_data))
    }

    /// The most current of the replicas, if all have restarted and so none stands for election.
    fn appointee(&self, map: &Map, skips_absent: bool) -> Option<Id> {
        let (mirror, mut best) = (self.mirror(), None);
        for node in map.other_replicas().filter(|it| it.standing == Standing::InSync) {
            match mirror.presence(&node.id) {
                Some(presence) if presence.stands => return None,
                Some(presence) => best = best.max(presence.bid.map(|bid| (bid, &node.id))),
                None if skips_absent => {}
                None => return None,
            }
        }
        best.filter(|_| map.myself().is_primary()).map(|(_, id)| id.clone())
    }

    /// Whether the data is known to be that of some point in a primary's stream.
    async fn has_copy(&self) -> bool {
        self.desk.ask(|_, engine| shard::offset(engine).is_some()).await
    }
}
