//! The command table, with a refusal in place of each handler that can reach a file or a socket.
//!
//! Clients, transactions, scripts and log replay all go through the table, so none gets around it.

use std::ops::Range;
use std::sync::LazyLock;

use ochre::base::integer;
use ochre::engine::{Args, Command, Engine, Family, Flags, Handler};
use ochre::resp::{Error, Result};

/// Any other administrative command is refused, so a new one is left out until it is named here.
const HARMLESS: &[&str] = &[
    "client|",
    "config|get",
    "config|resetstat",
    "latency|",
    "module|list",
    "monitor",
    "role",
    "slowlog|",
    "acl|deluser",
    "acl|dryrun",
    "acl|getuser",
    "acl|list",
    "acl|log",
    "acl|setuser",
    "acl|users",
];

/// Commands that may rightly make hundreds of megabytes, at a size that the request chooses.
const SIZED: &[&str] = &[
    "bf.insert",
    "bf.reserve",
    "bitfield",
    "hrandfield",
    "setbit",
    "setrange",
    "srandmember",
    "zrandmember",
];
/// Sizes that they allow, and that would only slow the fuzzer down.
const SLOW_SIZES: Range<u64> = 70_000..1 << 35;

/// The settings that CONFIG SET may change.
pub const SETTINGS: &[&str] = &[
    "client-output-buffer-limit",
    "hash-max-listpack-entries",
    "hash-max-listpack-value",
    "hll-sparse-max-bytes",
    "latency-monitor-threshold",
    "latency-tracking-info-percentiles",
    "lfu-decay-time",
    "lfu-log-factor",
    "list-max-listpack-size",
    "maxmemory",
    "maxmemory-clients",
    "maxmemory-policy",
    "notify-keyspace-events",
    "set-max-intset-entries",
    "set-max-listpack-entries",
    "set-max-listpack-value",
    "slowlog-log-slower-than",
    "slowlog-max-len",
    "stream-node-max-bytes",
    "stream-node-max-entries",
    "timeout",
    "tracking-table-max-keys",
    "zset-max-listpack-entries",
    "zset-max-listpack-value",
];

pub static FAMILIES: LazyLock<Vec<&Family>> = LazyLock::new(|| {
    let seal = |family: &Family| {
        let commands = family.commands.iter().map(|row| Command { handler: handler(row), ..*row });
        &*Box::leak(Box::new(Family { commands: commands.collect::<Vec<_>>().leak(), ..*family }))
    };
    ochre::server::families().into_iter().map(seal).collect()
});

fn handler(row: &Command) -> Handler {
    match row.name {
        "config|set" => set_harmless,
        "migrate" => refuse,
        name if SIZED.contains(&name) => run_if_small,
        name if HARMLESS.iter().any(|start| name.starts_with(start)) => row.handler,
        _ if row.flags.contains(Flags::ADMIN) => refuse,
        _ => row.handler,
    }
}

fn refuse(_: &mut Engine, _: &mut Args) -> Result<()> {
    Err(Error::new("not for fuzzing"))
}

fn set_harmless(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let is_harmless = |name: &&[u8]| SETTINGS.iter().any(|known| known.as_bytes() == *name);
    if args.rest().iter().step_by(2).all(is_harmless) { run(cx, args) } else { refuse(cx, args) }
}

fn run_if_small(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let is_slow = |word: &&[u8]| {
        let size = integer::parse(word.strip_prefix(b"#").unwrap_or(word));
        size.is_some_and(|size| SLOW_SIZES.contains(&size.unsigned_abs()))
    };
    if args.rest().iter().any(is_slow) { refuse(cx, args) } else { run(cx, args) }
}

/// Runs the command's own handler.
fn run(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let mut rows = ochre::server::families().into_iter().flat_map(|family| family.commands);
    (rows.find(|row| row.name == args.command.name).unwrap().handler)(cx, args)
}
