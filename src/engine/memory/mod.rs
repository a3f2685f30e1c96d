//! Keeping memory within its limits: evicting keys, or else refusing writes.
//!
//! Well under the limit, a batch of commands makes one comparison and its commands none. Near it,
//! each command makes room before it runs, for what those before it added. When that would take too
//! long, as after `maxmemory` is lowered, the rest is left to slices between turns.

use std::mem;

use super::Engine;
use crate::base::memory;
use crate::config::Config;

/// More than the quick, small commands of one batch can add.
const MARGIN: usize = 1 << 20;
/// Evictions between two readings of the clock.
const STEPS_PER_READING: u32 = 16;
/// A command may wait this long for each byte that was added, so that writers cannot outrun eviction.
const NANOS_PER_BYTE: u64 = 16;
const MOST_BYTES_WAITED_FOR: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Budget {
    /// With more than this in use, commands leave the shortest path.
    watermark: usize,
    pub(super) is_near_limit: bool,
    /// What the running command was told: there is no room, and none can be made.
    is_exhausted: bool,
    /// While eviction is behind: how far it has come. Commands only keep it from losing ground.
    reached: Option<usize>,
    /// Whether the next command may also spend a slice on catching up.
    has_slice: bool,
}

/// How `maxmemory-eviction-tenacity` translates into time, as Redis documents it.
fn slice_nanos(config: &Config) -> u64 {
    match config.maxmemory_eviction_tenacity {
        tenacity @ ..=10 => 50_000 * tenacity as u64,
        tenacity @ ..100 => (500_000.0 * 1.15f64.powi(tenacity - 10)) as u64,
        _ => u64::MAX,
    }
}

impl Engine {
    pub(super) fn configure_memory(&mut self) {
        self.db.configure_eviction(&self.config);
        self.budget.watermark = self.memory_limit().saturating_sub(MARGIN);
        (self.budget.reached, self.budget.has_slice) = (Some(self.counted_memory()), true);
        self.reconsider_memory(0);
    }

    fn memory_limit(&self) -> usize {
        if self.config.maxmemory == 0 { usize::MAX } else { self.config.maxmemory }
    }

    /// Bytes on their way to a file. Evicting for their sake would only add to them.
    #[inline]
    pub fn uncounted_memory(&self) -> usize {
        memory::uncounted() + self.effects.footprint() + self.db.kept_for_snapshot()
    }

    #[inline]
    fn counted_memory(&self) -> usize {
        memory::used().saturating_sub(self.uncounted_memory())
    }

    /// Called before each batch, whose requests take `incoming` bytes, and after each command that
    /// may have added much.
    #[inline(always)]
    pub(super) fn watch_memory(&mut self, incoming: usize) {
        if self.budget.is_near_limit != (memory::used() + incoming > self.budget.watermark) {
            self.reconsider_memory(incoming);
        }
    }

    #[cold]
    fn reconsider_memory(&mut self, incoming: usize) {
        self.budget.is_near_limit = memory::used() + incoming > self.budget.watermark;
        if !self.budget.is_near_limit {
            (self.budget.is_exhausted, self.budget.reached) = (false, None);
        }
        self.update_observers();
    }

    /// Whether the running command found memory over its limit, with nothing to evict.
    #[inline]
    pub fn is_out_of_memory(&self) -> bool {
        self.budget.is_exhausted
    }

    /// Sets what `is_out_of_memory` says, and returns what it said.
    pub(super) fn set_out_of_memory(&mut self, is_exhausted: bool) -> bool {
        mem::replace(&mut self.budget.is_exhausted, is_exhausted)
    }

    /// Makes room before a command, and finds out whether there is any.
    #[inline(never)]
    pub(super) fn make_room(&mut self) {
        let (counted, limit) = (self.counted_memory(), self.memory_limit());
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

    /// One slice of the eviction that commands have left. True if more is left still.
    pub(super) fn evict_slice(&mut self) -> bool {
        self.budget.has_slice = true;
        let (counted, limit) = (self.counted_memory(), self.memory_limit());
        if counted <= limit {
            self.budget.reached = None;
            return false;
        }
        self.evict_down_to(counted, limit, slice_nanos(&self.config));
        // One slice a turn is enough.
        self.budget.has_slice = self.budget.reached.is_none();
        self.budget.reached.is_some() && !self.db.keeps_expired
    }

    /// `counted` goes by what each step frees. What is sent about the victims is left out, or
    /// telling of one eviction could call for the next.
    #[inline]
    fn evict_down_to(&mut self, mut counted: usize, target: usize, nanos: u64) {
        self.budget.is_exhausted = false;
        // During a pause or a long script, the data must stay as it is.
        if self.db.keeps_expired {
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
        if counted > self.memory_limit() {
            self.budget.is_exhausted = !self.db.can_shed();
            self.budget.reached = Some(counted).filter(|_| !self.budget.is_exhausted);
        }
        if let Some(started) = started {
            self.note_latency("eviction-cycle", self.steady_nanos() - started);
            self.leave_untimed(started);
        }
    }
}
