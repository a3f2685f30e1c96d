//! Makes requests from the syntax lines of the command table, aimed at keys of every type.

#[allow(dead_code, reason = "COMMAND DOCS uses the rest")]
#[path = "../../src/commands/introspection/syntax.rs"]
mod syntax;

use ochre::base::words;
use ochre::engine::Command;
use ochre::resp::Reply;
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use syntax::{Argument, Shape};

use crate::sealed;

/// Each key is named after the group of its commands. Those that end in 2 have the big form.
pub(crate) const SETUP: &str = "\
    MSET string 10 string2 abcabcabcabc bitmap \"\\xff\\x00\\x0f\" bitmap2 1.5
    PEXPIRE string 100
    RPUSH list a b
    RPUSH list2 a b c 1 2 3 a b c -1
    SADD set 1 2 3
    SADD set2 a b c 1 2 3
    HSET hash a 1 b 1.5
    HSET hash2 a 1 b 2 c x 1 y 2 z
    HPEXPIRE hash2 100 FIELDS 2 a b
    ZADD sorted-set 1 a 2 b
    ZADD sorted-set2 -inf a 0 b 0 c 1.5 1 2 2 inf 3
    GEOADD geo 1 1 a 1.5 1 b
    GEOADD geo2 0 0 a 180 85 b -180 -85 c 1 2 1 2 1 2
    PFADD hyperloglog a b c
    BF.RESERVE bf 0.1 2
    XADD stream 1-1 a 1
    XADD stream2 1-1 a 1
    XADD stream2 1-2 a 2
    XADD stream2 2-0 b 1 c 2
    XADD stream2 3-0 a 3
    XGROUP CREATE stream g $
    XGROUP CREATE stream2 g 0
    XREADGROUP GROUP g a COUNT 3 STREAMS stream2 >";

const GROUPS: &str = "string bitmap list set hash sorted-set geo hyperloglog bf stream missing";
const SMALL: &str = "0 0 1 1 1 2 2 3 4 5 10 100 -1 -1 -2";
const EDGES: &str = "63 64 255 4096 16384 65535 65536 524287 -1000 2147483647 2147483648 \
    -2147483648 4294967295 4294967296 1800000000 1800000000100 70368744177663 281474976710655 \
    9007199254740993 9223372036854775 4611686018427387903 4611686018427387904 \
    -4611686018427387904 9223372036854775806 9223372036854775807 -9223372036854775807 \
    -9223372036854775808 18446744073709551615";
const FLOATS: &str = "0 -0 1 1.5 0.01 -2.5 85.05112878 180 -180 1e7 1e308 5e-324 1e4932 1e-4950 \
    0x1p-1074 inf -inf nan";
const BOUNDS: &str = "0 -1 1 2 (0 (2 -inf +inf - + [a (a [c (b [ (";
const IDS: &str = "0 0-1 1 1-1 1-2 2-0 3-0 4-0 4-* (1-1 * * > > $ - + 18446744073709551615-* \
    1-18446744073709551615 18446744073709551615-18446744073709551615";
const TEXTS: &str = "a a b b c 1 2 3 -1 1.5 \"\" \"\\x00\\r\\n\" 9223372036854775807 \
    a-text-that-is-too-long-to-be-kept-in-a-packed-collection-by-default";
const PATTERNS: &str = "* a* ?*2 [a-s]* [^a \\\\ # nosort string* *->a hash*->* __key*";
const SCRIPTS: &str = "return(redis.call(unpack(ARGV))) return{KEYS,ARGV} \
    redis.setresp(3)return(redis.pcall(ARGV[1],KEYS[1],unpack(ARGV,2)))";
const LIBRARY: &str = "\"#!lua\\x20name=a\\nredis.register_function('a',function(k,a)\
    return(redis.call(unpack(a)))end)\"";
const RULES: &str = "on off nopass >a <a ~* %R~s* &a* +@all -@write +get -config|get +select|0 \
    (~a\\x20+set) reset allkeys clearselectors";

fn pick(choices: &'static str, random: &mut SmallRng) -> String {
    Vec::from_iter(choices.split(' ')).choose(random).copied().unwrap().into()
}

