//! Slots changing hands. The owner stops serving a slot and then gives it away itself, so that two
//! nodes never both believe that it is theirs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::agent::Agent;
use super::edits::busy_slot;
use super::map::{Id, Map, Node};
use crate::base::slot::Slot;
use crate::base::slot_set::SlotSet;
use crate::resp::{Error, Result};

impl Agent {
    /// Makes a change by which this node may lose `slots`. Clients are kept from them until it is known
    /// what became of it.
    pub async fn give_up(
        &self,
        slots: SlotSet,
        edit: impl FnMut(&mut Map) -> Result<()>,
    ) -> Result<()> {
        // Nothing is withheld if etcd is down.
        self.sync().await?;
        self.giving_up.set(self.giving_up.get() + 1);
        self.has_withheld.set(true);
        self.desk.adjust(move |view| view.locks.withheld.add_all(&slots));
        self.desk.ask(|_, _| ()).await;
        let outcome = self.change(edit).await;
        self.giving_up.set(self.giving_up.get() - 1);
        self.release_withheld();
        outcome
    }

    pub fn release_withheld(&self) {
        if self.giving_up.get() == 0 && !self.is_in_doubt() && self.has_withheld.take() {
            self.desk.adjust(|view| view.locks.withheld = SlotSet::default());
        }
    }

    /// Awaits `request`, by which another node gives `slots` to this one. That node knows first, so
    /// the clients that it sends here wait rather than be sent back.
    pub async fn receive(
        &self,
        slots: SlotSet,
        request: impl Future<Output = Result<String>>,
    ) -> Result<()> {
        let awaited = slots.clone();
        self.desk.adjust(move |view| view.locks.arriving.add_all(&awaited));
        let outcome = async { request.await.and(self.sync().await) }.await;
        self.desk.adjust(move |view| view.locks.arriving.remove_all(&slots));
        outcome
    }

    /// CLUSTER SETSLOT NODE, on any node.
    pub async fn set_owner(&self, slot: Slot, heir: &str) -> Result<()> {
        let slots = SlotSet::from_iter([slot]);
        let owner = self.change(|map| {
            map.target(heir)?;
            let owner = map.owner(slot).cloned();
            match &owner {
                Some(owner) if owner.id != heir => return Ok(Some(owner.clone())),
                Some(_) => {}
                None => map.assign(&slots, Some(heir)),
            }
            Ok(None)
        });
        let Some(owner) = owner.await? else { return self.end_migration(slot, heir).await };
        if owner.id == self.myself().id {
            return self.yield_slot(slot, heir).await;
        }
        let words = ["yield", heir, &slot.to_string()];
        let request = self.call(&owner, &words, 2 * owner.term() + 4 * self.patience());
        self.receive(if heir == self.myself().id { slots } else { SlotSet::default() }, request)
            .await
    }

    /// Naming the present owner calls off a move, once no key is left here.
    async fn end_migration(&self, slot: Slot, owner: &str) -> Result<()> {
        let myself = self.myself();
        if owner != myself.id || !myself.migrating.contains_key(&slot) || self.has_keys(slot).await
        {
            return Ok(());
        }
        self.change(|map| Ok(_ = map.edit_myself().migrating.remove(&slot))).await
    }

    async fn has_keys(&self, slot: Slot) -> bool {
        self.desk.index_slots().await;
        self.desk.between_commands(move |_, engine| engine.db.count_in_slot(slot) > 0).await
    }

    /// Gives away a slot that has no keys left.
    pub async fn yield_slot(&self, slot: Slot, heir: &str) -> Result<()> {
        self.sync().await?;
        // No key can be made in a slot that is migrating, and its clients already go to the heir.
        let is_drained = self.map().destination(slot).is_some_and(|to| to.id == heir);
        let slots = SlotSet::from_iter([slot]);
        self.desk.index_slots().await;
        let lock = (!is_drained).then(|| self.lock_slot(slot));
        let lock = match lock {
            Some(locking) => Some(locking.await),
            None => None,
        };
        if self.has_keys(slot).await {
            return Err(Error::new(format!(
                "Can't assign hashslot {slot} to a different node while I still hold keys for this \
                 hash slot."
            )));
        }
        // Otherwise a failover could bring back a key that was deleted here.
        self.confirm_writes().await?;
        let withheld = if lock.is_some() { slots.clone() } else { SlotSet::default() };
        self.give_up(withheld, |map| {
            map.target(heir)?;
            let is_still_drained = map.destination(slot).is_some_and(|to| to.id == heir);
            match map.owner(slot) {
                Some(owner) if owner.id == heir => {}
                Some(owner) if owner.id == map.me && is_still_drained == is_drained => {
                    map.assign(&slots, Some(heir));
                }
                _ => return Err(Error::new(format!("Slot {slot} has changed in the meantime"))),
            }
            Ok(())
        })
        .await
    }

    /// Gives up those of `slots` that are this node's, to `heir` or to no one. Their keys stay.
    pub async fn release(&self, slots: SlotSet, heir: Option<&str>) -> Result<()> {
        self.give_up(slots.clone(), |map| {
            heir.map(|heir| map.target(heir)).transpose()?;
            let mut own = slots.clone();
            own.keep_only(&map.myself().slots);
            map.assign(&own, heir);
            Ok(())
        })
        .await
    }

    /// CLUSTER ADDSLOTS. Those in `disowned` are taken from their owners, which is how
    /// `redis-cli --cluster fix` moves a slot. The operator vouches for an owner that is gone.
    pub async fn claim(&self, slots: SlotSet, disowned: SlotSet) -> Result<()> {
        let owners = |map: &Map| {
            let mut owners = BTreeMap::<Id, (Arc<Node>, Vec<String>)>::new();
            for node in map.members() {
                let mut held = node.slots.clone();
                held.keep_only(&slots);
                for slot in held.iter() {
                    if node.id == map.me || !disowned.contains(slot) {
                        return Err(busy_slot(slot));
                    }
                    let entry = owners.entry(node.id.clone()).or_insert((node.clone(), Vec::new()));
                    entry.1.push(slot.to_string());
                }
            }
            let is_primary = map.myself().is_primary();
            is_primary.then_some(owners).ok_or_else(|| Error::new("A replica cannot have slots"))
        };
        let (me, mut gone, mut rest) = (self.myself().id.clone(), Vec::new(), slots.clone());
        for (id, (owner, held)) in self.change(|map| owners(map)).await? {
            if !self.is_alive(&owner).await {
                gone.push(id);
                continue;
            }
            let words = ["release", &me].into_iter().chain(held.iter().map(String::as_str));
            self.call(&owner, &Vec::from_iter(words), 4 * self.patience()).await?;
            rest.remove_all(&owner.slots);
        }
        self.change(|map| {
            map.require_primary()?;
            let is_taken = |&slot: &Slot| map.owner(slot).is_some_and(|it| !gone.contains(&it.id));
            if let Some(slot) = rest.iter().find(is_taken) {
                return Err(busy_slot(slot));
            }
            map.assign(&rest, Some(&me));
            Ok(())
        })
        .await
    }
}
