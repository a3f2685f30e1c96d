//! Which replicas a primary vouches for, and waiting until all of those have its writes.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::agent::Agent;
use super::map::{Id, Map, Standing};
use crate::replication::shard;
use crate::resp::{Error, Result};

#[derive(Default)]
pub struct Vouching {
    /// The offset that a replica must have reached to be in sync. It starts as this node's own, which
    /// covers the moves of earlier primaries.
    required: Cell<Option<u64>>,
    /// Those that a transaction under way may yet mark as in sync.
    proposed: RefCell<BTreeSet<Id>>,
    /// When each replica's link last worked.
    last_linked: RefCell<HashMap<Id, Instant>>,
}

impl Vouching {
    pub fn follow(&self, old: &Map, new: &Map) {
        if old.myself().is_primary() != new.myself().is_primary() {
            self.required.set(None);
            let replicas = new.other_replicas().map(|node| (node.id.clone(), Instant::now()));
            self.last_linked.replace(replicas.collect());
        }
    }
}

impl Agent {
    pub async fn judge_replicas(&self) {
        let started = Instant::now();
        loop {
            self.rest().await;
            if !self.is_in_doubt() {
                self.vouching.proposed.take();
            }
            if !self.tenure.has_permit() || self.map().other_replicas().next().is_none() {
                continue;
            }
            let asking = self.desk.ask(|_, it| (shard::confirmations(it), shard::offset(it)));
            let (confirmed, offset) = asking.await;
            self.vouching.required.update(|required| required.or(offset).or(Some(0)));
            let mut last_linked = self.vouching.last_linked.take();
            last_linked.extend(confirmed.keys().map(|id| (id.clone(), Instant::now())));
            last_linked.retain(|id, _| self.map().member(id).is_some());
            self.vouching.last_linked.replace(last_linked);
            if self.verdicts(&self.map(), &confirmed, started).is_empty() {
                continue;
            }
            let judged = self.change(|map| {
                map.require_primary()?;
                for (id, standing) in self.verdicts(map, &confirmed, started) {
                    map.edit(&id).standing = standing;
                    if standing == Standing::InSync {
                        self.vouching.proposed.borrow_mut().insert(id);
                    }
                }
                Ok(())
            });
            _ = judged.await;
        }
    }

    /// For how long a replica without a link stays in sync.
    pub fn validity(&self) -> Duration {
        match self.config().cluster_replica_validity_factor {
            0 => Duration::MAX,
            factor => self.myself().term().saturating_mul(factor as u32),
        }
    }

    /// The replicas whose standing should change.
    fn verdicts(
        &self,
        map: &Map,
        confirmed: &HashMap<Id, u64>,
        started: Instant,
    ) -> Vec<(Id, Standing)> {
        let validity = self.validity();
        let last_linked = self.vouching.last_linked.borrow();
        let is_out_of_date = |id| match last_linked.get(id) {
            Some(linked) => linked.elapsed() > validity,
            // Its offset is of the last process's stream, and cannot be compared with the others'.
            None => !last_linked.is_empty() || started.elapsed() > validity,
        };
        let required = self.vouching.required.get();
        let verdicts = map.other_replicas().filter_map(|node| {
            let standing = match node.standing {
                Standing::InSync if is_out_of_date(&node.id) => Standing::Behind,
                Standing::InSync => return None,
                _ if required.is_some() && confirmed.get(&node.id).copied() >= required => {
                    Standing::InSync
                }
                _ => Standing::Behind,
            };
            (standing != node.standing).then(|| (node.id.clone(), standing))
        });
        verdicts.collect()
    }

    /// Waits until these replicas have confirmed `offset`, or this node is a replica itself.
    pub async fn await_replicas(&self, mut replicas: Vec<Id>, offset: u64) {
        let all_confirmed = self.desk.until(move |view, engine| {
            let confirmed = shard::confirmations(engine);
            replicas.retain(|id| confirmed.get(id) < Some(&offset));
            (replicas.is_empty() || !view.map.myself().is_primary()).then_some(())
        });
        all_confirmed.await;
    }

    /// Waits until no failover can lose a write made so far. A replica that takes more than a term
    /// loses its standing.
    pub async fn confirm_writes(&self) -> Result<()> {
        if self.tenure.is_abdicating.get() {
            return Err(Error::new(
                "This node has started without its data, and is being replaced",
            ));
        }
        let offset = self.desk.between_commands(|_, engine| shard::ask_to_confirm(engine)).await;
        self.vouching.required.update(|required| required.max(Some(offset)));
        let vouched = |map: &Map| {
            let proposed = self.vouching.proposed.borrow();
            let replicas = map.other_replicas();
            let vouched =
                replicas.filter(|it| it.standing == Standing::InSync || proposed.contains(&it.id));
            Vec::from_iter(vouched.map(|node| node.id.clone()))
        };
        let replicas = vouched(&self.map());
        if timeout(self.myself().term(), self.await_replicas(replicas, offset)).await.is_ok() {
            return self.map().require_primary();
        }
        let confirmed = self.desk.ask(|_, engine| shard::confirmations(engine)).await;
        self.change(|map| {
            map.require_primary()?;
            for id in vouched(map).iter().filter(|&id| confirmed.get(id) < Some(&offset)) {
                map.edit(id).standing = Standing::Behind;
            }
            Ok(())
        })
        .await
    }
}
