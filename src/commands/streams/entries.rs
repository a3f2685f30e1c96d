//! Adding, listing, deleting and trimming entries.

use super::ids::{self, REFERENCES, option};
use super::removals::{Trimming, log_ids, log_released, log_with_trim};
use crate::command;
use crate::config::Config;
use crate::engine::{Args, Engine, Family, key};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};
use crate::types::stream::{
    ChunkLimits, Counters, Deletion, Id, References, Stream, Threshold, Trim,
};

#[rustfmt::skip]
pub static FAMILY: Family = super::family(&[
    command!("xadd", -5, [WRITE DENYOOM FAST], [key(1, "RW update")], xadd,
        "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
        "Adds an entry to the end of a stream, and may trim its start.", "nondeterministic_output"),
    command!("xtrim", -4, [WRITE], [key(1, "RW delete")], xtrim,
        "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
        "Removes the oldest entries of a stream.", "nondeterministic_output"),
    command!("xlen", 2, [READONLY FAST], [key(1, "RO")], xlen,
        "key", "Returns the number of entries in a stream."),
    command!("xrange", -4, [READONLY], [key(1, "RO access")], |cx, args| xrange(cx, args, false),
        "key start end [COUNT count]", "Returns the entries between two IDs, oldest first."),
    command!("xrevrange", -4, [READONLY], [key(1, "RO access")], |cx, args| xrange(cx, args, true),
        "key end start [COUNT count]", "Returns the entries between two IDs, newest first."),
    command!("xdel", -3, [WRITE FAST], [key(1, "RW delete")], xdel,
        "key id [id ...]", "Deletes entries from a stream."),
    command!("xdelex", -5, [WRITE FAST], [key(1, "RW delete")], xdelex,
        "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
        "Deletes entries, with a choice of what to do about groups that still need them."),
    command!("xackdel", -6, [WRITE FAST], [key(1, "RW update delete")], xackdel,
        "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
        "Acknowledges entries for a group and deletes them."),
    command!("xsetid", -3, [WRITE DENYOOM FAST], [key(1, "RW update")], xsetid,
        "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
        "Sets the last ID and the counters of a stream."),
]);

