//! A long sequence of items, in chunks of a few kilobytes.
//!
//! Pushing and popping never move a chunk's bytes: a chunk is made with room at its open end, and
//! another is started when that is used up. Only edits in the middle split and merge chunks.
//! Invariant: no chunk is empty, and an item that is over the limit is alone in its chunk.

mod chunk;
mod row;

use std::collections::{VecDeque, vec_deque};
use std::ops::Range;

use self::chunk::{Chunk, MOST_ROOM};
pub use self::row::{Framed, Place, Row};
use super::packed::Item;
use crate::base::slab::Mover;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// The indexes of the `count` items at this end of `len`.
    #[inline]
    pub fn indexes(self, count: usize, len: usize) -> Range<usize> {
        match self {
            Self::Front => 0..count,
            Self::Back => len - count..len,
        }
    }
}

/// The most that one row may hold.
#[derive(Clone, Copy)]
pub struct RowLimit {
    pub len: usize,
    pub size: usize,
}

impl RowLimit {
    /// Each item counts for one byte more, which it would take in Redis, so that encodings agree.
    #[inline]
    pub fn allows(self, len: usize, size: usize) -> bool {
        len <= self.len && size + len <= self.size
    }
}

/// A smaller chunk would be mostly bookkeeping.
const LEAST_ROOM: usize = 256;

#[derive(Clone, Default)]
pub struct Deque {
    chunks: VecDeque<Chunk>,
    len: usize,
    size: usize,
}

impl From<Row<'_>> for Deque {
    fn from(mut row: Row) -> Self {
        let mut deque = Self { chunks: VecDeque::new(), len: row.len, size: row.size() };
        while row.len > 0 {
            let first;
            (first, row) = row.split_within(MOST_ROOM);
            deque.chunks.push_back(first.into());
        }
        deque
    }
}

impl Deque {
    /// Moves chunks out of sparse pages, from the one at `index` until the mover is spent. Returns
    /// where to go on, or `None` at the end.
    pub fn compact(&mut self, mut index: usize, mover: &mut Mover) -> Option<usize> {
        while !mover.is_spent() {
            self.chunks.get_mut(index)?.compact(mover);
            index += 1;
        }
        Some(index)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that its items would take in a single row.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.chunks.iter().map(Chunk::row)
    }

    /// The bytes that it takes, with the overhead of inner chunks judged from `samples` of them.
    pub fn footprint(&self, samples: usize) -> usize {
        let mut inner = self.chunks.iter();
        let at_ends: usize =
            [inner.next(), inner.next_back()].into_iter().flatten().map(Chunk::overhead).sum();
        let (all, sampled) = (inner.len(), inner.len().min(samples));
        let within = inner.take(sampled).map(Chunk::overhead).sum::<usize>() * all / sampled.max(1);
        size_of::<Self>()
            + self.chunks.capacity() * size_of::<Chunk>()
            + self.size
            + at_ends
            + within
    }

