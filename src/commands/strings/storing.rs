//! Storing whole strings: SET and its kin.

use super::comparing::Comparison;
use super::lifetime::Lifetime;
use crate::base::clock::Millis;
use crate::command;
use crate::commands::deadline::Unit;
use crate::commands::expiry::expire_at;
use crate::engine::{Args, Categories, Engine, Family, Find, KeySpec, counted_keys, key, keys};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};
use crate::types::string::Text;

const COUNTED_PAIRS: KeySpec = KeySpec {
    find: Find::Counted { count_at: 0, first: 1, step: 2 },
    ..counted_keys(1, "OW update")
};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "string", categories: Categories::STRING, commands: &[
    command!("set", -3, [WRITE DENYOOM QUICK], [key(1, "RW access update variable_flags")], set,
        "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest] [GET] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores a string under a key, in place of whatever it held."),
    command!("setnx", 3, [WRITE DENYOOM FAST], [key(1, "OW insert")], setnx,
        "key value", "Stores a string unless the key exists."),
    command!("setex", 4, [WRITE DENYOOM QUICK], [key(1, "OW update")], |cx, args| setex(cx, args, Unit::Seconds),
        "key seconds value", "Stores a string that lasts some seconds."),
    command!("psetex", 4, [WRITE DENYOOM QUICK], [key(1, "OW update")], |cx, args| setex(cx, args, Unit::Milliseconds),
        "key milliseconds value", "Stores a string that lasts some milliseconds."),
    command!("getset", 3, [WRITE DENYOOM FAST], [key(1, "RW access update")], getset,
        "key value", "Stores a string and returns the one that it replaces."),
    command!("mset", -3, [WRITE DENYOOM], [keys(1, -1, 2, "OW update")], mset,
        "key value [key value ...]", "Stores several strings in one step.", "request_policy:multi_shard response_policy:all_succeeded"),
    command!("msetnx", -3, [WRITE DENYOOM], [keys(1, -1, 2, "OW insert")], msetnx,
        "key value [key value ...]", "Stores several strings, unless any of the keys exists."),
    command!("msetex", -4, [WRITE DENYOOM], [COUNTED_PAIRS], msetex,
        "numkeys key value [key value ...] [NX | XX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores several strings with one deadline: all of them, or none if the condition fails for any.", "request_policy:multi_shard response_policy:all_succeeded"),
]};

fn set(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, text) = (args.key()?, args.bytes()?);
    if !args.is_empty() {
        return set_with_options(cx, args, key, text);
    }
    cx.db.set_text(key, text, None);
    cx.reply.ok();
    Ok(())
}

/// What NX or XX asks of a key: whether it must exist.
#[derive(Default)]
struct Existence(Option<bool>);

impl Existence {
    /// Takes the next option if it is NX or XX, and does not contradict an earlier one.
    #[inline(always)]
    fn take(&mut self, args: &mut Args) -> Result<bool> {
        let Some(wanted) = args.choice(&[("NX", false), ("XX", true)]) else { return Ok(false) };
        if self.0.replace(wanted) == Some(!wanted) { Err(Error::Syntax) } else { Ok(true) }
    }

    #[inline(always)]
    fn holds(&self, cx: &Engine, key: Key) -> bool {
        self.0.is_none_or(|must_exist| must_exist == cx.db.peek_any(key).is_some())
    }
}

#[inline(never)]
fn set_with_options(cx: &mut Engine, args: &mut Args, key: Key, text: &[u8]) -> Result<()> {
    let (mut existence, mut comparison) = (Existence::default(), None::<Comparison>);
    let (mut returns_old, mut lifetime) = (false, Lifetime::Unstated);
    while !args.is_empty() {
        if existence.take(args)? || args.flag("GET", &mut returns_old) {
            continue;
        }
        // Redis refuses NX or XX before a comparison, but not after one.
        match Comparison::take(args)? {
            None => lifetime.take(args, "KEEPTTL")?,
            Some(new)
                if existence.0.is_none() && comparison.is_none_or(|old| old.test == new.test) =>
            {
                comparison = Some(new);
            }
            Some(_) => return Err(Error::Syntax),
        }
    }
    let lifetime = lifetime.resolve(cx, args)?;
    if returns_old {
        super::reply_with_string(cx, key)?;
    }
    let mut is_allowed = existence.holds(cx, key);
    if is_allowed && let Some(comparison) = comparison {
        is_allowed = comparison.holds(cx.db.peek::<Text>(key)?)?;
    }
    if is_allowed {
        store(cx, key, text, lifetime);
    }
    match (returns_old, is_allowed) {
        (true, _) => {}
        (false, true) => cx.reply.ok(),
        (false, false) => cx.reply.null(),
    }
    Ok(())
}

