//! The server as a real process, over sockets.

mod bounded_memory;
mod client_memory;
mod cluster;
mod console;
mod crashes;
mod daemon;
mod keeping;
mod logging;
mod long_scripts;
mod migrate;
mod replication;
mod serving;
mod small_requests;
mod soak;
mod sockets;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tls;
