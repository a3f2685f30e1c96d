//! A hash as a reader sees it while expired fields may not be removed.

use rand::Rng;

use super::{Fields, Form, Pair};
use crate::base::clock::Millis;
use crate::collections::packed::Item;
use crate::types::Population;

#[derive(Clone, Copy)]
pub struct Live<'a> {
    all: Fields<'a>,
    /// Fields whose deadlines are before this are left out. `None` if there are none.
    horizon: Option<Millis>,
}

impl<'a> Live<'a> {
    #[inline]
    pub fn new(all: Fields<'a>, horizon: Option<Millis>) -> Self {
        Self { all, horizon }
    }

    #[inline]
    fn shows(self, field: Item) -> bool {
        self.horizon.is_none_or(|now| !field.with_text(|field| self.all.is_due(field, now)))
    }

    #[inline]
    pub fn len(self) -> usize {
        self.all.len() - self.horizon.map_or(0, |now| self.all.count_due(now))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, field: &[u8]) -> Option<Item<'a>> {
        self.all.get(field).filter(|_| self.shows(Item::Bytes(field)))
    }

    /// Visits the value of each of `fields`, in order.
    #[inline]
    pub fn get_each(self, fields: &[&[u8]], mut visit: impl FnMut(Option<Item<'a>>)) {
        match self.horizon {
            None => self.all.get_each(fields.iter().copied(), visit),
            Some(_) => fields.iter().for_each(|field| visit(self.get(field))),
        }
    }

    /// `None` if there is no such field.
    pub fn deadline(self, field: &[u8]) -> Option<Option<Millis>> {
        self.all.deadline(field).filter(|_| self.shows(Item::Bytes(field)))
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Pair<'a>> {
        self.all.iter().filter(move |&(field, _)| self.shows(field))
    }

    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Pair<'a>)) -> u64 {
        self.all.scan(cursor, count, |pair| {
            if self.shows(pair.0) {
                visit(pair);
            }
        })
    }
}

impl<'a> Population<'a> for Live<'a> {
    type Element = Pair<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn elements(self) -> impl Iterator<Item = Pair<'a>> {
        self.iter()
    }

    fn draw(self, random: &mut impl Rng) -> Option<Pair<'a>> {
        // When nearly all are hidden, luck is slower than a walk.
        let is_worth_trying = self.horizon.is_none() || self.len() > self.all.len() / 64;
        let draws = std::iter::from_fn(|| self.all.draw(random));
        draws.take_while(|_| is_worth_trying).find(|&(field, _)| self.shows(field))
    }

    fn name((field, _): Pair<'a>) -> Item<'a> {
        field
    }
}

impl Fields<'_> {
    /// Whether `field` has a deadline before `now`.
    #[inline(never)]
    pub fn is_due(self, field: &[u8], now: Millis) -> bool {
        self.deadline(field).flatten().is_some_and(|deadline| deadline < now)
    }

    #[inline(never)]
    fn count_due(self, now: Millis) -> usize {
        match self.0 {
            Form::Packed(packed) => {
                packed.iter().filter_map(|found| found.deadline).filter(|&time| time < now).count()
            }
            Form::Big(big) => {
                big.deadlines.as_ref().map_or(0, |order| order.count_before(now as f64, &[]))
            }
        }
    }
}
