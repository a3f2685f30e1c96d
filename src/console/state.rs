//! /state: all that the page shows, as JSON. page/state.d.ts describes it.
//!
//! Key names are spelt as redis-cli takes them, so that any bytes are text.

use serde_json::{Map, Value, json};

use super::answers::{Facts, SlowCommand};
use super::history::{History, Point};
use super::info::Info;
use crate::base::clock::Millis;
use crate::base::words::quote;
use crate::insight::{Expiries, Report, STEP_MILLIS};

/// Only the history after the second `since` is included.
pub fn json(facts: &Facts, history: &History, since: i64) -> String {
    let info = Info::new(&facts.info);
    let info = Map::from_iter(info.fields().map(|(name, value)| (name.into(), value.into())));
    let points =
        history.range(since.saturating_add(1)..).map(|entry| point(*entry.key(), entry.value()));
    let slow_log =
        facts.slow_log.as_ref().map(|log| Vec::from_iter(log.entries.iter().map(slow_command)));
    let samples = facts.report.as_ref().map(|report| samples(report, facts.now));
    // A whole hour is written a point at a time, as it would take megabytes as a tree.
    let points = Vec::from_iter(points.map(|point| point.to_string())).join(",");
    let rest = json!({ "now": facts.now, "info": info, "slowLog": slow_log, "samples": samples });
    format!("{{\"history\":[{points}],{}", &rest.to_string()[1..])
}

fn point(second: i64, point: &Point) -> Value {
    let short = |figure: f32| (f64::from(figure) * 100.0).round() / 100.0;
    json!({
        "time": second,
        "commands": short(point.commands),
        "hits": short(point.hits),
        "misses": short(point.misses),
        "evictions": short(point.evictions),
        "expiries": short(point.expiries),
        "micros": point.micros.map(|micros| micros.map(short)),
        "memory": point.memory,
        "clients": point.clients,
    })
}

fn slow_command(entry: &SlowCommand) -> Value {
    json!({
        "time": entry.unix_seconds,
        "micros": entry.micros,
        "command": entry.name.to_uppercase().replace('|', " "),
        "keys": Vec::from_iter(entry.keys.iter().map(|key| quote(key))),
        "client": entry.client,
    })
}

fn samples(report: &Report, now: Millis) -> Value {
    let findings = report.findings.iter().map(|finding| {
        json!({
            "kind": finding.trouble.name(),
            "title": finding.title,
            "evidence": finding.evidence,
            "remedy": finding.trouble.remedy(),
            "firstSeen": finding.first_seen,
            "endedAt": (!finding.is_current).then_some(finding.last_seen),
        })
    });
    let hot_keys = report.hot_keys.iter().map(|key| {
        json!({
            "name": quote(&key.name),
            "database": key.database,
            "rate": key.uses_a_second,
            "hitRate": key.hit_rate,
            "exists": key.exists,
            "ttl": key.ttl,
        })
    });
    let big_keys = report.big_keys.iter().map(|key| {
        json!({ "name": quote(&key.name), "database": key.database, "type": key.kind, "bytes": key.bytes })
    });
    let prefixes = report.prefixes.iter().map(|prefix| {
        json!({
            "name": (!prefix.name.is_empty()).then(|| quote(&prefix.name)),
            "depth": prefix.depth,
            "keys": prefix.tally.keys,
            "bytes": prefix.tally.bytes,
            "withoutTtl": prefix.tally.without_ttl,
            "rate": prefix.uses_a_second,
            "hitRate": prefix.hit_rate,
        })
    });
    json!({
        "findings": Vec::from_iter(findings),
        "hotKeys": Vec::from_iter(hot_keys),
        "bigKeys": Vec::from_iter(big_keys),
        "prefixes": Vec::from_iter(prefixes),
        "bytes": report.total.bytes,
        "isCounting": report.is_counting,
        "expiries": {
            "hour": bars(&report.expiries, now, 60, 60_000),
            "day": bars(&report.expiries, now, 72, 20 * 60_000),
        },
    })
}

/// How many keys expire in each of the next `count` times of `width`.
fn bars(expiries: &Expiries, now: Millis, count: usize, width: Millis) -> Vec<usize> {
    let mut bars = vec![0; count];
    for (step, &samples) in (0..).zip(&expiries.samples) {
        let start = expiries.start + step * STEP_MILLIS - now;
        if let Some(bar) =
            bars.get_mut((start.max(0) / width) as usize).filter(|_| start + STEP_MILLIS > 0)
        {
            *bar += samples as usize * expiries.weight;
        }
    }
    bars
}
