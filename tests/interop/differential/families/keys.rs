//! Commands on keys of any type, and on whole databases.

use crate::differential::rule::Check::{Countdown, Payload, RandomKey, Scan, Unordered};
use crate::differential::rule::{Family, rule};

pub const FAMILY: Family = Family {
    words: &[
        ("expire-condition", "(NX|XX|GT|LT)*0..2"),
        ("type", "string|hash|list|set|zset|ZSET|stream|none|bogus"),
        // A string, a list, a set that repeats a member, and a string cut short. None has a checksum.
        (
            "payload",
            "6: (3: `\0\x01a` | 3: `\x01\x02\x01a\x017` | `\x02\x02\x01a\x01a` | `\0\x3fa`)`\x0b\0\0\0\0\0\0\0\0\0`
             | <value>",
        ),
    ],
    fill: &[],
    rules: &[
        rule("(DEL|UNLINK) <key>*1..2"),
        rule("(EXISTS|TOUCH) <key>*1..5"),
        rule("TYPE <key>"),
        rule("OBJECT FREQ <key>"),
        rule("(RENAME|RENAMENX) <key> <key>"),
        rule("COPY <key> <key> {[DB <database>] [REPLACE]}").often(),
        rule("DUMP <key>").check(Payload).often(),
        rule("RESTORE <key> (0 | <ttl>) <payload> {[REPLACE] [IDLETIME <count> | FREQ <count>]}"),
        rule("(RESTORE | RESTORE-ASKING) <key> <unix-ms> <payload> {[REPLACE] ABSTTL}"),
        rule("EVAL `return redis.call('restore', KEYS[2], 0, redis.call('dump', KEYS[1]), 'replace')` 2 <own-key> <key>"),
        rule("MOVE <key> <database>"),
        rule("(EXPIRE|PEXPIRE) <key> <ttl> <expire-condition>").often(),
        rule("EXPIREAT <key> <unix-seconds> <expire-condition>"),
        rule("PEXPIREAT <key> <unix-ms> <expire-condition>"),
        rule("(EXPIRETIME|PEXPIRETIME|PERSIST) <key>").often(),
        rule("TTL <key>").check(Countdown(1000)),
        rule("PTTL <key>").check(Countdown(1)),
        rule("RANDOMKEY").check(RandomKey),
        rule("KEYS <glob>").check(Unordered).often(),
        rule("SCAN <cursor> {[MATCH <glob>] [COUNT <scan-count>] [TYPE <type>]}")
            .check(Scan)
            .often(),
        rule("MSET (4: (<key> <value>)*1..3 | (<crowd-member> <0..9>)*20..200)"),
        rule("DBSIZE"),
        rule("((PUBLISH|SPUBLISH) <key> <value> | PUBSUB (NUMSUB|SHARDNUMSUB) <key>*0..2)")
            .rarely(),
        rule("SELECT <database>"),
        rule("SWAPDB <database> <database>").rarely(),
        rule("(4: FLUSHDB | FLUSHALL) [SYNC|ASYNC]").rarely(),
        rule("(PING [<value>] | ECHO <value>)").rarely(),
    ],
};
