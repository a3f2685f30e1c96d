//! Reading, writing and combining sets.

use std::iter;

use super::items::WriteItems;
use super::picks::Picks;
use super::scan;
use crate::collections::packed::Item;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, counted_keys, key, keys};
use crate::keyspace::{Event, Key, Keyspace};
use crate::resp::{Error, Reply, Result};
use crate::types::Population;
use crate::types::set::{Members, Set, algebra};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "set", categories: Categories::SET, commands: &[
    command!("sadd", -3, [WRITE DENYOOM FAST BY_MEMBER], [key(1, "RW insert")], sadd,
        "key member [member ...]", "Puts members in a set, and returns how many are new."),
    command!("srem", -3, [WRITE FAST BY_MEMBER], [key(1, "RW delete")], srem,
        "key member [member ...]", "Takes members out of a set, and returns how many were there."),
    command!("smove", 4, [WRITE FAST], [key(1, "RW access delete"), key(2, "RW insert")], smove,
        "source destination member", "Takes a member out of one set and puts it in another."),
    command!("spop", -2, [WRITE FAST], [key(1, "RW access delete")], spop,
        "key [count]", "Takes members out of a set at random, and returns them.", "nondeterministic_output"),
    command!("scard", 2, [READONLY FAST], [key(1, "RO")], scard,
        "key", "Counts the members of a set."),
    command!("sismember", 3, [READONLY FAST BY_MEMBER], [key(1, "RO")], sismember,
        "key member", "Tells whether a set has a member."),
    command!("smismember", -3, [READONLY FAST], [key(1, "RO access")], smismember,
        "key member [member ...]", "Tells, for each of several members, whether a set has it."),
    command!("smembers", 2, [READONLY], [key(1, "RO access")], smembers,
        "key", "Returns a whole set.", "nondeterministic_output_order"),
    command!("srandmember", -2, [READONLY], [key(1, "RO access")], srandmember,
        "key [count]", "Picks members of a set at random, with repeats if the count is negative.", "nondeterministic_output"),
    command!("sscan", -3, [READONLY], [key(1, "RO access")], sscan,
        "key cursor [MATCH pattern] [COUNT count]", "Returns the next page of a set's members.", "nondeterministic_output"),
    command!("sinter", -2, [READONLY], [keys(1, -1, 1, "RO access")], |cx, args| combine(cx, args, algebra::intersection),
        "key [key ...]", "Returns the members that are in every one of the sets.", "nondeterministic_output_order"),
    command!("sunion", -2, [READONLY], [keys(1, -1, 1, "RO access")], |cx, args| combine(cx, args, algebra::union),
        "key [key ...]", "Returns the members that are in any of the sets.", "nondeterministic_output_order"),
    command!("sdiff", -2, [READONLY], [keys(1, -1, 1, "RO access")], |cx, args| combine(cx, args, algebra::difference),
        "key [key ...]", "Returns the members of the first set that are in no other.", "nondeterministic_output_order"),
    command!("sinterstore", -3, [WRITE DENYOOM], [key(1, "OW update"), keys(2, -1, 1, "RO access")],
        |cx, args| store(cx, args, algebra::intersection),
        "destination key [key ...]", "Saves what SINTER would return as a set."),
    command!("sunionstore", -3, [WRITE DENYOOM], [key(1, "OW update"), keys(2, -1, 1, "RO access")],
        |cx, args| store(cx, args, algebra::union),
        "destination key [key ...]", "Saves what SUNION would return as a set."),
    command!("sdiffstore", -3, [WRITE DENYOOM], [key(1, "OW update"), keys(2, -1, 1, "RO access")],
        |cx, args| store(cx, args, algebra::difference),
        "destination key [key ...]", "Saves what SDIFF would return as a set."),
    command!("sintercard", -3, [READONLY], [counted_keys(1, "RO access")], sintercard,
        "numkeys key [key ...] [LIMIT limit]", "Counts the members that are in every one of the sets."),
]};

const ADDED: Event = Event::set("sadd");
const REMOVED: Event = Event::set("srem");
const POPPED: Event = Event::set("spop");

#[inline]
fn read<'a>(db: &'a Keyspace, key: Key) -> Result<Members<'a>> {
    Ok(db.read::<Set>(key)?.unwrap_or_default())
}

fn sadd(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, members) = (args.key()?, args.rest());
    cx.reply.count(cx.db.update::<Set, _>(key, ADDED, |set| Ok(set.add(members.iter().copied())))?);
    Ok(())
}

fn remove(db: &mut Keyspace, key: Key, members: &[&[u8]]) -> Result<usize> {
    let removed =
        db.update_existing::<Set, _>(key, REMOVED, |set| Ok(set.remove(members.iter().copied())));
    Ok(removed?.unwrap_or(0))
}

fn srem(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(remove(&mut cx.db, args.key()?, args.rest())?);
    Ok(())
}

fn smove(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (source, destination, member) = (args.key()?, args.key()?, args.bytes()?);
    let Some(members) = cx.db.peek::<Set>(source)? else {
        cx.reply.flag(false);
        return Ok(());
    };
    if source.bytes == destination.bytes {
        cx.reply.flag(members.contains(member));
        return Ok(());
    }
    cx.db.peek::<Set>(destination)?;
    let is_moved = remove(&mut cx.db, source, &[member])? > 0;
    if is_moved {
        cx.db.update::<Set, _>(destination, ADDED, |set| Ok(set.add(iter::once(member))))?;
    }
    cx.reply.flag(is_moved);
    Ok(())
}

