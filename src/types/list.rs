//! Lists. One that fits in a chunk lies in its entry, as a two-byte length and a row of items.
//! A longer one is a deque, until it has shrunk to half a chunk.

use std::mem;
use std::ops::Range;

use super::{Edit, Kind, Object, Stored, Type};
use crate::base::slab::Mover;
use crate::collections::deque::{Deque, End, Framed, Place, Row, RowLimit, Walk};
use crate::collections::packed::Item;

/// Enough for the longest row: 64 KB of items that count for two bytes.
const HEADER_LEN: usize = size_of::<u16>();

/// The header and the row of a list with no items.
const EMPTY: [u8; HEADER_LEN + 1] = [0; _];

pub struct List;

#[derive(Clone, Copy)]
pub enum ListView<'a> {
    Short(Row<'a>),
    Long(&'a Deque),
}

impl Default for ListView<'_> {
    fn default() -> Self {
        Self::Short(Row::default())
    }
}

impl Type for List {
    const KIND: Kind = Kind::List;
    type View<'a> = ListView<'a>;

    #[inline]
    fn view(stored: &Stored) -> ListView<'_> {
        stored.object().map_or_else(|| ListView::Short(short_row(stored)), ListView::Long)
    }

    #[inline]
    fn is_gone(stored: &Stored) -> bool {
        // A deque turns into a row before it is empty.
        stored.any_object().is_none() && short_row(stored).len == 0
    }
}

#[inline]
fn short_row(stored: &Stored) -> Row<'_> {
    let (len, bytes) = stored.bytes().split_first_chunk().unwrap_or((&[0; HEADER_LEN], &[0]));
    Row::whole(bytes, u16::from_le_bytes(*len).into())
}

impl<'a> ListView<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Short(row) => row.len,
            Self::Long(deque) => deque.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The items from `end` on, without the first `skipped`.
    #[inline]
    pub fn walk(self, end: End, skipped: usize) -> Walk<'a> {
        match self {
            Self::Short(row) => Walk::over(row, end, skipped),
            Self::Long(deque) => deque.walk(end, skipped),
        }
    }
}

/// A list that is being extended: a row, until that outgrows its limit.
pub struct Appender {
    limit: RowLimit,
    bytes: Vec<u8>,
    len: usize,
    deque: Option<Deque>,
}

impl Appender {
    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        let framed = Framed::new(item);
        if self.deque.is_none()
            && self.limit.allows(self.len + 1, self.row().size() + framed.size())
        {
            framed.append_to(&mut self.bytes);
            self.len += 1;
        } else {
            self.push_to_deque(item);
        }
    }

    #[inline(always)]
    fn row(&self) -> Row<'_> {
        Row::whole(&self.bytes, self.len)
    }

    fn push_to_deque(&mut self, item: Item) {
        let row = Row::whole(&self.bytes, self.len);
        let deque = self.deque.get_or_insert_with(|| Deque::from(row));
        deque.push(End::Back, &Framed::new(item), self.limit);
    }
}

