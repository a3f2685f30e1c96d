//! Going through a table: all of it, a stretch of its hash order, or at random.

use rand::{Rng, RngExt};

use super::segment::{self, Segment};
use super::{Element, Key, Table, prefetch_at, view};

/// Positions in hash order run from zero up to this. A double holds any of them exactly, so a
/// cursor survives Lua and JavaScript.
pub const POSITIONS: u64 = 1 << 48;
/// Enough to hide a cache miss, and cheap for a walk that stops early.
const FETCHED_AHEAD: usize = 24;

impl<T: Element> Table<T> {
    pub(super) fn segments(&self) -> impl Iterator<Item = &Segment> {
        let mut cell = 0;
        std::iter::from_fn(move || {
            let segment = self.segment(cell)?;
            cell += self.run(segment.depth);
            Some(segment)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &T::Target> {
        self.segments().flat_map(|segment| {
            let mut ahead = segment.iter();
            ahead.by_ref().take(FETCHED_AHEAD).for_each(|(_, address)| prefetch_at(address));
            segment.iter().map(move |(_, address)| {
                ahead.next().inspect(|&(_, later)| prefetch_at(later));
                // SAFETY: the elements live as long as the table is borrowed.
                unsafe { view::<T>(address) }
            })
        })
    }

    /// Where `key` is, or would be, in hash order.
    #[inline]
    pub fn position(&self, key: Key) -> u64 {
        self.hash(key) >> 16
    }

    /// Visits every element at a position in `from..to`, and perhaps a few just outside. Returns
    /// the position, `to` or later, before which none was left out.
    pub fn visit<'a>(
        &'a self,
        mut from: u64,
        to: u64,
        mut visit: impl FnMut(&'a T::Target),
    ) -> u64 {
        while from < to.min(POSITIONS) {
            let Some(segment) = self.segment(self.cell(from << 16)) else { return POSITIONS };
            let below_tag = 32 - segment.depth;
            let start = from >> below_tag >> 16 << 16;
            let first = (from >> below_tag) - start;
            // Tag 0 is stored as 1, so a stretch never ends between the two.
            let last = (((to - 1) >> below_tag) - start).clamp(1, u16::MAX.into());
            let tags = first as u16..=last as u16;
            segment.visit(tags.clone(), prefetch_at);
            // SAFETY: the elements live as long as the table is borrowed.
            segment.visit(tags, |address| visit(unsafe { view::<T>(address) }));
            from = (start + last + 1) << below_tag;
        }
        from
    }

    /// Visits about `count` elements from `cursor` on, and returns the next cursor, or zero at the
    /// end. An element that is there from the first call to the last is visited at least once.
    pub fn scan<'a>(
        &'a self,
        mut cursor: u64,
        count: usize,
        mut visit: impl FnMut(&'a T::Target),
    ) -> u64 {
        let mut visited = 0;
        while visited < count && cursor < POSITIONS {
            // Elements may be spread unevenly, so a step ends with its segment.
            let Some(segment) = self.segment(self.cell(cursor << 16)) else { return 0 };
            let width = POSITIONS >> segment.depth;
            let spacing = width.div_ceil(segment.len().max(1) as u64);
            let wanted = spacing.saturating_mul((count - visited) as u64);
            let to = cursor.saturating_add(wanted).min((cursor | (width - 1)) + 1);
            cursor = self.visit(cursor, to, |element| {
                visited += 1;
                visit(element);
            });
        }
        if cursor < POSITIONS { cursor } else { 0 }
    }

    /// Any element, each as likely as every other.
    pub fn random(&self, random: &mut impl Rng) -> Option<&T::Target> {
        let slots = if self.depth == 0 { self.segment(0)?.slots() } else { segment::MOST_SLOTS };
        while !self.is_empty() {
            let cell = random.random_range(0..self.directory.len());
            let segment = self.segment(cell)?;
            // Only one cell of a run counts, or shallow segments would be favoured.
            if cell & (self.run(segment.depth) - 1) == 0
                && let Some(address) = segment.slot(random.random_range(0..slots))
            {
                // SAFETY: the element lives as long as the table is borrowed.
                return Some(unsafe { view::<T>(address) });
            }
        }
        None
    }
}