/// The options that XADD and XTRIM share.
#[derive(Default)]
struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Takes the next option, if it is one of these.
    fn take(&mut self, args: &mut Args) -> Result<bool> {
        let by_length = option(args, "MAXLEN");
        if by_length || option(args, "MINID") {
            if self.threshold.is_some() {
                return Err(Error::new(
                    "syntax error, MAXLEN and MINID options at the same time are not compatible",
                ));
            }
            self.is_approximate = option(args, "~");
            _ = self.is_approximate || option(args, "=");
            self.threshold = Some(if by_length {
                Threshold::MaxLen(not_negative(args, "The MAXLEN argument must be >= 0.")?)
            } else {
                Threshold::MinId(ids::parse(args.bytes()?)?)
            });
        } else if option(args, "LIMIT") {
            self.limit = Some(not_negative(args, "The LIMIT argument must be >= 0.")?);
        } else if self.references.is_none() {
            self.references = args.choice(&REFERENCES);
            return Ok(self.references.is_some());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn finish(self, config: &Config, is_required: bool) -> Result<Option<Trim>> {
        let fault = match (self.threshold, self.limit) {
            (None, Some(1..)) => "LIMIT cannot be used without specifying a trimming strategy",
            (None, _) if is_required => "XTRIM must be called with a trimming strategy",
            (_, Some(_)) if !self.is_approximate => {
                "LIMIT cannot be used without the special ~ option"
            }
            (threshold, limit) => {
                let usual = match config.stream_node_max_entries {
                    0 => 10_000,
                    entries => 100 * entries.min(10_000),
                };
                let approximate =
                    self.is_approximate.then(|| limit.map_or(usual, ids::or_unlimited));
                let references = self.references.unwrap_or_default();
                return Ok(threshold.map(|threshold| Trim { threshold, references, approximate }));
            }
        };
        Err(Error::new(format!("syntax error, {fault}")))
    }
}

fn not_negative(args: &mut Args, message: &str) -> Result<usize> {
    args.integer()?.try_into().map_err(|_| Error::new(message))
}

/// `None` if it removes nothing.
#[inline]
fn apply_trim(stream: &mut Stream, trim: Trim, is_logged: bool) -> Option<Trimming> {
    let (references, mut noted) = (trim.references, Vec::new());
    let trimmed = stream.trim(trim, |id, was_pending| {
        noted.extend(
            (is_logged && (was_pending || references == References::Respect)).then_some(id),
        );
    });
    (trimmed.count > 0).then_some(Trimming { references, trimmed, noted })
}

/// The ID that XADD is asked to use.
#[derive(Clone, Copy, PartialEq)]
enum NewId {
    Next,
    NextAt(u64),
    Given(Id),
}

impl NewId {
    fn parse(text: &[u8]) -> Result<Self> {
        match text {
            b"*" => Ok(Self::Next),
            [.., b'*'] if let (ms, Some(b"*")) = ids::split(text)? => Ok(Self::NextAt(ms)),
            _ => ids::parse(text).map(Self::Given),
        }
    }

    /// It may not be above `last`, which the stream then refuses.
    fn after(self, last: Id, now: u64) -> Result<Id> {
        let next = last.successor().ok_or_else(|| {
            Error::new("The stream has exhausted the last possible ID, unable to add more items")
        })?;
        Ok(match self {
            Self::Next => next.max(Id { ms: now, seq: 0 }),
            Self::NextAt(ms) if ms == next.ms => next,
            Self::NextAt(ms) => Id { ms, seq: 0 },
            Self::Given(id) => id,
        })
    }
}

fn xadd(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut options, mut creates) = (args.key()?, TrimOptions::default(), true);
    while args.rest().first().is_some_and(|word| word.first().is_some_and(u8::is_ascii_alphabetic))
    {
        if args.keyword("NOMKSTREAM") {
            creates = false;
        } else if args.keyword("IDMP") || args.keyword("IDMPAUTO") {
            // Redis's options for idempotent producers, which would otherwise pass for a bad ID.
            return Err(Error::Syntax);
        } else if !options.take(args)? {
            break;
        }
    }
    let new_id = args.optional().map(NewId::parse).transpose()?;
    let trim = options.finish(&cx.config, false)?;
    let (Some(new_id), fields @ [_, ..]) = (new_id, args.pairs()?) else {
        return Err(args.arity_error());
    };
    if new_id == NewId::Given(Id::ZERO) {
        return Err(Error::new("The ID specified in XADD must be greater than 0-0"));
    }
    if !creates && cx.db.peek::<Stream>(key)?.is_none() {
        cx.reply.null();
        return Ok(());
    }
    let (now, limits) = (cx.db.now() as u64, ChunkLimits::from(&cx.config));
    let is_logged = cx.effects.is_enabled();
    let (id, trim) = cx.db.update::<Stream, _>(key, Event::stream("xadd"), |stream| {
        stream.apply(|stream| {
            let id = new_id.after(stream.log().counters().last_id, now)?;
            stream.add(id, fields, limits)?;
            Ok((id, trim.and_then(|trim| apply_trim(stream, trim, is_logged))))
        })
    })?;
    let id = id.text();
    if trim.is_some() {
        cx.db.announce(key, Event::stream("xtrim"));
    }
    cx.reply.bulk(&id);
    if is_logged {
        log_with_trim(cx, (b"XADD", key), trim.as_ref(), [&[&id], args.rest()]);
    }
    Ok(())
}

fn xtrim(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut options) = (args.key()?, TrimOptions::default());
    while options.take(args)? {}
    args.end()?;
    let trim = options.finish(&cx.config, true)?.expect("it is required");
    let is_logged = cx.effects.is_enabled();
    let trimming = cx.db.update_existing::<Stream, _>(key, Event::stream("xtrim"), |stream| {
        Ok(stream.apply(|stream| apply_trim(stream, trim, is_logged)))
    })?;
    let trimming = trimming.flatten();
    cx.reply.count(trimming.as_ref().map_or(0, |it| it.trimmed.count));
    if trimming.is_some() && is_logged {
        log_with_trim(cx, (b"XTRIM", key), trimming.as_ref(), [&[], &[]]);
    }
    Ok(())
}

fn xlen(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.read::<Stream>(args.key()?)?.map_or(0, |stream| stream.log().len()));
    Ok(())
}

fn xrange(cx: &mut Engine, args: &mut Args, is_reversed: bool) -> Result<()> {
    let (key, first, second) = (args.key()?, args.bytes()?, args.bytes()?);
    let (low, high) = if is_reversed { (second, first) } else { (first, second) };
    let (low, high, mut count) = (ids::low(low)?, ids::high(high)?, usize::MAX);
    while option(args, "COUNT") {
        count = ids::clamped_count(args)?;
    }
    args.end()?;
    let reply = &mut cx.reply;
    match cx.db.read::<Stream>(key)?.map(Stream::log) {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(log) if is_reversed => {
            ids::write_messages(reply, log.range_reversed(low, high).take(count));
        }
        Some(log) => _ = ids::write_messages(reply, log.range(low, high).take(count)),
    }
    Ok(())
}

