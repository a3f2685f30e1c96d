//! Commands on keys of any type, and on whole databases.

use super::scan;
use crate::base::glob::Glob;
use crate::base::integer;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key, keys};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};

const ALL_SHARDS: &str = "request_policy:all_shards response_policy:all_succeeded";
const SUMMED: &str = "request_policy:multi_shard response_policy:agg_sum";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::KEYSPACE, commands: &[
    command!("del", -2, [WRITE QUICK], [keys(1, -1, 1, "RM delete")], del,
        "key [key ...]", "Deletes keys. A big value's memory is freed in the background.", SUMMED),
    command!("unlink", -2, [WRITE FAST], [keys(1, -1, 1, "RM delete")], del,
        "key [key ...]", "The same as DEL.", SUMMED),
    command!("exists", -2, [READONLY FAST], [keys(1, -1, 1, "RO")], exists,
        "key [key ...]", "Counts how many of the keys exist.", SUMMED),
    command!("touch", -2, [READONLY FAST], [keys(1, -1, 1, "RO")], touch,
        "key [key ...]", "Marks keys as just used, and counts those that exist.", SUMMED),
    command!("type", 2, [READONLY FAST], [key(1, "RO")], type_of,
        "key", "Returns the type of a key's value."),
    command!("rename", 3, [WRITE], [key(1, "RW access delete"), key(2, "OW update")], rename,
        "key newkey", "Renames a key, replacing any that has the new name."),
    command!("renamenx", 3, [WRITE FAST], [key(1, "RW access delete"), key(2, "OW insert")], renamenx,
        "key newkey", "Renames a key unless the new name is taken."),
    command!("copy", -3, [WRITE DENYOOM], [key(1, "RO access"), key(2, "OW update")], copy,
        "source destination [DB destination-db] [REPLACE]", "Copies a value and its deadline to another key."),
    command!("move", 3, [WRITE FAST], [key(1, "RW access update")], move_key,
        "key db", "Moves a key to another database, unless that has one of its name."),
    command!("keys", 2, [READONLY @DANGEROUS], [], matching_keys,
        "pattern", "Returns every key that matches a glob.", "request_policy:all_shards nondeterministic_output_order"),
    command!("scan", -2, [READONLY], [], scan_keys,
        "cursor [MATCH pattern] [COUNT count] [TYPE type]", "Goes through the keys a page at a time.",
        "nondeterministic_output request_policy:special response_policy:special"),
    command!("randomkey", 1, [READONLY], [], randomkey,
        "", "Returns a key picked at random.", "request_policy:all_shards response_policy:special nondeterministic_output"),
]};

#[rustfmt::skip]
pub static DATABASES: Family = Family { group: "server", categories: Categories::KEYSPACE, commands: &[
    command!("dbsize", 1, [READONLY FAST], [], dbsize,
        "", "Counts the keys in the database.", "request_policy:all_shards response_policy:agg_sum"),
    command!("flushdb", -1, [WRITE @DANGEROUS], [], |cx, args| flush(cx, args, cx.db.selected()..cx.db.selected() + 1),
        "[ASYNC | SYNC]", "Deletes every key in the database. Only SYNC waits for the memory to be freed.", ALL_SHARDS),
    command!("flushall", -1, [WRITE @DANGEROUS], [], flushall,
        "[ASYNC | SYNC]", "Deletes every key in every database. Only SYNC waits for the memory to be freed.", ALL_SHARDS),
    command!("swapdb", 3, [WRITE FAST @DANGEROUS], [], swapdb,
        "index1 index2", "Exchanges the contents of two databases."),
]};

fn count_keys(
    cx: &mut Engine,
    args: &mut Args,
    counts: impl Fn(&mut Engine, Key) -> bool,
) -> Result<()> {
    let count = std::iter::from_fn(|| args.key().ok()).filter(|&key| counts(cx, key)).count();
    cx.reply.count(count);
    Ok(())
}

fn del(cx: &mut Engine, args: &mut Args) -> Result<()> {
    count_keys(cx, args, |cx, key| cx.db.remove(key))
}

fn exists(cx: &mut Engine, args: &mut Args) -> Result<()> {
    count_keys(cx, args, |cx, key| cx.db.inspect(key).is_some())
}

fn touch(cx: &mut Engine, args: &mut Args) -> Result<()> {
    // TOUCH does its job even for a client that otherwise leaves keys untouched.
    let stamps_keys = cx.db.set_stamping(true);
    let result = count_keys(cx, args, |cx, key| cx.db.read_any(key).is_some());
    cx.db.set_stamping(stamps_keys);
    result
}

fn type_of(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.status(cx.db.inspect(args.key()?).map_or("none", |stored| stored.kind().name()));
    Ok(())
}

/// True if the key was renamed.
fn rename_key(cx: &mut Engine, args: &mut Args, replaces: bool) -> Result<bool> {
    let (source, target) = (args.key()?, args.key()?);
    cx.db.peek_any(source).ok_or(Error::NoSuchKey)?;
    if source.bytes == target.bytes || !replaces && cx.db.peek_any(target).is_some() {
        return Ok(false);
    }
    let entry = cx.db.take(source, Event::generic("rename_from"));
    cx.db.store(
        target,
        entry.map(|entry| entry.renamed(target.bytes)),
        Event::generic("rename_to"),
    );
    Ok(true)
}

