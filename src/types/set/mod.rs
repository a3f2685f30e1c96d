//! Sets: a sorted array while they are a few integers, packed while they are small, then a table.

pub mod algebra;
mod change;
mod integers;
#[cfg(test)]
mod tests;

use rand::{Rng, RngExt};

use super::counted::{self, COUNT_LEN};
use super::{Kind, Population, Stored, Type};
use crate::collections::item_index::ItemIndex;
use crate::collections::packed::{Cursor, Item};
use crate::collections::record::Record;
use crate::collections::table::{Key, Lookahead, Table};
use integers::Integers;

/// With this many members and as many questions, indexing a packed set beats searching it for each.
const WORTH_AN_INDEX: usize = 10;

pub struct Set;

pub(super) type Big = Table<Record<(), false>>;

impl Type for Set {
    const KIND: Kind = Kind::Set;
    type View<'a> = Members<'a>;

    #[inline]
    fn view(stored: &Stored) -> Members<'_> {
        Members(match stored.object::<Big>() {
            Some(table) => Form::Table(table),
            None if stored.variant() || stored.bytes().is_empty() => {
                Form::Integers(Integers::new(stored.bytes()))
            }
            None => Form::Packed(stored.bytes()),
        })
    }

    #[inline]
    fn is_gone(stored: &Stored) -> bool {
        Self::view(stored).is_empty()
    }
}

/// A set, to read. The default is empty. A big set gives every member as `Item::Bytes`.
#[derive(Clone, Copy)]
pub struct Members<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Integers(Integers<'a>),
    Packed(&'a [u8]),
    Table(&'a Big),
}

impl Default for Members<'_> {
    fn default() -> Self {
        Self(Form::Packed(&[]))
    }
}

impl<'a> Members<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Integers(integers) => integers.len(),
            Form::Packed(bytes) => counted::count(bytes),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(self, member: &[u8]) -> bool {
        self.contains_item(Item::Bytes(member))
    }

    #[inline]
    pub fn contains_item(self, member: Item) -> bool {
        match self.0 {
            Form::Integers(integers) => {
                matches!(member.canonical(), Item::Integer(n) if integers.search(n).is_ok())
            }
            Form::Packed(bytes) => {
                Cursor::new(bytes, COUNT_LEN).seek(&member.canonical().encode(), 1).is_some()
            }
            Form::Table(table) => member.with_text(|text| table.get(Key::new(text)).is_some()),
        }
    }

    /// Tells, in order, whether each of `items` is a member.
    pub fn contains_each<'i>(
        self,
        items: impl Iterator<Item = Item<'i>> + Clone,
        mut answer: impl FnMut(Item<'i>, bool),
    ) {
        if let Form::Integers(integers) = self.0 {
            let mut place = 0;
            return items.for_each(|item| {
                let Item::Integer(number) = item.canonical() else { return answer(item, false) };
                answer(item, integers.contains_near(number, &mut place));
            });
        }
        if let Form::Packed(bytes) = self.0
            && self.len().min(items.size_hint().0) >= WORTH_AN_INDEX
        {
            let mut cursor = Cursor::new(bytes, COUNT_LEN);
            let places = std::iter::from_fn(|| Some(cursor.next_with_range()?.1.start));
            let index = ItemIndex::of(self.len(), places, |at| Item::decode(&bytes[at..]).0);
            let index = index.expect("a set's members are distinct");
            return items.for_each(|item| answer(item, index.contains(item.canonical())));
        }
        let Form::Table(table) = self.0 else {
            return items.for_each(|item| answer(item, self.contains_item(item)));
        };
        let mut keys = Lookahead::new(items.clone().filter_map(|item| match item {
            Item::Bytes(text) => Some(text),
            Item::Integer(_) => None,
        }));
        for item in items {
            let is_member = match item {
                Item::Bytes(_) => keys.next(table).and_then(|key| table.get(key)).is_some(),
                Item::Integer(_) => self.contains_item(item),
            };
            answer(item, is_member);
        }
    }

    /// Internal iteration (`for_each`) is the fast way through this.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Item<'a>> {
        let (integers, packed, table) = match self.0 {
            Form::Integers(integers) => (integers, &[][..], None),
            Form::Packed(bytes) => (Integers::new(&[]), bytes, None),
            Form::Table(table) => (Integers::new(&[]), &[][..], Some(table)),
        };
        let big = table.into_iter().flat_map(Table::iter).map(|member| Item::Bytes(member.key()));
        integers.iter().map(Item::Integer).chain(Cursor::new(packed, COUNT_LEN)).chain(big)
    }

    /// One step of SSCAN. A small set is visited whole.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Item<'a>)) -> u64 {
        if let Form::Table(table) = self.0 {
            return table.scan(cursor, count, |member| visit(Item::Bytes(member.key())));
        }
        self.iter().for_each(visit);
        0
    }
}

impl<'a> Population<'a> for Members<'a> {
    type Element = Item<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn elements(self) -> impl Iterator<Item = Item<'a>> {
        self.iter()
    }

    fn draw(self, random: &mut impl Rng) -> Option<Item<'a>> {
        match self.0 {
            Form::Integers(integers) if !self.is_empty() => {
                Some(Item::Integer(integers.get(random.random_range(0..integers.len()))))
            }
            Form::Table(table) => table.random(random).map(|member| Item::Bytes(member.key())),
            _ => None,
        }
    }

    fn name(member: Item<'a>) -> Item<'a> {
        member
    }
}
