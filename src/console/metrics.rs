//! /metrics, in Prometheus's text format. What redis_exporter has keeps its name and labels, and
//! the rest starts with `ochre_`.

use std::fmt::Write;

use super::answers::Facts;
use super::info::Info;
use super::metric_names::{COUNTERS, GAUGES, INSTANCE, Names, OF_PRIMARY};
use crate::base::words::quote;
use crate::insight::{Prefix, Report, Trouble};

/// The bounds of the latency histograms are the powers of two up to this one, in microseconds.
const LAST_POWER: u32 = 20;
/// Beyond these, an empty database is left out.
const DATABASES_ALWAYS_LISTED: usize = 16;

type Labels<'a> = &'a [(&'a str, &'a str)];

/// A family's heading is written with its first sample, so one with none leaves no trace.
#[derive(Default)]
struct Exposition {
    text: String,
    family: String,
    heading: String,
}

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) -> &mut Self {
        self.family = name.into();
        self.heading = format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self
    }

    fn gauge(&mut self, name: &str, help: &str) -> &mut Self {
        self.family(name, "gauge", help)
    }

    fn sample(&mut self, labels: Labels, value: impl Into<Option<f64>>) {
        self.part("", labels, value);
    }

    /// A sample whose name has a suffix, as those of a histogram do.
    fn part(&mut self, suffix: &str, labels: Labels, value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let escape =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let pairs = Vec::from_iter(
            labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))),
        );
        let labels =
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let (heading, family) = (std::mem::take(&mut self.heading), &self.family);
        writeln!(self.text, "{heading}{family}{suffix}{labels} {value}")
            .expect("a string takes any text");
    }

    fn fields(&mut self, info: &Info, names: Names, kind: &str, labels: Labels) {
        for &(field, name) in names {
            let name = format!("redis_{}", if name.is_empty() { field } else { name });
            self.family(&name, kind, &format!("{field} in INFO."))
                .sample(labels, info.number(field));
        }
    }
}

pub fn text(facts: &Facts) -> String {
    let (mut out, info) = (Exposition::default(), Info::new(&facts.info));
    out.gauge("redis_up", "Always 1.").sample(&[], 1.0);
    let instance =
        Vec::from_iter(INSTANCE.iter().filter_map(|&name| Some((name, info.get(name)?))));
    out.gauge("redis_instance_info", "What the server is.").sample(&instance, 1.0);
    let started = info.number("uptime_in_seconds").map(|uptime| (facts.now / 1000) as f64 - uptime);
    out.gauge("redis_start_time_seconds", "When the server started.").sample(&[], started);
    out.fields(&info, COUNTERS, "counter", &[]);
    out.fields(&info, GAUGES, "gauge", &[]);
    databases(&mut out, &info, facts.databases);
    commands(&mut out, &info);
    latencies(&mut out, facts);
    replication(&mut out, &info);
    if let Some(log) = &facts.slow_log {
        out.gauge("redis_slowlog_length", "Entries in the slow log.").sample(&[], log.len as f64);
        out.gauge("redis_slowlog_last_id", "The newest entry's id.")
            .sample(&[], log.last_id as f64);
        out.gauge("redis_last_slow_execution_duration_seconds", "The newest entry's time.")
            .sample(&[], log.last_micros as f64 / 1e6);
    }
    if let Some(report) = &facts.report {
        estimates(&mut out, report);
    }
    out.text
}

fn databases(out: &mut Exposition, info: &Info, count: usize) {
    let used = info.lists("db");
    let is_empty = |index: &String| used.iter().all(|(used, _)| used != index);
    let empty =
        (0..count.min(DATABASES_ALWAYS_LISTED)).map(|index| index.to_string()).filter(is_empty);
    for (name, field, unit, of_empty, help) in [
        ("redis_db_keys", "keys", 1.0, Some(0.0), "Keys in a database."),
        ("redis_db_keys_expiring", "expires", 1.0, Some(0.0), "Keys that have a TTL."),
        ("redis_db_avg_ttl_seconds", "avg_ttl", 1e3, None, "Their average TTL."),
    ] {
        out.gauge(name, help);
        for (index, list) in &used {
            out.sample(
                &[("db", &format!("db{index}"))],
                list.number(field).map(|value| value / unit),
            );
        }
        empty.clone().for_each(|index| out.sample(&[("db", &format!("db{index}"))], of_empty));
    }
}

