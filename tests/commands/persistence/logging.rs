//! The log while the server runs.

use super::disk::Fault;
use super::{FIRST_INCREMENT, MANIFEST, names, read, restart, start};

const FULL: &str = "-MISCONF Errors writing to the AOF file: No space left on device";

#[test]
fn nothing_that_depends_on_a_write_leaves_before_the_turns_one_write() {
    let (mut node, disk) = start("appendfsync no");
    let [early, writer, other, reader, subscriber] = [(); 5].map(|()| node.connect());
    node.send(subscriber, "SUBSCRIBE news");
    node.replies(subscriber);
    let operations = disk.operations();
    for (client, commands) in [
        (early, "GET a"),
        (writer, "SET a 1; PUBLISH news a"),
        (other, "SET b 2"),
        (reader, "GET a"),
    ] {
        node.send(client, commands);
        node.attend();
    }
    let clients = [early, writer, other, reader, subscriber];
    assert_eq!(clients.map(|client| node.received(client)), ["$-1", "", "", "", ""]);
    node.end_turn();
    let replies = ["", "+OK :1", "+OK", "$1 1", "*3 $7 message $4 news $1 a"];
    assert_eq!(clients.map(|client| node.received(client)), replies);
    // The first write also sets room aside.
    assert!(disk.operations() - operations <= 2);
    restart(&disk, "").0.check("MGET a b => *2 $1 1 $1 2");
}

#[test]
fn a_client_that_keeps_writing_gets_the_replies_that_are_synced() {
    let (mut node, _) = start("appendfsync always");
    let (client, mut replies) = (node.client, String::new());
    node.until(0, |node| {
        node.send(client, "INCR a");
        node.end_turn();
        replies = node.received(client);
        !replies.is_empty()
    });
    assert!(replies.starts_with(":1"), "{replies}");
}

#[test]
fn waitaof_waits_for_the_sync() {
    let (mut node, _) = start("");
    node.check("SET a 1; WAITAOF 1 0 0 => +OK *2 :1 :0");
    node.check("CONFIG SET appendfsync no; SET a 2; WAITAOF 0 0 0 => +OK +OK *2 :0 :0");
    node.check("MULTI; WAITAOF 1 0 0; EXEC => +OK +QUEUED *1 *2 :0 :0");
    let [patient, hasty, for_replica] = [(); 3].map(|()| node.connect());
    node.send(patient, "WAITAOF 1 0 0");
    node.send(hasty, "WAITAOF 1 0 10");
    node.send(for_replica, "WAITAOF 1 1 100");
    node.tick(11);
    assert_eq!(node.received(hasty), "*2 :0 :0");
    node.check("CONFIG SET appendfsync everysec => +OK");
    assert_eq!(node.replies(patient), "*2 :1 :0");
    node.tick(100);
    assert_eq!(node.received(for_replica), "*2 :1 :0");

    node.check("CONFIG SET appendfsync no; SET a 3 => +OK +OK");
    node.send(patient, "WAITAOF 1 0 0");
    node.check("CONFIG SET appendonly no => +OK");
    assert_eq!(node.replies(patient), "*2 :1 :0", "turning the log off syncs it");
    assert!(node.run("WAITAOF 1 0 0").contains("appendonly is disabled"));
}

#[test]
fn a_full_disk_refuses_every_kind_of_write_and_serves_reads() {
    let (mut node, disk) = start("");
    node.check("SET a 1 => +OK");
    let queued = node.connect();
    node.send(queued, "MULTI; INCR a");
    node.replies(queued);
    disk.strike(Fault::Full);
    let append = format!("APPEND text {}", "x".repeat(1000));
    let appended = (0..1000).take_while(|_| node.run(&append) != FULL).count();
    node.check(&format!(
        "STRLEN text; PING => :{} +PONG
        DEL a => {FULL}
        MULTI; GET a; EXEC => +OK +QUEUED *1 $1 1
        EVAL \"return redis.call('GET', 'a')\" 0 => $1 1
        EVAL \"return redis.pcall('INCR', 'a')\" 0 => {FULL}
        EVAL \"#!lua\\nreturn 1\" 0 => {FULL}
        EVAL \"#!lua flags=no-writes\\nreturn 1\" 0 => :1",
        appended * 1000
    ));
    node.send(queued, "EXEC");
    assert!(
        node.replies(queued).starts_with("-EXECABORT Transaction discarded because of: MISCONF")
    );
    assert_eq!(node.info("aof_last_write_status"), "err");
    restart(&disk, "").0.check(&format!("STRLEN text => :{}", appended * 1000));

    disk.mend();
    node.tick(100);
    node.check("INCR a => :2");
    assert_eq!(
        (node.info("aof_last_write_status"), node.info("aof_rewrites")),
        ("ok".into(), "0".into())
    );
}

#[test]
fn a_write_that_does_not_fit_is_never_acknowledged() {
    // SAVE meets the failure while the client's output is not with it.
    for follower in ["PING", "SAVE"] {
        let (mut node, disk) = start("");
        disk.strike(Fault::Full);
        let replies = node.run(&format!("SET big {}; {follower}", "x".repeat(100_000)));
        assert!(replies.starts_with(FULL) && replies.ends_with("may not be kept"), "{replies}");
        node.check(&format!("STRLEN big; SET a 1 => :100000 {FULL}"));
        restart(&disk, "").0.check("EXISTS big => :0");
        disk.mend();
        node.until(100, |node| node.run("SET a 1") == "+OK");
        restart(&disk, "").0.check("STRLEN big; GET a => :100000 $1 1");
    }
}

