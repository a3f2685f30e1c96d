//! The rows that Ochre's claims rest on. They run by default.

use crate::memory::footprint;
use crate::report::Goal::{AtMost, Times};
use crate::row::{Data, Row, Workload, keys, row};
use crate::stalls::{deletion, growth, mass_expiry};

pub const MILLION: u64 = 1_000_000;
pub const GET: &str = "GET key:{k10}";
pub const SET: &str = "SET key:{k10} {x64}";
/// A 16 B key, and 68 B of fields and values.
const NEW_SESSION: &str = "HSET session:{k8} user 1{k7} token {x24}{r8} last_seen 17{r8}";
const PASSWORD: &[&str] = &["--requirepass", "correct horse"];
/// A user whose every command and key is checked.
const RESTRICTED: &[&str] =
    &["--user", "default", "on", "nopass", "~session:*", "~key:*", "+@all", "-keys"];
const LOCK: &str = "SET lock:{K9} owner-{x26} NX EX 3600";
pub const UNLOCK_SCRIPT: &str = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) else return 0 end";

pub fn strings() -> Data {
    keys(MILLION).preload(SET)
}

pub fn sessions() -> Data {
    keys(MILLION).preload(&format!("{NEW_SESSION}; EXPIRE session:{{k8}} 3600"))
}

pub fn touch_sessions() -> Workload {
    sessions().send("HGETALL session:{k8}; EXPIRE session:{k8} 3600")
}

pub fn one_collection(members: u64, add: &str) -> Data {
    keys(1).members(members).preload(add)
}

pub fn leaderboard() -> Data {
    one_collection(MILLION, "ZADD board 1{r6} member:{m8}")
}

/// Taking and releasing random locks in turn keeps half of them held, so both outcomes are common.
fn locks() -> Data {
    keys(MILLION).preload(LOCK)
}

/// Releases locks by `call`, once the command `load` has given the server the script.
pub fn unlock(call: &str, load: &[&str]) -> Workload {
    locks()
        .send(&format!("{call} 1 lock:{{k9}} owner-{{x26}}"))
        .capture(load)
        .undone_by(LOCK)
        .misses(0.5)
}

pub fn rows() -> Vec<Row> {
    let counters = keys(MILLION).preload("SET counter:{k6} 1{r5}");
    vec![
        row("get/p1", Times(1.15), strings().send(GET).pipeline(1)),
        row("set/p1", Times(1.15), strings().send(SET).pipeline(1)),
        row("get/p16", Times(2.0), strings().send(GET).pipeline(16)),
        row("set/p16", Times(2.0), strings().send(SET).pipeline(16)),
        row("password/get/p16", Times(2.0), strings().send(GET).pipeline(16).settings(PASSWORD)),
        row("password/set/p16", Times(2.0), strings().send(SET).pipeline(16).settings(PASSWORD)),
        row(
            "restricted/get/p16",
            Times(2.0),
            strings().send(GET).pipeline(16).settings(RESTRICTED),
        ),
        row("get/p64", Times(3.0), strings().send(GET).pipeline(64)),
        row("set/p64", Times(3.0), strings().send(SET).pipeline(64)),
        row("set-nx-ex", Times(2.0), locks().send(LOCK).undone_by("DEL lock:{k9}").misses(0.5)),
        row("incr", Times(2.0), counters.send("INCR counter:{k6}")),
        row("hgetall-expire", Times(2.0), touch_sessions()),
        row(
            "evalsha-unlock",
            Times(2.0),
            unlock("EVALSHA {c}", &["SCRIPT", "LOAD", UNLOCK_SCRIPT]),
        ),
        row("zincrby", Times(2.0), leaderboard().send("ZINCRBY board 1{r2} member:{m8}")),
        row("zrevrank", Times(2.0), leaderboard().send("ZREVRANK board member:{m8}")),
        footprint("memory/string", AtMost(53.0), keys(MILLION).preload("SET key:{k10} {x16}")),
        footprint(
            "memory/string-ttl",
            AtMost(66.0),
            keys(MILLION).preload("SET key:{k10} {x16} EX 3600"),
        ),
        footprint(
            "memory/300b-ttl",
            Times(1.0),
            keys(MILLION).preload("SET cache:page:{k10} {x300} EX 3600"),
        ),
        footprint("memory/small-hash", Times(1.2), keys(MILLION).preload(NEW_SESSION)),
        footprint(
            "memory/hash-member",
            AtMost(50.0),
            one_collection(MILLION, "HSET big field:{m6} {x16}"),
        ),
        footprint(
            "memory/set-member",
            AtMost(33.0),
            one_collection(MILLION, "SADD big member:{m8}"),
        ),
        footprint("memory/zset-member", AtMost(59.0), leaderboard()),
        growth("stall/grow-to-20m", AtMost(5.0), keys(20 * MILLION).preload("SET key:{k10} {x16}")),
        deletion(
            "stall/delete-5m-set",
            AtMost(5.0),
            one_collection(5 * MILLION, "SADD big member:{m8}"),
        ),
        deletion(
            "stall/delete-5m-zset",
            AtMost(5.0),
            one_collection(5 * MILLION, "ZADD big 1{m7} member:{m8}"),
        ),
        mass_expiry("expiry", [Times(5.0), Times(2.0)], MILLION, 2 * MILLION),
    ]
}
