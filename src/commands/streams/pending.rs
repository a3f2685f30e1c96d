//! Entries that were delivered but not acknowledged: listing, settling and claiming them.

use std::ops::Bound::{Excluded, Included, Unbounded};

use super::delivery::{Turn, take_turn};
use super::ids::{self, option};
use super::{change_group, find_group, no_key_or_group};
use crate::base::clock::Millis;
use crate::base::words::until_nul;
use crate::command;
use crate::engine::{Args, Engine, Family, key};
use crate::resp::{Error, Reply, Result};
use crate::types::stream::{Group, Id, Message, Pending};

#[rustfmt::skip]
pub static FAMILY: Family = super::family(&[
    command!("xack", -4, [WRITE FAST], [key(1, "RW update")], xack,
        "key group id [id ...]", "Marks entries as dealt with, so that they are no longer pending."),
    command!("xnack", -7, [WRITE FAST], [key(1, "RW update")], xnack,
        "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
        "Gives pending entries back to the group, for any consumer to claim at once."),
    command!("xpending", -3, [READONLY], [key(1, "RO access")], xpending,
        "key group [[IDLE min-idle-time] start end count [consumer]]",
        "Sums up or lists the entries that a group has yet to acknowledge.", "nondeterministic_output"),
    command!("xclaim", -6, [WRITE FAST], [key(1, "RW update")], xclaim,
        "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
        "Moves the given pending entries to a consumer, if they have been idle long enough.", "nondeterministic_output"),
    command!("xautoclaim", -6, [WRITE FAST], [key(1, "RW delete")], xautoclaim,
        "key group consumer min-idle-time start [COUNT count] [JUSTID]",
        "Looks for pending entries that have been idle long enough, and moves them to a consumer.", "nondeterministic_output"),
]);

/// How many pending entries XAUTOCLAIM looks at for each that it may claim.
const LOOKS_PER_CLAIM: usize = 10;

fn xack(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let count = change_group(&mut cx.db, args.key()?, args.bytes()?, |mut group| {
        Ok(ids::all(args.rest())?.filter(|&id| group.acknowledge(id)).count())
    })?;
    cx.reply.count(count.unwrap_or(Ok(0))?);
    Ok(())
}

/// What XNACK makes of an entry's count of deliveries.
#[derive(Clone, Copy)]
enum Recount {
    LessOne,
    Same,
    To(i64),
}

fn nack_options<'a>(args: &mut Args<'a>) -> Result<(Recount, &'a [&'a [u8]], bool)> {
    let modes =
        [("SILENT", Recount::LessOne), ("FAIL", Recount::Same), ("FATAL", Recount::To(i64::MAX))];
    let mut recount =
        args.choice(&modes).ok_or_else(|| Error::new("mode must be SILENT, FAIL, or FATAL"))?;
    let (mut words, mut forces) = (None, false);
    while !args.is_empty() {
        if option(args, "IDS") {
            let count = args.count(1, "numids must be a positive integer")?;
            words = Some(
                args.take(count).map_err(|_| Error::new("number of IDs doesn't match numids"))?,
            );
        } else if args.keyword("FORCE") {
            forces = true;
        } else if option(args, "RETRYCOUNT") {
            recount = match args.integer()? {
                ..0 => return Err(Error::new("Invalid RETRYCOUNT value, must be >= 0")),
                count => Recount::To(count),
            };
        } else {
            return Err(Error::quoting("Unrecognized XNACK option", until_nul(args.bytes()?)));
        }
    }
    Ok((recount, words.ok_or_else(|| Error::new("syntax error, expected IDS keyword"))?, forces))
}

