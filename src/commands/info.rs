//! INFO: the server's figures, under the names that Redis's tools read.

use std::fmt::{Display, Write};

use super::diagnostics::memory::Breakdown;
use crate::base::REDIS_VERSION;
use crate::base::{memory, process, slab};
use crate::command;
use crate::engine::{Args, Categories, Client, Engine, Family, Mode, Topic};
use crate::resp::Result;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::DANGEROUS, commands: &[
    command!("info", -1, [LOADING STALE], [], info,
        "[section [section ...]]", "Returns the server's figures, as lines of text in sections.",
        "nondeterministic_output request_policy:all_shards response_policy:special"),
]};

/// A title, whether plain INFO shows it, and what writes it.
type Section = (&'static str, bool, fn(&Engine, &mut Report));

const SECTIONS: &[Section] = &[
    ("Server", true, server),
    ("Clients", true, clients),
    ("Memory", true, memory),
    ("Persistence", true, persistence),
    ("Stats", true, stats),
    ("Replication", true, replication),
    ("CPU", true, cpu),
    ("Modules", true, |_, _| {}),
    ("Commandstats", false, command_stats),
    ("Errorstats", true, error_stats),
    ("Latencystats", false, latency_stats),
    ("Cluster", true, |cx, report| {
        report.field("cluster_enabled", u8::from(cx.config.cluster_enabled))
    }),
    ("Keyspace", true, keyspace),
];

fn info(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.stats.peak_memory = cx.stats.peak_memory.max(memory::used());
    let is_named =
        |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_default) =
        (is_named("all") || is_named("everything"), args.is_empty() || is_named("default"));
    let text =
        text(cx, |title, is_default| wants_all || wants_default && is_default || is_named(title));
    cx.reply.verbatim(b"txt", text.as_bytes());
    Ok(())
}

/// The sections that are wanted, judged by their titles and whether plain INFO shows them.
pub fn text(cx: &Engine, is_wanted: impl Fn(&str, bool) -> bool) -> String {
    let mut report = Report::default();
    for &(title, is_default, write) in SECTIONS {
        if is_wanted(title, is_default) {
            report.heading(title);
            write(cx, &mut report);
        }
    }
    report.0
}

#[derive(Default)]
struct Report(String);

impl Report {
    fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        self.0.extend([gap, "# ", title, "\r\n"]);
    }

    fn field(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").expect("a string takes any text");
    }

    /// By how much `whole` is more than `part`, both ways.
    fn excess(&mut self, name: &str, whole: usize, part: usize) {
        self.field(format_args!("{name}_ratio"), format_args!("{:.2}", whole as f64 / part as f64));
        self.field(format_args!("{name}_bytes"), whole.cast_signed() - part.cast_signed());
    }

    /// A number of bytes, and the same again for people.
    fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human_size(bytes));
    }
}

