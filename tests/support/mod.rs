//! Real server processes and a small blocking client, for integration tests and the benchmark.

#![allow(dead_code, unused_imports, reason = "each test binary uses a different part")]

mod certificates;
pub mod churn;
mod client;
mod cluster;
mod copies;
pub mod etcd;
mod proxy;
mod server;
mod site;
mod value;

pub use certificates::{Authority, TlsStream, connect_tls, exchange};
pub use client::{Client, Protocol, Reply, encode_request};
pub use cluster::Cluster;
pub use proxy::Proxy;
pub use server::{Product, Server, free_port, room_for_threads};
pub use site::{Site, copy_folder, eventually, signal};
pub use value::Value;
