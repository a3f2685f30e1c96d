//! A few rows for every family of commands. They run only when a filter names them.

use crate::breadth::{AHEAD, LEVEL};
use crate::headline::{
    self, GET, MILLION, SET, UNLOCK_SCRIPT, leaderboard, one_collection, sessions, strings,
};
use crate::memory::footprint;
use crate::report::Goal::{AtMost, Times};
use crate::row::{Row, Workload, keys, row};
use crate::stalls::deletion;

fn ahead(name: &str, workload: Workload) -> Row {
    row(name, AHEAD, workload)
}

fn level(name: &str, workload: Workload) -> Row {
    row(name, LEVEL, workload)
}

pub fn rows() -> Vec<Row> {
    let families = [
        string,
        generic,
        list,
        set,
        hash,
        zset,
        client_forms,
        lua,
        stream,
        packed_values,
        footprints,
    ];
    families.iter().flat_map(|family| family()).collect()
}

fn string() -> Vec<Row> {
    let floats = keys(MILLION).preload("SET price:{k6} 1{r3}.{r2}");
    let sentences = keys(10_000).preload(&format!("SET text:{{k4}} {}", "{r8}-".repeat(12)));
    let values = |count, bytes: usize| {
        let set = format!("SET key:{{k10}} {{x{bytes}}}");
        (keys(count).preload(&set).send(GET), keys(count).preload(&set).send(&set))
    };
    let (get_4k, set_4k) = values(50_000, 4096);
    let (get_256k, set_256k) = values(1000, 256 * 1024);
    vec![
        ahead(
            "string/mget-10",
            strings().send(&format!("MGET{}", " key:{K10}".repeat(10))).pipeline(8),
        ),
        ahead(
            "string/mset-10",
            strings().send(&format!("MSET{}", " key:{K10} {x64}".repeat(10))).pipeline(8),
        ),
        ahead("string/get-missing", strings().send("GET absent:{k7}").misses(1.0)),
        ahead("string/setex", strings().send("SETEX key:{k10} 3600 {x64}")),
        ahead("string/incrbyfloat", floats.send("INCRBYFLOAT price:{k6} 1.{r2}")),
        ahead("string/lcs", sentences.send("LCS text:{K4} text:{K4}").pipeline(8)),
        level("string/get-4k", get_4k.pipeline(8)),
        ahead("string/set-4k", set_4k.pipeline(8)),
        level("string/get-256k", get_256k.pipeline(1)),
        level("string/set-256k", set_256k.pipeline(1)),
    ]
}

fn generic() -> Vec<Row> {
    let numbers = keys(1000).members(100).preload("RPUSH list:{k4} 1{r6}");
    // Deleting and setting random keys in turn keeps half of them there.
    let set_any = "SET key:{K10} {x64}";
    let restore = sessions()
        .send("RESTORE session:{k8} 0 {c} REPLACE")
        .capture(&["DUMP", "session:00000000"]);
    let restore_packed = |add, members| {
        let restore = keys(1000).members(members).preload(add).send("RESTORE c:{k3} 0 {c} REPLACE");
        restore.capture(&["DUMP", "c:000"]).pipeline(4)
    };
    let events = keys(1000).members(300).preload("XADD c:{k3} 1{m6}-0 kind click user u{r8}");
    vec![
        // Next to no work, so it shows the kernel's share of `get/p16`.
        ahead("generic/ping-p16", keys(1).send("PING").pipeline(16)),
        ahead("generic/exists-ttl", sessions().send("EXISTS session:{k8}; TTL session:{k8}")),
        ahead(
            "generic/del",
            keys(MILLION).preload(set_any).send("DEL key:{k10}").undone_by(set_any).misses(0.5),
        ),
        level("generic/scan-100", strings().send("SCAN {r14} COUNT 100").pipeline(4)),
        ahead("generic/sort-100", numbers.send("SORT list:{k4} LIMIT 0 10").pipeline(4)),
        ahead("generic/dump", sessions().send("DUMP session:{k8}")),
        ahead("generic/restore", restore),
        ahead("generic/restore-hash-400", restore_packed("HSET c:{k3} field:{m3} 1{r6}", 400)),
        ahead("generic/restore-zset-100", restore_packed("ZADD c:{k3} 1{r4}.5 member:{m3}", 100)),
        ahead("generic/restore-list-300", restore_packed("RPUSH c:{k3} item:{r8}", 300)),
        level("generic/dump-stream-300", events.send("DUMP c:{k3}").pipeline(4)),
        ahead("pubsub/publish-to-10", keys(1).send("PUBLISH news {x64}").subscribers(10)),
    ]
}

