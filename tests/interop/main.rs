//! Ochre against the real Redis and its tools. Run with `cargo test --test interop -- --ignored`.

mod cluster;
mod cluster_faults;
mod command_table;
mod differential;
mod etcd;
mod folders;
mod migrate;
mod payloads;
#[path = "../support/samples.rs"]
mod samples;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod tools;

use support::{Product, Protocol, Server, Value};

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn peers_are_the_pinned_versions() {
    for (product, version) in
        [(Product::Redis7, "7.4.7"), (Product::Redis, "8.8.0"), (Product::Valkey, "9.1.0")]
    {
        let server = Server::start(product, &[]);
        let greeting = server.client_speaking(Protocol::Resp3).run("HELLO");
        assert_eq!(greeting.field("version"), Some(&Value::bulk(version)));
    }
}
