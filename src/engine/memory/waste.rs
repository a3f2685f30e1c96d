//! Giving back the memory that is resident but holds nothing.
//!
//! When waste has grown by a twenty-fourth of what is in use, the empty pages go back to the system.
//! If that is not enough, a pass of compaction empties the sparse ones. What is left after that is
//! the floor from which growth is measured, so waste that cannot be helped costs no more work.

use std::mem;

use crate::base::memory;
use crate::base::slab::{self, Mover};
use crate::engine::Engine;
use crate::keyspace::Compaction;

/// Less than this is never worth any work.
const LEAST_NOTABLE: usize = 4 << 20;

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    Releasing,
    Compacting(Compaction),
    /// Releasing again, after compacting.
    Finishing,
}

#[derive(Default)]
pub(super) struct Waste {
    /// As last measured.
    pub(super) bytes: usize,
    pub(super) floor: usize,
    /// The most that was measured during this pass.
    worst: usize,
    /// The most that was in use during it.
    most_used: usize,
    phase: Phase,
    /// The last pass ran beside a snapshot, whose values it had to leave where they were.
    was_hindered: bool,
}

impl Waste {
    pub(super) fn is_being_reduced(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }
}

impl Engine {
    pub fn is_compacting(&self) -> bool {
        matches!(self.budget.waste.phase, Phase::Compacting(_))
    }

    /// How much more waste than the floor calls for work. Where the system is short, less does.
    fn notable_waste(&self) -> usize {
        let used = memory::used();
        let is_short = self.budget.ceiling.saturating_sub(used) < used / 16;
        (used / if is_short { 64 } else { 24 }).max(LEAST_NOTABLE)
    }

    /// The bytes that are resident, belong to no file, and are in no block.
    pub fn present_waste(&self) -> usize {
        let private = self.budget.gauge.as_ref().and_then(|gauge| gauge.private_memory());
        private.unwrap_or(0).saturating_sub(memory::used()).max(slab::waste())
    }

    fn measure_waste(&mut self) -> usize {
        self.budget.waste.bytes = self.present_waste();
        let waste = &mut self.budget.waste;
        waste.floor = waste.floor.min(waste.bytes);
        waste.worst = waste.worst.max(waste.bytes);
        waste.most_used = waste.most_used.max(memory::used());
        waste.bytes - waste.floor
    }

    /// Measures, and starts work if it is called for.
    pub(super) fn review_waste(&mut self) {
        if self.budget.waste.was_hindered && !self.db.has_snapshot() {
            (self.budget.waste.was_hindered, self.budget.waste.floor) = (false, 0);
        }
        if self.measure_waste() > self.notable_waste() && !self.budget.waste.is_being_reduced() {
            self.budget.waste.phase = Phase::Releasing;
        }
    }

    /// Starts the whole of that work, however little waste there is.
    pub fn start_compaction(&mut self) {
        if !self.is_compacting() {
            slab::begin_pass();
            self.budget.waste.worst = self.budget.waste.bytes;
            self.budget.waste.most_used = memory::used();
            self.budget.waste.phase = Phase::Compacting(Compaction::start());
        }
    }

    /// One short step. False when there is nothing to do.
    pub(in crate::engine) fn reduce_waste(&mut self) -> bool {
        if slab::release_page() {
            return true;
        }
        match mem::take(&mut self.budget.waste.phase) {
            Phase::Idle => return false,
            Phase::Releasing => {
                memory::purge();
                if self.measure_waste() > self.notable_waste() / 2 {
                    self.start_compaction();
                }
                self.review_memory(true);
            }
            Phase::Compacting(mut pass) => {
                let mut mover = Mover::default();
                let goes_on = self.db.compact_some(&mut pass, &mut mover) || slab::reopen_some();
                self.stats.moved_blocks += mover.moved;
                self.budget.waste.was_hindered |= self.db.has_snapshot();
                self.budget.waste.phase =
                    if goes_on { Phase::Compacting(pass) } else { Phase::Finishing };
            }
            Phase::Finishing => {
                memory::purge();
                self.measure_waste();
                let (notable, waste) = (self.notable_waste(), &mut self.budget.waste);
                waste.floor = waste.bytes;
                // Much may have been freed behind the pass, and mimalloc's pages take several.
                let freed = waste.most_used.saturating_sub(memory::used());
                if waste.bytes > notable && freed.max(waste.worst - waste.bytes) > notable / 4 {
                    self.start_compaction();
                }
                self.review_memory(true);
            }
        }
        true
    }
}