fn commands(out: &mut Exposition, info: &Info) {
    let commands = info.lists("cmdstat_");
    for (name, field, unit, help) in [
        ("redis_commands_total", "calls", 1.0, "Calls of a command."),
        ("redis_commands_duration_seconds_total", "usec", 1e6, "Time spent in a command."),
        ("redis_commands_rejected_calls_total", "rejected_calls", 1.0, "Calls that were refused."),
        ("redis_commands_failed_calls_total", "failed_calls", 1.0, "Calls that ended in an error."),
    ] {
        out.family(name, "counter", help);
        for (command, list) in &commands {
            out.sample(&[("cmd", command)], list.number(field).map(|value| value / unit));
        }
    }
    out.family("redis_latency_percentiles_usec", "summary", "Percentiles of a command's time.");
    for (command, percentiles) in info.lists("latency_percentiles_usec_") {
        for (name, _) in percentiles.fields() {
            out.sample(&[("cmd", command), ("quantile", &name[1..])], percentiles.number(name));
        }
        for (_, list) in commands.iter().filter(|(name, _)| *name == command) {
            out.part("_sum", &[("cmd", command)], list.number("usec"));
            out.part("_count", &[("cmd", command)], list.number("calls"));
        }
    }
    out.family("redis_errors_total", "counter", "Error replies, by their first word.");
    // Codes that differ only in characters which INFO replaces would make one series twice.
    let mut errors = std::collections::BTreeMap::<_, f64>::new();
    for (code, list) in info.lists("errorstat_") {
        *errors.entry(code).or_default() += list.number("count").unwrap_or(0.0);
    }
    errors.into_iter().for_each(|(code, count)| out.sample(&[("err", code)], count));
}

fn latencies(out: &mut Exposition, facts: &Facts) {
    out.family("redis_commands_latencies_usec", "histogram", "A command's times, in microseconds.");
    for (command, times, nanos) in &facts.latencies {
        let (mut buckets, mut count) = (times.cumulative().peekable(), 0);
        for micros in (0..=LAST_POWER).map(|power| 1u64 << power) {
            while let Some((_, within)) = buckets.next_if(|&(nanos, _)| nanos <= micros * 1000) {
                count = within;
            }
            out.part("_bucket", &[("cmd", command), ("le", &micros.to_string())], count as f64);
        }
        out.part("_bucket", &[("cmd", command), ("le", "+Inf")], times.total() as f64);
        out.part("_sum", &[("cmd", command)], *nanos as f64 / 1e3);
        out.part("_count", &[("cmd", command)], times.total() as f64);
    }
}

fn replication(out: &mut Exposition, info: &Info) {
    if let Some((host, port)) = info.get("master_host").zip(info.get("master_port")) {
        let primary = [("master_host", host), ("master_port", port)];
        out.fields(info, OF_PRIMARY, "gauge", &primary);
        let read_only = ("read_only", info.get("slave_read_only").unwrap_or_default());
        out.gauge("redis_slave_info", "Whose replica this is.")
            .sample(&[primary[0], primary[1], read_only], 1.0);
    }
    for (name, field, help) in [
        ("redis_connected_slave_offset_bytes", "offset", "How far a replica has come."),
        ("redis_connected_slave_lag_seconds", "lag", "How long ago a replica last answered."),
    ] {
        out.gauge(name, help);
        for (_, replica) in info.lists("slave") {
            let labels = [("slave_ip", "ip"), ("slave_port", "port"), ("slave_state", "state")]
                .map(|(label, field)| (label, replica.get(field).unwrap_or_default()));
            out.sample(&labels, replica.number(field));
        }
    }
}

fn estimates(out: &mut Exposition, report: &Report) {
    out.gauge("ochre_findings", "Findings that hold now, by kind.");
    for trouble in Trouble::ALL {
        let current =
            report.findings.iter().filter(|found| found.is_current && found.trouble == trouble);
        out.sample(&[("kind", trouble.name())], current.count() as f64);
    }
    out.gauge("ochre_hot_key_estimated_rate", "Uses a second of a hot key, from samples.");
    for key in &report.hot_keys {
        let (database, name) = (format!("db{}", key.database), quote(&key.name));
        out.sample(&[("db", &database), ("key", &name)], key.uses_a_second.round());
    }
    let mut by_prefix = |name, help, figure: fn(&Prefix) -> Option<f64>| {
        out.gauge(name, help);
        for prefix in &report.prefixes {
            out.sample(&[("prefix", &quote(&prefix.name))], figure(prefix));
        }
    };
    by_prefix("ochre_prefix_estimated_keys", "Keys under a prefix, from samples.", |prefix| {
        Some(prefix.tally.keys)
    });
    by_prefix("ochre_prefix_estimated_bytes", "Their memory, from samples.", |prefix| {
        Some(prefix.tally.bytes)
    });
    by_prefix("ochre_prefix_estimated_hit_ratio", "Their hit rate, from samples.", |prefix| {
        prefix.hit_rate
    });
}
