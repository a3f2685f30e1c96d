//! Counters for INFO.

use std::collections::{BTreeMap, VecDeque};

use super::spikes::SpikeLog;
use super::{Engine, SlowEntry};
use crate::base::clock::Millis;
use crate::base::histogram::Histogram;
use crate::base::memory;

/// Scripts can invent error codes, so only this many are told apart.
const MOST_ERROR_CODES: usize = 128;
const RATE_WINDOW: Millis = 1600;

#[derive(Clone, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub nanos: u64,
    pub rejected: u64,
    pub failed: u64,
    /// In nanoseconds, while `latency-tracking` is on.
    pub times: Histogram,
}

#[derive(Default)]
pub struct Stats {
    pub started_at: Millis,
    pub startup_memory: usize,
    pub peak_memory: usize,
    /// By command id.
    pub commands: Vec<CommandStats>,
    pub errors: u64,
    pub errors_by_code: BTreeMap<Box<[u8]>, u64>,
    pub connections: u64,
    pub rejected_connections: u64,
    /// By [`super::acl::Reason`].
    pub access_denied: [u64; 5],
    pub input_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    pub evicted_clients: u64,
    pub evicted_scripts: u64,
    /// Spent over `maxmemory`, in the spells that have ended.
    pub(super) exceeded_millis: Millis,
    /// By compaction.
    pub moved_blocks: u64,
    /// Snapshots and rewrites of the log that were started.
    pub saves: u64,
    pub rewrites: u64,
    pub full_syncs: u64,
    pub partial_syncs: u64,
    pub refused_partial_syncs: u64,
    pub replication_bytes_in: u64,
    pub replication_bytes_out: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// Newest first.
    pub slow_log: VecDeque<SlowEntry>,
    pub(super) next_slow_id: u64,
    pub spikes: SpikeLog,
    /// Recent readings of commands, bytes in and bytes out.
    samples: VecDeque<(Millis, [u64; 3])>,
}

impl Stats {
    pub(super) fn new(commands: usize) -> Self {
        Self {
            commands: vec![CommandStats::default(); commands],
            startup_memory: memory::used(),
            ..Self::default()
        }
    }

    pub fn total_commands(&self) -> u64 {
        self.commands.iter().map(|command| command.calls).sum()
    }

    /// Commands, bytes in and bytes out for each second, of late.
    pub fn rates(&self) -> [f64; 3] {
        match (self.samples.front(), self.samples.back()) {
            (Some((start, first)), Some((end, last))) if end > start => {
                std::array::from_fn(|index| {
                    last[index].saturating_sub(first[index]) as f64 * 1000.0 / (end - start) as f64
                })
            }
            _ => [0.0; 3],
        }
    }

    pub(super) fn sample(&mut self, now: Millis) {
        self.peak_memory = self.peak_memory.max(memory::used());
        self.samples.retain(|(time, _)| (0..=RATE_WINDOW).contains(&(now - time)));
        self.samples.push_back((now, [self.total_commands(), self.bytes_in, self.bytes_out]));
    }

    pub fn count_error(&mut self, code: &[u8]) {
        self.errors += 1;
        if let Some(count) = self.errors_by_code.get_mut(code) {
            *count += 1;
        } else if self.errors_by_code.len() < MOST_ERROR_CODES {
            self.errors_by_code.insert(code.into(), 1);
        }
    }
}

impl Engine {
    /// Starts the counters again, as CONFIG RESETSTAT does.
    pub fn reset_stats(&mut self) {
        let old = std::mem::replace(&mut self.stats, Stats::new(self.table.rows().len()));
        let Stats { started_at, startup_memory, slow_log, next_slow_id, spikes, .. } = old;
        self.stats = Stats {
            started_at,
            startup_memory,
            slow_log,
            next_slow_id,
            spikes,
            ..std::mem::take(&mut self.stats)
        };
        self.db.stats = Default::default();
        self.stopwatch.forget_untimed();
    }
}
