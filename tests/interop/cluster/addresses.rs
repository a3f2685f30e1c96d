//! How nodes name each other to clients.

use super::{QUICK, SLOT_A, SLOT_B, assert_error, await_ok};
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

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_copies_nothing_from_another_server_at_its_primarys_address() {
    let mut cluster = Cluster::ochre(2, &[0], QUICK);
    await_ok(&cluster, 0, "SET b kept");
    await_ok(&cluster, 1, "SET a other");
    cluster.await_replica(2, 0);
    cluster.ok(2, "CONFIG SET cluster-replica-no-failover yes");
    let port = cluster[0].port();
    let await_refusal = |cluster: &Cluster, cause: &str| {
        eventually(cause, || cluster[2].log().contains(cause));
        assert_eq!(cluster.run(2, "KEYS *").items(), [Value::bulk("b")]);
    };

    cluster.kill(0);
    cluster.nodes[0].restart(&["--cluster-enabled", "no"]);
    await_refusal(&cluster, "cluster support disabled");
    cluster.kill(0);
    cluster.nodes[0].restart(&["--cluster-config-file", "new.conf"]);
    await_refusal(&cluster, &format!("it is node {}", cluster.run(0, "CLUSTER MYID").text()));
    cluster.kill(0);
    cluster.kill(1);
    cluster.nodes[1].restart_on(port);
    await_refusal(&cluster, &format!("it is node {}", cluster.ids[1]));

    cluster.ok(2, "CONFIG SET cluster-replica-no-failover no");
    eventually("the replica serves the key", || cluster.run(2, "GET b") == Value::bulk("kept"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn migrate_goes_to_the_host_that_it_names() {
    let cluster = Cluster::ochre(2, &[], &[]);
    let port = cluster[1].port();
    cluster.ok(0, "MSET {b}1 v {b}2 v");
    cluster.open_slot(SLOT_B, 0, 1);
    // The nodes listen on 127.0.0.1 alone.
    assert_error(&cluster.run(0, &format!("MIGRATE 127.0.0.2 {port} {{b}}1 0 1000")), "IOERR");
    assert_eq!(cluster.run(1, "DBSIZE"), Value::Integer(0));

    // Only the cluster's own move opens a link as a node.
    cluster.ok(0, &format!("MIGRATE localhost {port} {{b}}1 0 60000"));
    assert_eq!(cluster.run(1, "DBSIZE"), Value::Integer(1));
    assert!(cluster.run(1, "CLIENT LIST").text().contains("flags=e"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_full_node_lets_in_other_nodes_and_no_one_else() {
    let cluster = Cluster::ochre(2, &[], &[]);
    let mut subscriber = cluster.client(0);
    subscriber.run("SUBSCRIBE news");
    cluster.ok(0, "CONFIG SET maxclients 1");
    let (mut silent, mut client) = (cluster.client(0), cluster.client(0));
    let refusal = Value::error("ERR max number of clients reached");
    assert_eq!(client.run("GET b"), refusal);
    assert!(client.try_call(&["PING"]).is_err());

    cluster.run(1, "PUBLISH news heard");
    assert_eq!(subscriber.read().value.items()[2], Value::bulk("heard"));
    assert_eq!(silent.read().value, refusal);
}
