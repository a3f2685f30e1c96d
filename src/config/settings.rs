//! The table of settings. A new one is a row here, from which docs/configuration.md is made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::cluster::{
    ANY_TEXT, CLUSTER_NAME, EndpointType, FILE_NAME, HOSTNAME, IP_OR_HOSTNAME, NODE_NAME, Urls,
};
use super::connections::{Allowance, ClientCertificates, FileMode, MemoryOrShare, UserField};
use super::event_classes::{ClassLetters, EventClasses};
use super::kinds::{
    Access, Bytes, Directory, EvictionPolicy, FilePath, Fsync, Integer, Kind, LogLevel, Memory,
    NewChannels, OneOf, Percentiles, Words, YesNo,
};
use super::output_limits::{LimitsByClass, OutputLimits};
use super::persistence::{PlainName, SaveRule, SaveRules, StopOptions, StopWords};
use super::process::{
    Facility, LogFormat, OomAdjustment, OomScores, Processors, Supervisor, TimestampFormat,
};
use super::replication::{DisklessLoad, HostAndPort, Primary};
use super::{Change, Layout, Rename, Setting, Support, UserLine};

pub(super) const INT_MAX: i128 = i32::MAX as i128;
pub(super) const LONG_MAX: i128 = i64::MAX as i128;
const MB: usize = 1 << 20;
const GB: usize = 1 << 30;

/// Under each `["Section"]`, a row is a one-line doc, then
/// `"name" | "alias" => field: Type = default, kind, change;`.
macro_rules! settings {
    ($([$section:literal] $(
        #[doc = $doc:literal]
        $($name:literal)|+ => $field:ident: $type:ty = $default:expr, $kind:expr, $change:ident;
    )*)*) => {
        /// The value of every setting.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Config {
            /// The absolute path of the redis.conf that the server was started with.
            pub file: Option<PathBuf>,
            /// Where that file's relative paths start from, until it sets `dir`.
            pub started_in: PathBuf,
            /// Whether a directive gave `appendonly` its value at the start.
            pub has_appendonly_line: bool,
            /// The `rename-command` directives, in order.
            pub renames: Vec<Rename>,
            /// The `user` directives that the server was started with.
            pub users: Vec<UserLine>,
            /// The settings that have no meaning in Ochre, where they are not at their defaults.
            pub inert: BTreeMap<&'static str, Vec<u8>>,
            $($(#[doc = $doc] pub $field: $type,)*)*
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    file: None,
                    started_in: std::env::current_dir().unwrap_or_default(),
                    has_appendonly_line: false,
                    renames: Vec::new(),
                    users: Vec::new(),
                    inert: BTreeMap::new(),
                    $($($field: $default,)*)*
                }
            }
        }

        /// Every setting that works.
        pub static SETTINGS: &[Setting] = &[$($(Setting {
            names: &[$($name),+],
            change: Change::$change,
            support: Support::Works,
            is_hidden: false,
            section: $section,
            doc: $doc,
            layout: layout::<$type, _>(&$kind),
            get: |config| $kind.print(&config.$field),
            set: |config, text| {
                config.$field = $kind.parse(text, &config.$field)?;
                Ok(())
            },
        },)*)*];
    };
}

const fn layout<T, K: Kind<T>>(_: &K) -> Layout {
    K::LAYOUT
}

