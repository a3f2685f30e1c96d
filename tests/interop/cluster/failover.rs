//! A replica takes its primary's place, when told to and when the primary dies.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::{QUICK, SLOT_B, assert_error, await_ok};
use crate::support::{Cluster, Value, eventually, signal};

/// Increments `b` on whichever of nodes 0 and 1 has it. Every reply must be the next number.
fn count_up(cluster: &Cluster, count: &AtomicI64, is_done: &AtomicBool) {
    let (started, mut node, mut client) = (Instant::now(), 0, cluster.client(0));
    while !is_done.load(Relaxed) && started.elapsed() < Duration::from_secs(120) {
        match client.run("INCR b") {
            Value::Integer(number) => assert_eq!(number, count.fetch_add(1, Relaxed) + 1),
            refusal => {
                assert_eq!(refusal, cluster.moved(SLOT_B, 1 - node));
                node = 1 - node;
                client = cluster.client(node);
            }
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_planned_failover_loses_no_write() {
    let cluster = Cluster::ochre(1, &[0], &["--cluster-manual-failover-timeout", "60000"]);
    let (count, is_done) = (AtomicI64::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let writer = scope.spawn(|| count_up(&cluster, &count, &is_done));
        let await_writes = || {
            let goal = count.load(Relaxed) + 200;
            eventually("writes go on", || writer.is_finished() || count.load(Relaxed) > goal);
        };
        for (old, new) in [(0, 1), (1, 0), (0, 1)] {
            await_writes();
            cluster.ok(new, "CLUSTER FAILOVER");
            assert_eq!(cluster.serving(new, SLOT_B)[0], new);
            eventually("the old primary follows", || {
                cluster.serving(old, SLOT_B) == [new, old]
                    && cluster[old].field("master_link_status") == "up"
            });
        }
        await_writes();
        is_done.store(true, Relaxed);
    });
    assert_eq!(cluster.run(1, "GET b"), Value::bulk(count.into_inner().to_string()));
    assert_eq!(cluster[1].syncs()[0], 0, "a planned failover needs no full sync");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn force_replaces_a_primary_that_does_not_answer() {
    let cluster =
        Cluster::ochre(1, &[0], &[QUICK, &["--cluster-replica-no-failover", "yes"]].concat());
    await_ok(&cluster, 0, "SET b before");
    cluster.await_replica(1, 0);
    let mut early = cluster.client(0);
    assert_eq!(early.run("PING"), Value::simple("PONG"));
    signal("-STOP", cluster[0].pid());
    cluster.ok(1, "CLUSTER FAILOVER FORCE");
    await_ok(&cluster, 1, "SET {b}2 after");

    // The old primary wakes with a write waiting, and has not heard the news.
    early.send(&["SET", "b", "stale"]);
    signal("-CONT", cluster[0].pid());
    assert!(early.read().value.is_error());
    cluster.await_replica(0, 1);
    assert_eq!(cluster.run(1, "MGET b {b}2").items(), ["before", "after"].map(Value::bulk));
    assert_eq!(cluster.run(0, "GET b"), cluster.moved(SLOT_B, 1));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn the_most_current_replica_takes_over_and_the_old_primary_follows_it() {
    let mut cluster = Cluster::ochre(2, &[0, 0], QUICK);
    // The one that any tie would favour is left behind, by a password that the primary refuses.
    let (behind, ahead) = if cluster.ids[2] < cluster.ids[3] { (2, 3) } else { (3, 2) };
    cluster.ok(behind, "CONFIG SET masteruser nobody masterauth wrong");
    cluster.run(behind, "CLIENT KILL TYPE master");
    cluster[behind].await_field("master_link_status", "down");
    await_ok(&cluster, 0, "SET b latest");
    cluster.await_replica(ahead, 0);
    assert_eq!(cluster.run(behind, "DBSIZE"), Value::Integer(0));

    cluster.kill(0);
    eventually("a replica has taken over", || cluster.serving(1, SLOT_B)[0] != 0);
    assert_eq!(cluster.run(1, "GET b"), cluster.moved(SLOT_B, ahead));
    eventually("the dead one is flagged", || cluster.line(1, 0).unwrap()[2].contains("fail"));
    await_ok(&cluster, ahead, "SET {b}2 after");
    assert_eq!(cluster.run(ahead, "GET b"), Value::bulk("latest"));

    cluster.client(behind).call(&["CONFIG", "SET", "masteruser", "", "masterauth", ""]);
    cluster.restart(0);
    for replica in [0, behind] {
        cluster.await_replica(replica, ahead);
        assert_eq!(cluster.run(replica, "DBSIZE"), Value::Integer(2));
    }
    cluster.settle(&[0, 1, 2, 3]);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_shard_without_a_replica_is_down_until_its_primary_returns() {
    let mut cluster = Cluster::ochre(2, &[], &[QUICK, &["--appendonly", "yes"]].concat());
    await_ok(&cluster, 0, "SET b kept");
    cluster.kill(0);
    cluster.await_info(1, "cluster_state", "fail");
    assert_error(&cluster.run(1, "GET a"), "CLUSTERDOWN");
    cluster.ok(1, "CONFIG SET cluster-require-full-coverage no");
    await_ok(&cluster, 1, "SET a served");

    cluster.restart(0);
    await_ok(&cluster, 0, "SET {b}2 after");
    assert_eq!(cluster.run(0, "GET b"), Value::bulk("kept"));
}
