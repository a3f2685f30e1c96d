//! Reading and writing hashes.
//!
//! Every command first has the keyspace remove or hide the expired fields that it could meet, so
//! nothing after that needs to know the time.

pub mod deadlines;
mod field_list;

use std::collections::HashSet;
use std::iter;

use super::items::WriteItems;
use super::picks::Picks;
use super::scan;
use crate::base::long_double::LongDouble;
use crate::collections::packed::Item;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key};
use crate::keyspace::{Event, Key, Keyspace};
use crate::resp::{Error, Reply, Result};
use crate::types::hash::Hash;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "hash", categories: Categories::HASH, commands: &[
    command!("hset", -4, [WRITE DENYOOM FAST], [key(1, "RW update")], |cx, args| hset(cx, args).map(|added| cx.reply.count(added)),
        "key field value [field value ...]", "Stores fields in a hash, and returns how many are new."),
    command!("hmset", -4, [WRITE DENYOOM FAST], [key(1, "RW update")], |cx, args| hset(cx, args).map(|_| cx.reply.ok()),
        "key field value [field value ...]", "An older form of HSET that replies OK."),
    command!("hsetnx", 4, [WRITE DENYOOM FAST], [key(1, "RW insert")], hsetnx,
        "key field value", "Stores a field unless the hash has it."),
    command!("hincrby", 4, [WRITE DENYOOM FAST], [key(1, "RW access update")], hincrby,
        "key field increment", "Adds to the integer held in a hash field."),
    command!("hincrbyfloat", 4, [WRITE DENYOOM FAST], [key(1, "RW access update")], hincrbyfloat,
        "key field increment", "Adds to the decimal number held in a hash field."),
    command!("hdel", -3, [WRITE FAST], [key(1, "RW delete")], hdel,
        "key field [field ...]", "Takes fields out of a hash, and returns how many were there."),
    command!("hgetdel", -5, [WRITE FAST], [key(1, "RW access delete")], hgetdel,
        "key FIELDS numfields field [field ...]", "Takes fields out of a hash, and returns their values."),
    command!("hget", 3, [READONLY FAST BY_MEMBER], [key(1, "RO access")], |cx, args| one_value(cx, args, Reply::item_or_null),
        "key field", "Returns what a hash field holds."),
    command!("hexists", 3, [READONLY FAST BY_MEMBER], [key(1, "RO")], |cx, args| one_value(cx, args, |reply, value| reply.flag(value.is_some())),
        "key field", "Tells whether a hash has a field."),
    command!("hstrlen", 3, [READONLY FAST BY_MEMBER], [key(1, "RO")], |cx, args| one_value(cx, args, |reply, value| reply.count(value.map_or(0, Item::text_len))),
        "key field", "Counts the bytes that a hash field holds."),
    command!("hmget", -3, [READONLY FAST], [key(1, "RO access")], |cx, args| reply_values(cx, args.key()?, args.rest()),
        "key field [field ...]", "Returns what several hash fields hold, with a null for each that is missing."),
    command!("hlen", 2, [READONLY FAST], [key(1, "RO")], hlen,
        "key", "Counts the fields of a hash."),
    command!("hgetall", 2, [READONLY], [key(1, "RO access")], hgetall,
        "key", "Returns a whole hash.", "nondeterministic_output_order"),
    command!("hkeys", 2, [READONLY], [key(1, "RO access")], |cx, args| column(cx, args, |field, _| field),
        "key", "Returns the names of a hash's fields.", "nondeterministic_output_order"),
    command!("hvals", 2, [READONLY], [key(1, "RO access")], |cx, args| column(cx, args, |_, value| value),
        "key", "Returns what each of a hash's fields holds.", "nondeterministic_output_order"),
    command!("hrandfield", -2, [READONLY], [key(1, "RO access")], hrandfield,
        "key [count [WITHVALUES]]", "Picks fields of a hash at random, with repeats if the count is negative.", "nondeterministic_output"),
    command!("hscan", -3, [READONLY], [key(1, "RO access")], hscan,
        "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Returns the next page of a hash's fields.", "nondeterministic_output"),
]};

