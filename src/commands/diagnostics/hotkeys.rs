//! HOTKEYS: the keys that take the most time or bytes, between a start and a stop.

use std::collections::BTreeSet;

use crate::base::integer;
use crate::base::slot::{SLOTS, Slot};
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help};
use crate::insight::{Insight, Session, Terms};
use crate::resp::{Error, Reply, Result};

const ONE_NODE: &str = "request_policy:special";
const LAST_SLOT: Slot = SLOTS as Slot - 1;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("hotkeys", -2, [], [], container,
        "", "Finds the keys that cost the most."),
    command!("hotkeys|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("hotkeys|start", -2, [ADMIN NOSCRIPT], [], start,
        "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot [slot ...]]", "Starts adding up the time or bytes of each key's commands.", ONE_NODE),
    command!("hotkeys|stop", 2, [ADMIN NOSCRIPT], [], stop,
        "", "Stops adding up, and keeps the figures.", ONE_NODE),
    command!("hotkeys|get", 2, [ADMIN NOSCRIPT], [], get,
        "", "Returns the heaviest keys so far.", "nondeterministic_output request_policy:special response_policy:special"),
    command!("hotkeys|reset", 2, [ADMIN NOSCRIPT], [], reset,
        "", "Frees the figures of a session that has stopped.", ONE_NODE),
]};

fn is_active(cx: &Engine) -> bool {
    cx.service::<Insight>().is_some_and(|insight| insight.session().iter().any(Session::is_active))
}

fn number_up_to(word: &[u8], most: i64, message: &str) -> Result<i64> {
    integer::parse(word)
        .filter(|number| (1..=most).contains(number))
        .ok_or_else(|| Error::new(message))
}

/// Whether time and bytes are asked for.
fn metrics(args: &mut Args) -> Result<[bool; 2]> {
    if args.rest().len() < 2 || !args.keyword("metrics") {
        return Err(Error::new("METRICS parameter is required"));
    }
    let count = number_up_to(args.bytes()?, 2, "METRICS count must be > 0 and <= 2")?;
    let words = args
        .take(count as usize)
        .map_err(|_| Error::new("METRICS count does not match number of metric types provided"))?;
    let is_asked = |name: &str| match words
        .iter()
        .filter(|word| word.eq_ignore_ascii_case(name.as_bytes()))
        .count()
    {
        count @ ..2 => Ok(count == 1),
        _ => Err(Error::new(format!("METRICS {name} defined more than once!"))),
    };
    match [is_asked("CPU")?, is_asked("NET")?] {
        [false, false] => Err(Error::new("METRICS no valid metrics passed. Supported: CPU|NET")),
        asked => Ok(asked),
    }
}

fn take_slots(
    cx: &Engine,
    count: &[u8],
    args: &mut Args,
    slots: &mut BTreeSet<Slot>,
) -> Result<()> {
    if !cx.config.cluster_enabled {
        return Err(Error::new("SLOTS parameter cannot be used in non-cluster mode"));
    }
    if !slots.is_empty() {
        return Err(Error::new("SLOTS parameter already specified"));
    }
    let count = number_up_to(count, SLOTS as i64, "SLOTS count must be between 1 and 16384")?;
    let words =
        args.take(count as usize).map_err(|_| Error::new("not enough slot numbers provided"));
    for word in words? {
        let slot = integer::parse(word).filter(|number| (0..=LAST_SLOT.into()).contains(number));
        let slot = slot.ok_or_else(|| Error::new("Invalid or out of range slot"))? as Slot;
        let run = cx.shard_slots.partition_point(|&(_, last)| last < slot);
        if cx.shard_slots.get(run).is_none_or(|&(first, _)| slot < first) {
            return Err(Error::new(format!("slot {slot} not handled by this node")));
        }
        if !slots.insert(slot) {
            return Err(Error::new("duplicate slot number"));
        }
    }
    Ok(())
}

