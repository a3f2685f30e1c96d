//! How nodes name each other to clients.

use super::SLOT_A;
use crate::support::{Cluster, Product, Proxy, Value, eventually};

/// What the first node says of the second: its entries in CLUSTER SLOTS and CLUSTER SHARDS, its
/// address in CLUSTER NODES, and a redirection to it.
fn naming(cluster: &Cluster) -> String {
    let slots = cluster.run(0, "CLUSTER SLOTS");
    let shards = cluster.run(0, "CLUSTER SHARDS");
    let mut nodes = shards.items().iter().map(|shard| &shard.field("nodes").unwrap().items()[0]);
    let node = nodes.find(|node| node.field("id").unwrap().text() == cluster.ids[1]).unwrap();
    let fields = ["ip", "port", "endpoint", "hostname"].map(|name| node.field(name));
    let line = cluster.line(0, 1).unwrap();
    let (address, rest) = line[1].split_once('@').unwrap();
    let (hostname, moved) = (rest.split(',').nth(1), cluster.run(0, "GET a"));
    format!("{:?} {fields:?} {address} {hostname:?} {moved:?}", slots.items()[1])
        .replace(&cluster.ids[1], "ID")
        .replace(&cluster[1].port().to_string(), "PORT")
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn hostnames_and_endpoint_types_are_given_as_by_redis() {
    let clusters = [Product::Ochre, Product::Redis].map(|it| Cluster::start(it, 2, &[], &[]));
    for hostname in ["", "localhost"] {
        for cluster in &clusters {
            let set =
                cluster.client(1).call(&["CONFIG", "SET", "cluster-announce-hostname", hostname]);
            assert_eq!(set, Value::simple("OK"));
            eventually("the name is known", || cluster.line(0, 1).unwrap()[1].contains(hostname));
        }
        for kind in ["hostname", "unknown-endpoint", "ip"] {
            let [ochre, redis] = clusters.each_ref().map(|cluster| {
                cluster.ok(0, &format!("CONFIG SET cluster-preferred-endpoint-type {kind}"));
                naming(cluster)
            });
            assert_eq!(ochre, redis, "{kind}, with the hostname {hostname:?}");
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_node_is_reached_at_the_address_that_it_announces() {
    let cluster = Cluster::ochre(2, &[], &[]);
    let gate = Proxy::to(cluster[1].port());
    let announce = format!("cluster-announce-ip localhost cluster-announce-port {}", gate.port);
    cluster.ok(1, &format!("CONFIG SET {announce}"));
    let moved = Value::error(&format!("MOVED {SLOT_A} localhost:{}", gate.port));
    eventually("clients are sent there", || cluster.run(0, "GET a") == moved);
    cluster.settle(&[0, 1]);

    let mut subscriber = cluster.client(1);
    subscriber.run("SUBSCRIBE news");
    cluster.run(0, "PUBLISH news hello");
    assert_eq!(subscriber.read().value.items()[2], Value::bulk("hello"));
}