impl Edit<'_, List> {
    #[inline]
    fn row_limit(&self) -> RowLimit {
        match self.limits.list_chunk {
            step @ ..0 => RowLimit { len: usize::MAX, size: 2048 << step.unsigned_abs().min(5) },
            len => RowLimit { len: len.max(1) as usize, size: 8192 },
        }
    }

    /// Replaces `span` of a short list's row, after which it has `len` items.
    #[inline]
    fn splice_row(&mut self, span: Range<usize>, parts: &[&[u8]], len: usize) {
        if self.stored().bytes().is_empty() {
            self.splice(0..0, &[&EMPTY]);
        }
        self.splice(HEADER_LEN + span.start..HEADER_LEN + span.end, parts);
        self.bytes_mut()[..HEADER_LEN].copy_from_slice(&(len as u16).to_le_bytes());
    }

    /// Removes the items at `place` of a short list.
    #[inline]
    fn cut_row(&mut self, place: Place) {
        let len = short_row(self.stored()).len - place.count;
        self.splice_row(place.span.clone(), &[&[place.link()]], len);
    }

    /// Puts `item` at the place that `find` gives in a short list, unless it would outgrow its entry.
    /// Otherwise returns the deque to put it in.
    #[inline]
    fn put_if_short(
        &mut self,
        find: impl FnOnce(Row) -> Place,
        item: &Framed,
    ) -> Option<&mut Deque> {
        if self.stored().any_object().is_some() {
            self.mark_changed();
            return self.object_mut();
        }
        let row = short_row(self.stored());
        let place = find(row);
        let len = row.len + 1 - place.count;
        if !self.row_limit().allows(len, row.size() + item.size() - place.size()) {
            return Some(self.set_object(Deque::from(row)));
        }
        self.splice_row(place.span.clone(), &place.holding(item).parts(), len);
        None
    }

    /// Follows a change that may have made a deque smaller.
    #[inline]
    fn after_shrinking(&mut self) {
        self.mark_changed();
        if let ListView::Long(deque) = self.view()
            && self.row_limit().allows(2 * deque.len(), 2 * deque.size())
        {
            let mut bytes = Vec::with_capacity(EMPTY.len() + deque.size());
            bytes.extend((deque.len() as u16).to_le_bytes());
            bytes.extend(Row::default().bytes);
            deque.rows().for_each(|row| row.append_to(&mut bytes));
            self.set_bytes(&bytes, false);
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, item: Item) {
        let (item, limit) = (Framed::new(item), self.row_limit());
        if let Some(deque) = self.put_if_short(|row| row.place_at(end, 0), &item) {
            deque.push(end, &item, limit);
        }
    }

    /// Lets `fill` push many items at the back. The entry is rewritten only once.
    #[inline]
    pub fn extend<R>(&mut self, fill: impl FnOnce(&mut Appender) -> R) -> R {
        let limit = self.row_limit();
        self.mark_changed();
        let mut appender = match self.object_mut::<Deque>() {
            Some(deque) => {
                Appender { limit, bytes: Vec::new(), len: 0, deque: Some(mem::take(deque)) }
            }
            None => {
                let (row, mut bytes) = (short_row(self.stored()), Vec::with_capacity(2048));
                bytes.extend_from_slice(row.bytes);
                Appender { limit, bytes, len: row.len, deque: None }
            }
        };
        let result = fill(&mut appender);
        match appender.deque {
            Some(deque) => _ = self.set_object(deque),
            None => self.splice_row(
                0..short_row(self.stored()).bytes.len(),
                &[&appender.bytes],
                appender.len,
            ),
        }
        result
    }

    /// `index` is at most the length.
    pub fn insert(&mut self, index: usize, item: Item) {
        let (item, limit) = (Framed::new(item), self.row_limit());
        if let Some(deque) = self.put_if_short(|row| row.place_of(index..index), &item) {
            deque.put(index, false, &item, limit);
        }
    }

    /// `index` is less than the length.
    pub fn set(&mut self, index: usize, item: Item) {
        let (item, limit) = (Framed::new(item), self.row_limit());
        if let Some(deque) = self.put_if_short(|row| row.place_of(index..index + 1), &item) {
            deque.put(index, true, &item, limit);
            self.after_shrinking();
        }
    }

    /// Removes `count` items at `end`, or all if there are fewer.
    #[inline]
    pub fn discard(&mut self, end: End, count: usize) {
        if count == 0 {
            return;
        }
        if let Some(deque) = self.object_mut::<Deque>() {
            deque.discard(end, count);
            return self.after_shrinking();
        }
        let row = short_row(self.stored());
        let count = count.min(row.len);
        if count > 0 {
            self.cut_row(row.place_at(end, count));
        }
    }

    /// Removes the first `most` copies of `item` that a walk from `end` meets, and says how many.
    pub fn remove(&mut self, item: Item, most: usize, end: End) -> usize {
        let limit = self.row_limit();
        if let Some(deque) = self.object_mut::<Deque>() {
            let removed = deque.remove(item, most, end, limit);
            if removed > 0 {
                self.after_shrinking();
            }
            return removed;
        }
        let Some(copies) = short_row(self.stored()).copies(item, most, end) else { return 0 };
        let place = copies.gather(item, &mut self.bytes_mut()[HEADER_LEN..]);
        self.cut_row(place);
        copies.count
    }
}