/// Stores a string, and logs that as a SET with no condition.
#[inline(always)]
fn store(cx: &mut Engine, key: Key, text: &[u8], lifetime: Lifetime<Millis>) {
    match lifetime {
        Lifetime::Given(deadline) => set_until(cx, key, text, deadline),
        Lifetime::Keyword => {
            let kept = cx.db.peek_any(key).and_then(|stored| stored.deadline());
            cx.db.set_text(key, text, kept);
            cx.log_as(&[b"SET", key.bytes, text, b"KEEPTTL"]);
        }
        Lifetime::Unstated => {
            cx.db.set_text(key, text, None);
            cx.log_as(&[b"SET", key.bytes, text]);
        }
    }
}

fn set_until(cx: &mut Engine, key: Key, text: &[u8], deadline: Millis) {
    if cx.db.has_passed(deadline) {
        expire_at(cx, key, deadline, |_| true);
        return;
    }
    cx.db.set_text(key, text, Some(deadline));
    cx.db.announce(key, Event::generic("expire"));
    if cx.effects.is_enabled() {
        cx.log_as(&[
            b"SET",
            key.bytes,
            text,
            b"PXAT",
            itoa::Buffer::new().format(deadline).as_bytes(),
        ]);
    }
}

fn setnx(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, text) = (args.key()?, args.bytes()?);
    let is_new = cx.db.peek_any(key).is_none();
    if is_new {
        cx.db.set_text(key, text, None);
    }
    cx.reply.flag(is_new);
    Ok(())
}

fn setex(cx: &mut Engine, args: &mut Args, unit: Unit) -> Result<()> {
    let (key, amount, text) = (args.key()?, args.bytes()?, args.bytes()?);
    set_until(cx, key, text, unit.positive_deadline(amount, cx.db.now(), args)?);
    cx.reply.ok();
    Ok(())
}

fn getset(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, text) = (args.key()?, args.bytes()?);
    super::reply_with_string(cx, key)?;
    cx.db.set_text(key, text, None);
    Ok(())
}

fn set_all(cx: &mut Engine, pairs: &[[&[u8]; 2]]) {
    pairs.iter().for_each(|[key, text]| cx.db.set_text(Key::new(key), text, None));
}

fn mset(cx: &mut Engine, args: &mut Args) -> Result<()> {
    set_all(cx, args.pairs()?);
    cx.reply.ok();
    Ok(())
}

fn msetnx(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let pairs = args.pairs()?;
    let are_new = pairs.iter().all(|[key, _]| cx.db.peek_any(Key::new(key)).is_none());
    if are_new {
        set_all(cx, pairs);
    }
    cx.reply.flag(are_new);
    Ok(())
}

fn msetex(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let count =
        args.integer_in(1..=i32::MAX.into()).map_err(|_| Error::new("invalid numkeys value"))?;
    let words =
        args.take(2 * count as usize).map_err(|_| Error::new("wrong number of key-value pairs"))?;
    let (pairs, _) = words.as_chunks();
    let (mut existence, mut lifetime) = (Existence::default(), Lifetime::Unstated);
    while !args.is_empty() {
        if !existence.take(args)? {
            lifetime.take(args, "KEEPTTL")?;
        }
    }
    let lifetime = lifetime.resolve(cx, args)?;
    let is_allowed =
        existence.0.is_none() || pairs.iter().all(|[key, _]| existence.holds(cx, Key::new(key)));
    if is_allowed {
        pairs.iter().for_each(|[key, text]| store(cx, Key::new(key), text, lifetime));
    }
    cx.reply.flag(is_allowed);
    Ok(())
}
