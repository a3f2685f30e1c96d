//! MEMORY: where the bytes are.

use crate::base::{memory, process, slab};
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help, key};
use crate::keyspace::Database;
use crate::resp::{Error, Result};

const OF_EACH_SHARD: &str =
    "nondeterministic_output request_policy:all_shards response_policy:special";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("memory", -2, [], [], container,
        "", "Shows where memory goes."),
    command!("memory|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("memory|usage", -3, [READONLY], [key(2, "RO")], usage,
        "key [SAMPLES count]", "Returns the bytes that a key takes, judging a big value by 5 parts, or by all for 0."),
    command!("memory|stats", 2, [], [], stats,
        "", "Returns the memory in use, by purpose.", OF_EACH_SHARD),
    command!("memory|doctor", 2, [], [], doctor,
        "", "Says in words whether anything wastes memory.", OF_EACH_SHARD),
    command!("memory|malloc-stats", 2, [], [], malloc_stats,
        "", "Returns the figures of the allocators.", OF_EACH_SHARD),
    command!("memory|purge", 2, [], [], purge,
        "", "Frees deleted values and empty pages now, and starts to compact the sparse ones.", "request_policy:all_shards response_policy:all_succeeded"),
]};

/// The doctor passes over any waste smaller than this.
const NOTABLE_BYTES: usize = 32 << 20;

/// The figures that INFO and MEMORY share, in bytes.
pub struct Breakdown {
    pub used: usize,
    pub peak: usize,
    pub resident: Option<usize>,
    pub clients: usize,
    /// What is in use for anything but keys and values.
    pub overhead: usize,
}

impl Breakdown {
    pub fn of(cx: &Engine) -> Self {
        let used = memory::used();
        let clients = cx.clients.iter().map(|(_, client)| client.memory()).sum();
        let tables: usize = cx.db.databases().iter().map(table_bytes).sum();
        Self {
            used,
            peak: cx.stats.peak_memory.max(used),
            resident: process::resident_memory(),
            clients,
            overhead: used.min(cx.stats.startup_memory + clients + tables),
        }
    }
}

fn table_bytes(database: &Database) -> usize {
    database.entries().footprint()
}

fn usage(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut samples) = (args.key()?, 5);
    while args.keyword("SAMPLES") {
        samples = match args.integer()? {
            ..0 => return Err(Error::Syntax),
            0 => usize::MAX,
            count => count as usize,
        };
    }
    args.end()?;
    match cx.db.peek_any(key) {
        // With its slot in the table.
        Some(stored) => cx.reply.count(stored.footprint(samples) + size_of::<usize>()),
        None => cx.reply.null(),
    }
    Ok(())
}

fn stats(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let Breakdown { used, peak, resident, clients, overhead } = Breakdown::of(cx);
    let (scripts, startup) = (crate::script::usage(cx), cx.stats.startup_memory);
    let databases: Vec<_> =
        cx.db.databases().iter().enumerate().filter(|(_, db)| !db.entries().is_empty()).collect();
    let keys = cx.db.key_count();
    let (grown, dataset) = (used.saturating_sub(startup), used - overhead);
    let counts = [
        ("peak.allocated", peak),
        ("total.allocated", used),
        ("startup.allocated", startup),
        ("replication.backlog", cx.effects.backlog_footprint()),
        ("clients.slaves", 0),
        ("clients.normal", clients),
        ("aof.buffer", 0),
        ("lua.caches", scripts.cache_bytes),
        ("functions.caches", scripts.library_bytes),
        ("script.VMs", scripts.eval_vm_bytes + scripts.functions_vm_bytes),
        ("overhead.total", overhead),
        ("keys.count", keys),
        ("keys.bytes-per-key", grown.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", dataset),
    ];
    let reply = &mut cx.reply;
    reply.map(counts.len() + databases.len() + if resident.is_some() { 4 } else { 2 });
    counts.into_iter().for_each(|(name, count)| reply.field(name).count(count));
    for (index, database) in databases {
        reply.field(format!("db.{index}")).map(2);
        reply.field("overhead.hashtable.main").count(table_bytes(database));
        // Deadlines lie in the entries themselves.
        reply.field("overhead.hashtable.expires").count(0);
    }
    reply.field("dataset.percentage").double(100.0 * dataset as f64 / grown.max(1) as f64);
    reply.field("peak.percentage").double(100.0 * used as f64 / peak as f64);
    if let Some(resident) = resident {
        reply.field("fragmentation").double(resident as f64 / used as f64);
        reply.field("fragmentation.bytes").integer(resident as i64 - used as i64);
    }
    Ok(())
}

fn doctor(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let Breakdown { used, peak, resident, clients, .. } = Breakdown::of(cx);
    let findings = [
        (
            peak - used,
            "fewer are in use than at the peak. Allow for the peak when sizing the machine.",
        ),
        (
            resident.unwrap_or(0).saturating_sub(used),
            "are resident but not in use. Compaction gives back what it can, and MEMORY PURGE starts it now.",
        ),
        (
            clients,
            "are in clients' buffers. CLIENT LIST shows whose, and client-output-buffer-limit caps them.",
        ),
    ];
    let notable = findings.iter().filter(|(bytes, _)| *bytes >= NOTABLE_BYTES.max(used / 2));
    let mut text: String =
        notable.map(|(bytes, finding)| format!("{} MB {finding}\n", bytes >> 20)).collect();
    if text.is_empty() {
        text += "Nothing wastes a notable amount of memory.\n";
    }
    cx.reply.verbatim(b"txt", text.as_bytes());
    Ok(())
}

fn malloc_stats(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let (used, paged) = (memory::used(), slab::used());
    let text = format!(
        "Bytes in Ochre's pages of small blocks: {paged}\nBytes from mimalloc: {}\n{}",
        used - paged,
        memory::allocator_report()
    );
    cx.reply.verbatim(b"txt", text.as_bytes());
    Ok(())
}

fn purge(cx: &mut Engine, _: &mut Args) -> Result<()> {
    while cx.db.free_some() {}
    memory::purge();
    cx.start_compaction();
    cx.reply.ok();
    Ok(())
}
