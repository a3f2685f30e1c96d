//! Full and partial syncs.

use super::{assert_copies, assert_refused, ok, replica_of, server};
use crate::support::{Proxy, Server, Value, eventually, signal};

const LIBRARY: &str = "#!lua name=l\nredis.register_function{function_name='f', \
    callback=function() return 7 end, flags={'no-writes'}}";

fn fill(server: &Server, prefix: &str) {
    let mut client = server.client();
    for line in
        ["SELECT 3", &format!("DEBUG POPULATE 500 {prefix}"), "HSETEX h EX 9999 FIELDS 1 f v"]
    {
        assert!(!client.run(line).is_error());
    }
    client.call(&["FUNCTION", "LOAD", "REPLACE", LIBRARY]);
}

#[test]
fn every_way_of_full_sync_replaces_the_data_and_the_files() {
    for (diskless, load) in
        [("yes", "swapdb"), ("no", "flushdb"), ("yes", "disabled"), ("no", "on-empty-db")]
    {
        let primary = server(&["--repl-diskless-sync", diskless]);
        let mut replica = server(&["--repl-diskless-load", load, "--appendonly", "yes"]);
        fill(&primary, "new");
        fill(&replica, "old");
        replica.follow(primary.port());
        assert_copies(&replica, &primary);
        assert_eq!(replica.run("FCALL_RO f 0"), Value::Integer(7));
        fill(&primary, "later");
        assert_eq!(primary.run("WAITAOF 0 1 0").items()[1], Value::Integer(1));
        signal("-KILL", replica.pid());
        replica.restart(&[]);
        assert_eq!(replica.run("DEBUG DIGEST"), primary.run("DEBUG DIGEST"));
    }
}

#[test]
fn a_stalled_full_sync_leaves_the_old_data_served_and_the_primary_free() {
    let (primary, replica) = (server(&["--rdbcompression", "no"]), server(&[]));
    primary.run("DEBUG POPULATE 2000 key 10000");
    replica.run("SET old 1");
    let proxy = Proxy::to(primary.port());
    proxy.allow(500_000);
    replica.follow(proxy.port);
    replica.await_field("async_loading", "1");
    primary.await_field("rdb_bgsave_in_progress", "0");
    assert_eq!(primary.run("SAVE"), ok());
    assert_eq!(replica.run("DBSIZE"), Value::Integer(1));
    assert_refused(replica.run("SAVE"), "LOADING");

    assert_eq!(replica.run("REPLICAOF NO ONE"), ok());
    assert_eq!(replica.run("INCR old"), Value::Integer(2));
    replica.await_field("async_loading", "0");
    assert_eq!(replica.run("KEYS *"), Value::Array(vec![Value::bulk("old")]));

    proxy.allow(usize::MAX);
    // Too little for both copies.
    replica.run("CONFIG SET maxmemory 1mb");
    replica.follow(proxy.port);
    assert_copies(&replica, &primary);
}

#[test]
fn a_chain_goes_on_without_a_full_sync_after_cuts_and_a_promotion() {
    let first = server(&[]);
    let second = replica_of(&first, &[]);
    let mut writer = first.client();
    writer.run("SELECT 5");
    writer.run("INCR n");
    second.catch_up_with(&first);
    // Its stream will not name the database again.
    let third = replica_of(&second, &[]);
    for (server, kind) in [(&second, "master"), (&second, "replica"), (&first, "replica")] {
        assert_eq!(server.run(&format!("CLIENT KILL TYPE {kind}")), Value::Integer(1));
        writer.run("INCR n");
        assert_copies(&third, &first);
    }
    second.run("REPLICAOF NO ONE");
    second.run("INCR n");
    first.follow(third.port());
    assert_copies(&first, &second);
    assert_eq!([&first, &second, &third].map(|server| server.syncs()[0]), [1, 1, 0]);
}

#[test]
fn a_write_that_the_new_primary_lacks_calls_for_a_full_sync() {
    let old = server(&[]);
    let new = replica_of(&old, &[]);
    new.run("REPLICAOF NO ONE");
    old.run("SET lost 1");
    new.run("SET kept 1");
    old.follow(new.port());
    assert_copies(&old, &new);
    assert_eq!(new.syncs(), [1, 0]);
}

