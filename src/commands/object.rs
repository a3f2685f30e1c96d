//! How a key's value is kept.

use crate::base::integer;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help, key};
use crate::resp::{Error, Result};
use crate::types::{Kind, Stored};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::empty(), commands: &[
    command!("object", -2, [], [], container,
        "", "Looks at how a key's value is kept."),
    command!("object|help", 2, [LOADING STALE @KEYSPACE], [], help,
        "", "Lists these subcommands."),
    command!("object|encoding", 3, [READONLY @KEYSPACE], [key(2, "RO")], encoding,
        "key", "Names the value's form, in the words that Redis has for the like form.", "nondeterministic_output"),
    command!("object|idletime", 3, [READONLY @KEYSPACE], [key(2, "RO")], |cx, args| figure(cx, args, idle_seconds),
        "key", "Returns the seconds since the key was last used.", "nondeterministic_output"),
    command!("object|refcount", 3, [READONLY @KEYSPACE], [key(2, "RO")], |cx, args| figure(cx, args, |_, _| Ok(1)),
        "key", "Returns 1, as no two keys share a value.", "nondeterministic_output"),
    command!("object|freq", 3, [READONLY @KEYSPACE], [key(2, "RO")], |cx, args| figure(cx, args, frequency),
        "key", "Returns the key's logarithmic count of uses, under an LFU eviction policy.", "nondeterministic_output"),
]};

const AFTER_A_SWITCH: &str = "Please note that when switching between policies at runtime LRU and \
    LFU data will take some time to adjust.";

/// The longest string that Redis calls embedded.
const LONGEST_EMBEDDED: usize = 44;

pub fn encoding_name(stored: &Stored) -> &'static str {
    match (stored.any_object(), stored.kind()) {
        (Some(object), _) => object.encoding(),
        (None, Kind::String) if integer::parse(stored.bytes()).is_some() => "int",
        (None, Kind::String) if stored.bytes().len() <= LONGEST_EMBEDDED => "embstr",
        (None, Kind::String) => "raw",
        (None, Kind::Set) if stored.variant() => "intset",
        (None, Kind::Hash) if stored.variant() => "listpackex",
        (None, _) => "listpack",
    }
}

fn encoding(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.bulk_or_null(cx.db.inspect(args.key()?).map(encoding_name));
    Ok(())
}

fn figure(
    cx: &mut Engine,
    args: &mut Args,
    measure: fn(&Engine, &Stored) -> Result<u32>,
) -> Result<()> {
    match cx.db.inspect(args.key()?).map(|stored| measure(cx, stored)).transpose()? {
        Some(figure) => cx.reply.integer(figure.into()),
        None => cx.reply.null(),
    }
    Ok(())
}

fn idle_seconds(cx: &Engine, stored: &Stored) -> Result<u32> {
    if cx.db.counts_uses() {
        let cause = "An LFU maxmemory policy is selected, idle time not tracked.";
        return Err(Error::new(format!("{cause} {AFTER_A_SWITCH}")));
    }
    Ok(cx.db.idle_seconds(stored))
}

fn frequency(cx: &Engine, stored: &Stored) -> Result<u32> {
    if !cx.db.counts_uses() {
        let cause = "An LFU maxmemory policy is not selected, access frequency not tracked.";
        return Err(Error::new(format!("{cause} {AFTER_A_SWITCH}")));
    }
    Ok(cx.db.frequency(stored).into())
}
