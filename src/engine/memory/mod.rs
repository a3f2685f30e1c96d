//! Keeping memory within `maxmemory`, and within what the system allows.
//!
//! Well under both, a batch of commands makes two comparisons and its commands none. The limits are
//! reviewed at each tick, and sooner when much has been written.

mod room;
mod waste;
mod work;

pub use work::Workroom;

use super::Engine;
use crate::base::clock::Millis;
use crate::base::headroom::Gauge;
use crate::base::memory;
use crate::collections::packed::Item;
use crate::keyspace::Key;
use crate::resp::{Error, Result};
use crate::types::string::Text;

const MB: usize = 1 << 20;
/// More than the quick, small commands of one batch can add.
const MARGIN: usize = MB;
const UNREMARKABLE: usize = MARGIN / 64;
/// About what a member of a big collection takes besides its text.
const MEMBER_OVERHEAD: usize = 24;
/// How far past the ceiling a script that has begun to write may go.
const SCRIPT_GRACE: usize = 8 * MB;
/// How far past `maxmemory` one request may go. As in Redis, a limit is not exact.
const REQUEST_GRACE: usize = 16 * MB;
/// A fall by this much between two reviews is taken for mass deletes.
const STEEP_FALL: usize = 16 * MB;
/// The longest that a reading of the system's figures is trusted.
const READING_LIFE: Millis = 1000;

pub(super) struct Budget {
    gauge: Option<Gauge>,
    /// With more than this in use, the system is nearly out of memory for the process.
    ceiling: usize,
    /// When that was read, and the traffic at which it is read again.
    read_at: Millis,
    next_reading: usize,
    /// The traffic at the last review, and how far it may rise until the next.
    last_review: usize,
    review_step: usize,
    is_falling: bool,
    /// What eviction keeps the counted memory under.
    limit: usize,
    /// With more than this in use, commands leave the shortest path.
    watermark: usize,
    pub(super) is_near_limit: bool,
    /// What the running command was told: there is no room, and none can be made.
    is_exhausted: bool,
    /// While eviction is behind: how far it has come. Commands only keep it from losing ground.
    reached: Option<usize>,
    /// Whether the next command may also spend a slice on catching up.
    has_slice: bool,
    waste: waste::Waste,
    /// Waste takes the process past a limit, so writers help to reduce it.
    is_crowded: bool,
    owed_blocks: usize,
    /// Since when eviction has been behind, or has had nothing to evict.
    exceeded_since: Option<Millis>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            gauge: None,
            ceiling: usize::MAX,
            read_at: 0,
            next_reading: 0,
            last_review: 0,
            review_step: 0,
            is_falling: false,
            limit: usize::MAX,
            watermark: usize::MAX,
            is_near_limit: false,
            is_exhausted: false,
            reached: None,
            has_slice: false,
            waste: waste::Waste::default(),
            is_crowded: false,
            owed_blocks: 0,
            exceeded_since: None,
        }
    }
}

impl Engine {
    /// From now on, writes are refused before the system runs out of memory for the process.
    pub fn heed_system(&mut self, gauge: Option<Gauge>) {
        self.budget.gauge = gauge;
        self.review_memory(true);
    }

