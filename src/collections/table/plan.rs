//! Shaping a table for the elements that are about to come, so that none is moved twice.

use super::segment::{MOST_ELEMENTS, Segment};
use super::{Element, Table, is_sparse};

/// With more than this on average, chance would split many segments.
const MOST_PLANNED: usize = MOST_ELEMENTS * 15 / 16;

impl<T: Element> Table<T> {
    /// Gives a table that has never held anything the directory for `len` elements. That takes a
    /// quarter of a byte for each: a segment gets its buckets only once elements arrive in it.
    pub fn plan_for(&mut self, len: usize) {
        if !self.directory.is_empty() || len == 0 {
            return;
        }
        let len = len.min(u32::MAX as usize);
        let segments =
            if len <= MOST_ELEMENTS { 1 } else { len.div_ceil(MOST_PLANNED).next_power_of_two() };
        (self.depth, self.deepest) = (segments.ilog2(), segments as u32);
        self.planned = len.div_ceil(segments) as u16;
        let room = if segments == 1 { len } else { 1 };
        let new_segment = |_| Box::leak(Box::new(Segment::new(self.depth, room))).into();
        self.directory = (0..segments).map(new_segment).collect();
    }

    /// Gives back the room that was planned for elements which did not come.
    pub fn end_plan(&mut self) {
        self.planned = 0;
        let mut position = 0;
        while let Some(segment) = self.segment(self.cell(position)) {
            if is_sparse(segment) || segment.len() < MOST_ELEMENTS / 4 {
                self.shrink(self.cell(position));
            }
            let depth = self.segment_mut(self.cell(position)).depth;
            let Some(next) = (position | u64::MAX >> depth).checked_add(1) else { break };
            position = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::record::Record;
    use crate::collections::table::Key;

    #[test]
    fn a_plan_right_or_wrong_leaves_a_sound_and_dense_table() {
        for (planned, len) in
            [(5, 5), (5, 3000), (832, 900), (9000, 9000), (1 << 20, 3000), (9000, 0)]
        {
            let mut table = Table::<Record<(), false>>::default();
            let names: Vec<_> = (0..len).map(u32::to_le_bytes).collect();
            table.plan_for(planned);
            names
                .iter()
                .for_each(|name| table.insert_new(Key::new(name), Record::new((), name, &[])));
            table.end_plan();
            assert_eq!(table.iter().count(), names.len());
            assert!(table.footprint() <= 400 + 32 * names.len(), "{planned}, {len}");
            assert!(names.iter().all(|name| table.remove(Key::new(name)).is_some()));
            assert_eq!(table.depth, 0);
        }
    }
}
