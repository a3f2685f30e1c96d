//! Sorted sets: packed while they are small, then a skiplist.
//!
//! Every kind of range is first turned into a range of ranks, so that reading, counting, storing
//! and removing one are each written once.

pub mod algebra;
mod change;
mod packed;
mod range;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;

use rand::{Rng, RngExt};

use super::{Kind, Object, Population, Stored, Type};
use crate::base::slab::Mover;
use crate::collections::packed::{Buffer, Item};
use crate::collections::skiplist::{self, SkipList};
use crate::collections::table::Key;
pub use change::{Outcome, Rule};
use packed::Packed;
pub use range::{NameBound, ScoreBound};

pub struct SortedSet;

impl Type for SortedSet {
    const KIND: Kind = Kind::SortedSet;
    type View<'a> = Ranking<'a>;

    #[inline]
    fn view(stored: &Stored) -> Ranking<'_> {
        Ranking(stored.object().map_or(Form::Packed(Packed(stored.bytes())), Form::Big))
    }

    #[inline]
    fn is_gone(stored: &Stored) -> bool {
        Self::view(stored).is_empty()
    }
}

/// A member and its score, which is never NaN.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    pub name: Item<'a>,
    pub score: f64,
}

impl Scored<'_> {
    /// By score, and then by the bytes of the name.
    #[inline]
    pub fn order(&self, other: &Scored) -> Ordering {
        match self.score.partial_cmp(&other.score) {
            Some(order) if order.is_ne() => order,
            _ => self.name.text(&mut Buffer::new()).cmp(other.name.text(&mut Buffer::new())),
        }
    }
}

/// A sorted set, to read. The default is empty. A big one gives every name as `Item::Bytes`.
#[derive(Clone, Copy)]
pub struct Ranking<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(Packed<'a>),
    Big(&'a SkipList),
}

impl Default for Ranking<'_> {
    fn default() -> Self {
        Self(Form::Packed(Packed(&[])))
    }
}

impl<'a> Ranking<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(packed) => packed.len(),
            Form::Big(list) => list.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn is_packed(self) -> bool {
        matches!(self.0, Form::Packed(_))
    }

    #[inline]
    pub fn score(self, name: &[u8]) -> Option<f64> {
        match self.0 {
            Form::Packed(packed) => packed.find(Item::new(name)).map(|found| found.score),
            Form::Big(list) => list.score(Key::new(name)),
        }
    }

    /// Starts to load members that are about to be looked up.
    #[inline]
    pub fn prefetch<'n>(self, names: impl ExactSizeIterator<Item = &'n [u8]>) {
        if names.len() > 1
            && let Form::Big(list) = self.0
        {
            list.prefetch(names);
        }
    }

    /// How many members come before `name`, and its score.
    #[inline]
    pub fn rank(self, name: &[u8]) -> Option<(usize, f64)> {
        match self.0 {
            Form::Packed(packed) => packed.find(Item::new(name)).map(|at| (at.rank, at.score)),
            Form::Big(list) => list.rank(Key::new(name)),
        }
    }

    /// The members at `ranks`, from the last if `backward`.
    #[inline]
    pub fn walk(self, ranks: Range<usize>, backward: bool) -> impl Iterator<Item = Scored<'a>> {
        match self.0 {
            Form::Packed(packed) => {
                let members = packed.members_from(ranks.start).take(ranks.len());
                if backward && ranks.len() > 1 {
                    let mut stack = Vec::with_capacity(ranks.len());
                    stack.extend(members);
                    Walk::Stacked(stack)
                } else {
                    Walk::Packed(members)
                }
            }
            Form::Big(list) => Walk::Big(list.walk(ranks, backward)),
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Scored<'a>> {
        self.walk(0..self.len(), false)
    }

    fn at(self, rank: usize) -> Scored<'a> {
        self.walk(rank..rank + 1, false).next().expect("the rank is below the length")
    }

    /// One step of ZSCAN. A small set is visited whole.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Scored<'a>)) -> u64 {
        if let Form::Big(list) = self.0 {
            return list.scan(cursor, count, |name, score| visit((name, score).into()));
        }
        self.iter().for_each(visit);
        0
    }
}

impl<'a> From<(&'a [u8], f64)> for Scored<'a> {
    #[inline]
    fn from((name, score): (&'a [u8], f64)) -> Self {
        Self { name: Item::Bytes(name), score }
    }
}

enum Walk<'a> {
    Packed(std::iter::Take<packed::Members<'a>>),
    /// Packed members can be read only forward.
    Stacked(Vec<Scored<'a>>),
    Big(Option<skiplist::Walk<'a>>),
}

impl<'a> Iterator for Walk<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        match self {
            Self::Packed(members) => members.next(),
            Self::Stacked(stack) => stack.pop(),
            Self::Big(walk) => walk.as_mut()?.next().map(Scored::from),
        }
    }
}

impl<'a> Population<'a> for Ranking<'a> {
    type Element = Scored<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn elements(self) -> impl Iterator<Item = Scored<'a>> {
        self.iter()
    }

    fn draw(self, random: &mut impl Rng) -> Option<Scored<'a>> {
        (!self.is_packed() && !self.is_empty()).then(|| self.at(random.random_range(0..self.len())))
    }

    fn name(member: Scored<'a>) -> Item<'a> {
        member.name
    }
}

impl Object for SkipList {
    fn encoding(&self) -> &'static str {
        "skiplist"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, samples: usize) -> usize {
        size_of::<Self>() + SkipList::footprint(self, samples)
    }

    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        SkipList::compact(self, cursor as u64, mover).map(u128::from)
    }

    fn parts(&self) -> usize {
        self.len()
    }

    fn release_some(&mut self) -> usize {
        SkipList::release_some(self)
    }

    fn prefetch(&self, names: &mut dyn Iterator<Item = &[u8]>) {
        SkipList::prefetch(self, names);
    }
}