impl Object for Deque {
    fn encoding(&self) -> &'static str {
        "quicklist"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, samples: usize) -> usize {
        self.footprint(samples)
    }

    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        Deque::compact(self, cursor as usize, mover).map(|index| index as u128)
    }

    fn parts(&self) -> usize {
        self.rows().len()
    }

    fn release_some(&mut self) -> usize {
        self.discard_chunks(End::Back, 1000)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::config::Config;
    use crate::types::{Entry, Limits};

    /// Makes one random change to both, of a kind that mostly adds if `growing`.
    fn change<'a>(
        list: &mut Edit<List>,
        model: &mut Vec<Item<'a>>,
        (item, growing): (Item<'a>, bool),
        random: &mut SmallRng,
    ) -> bool {
        let (end, len) = ([End::Front, End::Back][random.random_range(0..2)], model.len());
        let (index, count) = (random.random_range(0..=len), random.random_range(0..6));
        match random.random_range(if growing { 0..20 } else { 13..20 }) {
            ..10 => {
                list.push(end, item);
                model.insert(end.indexes(0, len).start, item);
            }
            17 if index < len => {
                list.set(index, item);
                model[index] = item;
            }
            10..18 => {
                list.insert(index, item);
                model.insert(index, item);
            }
            18 => {
                let count = if growing { count } else { count * count };
                list.discard(end, count);
                model.drain(end.indexes(count.min(len), len));
                return model.len() < len;
            }
            _ => {
                let most = if count == 0 && !growing { usize::MAX } else { count };
                let copies: Vec<_> = (0..len).filter(|index| model[*index] == item).collect();
                let removed = &copies[end.indexes(most.min(copies.len()), copies.len())];
                assert_eq!(list.remove(item, most, end), removed.len());
                removed.iter().rev().for_each(|index| _ = model.remove(*index));
                return model.len() < len;
            }
        }
        true
    }

    #[test]
    fn both_forms_match_a_vector() {
        let mut random = SmallRng::seed_from_u64(4);
        let text = vec![b'x'; 70_000];
        let common = [0, 3, 40, 191, 192, 300].map(|len| Item::new(&text[..len]));
        let common = [&common[..], &[7, -300, i64::MIN].map(Item::Integer)].concat();
        let rare = [3000, 65_535, 65_536, 70_000].map(|len| Item::new(&text[..len]));
        for list_chunk in [-1, -2, -9, 0, 1, 4, 100] {
            let limits = Limits { list_chunk, ..Limits::from(&Config::default()) };
            let (mut entry, mut model) = (Entry::new(b"key", Kind::List, None, &[]), Vec::new());
            let mut forms_seen = [false; 2];
            for step in 0..4000 {
                let pool = if random.random_bool(0.02) { &rare[..] } else { &common };
                let item = pool[random.random_range(0..pool.len())];
                let mut list = Edit::<List>::new(&mut entry, &limits);
                let changed = change(&mut list, &mut model, (item, step % 1000 < 500), &mut random);
                assert_eq!((list.is_changed(), list.view().len()), (changed, model.len()));
                let skipped = random.random_range(0..model.len() + 2);
                let forward = model.iter().copied();
                assert!(list.view().walk(End::Front, skipped).eq(forward.clone().skip(skipped)));
                assert!(list.view().walk(End::Back, skipped).eq(forward.rev().skip(skipped)));
                if let ListView::Long(deque) = list.view() {
                    let limit = list.row_limit();
                    let fits = |row: Row| row.len == 1 || limit.allows(row.len, row.size());
                    assert!(deque.rows().all(|row| row.len > 0 && fits(row)));
                    assert_eq!(deque.size(), deque.rows().map(Row::size).sum::<usize>());
                }
                assert_eq!(List::is_gone(&entry), model.is_empty());
                forms_seen[usize::from(entry.any_object().is_some())] = true;
            }
            assert_eq!(forms_seen, [true; 2]);
        }
    }

    #[test]
    fn a_long_list_is_freed_in_pieces() {
        let mut deque = Deque::default();
        for number in 0..2500 {
            deque.push(
                End::Back,
                &Framed::new(Item::Integer(number)),
                RowLimit { len: 1, size: 99 },
            );
        }
        assert_eq!([(); 4].map(|()| deque.release_some()), [1000, 1000, 500, 0]);
    }
}