fn list() -> Vec<Row> {
    let feeds = keys(10_000).members(100).preload("RPUSH feed:{k5} {x24}{m8}");
    let queue = one_collection(MILLION, "RPUSH queue {x56}{m8}");
    vec![
        ahead("list/lpush-rpop", queue.send("LPUSH queue {x64}; RPOP queue")),
        ahead("list/lmove", queue.send("LMOVE queue queue RIGHT LEFT")),
        ahead("list/lpush-ltrim", feeds.send("LPUSH feed:{k5} {x32}; LTRIM feed:{k5} 0 99")),
        level("list/lrange-100", feeds.send("LRANGE feed:{k5} 0 -1").pipeline(4)),
        ahead("list/lindex", queue.send("LINDEX queue 1{r5}")),
    ]
}

fn set() -> Vec<Row> {
    let big = one_collection(MILLION, "SADD big member:{m8}");
    let tags = keys(10_000).members(50).preload("SADD tags:{k5} tag:{r2}");
    let ids = keys(1000).members(400).preload("SADD ids:{k4} 1{r3}");
    let overlap = |size| {
        let sets = keys(120_000 / size).members(size).preload("SADD c:{k6} u{m5}");
        sets.send("SINTERCARD 2 c:{K6} c:{K6} LIMIT 8")
    };
    vec![
        ahead("set/sismember", big.send("SISMEMBER big member:{m8}")),
        ahead("set/srem-sadd", big.send("SREM big member:{m8}; SADD big member:{m8}")),
        ahead("set/srandmember", big.send("SRANDMEMBER big")),
        ahead("set/smembers-40", tags.send("SMEMBERS tags:{k5}").pipeline(8)),
        ahead("set/sinter-40", tags.send("SINTER tags:{K5} tags:{K5}").pipeline(8)),
        ahead("set/sunion-40", tags.send("SUNION tags:{K5} tags:{K5}").pipeline(8)),
        ahead("set/sintercard-limit-100", overlap(100)),
        ahead("set/sintercard-limit-30000", overlap(30_000)),
        row(
            "set/smembers-5000",
            LEVEL,
            keys(200)
                .members(5000)
                .preload("SADD c:{k3} u{m5}")
                .send("SMEMBERS c:{k3}")
                .pipeline(1),
        ),
        ahead("set/sintercard-integers", ids.send("SINTERCARD 2 ids:{K4} ids:{K4}").pipeline(4)),
    ]
}

fn hash() -> Vec<Row> {
    let big = one_collection(MILLION, "HSET big field:{m6} {x16}");
    let records = keys(20_000).members(50).preload("HSET record:{k5} field:{m2} 1{r6}");
    vec![
        ahead("hash/hget-big", big.send("HGET big field:{m6}")),
        ahead("hash/hset-big", big.send("HSET big field:{m6} {x16}").misses(1.0)),
        level("hash/hscan-100", big.send("HSCAN big {r14} COUNT 100").pipeline(4)),
        ahead("hash/hincrby-50", records.send("HINCRBY record:{k5} field:{m2} 1")),
        ahead("hash/hmget-50", records.send("HMGET record:{k5} field:{M2} field:{M2} field:{M2}")),
        level("hash/hgetall-50", records.send("HGETALL record:{k5}").pipeline(8)),
        ahead("hash/hexpire-big", big.send("HEXPIRE big 1{r4} FIELDS 1 field:{m6}")),
        ahead("hash/hexpire-small", sessions().send("HEXPIRE session:{k8} 1{r4} FIELDS 1 token")),
    ]
}

