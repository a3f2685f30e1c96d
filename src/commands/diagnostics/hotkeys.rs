//! HOTKEYS: the keys that take the most time or bytes, between a start and a stop.

use crate::base::integer;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help};
use crate::insight::{Insight, Session, Terms};
use crate::resp::{Error, Reply, Result};

const ONE_NODE: &str = "request_policy:special";
const LAST_SLOT: i64 = 16_383;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("hotkeys", -2, [], [], container,
        "", "Finds the keys that cost the most."),
    command!("hotkeys|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("hotkeys|start", -2, [ADMIN NOSCRIPT], [], start,
        "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio]", "Starts adding up the time or bytes of each key's commands.", ONE_NODE),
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

fn start(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if is_active(cx) {
        return Err(Error::new("hotkey tracking session already in progress"));
    }
    let [by_time, by_bytes] = metrics(args)?;
    let mut terms = Terms { by_time, by_bytes, count: 10, duration: None, ratio: 1 };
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
            b"slots" => {
                return Err(Error::new("SLOTS parameter cannot be used in non-cluster mode"));
            }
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
    let ((millis, system, user), terms) = (session.elapsed(cx.db.now()), session.terms);
    let reply = &mut cx.reply;
    reply.array(1);
    reply.map(7 + 3 * usize::from(terms.by_time) + 2 * usize::from(terms.by_bytes));
    reply.field("tracking-active").flag(session.is_active());
    reply.field("sample-ratio").integer(terms.ratio.into());
    reply.field("selected-slots").array(1);
    reply.array(2);
    reply.integer(0);
    reply.integer(LAST_SLOT);
    reply.field("all-commands-all-slots-us").count(session.all_nanos as usize / 1000);
    reply.field("net-bytes-all-commands-all-slots").count(session.all_bytes as usize);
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

fn list(reply: &mut Reply, keys: &[(&[u8], u64)], unit: u64) {
    reply.array(2 * keys.len());
    for (key, amount) in keys {
        reply.field(key).count(amount.div_ceil(unit) as usize);
    }
}
