//! Making room near a limit.
//!
//! Each command makes room before it runs, for what those before it added. When that would take too
//! long, as after `maxmemory` is lowered, the rest is left to slices between turns.

use std::mem;

use crate::base::clock::Millis;
use crate::base::{memory, slab};
use crate::config::Config;
use crate::engine::Engine;

/// Evictions between two readings of the clock.
const STEPS_PER_READING: u32 = 16;
/// A command may wait this long for each byte that was added, so that writers cannot outrun eviction.
const NANOS_PER_BYTE: u64 = 16;
const MOST_BYTES_WAITED_FOR: usize = 2 << 20;

/// How `maxmemory-eviction-tenacity` translates into time, as Redis documents it.
fn slice_nanos(config: &Config) -> u64 {
    match config.maxmemory_eviction_tenacity {
        tenacity @ ..=10 => 50_000 * tenacity as u64,
        tenacity @ ..100 => (500_000.0 * 1.15f64.powi(tenacity - 10)) as u64,
        _ => u64::MAX,
    }
}

impl Engine {
    /// Makes room before a command that stores up to `bytes`, and finds out whether there is any.
    #[inline(never)]
    pub(in crate::engine) fn make_room(&mut self, bytes: usize) {
        self.evict_for_command();
        if self.budget.is_crowded {
            self.help_reduce_waste(bytes);
        }
        self.budget.is_exhausted |= memory::used() + bytes > self.budget.ceiling;
    }

    /// A writer has one block looked at for each byte that it brings. That ends a pass of compaction
    /// before a twentieth of the data is replaced.
    #[cold]
    fn help_reduce_waste(&mut self, bytes: usize) {
        self.budget.owed_blocks += bytes.min(MOST_BYTES_WAITED_FOR);
        let steps = self.budget.owed_blocks / slab::STEP;
        self.budget.owed_blocks %= slab::STEP;
        if steps > 0 {
            let started = self.steady_nanos();
            (0..steps).all(|_| self.reduce_waste());
            self.put_down_to("active-defrag-cycle", started);
        }
    }

    /// Puts the time since `started` down to `event`, and not to any command.
    fn put_down_to(&mut self, event: &'static str, started: u64) {
        let nanos = self.steady_nanos() - started;
        self.note_latency(event, nanos);
        self.leave_untimed(nanos);
    }

    #[inline]
    fn evict_for_command(&mut self) {
        let (counted, limit) = (self.counted_memory(), self.budget.limit);
        if counted <= limit {
            (self.budget.is_exhausted, self.budget.reached) = (false, None);
            return;
        }
        let level = self.budget.reached.unwrap_or(limit).max(limit);
        let added = counted.saturating_sub(level).min(MOST_BYTES_WAITED_FOR);
        let has_slice = mem::take(&mut self.budget.has_slice);
        let (target, slice) =
            if has_slice { (limit, slice_nanos(&self.config)) } else { (level, 0) };
        self.evict_down_to(counted, target, slice.saturating_add(added as u64 * NANOS_PER_BYTE));
    }

    /// For how long memory has been over its limit: in the present spell, and in all.
    pub fn exceeded_millis(&self) -> (Millis, Millis) {
        let spell = self.budget.exceeded_since.map_or(0, |since| (self.db.now() - since).max(0));
        (spell, self.stats.exceeded_millis + spell)
    }

    fn note_excess(&mut self, is_over: bool) {
        if is_over {
            self.budget.exceeded_since.get_or_insert(self.db.now());
        } else {
            self.stats.exceeded_millis = self.exceeded_millis().1;
            self.budget.exceeded_since = None;
        }
    }

    /// One slice of the eviction that commands have left. True if more is left still.
    pub(in crate::engine) fn evict_slice(&mut self) -> bool {
        self.budget.has_slice = true;
        let (counted, limit) = (self.counted_memory(), self.budget.limit);
        if counted <= limit {
            self.budget.reached = None;
            self.note_excess(false);
            return false;
        }
        self.evict_down_to(counted, limit, slice_nanos(&self.config));
        self.note_excess(self.budget.reached.is_some() || self.budget.is_exhausted);
        // One slice a turn is enough.
        self.budget.has_slice = self.budget.reached.is_none();
        self.budget.reached.is_some() && !self.holds_data_still()
    }

    /// During a pause, a long script or loading; and on a replica, whose primary evicts for it.
    #[inline]
    fn holds_data_still(&self) -> bool {
        self.is_loading
            || self.db.keeps_expired
                && (self.is_paused() || self.busy.is_some() || self.config.replica_ignore_maxmemory)
    }

    /// `counted` goes by what each step frees. What is sent about the victims is left out, or
    /// telling of one eviction could call for the next.
    #[inline]
    fn evict_down_to(&mut self, mut counted: usize, target: usize, nanos: u64) {
        self.budget.is_exhausted = false;
        if self.holds_data_still() {
            self.budget.reached = Some(counted);
            return;
        }
        let (mut steps, mut started) = (0, None);
        while counted > target {
            let Some(freed) = self.db.shed_some(&mut self.random) else { break };
            counted = counted.saturating_sub(freed);
            self.settle();
            self.finish_unit();
            steps += 1;
            if steps % STEPS_PER_READING == 0 {
                let now = self.steady_nanos();
                if now - *started.get_or_insert(now) >= nanos {
                    break;
                }
            }
        }
        self.budget.reached = None;
        if counted > self.budget.limit {
            self.budget.is_exhausted = !self.db.can_shed();
            self.budget.reached = Some(counted).filter(|_| !self.budget.is_exhausted);
        }
        if let Some(started) = started {
            self.put_down_to("eviction-cycle", started);
        }
    }
}
