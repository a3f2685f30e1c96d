//! Reading new entries from several streams, alone or in a group, and waiting for them.

use std::ops::Bound::{Excluded, Unbounded};

use super::delivery::{Turn, take_turn};
use super::ids::{self, option};
use crate::base::clock::Millis;
use crate::command;
use crate::engine::{Args, Begin, Engine, Family, Find, KeySpec, Wait};
use crate::keyspace::Key;
use crate::resp::{Error, Reply, Result};
use crate::types::Kind;
use crate::types::stream::{Id, Log, Stream};

#[rustfmt::skip]
pub static FAMILY: Family = super::family(&[
    command!("xread", -4, [READONLY BLOCKING], [streams_from(1)], xread,
        "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
        "Returns the entries above an ID in each of several streams, and may wait for some."),
    command!("xreadgroup", -7, [WRITE BLOCKING], [streams_from(4)], xreadgroup,
        "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]",
        "Hands a consumer entries that its group has not read, or those it has yet to acknowledge."),
]);

const fn streams_from(from: i32) -> KeySpec {
    let find = Find::Range { last: -1, step: 1, limit: 2 };
    let begin = Begin::Option { word: "STREAMS", from, find: find_streams };
    KeySpec { flags: "RO access", begin, find }
}

/// The first `word` that is not the name of a group or consumer.
fn find_streams(words: &[&[u8]], word: &str, _: usize) -> Option<usize> {
    let mut at = 1;
    while !words.get(at)?.eq_ignore_ascii_case(word.as_bytes()) {
        at += if words[at].eq_ignore_ascii_case(b"GROUP") { 3 } else { 1 };
    }
    Some(at)
}

