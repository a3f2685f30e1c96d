//! Setting, clearing and reading the deadlines of hash fields.

use super::field_list::{self, Lifetime, Syntax};
use super::{DELETED, STORED, log_with, reply_values, take_values};
use crate::base::clock::Millis;
use crate::command;
use crate::commands::deadline::Unit;
use crate::commands::portable::log_fields;
use crate::engine::{Args, Categories, Engine, Family, key};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Reply, Result};
use crate::types::hash::Hash;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "hash", categories: Categories::HASH, commands: &[
    command!("hexpire", -6, [WRITE FAST], [key(1, "RW update")], |cx, args| hexpire(cx, args, Unit::Seconds),
        "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Makes hash fields last some more seconds."),
    command!("hpexpire", -6, [WRITE FAST], [key(1, "RW update")], |cx, args| hexpire(cx, args, Unit::Milliseconds),
        "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Makes hash fields last some more milliseconds."),
    command!("hexpireat", -6, [WRITE FAST], [key(1, "RW update")], |cx, args| hexpire(cx, args, Unit::UnixSeconds),
        "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Makes hash fields last until a Unix time in seconds."),
    command!("hpexpireat", -6, [WRITE FAST], [key(1, "RW update")], |cx, args| hexpire(cx, args, Unit::UnixMilliseconds),
        "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Makes hash fields last until a Unix time in milliseconds."),
    command!("hpersist", -5, [WRITE FAST], [key(1, "RW update")], hpersist,
        "key FIELDS numfields field [field ...]", "Clears the deadlines of hash fields."),
    command!("httl", -5, [READONLY FAST], [key(1, "RO access")], |cx, args| httl(cx, args, Unit::Seconds),
        "key FIELDS numfields field [field ...]", "Returns the seconds that hash fields have left.", "nondeterministic_output"),
    command!("hpttl", -5, [READONLY FAST], [key(1, "RO access")], |cx, args| httl(cx, args, Unit::Milliseconds),
        "key FIELDS numfields field [field ...]", "Returns the milliseconds that hash fields have left.", "nondeterministic_output"),
    command!("hexpiretime", -5, [READONLY FAST], [key(1, "RO access")], |cx, args| httl(cx, args, Unit::UnixSeconds),
        "key FIELDS numfields field [field ...]", "Returns the deadlines of hash fields as Unix times in seconds."),
    command!("hpexpiretime", -5, [READONLY FAST], [key(1, "RO access")], |cx, args| httl(cx, args, Unit::UnixMilliseconds),
        "key FIELDS numfields field [field ...]", "Returns the deadlines of hash fields as Unix times in milliseconds."),
    command!("hgetex", -5, [WRITE FAST], [key(1, "RW access update")], hgetex,
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] FIELDS numfields field [field ...]",
        "Returns what hash fields hold, and sets or clears their deadlines."),
    command!("hsetex", -6, [WRITE DENYOOM FAST], [key(1, "RW update")], hsetex,
        "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]",
        "Stores hash fields with a deadline, perhaps only if none or all of them exist."),
]};

const TIMED: Event = Event::hash("hexpire");

// What a reply says of each field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Always,
    IfNone,
    IfAny,
    IfLater,
    IfSooner,
}

impl Condition {
    const KEYWORDS: [(&str, Self); 4] =
        [("NX", Self::IfNone), ("XX", Self::IfAny), ("GT", Self::IfLater), ("LT", Self::IfSooner)];

    fn allows(self, old: Option<Millis>, new: Millis) -> bool {
        match self {
            Self::Always => true,
            Self::IfNone => old.is_none(),
            Self::IfAny => old.is_some(),
            Self::IfLater => old.is_some_and(|old| new > old),
            Self::IfSooner => old.is_none_or(|old| new < old),
        }
    }
}

/// Gives fields a deadline, or clears theirs, and tells `report` the outcome for each. A deadline
/// that has passed removes them.
fn retime(
    cx: &mut Engine,
    (key, fields): (Key, &[&[u8]]),
    deadline: Option<(Millis, Condition)>,
    report: impl Fn(&mut Reply, i64),
) -> Result<()> {
    let is_past = deadline.is_some_and(|(deadline, _)| cx.db.has_passed(deadline));
    let event = deadline.map_or(Event::hash("hpersist"), |_| if is_past { DELETED } else { TIMED });
    let (mut logged, is_logged) = (Vec::new(), cx.effects.is_enabled() || cx.notifies_fields());
    cx.db.expire_fields(key, fields.iter().copied());
    cx.db.update::<Hash, _>(key, event, |hash| {
        for &field in fields {
            let outcome = match (hash.view().deadline(field), deadline) {
                (None, _) => NO_FIELD,
                (Some(None), None) => NO_DEADLINE,
                (Some(old), Some((new, condition))) if !condition.allows(old, new) => REFUSED,
                _ if is_past => {
                    hash.remove([field].into_iter());
                    REMOVED
                }
                _ => {
                    hash.set_deadline(field, deadline.map(|(deadline, _)| deadline));
                    CHANGED
                }
            };
            logged.extend((outcome >= CHANGED && is_logged).then_some(field));
            report(&mut cx.reply, outcome);
        }
        Ok(())
    })?;
    cx.announce_fields(key, event, logged.iter().copied());
    match deadline {
        _ if logged.is_empty() => {}
        _ if is_past => log_with(cx, &[b"HDEL", key.bytes], &logged),
        None => log_list(cx, &[b"HPERSIST", key.bytes], None, &logged),
        Some((time, _)) => log_list(cx, &[b"HPEXPIREAT", key.bytes], Some(time), &logged),
    }
    Ok(())
}