    /// The chunk that has the item at `index`, and the item's index in it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let mut passed = 0;
        if index < self.len / 2 {
            for (position, chunk) in self.chunks.iter().enumerate() {
                if index < passed + chunk.len() {
                    return (position, index - passed);
                }
                passed += chunk.len();
            }
        }
        for (position, chunk) in self.chunks.iter().enumerate().rev() {
            passed += chunk.len();
            if let Some(within) = index.checked_sub(self.len - passed) {
                return (position, within);
            }
        }
        unreachable!("the chunks hold all {} items", self.len)
    }

    /// The items from `end` on, without the first `skipped`.
    #[inline]
    pub fn walk(&self, end: End, skipped: usize) -> Walk<'_> {
        if skipped >= self.len {
            return Walk::over(Row::default(), end, 0);
        }
        let index = if end == End::Front { skipped } else { self.len - 1 - skipped };
        let (position, within) = self.locate(index);
        let row = self.chunks[position].row();
        let (skipped, later) = match end {
            End::Front => (within, position + 1..self.chunks.len()),
            End::Back => (row.len - 1 - within, 0..position),
        };
        Walk { later: self.chunks.range(later), ..Walk::over(row, end, skipped) }
    }

    #[inline]
    fn outermost(&mut self, end: End) -> Option<&mut Chunk> {
        match end {
            End::Front => self.chunks.front_mut(),
            End::Back => self.chunks.back_mut(),
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, item: &Framed, limit: RowLimit) {
        match self.outermost(end) {
            Some(chunk)
                if chunk.room(end) >= item.size()
                    && limit.allows(chunk.len() + 1, chunk.size() + item.size()) =>
            {
                chunk.push(end, item);
            }
            _ => self.open_chunk(end, item, limit),
        }
        self.len += 1;
        self.size += item.size();
    }

    /// The new chunk has room for a whole number of items like this one. That room is a small
    /// share of the deque, so that one of middling length wastes little.
    #[cold]
    fn open_chunk(&mut self, end: End, item: &Framed, limit: RowLimit) {
        if self.chunks.len() > 1
            && let Some(closed) = self.outermost(end)
        {
            closed.shrink();
        }
        let items = (self.size / 16).clamp(LEAST_ROOM, MOST_ROOM) / item.size();
        let room = items.min(limit.len).saturating_sub(1) * item.size();
        let chunk = Chunk::starting_with(item, end, room);
        match end {
            End::Front => self.chunks.push_front(chunk),
            End::Back => self.chunks.push_back(chunk),
        }
    }

    /// Removes `count` items at `end`, or all if there are fewer.
    #[inline]
    pub fn discard(&mut self, end: End, mut count: usize) {
        while count > 0
            && let Some(chunk) = self.outermost(end)
        {
            if count < chunk.len() {
                let place = chunk.row().place_at(end, count);
                chunk.cut(&place);
                self.len -= count;
                self.size -= place.size();
                return;
            }
            count -= chunk.len();
            self.discard_chunks(end, 1);
        }
    }

    /// Removes `count` chunks at `end`, or all if there are fewer, and says how many.
    pub fn discard_chunks(&mut self, end: End, count: usize) -> usize {
        let count = count.min(self.chunks.len());
        self.drop_chunks(end.indexes(count, self.chunks.len()));
        count
    }

    fn drop_chunks(&mut self, positions: Range<usize>) {
        for chunk in self.chunks.drain(positions) {
            self.len -= chunk.len();
            self.size -= chunk.size();
        }
        if self.chunks.capacity() > 4 * (self.chunks.len() + 1) {
            self.chunks.shrink_to(2 * self.chunks.len());
        }
    }

    /// Puts `item` at `index`: in place of the item there if `overwrite`, and otherwise before it.
    pub fn put(&mut self, index: usize, overwrite: bool, item: &Framed, limit: RowLimit) {
        if index == self.len {
            return self.push(End::Back, item, limit);
        }
        let (position, within) = self.locate(index);
        let (chunk, replaced) = (&mut self.chunks[position], usize::from(overwrite));
        let row = chunk.row();
        let place = row.place_of(within..within + replaced);
        self.len = self.len + 1 - replaced;
        self.size = self.size + item.size() - place.size();
        if limit.allows(row.len + 1 - replaced, row.size() + item.size() - place.size()) {
            chunk.replace(&place, item);
            if item.size() < place.size() {
                self.tidy(position..position + 1, limit);
            }
            return;
        }
        let after = row.split_at(within + replaced).1.into();
        chunk.cut(&row.place_of(within..row.len));
        self.chunks.insert(position + 1, after);
        self.chunks.insert(position + 1, Chunk::joining(&item.parts(), 1));
        self.tidy(position..position + 3, limit);
    }

    /// Removes the first `most` copies of `item` that a walk from `end` meets, and says how many.
    pub fn remove(&mut self, item: Item, most: usize, end: End, limit: RowLimit) -> usize {
        let (chunks, mut removed) = (self.chunks.len(), 0);
        let (mut first, mut last) = (chunks, 0);
        for step in 0..chunks {
            let position = if end == End::Front { step } else { chunks - 1 - step };
            let chunk = &mut self.chunks[position];
            let Some(copies) = chunk.row().copies(item, most - removed, end) else { continue };
            let place = copies.gather(item, chunk.bytes_mut());
            self.size -= place.size();
            chunk.cut(&place);
            (first, last) = (first.min(position), last.max(position));
            removed += copies.count;
            if removed == most {
                break;
            }
        }
        if removed > 0 {
            self.len -= removed;
            self.tidy(first..last + 1, limit);
        }
        removed
    }

    /// Drops the empty chunks among `edited`, and merges those that fit together with a neighbour.
    fn tidy(&mut self, edited: Range<usize>, limit: RowLimit) {
        let around = edited.start.saturating_sub(1)..self.chunks.len().min(edited.end + 1);
        let mut kept = around.start;
        for position in around.clone() {
            if self.chunks[position].len() == 0 {
                continue;
            }
            self.chunks.swap(kept, position);
            let mut settled = self.chunks.range_mut(around.start..=kept);
            if let (Some(chunk), Some(last)) = (settled.next_back(), settled.next_back())
                && limit.allows(last.len() + chunk.len(), last.size() + chunk.size())
            {
                last.take_from(chunk);
            } else {
                kept += 1;
            }
        }
        self.drop_chunks(kept..around.end);
        // The outermost chunks keep their room for pushes.
        for position in around.start.max(1)..kept.min(self.chunks.len().saturating_sub(1)) {
            self.chunks[position].shrink();
        }
    }
}

