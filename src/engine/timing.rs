//! The clock, command times and the slow log.
//!
//! Reading the clock costs half as much as a GET. So a run of quick, small commands shares one
//! reading and splits its time, and only the others are timed alone. A low slow-log threshold has
//! every command timed alone.

use std::mem;

use super::redaction::redacted;
use super::{Address, CommandId, Engine, Flags};
use crate::base::clock::Clock;
use crate::base::histogram::Bucket;
use crate::config::Config;

/// A command whose request and reply come to more bytes is timed alone.
const SMALL_BYTES: usize = 4096;
/// The most that a quick command is charged when it shares a reading with a slower one.
const QUICK_NANOS: u64 = 500;
const EXACT_BELOW_MICROS: u64 = 1000;

pub struct SlowEntry {
    pub id: u64,
    pub unix_seconds: i64,
    pub micros: u64,
    pub words: Vec<Vec<u8>>,
    pub client_address: Address,
    pub client_name: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Run {
    started: u64,
    untimed: Vec<CommandId>,
}

pub(super) struct Stopwatch {
    pub(super) clock: Clock,
    run: Run,
    is_exact: bool,
    slow_micros: u64,
    /// The least that the slow log or the latency monitor wants to hear of.
    notable_micros: u64,
}

impl Stopwatch {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            run: Run::default(),
            is_exact: false,
            slow_micros: u64::MAX,
            notable_micros: u64::MAX,
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        self.slow_micros = config.slowlog_log_slower_than.try_into().unwrap_or(u64::MAX);
        self.notable_micros = match config.latency_monitor_threshold {
            0 => self.slow_micros,
            millis => self.slow_micros.min(millis.saturating_mul(1000)),
        };
        self.is_exact = self.slow_micros < EXACT_BELOW_MICROS;
    }

    /// Until it is next configured.
    pub(super) fn time_nothing_alone(&mut self) {
        self.is_exact = false;
    }

    #[inline]
    pub(super) fn start_nested(&self) -> Option<u64> {
        self.is_exact.then(|| self.clock.steady_nanos())
    }

    pub(super) fn suspend(&mut self) -> Run {
        mem::take(&mut self.run)
    }

    pub(super) fn resume(&mut self, run: Run) {
        self.run = run;
    }

    pub(super) fn forget_untimed(&mut self) {
        self.run.untimed.clear();
    }
}

impl Engine {
    /// Nanoseconds on a steady scale, read now.
    #[inline]
    pub fn steady_nanos(&self) -> u64 {
        self.stopwatch.clock.steady_nanos()
    }

    /// When the running command started, on the scale of `steady_nanos`.
    #[inline]
    pub fn started_nanos(&self) -> u64 {
        self.stopwatch.run.started
    }

    /// The frozen time of day, in microseconds.
    pub fn unix_micros(&self) -> i64 {
        self.stopwatch.clock.unix_micros(self.stopwatch.run.started)
    }

    /// Moves the frozen time on, and returns the nanoseconds since it last moved.
    #[inline]
    pub fn read_clock(&mut self) -> u64 {
        let now = self.steady_nanos();
        let elapsed = now - mem::replace(&mut self.stopwatch.run.started, now);
        self.db.set_now(self.unix_micros() / 1000);
        elapsed
    }

    /// Accounts for a command that has just ended, after moving `bytes` in and out.
    #[inline(always)]
    pub(super) fn time_command(&mut self, id: CommandId, words: &[&[u8]], bytes: usize) {
        if self.table[id].flags.contains(Flags::QUICK)
            && bytes <= SMALL_BYTES
            && !self.stopwatch.is_exact
        {
            self.stopwatch.run.untimed.push(id);
        } else {
            self.time_alone(id, words);
        }
    }

    #[inline(never)]
    fn time_alone(&mut self, id: CommandId, words: &[&[u8]]) {
        let (elapsed, quick) = (self.read_clock(), self.stopwatch.run.untimed.len() as u64);
        let share = (elapsed / (quick + 1)).min(QUICK_NANOS);
        self.charge_untimed(share);
        self.charge(id, words, elapsed - share * quick);
        self.watch_memory(0);
    }

    /// Charges no command for that much of the time since the clock was read.
    pub(super) fn leave_untimed(&mut self, nanos: u64) {
        self.stopwatch.run.started += nanos;
    }

    pub(super) fn time_nested(&mut self, id: CommandId, words: &[&[u8]], started: u64) {
        self.charge(id, words, self.steady_nanos() - started);
    }

    /// Ends the run of quick commands, if there is one.
    #[inline]
    pub(super) fn finish_timing(&mut self) {
        if let quick @ 1.. = self.stopwatch.run.untimed.len() as u64 {
            let elapsed = self.read_clock();
            self.charge_untimed(elapsed / quick);
        }
    }

    #[inline]
    fn charge_untimed(&mut self, share: u64) {
        let bucket = self.config.latency_tracking.then(|| Bucket::of(share));
        for same in self.stopwatch.run.untimed.chunk_by(|a, b| a == b) {
            let (stats, count) = (&mut self.stats.commands[same[0]], same.len() as u64);
            stats.nanos += share * count;
            if let Some(bucket) = bucket {
                stats.times.add(bucket, count);
            }
        }
        self.stopwatch.run.untimed.clear();
    }

    #[inline]
    fn charge(&mut self, id: CommandId, words: &[&[u8]], nanos: u64) {
        self.stats.commands[id].nanos += nanos;
        // A command that has to wait is recorded when it runs again.
        if self.table[id].flags.contains(Flags::BLOCKING) && self.client().parked.is_some() {
            return;
        }
        if self.config.latency_tracking {
            self.stats.commands[id].times.add(Bucket::of(nanos), 1);
        }
        if nanos / 1000 >= self.stopwatch.notable_micros {
            self.note_slow(id, words, nanos);
        }
    }

    #[cold]
    fn note_slow(&mut self, id: CommandId, words: &[&[u8]], nanos: u64) {
        let (name, flags) = (self.table[id].command.name, self.table[id].flags);
        self.note_latency(
            if flags.contains(Flags::FAST) { "fast-command" } else { "command" },
            nanos,
        );
        if nanos / 1000 >= self.stopwatch.slow_micros && !flags.contains(Flags::SKIP_SLOWLOG) {
            self.log_slow(&redacted(name, words), nanos / 1000);
        }
    }

    fn log_slow(&mut self, words: &[&[u8]], micros: u64) {
        let (most, longest) =
            (self.config.slowlog_entry_max_argc, self.config.slowlog_entry_max_string_len);
        let shown = if words.len() > most { most - 1 } else { words.len() };
        let shorten = |word: &&[u8]| match word.split_at_checked(longest) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
        let more = (shown < words.len())
            .then(|| format!("... ({} more arguments)", words.len() - shown).into());
        let entry = SlowEntry {
            id: self.stats.next_slow_id,
            unix_seconds: self.db.now() / 1000,
            micros,
            words: words[..shown].iter().map(shorten).chain(more).collect(),
            client_address: self.client().endpoints.peer.clone(),
            client_name: self.client().name.clone(),
        };
        self.stats.next_slow_id += 1;
        self.stats.slow_log.push_front(entry);
        self.stats.slow_log.truncate(self.config.slowlog_max_len);
    }
}