fn xdel(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let count =
        cx.db.update_existing::<Stream, _>(args.key()?, Event::stream("xdel"), |stream| {
            let ids = ids::all(args.rest())?;
            Ok(stream.apply(|stream| {
                ids.filter(|&id| stream.delete(id, References::Keep) == Deletion::Done).count()
            }))
        })?;
    cx.reply.count(count.unwrap_or(0));
    Ok(())
}

fn xdelex(cx: &mut Engine, args: &mut Args) -> Result<()> {
    delete_each(cx, args.key()?, None, args)
}

fn xackdel(cx: &mut Engine, args: &mut Args) -> Result<()> {
    delete_each(cx, args.key()?, Some(args.bytes()?), args)
}

/// Replies with the fate of each entry. With a group, only those pending in it are touched.
fn delete_each(cx: &mut Engine, key: Key, group: Option<&[u8]>, args: &mut Args) -> Result<()> {
    let stream = cx.db.peek::<Stream>(key)?;
    let (mut references, mut words) = (None, None);
    while !args.is_empty() {
        if option(args, "IDS") {
            let count = args.count(1, "Number of IDs must be a positive integer")?;
            words = Some(args.take(count).map_err(|_| {
                Error::new("The `numids` parameter must match the number of arguments")
            })?);
        } else if references.replace(args.choice(&REFERENCES).ok_or(Error::Syntax)?).is_some() {
            return Err(Error::Syntax);
        }
    }
    let words = words.ok_or_else(|| Error::new("IDS option is required"))?;
    cx.reply.array(words.len());
    if stream.is_none_or(|stream| group.is_some_and(|name| stream.group(name).is_none())) {
        words.iter().for_each(|_| cx.reply.integer(-1));
        return Ok(());
    }
    let (ids, references) = (ids::all(words)?, references.unwrap_or_default());
    let (mut acked, mut released, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    super::change(&mut cx.db, key, |stream| {
        for id in ids {
            let acknowledged =
                group.and_then(|name| Some(stream.edit_group(name)?.acknowledge(id)));
            let goes_on = acknowledged != Some(false);
            acked.extend((acknowledged == Some(true)).then_some(id));
            released.extend(
                (goes_on && references == References::Delete && stream.is_pending(id))
                    .then_some(id),
            );
            let deletion = goes_on.then(|| stream.delete(id, references));
            deleted.extend((deletion == Some(Deletion::Done)).then_some(id));
            cx.reply.integer(match (deletion, acknowledged) {
                (Some(Deletion::StillNeeded), _) => 2,
                (Some(Deletion::Done), _) | (_, Some(true)) => 1,
                _ => -1,
            });
        }
    })?;
    if !deleted.is_empty() {
        cx.db.announce(key, Event::stream("xdel"));
    }
    log_ids(cx, &[b"XACK", key.bytes, group.unwrap_or_default()], &acked);
    log_released(cx, key, &released);
    log_ids(cx, &[b"XDEL", key.bytes], &deleted);
    Ok(())
}

fn xsetid(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, last_id) = (args.key()?, ids::parse(args.bytes()?)?);
    let (mut added, mut max_deleted) = (None, Id::ZERO);
    let below = |what| Error::new(format!("The ID specified in XSETID is smaller than {what}"));
    while !args.is_empty() {
        if option(args, "ENTRIESADDED") {
            added = Some(not_negative(args, "entries_added must be positive")? as u64);
        } else if option(args, "MAXDELETEDID") {
            max_deleted = ids::parse(args.bytes()?)?;
            if last_id < max_deleted {
                return Err(below("the provided max_deleted_entry_id"));
            }
        } else {
            return Err(Error::Syntax);
        }
    }
    let done = cx.db.update_existing::<Stream, _>(key, Event::stream("xsetid"), |stream| {
        let old = stream.view().log().counters();
        if last_id < old.max_deleted {
            return Err(below("current max_deleted_entry_id"));
        }
        let max_deleted = if max_deleted == Id::ZERO { old.max_deleted } else { max_deleted };
        let counters = Counters { last_id, max_deleted, added: added.unwrap_or(old.added) };
        stream.apply(|stream| stream.set_counters(counters))
    })?;
    done.ok_or(Error::NoSuchKey)?;
    cx.reply.ok();
    Ok(())
}
