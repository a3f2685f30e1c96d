//! A snapshot holds the data as it was when it began, whatever happens while it is taken.

use std::ops::ControlFlow;

use ochre::config::Access;
use ochre::persist::load::{Content, load};
use ochre::persist::snapshot::Snapshot;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::Server;

/// Gives each type a big value of about `ARGV[1]` elements, among small keys.
const FILL: &str = "local n = tonumber(ARGV[1])
    redis.call('XGROUP', 'CREATE', 'stream', 'g', '0', 'MKSTREAM')
    redis.call('BF.RESERVE', 'bloom', 0.001, n * 40)
    redis.call('SETRANGE', 'text', n * 70, 'end')
    for i = 1, n do
        redis.call('SADD', 'set', 'm' .. i)
        redis.call('ZADD', 'zset', i % 97, 'm' .. i)
        redis.call('RPUSH', 'list', 'm' .. i)
        redis.call('HSET', 'hash', 'm' .. i, i)
    end
    for i = 1, math.min(n, 900) do
        redis.call('HSET', 'timed', 'm' .. i, string.rep('v', i % 90))
        if i % 3 == 0 then redis.call('HPEXPIRE', 'timed', i, 'FIELDS', 1, 'm' .. i) end
        redis.call('XADD', 'stream', i, 'f', i)
        redis.call('SET', 'm' .. i, string.rep('v', i % 300), 'PX', i * 10)
        redis.call('BF.ADD', 'bloom', i)
    end
    redis.call('XREADGROUP', 'GROUP', 'g', 'c', 'COUNT', 500, 'STREAMS', 'stream', '>')";

/// `#` stands for a random number.
#[rustfmt::skip]
const EDITS: &[&str] = &[
    "SADD set m# n#", "SREM set m# m#", "SPOP set 9", "SMOVE set other m#",
    "ZINCRBY zset 3 m#", "ZREM zset m#", "ZADD zset # n#", "ZREMRANGEBYRANK zset 5 40",
    "LPUSH list #", "RPOP list 30", "LSET list # x", "LREM list 1 m#", "LINSERT list BEFORE m# x",
    "HSET hash m# # n# #", "HDEL hash m#", "HINCRBY hash m# 1", "HEXPIRE hash 9 FIELDS 1 m#",
    "HSET timed m# x", "HPERSIST timed FIELDS 1 m#", "HPEXPIRE timed # FIELDS 1 m#", "HDEL timed m#",
    "XADD stream * f #", "XDEL stream #", "XACK stream g #", "XCLAIM stream g d 0 #", "XTRIM stream MINID 1#",
    "SETRANGE text #0 changed", "SETBIT text #00 1", "APPEND text #", "BF.MADD bloom n# n#",
    "SET m# #", "DEL m#", "SET n# #", "PERSIST m#", "RENAME m# n#", "MOVE m# 2", "APPEND m# x",
    "EVAL \"for i = 1, 200 do redis.call('SREM', 'set', 'm' .. (i + #)) redis.call('ZINCRBY', 'zset', 1, 'm' .. (i + #)) end\" 0",
];

/// `@` stands for a big key.
#[rustfmt::skip]
const UPHEAVALS: &[&str] = &[
    "DEL @", "SET @ x", "RENAME @ @", "MOVE @ 1", "COPY @ @ REPLACE", "PEXPIRE @ 1", "SWAPDB 0 1",
    "SWAPDB 2 0", "FLUSHDB", "FLUSHALL", "SELECT 1", "SELECT 0", "LTRIM list 0 3", "SPOP set 100000",
    "SINTERSTORE set set", "XGROUP DESTROY stream g", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0",
];
const BIG_KEYS: &[&str] = &["set", "zset", "list", "hash", "timed", "stream", "text", "bloom"];

fn server() -> Server {
    let mut server = Server::new();
    server.engine.config.enable_debug_command = Access::Yes;
    server.check("CONFIG SET maxmemory-policy allkeys-random => +OK");
    server
}

fn filled(elements: usize) -> Server {
    let mut server = server();
    server.check("SELECT 1 => +OK\nMSET a 1 set 2 => +OK\nSELECT 0 => +OK");
    assert_eq!(server.run(&format!("EVAL \"{FILL}\" 0 {elements}")), "$-1");
    server
}

/// The digest leaves out groups and the deadlines themselves.
fn contents(server: &mut Server) -> [String; 5] {
    let fields: String = (1..=900).map(|index| format!(" m{index}")).collect();
    let deadlines = format!("HPEXPIRETIME timed FIELDS 900{fields}");
    ["DEBUG DIGEST", &deadlines, "XPENDING stream g - + 900", "PEXPIRETIME m7", "INFO keyspace"]
        .map(|command| server.run(command))
}

fn start(server: &mut Server) -> Snapshot<Vec<u8>> {
    Snapshot::start(&mut server.engine, Vec::new(), Vec::new(), |file, _| Ok(file)).unwrap()
}

