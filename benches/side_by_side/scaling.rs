//! How much more one command costs at ten times the size. Work that grew with the size would give
//! ten. Less than two is the processor's cache, which holds more of the smaller size.

use std::time::Duration;

use crate::headline::{GET, MILLION, SET, one_collection, strings};
use crate::report::Goal::{self, AtMost};
use crate::report::Unit;
use crate::row::{Row, Workload, keys, trial};
use crate::throughput::Subject;

const GROWTH: Unit =
    Unit::less("Cost of a command at ten times the size", |times| format!("{times:.2}x"));
const CONSTANT: Goal = AtMost(1.5);
const LOGARITHMIC: Goal = AtMost(2.0);

fn tenfold(name: &str, goal: Goal, size: u64, workload: impl Fn(u64) -> Workload + 'static) -> Row {
    trial(format!("tenfold/{name}"), [(GROWTH, goal)], move |stage| {
        let mut small = Subject::prepare(stage, &workload(size))?;
        let mut large = Subject::prepare(stage, &workload(10 * size))?;
        let (run, mut ratios) = (Duration::from_millis(100), [0.0; 3]);
        for ratio in &mut ratios {
            *ratio = small.measure(run)?.value / large.measure(run)?.value;
        }
        ratios.sort_by(f64::total_cmp);
        Ok([ratios[1]])
    })
}

pub fn rows() -> Vec<Row> {
    let members = |name, goal, add: &'static str, commands: &'static str| {
        tenfold(name, goal, 300_000, move |count| one_collection(count, add).send(commands))
    };
    let with_ttl = |count| keys(count).preload("SET key:{k10} {x16} EX 1{r4}");
    vec![
        tenfold("keys", CONSTANT, MILLION / 2, move |count| {
            with_ttl(count).send(&format!("{GET}; EXPIRE key:{{K10}} 1{{r4}}; RANDOMKEY"))
        }),
        tenfold("connections", CONSTANT, 500, |count| {
            strings().send(SET).pipeline(16).connections(count as usize)
        }),
        members(
            "hash",
            CONSTANT,
            "HSET big field:{m7} 1",
            "HGET big field:{m7}; HINCRBY big field:{M7} 1",
        ),
        members(
            "set",
            CONSTANT,
            "SADD big member:{m7}",
            "SREM big member:{m7}; SADD big member:{m7}; SRANDMEMBER big",
        ),
        members(
            "list",
            CONSTANT,
            "RPUSH big {x9}{m7}",
            "LPUSH big {x16}; RPOP big; LRANGE big -3 -1",
        ),
        members(
            "zset",
            LOGARITHMIC,
            "ZADD big 1{r6} member:{m7}",
            "ZINCRBY big 1{r4} member:{m7}; ZRANK big member:{M7}",
        ),
        members("stream", LOGARITHMIC, "XADD big 1{m7}-0 kind click", "XRANGE big 1{m7} + COUNT 1"),
    ]
}