fn human_size(bytes: usize) -> String {
    match bytes.max(1).ilog2() / 10 {
        power @ 1..=5 => {
            let unit = ['K', 'M', 'G', 'T', 'P'][power as usize - 1];
            format!("{:.2}{unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
        _ => format!("{bytes}B"),
    }
}

/// Replaces what would end a line or a name, and the backslash, which Java reads as an escape.
fn harmless(text: &[u8], also: &[char]) -> String {
    String::from_utf8_lossy(text)
        .replace(|c: char| c.is_control() || c == '\\' || also.contains(&c), "_")
}

fn server(cx: &Engine, report: &mut Report) {
    use std::env::consts::{ARCH, OS};
    let uptime = (cx.db.now() - cx.stats.started_at) / 1000;
    let path = |path: Option<std::path::PathBuf>| {
        harmless(path.unwrap_or_default().as_os_str().as_encoded_bytes(), &[])
    };
    report.field("redis_version", REDIS_VERSION);
    report.field("ochre_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", cx.config.mode());
    report.field("os", format_args!("{OS} {ARCH}"));
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", if cfg!(target_os = "linux") { "epoll" } else { "kqueue" });
    report.field("process_id", std::process::id());
    report.field("process_supervised", cx.config.supervised.in_charge().word());
    report.field("run_id", &cx.run_id);
    report.field("tcp_port", if cx.config.port == 0 { cx.config.tls_port } else { cx.config.port });
    report.field("server_time_usec", cx.unix_micros());
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    report.field("executable", path(std::env::current_exe().ok()));
    report.field("config_file", path(cx.config.file.clone()));
    report.field("io_threads_active", u8::from(cx.config.io_threads > 1));
    for (number, listener) in super::listeners::describe(&cx.config) {
        report.field(format_args!("listener{number}"), harmless(listener.as_bytes(), &[]));
    }
}

fn each_client(cx: &Engine, figure: fn(&Client) -> usize) -> impl Iterator<Item = usize> {
    cx.clients.iter().map(move |(_, client)| figure(client))
}

fn clients(cx: &Engine, report: &mut Report) {
    let largest = |figure| each_client(cx, figure).max().unwrap_or(0);
    let (awaited, awaited_for_any_change) = cx.awaited_keys();
    let count = |mode| cx.clients.iter().filter(|(_, client)| client.mode.intersects(mode)).count();
    report.field("connected_clients", cx.clients.count() - count(Mode::REPLICA | Mode::PEER));
    report.field("cluster_connections", count(Mode::PEER));
    report.field("maxclients", cx.config.maxclients);
    report.field("client_recent_max_input_buffer", largest(|client| client.unprocessed));
    report.field("client_recent_max_output_buffer", largest(|client| client.unsent_len()));
    report.field("blocked_clients", cx.blocked_clients() + cx.paused_clients());
    report.field("tracking_clients", cx.tracking.clients());
    let subscribers = each_client(cx, |client| client.mode.contains(Mode::SUBSCRIBED).into());
    report.field("pubsub_clients", subscribers.sum::<usize>());
    report.field("watching_clients", cx.watching_clients());
    report.field("clients_in_timeout_table", cx.blocked_clients_with_deadline());
    report.field("total_watched_keys", cx.watched_keys());
    report.field("total_blocking_keys", awaited);
    report.field("total_blocking_keys_on_nokey", awaited_for_any_change);
}

fn memory(cx: &Engine, report: &mut Report) {
    let Breakdown { used, peak, resident, clients, overhead } = Breakdown::of(cx);
    let (active, held) = (used + slab::waste(), used + cx.present_waste());
    report.size("used_memory", used);
    if let Some(resident) = resident {
        report.size("used_memory_rss", resident);
        report.excess("mem_fragmentation", resident, used);
        report.excess("rss_overhead", resident, held);
    }
    report.size("used_memory_peak", peak);
    report
        .field("used_memory_peak_perc", format_args!("{:.2}%", 100.0 * used as f64 / peak as f64));
    report.field("used_memory_overhead", overhead);
    report.field("used_memory_startup", cx.stats.startup_memory);
    report.field("used_memory_dataset", used - overhead);
    let grown = used.saturating_sub(cx.stats.startup_memory).max(1);
    let share = 100.0 * (used - overhead) as f64 / grown as f64;
    report.field("used_memory_dataset_perc", format_args!("{share:.2}%"));
    report.field("allocator_allocated", used);
    report.field("allocator_active", active);
    report.field("allocator_resident", held);
    report.excess("allocator_frag", active, used);
    report.excess("allocator_rss", held, active);
    if let Some(total) = process::system_memory() {
        report.size("total_system_memory", total);
    }
    let scripts = crate::script::usage(cx);
    report.size("used_memory_lua", scripts.eval_vm_bytes);
    report.field("used_memory_vm_eval", scripts.eval_vm_bytes);
    report.field("used_memory_vm_functions", scripts.functions_vm_bytes);
    report.size("used_memory_vm_total", scripts.eval_vm_bytes + scripts.functions_vm_bytes);
    report.field("used_memory_scripts_eval", scripts.cache_bytes);
    report.field("used_memory_functions", scripts.library_bytes);
    report.size("used_memory_scripts", scripts.cache_bytes + scripts.library_bytes);
    report.field("number_of_cached_scripts", scripts.cached_scripts);
    report.field("number_of_functions", scripts.functions);
    report.field("number_of_libraries", scripts.libraries);
    report.size("maxmemory", cx.config.maxmemory);
    report.field("maxmemory_policy", cx.config.maxmemory_policy.word());
    if let Some(ceiling) = cx.memory_ceiling() {
        report.size("used_memory_ceiling", ceiling);
    }
    report.field("mem_waste_counted_for_evict", cx.counted_waste());
    report.field("mem_not_counted_for_evict", cx.uncounted_memory());
    report.field("mem_replication_backlog", cx.effects.backlog_footprint());
    report.field("mem_total_replication_buffers", cx.effects.backlog_footprint());
    report.field("mem_clients_normal", clients);
    report.field("mem_allocator", "mimalloc");
    report.field("active_defrag_running", u8::from(cx.is_compacting()));
    report.field("lazyfree_pending_objects", cx.db.garbage_len());
    report.field("lazyfreed_objects", cx.db.stats.lazily_freed);
}

fn persistence(cx: &Engine, report: &mut Report) {
    crate::persist::report(cx, &mut |name, value| report.field(name, value));
}

fn stats(cx: &Engine, report: &mut Report) {
    let (stats, [commands, bytes_in, bytes_out]) = (&cx.stats, cx.stats.rates());
    report.field("total_connections_received", stats.connections);
    report.field("total_commands_processed", stats.total_commands());
    report.field("instantaneous_ops_per_sec", commands as u64);
    report.field("total_net_input_bytes", stats.bytes_in);
    report.field("total_net_output_bytes", stats.bytes_out);
    report.field("instantaneous_input_kbps", format_args!("{:.2}", bytes_in / 1024.0));
    report.field("instantaneous_output_kbps", format_args!("{:.2}", bytes_out / 1024.0));
    report.field("rejected_connections", stats.rejected_connections);
    report.field("expired_subkeys", cx.db.stats.expired_fields);
    report.field("expired_keys", cx.db.stats.expired_keys);
    report.field("evicted_keys", cx.db.stats.evicted_keys);
    report.field("evicted_clients", stats.evicted_clients);
    report.field("evicted_scripts", cx.stats.evicted_scripts);
    let (spell, total) = cx.exceeded_millis();
    report.field("total_eviction_exceeded_time", total);
    report.field("current_eviction_exceeded_time", spell);
    report.field("active_defrag_hits", stats.moved_blocks);
    report.field("keyspace_hits", cx.db.stats.hits.get());
    report.field("keyspace_misses", cx.db.stats.misses.get());
    report.field("pubsub_channels", cx.subscriptions[Topic::Channel].names().len());
    report.field("pubsub_patterns", cx.subscriptions[Topic::Pattern].names().len());
    report.field("pubsubshard_channels", cx.subscriptions[Topic::ShardChannel].names().len());
    report.field("migrate_cached_sockets", cx.outbound.as_ref().map_or(0, |links| links.kept()));
    let (tracked_keys, tracked_items) = cx.tracking.table_size();
    report.field("tracking_total_keys", tracked_keys);
    report.field("tracking_total_items", tracked_items);
    report.field("tracking_total_prefixes", cx.tracking.prefixes().names().len());
    report.field("sync_full", stats.full_syncs);
    report.field("sync_partial_ok", stats.partial_syncs);
    report.field("sync_partial_err", stats.refused_partial_syncs);
    report.field("total_net_repl_input_bytes", stats.replication_bytes_in);
    report.field("total_net_repl_output_bytes", stats.replication_bytes_out);
    report.field("total_error_replies", stats.errors);
    report.field("client_query_buffer_limit_disconnections", stats.input_limit_disconnections);
    report.field("client_output_buffer_limit_disconnections", stats.output_limit_disconnections);
    for (reason, count) in
        ["auth", "cmd", "key", "channel", "tls_cert"].iter().zip(stats.access_denied)
    {
        report.field(format!("acl_access_denied_{reason}"), count);
    }
}

fn replication(cx: &Engine, report: &mut Report) {
    crate::replication::report(cx, &mut |name, value| report.field(name, value));
}

fn cpu(_: &Engine, report: &mut Report) {
    let (system, user) = process::cpu_time();
    report.field("used_cpu_sys", format_args!("{:.6}", system.as_secs_f64()));
    report.field("used_cpu_user", format_args!("{:.6}", user.as_secs_f64()));
}

fn command_stats(cx: &Engine, report: &mut Report) {
    for (row, stats) in cx.table.rows().iter().zip(&cx.stats.commands) {
        let (calls, rejected, failed) = (stats.calls, stats.rejected, stats.failed);
        if calls + rejected + failed > 0 {
            let (micros, each) =
                (stats.nanos / 1000, stats.nanos as f64 / 1000.0 / calls.max(1) as f64);
            report.field(
                format_args!("cmdstat_{}", row.command.name),
                format_args!("calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
    }
}

fn error_stats(cx: &Engine, report: &mut Report) {
    for (code, count) in &cx.stats.errors_by_code {
        report.field(
            format_args!("errorstat_{}", harmless(code, &['#', ':'])),
            format_args!("count={count}"),
        );
    }
}

fn latency_stats(cx: &Engine, report: &mut Report) {
    let percentiles = &cx.config.latency_tracking_info_percentiles;
    for (row, stats) in cx.table.rows().iter().zip(&cx.stats.commands) {
        if cx.config.latency_tracking && !stats.times.is_empty() && !percentiles.is_empty() {
            let figure = |&percent| {
                format!("p{percent}={:.3}", stats.times.percentile(percent) as f64 / 1000.0)
            };
            report.field(
                format_args!("latency_percentiles_usec_{}", row.command.name),
                percentiles.iter().map(figure).collect::<Vec<_>>().join(","),
            );
        }
    }
}

fn keyspace(cx: &Engine, report: &mut Report) {
    for (index, database) in cx.db.databases().iter().enumerate() {
        if let keys @ 1.. = database.entries().len() {
            let (expiring, ttl) = (database.expiring(), database.average_ttl(cx.db.now()));
            let timed = database.timed_hashes();
            report.field(
                format_args!("db{index}"),
                format_args!("keys={keys},expires={expiring},avg_ttl={ttl},subexpiry={timed}"),
            );
        }
    }
}
