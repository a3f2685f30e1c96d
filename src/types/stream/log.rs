//! The entries of a stream, in chunks ordered by ID, and the counters that outlive them.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::{Excluded, Unbounded};
use std::rc::Rc;

use super::chunk::Chunk;
use super::{ChunkLimits, Id, Message, Messages};

/// What a stream remembers of entries that may be gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    /// New entries must be above this.
    pub last_id: Id,
    /// The highest ID that was deleted other than by a trim.
    pub max_deleted: Id,
    pub added: u64,
}

/// Which of the oldest entries to remove.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

impl Threshold {
    /// Whether `count` entries up to `last` may go from a stream of `len`.
    fn lets_go(self, len: usize, count: usize, last: Id) -> bool {
        match self {
            Self::MaxLen(most) => len - count >= most,
            Self::MinId(least) => last < least,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Trimmed {
    pub count: usize,
    /// The highest ID that the trim reached.
    pub through: Id,
}

/// No chunk is empty. A clone shares the chunks until either changes them.
#[derive(Clone)]
pub struct Log {
    pub(super) chunks: BTreeMap<Id, Rc<Chunk>>,
    len: usize,
    counters: Counters,
}

impl Log {
    pub(super) const fn new() -> Self {
        let counters = Counters { last_id: Id::ZERO, max_deleted: Id::ZERO, added: 0 };
        Self { chunks: BTreeMap::new(), len: 0, counters }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The entries of each chunk. They fill one node of an RDB file.
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = Messages<'_>> {
        self.chunks.values().map(|chunk| chunk.messages())
    }

    /// The last chunk that starts at or below `id`.
    #[inline]
    fn chunk_for(&self, id: Id) -> Option<&Chunk> {
        let newest = self.chunks.last_key_value().filter(|(base, _)| **base <= id);
        newest.or_else(|| self.chunks.range(..=id).next_back()).map(|(_, chunk)| &**chunk)
    }

    pub fn get(&self, id: Id) -> Option<Message<'_>> {
        let chunk = self.chunk_for(id)?;
        chunk.find(id).map(|slot| chunk.message(slot))
    }

    pub fn first(&self) -> Option<Message<'_>> {
        let (_, chunk) = self.chunks.first_key_value()?;
        chunk.slot_at(chunk.bounds().0).map(|slot| chunk.message(slot))
    }

    /// Zero if there is no entry.
    pub fn first_id(&self) -> Id {
        self.first().map_or(Id::ZERO, |message| message.id)
    }

    pub fn last(&self) -> Option<Message<'_>> {
        self.range_reversed(Id::ZERO, Id::MAX).next()
    }