    pub(super) fn configure_memory(&mut self) {
        self.db.configure_eviction(&self.config);
        (self.budget.reached, self.budget.has_slice) = (Some(self.counted_memory()), true);
        self.review_memory(false);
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

    /// The memory in use at which the system's limit makes writes be refused, if there is one.
    pub fn memory_ceiling(&self) -> Option<usize> {
        Some(self.budget.ceiling).filter(|&ceiling| ceiling < usize::MAX)
    }

    /// The waste that compaction could not remove, as far as it counts against `maxmemory`.
    pub fn counted_waste(&self) -> usize {
        let maxmemory = self.config.maxmemory;
        self.budget.waste.floor.saturating_sub((maxmemory / 32).max(8 * MB)).min(maxmemory / 2)
    }

    /// A figure that grows at least as fast as resident memory can, even while `used` stays level.
    #[inline]
    fn traffic(&self, used: usize) -> usize {
        used + self.stats.bytes_in as usize
    }

    /// Called before each batch, whose requests take `incoming` bytes, and after each command that
    /// may have added much.
    #[inline(always)]
    pub(super) fn watch_memory(&mut self, incoming: usize) {
        let (used, budget) = (memory::used(), &self.budget);
        if (budget.is_near_limit != (used + incoming > budget.watermark)) | self.is_review_due(used)
        {
            self.reconsider_memory(used, incoming);
        }
    }

    #[inline(always)]
    fn is_review_due(&self, used: usize) -> bool {
        let rise = (self.traffic(used) + STEEP_FALL).wrapping_sub(self.budget.last_review);
        rise > STEEP_FALL + self.budget.review_step
    }

    #[cold]
    fn reconsider_memory(&mut self, used: usize, incoming: usize) {
        if self.is_review_due(used) {
            self.review_memory(false);
        }
        self.set_near_limit(used + incoming > self.budget.watermark);
    }

    fn set_near_limit(&mut self, is_near: bool) {
        if !is_near {
            (self.budget.is_exhausted, self.budget.reached) = (false, None);
        }
        if std::mem::replace(&mut self.budget.is_near_limit, is_near) != is_near {
            self.update_observers();
        }
    }

    fn is_reading_old(&self) -> bool {
        !(0..READING_LIFE).contains(&(self.db.now() - self.budget.read_at))
    }

    /// An idle server looks at its memory only once a second.
    pub(super) fn review_memory_at_tick(&mut self) {
        if self.traffic(memory::used()) != self.budget.last_review || self.is_reading_old() {
            self.review_memory(false);
        }
    }

    /// Works out the limits anew. The system's figures take longer, and are read when they are due.
    fn review_memory(&mut self, reads_system: bool) {
        let (used, maxmemory) = (memory::used(), self.config.maxmemory);
        let traffic = self.traffic(used);
        if reads_system || traffic > self.budget.next_reading || self.is_reading_old() {
            let room = self.budget.gauge.as_ref().and_then(Gauge::room);
            self.budget.ceiling = room.map_or(usize::MAX, |room| used.saturating_add_signed(room));
            self.budget.read_at = self.db.now();
            self.budget.next_reading =
                traffic + (self.budget.ceiling.saturating_sub(used) / 4).max(MB);
        }
        self.review_waste();
        let own = if maxmemory == 0 { usize::MAX } else { maxmemory - self.counted_waste() };
        let (uncounted, evicts, budget) =
            (self.uncounted_memory(), self.config.evicts(), &mut self.budget);
        let (waste, ceiling) = (budget.waste.bytes - budget.waste.floor, budget.ceiling);
        // Eviction starts early enough for its holes to be closed before writes are refused.
        let lead = (used / 32).max(8 * MB);
        let system = ceiling.saturating_add(waste).saturating_sub(uncounted + lead);
        budget.limit = if evicts { own.min(system) } else { own };
        budget.is_crowded = budget.waste.is_being_reduced()
            && (used + waste > own.saturating_add(uncounted) || used + lead > ceiling);
        budget.watermark =
            if budget.is_crowded { 0 } else { budget.limit.min(ceiling).saturating_sub(MARGIN) };
        budget.is_falling = traffic + STEEP_FALL < budget.last_review
            || budget.is_falling && traffic < budget.last_review;
        memory::purge_promptly(budget.is_falling || budget.waste.is_being_reduced());
        budget.last_review = traffic;
        budget.review_step = (budget.next_reading - traffic).min((own / 128).max(MB));
        self.set_near_limit(used > self.budget.watermark);
    }

    /// Whether the running command found memory over its limit, with nothing to evict.
    #[inline]
    pub fn is_out_of_memory(&self) -> bool {
        self.budget.is_exhausted
    }

    /// Whether even a script that has begun to write must stop, or the process would be killed.
    #[inline]
    pub fn is_far_past_ceiling(&self) -> bool {
        memory::used().saturating_sub(SCRIPT_GRACE) > self.budget.ceiling
    }

    /// The most that one request may allocate. Call [`Self::afford`] for what it does.
    pub fn affordable_memory(&self) -> usize {
        let kept = if self.config.evicts() { 0 } else { self.counted_memory() };
        let own = self.budget.limit.saturating_add(REQUEST_GRACE).saturating_sub(kept);
        own.min(self.budget.ceiling.saturating_sub(memory::used())).max(MARGIN)
    }

    /// For a command that is about to allocate `bytes`, which may be far more than it was sent.
    #[inline]
    pub fn afford(&mut self, bytes: usize) -> Result<()> {
        if bytes <= UNREMARKABLE { Ok(()) } else { self.afford_much(bytes) }
    }

    /// For a command that is about to store copies of `members`.
    pub fn afford_members<'a>(&self, members: impl Iterator<Item = Item<'a>>) -> Result<()> {
        let bytes: usize = members.map(|member| member.text_len() + MEMBER_OVERHEAD).sum();
        let fits = bytes <= MARGIN || bytes <= self.affordable_memory();
        if fits { Ok(()) } else { Err(Error::OutOfMemory) }
    }

    /// For a command that is about to make the string under `key` reach `len` bytes.
    #[inline]
    pub fn afford_string(&mut self, key: Key, len: usize) -> Result<()> {
        if len <= UNREMARKABLE || memory::used() + len <= self.budget.watermark {
            return Ok(());
        }
        // A string that outgrows its buffer is copied to a new one.
        match self.db.peek::<Text>(key)?.and(self.db.peek_any(key)) {
            Some(stored) if stored.footprint(1) >= len => Ok(()),
            _ => self.afford_much(len),
        }
    }

    #[inline(never)]
    fn afford_much(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.affordable_memory() {
            return Err(Error::OutOfMemory);
        }
        if memory::used() + bytes > self.budget.watermark {
            self.set_near_limit(true);
        }
        Ok(())
    }
}
