//! Which files a start loads, and when it refuses to.

use ochre::persist::disk::Disk;

use super::disk::TestDisk;
use super::node::Node;
use super::{DUMP, FIRST_INCREMENT, MANIFEST, names, path, read, refusal, restart, start};

const SET_A: &str = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\n7\r\n";

fn dump_of(commands: &str) -> Vec<u8> {
    let (mut node, disk) = start("appendonly no");
    node.run(&format!("{commands}; SAVE"));
    read(&disk, DUMP)
}

#[track_caller]
fn check_disagreement(disk: &TestDisk, of_log: &str, of_dump: &str) {
    let reason = refusal(disk, "");
    assert!(
        reason.contains("move /data/appendonlydir away")
            && reason.contains("move /data/dump.rdb away")
    );
    restart(disk, "appendonly yes").0.check(&format!("GET a => {of_log}"));
    restart(disk, "appendonly no").0.check(&format!("GET a => {of_dump}"));
}

#[test]
fn a_cache_writes_nothing_and_shares_its_folder() {
    let (mut node, disk) = start("save ");
    node.check("SET a 1; FLUSHALL; SET a 1 => +OK +OK +OK");
    node.tick(10_000_000);
    Node::start(&disk, "save ").unwrap();
    node.send(node.client, "SHUTDOWN");
    assert_eq!(disk.operations(), 0);
}

#[test]
fn a_cache_loads_what_it_finds_and_leaves_it_alone() {
    let (mut node, disk) = start("");
    node.check("SET a 1 => +OK");
    let (mut cache, disk) = restart(&disk, "save ");
    cache.check("INCR a => :2");
    assert_eq!(disk.operations(), 0);
}

#[test]
fn two_servers_cannot_share_a_folder() {
    let (_first, disk) = start("");
    for settings in ["", "appendonly no", "save "] {
        let error = Node::start(&disk, settings).err().unwrap();
        assert!(error.to_string().starts_with("another server keeps its data in /data"));
    }
    let (_first, disk) = start("appendonly no");
    assert!(Node::start(&disk, "save ").unwrap().run("SAVE").starts_with("-ERR another server"));
}

#[test]
fn a_snapshot_alone_is_loaded_and_then_goes_with_the_log() {
    for settings in ["", "appendonly yes", "appendonly no", "save "] {
        let disk = TestDisk::default();
        disk.put(&path(DUMP), &dump_of("SET a 1"));
        let (mut node, disk) = restart(&disk, settings);
        node.check("INCR a => :2");
        let value = if node.engine.config.appendonly { 2 } else { 1 };
        restart(&disk, "").0.check(&format!("GET a => $1 {value}"));
    }
}

#[test]
fn another_snapshot_beside_the_log_is_not_passed_over() {
    let (mut node, disk) = start("");
    node.check("SET a 1; SAVE => +OK +OK");
    let backup = read(&disk, DUMP);
    node.check("INCR a; SAVE; INCR a => :2 +OK :3");
    restart(&disk, "").0.check("GET a => $1 3");
    disk.put(&path(DUMP), &backup);
    check_disagreement(&disk, "$1 3", "$1 1");
    // Nor does a rewrite take it for the server's own.
    disk.put(&path(DUMP), &dump_of("SET a 9"));
    node.run("BGREWRITEAOF");
    node.finish_jobs();
    check_disagreement(&disk, "$1 3", "$1 9");
    disk.remove(&path(DUMP)).unwrap();
    restart(&disk, "").0.check("GET a => $1 3");
}

#[test]
fn a_log_that_has_gone_stale_is_not_taken_silently() {
    let (mut node, disk) = start("");
    node.check("SET a 1; SAVE => +OK +OK");
    let (mut unlogged, other) = restart(&disk, "appendonly no");
    unlogged.check("INCR a; SAVE => :2 +OK");
    check_disagreement(&other, "$1 1", "$1 2");
    node.check("CONFIG SET appendonly no; INCR a; SAVE => +OK :2 +OK");
    check_disagreement(&disk, "$1 1", "$1 2");
}

#[test]
fn a_backup_under_another_name_leaves_the_snapshot_known() {
    let (mut node, disk) = start("enable-protected-configs yes");
    node.check(
        "SET a 1; SAVE; CONFIG SET dbfilename backup.rdb; SAVE; INCR a => +OK +OK +OK +OK :2",
    );
    restart(&disk, "").0.check("GET a => $1 2");
}

#[test]
fn a_torn_tail_is_cut_back_at_any_byte() {
    let (mut node, disk) = start("");
    node.check("INCR a => :1");
    let whole = read(&disk, FIRST_INCREMENT).len();
    node.run("MULTI; INCR a; INCR a; EXEC");
    let log = read(&disk, FIRST_INCREMENT);
    for len in whole + 1..log.len() {
        disk.put(&path(FIRST_INCREMENT), &log[..len]);
        assert!(refusal(&disk, "aof-load-truncated no").contains(&format!("at offset {whole}")));
        let (mut node, disk) = restart(&disk, "");
        assert_eq!(read(&disk, FIRST_INCREMENT), log[..whole]);
        node.check("INCRBY a 5 => :6");
        restart(&disk, "").0.check("GET a => $1 6");
    }
}

