//! The cluster and its etcd: down, emptied, shared, and restarted with all the nodes.

use std::thread;
use std::time::{Duration, Instant};

use super::{QUICK, SLOT_A, SLOT_B, assert_error, await_ok};
use crate::support::{Cluster, Product, Value, eventually};

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn without_etcd_a_whole_shard_serves_and_nothing_changes() {
    let mut cluster = Cluster::ochre(2, &[0, 1], QUICK);
    let all = [0, 1, 2, 3];
    cluster.etcd().kill(0);
    all.iter().for_each(|&node| cluster.await_info(node, "cluster_etcd_status", "down"));

    // Well past the end of every lease.
    let (since, mut writes) = (Instant::now(), 0);
    while since.elapsed() < Duration::from_secs(4) {
        writes += 1;
        await_ok(&cluster, 0, &format!("SET b {writes}"));
        thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(cluster.run(0, "GET a"), cluster.moved(SLOT_A, 1));
    assert_error(&cluster.run(0, "CLUSTER DELSLOTS 1"), "etcd");
    assert_error(&cluster.run(2, "CLUSTER FAILOVER FORCE"), "etcd");

    // For all that its primary knows, this replica reaches etcd and is being elected.
    cluster.kill(2);
    eventually("its primary stops", || cluster.run(0, "SET {b}2 unsure").is_error());
    assert_error(&cluster.run(0, "SET b refused"), "CLUSTERDOWN");
    await_ok(&cluster, 1, "SET a served");

    cluster.etcd().restart(0);
    await_ok(&cluster, 0, "SET {b}2 recovered");
    assert_eq!(cluster.run(0, "GET b"), Value::bulk(writes.to_string()));
    cluster.restart(2);
    cluster.await_replica(2, 0);
    cluster.settle(&all);
    assert_eq!([SLOT_B, SLOT_A].map(|slot| cluster.serving(0, slot)), [[0, 2], [1, 3]]);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn the_nodes_put_the_map_back_into_an_emptied_etcd() {
    let mut cluster = Cluster::ochre(2, &[0], QUICK);
    await_ok(&cluster, 0, "SET b kept");
    cluster.move_slot(SLOT_B, 0, 1);
    cluster.settle(&[0, 1, 2]);
    let map = cluster.run(0, "CLUSTER SLOTS");

    cluster.etcd().wipe();
    eventually("etcd knows every node", || {
        let held = cluster.etcd().control(&["get", "--prefix", ""]);
        cluster.ids.iter().all(|id| held.contains(id))
    });
    (0..3).for_each(|node| cluster.await_info(node, "cluster_etcd_status", "up"));
    cluster.settle(&[0, 1, 2]);
    assert_eq!(cluster.run(0, "CLUSTER SLOTS"), map);

    // A node that has only etcd to learn from, and an election, show that the map is whole.
    let newcomer = cluster.add_node(&[]);
    await_ok(&cluster, newcomer, cluster.meeting(0).trim_end());
    cluster.settle(&[0, newcomer]);
    cluster.kill(0);
    await_ok(&cluster, 2, "SET c taken-over");
    eventually("the key is served", || cluster.run(1, "GET b") == Value::bulk("kept"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn clusters_in_one_etcd_stay_apart() {
    let mut cluster = Cluster::empty(Product::Ochre, &[]);
    // One name is the start of the other, and two nodes share a name without having met.
    let nodes = ["shop", "shop2", "shop"].map(|name| cluster.add_node(&["--cluster-name", name]));
    for node in nodes {
        cluster.ok(node, "CLUSTER ADDSLOTSRANGE 0 16383");
        await_ok(&cluster, node, &format!("SET b {node}"));
    }
    let stranger = cluster.add_node(&["--cluster-name", "shop2"]);
    assert_error(&cluster.run(stranger, &cluster.meeting(0)), "ERR");
    assert_error(&cluster.run(2, &cluster.meeting(0)), "has an owner in both");

    let mut subscriber = cluster.client(0);
    subscriber.run("SUBSCRIBE news");
    for node in nodes.into_iter().rev() {
        cluster.run(node, &format!("PUBLISH news {node}"));
        assert_eq!(cluster.info(node, "cluster_known_nodes"), "1");
        assert_eq!(cluster.run(node, "GET b"), Value::bulk(node.to_string()));
    }
    assert_eq!(subscriber.read().value.items()[2], Value::bulk("0"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_cluster_that_is_stopped_whole_starts_as_it_was() {
    let mut cluster = Cluster::ochre(2, &[0, 1], &[QUICK, &["--appendonly", "yes"]].concat());
    await_ok(&cluster, 0, "MSET {b}1 moved {b}2 left");
    await_ok(&cluster, 1, "SET a kept");
    cluster.open_slot(SLOT_B, 0, 1);
    cluster.migrate("{b}1", 0, 1);

    cluster.etcd().kill(0);
    (0..4).for_each(|node| cluster.kill(node));
    // The nodes are back before etcd is.
    (0..4).for_each(|node| cluster.restart(node));
    cluster.etcd().restart(0);
    cluster.await_replica(2, 0);
    cluster.await_replica(3, 1);
    cluster.settle(&[0, 1, 2, 3]);

    for node in 0..4 {
        assert_eq!(cluster.run(node, "CLUSTER MYID").text(), cluster.ids[node]);
    }
    assert_eq!(cluster.run(1, "GET a"), Value::bulk("kept"));
    assert_eq!(cluster.run(0, "GET {b}2"), Value::bulk("left"));
    assert_error(&cluster.run(0, "GET {b}1"), "ASK 3300");
    cluster.move_slot(SLOT_B, 0, 1);
    assert_eq!(cluster.run(1, "MGET {b}1 {b}2").items(), ["moved", "left"].map(Value::bulk));
}
