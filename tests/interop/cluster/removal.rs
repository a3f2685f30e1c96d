//! Taking out a node that others still depend on.

use super::{QUICK, SLOT_B, assert_error, await_ok};
use crate::support::{Cluster, Value, eventually};

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_move_ends_when_its_destination_leaves() {
    let mut cluster = Cluster::ochre(1, &[], &[]);
    let destination = cluster.add_node(&[]);
    let follow = format!("CLUSTER REPLICATE {}", cluster.ids[0]);
    for leaving in ["CLUSTER RESET", &follow] {
        cluster.ok(destination, &cluster.meeting(0));
        cluster.await_info(0, "cluster_known_nodes", 2);
        cluster.open_slot(SLOT_B, 0, destination);
        let forget = format!("CLUSTER FORGET {}", cluster.ids[destination]);
        assert_error(&cluster.run(0, &forget), "up and importing a slot");
        cluster.ok(destination, leaving);
        await_ok(&cluster, 0, "SET b new");
        assert_eq!(cluster.run(0, "DEL b"), Value::Integer(1));
        assert!(!cluster.run(0, "CLUSTER NODES").text().contains("->-"));
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_dead_primary_is_forgotten_only_once_its_replica_has_its_slots() {
    let flags = [QUICK, &["--cluster-replica-no-failover", "yes"]].concat();
    let mut cluster = Cluster::ochre(2, &[0], &flags);
    await_ok(&cluster, 0, "SET b kept");
    cluster.await_replica(2, 0);
    cluster.kill(0);
    let forget = format!("CLUSTER FORGET {}", cluster.ids[0]);
    eventually("the replica is named", || cluster.run(1, &forget).text().contains(&cluster.ids[2]));
    await_ok(&cluster, 2, "CLUSTER FAILOVER TAKEOVER");
    await_ok(&cluster, 1, &forget);
    eventually("the replica serves the key", || cluster.run(2, "GET b") == Value::bulk("kept"));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_whose_primary_has_left_stays_a_replica() {
    let mut cluster = Cluster::ochre(2, &[0], &[]);
    cluster.ok(0, "CLUSTER RESET HARD");
    for is_restarted in [false, true] {
        if is_restarted {
            cluster.ok(2, "CLUSTER SAVECONFIG");
            cluster.kill(2);
            cluster.restart(2);
        }
        cluster[2].await_field("master_host", "?");
        assert_error(&cluster.run(2, "FLUSHALL"), "READONLY");
    }
    await_ok(&cluster, 2, &format!("CLUSTER REPLICATE {}", cluster.ids[1]));
    cluster.await_replica(2, 1);
}
