//! Nodes and tools that act on a map which has since changed.

use std::fs;

use super::{QUICK, SLOT_B, await_ok};
use crate::support::{Cluster, Value, eventually};

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_node_that_has_taken_a_write_starts_again_as_the_primary() {
    let mut cluster = Cluster::ochre(1, &[0], &["--cluster-manual-failover-timeout", "60000"]);
    cluster.ok(1, "CLUSTER FAILOVER");
    await_ok(&cluster, 1, "SET b after");
    cluster.kill(1);
    cluster.etcd().kill(0);
    cluster.restart(1);
    assert_eq!(cluster[1].field("role"), "master");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_that_died_as_it_was_promoted_gives_way() {
    let mut cluster = Cluster::ochre(1, &[0], QUICK);
    await_ok(&cluster, 0, "SET b kept");
    cluster.ok(1, "CLUSTER SAVECONFIG");
    let path = cluster[1].directory().join("nodes.conf");
    let as_replica = fs::read(&path).unwrap();
    await_ok(&cluster, 1, "CLUSTER FAILOVER");
    cluster.await_replica(0, 1);
    eventually("the old primary would take over", || {
        let key = format!("/ochre/default/alive/{}", cluster.ids[0]);
        cluster.etcd().control(&["get", &key]).contains(r#""stands":true"#)
    });
    cluster.kill(1);
    fs::write(&path, as_replica).unwrap();
    cluster.restart(1);
    cluster.await_replica(1, 0);
    eventually("the key is served", || cluster.run(0, "GET b") == Value::bulk("kept"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn keys_go_to_the_importing_primary_whichever_of_its_shard_is_named() {
    let cluster = Cluster::ochre(2, &[1], &[]);
    cluster.ok(0, "SET b moved");
    cluster.open_slot(SLOT_B, 0, 1);
    cluster.migrate("b", 0, 2);
    for (node, count) in [(0, 0), (1, 1), (2, 1)] {
        assert_eq!(cluster.run(node, "DBSIZE"), Value::Integer(count));
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_primary_that_came_back_empty_gives_no_slot_away() {
    let mut cluster = Cluster::ochre(2, &[0], QUICK);
    await_ok(&cluster, 0, "SET b kept");
    cluster.await_replica(2, 0);
    cluster.open_slot(SLOT_B, 0, 1);
    cluster.kill(0);
    cluster.restart(0);
    let last_step = format!("CLUSTER SETSLOT {SLOT_B} NODE {}", cluster.ids[1]);
    assert!(cluster.run(1, &last_step).is_error());
    eventually("the replica serves the key", || cluster.run(2, "GET b") == Value::bulk("kept"));
}
