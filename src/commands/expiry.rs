//! Setting, clearing and reading a key's deadline.

use super::deadline::{Unit, invalid_expire_time};
use crate::base::clock::Millis;
use crate::base::{integer, words};
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key};
use crate::keyspace::Key;
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::KEYSPACE, commands: &[
    command!("expire", -3, [WRITE FAST], [key(1, "RW update")], |cx, args| expire(cx, args, Unit::Seconds),
        "key seconds [NX | XX | GT | LT]", "Makes a key last some more seconds."),
    command!("pexpire", -3, [WRITE FAST], [key(1, "RW update")], |cx, args| expire(cx, args, Unit::Milliseconds),
        "key milliseconds [NX | XX | GT | LT]", "Makes a key last some more milliseconds."),
    command!("expireat", -3, [WRITE FAST], [key(1, "RW update")], |cx, args| expire(cx, args, Unit::UnixSeconds),
        "key unix-time-seconds [NX | XX | GT | LT]", "Makes a key last until a Unix time in seconds."),
    command!("pexpireat", -3, [WRITE FAST], [key(1, "RW update")], |cx, args| expire(cx, args, Unit::UnixMilliseconds),
        "key unix-time-milliseconds [NX | XX | GT | LT]", "Makes a key last until a Unix time in milliseconds."),
    command!("persist", 2, [WRITE FAST], [key(1, "RW update")], persist,
        "key", "Clears a key's deadline."),
    command!("ttl", 2, [READONLY FAST], [key(1, "RO access")], |cx, args| ttl(cx, args, Unit::Seconds),
        "key", "Returns the seconds that a key has left.", "nondeterministic_output"),
    command!("pttl", 2, [READONLY FAST], [key(1, "RO access")], |cx, args| ttl(cx, args, Unit::Milliseconds),
        "key", "Returns the milliseconds that a key has left.", "nondeterministic_output"),
    command!("expiretime", 2, [READONLY FAST], [key(1, "RO access")], |cx, args| ttl(cx, args, Unit::UnixSeconds),
        "key", "Returns a key's deadline as a Unix time in seconds."),
    command!("pexpiretime", 2, [READONLY FAST], [key(1, "RO access")], |cx, args| ttl(cx, args, Unit::UnixMilliseconds),
        "key", "Returns a key's deadline as a Unix time in milliseconds."),
]};

/// Gives a key a deadline if `allow`, given the present one, agrees. One that has passed deletes it.
#[inline]
pub fn expire_at(
    cx: &mut Engine,
    key: Key,
    deadline: Millis,
    allow: impl FnOnce(Option<Millis>) -> bool,
) -> bool {
    if cx.db.has_passed(deadline) {
        let deleted =
            cx.db.peek_any(key).is_some_and(|stored| allow(stored.deadline())) && cx.db.remove(key);
        if deleted {
            cx.log_as(&[b"DEL", key.bytes]);
        }
        return deleted;
    }
    let set = cx.db.set_deadline(key, Some(deadline), allow);
    if set && cx.effects.is_enabled() {
        cx.log_as(&[b"PEXPIREAT", key.bytes, itoa::Buffer::new().format(deadline).as_bytes()]);
    }
    set
}

fn expire(cx: &mut Engine, args: &mut Args, unit: Unit) -> Result<()> {
    let (key, amount) = (args.key()?, args.bytes()?);
    let mut given = [false; 4];
    while !args.is_empty() {
        let Some(index) = args.choice(&[("NX", 0), ("XX", 1), ("GT", 2), ("LT", 3)]) else {
            return Err(Error::from_parts(&[
                b"ERR Unsupported option ",
                words::until_nul(args.bytes()?),
            ]));
        };
        given[index] = true;
    }
    let [if_none, if_any, if_later, if_sooner] = given;
    if if_none && (if_any || if_later || if_sooner) {
        return Err(Error::new("NX and XX, GT or LT options at the same time are not compatible"));
    }
    if if_later && if_sooner {
        return Err(Error::new("GT and LT options at the same time are not compatible"));
    }
    let amount = integer::parse(amount).ok_or(Error::NotInteger)?;
    let deadline = unit.deadline(amount, cx.db.now()).ok_or_else(|| invalid_expire_time(args))?;
    let set = expire_at(cx, key, deadline, |old| match old {
        None => !if_any && !if_later,
        Some(old) => !if_none && (!if_later || deadline > old) && (!if_sooner || deadline < old),
    });
    cx.reply.flag(set);
    Ok(())
}

fn persist(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.flag(cx.db.set_deadline(args.key()?, None, |old| old.is_some()));
    Ok(())
}

fn ttl(cx: &mut Engine, args: &mut Args, unit: Unit) -> Result<()> {
    cx.reply.integer(match cx.db.inspect(args.key()?).map(|stored| stored.deadline()) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => unit.express(deadline, cx.db.now()),
    });
    Ok(())
}
