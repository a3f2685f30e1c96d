//! The cluster as the engine's thread sees it: all that it needs to route a command by itself.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::map::{Id, Map, Node};
use crate::base::slot::{SLOTS, Slot};
use crate::base::slot_set::SlotSet;
use crate::config::HostAndPort;
use crate::engine::Engine;

const NOBODY: u32 = u32::MAX;
/// For this long, commands wait for a new primary's first permit rather than fail.
const GRACE: Duration = Duration::from_secs(1);

/// Why commands cannot use a slot at present.
#[derive(Default)]
pub struct Locks {
    /// Keys are on their way to another node. Commands wait.
    pub moving: SlotSet,
    /// It is about to be this node's. Commands that would be sent elsewhere wait.
    pub arriving: SlotSet,
    /// Another node may have copies of some of its keys. Commands get TRYAGAIN.
    pub doubted: SlotSet,
    /// etcd may have given it to another node. Commands get TRYAGAIN.
    pub withheld: SlotSet,
    /// A replica is taking over. Commands wait.
    pub is_frozen: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Health {
    /// The nodes that have no lease, and do not serve either.
    pub failed: BTreeSet<Id>,
    /// Whether some slots have a failed owner, and no replica is about to take over.
    pub has_lost_slots: bool,
    /// Why etcd cannot be used.
    pub etcd_trouble: Option<String>,
}

/// Call [`View::take_effect`] after changing what it routes by.
pub struct View {
    /// Of the members alone.
    pub map: Map,
    pub health: Health,
    pub locks: Locks,
    /// Until when this node may serve as a primary.
    pub permit: Option<Instant>,
    pub grace_until: Option<Instant>,
    /// For each slot, the one connection whose keys are taken in.
    pub importers: HashMap<Slot, u64>,
    /// Slots of other nodes that DELSLOTS has named, and when. ADDSLOTS may then take them.
    pub disowned: HashMap<Slot, Instant>,
    /// The permit on the engine's steady scale.
    permit_nanos: u64,
    pub is_down: bool,
    primaries: Vec<Arc<Node>>,
    owners: Vec<u32>,
    pub assigned: usize,
}

impl View {
    pub fn new(map: Map) -> Self {
        let mut view = Self {
            map: map.clone(),
            health: Health::default(),
            locks: Locks::default(),
            permit: None,
            grace_until: None,
            importers: HashMap::new(),
            disowned: HashMap::new(),
            permit_nanos: 0,
            is_down: true,
            primaries: Vec::new(),
            owners: Vec::new(),
            assigned: 0,
        };
        view.set_map(map);
        view
    }

    pub fn set_map(&mut self, map: Map) {
        let old = mem::replace(&mut self.map, map);
        self.primaries = self.map.members().filter(|node| node.is_primary()).cloned().collect();
        self.primaries.sort_by_key(|node| node.stamp);
        self.owners = vec![NOBODY; SLOTS];
        for (node, index) in self.primaries.iter().zip(0..) {
            node.slots.iter().for_each(|slot| self.owners[usize::from(slot)] = index);
        }
        self.assigned = self.owners.iter().filter(|&&owner| owner != NOBODY).count();
        if old.myself().is_primary() != self.map.myself().is_primary() {
            self.begin_term();
        } else if self.permit.is_none() {
            // The local copy may have lacked the last process's latest moves.
            self.locks.doubted = self.migrating();
        }
        self.locks.doubted.keep_only(&self.migrating());
    }

    /// An earlier primary or process may have left a move half done.
    pub fn begin_term(&mut self) {
        self.locks.doubted = self.migrating();
        (self.permit, self.grace_until) = (None, Some(Instant::now() + GRACE));
    }

    fn migrating(&self) -> SlotSet {
        self.map.myself().migrating.keys().copied().collect()
    }

    #[inline]
    pub fn owner(&self, slot: Slot) -> Option<&Arc<Node>> {
        self.primaries.get(self.owners[usize::from(slot)] as usize)
    }

    /// Whether a command that is starting now may be served by this node as a primary.
    #[inline]
    pub fn has_permit(&self, engine: &Engine) -> bool {
        engine.started_nanos() < self.permit_nanos
    }

    /// Where replication should follow from, and the id of the node that must be there. A replica
    /// whose primary has left the cluster has none, and is a replica still.
    pub fn upstream(&self, wants_tls: bool) -> (Option<HostAndPort>, Option<Id>) {
        match self.map.my_primary() {
            Some(primary) if primary.id == self.map.me => (None, None),
            Some(primary) => {
                let (host, port) =
                    (primary.contact.ip.clone(), primary.contact.port_for(wants_tls));
                (Some(HostAndPort { host, port }), Some(primary.id.clone()))
            }
            None => (Some(HostAndPort { host: "?".into(), port: 0 }), None),
        }
    }

    /// Tells the engine which slots it may serve without asking, and until when.
    pub fn take_effect(&mut self, engine: &mut Engine) {
        let (myself, locks) = (self.map.myself(), &self.locks);
        // The engine's clock is read first, so that a pause between the two shortens the permit.
        let now = engine.steady_nanos();
        let left = self.permit.and_then(|permit| permit.checked_duration_since(Instant::now()));
        self.permit_nanos =
            left.filter(|_| !engine.is_replica()).map_or(0, |left| now + left.as_nanos() as u64);
        self.is_down = engine.config.cluster_require_full_coverage
            && (self.assigned < SLOTS || self.health.has_lost_slots);
        let mut open = if self.is_down { SlotSet::default() } else { myself.slots.clone() };
        for closed in [&self.migrating(), &locks.moving, &locks.withheld] {
            open.remove_all(closed);
        }
        let routing = engine.routing.as_mut().expect("it is set with the view");
        (routing.open, routing.is_frozen) = (open, locks.is_frozen);
        routing.open_until = match myself.is_primary() {
            true if locks.is_frozen => 0,
            true => self.permit_nanos,
            false => u64::MAX,
        };
        engine.update_observers();
        engine.release_stalled();
    }
}