    /// The entries from `low` to `high`, both included.
    #[inline]
    pub fn range(&self, low: Id, high: Id) -> impl Iterator<Item = Message<'_>> {
        let chunk = self.chunk_for(low).or_else(|| self.chunks.values().next().map(Rc::as_ref));
        let mut place = chunk.map(|chunk| (chunk, chunk.seek(low)));
        iter::from_fn(move || {
            loop {
                let (chunk, at) = place?;
                let Some(slot) = chunk.slot_at(at) else {
                    let next = self.chunks.range((Excluded(chunk.base), Unbounded)).next();
                    place = next.map(|(_, chunk)| (&**chunk, chunk.bounds().0));
                    continue;
                };
                place = (slot.id <= high).then_some((chunk, slot.end));
                if slot.is_live() && slot.id <= high {
                    return Some(chunk.message(slot));
                }
            }
        })
    }

    /// The entries from `high` down to `low`, both included.
    #[inline]
    pub fn range_reversed(&self, low: Id, high: Id) -> impl Iterator<Item = Message<'_>> {
        let end = |chunk: &Chunk| high.successor().map_or(chunk.bounds().1, |id| chunk.seek(id));
        let mut place = self.chunk_for(high).map(|chunk| (chunk, end(chunk)));
        iter::from_fn(move || {
            loop {
                let (chunk, at) = place?;
                let Some(slot) = chunk.slot_before(at) else {
                    let next = self.chunks.range(..chunk.base).next_back();
                    place = next.map(|(_, chunk)| (&**chunk, chunk.bounds().1));
                    continue;
                };
                place = (slot.id >= low).then_some((chunk, slot.start));
                if slot.is_live() && slot.id >= low {
                    return Some(chunk.message(slot));
                }
            }
        })
    }

    /// The entries above `id`.
    #[inline]
    pub fn after(&self, id: Id) -> impl Iterator<Item = Message<'_>> {
        let low = id.successor().filter(|_| id < self.counters.last_id);
        low.into_iter().flat_map(|low| self.range(low, Id::MAX))
    }

    /// `size` is the total length of the names and values.
    pub(super) fn push(&mut self, id: Id, fields: &[[&[u8]; 2]], size: usize, limits: ChunkLimits) {
        match self.chunks.last_entry().map(|newest| Rc::make_mut(newest.into_mut())) {
            Some(newest) if newest.has_room(size, limits) => newest.push(id, fields),
            full => {
                let mut chunk = Chunk::new(id, fields, full.map(Chunk::seal).unwrap_or_default());
                chunk.push(id, fields);
                self.chunks.insert(id, Rc::new(chunk));
            }
        }
        self.len += 1;
        self.counters.last_id = id;
        self.counters.added = self.counters.added.saturating_add(1);
    }

    pub(super) fn set_counters(&mut self, counters: Counters) {
        self.counters = counters;
        // New entries must not come after deleted ones with higher IDs.
        if let (Some(mut newest), Some(next)) =
            (self.chunks.last_entry(), counters.last_id.successor())
        {
            Rc::make_mut(newest.get_mut()).cut(next);
        }
    }

    pub(super) fn delete(&mut self, id: Id) -> bool {
        let Some((&base, chunk)) = self.chunks.range_mut(..=id).next_back() else { return false };
        let Some(slot) = chunk.find(id) else { return false };
        Rc::make_mut(chunk).delete(slot);
        if chunk.len() == 0 {
            self.chunks.remove(&base);
        }
        self.len -= 1;
        self.counters.max_deleted = self.counters.max_deleted.max(id);
        true
    }

    /// Drops the oldest chunks that `threshold` lets go whole, with at most `limit` entries in all.
    pub(super) fn trim_chunks(&mut self, threshold: Threshold, limit: usize) -> Trimmed {
        let mut trimmed = Trimmed::default();
        while let Some(oldest) = self.chunks.first_entry()
            && let (count, last) = (oldest.get().len(), oldest.get().last)
            && trimmed.count + count <= limit
            && threshold.lets_go(self.len, count, last)
        {
            oldest.remove();
            self.len -= count;
            trimmed = Trimmed { count: trimmed.count + count, through: last };
        }
        trimmed
    }

    /// Deletes the oldest entries that `threshold` lets go and `may_go` agrees to. It stops after
    /// the first chunk that could not go whole, and before one that could take it over `limit`.
    /// Entries above `highest` stay, and are not looked at.
    pub(super) fn trim_entries(
        &mut self,
        threshold: Threshold,
        limit: usize,
        highest: Id,
        mut may_go: impl FnMut(Id) -> bool,
    ) -> Trimmed {
        let (mut trimmed, mut after) = (Trimmed::default(), Unbounded);
        while let Some((&base, chunk)) = self.chunks.range_mut((after, Unbounded)).next()
            && base <= highest
            && trimmed.count + chunk.len() <= limit
        {
            let is_last = !threshold.lets_go(self.len, chunk.len(), chunk.last);
            let mut at = chunk.bounds().0;
            while let Some(slot) = chunk.slot_at(at)
                && slot.id <= highest
                && chunk.len() > 0
                && threshold.lets_go(self.len, 1, slot.id)
            {
                if slot.is_live() && may_go(slot.id) {
                    Rc::make_mut(chunk).delete(slot);
                    self.len -= 1;
                    trimmed = Trimmed { count: trimmed.count + 1, through: slot.id };
                }
                at = slot.end;
            }
            if chunk.len() == 0 {
                self.chunks.remove(&base);
            }
            if is_last {
                break;
            }
            after = Excluded(base);
        }
        trimmed
    }

    /// Whether an entry at or above `id` may have been deleted.
    pub(super) fn has_gaps_from(&self, id: Id) -> bool {
        let deleted = self.counters.max_deleted;
        !self.is_empty() && deleted != Id::ZERO && id <= deleted
    }

    /// How many entries were ever added up to `id`, where the counters can tell.
    pub fn added_through(&self, id: Id) -> Option<u64> {
        let Counters { last_id, max_deleted, added } = self.counters;
        if added == 0 || self.is_empty() && id <= last_id {
            return Some(added);
        }
        if id > last_id || id != Id::ZERO && id < max_deleted {
            return None;
        }
        if id == last_id {
            return Some(added);
        }
        let first = self.first_id();
        (max_deleted < first && id <= first)
            .then(|| added - self.len as u64 + u64::from(id == first))
    }
}