const STORED: Event = Event::hash("hset");
const ADDED: Event = Event::hash("hincrby");
const ADDED_FLOAT: Event = Event::hash("hincrbyfloat");
const DELETED: Event = Event::hash("hdel");

fn hset(cx: &mut Engine, args: &mut Args) -> Result<usize> {
    let (key, pairs) = (args.key()?, args.pairs()?);
    cx.db.expire_fields(key, pairs.iter().map(|&[field, _]| field));
    let added = cx.db.update::<Hash, _>(key, STORED, |hash| Ok(hash.set(pairs, false)))?;
    cx.announce_fields(key, STORED, pairs.iter().map(|&[field, _]| field));
    Ok(added)
}

/// Gives a field the value that `decide` makes of its present one. Returns whether it is new.
#[inline(always)]
fn update_field<'v>(
    db: &mut Keyspace,
    (key, field): (Key, &[u8]),
    event: Event,
    mut decide: impl FnMut(Option<Item>) -> Option<Item<'v>>,
) -> Result<bool> {
    db.expire_fields(key, iter::once(field));
    db.update::<Hash, _>(key, event, |hash| Ok(hash.update(field, &mut decide)))
}

fn hsetnx(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (place, value) = ((args.key()?, args.bytes()?), Item::Bytes(args.bytes()?));
    let is_new = update_field(&mut cx.db, place, STORED, |old| old.is_none().then_some(value))?;
    cx.announce_fields(place.0, STORED, is_new.then_some(place.1));
    cx.reply.flag(is_new);
    Ok(())
}

fn hincrby(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (place, step, mut total) = ((args.key()?, args.bytes()?), args.integer()?, Ok(0));
    update_field(&mut cx.db, place, ADDED, |old| {
        total = match old.map_or(Item::Integer(0), Item::canonical) {
            Item::Integer(old) => old.checked_add(step).ok_or(Error::Overflow),
            Item::Bytes(_) => Err(Error::new("hash value is not an integer")),
        };
        total.as_ref().ok().copied().map(Item::Integer)
    })?;
    cx.reply.integer(total?);
    cx.announce_fields(place.0, ADDED, [place.1]);
    Ok(())
}

fn hincrbyfloat(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, field, step) = (args.key()?, args.bytes()?, args.long_double()?);
    if !step.is_finite() {
        return Err(Error::new("value is NaN or Infinity"));
    }
    cx.db.expire_fields(key, iter::once(field));
    let total = cx.db.update::<Hash, _>(key, ADDED_FLOAT, |hash| {
        let old = hash
            .view()
            .get(field)
            .map_or(Some(LongDouble::ZERO), |old| old.with_text(LongDouble::parse));
        let old = old.ok_or_else(|| Error::new("hash value is not a float"))?;
        let total = old.checked_add(step).ok_or(Error::NanOrInfinity)?.text();
        hash.set(&[[field, &total]], true);
        Ok(total)
    })?;
    cx.reply.bulk(&*total);
    cx.announce_fields(key, ADDED_FLOAT, [field]);
    // Another machine's long double may round differently.
    super::portable::log_fields(cx, key, &[field, &total]);
    Ok(())
}

/// Those of `fields` that the hash has, once each. None are looked for unless they are to be announced.
#[inline(always)]
fn to_announce<'f>(cx: &Engine, key: Key, fields: &[&'f [u8]]) -> Result<Vec<&'f [u8]>> {
    if !cx.notifies_fields() {
        return Ok(Vec::new());
    }
    let (hash, mut seen) = (cx.db.peek::<Hash>(key)?.unwrap_or_default(), HashSet::new());
    Ok(fields
        .iter()
        .copied()
        .filter(|field| hash.get(field).is_some() && seen.insert(*field))
        .collect())
}

