//! Hashes: packed while they are small, then a table. A field may have a deadline.
//!
//! A hash pays for deadlines only once it is given one. The entry's variant bit is then set, and a
//! packed hash keeps a third item for each field, and after its count a time no later than any of
//! its deadlines. A big hash keeps its deadlines apart, in order.

mod change;
mod deadlines;
mod live;
mod packer;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::Rng;

pub use self::live::Live;
pub use self::packer::Packer;
use super::counted::{self, COUNT_LEN};
use super::{FrozenValue, Kind, Object, Population, Stored, Type};
use crate::base::clock::Millis;
use crate::base::slab::Mover;
use crate::collections::packed::{Cursor, Encoded, Item};
use crate::collections::record::{Record, View};
use crate::collections::skiplist::SkipList;
use crate::collections::table::{Key, Lookahead, Table};

pub struct Hash;

impl Type for Hash {
    const KIND: Kind = Kind::Hash;
    type View<'a> = Fields<'a>;

    #[inline]
    fn view(stored: &Stored) -> Fields<'_> {
        Fields(stored.object().map_or(Form::Packed(Packed::of(stored)), Form::Big))
    }

    #[inline]
    fn is_gone(stored: &Stored) -> bool {
        Self::view(stored).is_empty()
    }
}

/// A field and its value.
pub type Pair<'a> = (Item<'a>, Item<'a>);

/// A hash, to read. The default is empty. A big hash gives every text as `Item::Bytes`.
#[derive(Clone, Copy)]
pub struct Fields<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(Packed<'a>),
    Big(&'a Big),
}

impl Default for Fields<'_> {
    fn default() -> Self {
        Self(Form::Packed(Packed::default()))
    }
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(packed) => packed.len(),
            Form::Big(big) => big.fields.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, field: &[u8]) -> Option<Item<'a>> {
        match self.0 {
            Form::Packed(packed) => packed.find(&Encoded::new(field)).map(|found| found.value),
            Form::Big(big) => big.get(Key::new(field)),
        }
    }

    /// Visits the value of each of `fields`, in order.
    #[inline]
    pub fn get_each<'f>(
        self,
        fields: impl Iterator<Item = &'f [u8]>,
        mut visit: impl FnMut(Option<Item<'a>>),
    ) {
        let Form::Big(big) = self.0 else { return fields.for_each(|field| visit(self.get(field))) };
        let mut keys = Lookahead::new(fields);
        while let Some(key) = keys.next(&big.fields) {
            visit(big.get(key));
        }
    }

    /// Internal iteration (`for_each`) is the fast way through this.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Pair<'a>> {
        let (packed, table) = match self.0 {
            Form::Packed(packed) => (packed, None),
            Form::Big(big) => (Packed::default(), Some(&big.fields)),
        };
        let small = packed.iter().map(|found| (found.field, found.value));
        small.chain(table.into_iter().flat_map(Table::iter).map(pair))
    }

    /// One step of HSCAN. A small hash is visited whole.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Pair<'a>)) -> u64 {
        if let Form::Big(big) = self.0 {
            return big.fields.scan(cursor, count, |record| visit(pair(record)));
        }
        self.iter().for_each(visit);
        0
    }
}

impl<'a> Population<'a> for Fields<'a> {
    type Element = Pair<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn elements(self) -> impl Iterator<Item = Pair<'a>> {
        self.iter()
    }

    fn draw(self, random: &mut impl Rng) -> Option<Pair<'a>> {
        let Form::Big(big) = self.0 else { return None };
        big.fields.random(random).map(pair)
    }

    fn name((field, _): Pair<'a>) -> Item<'a> {
        field
    }
}

#[inline]
fn pair(record: &View<(), true>) -> Pair<'_> {
    (Item::Bytes(record.key()), Item::Bytes(record.value()))
}

#[derive(Clone, Copy, Default)]
struct Packed<'a> {
    bytes: &'a [u8],
    is_timed: bool,
}

/// Where a timed hash keeps the time before which no field is due.
const EARLIEST: Range<usize> = COUNT_LEN..COUNT_LEN + size_of::<Millis>();

/// A field of a packed hash, with the ranges of its items. An untimed hash's deadlines are empty.
struct Found<'a> {
    field: Item<'a>,
    value: Item<'a>,
    deadline: Option<Millis>,
    start: usize,
    value_range: Range<usize>,
    end: usize,
}

impl<'a> Packed<'a> {
    #[inline]
    fn of(stored: &'a Stored) -> Self {
        Self { bytes: stored.bytes(), is_timed: stored.variant() }
    }

    #[inline]
    fn len(self) -> usize {
        counted::count(self.bytes)
    }

    #[inline]
    fn stride(self) -> usize {
        2 + usize::from(self.is_timed)
    }

    #[inline]
    fn cursor(self) -> Cursor<'a> {
        Cursor::new(self.bytes, if self.is_timed { EARLIEST.end } else { COUNT_LEN })
    }

    #[inline(always)]
    fn read(self, cursor: &mut Cursor<'a>) -> Option<Found<'a>> {
        let (start, field) = (cursor.offset(), cursor.next()?);
        let (value, value_range) = cursor.next_with_range()?;
        let deadline = if self.is_timed { deadlines::from_item(cursor.next()?) } else { None };
        Some(Found { field, value, deadline, start, value_range, end: cursor.offset() })
    }

    #[inline(always)]
    fn find(self, field: &Encoded) -> Option<Found<'a>> {
        let start = self.cursor().seek(field, self.stride())?.start;
        self.read(&mut Cursor::new(self.bytes, start))
    }

    #[inline]
    fn iter(self) -> impl Iterator<Item = Found<'a>> {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || self.read(&mut cursor))
    }
}

#[derive(Clone, Default)]
pub(super) struct Big {
    fields: Table<Record<(), true>>,
    /// The fields that have a deadline, with it as their score.
    deadlines: Option<Box<SkipList>>,
}

impl Big {
    pub(super) fn freeze(&mut self) -> FrozenValue {
        let earliest = self.earliest_deadline();
        let deadlines = earliest.zip(self.deadlines.as_mut().map(|deadlines| deadlines.freeze()));
        FrozenValue::Hash(self.fields.freeze(), deadlines)
    }

    #[inline]
    fn get(&self, field: Key) -> Option<Item<'_>> {
        self.fields.get(field).map(|record| Item::Bytes(record.value()))
    }
}

impl Object for Big {
    fn encoding(&self) -> &'static str {
        self.fields.encoding()
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, samples: usize) -> usize {
        let deadlines = self.deadlines.as_ref().map_or(0, |deadlines| deadlines.footprint(samples));
        Object::footprint(&self.fields, samples) + deadlines
    }

    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        const IN_DEADLINES: u128 = 1 << 64;
        if cursor < IN_DEADLINES
            && let Some(next) = Object::compact(&mut self.fields, cursor, mover)
        {
            return Some(next);
        }
        let cursor = cursor.saturating_sub(IN_DEADLINES);
        Some(IN_DEADLINES + Object::compact(&mut **self.deadlines.as_mut()?, cursor, mover)?)
    }

    fn parts(&self) -> usize {
        self.fields.len() + self.deadlines.as_ref().map_or(0, |deadlines| deadlines.len())
    }

    fn prefetch(&self, names: &mut dyn Iterator<Item = &[u8]>) {
        self.fields.prefetch(names);
    }

    fn release_some(&mut self) -> usize {
        let deadlines = self.deadlines.as_mut().map_or(0, |deadlines| deadlines.release_some());
        if deadlines > 0 { deadlines } else { self.fields.release_some() }
    }
}
