//! A short-lived hash index of items that lie elsewhere, which replaces many searches of a packed
//! collection with one pass over it.

use super::packed::Item;
use super::table::Key;

/// So sparse that nearly every search ends at its first slot.
const SLOTS_PER_ITEM: usize = 6;
const VACANT: u32 = u32::MAX;

/// Items must be canonical. Each is known by a place, which `item_at` turns back into it.
pub struct ItemIndex<F> {
    slots: Vec<u32>,
    item_at: F,
}

impl<'a, F: Fn(usize) -> Item<'a>> ItemIndex<F> {
    /// An index of the `len` items at `places`, or `None` if one is repeated.
    #[inline]
    pub fn of(len: usize, places: impl Iterator<Item = usize>, item_at: F) -> Option<Self> {
        let slots = vec![VACANT; (SLOTS_PER_ITEM * len).next_power_of_two()];
        let mut index = Self { slots, item_at };
        for place in places.take(len) {
            let slot = index.vacancy_for((index.item_at)(place))?;
            index.slots[slot] = place as u32;
        }
        Some(index)
    }

    #[inline]
    pub fn contains(&self, item: Item) -> bool {
        self.vacancy_for(item).is_none()
    }

    /// `None` if it is there already.
    #[inline(always)]
    fn vacancy_for(&self, item: Item) -> Option<usize> {
        let mut slot = match item {
            Item::Bytes(text) => Key::new(text).hash,
            Item::Integer(number) => Key::new(&number.to_le_bytes()).hash,
        } as usize;
        loop {
            slot &= self.slots.len() - 1;
            match self.slots[slot] {
                VACANT => return Some(slot),
                place if (self.item_at)(place as usize) == item => return None,
                _ => slot += 1,
            }
        }
    }
}

/// Whether two of the `len` canonical items that `item_at` gives are the same.
#[inline]
pub fn has_repeats<'a>(len: usize, item_at: impl Fn(usize) -> Item<'a>) -> bool {
    /// Up to this many, comparing each with each beats hashing them.
    const FEW: usize = 8;
    if len <= FEW {
        return (1..len).any(|at| (0..at).any(|earlier| item_at(earlier) == item_at(at)));
    }
    ItemIndex::of(len, 0..len, item_at).is_none()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn it_finds_what_a_set_does() {
        let mut random = SmallRng::seed_from_u64(2);
        let texts = Vec::from_iter((0..2000).map(|n| format!("{}{}", ["", "x"][n % 2], n / 2)));
        let all = Vec::from_iter(texts.iter().map(|text| Item::new(text.as_bytes())));
        for len in 0..150 {
            let items = Vec::from_iter((0..len).map(|_| all[random.random_range(0..all.len())]));
            let model = HashSet::<_>::from_iter(&items);
            let index = ItemIndex::of(len, 0..len, |place| items[place]);
            assert_eq!(has_repeats(len, |place| items[place]), model.len() < len);
            let Some(index) = index else { continue };
            assert!(all.iter().all(|item| index.contains(*item) == model.contains(item)));
        }
    }
}