fn zset() -> Vec<Row> {
    let floats = one_collection(MILLION, "ZADD board 1{r6}.{r6} member:{m8}");
    let small = keys(10_000).members(50).preload("ZADD top:{k5} 1{r3}.{r3} member:{m2}");
    let by_score = "ZRANGE board 10{r5} +inf BYSCORE LIMIT 0 10 WITHSCORES";
    vec![
        ahead("zset/zadd", floats.send("ZADD board CH 1{r6}.{r6} member:{m8}")),
        ahead("zset/zscore", floats.send("ZSCORE board member:{m8}")),
        level("zset/top-100", floats.send("ZREVRANGE board 0 99 WITHSCORES").pipeline(4)),
        ahead("zset/by-score-10", floats.send(by_score).pipeline(16)),
        ahead("zset/zcount", leaderboard().send("ZCOUNT board 10{r5} 19{r5}")),
        ahead("zset/zpopmin-zadd", leaderboard().send("ZPOPMIN board; ZADD board 2{r6} job:{r12}")),
        ahead("zset/zadd-50", small.send("ZADD top:{k5} CH 1{r3}.{r3} member:{m2}")),
        level("zset/zrange-50", small.send("ZRANGE top:{k5} 0 -1 WITHSCORES").pipeline(4)),
        ahead("zset/zunionstore-50", small.send("ZUNIONSTORE sum 2 top:{K5} top:{K5}").pipeline(4)),
    ]
}

/// The headline work as client libraries often send it.
fn client_forms() -> Vec<Row> {
    vec![
        ahead("resp3/get", strings().send(GET).pipeline(16).resp3()),
        ahead("resp3/hgetall-expire", headline::touch_sessions().resp3()),
        ahead("resp3/top-10", leaderboard().send("ZREVRANGE board 0 9 WITHSCORES").resp3()),
        ahead("multi/set", strings().send(SET).pipeline(16).in_multi()),
        ahead("multi/hgetall-expire", headline::touch_sessions().in_multi()),
        ahead(
            "multi/incr-expire",
            keys(MILLION).send("INCR hits:{k6}; EXPIRE hits:{k6} 3600").pipeline(2).in_multi(),
        ),
    ]
}

fn lua() -> Vec<Row> {
    const RATE_LIMIT: &str = "local hits = redis.call('incr', KEYS[1])
        if hits == 1 then redis.call('expire', KEYS[1], ARGV[1]) end
        return hits";
    const ARITHMETIC: &str = "local sum = 0 for i = 1, 1000 do sum = sum + i % 7 end return sum";
    const READ_HASH: &str = "return redis.call('hgetall', KEYS[1])";
    const JSON: &str = r#"local job = cjson.decode('{"id":12345,"queue":"mail","args":[1,2.5,"x"],"retry":true}')
        job.owner = ARGV[1]
        return cjson.encode(job)"#;
    const STRUCT: &str = "local sum = 0 for i = 1, 20 do
        local a, b, c = struct.unpack('>I4Hd', struct.pack('>I4Hd', i, i, i / 2)) sum = sum + a + b + c end return sum";
    const BITS: &str = "local h = 5381 for i = 1, 50 do
        h = bit.band(bit.bxor(bit.lshift(h, 5), bit.rshift(h, 3), i), 0xffffff) end return h";
    const PATTERNS: &str =
        "local text, count = 'user=ann;role=admin;seen=1798761600;lang=en;theme=dark', 0
        for name, value in string.gmatch(text, '(%w+)=(%w+)') do count = count + #value end
        local masked = string.gsub(text, '%d', '*')
        return count + #masked + #string.match(text, 'role=([^;]+)') + string.find(text, 'l%a+=')";
    let script = |workload: Workload, source| workload.capture(&["SCRIPT", "LOAD", source]);
    let library = format!(
        "#!lua name=locks\nredis.register_function('unlock', function(KEYS, ARGV) {UNLOCK_SCRIPT} end)"
    );
    vec![
        ahead(
            "lua/rate-limit",
            script(keys(MILLION).send("EVALSHA {c} 1 hits:{k6} 3600"), RATE_LIMIT),
        ),
        ahead("lua/hgetall", script(sessions().send("EVALSHA {c} 1 session:{k8}"), READ_HASH)),
        ahead("lua/arithmetic", script(keys(1).send("EVALSHA {c} 0"), ARITHMETIC)),
        ahead("lua/eval-unlock", headline::unlock("EVAL {c}", &["ECHO", UNLOCK_SCRIPT])),
        ahead(
            "lua/fcall-unlock",
            headline::unlock("FCALL unlock", &["FUNCTION", "LOAD", &library]),
        ),
        ahead("lua/struct", script(keys(1).send("EVALSHA {c} 0"), STRUCT)),
        ahead("lua/bit", script(keys(1).send("EVALSHA {c} 0"), BITS)),
        ahead("lua/patterns", script(keys(1).send("EVALSHA {c} 0"), PATTERNS)),
        ahead("lua/cjson", script(keys(1).send("EVALSHA {c} 0 {x16}"), JSON)),
    ]
}

