//! What etcd holds under this cluster's name, as far as this node has heard.
//!
//! | Key | Value |
//! |---|---|
//! | `nodes/<id>` | The node's record |
//! | `alive/<id>` | Its presence, which goes with its lease |
//! | `version` | Nothing. Each change to a record, and each new presence, writes it too |

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::etcd::{Event, Pair, Put};
use super::map::{Id, Map, Node};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// Whether it is a replica that would take over.
    pub stands: bool,
    /// Its offset, while its primary is silent. One that has restarted bids without standing.
    pub bid: Option<u64>,
}

/// A key, and the revision at which it must have last changed. Zero means that it must be absent.
pub type Expectation = (String, i64);

struct Stored {
    stamp: u64,
    revision: i64,
}

pub struct Mirror {
    pub prefix: String,
    /// The latest version of each record that this node has ever seen.
    pub map: Map,
    /// False until etcd has first been read.
    pub is_loaded: bool,
    /// Counts what has been heard from etcd.
    pub news: u64,
    version: i64,
    stored: HashMap<Id, Stored>,
    present: HashMap<Id, (Presence, i64)>,
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}

impl Mirror {
    pub fn new(name: &str, map: Map) -> Self {
        let (prefix, stored, present) = (format!("/ochre/{name}/"), HashMap::new(), HashMap::new());
        Self { prefix, map, is_loaded: false, news: 0, version: 0, stored, present }
    }

    pub fn presence(&self, id: &str) -> Option<Presence> {
        self.present.get(id).map(|&(presence, _)| presence)
    }

    pub fn same_version(&self) -> Expectation {
        (format!("{}version", self.prefix), self.version)
    }

    pub fn same_record(&self, id: &str) -> Expectation {
        (format!("{}nodes/{id}", self.prefix), self.stored.get(id).map_or(0, |it| it.revision))
    }

    pub fn same_presence(&self, id: &str) -> Expectation {
        (format!("{}alive/{id}", self.prefix), self.present.get(id).map_or(0, |it| it.1))
    }

    pub fn put_version(&self) -> Put {
        Put { key: self.same_version().0, value: Vec::new(), lease: 0 }
    }

    pub fn put_record(&self, node: &Node) -> Put {
        Put { key: self.same_record(&node.id).0, value: encode(node), lease: 0 }
    }

    pub fn put_presence(&self, presence: Presence, lease: i64) -> Put {
        Put { key: self.same_presence(&self.map.me).0, value: encode(&presence), lease }
    }

    /// Whether etcd has this very version of a record.
    pub fn is_stored(&self, node: &Node) -> bool {
        self.stored.get(&node.id).is_some_and(|stored| stored.stamp >= node.stamp)
    }

    /// The members whose records etcd has never had, or has lost.
    pub fn unstored(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.map.members().filter(|node| !self.is_stored(node))
    }

    pub fn reload(&mut self, pairs: Vec<Pair>) {
        (self.version, self.stored, self.present) = Default::default();
        (self.is_loaded, self.news) = (true, self.news + 1);
        pairs.into_iter().for_each(|pair| self.apply(Event::Put(pair)));
    }

    /// This node's own change is applied when it commits, and then again when it is heard of.
    pub fn apply(&mut self, event: Event) {
        self.news += 1;
        let (Event::Put(Pair { key, revision, .. }) | Event::Delete { key, revision }) = &event;
        let name = key.strip_prefix(&self.prefix).unwrap_or_default();
        match (name.split_once('/').unwrap_or((name, "")), &event) {
            (("version", _), Event::Put(_)) => self.version = self.version.max(*revision),
            (("version", _), _) => self.version = 0,
            (("alive", id), Event::Put(pair)) => {
                let presence = serde_json::from_slice(&pair.value).unwrap_or_default();
                self.present.insert(id.into(), (presence, *revision));
            }
            (("alive", id), _) => _ = self.present.remove(id),
            (("nodes", id), _) if self.same_record(id).1 > *revision => {}
            (("nodes", id), Event::Put(pair)) => {
                let node =
                    serde_json::from_slice::<Node>(&pair.value).ok().filter(|it| it.id == id);
                let stamp = node.as_ref().map_or(0, |node| node.stamp);
                self.stored.insert(id.into(), Stored { stamp, revision: *revision });
                match node {
                    Some(node) => self.map.take_in(Arc::new(node)),
                    None => tracing::warn!("The key {key:?} in etcd is not a node's record"),
                }
            }
            (("nodes", id), _) => _ = self.stored.remove(id),
            _ => {}
        }
    }
}