/// The items of a deque or a row, from one end toward the other.
#[derive(Clone)]
pub struct Walk<'a> {
    row: Row<'a>,
    later: vec_deque::Iter<'a, Chunk>,
    end: End,
}

impl<'a> Walk<'a> {
    /// The items of `row` from `end` on, without the first `skipped`.
    #[inline]
    pub fn over(row: Row<'a>, end: End, skipped: usize) -> Self {
        let row = match end {
            End::Front => row.split_at(skipped.min(row.len)).1,
            End::Back => row.split_at(row.len.saturating_sub(skipped)).0,
        };
        Self { row, later: vec_deque::Iter::default(), end }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        if self.row.len == 0 {
            let next =
                if self.end == End::Front { self.later.next() } else { self.later.next_back() };
            self.row = next?.row();
        }
        self.row.pop(self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: RowLimit = RowLimit { len: usize::MAX, size: 8192 };

    #[test]
    fn spare_room_is_a_small_share_at_every_length() {
        for (end, text_len) in [(End::Front, 10), (End::Back, 64), (End::Front, 3000)] {
            let (mut deque, text) = (Deque::default(), vec![b'x'; text_len]);
            while deque.size() < 1 << 20 {
                deque.push(end, &Framed::new(Item::new(&text)), LIMIT);
                let (size, footprint) = (deque.size(), deque.footprint(usize::MAX));
                assert!(size < 8192 || footprint < size + size / 3, "{footprint} for {size}");
            }
            assert!(deque.footprint(5) < deque.size() * 104 / 100);
        }
    }

    #[test]
    fn a_full_chunk_fills_its_block() {
        let chunk = Chunk::joining(&[&[0; MOST_ROOM + 1]], 0);
        assert_eq!(chunk.size() + chunk.overhead(), 4096);
    }

    #[test]
    fn sparse_chunks_merge() {
        let mut deque = Deque::default();
        for index in 0..50_000 {
            let item = Item::new(if index % 100 == 0 { b"a rare one" } else { b"common one" });
            deque.push(End::Back, &Framed::new(item), LIMIT);
        }
        assert_eq!(deque.remove(Item::new(b"common one"), usize::MAX, End::Back, LIMIT), 49_500);
        assert_eq!((deque.rows().len(), deque.size()), (1, 500 * 11));
    }

    #[test]
    fn a_huge_item_is_alone_in_its_chunk() {
        let (mut deque, huge) = (Deque::default(), vec![b'x'; 100_000]);
        (0..10).for_each(|n| deque.push(End::Back, &Framed::new(Item::Integer(n)), LIMIT));
        deque.put(4, false, &Framed::new(Item::new(&huge)), LIMIT);
        assert_eq!(deque.rows().map(|row| row.len).collect::<Vec<_>>(), [4, 1, 6]);
        deque.put(4, true, &Framed::new(Item::Integer(0)), LIMIT);
        assert_eq!(deque.rows().map(|row| row.len).collect::<Vec<_>>(), [11]);
    }
}