/// Fewer are popped without weighing the set, which would take longer than the pops.
const MANY_POPS: usize = 256;

fn spop(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let count = match args.rest() {
        [] => None,
        [_] => Some(args.count(0, "value is out of range, must be positive")?),
        _ => return Err(Error::Syntax),
    };
    let members = cx.db.peek::<Set>(key)?.unwrap_or_default();
    if let Some(count) = count.filter(|count| (MANY_POPS..members.len()).contains(count)) {
        let stored = cx.db.peek_any(key).expect("it has members");
        cx.workroom().afford_copies(stored, count, members.len())?;
    }
    let (mut texts, mut lengths) = (Vec::new(), Vec::new());
    let mut pop = |reply: &mut Reply, member: Item| {
        member.with_text(|text| {
            reply.bulk(text);
            texts.extend_from_slice(text);
            lengths.push(text.len());
        });
    };
    match count {
        None => match members.one(&mut cx.random) {
            Some(member) => pop(&mut cx.reply, member),
            None => cx.reply.null(),
        },
        Some(count) if count < members.len() || members.is_empty() => {
            cx.reply.set(count.min(members.len()));
            members.distinct(count, &mut cx.random, |member| pop(&mut cx.reply, member));
        }
        Some(_) => {
            reply_members(&mut cx.reply, members.len(), members.iter());
            cx.db.announce(key, POPPED);
            cx.db.remove(key);
            cx.log_as(&[b"DEL", key.bytes]);
        }
    }
    if lengths.is_empty() {
        return Ok(());
    }
    let popped = lengths.iter().scan(&texts[..], |rest, &len| rest.split_off(..len));
    cx.db.update_existing::<Set, _>(key, POPPED, |set| Ok(set.remove(popped.clone())))?;
    if cx.effects.is_enabled() {
        cx.log_as(&[b"SREM", key.bytes].into_iter().chain(popped).collect::<Vec<_>>());
    }
    Ok(())
}

fn scard(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(read(&cx.db, args.key()?)?.len());
    Ok(())
}

fn sismember(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.flag(read(&cx.db, args.key()?)?.contains(args.bytes()?));
    Ok(())
}

fn smismember(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (members, asked) = (read(&cx.db, args.key()?)?, args.rest());
    cx.reply.array(asked.len());
    members.contains_each(asked.iter().copied().map(Item::Bytes), |_, is_there| {
        cx.reply.flag(is_there)
    });
    Ok(())
}

fn reply_members<'a>(reply: &mut Reply, len: usize, members: impl Iterator<Item = Item<'a>>) {
    reply.set(len);
    members.for_each(|member| reply.item(member));
}

fn smembers(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let members = read(&cx.db, args.key()?)?;
    reply_members(&mut cx.reply, members.len(), members.iter());
    Ok(())
}

fn srandmember(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    if args.rest().len() > 1 {
        return Err(Error::Syntax);
    }
    Picks::parse(args, "")?.reply(&mut cx.reply, &mut cx.random, read(&cx.db, key)?, |_, _| ())
}

fn sscan(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(args)?);
    let Some(members) = cx.db.read::<Set>(key)? else {
        scan::reply_page(&mut cx.reply, |_| (0, 0));
        return Ok(());
    };
    let options = scan::Options::parse(args)?;
    scan::reply_page(&mut cx.reply, |reply| {
        let mut len = 0;
        let cursor = members.scan(cursor, options.count, |member| {
            if member.with_text(|text| options.matches(text)) {
                reply.item(member);
                len += 1;
            }
        });
        (cursor, len)
    });
    Ok(())
}

type Operation = for<'a> fn(Vec<Members<'a>>, usize) -> Vec<Item<'a>>;

fn read_all<'a>(db: &'a Keyspace, keys: &[&[u8]]) -> Result<Vec<Members<'a>>> {
    keys.iter().map(|key| read(db, Key::new(key))).collect()
}

fn combine(cx: &mut Engine, args: &mut Args, operation: Operation) -> Result<()> {
    let sets = read_all(&cx.db, args.rest())?;
    let result = cx.workroom().list(|limit| operation(sets, limit))?;
    reply_members(&mut cx.reply, result.len(), result.into_iter());
    Ok(())
}

fn store(cx: &mut Engine, args: &mut Args, operation: Operation) -> Result<()> {
    let destination = args.key()?;
    let sets = read_all(&cx.db, args.rest())?;
    let result = cx.workroom().list(|limit| operation(sets, limit))?;
    cx.afford_members(result.iter().copied())?;
    cx.reply.count(result.len());
    let entry = cx.db.build::<Set>(destination, |set| set.assign(&result));
    cx.db.store(destination, entry, Event::set(args.command.name));
    Ok(())
}

fn sintercard(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let count = args.count(1, "numkeys should be greater than 0")?;
    let too_many = |_| Error::new("Number of keys can't be greater than number of args");
    let (keys, mut limit) = (args.take(count).map_err(too_many)?, 0);
    while args.keyword("LIMIT") {
        limit = args.count(0, "LIMIT can't be negative")?;
    }
    args.end()?;
    let limit = if limit == 0 { usize::MAX } else { limit };
    cx.reply.count(algebra::intersection_len(read_all(&cx.db, keys)?, limit));
    Ok(())
}
