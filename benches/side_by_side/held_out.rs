//! Workloads that were written after tuning, and are reported apart. Tuning for one of them means
//! moving it to `families` or `breadth`, and writing another here.

use crate::breadth::{AHEAD, LEVEL};
use crate::report::Goal;
use crate::row::{Data, Row, Workload, keys, row};

/// A name, the commands, the share that answers nothing, and the goal.
type Work = (&'static str, &'static str, f64, Goal);

#[rustfmt::skip]
const STRINGS: &[Work] = &[
    ("getex", "GETEX c:{k6} EX 9{r3}", 0.0, AHEAD),
    ("set-get-keepttl", "SET c:{k6} {x40}{r8} GET KEEPTTL", 0.0, AHEAD),
    ("getrange-setrange", "GETRANGE c:{k6} 4 1{r1}; SETRANGE c:{K6} 1{r1} {r4}", 0.0, AHEAD),
    ("getdel-psetex", "GETDEL c:{k6}; PSETEX c:{k6} 9{r6} {x48}", 0.0, AHEAD),
    ("strlen-type-pttl", "STRLEN c:{k6}; TYPE c:{K6}; PTTL c:{K6}", 0.0, AHEAD),
    ("rename", "RENAME c:{k6} moved; RENAME moved c:{k6}", 0.0, AHEAD),
    ("copy-unlink", "COPY c:{k6} copy:{k6}; UNLINK copy:{k6}", 0.0, AHEAD),
    ("mget-3", "MGET c:{K6} c:{K6} c:{K6}", 0.0, AHEAD),
    ("decrby-expire", "DECRBY stock:{k6} 1{r1}; PEXPIRE stock:{k6} 9{r6}", 0.0, AHEAD),
];

#[rustfmt::skip]
const HASHES: &[Work] = &[
    ("hexists-hstrlen", "HEXISTS c:{k6} attr{m5}; HSTRLEN c:{K6} attr{M5}", 0.0, AHEAD),
    ("hincrbyfloat", "HINCRBYFLOAT c:{k6} attr{m5} 0.{r1}5", 0.0, AHEAD),
    ("hdel-hsetnx", "HDEL c:{k6} attr{m5}; HSETNX c:{k6} attr{m5} 1{r4}", 0.0, AHEAD),
    ("hrandfield-3", "HRANDFIELD c:{k6} 3 WITHVALUES", 0.0, AHEAD),
    ("hmset-hlen", "HMSET c:{k6} attr{M5} 1{r4} attr{M5} 1{r4}; HLEN c:{k6}", 0.0, AHEAD),
];

#[rustfmt::skip]
const SETS: &[Work] = &[
    ("smismember-3", "SMISMEMBER c:{k6} u{M5} u{M5} u{M5}", 0.0, AHEAD),
    ("smove", "SMOVE c:{k6} spare u{m5}; SMOVE spare c:{k6} u{m5}", 0.0, AHEAD),
    ("srandmember-scard", "SRANDMEMBER c:{k6} 4; SCARD c:{K6}", 0.0, AHEAD),
    ("sadd-known-sismember", "SADD c:{k6} u{M5} u{M5}; SISMEMBER c:{K6} u{m5}", 0.5, AHEAD),
];

#[rustfmt::skip]
const SORTED_SETS: &[Work] = &[
    ("zmscore-2", "ZMSCORE c:{k6} p{M5} p{M5}", 0.0, AHEAD),
    ("zadd-gt", "ZADD c:{k6} GT 1{r3}.{r3} p{m5}", 1.0, AHEAD),
    ("zrem-zadd", "ZREM c:{k6} p{m5}; ZADD c:{k6} 1{r3}.{r3} p{m5}", 0.0, AHEAD),
    ("zrevrangebyscore-3", "ZREVRANGEBYSCORE c:{k6} 19{r2} -inf WITHSCORES LIMIT 0 3", 0.0, AHEAD),
    ("zrangestore-5", "ZRANGESTORE top c:{k6} 0 4 REV", 0.0, AHEAD),
    ("zcount-zcard", "ZCOUNT c:{k6} -inf 19{r2}; ZCARD c:{K6}", 0.0, AHEAD),
];

#[rustfmt::skip]
const LISTS: &[Work] = &[
    ("lset-lindex", "LSET c:{k6} 1{r1} {x20}{r5}; LINDEX c:{K6} -1{r1}", 0.0, AHEAD),
    ("rpoplpush", "RPOPLPUSH c:{k6} c:{k6}", 0.0, AHEAD),
    ("lpush-3-lmpop", "LPUSH c:{k6} {x25} {x25} {x25}; LMPOP 1 c:{k6} RIGHT COUNT 3", 0.0, AHEAD),
    ("lpush-lrem", "LPUSH c:{k6} job; LREM c:{k6} 1 job", 0.0, AHEAD),
    ("lrange-tail-llen", "LRANGE c:{k6} -8 -1; LLEN c:{K6}", 0.0, AHEAD),
];

#[rustfmt::skip]
const STREAMS: &[Work] = &[
    ("xread-2", "XREAD COUNT 2 STREAMS c:{k6} 0", 0.0, AHEAD),
    ("xrange-one-xlen", "XRANGE c:{k6} 1{m5} 1{m5}; XLEN c:{K6}", 0.0, AHEAD),
    ("xrevrange-15", "XREVRANGE c:{k6} + - COUNT 15", 0.0, LEVEL),
];

