//! What clients see of a primary and of a replica.

use super::{assert_copies, assert_refused, ok, replica_of, server};
use crate::support::Value::{self, Array, Integer};
use crate::support::{Proxy, eventually, free_port, signal};

#[test]
fn a_replica_refuses_writes_by_every_way() {
    let primary = server(&[]);
    let replica = replica_of(&primary, &[]);
    let mut client = replica.client();
    assert_refused(client.run("SET k v"), "READONLY You can't write against a read only replica.");
    assert_refused(
        client.call(&["EVAL", "return redis.call('set','k',1)", "0"]),
        "READONLY You can't",
    );
    assert_refused(client.call(&["EVAL", "#!lua\nreturn 1", "0"]), "READONLY You can't");
    assert_eq!(client.call(&["EVAL", "#!lua flags=no-writes\nreturn 1", "0"]), Integer(1));
    assert_refused(client.run("WAIT 1 0"), "ERR WAIT cannot be used with replica");
    assert_eq!(client.run("HELLO").field("role"), Some(&Value::bulk("replica")));
    assert_eq!(client.run("ROLE").items()[3], Value::bulk("connected"));
    assert!(client.run("CLIENT LIST TYPE master").text().contains("flags=M"));
    assert!(primary.run("CLIENT LIST TYPE replica").text().contains("flags=S"));
    assert_eq!(primary.run("CLIENT KILL TYPE normal SKIPME yes ID 999"), Integer(0));
}

#[test]
fn a_primary_that_steps_down_ends_its_waits_and_queued_writes() {
    let node = server(&["--replica-serve-stale-data", "no"]);
    let (mut waiter, mut queuer) = (node.client(), node.client());
    waiter.send(&["BLPOP", "list", "0"]);
    node.await_field("blocked_clients", "1");
    queuer.run("MULTI");
    queuer.run("SET k v");
    let silent = Proxy::to(free_port());
    node.follow(silent.port);
    assert_refused(waiter.read().value, "UNBLOCKED");
    assert!(waiter.is_closed());
    assert_refused(queuer.run("EXEC"), "EXECABORT Transaction discarded because of: READONLY");

    assert_refused(queuer.run("GET k"), "MASTERDOWN");
    let mut eval = |script: &str| queuer.call(&["EVAL", script, "0"]);
    assert_refused(eval("return 1"), "MASTERDOWN");
    assert_eq!(eval("#!lua flags=no-writes,allow-stale\nreturn 1"), Integer(1));
    let reading = "#!lua flags=no-writes,allow-stale\nreturn redis.call('get', 'k')";
    assert_refused(eval(reading), "ERR Can not execute the command on a stale replica");
    assert_refused(node.run("PSYNC ? -1"), "MASTERDOWN");
}

#[test]
fn a_replica_hides_what_has_expired_and_deletes_only_its_own() {
    let primary = server(&[]);
    let replica = replica_of(&primary, &["--replica-read-only", "no", "--maxmemory", "1"]);
    let mut client = primary.client();
    for line in
        ["DEBUG SET-ACTIVE-EXPIRE 0", "SET k v PX 1", "HSET h a 1 b 2", "HPEXPIRE h 1 FIELDS 1 a"]
    {
        client.run(line);
    }
    replica.catch_up_with(&primary);
    assert_eq!(replica.run("SET own v PX 1"), ok());
    replica.await_field("expired_keys", "1");
    assert!(replica.run("GET k").is_null());
    assert_eq!(replica.run("HKEYS h"), Array(vec![Value::bulk("b")]));
    assert_eq!(replica.run("DBSIZE"), Integer(2));
    client.run("GET k");
    client.run("HGETALL h");
    assert_copies(&replica, &primary);
    assert_eq!(replica.run("DBSIZE"), Integer(1));
}

#[test]
fn messages_and_new_entries_reach_a_replicas_clients_but_no_log() {
    let primary = server(&["--appendonly", "yes"]);
    let replica = replica_of(&primary, &[]);
    let (mut listener, mut reader) = (replica.client(), replica.client());
    listener.run("SUBSCRIBE news");
    reader.send(&["XREAD", "BLOCK", "0", "STREAMS", "s", "$"]);
    replica.await_field("blocked_clients", "1");
    let size = primary.field("aof_current_size");
    primary.run("PUBLISH news hello");
    assert_eq!(listener.read().value.items()[2], Value::bulk("hello"));
    assert_eq!(primary.field("aof_current_size"), size);
    primary.run("XADD s 1-1 a b");
    assert_eq!(reader.read().value.items().len(), 1);
}

#[test]
fn waits_count_the_replicas_that_have_the_writes() {
    let primary = server(&["--appendonly", "yes", "--min-replicas-to-write", "2"]);
    let logging = replica_of(&primary, &["--appendonly", "yes", "--appendfsync", "always"]);
    let mut client = primary.client();
    assert_refused(client.run("SET k 1"), "NOREPLICAS");
    let other = replica_of(&primary, &[]);
    primary.await_field("min_slaves_good_slaves", "2");
    client.run("SET k 1");
    assert_eq!(client.run("WAIT 2 0"), Integer(2));
    assert_eq!(client.run("WAITAOF 1 1 0"), Array(vec![Integer(1), Integer(1)]));

    signal("-STOP", other.pid());
    client.run("SET k 2");
    assert_eq!(client.run("WAIT 1 0"), Integer(1));
    assert_eq!(logging.run("GET k"), Value::bulk("2"));
    assert_eq!(client.run("WAIT 2 20"), Integer(1));
    client.send(&["WAIT", "2", "0"]);
    signal("-CONT", other.pid());
    assert_eq!(client.read().value, Integer(2));
}

#[test]
fn failover_holds_writes_until_the_two_have_changed_places() {
    let old = server(&[]);
    assert_refused(old.run("FAILOVER"), "ERR FAILOVER requires connected replicas.");
    let new = replica_of(&old, &[]);
    signal("-STOP", new.pid());
    old.run("SET k 1");
    assert_eq!(old.run("FAILOVER TIMEOUT 1"), ok());
    assert_eq!(old.run("SET k 2"), ok());
    assert_eq!(old.run("FAILOVER"), ok());
    let mut late = old.client();
    late.send(&["SET", "k", "3"]);
    assert_eq!(old.field("master_failover_state"), "waiting-for-sync");
    signal("-CONT", new.pid());
    assert_refused(late.read().value, "READONLY");
    assert_eq!(new.run("INCR k"), Integer(3));
    assert_copies(&old, &new);
    assert_eq!(new.syncs(), [0, 1]);
    eventually("it is listed", || new.run("ROLE").items()[2].items().len() == 1);
}