/// Logs `start [deadline] FIELDS count list`.
fn log_list(cx: &mut Engine, start: &[&[u8]], deadline: Option<Millis>, list: &[&[u8]]) {
    if cx.effects.is_enabled() {
        let (deadline, count) =
            (deadline.map(|deadline| deadline.to_string()), list.len().to_string());
        let mut words = start.to_vec();
        words.extend(deadline.as_deref().into_iter().chain(["FIELDS", &count]).map(str::as_bytes));
        log_with(cx, &words, list);
    }
}

fn hexpire(cx: &mut Engine, args: &mut Args, unit: Unit) -> Result<()> {
    const SYNTAX: Syntax = Syntax {
        width: 1,
        too_short: Some("FIELDS requires at least numfields and one field argument"),
        bad_count: "Parameter `numFields` should be greater than 0",
    };
    let key = args.key()?;
    cx.db.peek::<Hash>(key)?;
    let deadline = field_list::deadline(args, unit, cx.db.now())?;
    let (mut condition, mut is_mixed) = (Condition::Always, false);
    let fields = SYNTAX.among_options(args, |args| {
        let Some(given) = args.choice(&Condition::KEYWORDS) else { return Ok(false) };
        is_mixed |= ![Condition::Always, given].contains(&condition);
        condition = given;
        Ok(true)
    })?;
    if is_mixed {
        return Err(Error::new("Multiple condition flags specified"));
    }
    cx.reply.array(fields.len());
    retime(cx, (key, fields), Some((deadline, condition)), Reply::integer)
}

fn hpersist(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    cx.db.peek::<Hash>(key)?;
    let fields = field_list::exactly(args)?;
    cx.reply.array(fields.len());
    retime(cx, (key, fields), None, Reply::integer)
}

fn httl(cx: &mut Engine, args: &mut Args, unit: Unit) -> Result<()> {
    let (key, fields, now) = (args.key()?, field_list::exactly(args), cx.db.now());
    let (hash, fields) = (cx.db.read_hash(key, Some(fields.clone().unwrap_or_default()))?, fields?);
    // A field's seconds are rounded up, and a key's to the nearest.
    let rounding = if matches!(unit, Unit::Seconds | Unit::UnixSeconds) { 499 } else { 0 };
    cx.reply.array(fields.len());
    for field in fields {
        cx.reply.integer(match hash.deadline(field) {
            None => NO_FIELD,
            Some(None) => NO_DEADLINE,
            Some(Some(deadline)) => unit.express(deadline + rounding, now),
        });
    }
    Ok(())
}

const NAMES: Syntax = Syntax { width: 1, too_short: None, bad_count: "invalid number of fields" };

fn hgetex(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, now, mut lifetime) = (args.key()?, cx.db.now(), Lifetime::Unstated);
    cx.db.peek::<Hash>(key)?;
    let fields = NAMES.among_options(args, |args| lifetime.take(args, "PERSIST", now))?;
    let deadline = match lifetime {
        Lifetime::Unstated => return reply_values(cx, key, fields),
        Lifetime::Until(deadline) if cx.db.has_passed(deadline) => {
            return take_values(cx, key, fields);
        }
        Lifetime::Until(deadline) => Some((deadline, Condition::Always)),
        Lifetime::Keyword => None,
    };
    reply_values(cx, key, fields)?;
    retime(cx, (key, fields), deadline, |_, _| ())
}

fn hsetex(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, now) = (args.key()?, cx.db.now());
    let (mut lifetime, mut must_exist) = (Lifetime::Unstated, None);
    let list = Syntax { width: 2, ..NAMES }.among_options(args, |args| {
        match args.choice(&[("FNX", false), ("FXX", true)]).map(|given| must_exist.replace(given)) {
            Some(Some(_)) => Err(Error::new("Only one of FXX or FNX arguments can be specified")),
            Some(None) => Ok(true),
            None => lifetime.take(args, "KEEPTTL", now),
        }
    })?;
    let (pairs, fields) = (list.as_chunks().0, list.iter().copied().step_by(2));
    let lasts = matches!(lifetime, Lifetime::Until(deadline) if !cx.db.has_passed(deadline));
    cx.db.expire_fields(key, fields.clone());
    let is_stored = cx.db.update::<Hash, _>(key, STORED, |hash| {
        let exists = |field| hash.view().get(field).is_some();
        if must_exist.is_some_and(|must| fields.clone().any(|field| exists(field) != must)) {
            return Ok(false);
        }
        hash.set(pairs, lifetime != Lifetime::Unstated);
        if let Lifetime::Until(deadline) = lifetime
            && lasts
        {
            fields.clone().for_each(|field| hash.set_deadline(field, Some(deadline)));
        }
        Ok(true)
    })?;
    cx.reply.flag(is_stored);
    cx.announce_fields(key, STORED, fields.clone().filter(|_| is_stored));
    match lifetime {
        Lifetime::Until(_) if is_stored && lasts => {
            cx.db.announce(key, TIMED);
            cx.announce_fields(key, TIMED, fields);
            log_fields(cx, key, list);
        }
        Lifetime::Until(deadline) if is_stored => {
            let fields: Vec<_> = fields.collect();
            retime(cx, (key, &fields), Some((deadline, Condition::Always)), |_, _| ())?;
        }
        _ if is_stored => log_fields(cx, key, list),
        _ => {}
    }
    Ok(())
}