fn xnack(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let count = change_group(&mut cx.db, key, name, |mut group| {
        let ((recount, words, forces), mut count) = (nack_options(args)?, 0);
        for id in ids::all(words)? {
            let old = match group.pending().get(&id) {
                Some(pending) => pending.deliveries,
                None if forces && group.log.get(id).is_some() => 0,
                None => continue,
            };
            let deliveries = match recount {
                Recount::LessOne => (old - 1).max(0),
                Recount::Same => old,
                Recount::To(deliveries) => deliveries,
            };
            group.release(id, deliveries);
            count += 1;
        }
        Ok(count)
    })?;
    cx.reply.count(count.ok_or_else(|| no_key_or_group(key, name, ""))??);
    Ok(())
}

fn xpending(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    match args.rest().len() {
        0 => {
            summarise(&mut cx.reply, find_group(&cx.db, key, name, "")?);
            return Ok(());
        }
        3..=6 => {}
        _ => return Err(Error::Syntax),
    }
    let least_idle = if args.keyword("IDLE") { args.integer()? } else { 0 };
    let (low, high, count) = (args.bytes()?, args.bytes()?, ids::clamped_count(args)?);
    let (low, high, now) = (ids::low(low)?, ids::high(high)?, cx.db.now());
    let group = find_group(&cx.db, key, name, "")?;
    let mut list = |entries: &mut dyn Iterator<Item = (&Id, &Pending)>| {
        let wanted = entries.take_while(|(id, _)| **id <= high);
        let wanted = wanted.filter(|(_, pending)| pending.is_idle_for(least_idle, now)).take(count);
        ids::write_array(&mut cx.reply, |reply| {
            let write = |(&id, pending): (&Id, &Pending)| {
                let idle =
                    pending.owner.as_ref().map_or(-1, |_| now.saturating_sub(pending.time).max(0));
                write_pending(reply, id, pending, idle);
            };
            wanted.map(write).count()
        })
    };
    match args.optional().map(|name| group.consumers().get(name)) {
        None => list(&mut group.pending().range(low..)),
        Some(consumer) => {
            let held = consumer.into_iter().flat_map(|consumer| consumer.held().range(low..));
            list(&mut held.map(|id| (id, &group.pending()[id])))
        }
    };
    Ok(())
}

/// `time` is either when it was delivered or how long ago.
pub(super) fn write_pending(reply: &mut Reply, id: Id, pending: &Pending, time: Millis) {
    reply.array(4);
    reply.bulk(id.text());
    reply.bulk(pending.owner.as_deref().unwrap_or_default());
    reply.integer(time);
    reply.integer(pending.deliveries);
}

fn summarise(reply: &mut Reply, group: &Group) {
    let pending = group.pending();
    reply.array(4);
    reply.count(pending.len());
    for end in [pending.first_key_value(), pending.last_key_value()] {
        reply.bulk_or_null(end.map(|(id, _)| id.text()));
    }
    if pending.is_empty() {
        return reply.null_array();
    }
    let owners = group.consumers().iter().filter(|(_, consumer)| !consumer.held().is_empty());
    reply.array(owners.clone().count());
    for (name, consumer) in owners {
        reply.array(2);
        reply.bulk(name);
        reply.bulk_integer(consumer.held().len());
    }
}

/// What XCLAIM and XAUTOCLAIM do to each entry.
struct Claim {
    least_idle: Millis,
    time: Millis,
    deliveries: Option<i64>,
    forces: bool,
    just_id: bool,
}

impl Claim {
    fn new(args: &mut Args, now: Millis, message: &str) -> Result<Self> {
        let least_idle = ids::integer_or(args, message)?;
        Ok(Self { least_idle, time: now, deliveries: None, forces: false, just_id: false })
    }

    /// Claims an entry and writes it, if it may be claimed.
    fn take(&self, turn: &mut Turn, reply: &mut Reply, message: Message) -> bool {
        let old = match turn.group.pending().get(&message.id) {
            Some(pending) if pending.is_idle_for(self.least_idle, turn.now) => pending.deliveries,
            None if self.forces => 1,
            _ => return false,
        };
        let deliveries = self.deliveries.unwrap_or(old.saturating_add((!self.just_id).into()));
        turn.assign(message.id, self.time, deliveries);
        turn.mark_active();
        if self.just_id {
            reply.bulk(message.id.text())
        } else {
            ids::write_message(reply, message)
        }
        true
    }
}

