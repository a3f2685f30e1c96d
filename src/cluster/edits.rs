//! The changes that can be made to a map, with what each requires of it.

use std::mem;
use std::sync::Arc;

use super::map::{Id, Map, Node, Standing, random_id};
use crate::base::slot::Slot;
use crate::base::slot_set::SlotSet;
use crate::resp::{Error, Result};

/// etcd takes 128 operations in a transaction, unless it is told otherwise.
pub const MOST_RECORDS_AT_ONCE: usize = 120;

pub fn unknown_node(id: &str) -> Error {
    Error::new(format!("Unknown node {id}"))
}

pub fn busy_slot(slot: Slot) -> Error {
    Error::new(format!("Slot {slot} is already busy"))
}

impl Map {
    pub fn known(&self, id: &str) -> Result<&Arc<Node>> {
        self.member(id).ok_or_else(|| unknown_node(id))
    }

    /// A member that can be given slots.
    pub fn target(&self, id: &str) -> Result<&Arc<Node>> {
        Some(self.known(id)?)
            .filter(|node| node.is_primary())
            .ok_or_else(|| Error::new("Target node is not a master"))
    }

    pub fn require_primary(&self) -> Result<()> {
        let is_primary = self.myself().is_primary();
        is_primary.then_some(()).ok_or_else(|| Error::new("This node is no longer a master"))
    }

    /// Makes one cluster of this node's and that of `other`, which must be known.
    pub fn join(&mut self, other: &str) -> Result<()> {
        let sides = [&self.me, other].map(|id| {
            let cluster = &self.nodes[id].cluster;
            Vec::from_iter(self.nodes.values().filter(|node| node.cluster == *cluster).cloned())
        });
        let [mut joiners, mut hosts] = sides;
        if joiners[0].cluster == hosts[0].cluster {
            return Ok(());
        } else if joiners.len() > hosts.len() {
            mem::swap(&mut joiners, &mut hosts);
        }
        let [mut shared, theirs] = [&joiners, &hosts].map(|side| {
            let mut slots = SlotSet::default();
            side.iter().for_each(|node| slots.add_all(&node.slots));
            slots
        });
        shared.keep_only(&theirs);
        if let Some(slot) = shared.iter().next() {
            return Err(Error::new(format!("Slot {slot} has an owner in both clusters")));
        } else if joiners.len() > MOST_RECORDS_AT_ONCE {
            return Err(Error::new("Both clusters are too large to be joined"));
        }
        joiners.iter().for_each(|node| self.edit(&node.id).cluster.clone_from(&hosts[0].cluster));
        Ok(())
    }

    /// Leaves a node alone and without slots, in the role that it had. Its record stays, or a node
    /// that was away would take it for one that etcd had lost.
    pub fn expel(&mut self, id: &str) {
        let node = self.edit(id);
        let [cluster, shard] =
            [&mut node.cluster, &mut node.shard].map(|name| mem::replace(name, random_id()));
        (node.slots, node.migrating, node.importing) = Default::default();
        self.end_moves_with(&cluster, &shard);
    }

    /// Calls off the moves to and from a shard, if that has no primary left.
    fn end_moves_with(&mut self, cluster: &str, shard: &str) {
        let members = || self.nodes.values().filter(|node| node.cluster == cluster);
        if members().any(|node| node.shard == shard && node.is_primary()) {
            return;
        }
        let is_partner = |node: &&Arc<Node>| {
            node.migrating.values().chain(node.importing.values()).any(|it| it == shard)
        };
        for id in Vec::from_iter(members().filter(is_partner).map(|node| node.id.clone())) {
            let node = self.edit(&id);
            node.migrating.retain(|_, other| other != shard);
            node.importing.retain(|_, other| other != shard);
        }
    }

    pub fn reset(&mut self, is_hard: bool) {
        self.expel(&self.me.clone());
        self.edit_myself().standing = Standing::Primary;
        if is_hard {
            let Node { contact, term_millis, .. } = Node::clone(self.myself());
            let node = Node { contact, term_millis, ..Node::alone() };
            self.me.clone_from(&node.id);
            self.take_in(Arc::new(node));
        }
    }

    /// Any replicas that this node has go with it.
    pub fn replicate(&mut self, id: &str, is_empty: bool) -> Result<()> {
        let (primary, myself) = (self.known(id)?.clone(), self.myself());
        if primary.id == myself.id {
            return Err(Error::new("Can't replicate myself"));
        } else if !primary.is_primary() {
            return Err(Error::new("I can only replicate a master, not a replica."));
        } else if myself.is_primary() && !(is_empty && myself.slots.is_empty()) {
            return Err(Error::new(
                "To set a master the node must be empty and without assigned slots.",
            ));
        } else if primary.shard == myself.shard {
            return Ok(());
        }
        let old_shard = myself.shard.clone();
        let followers = self.other_replicas().filter(|_| myself.is_primary());
        for id in Vec::from_iter(followers.chain([myself]).map(|node| node.id.clone())) {
            let node = self.edit(&id);
            (node.shard, node.standing) = (primary.shard.clone(), Standing::New);
            node.importing.clear();
        }
        self.end_moves_with(&primary.cluster, &old_shard);
        Ok(())
    }

    /// Takes slots from whoever has them, and gives them to `heir` if there is one.
    pub fn assign(&mut self, slots: &SlotSet, heir: Option<&str>) {
        let holds_any = |node: &&Arc<Node>| {
            let mut held = node.slots.clone();
            held.keep_only(slots);
            !held.is_empty()
        };
        let owners = Vec::from_iter(self.members().filter(holds_any).map(|node| node.id.clone()));
        for owner in owners.iter().map(String::as_str) {
            let node = self.edit(owner);
            node.slots.remove_all(slots);
            node.migrating.retain(|&slot, _| !slots.contains(slot));
        }
        let Some(heir) = heir else { return };
        let node = self.edit(heir);
        node.slots.add_all(slots);
        node.importing.retain(|&slot, _| !slots.contains(slot));
        if !owners.is_empty() {
            self.bump_epoch(heir);
        }
    }

    /// Gives a node the greatest epoch. False if it had that, and alone.
    pub fn bump_epoch(&mut self, id: &str) -> bool {
        let others = self.members().filter(|node| node.id != id).map(|node| node.epoch);
        let (least, node) = (others.max().unwrap_or(0).saturating_add(1), self.edit(id));
        let rises = node.epoch < least;
        node.epoch = node.epoch.max(least);
        rises
    }

    /// Makes `heir` the primary of its shard. Those in `in_sync` stay so, and no others.
    pub fn promote(&mut self, heir: &str, was_handed_over: bool, in_sync: &[Id]) {
        let shard = self.nodes[heir].shard.clone();
        let others = self.members().filter(|node| node.shard == shard && node.id != heir);
        let mut duties = Default::default();
        for id in Vec::from_iter(others.map(|node| node.id.clone())) {
            let node = self.edit(&id);
            if node.is_primary() {
                let Node { slots, migrating, importing, .. } = node;
                duties = (mem::take(slots), mem::take(migrating), mem::take(importing));
            }
            if in_sync.contains(&id) {
                node.standing = Standing::InSync;
            } else if node.standing != Standing::New {
                node.standing = Standing::Behind;
            }
        }
        let epoch = self.current_epoch().saturating_add(1);
        let node = self.edit(heir);
        (node.slots, node.migrating, node.importing) = duties;
        (node.standing, node.epoch) = (Standing::Primary, epoch);
        node.was_handed_over = was_handed_over;
    }
}
