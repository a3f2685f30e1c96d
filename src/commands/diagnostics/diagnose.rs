//! DIAGNOSE: the console's findings and hot keys, for redis-cli.

use crate::command;
use crate::engine::{Args, Categories, Engine, Family};
use crate::insight::Insight;
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("diagnose", -1, [ADMIN NOSCRIPT STALE], [], diagnose,
        "[START | STOP]", "Returns what is hurting the cache and its hottest keys, or starts or stops the sampling for that.",
        "nondeterministic_output request_policy:all_nodes response_policy:special"),
]};

fn diagnose(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let starts = args.choice(&[("start", true), ("stop", false)]);
    args.end()?;
    match starts {
        None => return report(cx),
        Some(true) => Insight::of(cx).start_watching(cx),
        Some(false) if cx.config.http_port != 0 => {
            return Err(Error::new("sampling cannot stop while http-port is set"));
        }
        Some(false) => Insight::of(cx).stop_watching(cx),
    }
    cx.reply.ok();
    Ok(())
}

fn report(cx: &mut Engine) -> Result<()> {
    let report = (cx.service::<Insight>())
        .and_then(|insight| insight.report(&cx.db, cx.restricted_user()))
        .ok_or_else(|| {
            Error::new("sampling is off: run DIAGNOSE START, and ask again in 15 seconds")
        })?;
    let (reply, now) = (&mut cx.reply, cx.db.now());
    reply.map(2);
    reply.field("findings").array(report.findings.len());
    for finding in &report.findings {
        reply.map(6);
        reply.field("kind").bulk(finding.trouble.name());
        reply.field("subject").bulk(finding.subject.name());
        reply.field("title").bulk(finding.title);
        reply.field("evidence").bulk(&finding.evidence);
        reply.field("remedy").bulk(finding.trouble.remedy());
        let ago = if finding.is_current { 0 } else { ((now - finding.last_seen) / 1000).max(1) };
        reply.field("ended-seconds-ago").integer(ago);
    }
    reply.field("hot-keys").array(report.hot_keys.len());
    for key in &report.hot_keys {
        reply.map(4);
        reply.field("key").bulk(&key.name);
        reply.field("db").count(key.database);
        reply.field("estimated-uses-per-second").count(key.uses_a_second.round() as usize);
        reply.field("pttl").integer(if key.exists { key.ttl.unwrap_or(-1) } else { -2 });
    }
    Ok(())
}
