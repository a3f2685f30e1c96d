//! The work that no command asks for, done in short slices between turns.

use super::Engine;
use crate::base::clock::Millis;

/// How often deadlines are swept, and so about how late an unread key is deleted.
const TICK: Millis = 50;
const CLIENT_CHECK_INTERVAL: Millis = 1000;
const SHORTEST_SLICE_NANOS: u64 = 250_000;
const LONGEST_SLICE_NANOS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Upkeep {
    last_tick: Millis,
    last_client_check: Millis,
    is_sweeping: bool,
    leaves_unread_keys: bool,
    last_slice_end: u64,
}

impl Engine {
    /// When `upkeep` next has something to do.
    #[inline]
    pub fn upkeep_due(&self) -> Millis {
        let tick = self.pause_end().min(self.upkeep.last_tick + TICK).min(self.services.due);
        self.next_timeout().map_or(tick, |timeout| timeout.min(tick))
    }

    /// Does one slice of what is due. True if more is left, to be done after the next turn.
    pub fn upkeep(&mut self) -> bool {
        self.read_clock();
        let now = self.db.now();
        self.time_out_blocked();
        self.release_held();
        if self.is_shutting_down {
            return false;
        }
        if !(0..TICK).contains(&(now - self.upkeep.last_tick)) {
            self.upkeep.last_tick = now;
            self.upkeep.is_sweeping = !self.upkeep.leaves_unread_keys;
            self.stopwatch.clock.follow_system_time();
            self.stats.sample(now);
            self.expire_own_keys();
            self.review_memory_at_tick();
            self.review_client_memory();
        }
        if !(0..CLIENT_CHECK_INTERVAL).contains(&(now - self.upkeep.last_client_check)) {
            self.upkeep.last_client_check = now;
            self.check_clients();
            self.outbound.iter_mut().for_each(|links| links.close_idle(now));
        }
        self.watch_memory(0);
        let has_more = self.run_services() | self.evict_slice();
        // The longer the turns, the longer the slices, so that load cannot starve them.
        let start = self.started_nanos();
        let slice = ((start - self.upkeep.last_slice_end) / 3)
            .clamp(SHORTEST_SLICE_NANOS, LONGEST_SLICE_NANOS);
        while self.upkeep_step() {
            self.upkeep.last_slice_end = self.steady_nanos();
            if self.upkeep.last_slice_end - start >= slice {
                self.note_latency("expire-cycle", self.upkeep.last_slice_end - start);
                return true;
            }
        }
        has_more
    }

    /// Turns the sweep on or off. Without it, an expired key stays until a command meets it.
    pub fn set_active_expiry(&mut self, is_on: bool) {
        self.upkeep.leaves_unread_keys = !is_on;
        self.upkeep.is_sweeping &= is_on;
    }

    fn upkeep_step(&mut self) -> bool {
        if self.upkeep.is_sweeping {
            self.upkeep.is_sweeping = self.db.expire_some();
            self.settle();
            self.finish_unit();
        }
        self.db.free_some()
            || self.db.tidy_snapshot()
            || self.db.age_some()
            || self.upkeep.is_sweeping
            || self.reduce_waste()
    }
}
