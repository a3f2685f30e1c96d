//! Snapshots: when they are taken, and what follows when one fails.

use super::disk::{Fault, TestDisk};
use super::{names, restart, start};

#[track_caller]
fn check_dump(disk: &TestDisk, transcript: &str) {
    restart(disk, "appendonly no").0.check(transcript);
}

#[test]
fn a_background_save_is_of_its_moment() {
    let (mut node, disk) = start("appendonly no");
    node.tick(5000);
    node.check(
        "LASTSAVE; BGSAVE now => :1800000000 -ERR syntax error
        SET a 1; BGSAVE; INCR a; BGSAVE; SAVE => +OK +Background saving started :2 \
            -ERR Background save already in progress -ERR Background save already in progress",
    );
    node.finish_jobs();
    node.check("LASTSAVE => :1800000005");
    assert_eq!(node.info("rdb_changes_since_last_save"), "1");
    check_dump(&disk, "GET a => $1 1");
    assert_eq!(names(&disk), ["dump.rdb"]);
}

#[test]
fn a_save_waits_for_a_transaction_or_a_rewrite() {
    let (mut node, disk) = start("");
    node.check("MULTI; INCR a; BGSAVE; INCR a; EXEC => +OK +QUEUED +QUEUED +QUEUED *3 :1 +Background saving scheduled :2");
    node.finish_jobs();
    check_dump(&disk, "GET a => $1 2");
    assert!(node.run("BGREWRITEAOF; BGSAVE").contains("-ERR Another child process is active"));
    node.finish_jobs();
    assert!(
        node.run("BGREWRITEAOF; INCR a; BGSAVE SCHEDULE").ends_with("+Background saving scheduled")
    );
    node.until(0, |node| node.info("rdb_changes_since_last_save") == "0");
    check_dump(&disk, "GET a => $1 3");
    assert!(node.run("BGREWRITEAOF; INCR a; SAVE").ends_with("+OK"));
    check_dump(&disk, "GET a => $1 4");
}

#[test]
fn a_rule_needs_both_its_time_and_its_changes() {
    let (mut node, _) = start("appendonly no, save 100 1 10 2");
    let mut saves_after = |commands: &str, millis| {
        node.run(commands);
        node.tick(millis);
        node.finish_jobs();
        node.info("rdb_saves")
    };
    assert_eq!(saves_after("INCR a; INCR a", 9000), "0");
    assert_eq!(saves_after("PING", 1000), "1");
    assert_eq!(saves_after("INCR a", 99_000), "1");
    assert_eq!(saves_after("PING", 1000), "2");
    assert_eq!(saves_after("PING", 1_000_000), "2");
}

#[test]
fn a_failed_save_refuses_writes_until_one_succeeds() {
    let (mut node, disk) = start("appendonly no");
    node.check("SET a 1; SAVE; INCR a => +OK +OK :2");
    disk.strike(Fault::Full);
    assert!(node.run("SAVE").starts_with("-ERR No space left"));
    assert_eq!(node.info("rdb_last_bgsave_status"), "err");
    assert!(node.run("INCR a").starts_with("-MISCONF Redis is configured to save RDB snapshots"));
    node.check(
        "GET a => $1 2
        CONFIG SET stop-writes-on-bgsave-error no; INCR a => +OK :3
        CONFIG SET stop-writes-on-bgsave-error yes => +OK",
    );
    check_dump(&disk, "GET a => $1 1");
    disk.mend();
    node.until(100, |node| node.run("INCR a") == ":4");
    check_dump(&disk, "GET a => $1 3");
    assert_eq!(names(&disk), ["dump.rdb"]);
}

#[test]
fn flushall_empties_the_snapshot_if_there_are_rules() {
    let (mut node, disk) = start("appendonly no");
    node.check("SET a 1; BGSAVE; FLUSHALL => +OK +Background saving started +OK");
    check_dump(&disk, "DBSIZE => :0");
    node.check("SET a 1; SAVE; CONFIG SET save ''; FLUSHALL => +OK +OK +OK +OK");
    check_dump(&disk, "DBSIZE => :1");
}

#[test]
fn shutdown_saves_as_its_options_say() {
    for (settings, command, is_saved) in [
        ("", "SHUTDOWN", true),
        ("", "SHUTDOWN NOSAVE", false),
        ("save ", "SHUTDOWN", false),
        ("save ", "SHUTDOWN SAVE NOW", true),
    ] {
        let (mut node, disk) = start(settings);
        let late = node.connect();
        node.send(node.client, &format!("SET a 1; {command}"));
        node.send(late, "SET late 1");
        node.end_turn();
        assert_eq!((node.received(node.client), node.received(late)), ("+OK".into(), "".into()));
        assert!(node.engine.is_shutting_down);
        check_dump(&disk, &format!("DBSIZE => :{}", u8::from(is_saved)));
    }
}

#[test]
fn shutdown_finishes_a_log_that_is_being_started() {
    let (mut node, disk) = start("save ");
    node.send(node.client, "SET a 1; CONFIG SET appendonly yes; SHUTDOWN");
    restart(&disk, "").0.check("GET a => $1 1");
}

#[test]
fn a_failed_save_refuses_to_stop() {
    let (mut node, disk) = start("");
    disk.strike(Fault::Full);
    node.check("SHUTDOWN; PING => -ERR Errors trying to SHUTDOWN. Check logs. +PONG");
    node.send(node.client, "SHUTDOWN FORCE");
    assert!(node.engine.is_shutting_down);
}

#[test]
fn debug_reload_keeps_the_log_true() {
    let (mut node, disk) = start("");
    let library = "\"#!lua name=a\\nredis.register_function('one', function() return 1 end)\"";
    node.check(&format!("FUNCTION LOAD {library}; SET a 1; DEBUG RELOAD => $1 a +OK +OK"));
    node.check("FCALL one 0; SET b 1; DEBUG RELOAD NOSAVE; INCR b => :1 +OK +OK :1");
    restart(&disk, "").0.check("MGET a b; FCALL one 0 => *2 $1 1 $1 1 :1");
}