/// A word of any kind.
pub fn any_word(random: &mut SmallRng) -> String {
    let kinds = [GROUPS, SMALL, SMALL, EDGES, EDGES, FLOATS, BOUNDS, IDS, TEXTS, PATTERNS];
    pick(kinds.choose(random).unwrap(), random)
}

/// A word that suits the argument called `name`, most of the time.
fn value(name: &str, group: &str, random: &mut SmallRng) -> String {
    let choices = match name {
        _ if random.random_ratio(1, 24) => return any_word(random),
        "key" | "key1" | "key2" | "source" | "destination" | "src" | "dst" | "newkey"
        | "destkey" | "sourcekey" => {
            let is_own = GROUPS.contains(group) && random.random_ratio(7, 8);
            return if is_own { group.into() } else { pick(GROUPS, random) } + &pick(" 2", random);
        }
        "parameter" => return sealed::SETTINGS.choose(random).copied().unwrap().into(),
        "command" | "command-name" | "arg" if random.random() => return request(random),
        "group" => "g g g h",
        "numkeys" | "numfields" | "numids" => "1 1 1 2",
        "id" | "start" | "end" | "threshold" if group == "stream" => IDS,
        "lastid" | "last-id" | "max-deleted-id" => IDS,
        "min" | "max" | "start" | "stop" if group == "sorted-set" => BOUNDS,
        "encoding" => "i1 u1 i8 u63 i64",
        "offset" if random.random_ratio(1, 8) => "#0 #1 #8191 #144115188075855872",
        "pattern" => PATTERNS,
        "script" => SCRIPTS,
        "function-code" => LIBRARY,
        "rule" => RULES,
        "type" | "section" | "category" => "string zset stream all everything",
        "field" | "member" | "member1" | "member2" | "element" | "pivot" | "item" | "consumer"
        | "channel" | "shardchannel" | "function" | "value" | "username" | "prefix" => TEXTS,
        "score" | "weight" | "longitude" | "latitude" | "radius" | "width" | "height" | "float"
        | "error" | "error_rate" => FLOATS,
        _ => [SMALL, SMALL, SMALL, EDGES, EDGES, FLOATS].choose(random).unwrap(),
    };
    pick(choices, random)
}

fn expand(argument: &Argument, group: &str, random: &mut SmallRng, words: &mut Vec<String>) {
    if argument.optional && random.random() {
        return;
    }
    let repeats = if argument.multiple { *[1, 1, 1, 2, 2, 5].choose(random).unwrap() } else { 1 };
    for repeat in 0..repeats {
        if repeat == 0 || argument.multiple_token {
            words.extend(argument.token.map(String::from));
        }
        match &argument.shape {
            Shape::Bare => {}
            Shape::Value(name) => words.push(value(name, group, random)),
            Shape::OneOf(all) => expand(all.choose(random).unwrap(), group, random, words),
            Shape::Block(all) => all.iter().for_each(|each| expand(each, group, random, words)),
        }
    }
}

/// A request for any row of the table, quoted as in redis-cli.
pub fn request(random: &mut SmallRng) -> String {
    request_among(random, |_, _| true)
}

/// A request for a row that `suits`, which is also given the row's group.
pub fn request_among(random: &mut SmallRng, suits: impl Fn(&str, &Command) -> bool) -> String {
    let families = sealed::FAMILIES.iter();
    let rows = families.flat_map(|family| family.commands.iter().map(|row| (family.group, row)));
    let rows: Vec<_> = rows.filter(|(group, row)| suits(group, row)).collect();
    let Some((group, row)) = rows.choose(random) else { return request(random) };
    let mut words = vec![row.name.replace('|', " ")];
    for argument in syntax::parse(row.syntax).unwrap() {
        expand(&argument, group, random, &mut words);
    }
    words.join(" ")
}

/// The words of each line that has any.
pub fn split(lines: &[u8]) -> impl Iterator<Item = Vec<Vec<u8>>> {
    lines.split(|&byte| byte == b'\n').filter_map(words::split).filter(|words| !words.is_empty())
}

/// A request as it is sent.
pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = Reply::default();
    request.bulks(words);
    request.buffer
}