fn restored(file: &[u8]) -> Server {
    let mut copy = server();
    load(&mut copy.engine, file, 0, Content::Base, &mut |_, _| ControlFlow::Continue(())).unwrap();
    copy
}

fn disturb(server: &mut Server, random: &mut SmallRng, upheaval_share: f64) {
    let commands = if random.random_bool(upheaval_share) { UPHEAVALS } else { EDITS };
    let letters = commands.choose(random).unwrap().chars().map(|letter| match letter {
        '#' => random.random_range(1..1200).to_string(),
        '@' => BIG_KEYS.choose(random).unwrap().to_string(),
        _ => letter.into(),
    });
    let command: String = letters.collect();
    server.run(&command);
    if random.random_bool(0.1) {
        server.wait(5);
    }
}

fn check_under_change(seed: u64, elements: usize, steps: usize, upheaval_share: f64) {
    let (mut server, mut random) = (filled(elements), SmallRng::seed_from_u64(seed));
    if seed % 2 == 1 {
        let mut abandoned = start(&mut server);
        (0..random.random_range(0..60)).for_each(|_| abandoned.collect_some(&mut server.engine));
        abandoned.cancel(&mut server.engine);
    }
    let (before, mut snapshot) = (contents(&mut server), start(&mut server));
    for _ in 0..steps {
        disturb(&mut server, &mut random, upheaval_share);
        (0..random.random_range(0..4)).for_each(|_| snapshot.collect_some(&mut server.engine));
    }
    let file = snapshot.finish(&mut server.engine).unwrap();
    assert_eq!(contents(&mut restored(&file)), before, "seed {seed}");

    // What the first one left behind must not spoil the next.
    server.check("CONFIG SET maxmemory 0 => +OK");
    let digest = server.run("DEBUG DIGEST");
    let file = start(&mut server).finish(&mut server.engine).unwrap();
    let mut copy = restored(&file);
    copy.skip((server.engine.db.now() - copy.engine.db.now()) as u64);
    assert_eq!(copy.run("DEBUG DIGEST"), digest, "seed {seed}");
}

#[test]
fn big_values_are_saved_as_they_were() {
    (0..4).for_each(|seed| check_under_change(seed, 1500, 700, 0.0));
}

#[test]
fn keys_are_saved_as_they_were_through_flushes_swaps_moves_and_eviction() {
    (10..22).for_each(|seed| check_under_change(seed, 700, 150, 0.15));
}

#[test]
fn huge_values_are_saved_as_they_were() {
    check_under_change(30, 66_000, 2500, 0.002);
}

#[test]
fn a_file_has_version_12_only_while_a_field_has_a_deadline() {
    let mut server = server();
    for (command, head) in [
        ("HSET h a 1 b 2", "REDIS0011"),
        ("HEXPIRE h 9 FIELDS 1 a", "REDIS0012"),
        ("HPERSIST h FIELDS 1 a", "REDIS0011"),
        ("HEXPIRE h 9 FIELDS 1 b", "REDIS0012"),
        ("HDEL h b", "REDIS0011"),
    ] {
        server.run(command);
        let file = start(&mut server).finish(&mut server.engine).unwrap();
        assert!(file.starts_with(head.as_bytes()), "{command}");
    }
}

#[test]
fn a_failed_write_ends_the_snapshot_with_its_error() {
    let (mut server, full) = (filled(700), std::io::Cursor::new([0; 100]));
    let failing = Snapshot::start(&mut server.engine, Vec::new(), full, |_, _| Ok(())).unwrap();
    assert_eq!(
        failing.finish(&mut server.engine).unwrap_err().kind(),
        std::io::ErrorKind::WriteZero
    );
    let file = start(&mut server).finish(&mut server.engine).unwrap();
    assert_eq!(contents(&mut restored(&file)), contents(&mut server));
}

#[test]
fn a_file_has_the_use_of_keys_under_a_policy_that_goes_by_it() {
    let big = "x".repeat(100_000);
    for (policy, subject, kept) in [
        ("allkeys-lru", "IDLETIME", ":120"),
        ("volatile-lfu", "FREQ", ":6"),
        ("noeviction", "IDLETIME", ":0"),
    ] {
        let configured = || {
            let mut server = server();
            server.run(&format!("CONFIG SET maxmemory-policy {policy} lfu-log-factor 0"));
            server
        };
        let (mut server, mut copy) = (configured(), configured());
        server.run(&format!("MSET small 1 big {big}"));
        (0..3).for_each(|_| _ = server.run("TOUCH small big"));
        server.wait(120_000);
        let file = start(&mut server).finish(&mut server.engine).unwrap();
        load(&mut copy.engine, &file[..], 0, Content::Base, &mut |_, _| ControlFlow::Continue(()))
            .unwrap();
        for key in ["small", "big"] {
            assert_eq!(copy.run(&format!("OBJECT {subject} {key}")), kept, "{policy} {key}");
        }
    }
}