fn rename(cx: &mut Engine, args: &mut Args) -> Result<()> {
    rename_key(cx, args, true)?;
    cx.reply.ok();
    Ok(())
}

fn renamenx(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let renamed = rename_key(cx, args, false)?;
    cx.reply.flag(renamed);
    Ok(())
}

fn existing_database(cx: &Engine, index: i64) -> Result<usize> {
    usize::try_from(index)
        .ok()
        .filter(|&index| index < cx.db.databases().len())
        .ok_or(Error::NoSuchDatabase)
}

/// Takes the number of a database.
pub fn database(cx: &Engine, args: &mut Args) -> Result<usize> {
    existing_database(cx, args.integer_in(i32::MIN.into()..=i32::MAX.into())?)
}

fn same_object() -> Error {
    Error::new("source and destination objects are the same")
}

fn copy(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (source, target) = (args.key()?, args.key()?);
    let (mut index, mut replaces) = (cx.db.selected(), false);
    while !args.is_empty() {
        if args.keyword("REPLACE") {
            replaces = true;
        } else if args.keyword("DB") {
            index = database(cx, args)?;
        } else {
            return Err(Error::Syntax);
        }
    }
    if index == cx.db.selected() && source.bytes == target.bytes {
        return Err(same_object());
    }
    let is_free = replaces || cx.db.within(index, |db| db.peek_any(target).is_none());
    let original = cx.db.peek_any(source).filter(|_| is_free);
    cx.afford(original.map_or(0, |stored| stored.footprint(64)))?;
    let copy =
        cx.db.read_any(source).filter(|_| is_free).map(|stored| stored.copy_as(target.bytes));
    cx.reply.flag(copy.is_some());
    if copy.is_some() {
        cx.db.within(index, |db| db.store(target, copy, Event::generic("copy_to")));
    }
    Ok(())
}

fn move_key(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.refuse_in_cluster("MOVE is not allowed in cluster mode")?;
    let (key, index) = (args.key()?, database(cx, args)?);
    if index == cx.db.selected() {
        return Err(same_object());
    }
    let is_free = cx.db.within(index, |db| db.peek_any(key).is_none());
    let entry = if is_free { cx.db.take(key, Event::generic("move_from")) } else { None };
    cx.reply.flag(entry.is_some());
    if entry.is_some() {
        cx.db.within(index, |db| db.store(key, entry, Event::generic("move_to")));
    }
    Ok(())
}

fn matching_keys(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (pattern, start) = (args.bytes()?, cx.reply.mark());
    let glob = Glob::new(pattern);
    let matching =
        cx.db.live_entries().filter(|stored| pattern == b"*" || glob.matches(stored.key()));
    let len = matching.map(|stored| cx.reply.bulk(stored.key())).count();
    cx.reply.insert(start, |reply| reply.array(len));
    Ok(())
}

fn scan_keys(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (cursor, options) = (scan::cursor(args)?, scan::Options::parse(args)?);
    scan::reply_page(&mut cx.reply, |reply| {
        let mut len = 0;
        let next = cx.db.database().entries().scan(cursor, options.count, |stored| {
            let kind = stored.kind().name().as_bytes();
            let is_of_type = options.type_name.is_none_or(|name| name.eq_ignore_ascii_case(kind));
            if options.matches(stored.key()) && cx.db.is_live(stored) && is_of_type {
                reply.bulk(stored.key());
                len += 1;
            }
        });
        (next, len)
    });
    Ok(())
}

fn randomkey(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.bulk_or_null(cx.db.random_entry(&mut cx.random).map(|stored| stored.key()));
    Ok(())
}

fn dbsize(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.database().entries().len());
    Ok(())
}

fn flushall(cx: &mut Engine, args: &mut Args) -> Result<()> {
    flush(cx, args, 0..cx.db.databases().len())?;
    crate::persist::requests::forget_saved_keys(cx);
    Ok(())
}

fn flush(cx: &mut Engine, args: &mut Args, databases: std::ops::Range<usize>) -> Result<()> {
    let waits = args.choice(&[("SYNC", true), ("ASYNC", false)]) == Some(true);
    args.end()?;
    databases.for_each(|index| cx.db.flush(index));
    while waits && cx.db.free_some() {}
    cx.reply.ok();
    Ok(())
}

fn swapdb(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.refuse_in_cluster("SWAPDB is not allowed in cluster mode")?;
    let mut index = |which: &str| {
        let index = integer::parse(args.bytes()?).filter(|&index| i32::try_from(index).is_ok());
        index.ok_or_else(|| Error::new(format!("invalid {which} DB index")))
    };
    let (first, second) = (index("first")?, index("second")?);
    cx.db.swap(existing_database(cx, first)?, existing_database(cx, second)?);
    cx.reply.ok();
    Ok(())
}
