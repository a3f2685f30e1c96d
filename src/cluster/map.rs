//! The map: one record for each node, as etcd and the local copy hold it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::id;
use crate::base::slot::Slot;
use crate::base::slot_set::SlotSet;

/// Forty hexadecimal digits.
pub type Id = String;

/// From a secure generator, as a token is one too.
pub fn random_id() -> Id {
    id::random_id(&mut rand::rng())
}

/// Where clients and other nodes find a node.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    /// Empty until it is announced or the node is met.
    pub ip: String,
    pub port: u16,
    pub tls_port: u16,
    pub hostname: String,
    pub name: String,
}

impl Contact {
    /// The port of that kind, or else the only one.
    pub fn port_for(&self, wants_tls: bool) -> u16 {
        if wants_tls && self.tls_port != 0 || self.port == 0 { self.tls_port } else { self.port }
    }
}

/// A node's place in its shard. Only a primary raises a replica's.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Primary,
    /// Its primary may not know of it, and so may serve without its word.
    New,
    /// It takes over only if it is forced to.
    Behind,
    /// It has every key that has moved to the shard, and none that has left.
    InSync,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: Id,
    /// Of two versions of a record, the later has the greater.
    pub stamp: u64,
    /// Nodes that have met share it.
    pub cluster: Id,
    pub shard: Id,
    pub standing: Standing,
    pub contact: Contact,
    /// What another node must show to be heard as one.
    pub token: String,
    /// How long one sign of life lets it take writes, at most.
    pub term_millis: u64,
    pub epoch: u64,
    /// The primary before it stopped of its own accord, so there is nothing to wait out.
    pub was_handed_over: bool,
    pub slots: SlotSet,
    /// Each with the shard at the other end.
    pub migrating: BTreeMap<Slot, Id>,
    pub importing: BTreeMap<Slot, Id>,
}

impl Node {
    pub fn alone() -> Self {
        Self {
            id: random_id(),
            stamp: 1,
            cluster: random_id(),
            shard: random_id(),
            standing: Standing::Primary,
            contact: Contact::default(),
            token: random_id(),
            term_millis: 0,
            epoch: 0,
            was_handed_over: false,
            slots: SlotSet::default(),
            migrating: BTreeMap::new(),
            importing: BTreeMap::new(),
        }
    }

    pub fn is_primary(&self) -> bool {
        self.standing == Standing::Primary
    }

    /// Whether clients may be sent to it for some key.
    pub fn has_duties(&self) -> bool {
        !self.slots.is_empty() || !self.importing.is_empty()
    }

    pub fn term(&self) -> Duration {
        Duration::from_millis(self.term_millis)
    }
}

/// The records that one node knows, its own always among them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Map {
    pub me: Id,
    /// Those of other clusters under the same name may be here too.
    pub nodes: BTreeMap<Id, Arc<Node>>,
}

impl Map {
    pub fn of(node: Node) -> Self {
        Self { me: node.id.clone(), nodes: [(node.id.clone(), Arc::new(node))].into() }
    }

    pub fn myself(&self) -> &Arc<Node> {
        &self.nodes[&self.me]
    }

    /// The nodes of this node's cluster.
    pub fn members(&self) -> impl Iterator<Item = &Arc<Node>> {
        let cluster = &self.myself().cluster;
        self.nodes.values().filter(move |node| node.cluster == *cluster)
    }

    pub fn member(&self, id: &str) -> Option<&Arc<Node>> {
        self.nodes.get(id).filter(|node| node.cluster == self.myself().cluster)
    }

    pub fn only_members(&self) -> Self {
        let nodes = self.members().map(|node| (node.id.clone(), node.clone())).collect();
        Self { me: self.me.clone(), nodes }
    }

    pub fn primary_of(&self, shard: &str) -> Option<&Arc<Node>> {
        let primaries = self.members().filter(|node| node.shard == shard && node.is_primary());
        primaries.max_by_key(|node| node.stamp)
    }

    /// The primary of this node's shard, which may be this node.
    pub fn my_primary(&self) -> Option<&Arc<Node>> {
        self.primary_of(&self.myself().shard)
    }

    /// This node's standing, and under which primary.
    pub fn place(&self) -> (Standing, Option<&Id>) {
        (self.myself().standing, self.my_primary().map(|node| &node.id))
    }

    pub fn replicas_of<'a>(&'a self, shard: &'a str) -> impl Iterator<Item = &'a Arc<Node>> {
        self.members().filter(move |node| node.shard == shard && !node.is_primary())
    }

    /// The replicas in this node's shard, but for itself.
    pub fn other_replicas(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.replicas_of(&self.myself().shard).filter(|node| node.id != self.me)
    }

    /// The replicas in this node's shard that could take over, itself included.
    pub fn in_sync(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.replicas_of(&self.myself().shard).filter(|node| node.standing == Standing::InSync)
    }

    pub fn owner(&self, slot: Slot) -> Option<&Arc<Node>> {
        self.members().filter(|node| node.slots.contains(slot)).max_by_key(|node| node.stamp)
    }

    /// The primary to which this node is moving a slot.
    pub fn destination(&self, slot: Slot) -> Option<&Arc<Node>> {
        self.primary_of(self.myself().migrating.get(&slot)?)
    }

    pub fn current_epoch(&self) -> u64 {
        self.members().map(|node| node.epoch).max().unwrap_or(0)
    }

    /// The node must be known.
    pub fn edit(&mut self, id: &str) -> &mut Node {
        Arc::make_mut(self.nodes.get_mut(id).expect("the node was looked up"))
    }

    pub fn edit_myself(&mut self) -> &mut Node {
        self.edit(&self.me.clone())
    }

    /// Keeps the later of this record and the one that is known.
    pub fn take_in(&mut self, node: Arc<Node>) {
        if self.nodes.get(&node.id).is_none_or(|known| known.stamp < node.stamp) {
            self.nodes.insert(node.id.clone(), node);
        }
    }
}
