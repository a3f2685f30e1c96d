//! The usual commands under what users vary: sizes, numbers of keys and connections, and skew.

use crate::headline::{GET, MILLION, SET, strings};
use crate::report::Goal::{self, Times};
use crate::row::{Row, Way, keys, row};

/// For a pipelined workload whose replies are under 1 KB each.
pub const AHEAD: Goal = Times(1.5);
/// For any other.
pub const LEVEL: Goal = Times(1.0);

pub fn rows() -> Vec<Row> {
    [values, keyspaces, pipelines, connections, ways, collections, messages]
        .iter()
        .flat_map(|rows| rows())
        .collect()
}

fn values() -> Vec<Row> {
    let sizes = [
        ("16", 16, MILLION, 32),
        ("256", 256, MILLION, 32),
        ("1k", 1 << 10, 200_000, 16),
        ("16k", 16 << 10, 10_000, 4),
        ("64k", 64 << 10, 4000, 1),
        ("1m", 1 << 20, 250, 1),
    ];
    let rows = sizes.map(|(name, bytes, count, pipeline)| {
        let set = format!("SET key:{{k10}} {{x{bytes}}}");
        let data = keys(count).preload(&set);
        [("get", GET, bytes), ("set", &set, 0)].map(|(verb, command, reply_bytes)| {
            let goal = if pipeline > 1 && reply_bytes < 1 << 10 { AHEAD } else { LEVEL };
            row(format!("value/{name}/{verb}"), goal, data.send(command).pipeline(pipeline))
        })
    });
    rows.into_iter().flatten().collect()
}

fn keyspaces() -> Vec<Row> {
    let mixed = format!("{GET}; GET key:{{K10}}; GET key:{{K10}}; SET key:{{K10}} {{x64}}");
    vec![
        row("keys/1k", AHEAD, keys(1000).preload(SET).send(&mixed)),
        row("keys/20m", AHEAD, keys(20 * MILLION).preload(SET).send(&mixed)),
        row("keys/zipf/get", AHEAD, strings().send(GET).zipf()),
        row("keys/zipf/set", AHEAD, strings().send(SET).zipf()),
    ]
}

fn pipelines() -> Vec<Row> {
    let get = |depth| row(format!("pipeline/{depth}"), AHEAD, strings().send(GET).pipeline(depth));
    [4, 8, 32].map(get).into()
}

fn connections() -> Vec<Row> {
    let rows = [1, 500, 5000].map(|count| {
        [(1, LEVEL), (16, AHEAD)].map(|(depth, goal)| {
            let workload = strings().send(GET).pipeline(depth).connections(count);
            row(format!("connections/{count}/p{depth}"), goal, workload)
        })
    });
    rows.into_iter().flatten().collect()
}

fn ways() -> Vec<Row> {
    let rows = [("unix", Way::Unix), ("tls", Way::Tls)].map(|(name, way)| {
        [("get/p1", GET, 1, LEVEL), ("get/p16", GET, 16, AHEAD), ("set/p16", SET, 16, AHEAD)].map(
            |(work, command, depth, goal)| {
                row(
                    format!("{name}/{work}"),
                    goal,
                    strings().send(command).pipeline(depth).over(way),
                )
            },
        )
    });
    rows.into_iter().flatten().collect()
}

/// A read and a write of each type. The largest size is in `families`.
fn collections() -> Vec<Row> {
    let mut rows = Vec::new();
    for (size, count) in [(5, 200_000), (500, 2000)] {
        let filled = |add| keys(count).members(size).preload(add);
        let hashes = filled("HSET c:{k6} field:{m3} 1{r6}");
        let sets = filled("SADD c:{k6} member:{m3}");
        let boards = filled("ZADD c:{k6} 1{r4}.{r2} member:{m3}");
        let lists = filled("RPUSH c:{k6} {x13}{m3}");
        let workloads = [
            ("hget", hashes.send("HGET c:{k6} field:{m3}")),
            ("hset", hashes.send("HSET c:{k6} field:{m3} 1{r6}").misses(1.0)),
            ("sismember", sets.send("SISMEMBER c:{k6} member:{m3}")),
            ("srem-sadd", sets.send("SREM c:{k6} member:{m3}; SADD c:{k6} member:{m3}")),
            ("zrevrange-5", boards.send("ZREVRANGE c:{k6} 0 4 WITHSCORES")),
            ("zincrby", boards.send("ZINCRBY c:{k6} 1{r2}.5 member:{m3}")),
            ("lrange-5", lists.send("LRANGE c:{k6} 0 4")),
            ("rpush-lpop", lists.send("RPUSH c:{k6} {x16}; LPOP c:{k6}")),
        ];
        rows.extend(
            workloads.map(|(name, work)| row(format!("members/{size}/{name}"), AHEAD, work)),
        );
    }
    rows
}

fn messages() -> Vec<Row> {
    const PACK: &str = "#!lua name=jobs\nredis.register_function('add', function(keys, args)
        local job = cmsgpack.unpack(cmsgpack.pack({id = 12345, queue = 'mail', args = {1, 2.5, args[1]}}))
        return redis.call('set', keys[1], cmsgpack.pack(job)) end)";
    // With fewer items than connections, most pops have to wait for another's push.
    let queue = keys(1).members(5).preload("RPUSH queue {x64}");
    let fan_out = keys(1).send("PUBLISH news {x64}").subscribers(1000).connections(4).pipeline(4);
    let functions =
        keys(100_000).send("FCALL add 1 job:{k6} {x16}").capture(&["FUNCTION", "LOAD", PACK]);
    vec![
        row("queue/brpop-lpush", AHEAD, queue.send("BRPOP queue 0; LPUSH queue {x64}").pipeline(2)),
        row("pubsub/publish-to-1000", LEVEL, fan_out),
        row("lua/fcall-cmsgpack", AHEAD, functions),
    ]
}
