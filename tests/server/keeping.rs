//! Keeping data, as a real process on the real file system.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::{Client, Product, Server, Value, copy_folder, eventually, signal};

const ENDLESS: &str = "redis.call('INCR', 'a') while true do end";

fn start(folder: &TempDir, flags: &[&str]) -> (Server, Client) {
    let server = Server::keeping(Product::Ochre, folder.path(), flags);
    let client = server.client();
    (server, client)
}

fn value_after_restart(folder: &TempDir, flags: &[&str]) -> Value {
    start(folder, flags).1.run("GET a")
}

#[test]
fn with_no_settings_it_says_what_it_keeps_and_only_its_owner_can_read_that() {
    let folder = TempDir::new().unwrap();
    let (mut server, mut client) = start(&folder, &[]);
    client.run("SET a 1");
    signal("-TERM", server.pid());
    assert!(server.wait_for_exit().success());
    let path = folder.path().canonicalize().unwrap();
    let (log, dump) = (path.join("appendonlydir"), path.join("dump.rdb"));
    let line = format!(
        "every write in {} (synced every second) and snapshots in {}",
        log.display(),
        dump.display()
    );
    assert!(server.log().contains(&line), "{}", server.log());
    let parts = fs::read_dir(&log).unwrap().map(|entry| entry.unwrap().path());
    for path in parts.chain([log.clone(), dump]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert_eq!(value_after_restart(&folder, &[]), Value::bulk("1"));
    assert_eq!(value_after_restart(&folder, &["--appendonly", "no"]), Value::bulk("1"));
}

#[test]
fn a_cache_leaves_its_folder_empty() {
    let folder = TempDir::new().unwrap();
    let (mut server, mut client) = start(&folder, &["--save", ""]);
    client.run("SET a 1");
    client.send(&["SHUTDOWN"]);
    assert!(server.wait_for_exit().success() && server.log().contains("Keeping nothing"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_second_server_is_kept_out_of_the_folder() {
    let folder = TempDir::new().unwrap();
    let _first = start(&folder, &[]);
    let mut second = Server::spawn(Product::Ochre, &["--dir", folder.path().to_str().unwrap()]);
    assert!(!second.wait_for_exit().success());
    assert!(second.log().contains("another server keeps its data in"));
}

#[test]
fn a_rewrite_that_is_due_at_the_start_ends_and_timeouts_come() {
    let folder = TempDir::new().unwrap();
    start(&folder, &[]).1.call(&["SET", "a", &"x".repeat(9000)]);
    let (_server, mut client) = start(&folder, &["--auto-aof-rewrite-min-size", "1kb"]);
    let first_base = folder.path().join("appendonlydir/appendonly.aof.1.base.rdb");
    eventually("the log is rewritten", || !first_base.exists());
    assert_eq!(client.run("WAIT 1 1"), Value::Integer(0));
}

#[test]
fn each_signal_has_its_own_options() {
    for (name, saves) in [("-INT", false), ("-TERM", true)] {
        let folder = TempDir::new().unwrap();
        let (mut server, _) = start(&folder, &["--shutdown-on-sigint", "nosave"]);
        signal(name, server.pid());
        assert!(server.wait_for_exit().success());
        assert_eq!(folder.path().join("dump.rdb").exists(), saves);
    }
}

#[test]
fn a_script_that_a_stop_cuts_short_leaves_nothing() {
    for is_signalled in [false, true] {
        let folder = TempDir::new().unwrap();
        let (mut server, mut client) = start(&folder, &["--busy-reply-threshold", "10"]);
        client.run("SET a 1");
        client.run("SAVE");
        let mut runner = server.client();
        runner.send(&["EVAL", ENDLESS, "0"]);
        eventually("it is busy", || client.run("PING").is_error());
        if is_signalled {
            signal("-TERM", server.pid())
        } else {
            client.send(&["SHUTDOWN", "NOSAVE"])
        }
        assert!(server.wait_for_exit().success());
        assert_eq!(value_after_restart(&folder, &[]), Value::bulk("1"));
        assert_eq!(value_after_restart(&folder, &["--appendonly", "no"]), Value::bulk("1"));
    }
}

#[test]
fn without_a_log_a_signal_waits_for_the_script_and_then_saves() {
    let folder = TempDir::new().unwrap();
    let flags = ["--appendonly", "no", "--busy-reply-threshold", "10"];
    let (mut server, mut client) = start(&folder, &flags);
    client.run("SET a 1");
    let mut runner = server.client();
    runner.send(&["EVAL", "while true do end", "0"]);
    eventually("it is busy", || client.run("PING").is_error());
    signal("-TERM", server.pid());
    assert!(client.run("PING").is_error());
    assert_eq!(client.run("SCRIPT KILL"), Value::simple("OK"));
    assert!(server.wait_for_exit().success());
    assert_eq!(value_after_restart(&folder, &flags), Value::bulk("1"));
}

#[cfg(target_os = "linux")]
#[test]
fn at_the_limit_on_file_size_writes_are_refused_until_it_is_lifted() {
    let folder = TempDir::new().unwrap();
    let (server, mut client) = start(&folder, &[]);
    let limit = |bytes| {
        let limits = Some((bytes, rlimit::Resource::FSIZE.get_hard().unwrap()));
        rlimit::prlimit(server.pid().cast_signed(), rlimit::Resource::FSIZE, limits, None).unwrap();
    };
    limit(200_000);
    let append = ["APPEND", "a", &"x".repeat(1000)];
    let appended = (0..300).take_while(|_| !client.call(&append).is_error()).count() as i64;
    assert!(
        client
            .call(&append)
            .text()
            .starts_with("MISCONF Errors writing to the AOF file: File too large")
    );
    assert_eq!(client.run("STRLEN a").integer(), 1000 * appended);
    limit(10_000_000);
    eventually("writes work", || !client.call(&append).is_error());
    drop(server);
    assert_eq!(value_after_restart(&folder, &[]).bytes().len() as i64, 1000 * (appended + 1));
}

#[test]
fn while_it_loads_clients_are_told_so_with_the_progress() {
    let folder = TempDir::new().unwrap();
    let (server, mut client) = start(&folder, &["--enable-debug-command", "yes"]);
    client.run("DEBUG POPULATE 100000");
    drop(server);
    // The client must get there before the load ends.
    eventually("a load is seen", || {
        let server = Server::spawn(Product::Ochre, &["--dir", folder.path().to_str().unwrap()]);
        eventually("it listens", || Client::connect(server.port()).is_ok());
        let mut client = server.client();
        client.send_raw(b"GET key:1\r\nINFO persistence\r\n");
        let (reply, info) = (client.read().value, client.read().value);
        eventually("it has loaded", || client.run("DBSIZE") == Value::Integer(100_000));
        assert!(!client.run("INFO persistence").text().contains("loading_"));
        reply == Value::error("LOADING Redis is loading the dataset in memory")
            && ["\nloading:1", "loading_loaded_perc:"].iter().all(|line| info.text().contains(line))
    });
}

/// What the fixtures hold: a value of each type, and how to read it back.
#[rustfmt::skip]
const KEPT: &[(&str, &str, &str)] = &[
    ("SET string text PXAT 4000000000000", "PEXPIRETIME string", ":4000000000000"),
    ("INCRBY number -70000", "GET number", "$6 -70000"),
    ("SETRANGE long 500 end", "GETRANGE long 500 -1", "$3 end"),
    ("RPUSH list a 1 b", "LRANGE list 0 -1", "*3 $1 a $1 1 $1 b"),
    ("SADD set a 1", "SMISMEMBER set a 1 b", "*3 :1 :1 :0"),
    ("ZADD zset 1.5 a -inf b", "ZRANGE zset 0 -1 WITHSCORES", "*4 $1 b $4 -inf $1 a $3 1.5"),
    ("HSET hash a 1 b x", "HMGET hash a b", "*2 $1 1 $1 x"),
    ("HSETEX timed PXAT 4000000000000 FIELDS 1 a 1", "HPEXPIRETIME timed FIELDS 1 a", "*1 :4000000000000"),
    ("PFADD sketch a b c", "PFCOUNT sketch", ":3"),
    ("BF.ADD bloom a", "BF.MEXISTS bloom a b", "*2 :1 :0"),
    ("XADD stream 5-1 a 1", "XRANGE stream - +", "*1 *2 $3 5-1 *2 $1 a $1 1"),
    ("XGROUP CREATE stream group 0", "XLEN stream", ":1"),
    ("XREADGROUP GROUP group reader STREAMS stream >", "XPENDING stream group", "*4 :1 $3 5-1 $3 5-1 *1 *2 $6 reader $1 1"),
];

/// Database 1 is in the log's base, and database 2 in its commands. The snapshot has both.
fn write_fixture(to: &Path) {
    let folder = TempDir::new().unwrap();
    let (mut server, mut client) = start(&folder, &[]);
    client.call(&[
        "FUNCTION",
        "LOAD",
        "#!lua name=kept\nredis.register_function('kept', function() return 7 end)",
    ]);
    for (database, last) in [("SELECT 1", "BGREWRITEAOF"), ("SELECT 2", "SAVE")] {
        for command in [database].into_iter().chain(KEPT.iter().map(|kept| kept.0)).chain([last]) {
            assert!(!client.run(command).is_error(), "{command}");
        }
        eventually("it is done", || client.info("aof_rewrite_in_progress").unwrap() == "0");
    }
    client.send(&["SHUTDOWN"]);
    server.wait_for_exit();
    copy_folder(folder.path(), to);
}

/// `OCHRE_WRITE_FIXTURE=1` adds this version's folder. Those of earlier versions stay as they are.
#[test]
fn the_folders_of_every_version_still_open() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    if env::var_os("OCHRE_WRITE_FIXTURE").is_some() {
        write_fixture(&fixtures.join(env!("CARGO_PKG_VERSION")));
    }
    for fixture in fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()) {
        for flags in [&[][..], &["--appendonly", "no"]] {
            let folder = TempDir::new().unwrap();
            copy_folder(&fixture, folder.path());
            let (_server, mut client) = start(&folder, flags);
            assert_eq!(client.run("FCALL kept 0"), Value::Integer(7));
            for database in ["SELECT 1", "SELECT 2"] {
                client.run(database);
                for (_, read, expected) in KEPT {
                    let raw = client.try_call(&Vec::from_iter(read.split(' '))).unwrap().raw;
                    let reply = String::from_utf8_lossy(&raw).replace("\r\n", " ");
                    assert_eq!(reply.trim_end(), *expected, "{fixture:?} {flags:?}: {read}");
                }
            }
        }
    }
}

#[test]
fn a_log_that_is_taken_away_is_written_again() {
    for (noticing, is_moved) in [("SET a 1", true), ("SAVE", false), ("BGREWRITEAOF", false)] {
        let folder = TempDir::new().unwrap();
        let (mut server, mut client) = start(&folder, &["--appendonly", "yes", "--save", ""]);
        let log = folder.path().join("appendonlydir");
        client.run("SET a 1");
        client.run("WAITAOF 1 0 0");
        match is_moved {
            true => fs::rename(&log, folder.path().join("old")).unwrap(),
            false => fs::remove_dir_all(&log).unwrap(),
        }
        client.run(noticing);
        eventually("there is a log again", || log.join("appendonly.aof.manifest").exists());
        eventually("writes go on", || server.run("APPEND a 2") == Value::Integer(2));
        signal("-KILL", server.pid());
        server.wait_for_exit();
        assert_eq!(value_after_restart(&folder, &[]), Value::bulk("12"));
    }
}

#[test]
fn a_snapshot_is_still_known_after_a_visit_to_another_dir() {
    let (folder, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (mut server, mut client) = start(&folder, &["--enable-protected-configs", "yes"]);
    for (place, value) in [(&folder, "1"), (&other, "2"), (&folder, "3")] {
        client.call(&["CONFIG", "SET", "dir", place.path().to_str().unwrap()]);
        client.call(&["SET", "a", value]);
        assert_eq!(client.run("WAITAOF 1 0 0").items()[0], Value::Integer(1));
        if value != "3" {
            assert_eq!(client.run("SAVE"), Value::simple("OK"));
        }
    }
    signal("-KILL", server.pid());
    server.wait_for_exit();
    assert_eq!(value_after_restart(&folder, &[]), Value::bulk("3"));
}

#[test]
fn a_cache_does_not_load_a_log_that_it_wrote_once_on_request() {
    let (folder, cache) = (TempDir::new().unwrap(), ["--save", ""]);
    let (mut server, mut client) = start(&folder, &cache);
    client.run("SET a 1");
    client.run("BGREWRITEAOF");
    eventually("it is written", || server.log().contains("Wrote a new base"));
    client.run("SET a 2");
    client.send(&["SHUTDOWN", "SAVE"]);
    assert!(server.wait_for_exit().success());
    assert_eq!(value_after_restart(&folder, &cache), Value::bulk("2"));
    fs::remove_file(folder.path().join("dump.rdb")).unwrap();
    assert_eq!(start(&folder, &cache).1.run("DBSIZE"), Value::Integer(0));

    // Once it has been continued, it is a log like any other.
    assert_eq!(start(&folder, &["--appendonly", "yes"]).1.run("APPEND a 3"), Value::Integer(2));
    assert_eq!(value_after_restart(&folder, &cache), Value::bulk("13"));
}

#[test]
fn a_clean_stop_keeps_the_data_whatever_became_of_its_files() {
    let changes: [fn(&Path) -> &str; 3] = [
        |root| fs::remove_dir_all(root.join("data/appendonlydir")).map(|()| "data").unwrap(),
        |root| fs::rename(root.join("data"), root.join("moved")).map(|()| "moved").unwrap(),
        |root| {
            fs::rename(root.join("data/appendonlydir"), root.join("old")).unwrap();
            fs::create_dir(root.join("data/appendonlydir")).unwrap();
            copy_folder(&root.join("old"), &root.join("data/appendonlydir"));
            "data"
        },
    ];
    for (change, writes_again) in changes.into_iter().zip([false, true, true]) {
        let (root, flags) = (TempDir::new().unwrap(), ["--appendonly", "yes", "--save", ""]);
        fs::create_dir(root.path().join("data")).unwrap();
        let mut server = Server::keeping(Product::Ochre, &root.path().join("data"), &flags);
        server.run(if writes_again { "SET a early" } else { "SET a last" });
        server.run("WAITAOF 1 0 0");
        let place = root.path().join(change(root.path()));
        if writes_again {
            assert_eq!(server.run("SET a last"), Value::simple("OK"));
        }
        signal("-TERM", server.pid());
        assert!(server.wait_for_exit().success());
        assert_eq!(
            Server::keeping(Product::Ochre, &place, &flags).run("GET a"),
            Value::bulk("last")
        );
    }
}
