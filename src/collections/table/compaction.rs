//! Moving a table and its elements out of sparse pages, a few at a time.

use std::mem::ManuallyDrop;

use super::{Element, POSITIONS, Table, address_of, new_version, own, prefetch_at};
use crate::base::slab::Mover;

/// Slots whose elements are fetched together.
const GROUP: usize = 64;
/// A cursor is the position at which a segment starts, which leaves these bits for a slot of it.
const SLOT_BITS: u64 = (1 << 16) - 1;

impl<T: Element> Table<T> {
    /// Hands the elements from `cursor` on to `visit`, which may move them but not change their
    /// keys, until the mover is spent. Returns the next cursor, or `None` at the end. Changes
    /// between two calls may make it miss a few. A frozen table is left as it is.
    pub fn compact(
        &mut self,
        mut cursor: u64,
        mover: &mut Mover,
        mut visit: impl FnMut(&mut T, &mut Mover),
    ) -> Option<u64> {
        if self.is_frozen() {
            return None;
        }
        self.version = new_version();
        if cursor == 0 {
            mover.vector(&mut self.directory);
        }
        while cursor < POSITIONS {
            let (cell, first) = (self.cell(cursor << 16), (cursor & SLOT_BITS) as usize);
            if first == 0 && mover.wants(self.segment(cell)?) {
                let old = self.directory[cell];
                // SAFETY: the directory owns the segment, and the copy replaces it in every cell.
                let old = unsafe { Box::from_raw(old.as_ptr()) };
                self.install(cell, *old);
            }
            let width = POSITIONS >> self.segment(cell)?.depth;
            let (segment, start) = (self.segment_mut(cell), cursor & !(width - 1));
            if first == 0 {
                segment.compact(mover);
            }
            for slot in first..segment.slots() {
                if slot == first || slot.is_multiple_of(GROUP) {
                    let ahead = if slot == first { slot } else { slot + GROUP }..slot + 2 * GROUP;
                    ahead.filter_map(|slot| segment.slot(slot)).for_each(prefetch_at);
                }
                let Some(address) = segment.slot(slot) else { continue };
                // SAFETY: the table owns the element, and follows it below.
                let mut element = ManuallyDrop::new(unsafe { own::<T>(address) });
                visit(&mut element, mover);
                segment.set_slot(slot, address_of::<T>(&element));
                if mover.is_spent() {
                    return Some(start + slot as u64 + 1);
                }
            }
            cursor = start + width;
        }
        None
    }
}
