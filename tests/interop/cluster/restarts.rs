//! A primary and its replica that start again, with or without their data. The copy that has the
//! writes must be the one that counts.

use std::time::Duration;
use std::{fs, thread};

use super::{QUICK, await_ok};
use crate::support::{Cluster, Value, eventually, signal};

/// Longer than a term, and an election after it.
const ELECTION: Duration = Duration::from_secs(4);

/// Node 0 and its replica, node 1, which both have the key `b`.
fn shard(logs: &str) -> Cluster {
    let cluster = Cluster::ochre(1, &[0], &[QUICK, &["--appendonly", logs]].concat());
    await_ok(&cluster, 0, "SET b kept");
    cluster.await_replica(1, 0);
    (0..2).for_each(|node| await_record(&cluster, node, logs == "yes"));
    cluster
}

fn await_record(cluster: &Cluster, node: usize, has_whole_log: bool) {
    eventually("the node has recorded the state of its log", || {
        let text = fs::read_to_string(cluster[node].directory().join("nodes.conf")).unwrap();
        text.contains(&format!(r#""has_whole_log": {has_whole_log}"#))
    });
}

fn stop(cluster: &mut Cluster, node: usize) {
    signal("-TERM", cluster[node].pid());
    assert!(cluster.nodes[node].wait_for_exit().success());
}

fn lose_log(cluster: &Cluster, node: usize) {
    fs::remove_dir_all(cluster[node].directory().join("appendonlydir")).unwrap();
}

#[track_caller]
fn assert_served_by(cluster: &Cluster, primary: usize, value: &str) {
    cluster.await_replica(1 - primary, primary);
    await_ok(cluster, primary, "SET {b}2 after");
    assert_eq!(cluster.run(primary, "GET b"), Value::bulk(value));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_primary_that_comes_back_empty_gives_way_however_often_it_starts() {
    for logs in ["no", "yes"] {
        let mut cluster = shard(logs);
        cluster.kill(0);
        if logs == "yes" {
            lose_log(&cluster, 0);
        }
        signal("-STOP", cluster[1].pid());
        cluster.restart(0);
        cluster.kill(0);
        signal("-CONT", cluster[1].pid());
        cluster.restart(0);
        assert!(cluster.run(0, "GET b").is_error());
        assert_served_by(&cluster, 1, "kept");
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_log_that_was_switched_off_is_not_trusted() {
    let mut cluster = shard("yes");
    cluster.ok(0, "CONFIG SET appendonly no");
    cluster.ok(0, "SET b later");
    cluster.await_replica(1, 0);
    await_record(&cluster, 0, false);
    cluster.kill(0);
    cluster.restart(0);
    assert_served_by(&cluster, 1, "later");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_primary_that_has_lost_its_log_waits_for_a_replica_that_was_down_too() {
    for end in [stop, Cluster::kill] {
        let mut cluster = shard("yes");
        end(&mut cluster, 1);
        cluster.kill(0);
        lose_log(&cluster, 0);
        cluster.restart(0);
        thread::sleep(ELECTION);
        assert!(cluster.run(0, "SET b lost").is_error());
        cluster.restart(1);
        assert_served_by(&cluster, 1, "kept");
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_shard_that_has_lost_all_its_data_serves_again() {
    for logs in ["no", "yes"] {
        let mut cluster = shard(logs);
        for node in [1, 0] {
            cluster.kill(node);
            if logs == "yes" {
                lose_log(&cluster, node);
            }
        }
        (0..2).for_each(|node| cluster.restart(node));
        await_ok(&cluster, 0, "SET b new");
        assert_served_by(&cluster, 0, "new");
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_that_was_stopped_first_does_not_replace_a_primary_that_starts_late() {
    let mut cluster = shard("yes");
    stop(&mut cluster, 1);
    await_ok(&cluster, 0, "SET b later");
    stop(&mut cluster, 0);
    cluster.restart(1);
    thread::sleep(ELECTION);
    cluster.restart(0);
    assert_served_by(&cluster, 0, "later");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_that_says_it_is_linked_can_take_over() {
    let mut cluster = shard("no");
    cluster.kill(1);
    cluster.restart(1);
    for (round, primary) in [0, 1, 0].into_iter().enumerate() {
        if round == 1 {
            eventually("WAIT counts it", || cluster.run(primary, "WAIT 1 1") == Value::Integer(1));
        } else {
            cluster[1 - primary].await_field("master_link_status", "up");
        }
        cluster.kill(primary);
        if round > 0 {
            await_ok(&cluster, 1 - primary, "SET {b}2 after");
        }
        cluster.restart(primary);
        await_ok(&cluster, 1 - primary, "SET {b}2 after");
        assert_eq!(cluster.run(1 - primary, "GET b"), Value::bulk("kept"));
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_replica_that_has_restarted_wins_against_one_with_less() {
    let mut cluster = Cluster::ochre(1, &[0, 0], &[QUICK, &["--appendonly", "yes"]].concat());
    cluster.ok(2, "CONFIG SET masteruser nobody masterauth wrong");
    cluster.run(2, "CLIENT KILL TYPE master");
    await_ok(&cluster, 0, "SET b latest");
    cluster.await_replica(1, 0);
    stop(&mut cluster, 1);
    // It is back well within the term, and finds no one to link to.
    cluster.kill(0);
    cluster.restart(1);
    eventually("it serves the key", || cluster.run(1, "GET b") == Value::bulk("latest"));
}
