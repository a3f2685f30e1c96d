//! Redis's replication protocol, as a primary and as a replica. docs/replication.md has the promises.
//!
//! `node` is the service, and `history` says where its data stands. Towards replicas, `replica` is
//! one link, `downstream` all of them, and `spool` a snapshot on its way. Towards a primary,
//! `upstream` goes through `handshake`, `loading` and `following` in turn.

mod commands;
mod downstream;
mod failover;
mod following;
mod handshake;
mod history;
mod loading;
mod node;
mod payload;
mod replica;
pub mod shard;
mod spool;
mod status;
mod upstream;
mod waits;
mod wire;

pub use commands::FAMILY;
pub use node::{install, start, stop};
pub use status::report;