#[test]
fn a_failed_sync_is_mended_by_a_rewrite() {
    let (mut node, disk) = start("appendfsync no");
    node.check("SET a 1 => +OK");
    disk.strike(Fault::Error);
    node.check("CONFIG SET appendfsync everysec => +OK");
    node.until(1, |node| node.info("aof_rewrites") == "1");
    node.finish_jobs();
    node.check("INCR a => :2");
    assert_eq!(
        names(&disk),
        ["appendonly.aof.2.base.rdb", "appendonly.aof.2.incr.aof", "appendonly.aof.manifest"]
    );
}

#[test]
fn a_rewrite_replaces_the_parts() {
    let (mut node, disk) = start("");
    node.check(
        "SELECT 3; INCR a => +OK :1
        BGREWRITEAOF; BGREWRITEAOF; INCR a => +Background append only file rewriting started \
            -ERR Background append only file rewriting already in progress :2",
    );
    node.finish_jobs();
    node.check("INCR a => :3");
    let manifest = "file appendonly.aof.2.base.rdb seq 2 type b\nfile appendonly.aof.2.incr.aof seq 2 type i\n";
    assert_eq!(read(&disk, MANIFEST), manifest.as_bytes());
    let size = disk.files().values().map(Vec::len).sum::<usize>() - manifest.len();
    assert_eq!(node.info("aof_current_size"), size.to_string());
    let (mut restarted, _) = restart(&disk, "");
    restarted.check("SELECT 3; GET a => +OK $1 3");
    assert_eq!(restarted.info("aof_current_size"), size.to_string());
    node.check("MULTI; BGREWRITEAOF; EXEC => +OK +QUEUED *1 +Background append only file rewriting scheduled");
    node.finish_jobs();
    node.check("DEBUG LOADAOF; GET a => +OK $1 3");
    assert_eq!(node.info("aof_rewrites"), "2");
}

#[test]
fn the_log_is_rewritten_when_it_has_grown() {
    let (mut node, _) = start("auto-aof-rewrite-min-size 10k, auto-aof-rewrite-percentage 0");
    let set = format!("SET a {}", "x".repeat(6000));
    let mut rewrites_after = |commands: &str| {
        node.run(commands);
        node.finish_jobs();
        node.info("aof_rewrites")
    };
    assert_eq!(rewrites_after(&format!("{set}; {set}")), "0");
    assert_eq!(rewrites_after("CONFIG SET auto-aof-rewrite-percentage 100"), "1");
    assert_eq!(rewrites_after(&set), "1");
    assert_eq!(rewrites_after(&set), "2");
}

#[test]
fn the_log_can_be_turned_on_and_off() {
    let (mut node, disk) = start("appendonly no");
    node.check("SET a 1; SAVE; CONFIG SET appendonly yes; INCR a => +OK +OK +OK :2");
    assert_eq!(node.info("aof_rewrite_scheduled"), "1");
    node.check("INCR a; WAITAOF 1 0 0 => :3 *2 :1 :0");
    restart(&disk, "").0.check("GET a => $1 3");
    node.check("INCR a; CONFIG SET appendonly no; INCR a => :4 +OK :5");
    restart(&disk, "").0.check("GET a => $1 4");
    node.check("MULTI; CONFIG SET appendonly yes; INCR a; EXEC => +OK +QUEUED +QUEUED *2 +OK :6");
    node.finish_jobs();
    restart(&disk, "").0.check("GET a => $1 6");
}

#[test]
fn writes_are_refused_while_the_log_cannot_be_started() {
    let (mut node, disk) = start("appendonly no");
    disk.strike(Fault::Full);
    node.check("SET a 1; CONFIG SET appendonly yes => +OK +OK");
    node.until(0, |node| node.info("aof_last_bgrewrite_status") == "err");
    node.check(&format!("INCR a; GET a => {FULL} $1 1"));
    disk.mend();
    node.until(100, |node| node.run("INCR a") == ":2");
    restart(&disk, "").0.check("GET a => $1 2");
}

#[test]
fn the_log_moves_with_dir() {
    let (mut node, disk) = start("");
    node.check("SET a 1 => +OK");
    node.engine.config.dir = "/elsewhere".into();
    node.engine.apply_config();
    node.check("INCR a; WAITAOF 1 0 0 => :2 *2 :1 :0");
    assert!(disk.files().contains_key(&std::path::Path::new("/elsewhere").join(MANIFEST)));
    restart(&disk, "").0.check("GET a => $1 1");
}

#[test]
fn the_time_is_noted_once_a_second() {
    let (mut node, disk) = start("aof-timestamp-enabled yes");
    for millis in [0, 999, 1] {
        node.tick(millis);
        node.run("INCR a");
    }
    let log = String::from_utf8(read(&disk, FIRST_INCREMENT)).unwrap();
    assert!(
        log.lines().filter(|line| line.starts_with('#')).eq(["#TS:1800000000", "#TS:1800000001"])
    );
    restart(&disk, "").0.check("GET a => $1 3");
}

#[test]
fn syncs_can_be_held_off_during_a_snapshot() {
    let (mut node, _) = start("appendfsync always, no-appendfsync-on-rewrite yes");
    node.send(node.client, "BGSAVE; SET a 1");
    node.end_turn();
    assert_eq!(node.received(node.client), "+Background saving started +OK");
    assert_eq!(node.info("aof_pending_bio_fsync"), "0");
}