fn stream() -> Vec<Row> {
    let events = one_collection(MILLION, "XADD events 1{m6}-0 kind click user {x16}");
    let queue = keys(1).preload("XGROUP CREATE jobs workers $ MKSTREAM");
    let add_and_read = "XADD jobs MAXLEN ~ 100000 * body {x64}; XREADGROUP GROUP workers w NOACK COUNT 1 STREAMS jobs >";
    let deliver_and_claim = "XADD jobs MAXLEN 100 * body {x64}; XREADGROUP GROUP workers w COUNT 1 STREAMS jobs >; \
                             XAUTOCLAIM jobs workers other 0 - COUNT 2";
    vec![
        ahead("stream/xadd", events.send("XADD events MAXLEN ~ 1000000 * kind click user {x16}")),
        ahead("stream/xrange-10", events.send("XRANGE events 1{m6} + COUNT 10").pipeline(8)),
        ahead("stream/xrevrange-1", events.send("XREVRANGE events + - COUNT 1")),
        ahead("stream/xadd-xreadgroup", queue.send(add_and_read)),
        ahead("stream/deliver-and-claim", queue.send(deliver_and_claim)),
    ]
}

/// Bitmaps, HyperLogLogs and places.
fn packed_values() -> Vec<Row> {
    let bitmap = keys(1).members(MILLION).preload("SETBIT bits 1{r6} 1");
    let days = keys(100).members(1000).preload("SETBIT day:{k3} 1{r5} 1");
    let visitors = keys(100).members(10_000).preload("PFADD visitors:{k3} user:{k3}{m4}");
    let places = one_collection(MILLION, "GEOADD places 1{r1}.{r5} 4{r1}.{r5} place:{m6}");
    let nearby = "GEOSEARCH places FROMMEMBER place:{m6} BYRADIUS 3 km ASC COUNT 10 WITHDIST";
    vec![
        ahead("bitmap/getbit", bitmap.send("GETBIT bits 1{r6}").misses(0.37)),
        ahead(
            "bitmap/setbit",
            bitmap.send("SETBIT bits 1{r6} 1").undone_by("SETBIT bits 1{r6} 0").misses(0.45),
        ),
        ahead("bitmap/bitfield", bitmap.send("BITFIELD bits INCRBY u16 #1{r4} 1")),
        ahead("bitmap/bitcount-25k", days.send("BITCOUNT day:{k3}")),
        ahead(
            "bitmap/bitop-25k",
            days.send("BITOP OR week day:{K3} day:{K3} day:{K3}").pipeline(4),
        ),
        ahead("hyperloglog/pfadd", visitors.send("PFADD visitors:{k3} user:{k3}{m4}").misses(1.0)),
        ahead(
            "hyperloglog/pfcount-2",
            visitors.send("PFCOUNT visitors:{K3} visitors:{K3}").pipeline(4),
        ),
        ahead("geo/geoadd", places.send("GEOADD places CH 1{r1}.{r5} 4{r1}.{r5} place:{m6}")),
        ahead("geo/geodist", places.send("GEODIST places place:{M6} place:{M6} km")),
        ahead("geo/geosearch", places.send(nearby).pipeline(4)),
    ]
}

fn footprints() -> Vec<Row> {
    let small = |add| keys(100_000).members(10).preload(add);
    let huge = |add| one_collection(5 * MILLION, add);
    vec![
        footprint("footprint/counter", Times(1.0), keys(MILLION).preload("SET counter:{k6} 1{r5}")),
        footprint(
            "footprint/list-element",
            Times(1.0),
            one_collection(MILLION, "RPUSH big {x8}{m8}"),
        ),
        footprint("footprint/small-set-member", Times(1.0), small("SADD tags:{k6} tag:{m2}")),
        footprint(
            "footprint/small-zset-member",
            Times(1.0),
            small("ZADD top:{k6} 1{r4} member:{m2}"),
        ),
        footprint(
            "footprint/stream-entry",
            Times(1.0),
            one_collection(MILLION, "XADD big 1{m6}-0 kind click user {x16}"),
        ),
        deletion("deletion/5m-hash", AtMost(5.0), huge("HSET big field:{m7} {x16}")),
        deletion("deletion/5m-list", AtMost(5.0), huge("RPUSH big {x8}{m8}")),
    ]
}