#[test]
fn damage_stops_the_start_and_changes_nothing() {
    const BASE: &str = "appendonlydir/appendonly.aof.1.base.rdb";
    let (mut node, sound) = start("");
    node.check("SET a 1; SAVE => +OK +OK");
    sound.put(&path("temp-ochre-1.rdb"), b"left by a crash");
    let with = |name: &str, bytes: Option<&[u8]>| {
        let disk = sound.after_kill();
        bytes.map_or_else(
            || disk.remove(&path(name)).unwrap(),
            |bytes| disk.put(&path(name), bytes),
        );
        disk
    };
    let garbled = format!("{SET_A}?{SET_A}");
    let misspelt = format!("{SET_A}{}{SET_A}", SET_A.replace("SET", "SUT"));
    let cut = format!("truncate -s {} '/data/{FIRST_INCREMENT}'", SET_A.len());
    for (name, bytes, expected) in [
        (FIRST_INCREMENT, Some(garbled.as_bytes()), &cut[..]),
        (FIRST_INCREMENT, Some(misspelt.as_bytes()), &cut[..]),
        (FIRST_INCREMENT, None, "is missing"),
        (BASE, Some(&read(&sound, BASE)[..30]), "at offset"),
        (BASE, Some(b""), "at offset 0"),
        (MANIFEST, Some(b"file a seq 1 type b\nnonsense\n"), "at offset 20"),
        (MANIFEST, None, "is missing"),
    ] {
        let reason = refusal(&with(name, bytes), "");
        assert!([name, expected, "backup"].iter().all(|part| reason.contains(part)), "{reason}");
    }
    let reason = refusal(&with(DUMP, Some(&read(&sound, DUMP)[..30])), "appendonly no");
    assert!(reason.starts_with("cannot load /data/dump.rdb at offset"), "{reason}");
    assert!(!names(&restart(&sound, "").1).iter().any(|name| name.starts_with("temp")));
}

#[test]
fn only_the_last_file_with_anything_in_it_may_be_torn() {
    let disk = TestDisk::default();
    disk.put(&path(MANIFEST), b"file one seq 1 type i\nfile two seq 2 type i\n");
    disk.put(&path("appendonlydir/one"), format!("{SET_A}*3\r\n").as_bytes());
    disk.put(&path("appendonlydir/two"), b"");
    let (mut node, after) = restart(&disk, "");
    node.check("INCR a => :8");
    restart(&after, "").0.check("GET a => $1 8");
    disk.put(&path("appendonlydir/two"), SET_A.as_bytes());
    assert!(refusal(&disk, "").contains("/data/appendonlydir/one at offset 27"));
}

#[test]
fn a_log_with_history_and_no_increment_is_continued() {
    let disk = TestDisk::default();
    disk.put(&path(MANIFEST), b"file base seq 4 type b\nfile old seq 3 type h\n");
    for name in ["base", "old", "notes"] {
        disk.put(&path("appendonlydir").join(name), SET_A.as_bytes());
    }
    let (mut node, disk) = restart(&disk, "");
    node.check("INCR a => :8");
    assert_eq!(
        names(&disk),
        ["appendonly.aof.5.incr.aof", "appendonly.aof.manifest", "base", "notes"]
    );
    restart(&disk, "").0.check("GET a => $1 8");
}

#[test]
fn the_single_file_of_redis_6_becomes_a_folder() {
    let disk = TestDisk::default();
    disk.put(&path("appendonly.aof"), &[dump_of("SET b 1"), SET_A.into()].concat());
    let (mut node, disk) = restart(&disk, "");
    node.check("INCR a => :8");
    assert_eq!(
        names(&disk),
        ["appendonly.aof.1.base.rdb", "appendonly.aof.1.incr.aof", "appendonly.aof.manifest"]
    );
    restart(&disk, "").0.check("MGET a b => *2 $1 8 $1 1");
}

#[test]
fn a_key_that_expired_while_the_server_was_down_starts_afresh() {
    let (mut node, disk) = start("");
    node.check("SET a 5 PX 100; SET b 5 PX 100; BGREWRITEAOF => +OK +OK +Background append only file rewriting started");
    node.finish_jobs();
    node.check("PERSIST b => :1");
    let (disk, later) = (disk.after_kill(), node.nanos.get() + 1_000_000_000);
    Node::start_at(later, &disk, "").unwrap().check("INCR a => :1");
    Node::start_at(later, &disk.after_kill(), "").unwrap().check("MGET a b => *2 $1 1 $1 5");
}

#[test]
fn what_had_expired_when_a_command_ran_is_not_there_when_it_is_replayed() {
    let (mut node, disk) = start("");
    let sets = Vec::from_iter((0..3000).map(|index| format!("s{index}")));
    let fill = "for _, set in ipairs(ARGV) do \
        redis.call('SADD', set, set) redis.call('PEXPIRE', set, 9) end";
    node.check(&format!("EVAL \"{fill}\" 0 {} => $-1\nPERSIST s7 => :1", sets.join(" ")));
    node.check("HSET h f old g 1; HPEXPIRE h 9 FIELDS 1 f; RPUSH l h => :2 *1 :1 :1");
    // Both must run before the sweep.
    node.nanos.update(|nanos| nanos + 10_000_000);
    node.check(&format!(
        "SUNIONSTORE u {}; SORT l BY no GET *->f STORE o => :1 :1",
        sets.join(" ")
    ));
    for mut node in [restart(&disk, "").0, node] {
        node.check("SMEMBERS u; LPOS o old; HLEN h => *1 $2 s7 $-1 :1");
    }
}

#[test]
fn a_lower_limit_on_output_does_not_change_a_replay() {
    let (mut node, disk) = start("");
    node.run(&format!("RPUSH l {}; SORT l ALPHA GET # GET # STORE o", "element ".repeat(9000)));
    restart(&disk, "client-output-buffer-limit normal 30kb 0 0").0.check("LLEN o => :18000");
}
