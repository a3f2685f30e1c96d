//! Random picks from a hash, a set or a sorted set.

use ahash::AHashSet;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::collections::packed::Item;

/// The most elements that are listed to make picks quicker, so that the list stays small.
const MOST_LISTED: usize = 1 << 16;

/// A view that elements can be drawn from, each as likely as every other.
pub trait Population<'a>: Copy {
    type Element: Copy;

    fn size(self) -> usize;

    fn elements(self) -> impl Iterator<Item = Self::Element>;

    /// One element, or `None` if this form can reach it only by walking.
    fn draw(self, random: &mut impl Rng) -> Option<Self::Element>;

    /// What tells an element from the others.
    fn name(element: Self::Element) -> Item<'a>;

    fn one(self, random: &mut impl Rng) -> Option<Self::Element> {
        let walked = |random: &mut _| RngExt::random_range(random, 0..self.size().max(1));
        self.draw(random).or_else(|| self.elements().nth(walked(random)))
    }

    /// Visits `count` different elements, or all if there are no more.
    fn distinct(self, count: usize, random: &mut impl Rng, mut visit: impl FnMut(Self::Element)) {
        let mut left = self.size();
        if count >= left {
            return self.elements().for_each(visit);
        }
        // Drawing costs several times as much as walking past an element.
        if count < left / 8 && self.draw(random).is_some() {
            let mut seen = AHashSet::with_capacity(count);
            let draws = std::iter::from_fn(|| self.draw(random));
            return draws.filter(|&pick| seen.insert(Self::name(pick))).take(count).for_each(visit);
        }
        let mut wanted = count;
        let picks = self.elements().filter(|_| {
            let is_picked = random.random_range(0..left) < wanted;
            (left, wanted) = (left - 1, wanted - usize::from(is_picked));
            is_picked
        });
        picks.take(count).for_each(&mut visit);
    }

    /// Independent picks, without end unless the view is empty. About `count` will be taken.
    fn repeated(self, count: usize, random: &mut impl Rng) -> impl Iterator<Item = Self::Element> {
        let is_worth_listing = count >= self.size() && self.size() <= MOST_LISTED;
        let is_listed = count > 1 && (is_worth_listing || self.draw(random).is_none());
        let listed: Vec<_> = if is_listed { self.elements().collect() } else { Vec::new() };
        std::iter::from_fn(move || listed.choose(random).copied().or_else(|| self.one(random)))
    }
}