fn hdel(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, fields) = (args.key()?, args.rest().iter().copied());
    cx.db.expire_fields(key, fields.clone());
    let announced = to_announce(cx, key, args.rest())?;
    let removed = cx.db.update_existing::<Hash, _>(key, DELETED, |hash| Ok(hash.remove(fields)))?;
    cx.announce_fields(key, DELETED, announced);
    cx.reply.count(removed.unwrap_or(0));
    Ok(())
}

fn hgetdel(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    cx.db.peek::<Hash>(key)?;
    take_values(cx, key, field_list::exactly(args)?)
}

/// Replies with the values of `fields`, and removes them.
fn take_values(cx: &mut Engine, key: Key, fields: &[&[u8]]) -> Result<()> {
    cx.db.expire_fields(key, fields.iter().copied());
    cx.reply.array(fields.len());
    let announced = to_announce(cx, key, fields)?;
    let is_changed = cx.db.update::<Hash, _>(key, DELETED, |hash| {
        hash.take(fields.iter().copied(), |value| cx.reply.item_or_null(value));
        Ok(hash.is_changed())
    })?;
    if is_changed {
        cx.announce_fields(key, DELETED, announced);
        log_with(cx, &[b"HDEL", key.bytes], fields);
    }
    Ok(())
}

fn log_with(cx: &mut Engine, start: &[&[u8]], rest: &[&[u8]]) {
    if cx.effects.is_enabled() {
        cx.log_as(&[start, rest].concat());
    }
}

#[inline(always)]
fn one_value(
    cx: &mut Engine,
    args: &mut Args,
    write: impl FnOnce(&mut Reply, Option<Item>),
) -> Result<()> {
    let (key, field) = (args.key()?, args.bytes()?);
    write(&mut cx.reply, cx.db.read_hash(key, Some(&[field]))?.get(field));
    Ok(())
}

fn reply_values(cx: &mut Engine, key: Key, fields: &[&[u8]]) -> Result<()> {
    let hash = cx.db.read_hash(key, Some(fields))?;
    cx.reply.array(fields.len());
    hash.get_each(fields, |value| cx.reply.item_or_null(value));
    Ok(())
}

fn hlen(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.read_hash(args.key()?, None)?.len());
    Ok(())
}

fn hgetall(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let hash = cx.db.read_hash(args.key()?, None)?;
    cx.reply.map(hash.len());
    hash.iter().for_each(|(field, value)| {
        cx.reply.item(field);
        cx.reply.item(value);
    });
    Ok(())
}

fn column(
    cx: &mut Engine,
    args: &mut Args,
    choose: impl for<'a> Fn(Item<'a>, Item<'a>) -> Item<'a>,
) -> Result<()> {
    let hash = cx.db.read_hash(args.key()?, None)?;
    cx.reply.array(hash.len());
    hash.iter().for_each(|(field, value)| cx.reply.item(choose(field, value)));
    Ok(())
}

fn hrandfield(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, picks) = (args.key()?, Picks::parse(args, "WITHVALUES")?);
    let hash = cx.db.read_hash(key, None)?;
    picks.reply(&mut cx.reply, &mut cx.random, hash, |reply, (_, value)| reply.item(value))
}

fn hscan(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(args)?);
    let hash = cx.db.read_hash(key, None)?;
    if hash.is_empty() {
        scan::reply_page(&mut cx.reply, |_| (0, 0));
        return Ok(());
    }
    let options = scan::Options::parse(args)?;
    let width = if options.no_values { 1 } else { 2 };
    scan::reply_page(&mut cx.reply, |reply| {
        let mut len = 0;
        let cursor = hash.scan(cursor, options.count, |(field, value)| {
            if field.with_text(|name| options.matches(name)) {
                [field, value][..width].iter().for_each(|&item| reply.item(item));
                len += width;
            }
        });
        (cursor, len)
    });
    Ok(())
}
