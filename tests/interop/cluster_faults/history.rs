//! What happened in a run, as the clients, the resharders and etcd saw it.

use std::collections::BTreeMap;
use std::time::Duration;

/// Since the run began.
pub type Time = Duration;

/// Every write has a token of its own, of this length.
pub const TOKEN_LEN: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub slot: i64,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// To a key that is never deleted, whose value so shows the order of all its writes.
    Append,
    /// Of a new key.
    Set,
    /// Of a key whose SET was acknowledged. It is repeated only if it is refused.
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Receipt {
    /// APPEND's length, or DEL's count.
    pub number: i64,
    /// The node's, just after the write.
    pub epoch: u64,
    /// WAIT has counted all the shard's replicas.
    pub is_confirmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Acknowledged(Receipt),
    Refused,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub key: Key,
    pub action: Action,
    pub token: String,
    pub node: usize,
    pub sent: Time,
    pub ended: Time,
    pub outcome: Outcome,
}

/// A slot's move between shards, from before its first command to after its last.
#[derive(Clone, Debug)]
pub struct Move {
    pub slot: i64,
    pub from: usize,
    pub to: usize,
    pub opened: Time,
    pub closed: Time,
}

/// One node's time as its shard's primary.
#[derive(Clone, Debug)]
pub struct Reign {
    pub node: usize,
    /// At its start.
    pub epoch: u64,
    pub was_handed_over: bool,
}

pub type Contents = BTreeMap<Key, String>;

#[derive(Clone, Default)]
pub struct History {
    /// What every replica had before the first fault.
    pub initial: Contents,
    pub writes: Vec<Write>,
    /// In order for each slot.
    pub moves: Vec<Move>,
    /// In order for each shard.
    pub reigns: Vec<Reign>,
    /// What each shard holds in the end.
    pub contents: [Contents; 3],
}
