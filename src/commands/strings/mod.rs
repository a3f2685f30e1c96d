//! Reading strings, and changing parts of them.

pub mod bounded;
pub mod comparing;
pub mod counters;
mod lifetime;
pub mod storing;

use self::lifetime::Lifetime;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key, keys};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};
use crate::types::string::Text;
use crate::types::{Kind, Type};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "string", categories: Categories::STRING, commands: &[
    command!("get", 2, [READONLY FAST], [key(1, "RO access")], get,
        "key", "Returns a string."),
    command!("mget", -2, [READONLY FAST], [keys(1, -1, 1, "RO access")], mget,
        "key [key ...]", "Returns several strings, with a null for each key that holds none.", "request_policy:multi_shard"),
    command!("strlen", 2, [READONLY FAST], [key(1, "RO")], strlen,
        "key", "Returns the number of bytes in a string."),
    command!("getrange", 4, [READONLY], [key(1, "RO access")], getrange,
        "key start end", "Returns the bytes of a string between two offsets."),
    command!("substr", 4, [READONLY], [key(1, "RO access")], getrange,
        "key start end", "An older name for GETRANGE."),
    command!("getdel", 2, [WRITE FAST], [key(1, "RW access delete")], getdel,
        "key", "Returns a string and deletes its key."),
    command!("getex", -2, [WRITE FAST], [key(1, "RW access update")], getex,
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST]",
        "Returns a string and sets or clears its deadline."),
    command!("append", 3, [WRITE DENYOOM FAST], [key(1, "RW insert")], append,
        "key value", "Adds bytes to the end of a string."),
    command!("setrange", 4, [WRITE DENYOOM], [key(1, "RW update")], setrange,
        "key offset value", "Overwrites part of a string, padding it with zero bytes if needed."),
]};

/// Replies with the string under `key`, and says whether there is one.
#[inline(always)]
fn reply_with_string(cx: &mut Engine, key: Key) -> Result<bool> {
    let text = cx.db.read::<Text>(key)?;
    Text::reply_with(&mut cx.reply, text, || cx.db.peek_any(key));
    Ok(text.is_some())
}

fn get(cx: &mut Engine, args: &mut Args) -> Result<()> {
    reply_with_string(cx, args.key()?).map(drop)
}

fn mget(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.array(args.rest().len());
    while let Ok(key) = args.key() {
        let stored = cx.db.read_any(key).filter(|stored| stored.is(Kind::String));
        Text::reply_with(&mut cx.reply, stored.map(Text::view), || stored);
    }
    Ok(())
}

fn strlen(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.read::<Text>(args.key()?)?.map_or(0, <[u8]>::len));
    Ok(())
}

fn getrange(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, start, end) = (args.key()?, args.integer()?, args.integer()?);
    let text = cx.db.read::<Text>(key)?.unwrap_or_default();
    // Unlike a list's range, an end before the string's start still takes the first byte.
    let offset =
        |index: i64| if index < 0 { (index + text.len() as i64).max(0) } else { index } as usize;
    let is_backwards = start < 0 && end < start;
    let part = text.get(offset(start)..text.len().min(offset(end) + 1)).filter(|_| !is_backwards);
    Text::reply_with(&mut cx.reply, part.or(Some(&[])), || cx.db.peek_any(key));
    Ok(())
}

fn getdel(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    reply_with_string(cx, key)?;
    if cx.db.remove(key) {
        cx.log_as(&[b"DEL", key.bytes]);
    }
    Ok(())
}

fn getex(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut lifetime) = (args.key()?, Lifetime::Unstated);
    while !args.is_empty() {
        lifetime.take(args, "PERSIST")?;
    }
    if reply_with_string(cx, key)? {
        lifetime.resolve(cx, args)?.apply(cx, key);
    }
    Ok(())
}

/// Writes `part` at `offset`, or at the end, and replies with the new length.
fn write_at(
    cx: &mut Engine,
    key: Key,
    event: Event,
    offset: Option<usize>,
    part: &[u8],
) -> Result<()> {
    let longest = cx.config.longest_string();
    if let Some(end) =
        offset.and_then(|at| at.checked_add(part.len())).filter(|&end| end <= longest)
    {
        cx.afford_string(key, end)?;
    }
    let len = cx.db.update::<Text, _>(key, event, |text| {
        let start = offset.unwrap_or(text.view().len());
        let end = start
            .checked_add(part.len())
            .filter(|&end| end <= longest)
            .ok_or(Error::StringTooLong)?;
        text.part_mut(start..end).copy_from_slice(part);
        Ok(text.view().len())
    })?;
    cx.reply.count(len);
    Ok(())
}

fn append(cx: &mut Engine, args: &mut Args) -> Result<()> {
    write_at(cx, args.key()?, Event::string("append"), None, args.bytes()?)
}

fn setrange(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, offset, part) = (args.key()?, args.integer()?, args.bytes()?);
    let offset = usize::try_from(offset).map_err(|_| Error::new("offset is out of range"))?;
    if part.is_empty() {
        cx.reply.count(cx.db.peek::<Text>(key)?.map_or(0, <[u8]>::len));
        return Ok(());
    }
    write_at(cx, key, Event::string("setrange"), Some(offset), part)
}
