//! Redis Cluster's protocol, coordinated through etcd. docs/cluster.md has the promises.
//!
//! The `map` says who is who, and `edits` how that may change. On the engine's thread, the `service`
//! routes commands by its `view`, and never waits. On a thread of its own, the `agent` keeps a `mirror`
//! of etcd and runs the tasks that `start` lists. It reaches the engine through the `desk`, and other
//! nodes through `links`.

mod abdication;
mod agent;
mod broadcast;
mod commands;
mod desk;
mod edits;
mod election;
pub mod etcd;
mod health;
mod links;
mod local_copy;
mod map;
mod membership;
mod mirror;
mod moves;
mod ownership;
mod routing;
mod service;
mod standing;
mod start;
mod tenure;
#[cfg(test)]
mod tests;
mod view;

pub use commands::{FAMILY, info_text, migrate, moving_slot, relay};
pub use moves::Shipment;
pub use start::prepare;