fn start(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if is_active(cx) {
        return Err(Error::new("hotkey tracking session already in progress"));
    }
    let [by_time, by_bytes] = metrics(args)?;
    let mut terms =
        Terms { by_time, by_bytes, count: 10, duration: None, ratio: 1, slots: BTreeSet::new() };
    while !args.is_empty() {
        let (option, value) =
            (args.bytes()?.to_ascii_lowercase(), args.optional().ok_or(Error::Syntax)?);
        match &option[..] {
            b"count" => {
                terms.count = number_up_to(value, 64, "COUNT must be between 1 and 64")? as usize
            }
            b"duration" => {
                let message = "DURATION must be between 1 and 1000000";
                terms.duration = Some(number_up_to(value, 1_000_000, message)? * 1000);
            }
            b"sample" => {
                terms.ratio =
                    number_up_to(value, i32::MAX.into(), "SAMPLE ratio must be positive")? as u32;
            }
            b"slots" => take_slots(cx, value, args, &mut terms.slots)?,
            _ => return Err(Error::Syntax),
        }
    }
    Insight::of(cx).replace_session(cx, Some(terms));
    cx.reply.ok();
    Ok(())
}

fn stop(cx: &mut Engine, _: &mut Args) -> Result<()> {
    if is_active(cx) {
        Insight::of(cx).stop_session(cx);
        cx.reply.ok();
    } else {
        cx.reply.null();
    }
    Ok(())
}

fn reset(cx: &mut Engine, _: &mut Args) -> Result<()> {
    if is_active(cx) {
        return Err(Error::new("hotkey tracking session in progress, stop tracking first"));
    }
    if let Some(insight) = cx.service::<Insight>() {
        insight.replace_session(cx, None);
    }
    cx.reply.ok();
    Ok(())
}

fn get(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let insight = cx.service::<Insight>().unwrap_or_default();
    let Some(session) = &*insight.session() else {
        cx.reply.null();
        return Ok(());
    };
    let user = cx.restricted_user();
    let [by_nanos, by_bytes] = session.heaviest(|key| user.is_none_or(|user| user.may_read(key)));
    let ((millis, system, user), terms) = (session.elapsed(cx.db.now()), &session.terms);
    let (runs, selects) = (selected_runs(cx, terms), !terms.slots.is_empty());
    let costs = [
        ("sampled-commands-selected-slots", session.sampled, selects && terms.ratio > 1),
        ("all-commands-selected-slots", session.selected, selects),
        ("all-commands-all-slots", session.all, true),
    ];
    let costs = Vec::from_iter(costs.into_iter().filter(|&(.., is_shown)| is_shown));
    let reply = &mut cx.reply;
    reply.array(1);
    reply.map(
        5 + 2 * costs.len() + 3 * usize::from(terms.by_time) + 2 * usize::from(terms.by_bytes),
    );
    reply.field("tracking-active").flag(session.is_active());
    reply.field("sample-ratio").integer(terms.ratio.into());
    reply.field("selected-slots").array(runs.len());
    for (first, last) in runs {
        let ends = &[first, last][..1 + usize::from(first < last)];
        reply.array(ends.len());
        ends.iter().for_each(|&slot| reply.integer(slot.into()));
    }
    for (name, cost, _) in &costs {
        reply.field(format!("{name}-us")).count(cost.nanos as usize / 1000);
    }
    for (name, cost, _) in &costs {
        reply.field(format!("net-bytes-{name}")).count(cost.bytes as usize);
    }
    reply.field("collection-start-time-unix-ms").integer(session.started_at);
    reply.field("collection-duration-ms").integer(millis);
    if terms.by_time {
        reply.field("total-cpu-time-user-ms").count(user.as_millis() as usize);
        reply.field("total-cpu-time-sys-ms").count(system.as_millis() as usize);
    }
    if terms.by_bytes {
        reply.field("total-net-bytes").count(session.counted_bytes as usize);
    }
    if terms.by_time {
        list(reply.field("by-cpu-time-us"), &by_nanos, 1000);
    }
    if terms.by_bytes {
        list(reply.field("by-net-bytes"), &by_bytes, 1);
    }
    Ok(())
}

/// The first and last slot of each run that the session covers.
fn selected_runs(cx: &Engine, terms: &Terms) -> Vec<(Slot, Slot)> {
    let slots = Vec::from_iter(terms.slots.iter().copied());
    match slots[..] {
        [] if cx.config.cluster_enabled => cx.shard_slots.clone(),
        [] => vec![(0, LAST_SLOT)],
        _ => slots.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect(),
    }
}

fn list(reply: &mut Reply, keys: &[(&[u8], u64)], unit: u64) {
    reply.array(2 * keys.len());
    for (key, amount) in keys {
        reply.field(key).count(amount.div_ceil(unit) as usize);
    }
}