#[derive(Default)]
struct Request<'a> {
    count: usize,
    blocks: bool,
    deadline: Option<Millis>,
    /// The group and the consumer.
    names: Option<[&'a [u8]; 2]>,
    no_ack: bool,
    /// Pending entries that have been idle this long come before new ones.
    claim: Option<Millis>,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn parse(cx: &Engine, args: &mut Args<'a>, in_group: bool) -> Result<Self> {
        let group_only = |name: &str| {
            in_group.then_some(()).ok_or_else(|| {
                Error::new(format!(
                    "The {name} option is only supported by XREADGROUP. You called XREAD instead."
                ))
            })
        };
        let mut request = Self { count: usize::MAX, ..Self::default() };
        while !option(args, "STREAMS") {
            if option(args, "COUNT") {
                request.count = ids::or_unlimited(ids::clamped_count(args)?);
            } else if option(args, "BLOCK") {
                let timeout = args.timeout()?;
                (request.blocks, request.deadline) = (true, cx.deadline_in(timeout)?);
            } else if args.rest().len() > 2 && args.keyword("GROUP") {
                group_only("GROUP")?;
                request.names = Some([args.bytes()?, args.bytes()?]);
            } else if args.keyword("NOACK") {
                group_only("NOACK")?;
                request.no_ack = true;
            } else if option(args, "CLAIM") {
                group_only("CLAIM")?;
                let idle =
                    ids::integer_or(args, "min-idle-time is not an integer or out of range")?;
                if idle < 0 {
                    return Err(Error::new("min-idle-time must be a positive integer"));
                }
                request.claim = Some(idle);
            } else {
                return Err(Error::Syntax);
            }
        }
        (request.keys, request.ids) = args.rest().split_at(args.rest().len() / 2);
        if request.keys.len() != request.ids.len() {
            let (name, choices) =
                (args.command.name, if in_group { " or '>'" } else { ", '+', or '$'" });
            return Err(Error::new(format!(
                "Unbalanced '{name}' list of streams: for each stream key an ID{choices} must be specified."
            )));
        }
        Ok(request)
    }

    fn streams(&self) -> impl Iterator<Item = (Key<'a>, &'a [u8])> {
        self.keys.iter().zip(self.ids).map(|(key, &id)| (Key::new(key), id))
    }

    /// Replies with each stream for which `write` writes entries and returns true. False if there
    /// is none, and then nothing is written.
    #[inline]
    fn reply(
        &self,
        cx: &mut Engine,
        mut write: impl FnMut(&mut Engine, Key, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let (start, mut served) = (cx.reply.mark(), 0);
        let header = |reply: &mut Reply, len| {
            if reply.is_resp3() { reply.map(len) } else { reply.array(len) }
        };
        // Most requests name one stream, whose entries then need not be moved to make room.
        let is_single = self.keys.len() == 1;
        if is_single {
            header(&mut cx.reply, 1);
        }
        for (key, id) in self.streams() {
            let before = cx.reply.mark();
            if !cx.reply.is_resp3() {
                cx.reply.array(2);
            }
            cx.reply.bulk(key.bytes);
            if write(cx, key, id)? { served += 1 } else { cx.reply.rewind(before) }
        }
        if served == 0 {
            cx.reply.rewind(start);
        } else if !is_single {
            cx.reply.insert(start, |reply| header(reply, served));
        }
        Ok(served > 0)
    }

    /// Waits to run `words` again, or replies that there is nothing.
    fn wait(&self, cx: &mut Engine, args: &Args, words: &[&[u8]]) {
        let (keys, deadline, any_change) = (self.keys, self.deadline, self.names.is_some());
        let wait = Wait { keys, kind: Kind::Stream, any_change, deadline, words };
        if !(self.blocks && cx.block(args, wait)) {
            cx.reply.null_array();
        }
    }
}

/// The ID above which XREAD reads.
fn read_after(log: Option<&Log>, id: &[u8]) -> Result<Id> {
    match id {
        b"$" => Ok(log.map_or(Id::ZERO, |log| log.counters().last_id)),
        b"+" => Ok(log.and_then(|log| log.last()?.id.predecessor()).unwrap_or_default()),
        b">" => Err(Error::new(
            "The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
        )),
        _ => ids::parse(id),
    }
}

fn xread(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let request = Request::parse(cx, args, false)?;
    let is_served = request.reply(cx, |cx, key, id| {
        let log = cx.db.read::<Stream>(key)?.map(Stream::log);
        let after = read_after(log, id)?;
        let messages = log.map(|log| log.after(after).take(request.count));
        Ok(messages.is_some_and(|messages| ids::write_messages(&mut cx.reply, messages) > 0))
    })?;
    if is_served {
        return Ok(());
    }
    // When it runs again, `$` must still mean what is now the last ID.
    let (mut words, mut fixed) = (Vec::new(), Vec::new());
    if request.blocks {
        for (key, id) in request.streams() {
            let log = cx.db.peek::<Stream>(key)?.map(Stream::log);
            fixed.push((id == b"$").then_some(read_after(log, id)?.text()));
        }
        words.extend(&args.words()[..args.words().len() - fixed.len()]);
        words.extend(
            fixed.iter().zip(request.ids).map(|(fixed, &id)| fixed.as_deref().unwrap_or(id)),
        );
    }
    request.wait(cx, args, &words);
    Ok(())
}

/// The ID above which XREADGROUP reads the consumer's history, or none for new entries.
fn history_after(id: &[u8]) -> Result<Option<Id>> {
    match id {
        b">" => Ok(None),
        [sign @ (b'$' | b'+')] => Err(Error::new(format!(
            "The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of \
             this consumer by specifying a proper ID, or use the > ID to get new messages. The {0} ID \
             would just return an empty result set.",
            char::from(*sign)
        ))),
        // As in Redis, the highest ID is another way to write `>`.
        _ => Ok(Some(ids::parse(id)?).filter(|&id| id != Id::MAX)),
    }
}

fn xreadgroup(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let request = Request::parse(cx, args, true)?;
    let names = request.names.ok_or_else(|| Error::new("Missing GROUP option for XREADGROUP"))?;
    for (key, id) in request.streams() {
        super::find_group(&cx.db, key, names[0], " in XREADGROUP with GROUP option")?;
        history_after(id)?;
    }
    let mut alarms = Vec::new();
    let is_served = request.reply(cx, |cx, key, id| {
        let history = history_after(id)?;
        take_turn(cx, key, names, |turn, reply| {
            let count = request.count.min(turn.room);
            let len = ids::write_array(reply, |reply| match history {
                Some(after) => deliver_history(turn, reply, after, count),
                None => {
                    let claimed =
                        request.claim.map_or(0, |idle| deliver_idle(turn, reply, idle, count));
                    claimed + deliver_new(turn, reply, &request, count - claimed)
                }
            });
            if let (0, true, Some(idle)) = (len, request.blocks, request.claim) {
                alarms.push(next_idle_time(turn, idle));
            }
            len > 0 || history.is_some()
        })
    })?;
    if !is_served {
        request.wait(cx, args, args.words());
        for (key, alarm) in request.keys.iter().zip(alarms) {
            alarm.into_iter().for_each(|time| cx.wake_waiters_at(key, time));
        }
    }
    Ok(())
}

/// Delivers again what the consumer holds above `after`. A deleted entry has null for its fields.
fn deliver_history(turn: &mut Turn, reply: &mut Reply, mut after: Id, count: usize) -> usize {
    let (log, mut len) = (turn.group.log, 0);
    while len < count
        && let held = turn.group.consumers()[&turn.consumer].held()
        && let Some(&id) = held.range((Excluded(after), Unbounded)).next()
    {
        if let Some(message) = log.get(id) {
            ids::write_message(reply, message);
            turn.assign(id, turn.now, turn.group.pending()[&id].next_deliveries());
        } else {
            reply.array(2);
            reply.bulk(id.text());
            reply.null_array();
        }
        (after, len) = (id, len + 1);
    }
    len
}

/// Takes over the entries that have been idle for `least`, longest idle first.
fn deliver_idle(turn: &mut Turn, reply: &mut Reply, least: Millis, count: usize) -> usize {
    let (log, now) = (turn.group.log, turn.now);
    let idle = turn.group.by_idleness().take_while(|(_, pending)| pending.is_idle_for(least, now));
    let mut claimed = Vec::new();
    for (message, pending) in
        idle.filter_map(|(id, pending)| Some((log.get(id)?, pending))).take(count)
    {
        reply.array(4);
        ids::write_parts(reply, message);
        reply.integer(now.saturating_sub(pending.time).max(0));
        reply.integer(pending.deliveries);
        claimed.push((message.id, pending.next_deliveries()));
    }
    claimed.iter().for_each(|&(id, deliveries)| turn.assign(id, now, deliveries));
    if !claimed.is_empty() {
        turn.mark_active();
    }
    claimed.len()
}

/// When the next pending entry will have been idle for `least`.
fn next_idle_time(turn: &mut Turn, least: Millis) -> Option<Millis> {
    let now = turn.now;
    let (_, next) =
        turn.group.by_idleness().find(|(_, pending)| !pending.is_idle_for(least, now))?;
    next.time.checked_add(least)
}

fn deliver_new(turn: &mut Turn, reply: &mut Reply, request: &Request, count: usize) -> usize {
    let (log, mut position, mut len) = (turn.group.log, turn.group.position(), 0);
    for message in log.after(position.last_id).take(count) {
        if request.claim.is_some() {
            reply.array(4);
            ids::write_parts(reply, message);
            reply.integer(0);
            reply.integer(0);
        } else {
            ids::write_message(reply, message);
        }
        position.advance(log, message.id);
        if !request.no_ack {
            turn.assign(message.id, turn.now, 1);
        }
        len += 1;
    }
    if len > 0 {
        turn.move_to(position, len);
        if !request.no_ack {
            turn.mark_active();
        }
    }
    len
}