fn xclaim(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, names, now) = (args.key()?, [args.bytes()?, args.bytes()?], cx.db.now());
    find_group(&cx.db, key, names[0], "")?;
    let mut claim = Claim::new(args, now, "Invalid min-idle-time argument for XCLAIM")?;
    let words =
        args.take(args.rest().iter().take_while(|word| ids::parse(word).is_ok()).count())?;
    let mut last_id = Id::ZERO;
    while !args.is_empty() {
        if args.keyword("FORCE") {
            claim.forces = true;
        } else if args.keyword("JUSTID") {
            claim.just_id = true;
        } else if option(args, "IDLE") {
            claim.time = now
                .saturating_sub(ids::integer_or(args, "Invalid IDLE option argument for XCLAIM")?);
        } else if option(args, "TIME") {
            claim.time = ids::integer_or(args, "Invalid TIME option argument for XCLAIM")?;
        } else if option(args, "RETRYCOUNT") {
            let count = ids::integer_or(args, "Invalid RETRYCOUNT option argument for XCLAIM")?;
            claim.deliveries = (count >= 0).then_some(count);
        } else if option(args, "LASTID") {
            last_id = ids::parse(args.bytes()?)?;
        } else {
            return Err(Error::quoting("Unrecognized XCLAIM option", until_nul(args.bytes()?)));
        }
    }
    // The client's clock may be ahead, so a time that cannot be right is not an error.
    if !(0..=now).contains(&claim.time) {
        claim.time = now;
    }
    take_turn(cx, key, names, |turn, reply| {
        turn.raise_to(last_id);
        ids::write_array(reply, |reply| {
            let mut claimed = 0;
            for id in words.iter().flat_map(|word| ids::parse(word)) {
                match turn.group.log.get(id) {
                    Some(message) => claimed += usize::from(claim.take(turn, reply, message)),
                    None => turn.drop_pending(id),
                }
            }
            claimed
        });
    })
}

fn xautoclaim(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, names) = (args.key()?, [args.bytes()?, args.bytes()?]);
    let mut claim = Claim::new(args, cx.db.now(), "Invalid min-idle-time argument for XAUTOCLAIM")?;
    let (start, mut count) = (ids::low(args.bytes()?)?, 100);
    while !args.is_empty() {
        if option(args, "COUNT") {
            let given = args.integer_in(1..=i64::MAX / 16);
            count = given.map_err(|_| Error::new("COUNT must be > 0"))? as usize;
        } else if args.keyword("JUSTID") {
            claim.just_id = true;
        } else {
            return Err(Error::Syntax);
        }
    }
    find_group(&cx.db, key, names[0], "")?;
    take_turn(cx, key, names, |turn, reply| {
        let first = |turn: &Turn, from| {
            turn.group.pending().range((from, Unbounded)).next().map(|(&id, _)| id)
        };
        let count = count.min(turn.room);
        let (mut next, mut looks) = (first(turn, Included(start)), count * LOOKS_PER_CLAIM);
        let (mut claimed, mut dropped) = (0, Vec::new());
        reply.array(3);
        let entries = reply.mark();
        while let Some(id) = next.filter(|_| looks > 0 && claimed + dropped.len() < count) {
            if let Some(message) = turn.group.log.get(id) {
                claimed += usize::from(claim.take(turn, reply, message));
            } else {
                turn.drop_pending(id);
                dropped.push(id.text());
            }
            (next, looks) = (first(turn, Excluded(id)), looks - 1);
        }
        reply.insert(entries, |reply| {
            reply.bulk(next.unwrap_or_default().text());
            reply.array(claimed);
        });
        reply.bulks(&dropped);
    })
}
