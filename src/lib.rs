//! Ochre, a Redis-compatible in-memory server.
//!
//! The modules are layers, and each uses only those before it in docs/architecture.md.

pub mod base;
pub mod cluster;
pub mod collections;
pub mod commands;
pub mod config;
pub mod console;
pub mod engine;
pub mod insight;
pub mod keyspace;
pub mod net;
pub mod persist;
pub mod rdb;
pub mod replication;
pub mod resp;
pub mod script;
pub mod server;
pub mod types;