settings! {
    ["Connections"]
    /// Addresses to listen on; one that starts with "-" is skipped if unavailable.
    "bind" => bind: Vec<String> = vec!["*".into(), "-::*".into()], Words, Live;
    /// TCP port to listen on; 0 for none.
    "port" => port: u16 = 6379, Integer(0, 65535), Live;
    /// Path of a Unix socket to listen on; empty for none.
    "unixsocket" => unixsocket: PathBuf = PathBuf::new(), FilePath, AtStartup;
    /// Permissions of the Unix socket, in octal; 0 leaves them to the umask.
    "unixsocketperm" => unixsocketperm: u32 = 0, FileMode, AtStartup;
    /// Group of the Unix socket, by name; empty for the process's own.
    "unixsocketgroup" => unixsocketgroup: Vec<u8> = Vec::new(), Bytes, AtStartup;
    /// Connections that may wait to be accepted.
    "tcp-backlog" => tcp_backlog: i32 = 511, Integer(0, INT_MAX), AtStartup;
    /// Seconds of silence before a new connection's peer is probed; 0 for never.
    "tcp-keepalive" => tcp_keepalive: u64 = 300, Integer(0, INT_MAX), Live;
    /// Seconds before an idle client is disconnected; 0 for never.
    "timeout" => timeout: u64 = 0, Integer(0, INT_MAX), Live;
    /// Threads that serve clients, counting the one that runs commands; the others read and write.
    "io-threads" => io_threads: usize = 1, Integer(1, 256), AtStartup;
    /// Most clients connected at once.
    "maxclients" => maxclients: usize = 10_000, Integer(1, u32::MAX as i128), Live;

    ["Console"]
    /// Port of the console and of /metrics; 0 for none.
    "http-port" => http_port: u16 = 0, Integer(0, 65535), OwnAtStartup;
    /// Addresses that the console listens on.
    "http-bind" => http_bind: Vec<String> = vec!["127.0.0.1".into()], Words, OwnAtStartup;
    /// Host names by which the console is reached, besides localhost and IP addresses.
    "http-hosts" => http_hosts: Vec<String> = Vec::new(), Words, OwnAtStartup;

    ["Access"]
    /// Serve only loopback clients while no password is set.
    "protected-mode" => protected_mode: bool = true, YesNo, Live;
    /// Password of the default user; empty for none.
    "requirepass" => requirepass: Vec<u8> = Vec::new(), Bytes, Live;
    /// File that holds the users; empty for none.
    "aclfile" => aclfile: PathBuf = PathBuf::new(), FilePath, AtStartup;
    /// Channels that a new user starts with: allchannels or resetchannels.
    "acl-pubsub-default" => acl_pubsub_default: NewChannels = NewChannels::None, OneOf, Live;
    /// Entries kept in the log of refused commands.
    "acllog-max-len" => acllog_max_len: usize = 128, Integer(0, LONG_MAX), Live;
    /// Who may run DEBUG: no, yes or local.
    "enable-debug-command" => enable_debug_command: Access = Access::No, OneOf, AtStartup;
    /// Who may change protected settings such as dir: no, yes or local.
    "enable-protected-configs" => enable_protected_configs: Access = Access::No, OneOf, AtStartup;

    ["TLS"]
    /// Port to listen on for TLS; 0 for none.
    "tls-port" => tls_port: u16 = 0, Integer(0, 65535), Live;
    /// PEM file with the server's certificate, then any intermediate ones.
    "tls-cert-file" => tls_cert_file: PathBuf = PathBuf::new(), FilePath, Live;
    /// PEM file with the server's private key.
    "tls-key-file" => tls_key_file: PathBuf = PathBuf::new(), FilePath, Live;
    /// Passphrase of tls-key-file, if that is encrypted.
    "tls-key-file-pass" => tls_key_file_pass: Vec<u8> = Vec::new(), Bytes, Live;
    /// PEM file with the authorities that may sign clients' certificates.
    "tls-ca-cert-file" => tls_ca_cert_file: PathBuf = PathBuf::new(), FilePath, Live;
    /// Folder of such authorities, prepared by `openssl rehash`.
    "tls-ca-cert-dir" => tls_ca_cert_dir: PathBuf = PathBuf::new(), FilePath, Live;
    /// Whether a TLS client must show a certificate: yes, no or optional.
    "tls-auth-clients"
        => tls_auth_clients: ClientCertificates = ClientCertificates::Yes, OneOf, Live;
    /// CN logs a client in as the user that its certificate's common name names; off does not.
    "tls-auth-clients-user" => tls_auth_clients_user: UserField = UserField::Off, OneOf, Live;
    /// TLS versions to offer, of TLSv1.2 and TLSv1.3; empty for both.
    "tls-protocols" => tls_protocols: Vec<String> = Vec::new(), Words, Live;
    /// Ciphers for TLS 1.2, as an OpenSSL cipher list; empty for all that Ochre has.
    "tls-ciphers" => tls_ciphers: Vec<u8> = Vec::new(), Bytes, Live;
    /// Cipher suites for TLS 1.3, joined by colons; empty for all that Ochre has.
    "tls-ciphersuites" => tls_ciphersuites: Vec<u8> = Vec::new(), Bytes, Live;
    /// Whether the server's order of ciphers counts, and not the client's.
    "tls-prefer-server-ciphers" => tls_prefer_server_ciphers: bool = false, YesNo, Live;
    /// Whether MIGRATE, and the nodes of a cluster among themselves, use TLS.
    "tls-cluster" => tls_cluster: bool = false, YesNo, Live;
    /// Whether clients may resume TLS sessions.
    "tls-session-caching" => tls_session_caching: bool = true, YesNo, Live;
    /// Most TLS sessions kept for resuming; 0 for the default, and at most 1048576.
    "tls-session-cache-size" => tls_session_cache_size: usize = 20_480, Integer(0, INT_MAX), Live;
    /// Seconds for which a TLS session can be resumed.
    "tls-session-cache-timeout" => tls_session_cache_timeout: u64 = 300, Integer(0, INT_MAX), Live;

    ["The log"]
    /// Least important messages to log: debug, verbose, notice, warning or nothing.
    "loglevel" => loglevel: LogLevel = LogLevel::Notice, OneOf, Live;
    /// File to append the log to; empty for standard output.
    "logfile" => logfile: PathBuf = PathBuf::new(), FilePath, AtStartup;
    /// Form of a log line: legacy (Redis's), logfmt or json.
    "log-format" => log_format: LogFormat = LogFormat::Legacy, OneOf, Live;
    /// Form of the time in a log line: legacy (Redis's), iso8601 or milliseconds.
    "log-timestamp-format"
        => log_timestamp_format: TimestampFormat = TimestampFormat::Legacy, OneOf, Live;
    /// Whether a failure to load leaves out the key: the only data that Ochre logs unasked.
    "hide-user-data-from-log" => hide_user_data_from_log: bool = false, YesNo, Live;
    /// Whether to send the log to syslog as well.
    "syslog-enabled" => syslog_enabled: bool = false, YesNo, AtStartup;
    /// Name that syslog shows.
    "syslog-ident" => syslog_ident: Vec<u8> = b"redis".into(), Bytes, AtStartup;
    /// Facility for syslog: user, or local0 to local7.
    "syslog-facility" => syslog_facility: Facility = Facility::Local0, OneOf, AtStartup;

    ["The process"]
    /// Number of databases. A node of a cluster has one.
    "databases" => databases: usize = 16, Integer(1, 1 << 20), AtStartup;
    /// Whether to go into the background once ready. Ignored under a supervisor.
    "daemonize" => daemonize: bool = false, YesNo, AtStartup;
    /// File that holds the process id while the server runs; empty for none.
    "pidfile" => pidfile: PathBuf = PathBuf::new(), FilePath, AtStartup;
    /// Supervisor to report to: no, systemd, upstart, or auto for whichever started the server.
    "supervised" => supervised: Supervisor = Supervisor::No, OneOf, AtStartup;
    /// Processors that all threads keep to, as in 0,2-3 or 0-7:2; empty for any. Linux only.
    "server-cpulist" | "server_cpulist"
        => server_cpulist: Vec<usize> = Vec::new(), Processors, AtStartup;
    /// How to change the process's rank for Linux's OOM killer: no, relative (or yes) or absolute.
    "oom-score-adj" => oom_score_adj: OomAdjustment = OomAdjustment::No, OneOf, Live;
    /// Three scores for oom-score-adj, of which only the first, for a primary, is used.
    "oom-score-adj-values" => oom_score_adj_values: [i32; 3] = [0, 200, 800], OomScores, Live;
    /// Folder for the data, and from which relative paths start.
    "dir" => dir: PathBuf = std::env::current_dir().unwrap_or_default(), Directory, Protected;

    ["Memory and limits"]
    /// Largest single argument, and largest string value; more than 4000mb counts as that.
    "proto-max-bulk-len"
        => proto_max_bulk_len: usize = 512 * MB, Memory(MB as i128, LONG_MAX), Live;
    /// Most unprocessed input from one client.
    "client-query-buffer-limit"
        => client_query_buffer_limit: usize = GB, Memory(MB as i128, LONG_MAX), Live;
    /// Most unsent output for one client: class, hard limit, soft limit, soft seconds.
    "client-output-buffer-limit"
        => client_output_buffer_limit: OutputLimits = OutputLimits::default(), LimitsByClass, Live;
    /// Most memory for all clients together: auto, bytes, or a percentage; 0 for no limit.
    "maxmemory-clients" => maxmemory_clients: Allowance = Allowance::Auto, MemoryOrShare, Live;
    /// Memory in use above which keys are evicted or writes refused; 0 for no limit.
    "maxmemory" => maxmemory: usize = 0, Memory(0, u64::MAX as i128), Live;
    /// Which keys are evicted at maxmemory, if any: see docs/memory.md.
    "maxmemory-policy"
        => maxmemory_policy: EvictionPolicy = EvictionPolicy::NoEviction, OneOf, Live;
    /// Keys compared for each one that is evicted.
    "maxmemory-samples" => maxmemory_samples: usize = 5, Integer(1, 64), Live;
    /// How long eviction may keep clients waiting, from 0 to 100 for as long as it takes.
    "maxmemory-eviction-tenacity" => maxmemory_eviction_tenacity: i32 = 10, Integer(0, 100), Live;
    /// How much harder each step of a key's LFU counter is to reach than the last.
    "lfu-log-factor" => lfu_log_factor: u64 = 10, Integer(0, INT_MAX), Live;
    /// Minutes without use for which a key's LFU counter falls by one; 0 for never.
    "lfu-decay-time" => lfu_decay_time: i64 = 1, Integer(0, INT_MAX), Live;

    ["Scripts"]
    /// Milliseconds a script may run before other clients are told BUSY.
    "busy-reply-threshold" | "lua-time-limit"
        => busy_reply_threshold: u64 = 5000, Integer(0, LONG_MAX), Live;
    /// Most memory that scripts may use: auto, bytes, or a percentage; under 1mb counts as that.
    "script-memory-limit"
        => script_memory_limit: Allowance = Allowance::Auto, MemoryOrShare, Live;

    ["Small collections"]
    /// Most fields in a packed hash.
    "hash-max-listpack-entries" | "hash-max-ziplist-entries"
        => hash_max_listpack_entries: usize = 512, Integer(0, LONG_MAX), Live;
    /// Longest field or value in a packed hash.
    "hash-max-listpack-value" | "hash-max-ziplist-value"
        => hash_max_listpack_value: usize = 64, Memory(0, LONG_MAX), Live;
    /// Most members in a packed set of integers.
    "set-max-intset-entries" => set_max_intset_entries: usize = 512, Integer(0, LONG_MAX), Live;
    /// Most members in any other packed set.
    "set-max-listpack-entries" => set_max_listpack_entries: usize = 128, Integer(0, LONG_MAX), Live;
    /// Longest member in a packed set.
    "set-max-listpack-value" => set_max_listpack_value: usize = 64, Integer(0, LONG_MAX), Live;
    /// Most members in a packed sorted set.
    "zset-max-listpack-entries" | "zset-max-ziplist-entries"
        => zset_max_listpack_entries: usize = 128, Integer(0, LONG_MAX), Live;
    /// Longest member in a packed sorted set.
    "zset-max-listpack-value" | "zset-max-ziplist-value"
        => zset_max_listpack_value: usize = 64, Memory(0, LONG_MAX), Live;
    /// Most elements in one chunk of a list, or -1 to -5 for 4, 8, 16, 32 or 64 kB.
    "list-max-listpack-size" | "list-max-ziplist-size"
        => list_max_listpack_size: i64 = -2, Integer(-INT_MAX - 1, INT_MAX), Live;
    /// Most bytes in one chunk of a stream; 0 for no limit.
    "stream-node-max-bytes" => stream_node_max_bytes: usize = 4096, Memory(0, LONG_MAX), Live;
    /// Most entries in one chunk of a stream; 0 for no limit.
    "stream-node-max-entries" => stream_node_max_entries: usize = 100, Integer(0, LONG_MAX), Live;
    /// Longest HyperLogLog in the sparse form.
    "hll-sparse-max-bytes" => hll_sparse_max_bytes: usize = 3000, Memory(0, LONG_MAX), Live;

    ["Notifications and tracking"]
    /// Which keyspace events are published, as the letters in docs/events.md; empty for none.
    "notify-keyspace-events"
        => notify_keyspace_events: EventClasses = EventClasses::empty(), ClassLetters, Live;
    /// Most keys remembered for client-side caches; 0 for no limit.
    "tracking-table-max-keys"
        => tracking_table_max_keys: usize = 1_000_000, Integer(0, LONG_MAX), Live;

    ["Slow log and latency"]
    /// Microseconds a command must take to enter the slow log; -1 turns the log off.
    "slowlog-log-slower-than" | "commandlog-execution-slower-than"
        => slowlog_log_slower_than: i64 = 10_000, Integer(-1, LONG_MAX), Live;
    /// Entries kept in the slow log.
    "slowlog-max-len" | "commandlog-slow-execution-max-len"
        => slowlog_max_len: usize = 128, Integer(0, LONG_MAX), Live;
    /// Most words of a command that the slow log keeps.
    "slowlog-entry-max-argc" => slowlog_entry_max_argc: usize = 32, Integer(2, INT_MAX), Live;
    /// Most bytes of each word that the slow log keeps.
    "slowlog-entry-max-string-len"
        => slowlog_entry_max_string_len: usize = 128, Integer(1, LONG_MAX), Live;

    /// Milliseconds from which a delay is recorded for LATENCY; 0 turns the monitor off.
    "latency-monitor-threshold" => latency_monitor_threshold: u64 = 0, Integer(0, LONG_MAX), Live;
    /// Whether to keep a histogram of each command's times.
    "latency-tracking" => latency_tracking: bool = true, YesNo, Live;
    /// The percentiles that INFO latencystats shows.
    "latency-tracking-info-percentiles"
        => latency_tracking_info_percentiles: Vec<f64> = vec![50.0, 99.0, 99.9], Percentiles, Live;

    ["Persistence"]
    /// Whether snapshots compress strings of 128 bytes to 1 MB.
    "rdbcompression" => rdbcompression: bool = true, YesNo, Live;
    /// Whether snapshots end with a checksum.
    "rdbchecksum" => rdbchecksum: bool = true, YesNo, AtStartup;

    /// When to write a snapshot, as pairs of seconds and changes; "" for never.
    "save" => save: Vec<SaveRule> = SaveRule::DEFAULTS.into(), SaveRules, Live;
    /// The snapshot's name in dir.
    "dbfilename"
        => dbfilename: String = "dump.rdb".into(), PlainName("dbfilename", "filename"), Protected;
    /// Whether writes are refused while there are save rules and the last snapshot failed.
    "stop-writes-on-bgsave-error" => stop_writes_on_bgsave_error: bool = true, YesNo, Live;
    /// Whether a snapshot is synced every few megabytes while it is written.
    "rdb-save-incremental-fsync" => rdb_save_incremental_fsync: bool = true, YesNo, Live;
    /// SHUTDOWN's options for SIGTERM: default, or any of save, nosave, now and force.
    "shutdown-on-sigterm" => shutdown_on_sigterm: StopOptions = StopOptions::empty(), StopWords, Live;
    /// SHUTDOWN's options for SIGINT.
    "shutdown-on-sigint" => shutdown_on_sigint: StopOptions = StopOptions::empty(), StopWords, Live;

    /// Whether to log every write; if it is not given, yes unless save is "".
    "appendonly" => appendonly: bool = true, YesNo, Live;
    /// When the log is synced to the disk: everysec, always or no.
    "appendfsync" => appendfsync: Fsync = Fsync::EverySecond, OneOf, Live;
    /// The name of the log's folder in dir.
    "appenddirname" => appenddirname: String
        = "appendonlydir".into(), PlainName("appenddirname", "dirname"), AtStartup;
    /// What the names of the log's files start with.
    "appendfilename" => appendfilename: String
        = "appendonly.aof".into(), PlainName("appendfilename", "filename"), AtStartup;
    /// Whether the log goes unsynced while a snapshot is written.
    "no-appendfsync-on-rewrite" => no_appendfsync_on_rewrite: bool = false, YesNo, Live;
    /// Growth of the log since its last rewrite, in percent, that starts the next; 0 for never.
    "auto-aof-rewrite-percentage"
        => auto_aof_rewrite_percentage: u64 = 100, Integer(0, INT_MAX), Live;
    /// Size below which the log is not rewritten by itself.
    "auto-aof-rewrite-min-size"
        => auto_aof_rewrite_min_size: usize = 64 * MB, Memory(0, LONG_MAX), Live;
    /// Whether the log's new base is synced every few megabytes while it is written.
    "aof-rewrite-incremental-fsync" => aof_rewrite_incremental_fsync: bool = true, YesNo, Live;
    /// Whether a log that ends in half a command is cut back, rather than refused.
    "aof-load-truncated" => aof_load_truncated: bool = true, YesNo, Live;
    /// Whether the log notes the time, for redis-check-aof --truncate-to-timestamp.
    "aof-timestamp-enabled" => aof_timestamp_enabled: bool = false, YesNo, Live;

    ["Replication"]
    /// The primary to copy, as a host and a port; empty for none. REPLICAOF changes it.
    "replicaof" | "slaveof" => replicaof: Option<HostAndPort> = None, Primary, AtStartup;
    /// Password with which a replica logs in to its primary; empty for none.
    "masterauth" | "primaryauth" => masterauth: Vec<u8> = Vec::new(), Bytes, Live;
    /// User as which a replica logs in to its primary; empty for the default.
    "masteruser" | "primaryuser" => masteruser: Vec<u8> = Vec::new(), Bytes, Live;
    /// Whether a replica refuses writes.
    "replica-read-only" | "slave-read-only" => replica_read_only: bool = true, YesNo, Live;
    /// Whether a replica serves its data while it is not linked to its primary.
    "replica-serve-stale-data" | "slave-serve-stale-data"
        => replica_serve_stale_data: bool = true, YesNo, Live;
    /// Whether a replica leaves eviction to its primary.
    "replica-ignore-maxmemory" | "slave-ignore-maxmemory"
        => replica_ignore_maxmemory: bool = true, YesNo, Live;
    /// Whether a replica goes on applying writes that its log cannot take.
    "replica-ignore-disk-write-errors"
        => replica_ignore_disk_write_errors: bool = false, YesNo, Live;
    /// Sentinel promotes the replica with the lowest number, and never one with 0.
    "replica-priority" | "slave-priority" => replica_priority: u32 = 100, Integer(0, INT_MAX), Live;
    /// Whether Sentinel tells clients of this replica.
    "replica-announced" => replica_announced: bool = true, YesNo, Live;
    /// Address that the primary lists this replica under; empty for the one that it sees.
    "replica-announce-ip" | "slave-announce-ip"
        => replica_announce_ip: Vec<u8> = Vec::new(), Bytes, Live;
    /// Port that the primary lists this replica under; 0 for the one that it listens on.
    "replica-announce-port" | "slave-announce-port"
        => replica_announce_port: u16 = 0, Integer(0, 65535), Live;
    /// Writes are refused with fewer good replicas than this; 0 for never.
    "min-replicas-to-write" | "min-slaves-to-write"
        => min_replicas_to_write: usize = 0, Integer(0, INT_MAX), Live;
    /// Seconds for which a silent replica still counts as good; 0 turns the check off.
    "min-replicas-max-lag" | "min-slaves-max-lag"
        => min_replicas_max_lag: i64 = 10, Integer(0, INT_MAX), Live;
    /// How much of the stream is kept for replicas that come back.
    "repl-backlog-size" => repl_backlog_size: usize = MB, Memory(1, LONG_MAX), Live;
    /// Seconds without replicas after which a primary frees its backlog; 0 for never.
    "repl-backlog-ttl" => repl_backlog_ttl: i64 = 3600, Integer(0, LONG_MAX), Live;
    /// Seconds of silence after which either end gives up a link.
    "repl-timeout" => repl_timeout: i64 = 60, Integer(1, INT_MAX), Live;
    /// Seconds between a primary's signs of life.
    "repl-ping-replica-period" | "repl-ping-slave-period"
        => repl_ping_replica_period: i64 = 10, Integer(1, INT_MAX), Live;
    /// Whether the stream may wait a little, to fill fewer packets.
    "repl-disable-tcp-nodelay" => repl_disable_tcp_nodelay: bool = false, YesNo, Live;
    /// Whether a snapshot goes to replicas as it is made, rather than through a file.
    "repl-diskless-sync" => repl_diskless_sync: bool = true, YesNo, Live;
    /// Seconds that such a snapshot waits for more replicas to share it.
    "repl-diskless-sync-delay" => repl_diskless_sync_delay: i64 = 0, Integer(0, INT_MAX), Live;
    /// Replicas that end that wait early; 0 for no such number.
    "repl-diskless-sync-max-replicas"
        => repl_diskless_sync_max_replicas: usize = 0, Integer(0, INT_MAX), Live;
    /// How a replica loads a snapshot: swapdb, flushdb, on-empty-db, or disabled for through a file.
    "repl-diskless-load" => repl_diskless_load: DisklessLoad = DisklessLoad::Swap, OneOf, Live;
    /// Seconds that a primary which is stopping waits for its replicas to catch up.
    "shutdown-timeout" => shutdown_timeout: i64 = 10, Integer(0, INT_MAX), Live;
    /// Whether a replica reaches its primary by TLS.
    "tls-replication" => tls_replication: bool = false, YesNo, Live;
    /// PEM file with the certificate that a replica shows; empty for tls-cert-file.
    "tls-client-cert-file" => tls_client_cert_file: PathBuf = PathBuf::new(), FilePath, Live;
    /// PEM file with that certificate's private key.
    "tls-client-key-file" => tls_client_key_file: PathBuf = PathBuf::new(), FilePath, Live;
    /// Passphrase of tls-client-key-file, if that is encrypted.
    "tls-client-key-file-pass" => tls_client_key_file_pass: Vec<u8> = Vec::new(), Bytes, Live;

    ["Cluster"]
    /// Whether the server is a node of a cluster.
    "cluster-enabled" => cluster_enabled: bool = false, YesNo, AtStartup;
    /// Client URLs of the etcd that holds the cluster's map, separated by commas or spaces.
    "cluster-etcd" => cluster_etcd: Vec<String> = Vec::new(), Urls, OwnAtStartup;
    /// Name that keeps this cluster apart from others in the same etcd.
    "cluster-name" => cluster_name: String = "default".into(), CLUSTER_NAME, OwnAtStartup;
    /// User as which the node logs in to etcd; empty for none.
    "cluster-etcd-user" => cluster_etcd_user: String = String::new(), ANY_TEXT, OwnAtStartup;
    /// That user's password.
    "cluster-etcd-password"
        => cluster_etcd_password: String = String::new(), ANY_TEXT, OwnAtStartup;
    /// PEM file with the authorities that may sign etcd's certificate; needed for https.
    "cluster-etcd-ca-cert-file"
        => cluster_etcd_ca_cert_file: String = String::new(), ANY_TEXT, OwnAtStartup;
    /// PEM file with the certificate that the node shows to etcd; empty for none.
    "cluster-etcd-cert-file"
        => cluster_etcd_cert_file: String = String::new(), ANY_TEXT, OwnAtStartup;
    /// PEM file with that certificate's private key.
    "cluster-etcd-key-file"
        => cluster_etcd_key_file: String = String::new(), ANY_TEXT, OwnAtStartup;
    /// File in dir in which the node keeps its id and a copy of the map.
    "cluster-config-file"
        => cluster_config_file: String = "nodes.conf".into(), FILE_NAME, AtStartup;
    /// Milliseconds of silence after which a node counts as failed.
    "cluster-node-timeout" => cluster_node_timeout: i64 = 15_000, Integer(0, LONG_MAX), Live;
    /// Whether the whole cluster is down while any slot is not served.
    "cluster-require-full-coverage" => cluster_require_full_coverage: bool = true, YesNo, Live;
    /// Whether a node serves reads of its slots while the cluster is down.
    "cluster-allow-reads-when-down" => cluster_allow_reads_when_down: bool = false, YesNo, Live;
    /// Whether a node serves its shard channels while the cluster is down.
    "cluster-allow-pubsubshard-when-down"
        => cluster_allow_pubsubshard_when_down: bool = true, YesNo, Live;
    /// Whether a replica takes over only by CLUSTER FAILOVER.
    "cluster-replica-no-failover" | "cluster-slave-no-failover"
        => cluster_replica_no_failover: bool = false, YesNo, Live;
    /// Node timeouts without its primary after which a replica does not take over; 0 for no limit.
    "cluster-replica-validity-factor" | "cluster-slave-validity-factor"
        => cluster_replica_validity_factor: i64 = 10, Integer(0, INT_MAX), Live;
    /// Milliseconds after which CLUSTER FAILOVER is given up.
    "cluster-manual-failover-timeout"
        => cluster_manual_failover_timeout: i64 = 5000, Integer(1, INT_MAX), Live;
    /// Address at which clients and other nodes reach this one; empty to have it found.
    "cluster-announce-ip" => cluster_announce_ip: String = String::new(), IP_OR_HOSTNAME, Live;
    /// Host name that clients are given for this node; empty for none.
    "cluster-announce-hostname"
        => cluster_announce_hostname: String = String::new(), HOSTNAME, Live;
    /// Name by which other nodes log this one's failure; empty for none.
    "cluster-announce-human-nodename"
        => cluster_announce_human_nodename: String = String::new(), NODE_NAME, Live;
    /// Port at which this node is reached without TLS; 0 for the one that it listens on.
    "cluster-announce-port" => cluster_announce_port: u16 = 0, Integer(0, 65535), Live;
    /// Port at which this node is reached with TLS; 0 for the one that it listens on.
    "cluster-announce-tls-port" => cluster_announce_tls_port: u16 = 0, Integer(0, 65535), Live;
    /// How redirections and CLUSTER SLOTS name a node: ip, hostname or unknown-endpoint.
    "cluster-preferred-endpoint-type"
        => cluster_preferred_endpoint_type: EndpointType = EndpointType::Ip, OneOf, Live;
}
