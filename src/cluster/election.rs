//! How a replica becomes the primary: by election, by force, or by its primary's leave.

use std::time::Duration;

use tokio::time::timeout;

use super::agent::Agent;
use super::map::{Id, Map, Standing};
use super::mirror::Presence;
use crate::replication::shard;
use crate::resp::{Error, Result};

/// How long a forced failover first tries to be an orderly one.
const COURTESY: Duration = Duration::from_secs(1);

impl Agent {
    pub async fn stand_for_election(&self) {
        let mut was_stranded = false;
        loop {
            self.rest().await;
            let is_stranded = self.own_presence_if_vacant(&self.map()).is_some_and(|it| !it.stands);
            if is_stranded && !was_stranded {
                tracing::warn!(
                    "The primary is gone, and this replica cannot be elected: it is not in sync, has \
                     restarted, or has cluster-replica-no-failover. CLUSTER FAILOVER FORCE overrides that"
                );
            }
            was_stranded = is_stranded;
            let leads = self.outbid(&self.map()).is_some();
            // The bid may be the last process's.
            if !leads || !self.has_copy().await {
                continue;
            }
            let elected = self.change(|map| {
                let Some((heir, others)) = self.outbid(map) else { return Ok(None) };
                map.promote(&heir, false, &others);
                Ok(Some(heir))
            });
            if let Ok(Some(heir)) = elected.await {
                tracing::warn!("Node {heir} takes over, as the primary's lease has lapsed");
            }
        }
    }

    /// This replica's presence, if its primary has been gone for long enough to be replaced.
    fn own_presence_if_vacant(&self, map: &Map) -> Option<Presence> {
        let (mirror, primary) = (self.mirror(), map.my_primary().filter(|it| it.id != map.me)?);
        let is_vacant = !self.tenure.must_wait() && mirror.presence(&primary.id).is_none();
        mirror.presence(&map.me).filter(|_| is_vacant)
    }

    /// The winner and the other bidders, if this node is to hold the election now: it has the highest
    /// bid of those that stand and have a lease. One that has restarted wins if it has more still.
    fn outbid(&self, map: &Map) -> Option<(Id, Vec<Id>)> {
        let mirror = self.mirror();
        let own = self.own_presence_if_vacant(map).filter(|it| it.stands)?.bid?;
        let mut bids = Vec::new();
        for id in map.in_sync().map(|node| &node.id) {
            match mirror.presence(id) {
                Some(Presence { stands, bid: Some(bid) }) => bids.push((bid, stands, id.clone())),
                Some(Presence { stands: true, .. }) => return None,
                _ => {}
            }
        }
        bids.sort_unstable();
        bids.iter().rfind(|bid| bid.1).filter(|best| (best.0, &best.2) == (own, &map.me))?;
        Some((bids.pop()?.2, bids.into_iter().map(|bid| bid.2).collect()))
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
                    let in_sync = map.in_sync().chain([map.myself()]);
                    let in_sync = Vec::from_iter(in_sync.map(|it| it.id.clone()));
                    map.promote(heir, true, &in_sync);
                    Ok(())
                });
                swap.await.inspect_err(|_| self.suspend_if_in_doubt())
            }
        };
        self.desk.adjust(|view| view.locks.is_frozen = false);
        outcome
    }

    /// Whether the data is known to be that of some point in a primary's stream.
    pub async fn has_copy(&self) -> bool {
        self.desk.ask(|_, engine| shard::offset(engine).is_some()).await
    }
}
