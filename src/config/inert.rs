//! Directives of Redis and Valkey that do nothing in Ochre: those that have no meaning here, and
//! those that ask for something it cannot give.
//!
//! To make one work, delete its row here and add one to `settings.rs`.

use super::kinds::{Integer, Kind, Memory, YesNo, not_one_of};
use super::settings::{INT_MAX, LONG_MAX};
use super::{Change, Config, Layout, Setting, Support};

/// What a valid value looks like.
#[derive(Clone, Copy)]
enum Form {
    Flag,
    Number(i128, i128),
    Size(i128),
    Word(&'static str),
    Text,
    Words,
}

use Form::{Flag, Number, Size, Text, Word, Words};

const COUNT: Form = Number(0, INT_MAX);
const POSITIVE: Form = Number(1, INT_MAX);
const LONG: Form = Number(0, LONG_MAX);
const LONG_OR_OFF: Form = Number(-1, LONG_MAX);
const PORT: Form = Number(0, 65535);

impl Form {
    /// The value as CONFIG GET shows it.
    fn normalise(self, text: &[u8]) -> Result<Vec<u8>, String> {
        fn reprint<T: Default>(kind: impl Kind<T>, text: &[u8]) -> Result<Vec<u8>, String> {
            Ok(kind.print(&kind.parse(text, &T::default())?))
        }
        match self {
            Flag => reprint(YesNo, text),
            Number(least, most) => reprint::<i64>(Integer(least, most), text),
            Size(least) => reprint(Memory(least, LONG_MAX), text),
            Word(choices) => {
                let choices: Vec<_> = choices.split(' ').collect();
                let found = choices.iter().find(|word| text.eq_ignore_ascii_case(word.as_bytes()));
                found.map(|&word| word.into()).ok_or_else(|| not_one_of(&choices))
            }
            Text | Words => Ok(text.to_vec()),
        }
    }
}

/// Only a value other than the default is kept, so that equal settings make equal `Config`s.
fn keep(
    config: &mut Config,
    (name, default, support): (&'static str, &str, Support),
    value: Vec<u8>,
) -> Result<(), String> {
    match support {
        _ if value == default.as_bytes() => _ = config.inert.remove(name),
        Support::Refused(reason) => return Err(reason.into()),
        _ => _ = config.inert.insert(name, value),
    }
    Ok(())
}

/// Each group is `Class("reason") { rows }`, and each row is
/// `"name" | "alias" = "default", form, change;`, with `, hidden` if no pattern is to list it.
macro_rules! inert {
    (@hidden) => { false };
    (@hidden hidden) => { true };
    ($($class:ident($reason:literal) {$(
        $name:literal $(| $alias:literal)* = $default:literal, $form:expr, $change:ident
        $(, $hidden:ident)?;
    )*})*) => {
        pub(super) static INERT: &[Setting] = &[$($(Setting {
            names: &[$name $(, $alias)*],
            change: Change::$change,
            support: Support::$class($reason),
            is_hidden: inert!(@hidden $($hidden)?),
            section: "",
            doc: $reason,
            layout: if matches!($form, Words) { Layout::Words } else { Layout::OneWord },
            get: |config| config.inert.get($name).cloned().unwrap_or_else(|| $default.into()),
            set: |config, text| {
                keep(config, ($name, $default, Support::$class($reason)), $form.normalise(text)?)
            },
        },)*)*];
    };
}

/// Directives that are not settings, and have no harmless value.
pub const REFUSED_DIRECTIVES: &[(&str, &str)] = &[
    ("loadmodule", "Ochre loads no modules; Bloom filters are built in"),
    ("sentinel", "Ochre is not a Sentinel"),
];

inert! {
    Refused("A node of a cluster has one database") {
        "cluster-databases" = "1", POSITIVE, Live;
    }
    Refused("Clients and nodes are given the same address, that of cluster-announce-ip and its port") {
        "cluster-announce-client-ipv4" = "", Text, Live;
        "cluster-announce-client-ipv6" = "", Text, Live;
        "cluster-announce-client-port" = "0", PORT, Live;
        "cluster-announce-client-tls-port" = "0", PORT, Live;
    }
    Refused("Ochre cannot suspend expiry and eviction for an import") {
        "import-mode" = "no", Flag, Live;
    }
    Refused("Ochre serves neither RDMA nor Gopher") {
        "rdma-port" = "0", PORT, Live;
        "gopher-enabled" = "no", Flag, Live, hidden;
    }
    Refused("Ochre leaves the marking and routing of its packets to the system") {
        "socket-mark-id" = "0", Number(0, u32::MAX as i128), AtStartup;
        "bind-source-addr" = "", Text, Live;
    }
    Refused("Ochre does not watch its TLS files; CONFIG SET of one reads them again") {
        "tls-auto-reload-interval" = "0", COUNT, Live;
    }
    Refused("Ochre's Lua sandbox cannot be loosened") {
        "lua-enable-deprecated-api" | "lua-enable-insecure-api" = "no", Flag, AtStartup, hidden;
    }

    Meaningless("Ochre paces expiry, table resizing and its other upkeep by itself") {
        "hz" = "10", COUNT, Live;
        "dynamic-hz" = "yes", Flag, Live;
        "active-expire-effort" = "1", Number(1, 10), Live;
        "activerehashing" = "yes", Flag, Live;
        "lazyexpire-nested-arbitrary-keys" = "yes", Flag, Live, hidden;
        "max-new-connections-per-cycle" = "10", Number(1, 1000), Live;
        "max-new-tls-connections-per-cycle" = "1", Number(1, 1000), Live;
        "loading-process-events-interval-bytes" = "524288", Number(1024, INT_MAX), Live, hidden;
    }
    Meaningless("Big values are always freed a slice at a time") {
        "lazyfree-lazy-eviction" = "no", Flag, Live;
        "lazyfree-lazy-expire" = "no", Flag, Live;
        "lazyfree-lazy-server-del" = "no", Flag, Live;
        "lazyfree-lazy-user-del" = "no", Flag, Live;
        "lazyfree-lazy-user-flush" = "no", Flag, Live;
        "replica-lazy-flush" | "slave-lazy-flush" = "no", Flag, Live;
    }
    Meaningless("Sparse pages are always compacted, at a pace that follows the waste") {
        "activedefrag" = "no", Flag, Live;
        "active-defrag-ignore-bytes" = "104857600", Size(1), Live;
        "active-defrag-threshold-lower" = "10", Number(0, 1000), Live;
        "active-defrag-threshold-upper" = "100", Number(0, 1000), Live;
        "active-defrag-cycle-min" = "1", Number(1, 99), Live;
        "active-defrag-cycle-max" = "25", Number(1, 99), Live;
        "active-defrag-cycle-us" = "500", Number(0, 100_000), Live, hidden;
        "active-defrag-max-scan-fields" = "1000", Number(1, LONG_MAX), Live;
    }
    Meaningless("Ochre uses no jemalloc, and does not fork to save") {
        "jemalloc-bg-thread" = "yes", Flag, Live;
        "disable-thp" = "yes", Flag, AtStartup;
    }
    Meaningless("The log's base is always an RDB file, which is smaller and loads faster") {
        "aof-use-rdb-preamble" = "yes", Flag, Live;
    }
    Meaningless("Only half a command is ever cut from the log; damage always stops the start") {
        "aof-load-corrupt-tail-max-size" = "0", LONG, Live;
    }
    Meaningless("Lists are never compressed, so they may take more memory than in Redis") {
        "list-compress-depth" = "0", COUNT, Live;
    }
    Meaningless("I/O threads always read and always work, in batches of their own size") {
        "io-threads-do-reads" = "no", Flag, AtStartup, hidden;
        "io-threads-always-active" = "no", Flag, Live, hidden;
        "events-per-io-thread" = "2", COUNT, Live, hidden;
        "min-io-threads-avoid-copy-reply" = "7", COUNT, Live, hidden;
        "min-string-size-avoid-copy-reply" = "16384", COUNT, Live, hidden;
        "min-string-size-avoid-copy-reply-threaded" = "65536", COUNT, Live, hidden;
        "lookahead" = "16", POSITIVE, Live;
        "prefetch-batch-max-size" = "16", Number(0, 128), Live, hidden;
    }
    Meaningless("Background threads run on the processors of server-cpulist") {
        "bio-cpulist" | "bio_cpulist" = "", Text, AtStartup;
        "bgsave-cpulist" | "bgsave_cpulist" = "", Text, AtStartup;
        "aof-rewrite-cpulist" | "aof_rewrite_cpulist" = "", Text, AtStartup;
    }
    Meaningless("Ochre prints no logo and none of Redis's warnings, and keeps its process title") {
        "always-show-logo" = "no", Flag, AtStartup;
        "ignore-warnings" = "", Words, Live;
        "set-proc-title" = "yes", Flag, AtStartup;
        "proc-title-template" = "{title} {listen-addr} {server-mode}", Text, Live;
    }
    Meaningless("A crash always logs its cause and place, and nothing more") {
        "crash-log-enabled" = "yes", Flag, Live;
        "crash-memcheck-enabled" = "yes", Flag, Live;
        "use-exit-on-panic" = "no", Flag, Live, hidden;
        "watchdog-period" = "0", COUNT, Live, hidden;
    }
    Meaningless("Every payload and file is always checked in full, its version included") {
        "sanitize-dump-payload" = "no", Word("no yes clients"), Live;
        "rdb-version-check" = "strict", Word("strict relaxed"), Live;
    }
    Meaningless("Text is always compared byte by byte, as in the C locale") {
        "locale-collate" = "", Text, Live;
    }
    Meaningless("The hash seed is always random, so a SCAN cursor holds for one run of one server") {
        "hash-seed" = "", Text, Live;
    }
    Meaningless("Ochre always presents itself as Redis") {
        "extended-redis-compatibility" = "no", Flag, Live;
    }
    Meaningless("Ochre listens on plain TCP, which Multipath TCP falls back to, and not on RDMA") {
        "mptcp" = "no", Flag, Live;
        "rdma-bind" = "", Words, Live;
        "rdma-completion-vector" = "-1", Number(-1, 1024), Live;
        "rdma-rx-size" = "1048576", Size(1), Live;
    }
    Meaningless("TLS keys are agreed on elliptic curves, which need no parameters") {
        "tls-dh-params-file" = "", Text, Live;
    }
    Meaningless("Ochre lacks the commands and reports that these tune") {
        "enable-module-command" = "no", Word("no yes local"), AtStartup;
        "array-slice-size" = "4096", Number(256, 65536), Live;
        "array-sparse-kmax" = "10", Number(0, 256), Live;
        "array-sparse-kmin" = "5", Number(0, 256), Live;
        "stream-idmp-duration" = "100", Number(1, 86400), Live;
        "stream-idmp-maxsize" = "100", Number(1, 10000), Live;
        "vset-force-single-threaded-execution" = "no", Flag, Live;
        "key-memory-histograms" = "no", Flag, Live;
        "commandlog-large-reply-max-len" = "128", LONG, Live;
        "commandlog-large-request-max-len" = "128", LONG, Live;
        "commandlog-reply-larger-than" = "1048576", LONG_OR_OFF, Live;
        "commandlog-request-larger-than" = "1048576", LONG_OR_OFF, Live;
    }
    Meaningless("Redis itself no longer reads these, or has them only for its own tests") {
        "list-max-ziplist-entries" = "512", LONG, Live, hidden;
        "list-max-ziplist-value" = "64", Size(0), Live, hidden;
        "lua-replicate-commands" = "yes", Flag, Live, hidden;
        "key-load-delay" = "0", Number(-INT_MAX - 1, INT_MAX), Live, hidden;
        "rdb-key-save-delay" = "0", Number(-INT_MAX - 1, INT_MAX), Live, hidden;
        "aof-disable-auto-gc" = "no", Flag, Live, hidden;
        "debug-context" = "", Text, Live, hidden;
        "enable-debug-assert" = "no", Flag, AtStartup, hidden;
    }
    Meaningless("A full sync always shares the one plain connection of its replica") {
        "dual-channel-replication-enabled" = "no", Flag, Live;
        "repl-rdb-channel" = "yes", Flag, Live, hidden;
        "replica-full-sync-buffer-limit" = "0", Size(0), Live;
        "repl-mptcp" = "no", Flag, Live;
    }
    Meaningless("A full sync leaves no file behind") {
        "rdb-del-sync-files" = "no", Flag, Live;
    }
    Meaningless("A command that a replica cannot apply always stops its link") {
        "propagation-error-behavior" = "ignore", Word("ignore panic panic-on-replicas"), Live;
    }
    Meaningless("Ochre tells clients of no zone") {
        "availability-zone" = "", Text, Live;
    }
    Meaningless("There is no cluster bus and no gossip: the map is kept in etcd") {
        "cluster-port" = "0", PORT, AtStartup;
        "cluster-announce-bus-port" = "0", PORT, Live;
        "cluster-blacklist-ttl" = "60", LONG, Live;
        "cluster-config-save-behavior" = "sync", Word("sync best-effort"), Live;
        "cluster-link-sendbuf-limit" = "0", Size(0), Live;
        "cluster-message-gossip-perc" = "10", Number(1, 100), Live, hidden;
        "cluster-ping-interval" = "0", LONG, Live, hidden;
    }
    Meaningless("A replica never moves to another shard by itself") {
        "cluster-allow-replica-migration" = "yes", Flag, Live;
        "cluster-migration-barrier" = "1", COUNT, Live;
    }
    Meaningless("Slots move key by key, with MIGRATE, and never as a whole") {
        "cluster-slot-migration-handoff-max-lag-bytes" = "1048576", Size(0), Live;
        "cluster-slot-migration-log-max-len" = "1000", LONG, Live;
        "cluster-slot-migration-max-archived-tasks" = "32", POSITIVE, Live, hidden;
        "cluster-slot-migration-sync-buffer-drain-timeout" = "60000", LONG, Live, hidden;
        "cluster-slot-migration-write-pause-timeout" = "10000", LONG, Live;
        "slot-migration-max-failover-repl-bytes" = "0", LONG_OR_OFF, Live;
    }
    Meaningless("Ochre keeps no statistics of slots, or of commands that span them") {
        "cluster-compatibility-sample-ratio" = "0", Number(0, 100), Live;
        "cluster-slot-stats-enabled" = "no", Words, Live;
    }
}