#[rustfmt::skip]
const WHOLE_VALUES: &[(&str, &str, Work)] = &[
    ("hash", HSET, ("hkeys-hvals", "HKEYS c:{k6}; HVALS c:{K6}", 0.0, LEVEL)),
    ("set", SADD, ("sunionstore", "SUNIONSTORE all c:{K6} c:{K6}", 0.0, AHEAD)),
    ("set", SADD, ("sdiff", "SDIFF c:{k6} absent", 0.0, LEVEL)),
    ("zset", ZADD, ("zinterstore-max", "ZINTERSTORE both 2 c:{K6} c:{K6} AGGREGATE MAX", 0.0, AHEAD)),
    ("list", RPUSH, ("sort-alpha", "SORT_RO c:{k6} ALPHA DESC LIMIT 0 5", 0.0, AHEAD)),
];

const HSET: &str = "HSET c:{k6} attr{m5} 1{r4}";
const SADD: &str = "SADD c:{k6} u{m5}";
const ZADD: &str = "ZADD c:{k6} 1{r3}.{r3} p{m5}";
const RPUSH: &str = "RPUSH c:{k6} {x20}{r5}";
const XADD: &str = "XADD c:{k6} 1{m5}-0 sensor {r3} reading 1{r2}.{r2}";

/// A name, and how a client sends the work.
type Form = (&'static str, fn(Workload) -> Workload);

const PLAIN: Form = ("p24", |work| work.pipeline(24));
const SKEWED: Form = ("resp3-zipf-p48", |work| work.pipeline(48).resp3().zipf().connections(20));
const QUEUED: Form = ("multi-p12", |work| work.pipeline(12).in_multi().connections(200));

fn held_out(
    place: &str,
    data: &Data,
    (name, commands, misses, goal): Work,
    (form, shape): Form,
) -> Row {
    row(format!("held-out/{place}/{name}/{form}"), goal, shape(data.send(commands).misses(misses)))
}

fn collections(add: &str, size: u64) -> Data {
    keys(120_000 / size).members(size).preload(add)
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let strings = keys(250_000).preload("SET c:{k6} {x48} EX 9{r3}");
    for form in [PLAIN, SKEWED, QUEUED] {
        rows.extend(STRINGS.iter().map(|&work| held_out("string", &strings, work, form)));
    }
    let types = [
        ("hash", HSET, HASHES),
        ("set", SADD, SETS),
        ("zset", ZADD, SORTED_SETS),
        ("list", RPUSH, LISTS),
        ("stream", XADD, STREAMS),
    ];
    for (kind, add, works) in types {
        for (size, form) in [(24, PLAIN), (100, SKEWED), (2000, QUEUED), (30_000, PLAIN)] {
            let (place, data) = (format!("{kind}-{size}"), collections(add, size));
            rows.extend(works.iter().map(|&work| held_out(&place, &data, work, form)));
        }
    }
    for &(kind, add, (name, commands, misses, goal)) in WHOLE_VALUES {
        let short: Form = ("p3", |work| work.pipeline(3));
        // Even a whole value is a small reply when it has only twelve members.
        for (size, form, goal) in [(12, PLAIN, AHEAD), (200, short, goal)] {
            let work = (name, commands, misses, goal);
            rows.push(held_out(&format!("{kind}-{size}"), &collections(add, size), work, form));
        }
    }
    rows.extend(scripts());
    rows
}

fn scripts() -> Vec<Row> {
    const WINDOW: &str = "redis.call('zremrangebyscore', KEYS[1], 0, ARGV[1] - 5000)
        if redis.call('zcard', KEYS[1]) < 8 then redis.call('zadd', KEYS[1], ARGV[1], ARGV[1]) end
        return redis.call('pexpire', KEYS[1], 900000)";
    const BUCKET: &str = "local old = redis.call('hmget', KEYS[1], 'tokens', 'time')
        local tokens = math.min(50, (tonumber(old[1]) or 50) + math.abs(ARGV[1] - (old[2] or 0)) * 0.01)
        redis.call('hset', KEYS[1], 'tokens', tokens - 1, 'time', ARGV[1])
        return 1";
    const REENTRANT: &str = "redis.call('hincrby', KEYS[1], ARGV[1], 1) redis.call('pexpire', KEYS[1], 30000)
        if redis.call('hincrby', KEYS[1], ARGV[1], -1) == 0 then return redis.call('del', KEYS[1]) end";
    const DOCUMENT: &str = "local cart = cjson.decode(redis.call('get', KEYS[1]) or '{\"items\":[\"a\",\"b\"],\"total\":0}')
        cart.total = cart.total + ARGV[1]
        return redis.call('set', KEYS[1], cjson.encode(cart))";
    const RECORD: &str = "redis.call('set', KEYS[1], struct.pack('dLc0', ARGV[1], 5, 'owner'))
        return {struct.unpack('dLc0', redis.call('get', KEYS[1]))}";
    let sources = [
        ("window", WINDOW),
        ("bucket", BUCKET),
        ("reentrant", REENTRANT),
        ("document", DOCUMENT),
        ("record", RECORD),
    ];
    let rows = sources.map(|(name, source)| {
        [PLAIN, SKEWED].map(|(form, shape)| {
            let work = keys(20_000)
                .send("EVALSHA {c} 1 c:{k6} 1{r4}")
                .capture(&["SCRIPT", "LOAD", source]);
            row(format!("held-out/lua/{name}/{form}"), AHEAD, shape(work))
        })
    });
    rows.into_iter().flatten().collect()
}