#[test]
fn a_replicas_own_writes_reach_those_that_follow_it_once_it_is_a_primary() {
    let writes = [&["GET", "n"][..], &["SET", "own", "1"], &["FUNCTION", "LOAD", LIBRARY]];
    for (write, restarts) in writes.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let old = server(&["--repl-ping-replica-period", "999"]);
        let mut new = replica_of(&old, &["--replica-read-only", "no", "--save", "3600 1"]);
        old.run("INCR n");
        new.catch_up_with(&old);
        assert!(!new.client().call(write).is_error());
        new.run("CONFIG SET replica-read-only yes");
        if restarts {
            signal("-TERM", new.pid());
            new.restart(&[]);
        } else {
            new.run("REPLICAOF NO ONE");
        }
        old.follow(new.port());
        assert_copies(&old, &new);
        assert_eq!(new.syncs(), if write[0] == "GET" { [0, 1] } else { [1, 0] }, "{write:?}");
    }
}

#[test]
fn a_copy_of_a_replicas_own_writes_is_passed_on_in_full_syncs_too() {
    for (command, syncs) in [("GET own", [0, 1]), ("SET own 1", [1, 0])] {
        let old = server(&["--repl-ping-replica-period", "999"]);
        let writable = replica_of(&old, &["--replica-read-only", "no"]);
        assert!(!writable.run(command).is_error());
        let middle = replica_of(&writable, &[]);
        let new = replica_of(&middle, &[]);
        new.run("REPLICAOF NO ONE");
        old.follow(new.port());
        assert_copies(&old, &new);
        assert_eq!(new.syncs(), syncs, "{command}");
    }
}

#[test]
fn a_primary_that_steps_down_while_a_replica_waits_passes_each_write_on_once() {
    let (first, third) = (server(&[]), server(&[]));
    let second = server(&["--repl-diskless-sync-delay", "999"]);
    third.follow(second.port());
    second.await_field("connected_slaves", "1");
    let proxy = Proxy::to(first.port());
    proxy.allow(0);
    second.follow(proxy.port);
    second.await_field("master_current_sync_attempts", "1");
    second.run("CONFIG SET repl-diskless-sync-delay 0");
    third.await_field("master_link_status", "up");
    proxy.allow(usize::MAX);
    third.catch_up_with(&first);
    first.run("INCR n");
    assert_copies(&second, &first);
    assert_copies(&third, &first);
}

#[test]
fn a_clean_restart_needs_no_full_sync_and_a_crash_does() {
    for keeping in [["--appendonly", "yes"], ["--save", "3600 1"]] {
        let mut primary = server(&keeping);
        let mut replica = replica_of(&primary, &keeping);
        let port = primary.port().to_string();
        let as_replica = ["--replicaof", "127.0.0.1", &port];
        let mut writer = primary.client();
        for line in ["DEBUG SET-ACTIVE-EXPIRE 0", "SELECT 2", "SET brief v PX 1", "INCR n"] {
            writer.run(line);
        }
        replica.catch_up_with(&primary);
        signal("-TERM", replica.pid());
        writer.run("INCR n");
        replica.restart(&as_replica);
        assert_copies(&replica, &primary);
        assert_eq!(primary.syncs(), [1, 1], "{keeping:?}");

        writer.run("INCR n");
        writer.send(&["SHUTDOWN"]);
        primary.restart(&[]);
        eventually("the key has gone", || replica.field("db2").starts_with("keys=1,"));
        assert_copies(&replica, &primary);
        assert_eq!(primary.syncs(), [0, 1], "{keeping:?}");

        signal("-KILL", replica.pid());
        replica.restart(&as_replica);
        assert_copies(&replica, &primary);
        assert_eq!(primary.syncs(), [1, 1], "{keeping:?}");
        signal("-KILL", primary.pid());
        primary.restart(&[]);
        assert_copies(&replica, &primary);
        assert_eq!(primary.syncs(), [1, 0], "{keeping:?}");
    }
}

#[test]
fn a_replica_promoted_right_after_a_full_sync_keeps_its_writes_through_a_kill() {
    let (primary, mut replica) = (server(&[]), server(&["--appendonly", "yes"]));
    primary.run("DEBUG POPULATE 200000");
    replica.follow(primary.port());
    replica.await_field("master_link_status", "up");
    assert_eq!([replica.run("REPLICAOF NO ONE"), replica.run("SET own 1")], [ok(), ok()]);
    signal("-KILL", replica.pid());
    replica.restart(&[]);
    assert_eq!(replica.run("DBSIZE"), Value::Integer(200_001));
}
