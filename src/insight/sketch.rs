//! Figures for the heaviest of any number of names, in fixed memory.
//!
//! A name belongs to one set of four slots. With all four taken, its weight wears down the credit
//! of the weakest, and it takes that slot once the credit is gone. So a name that outweighs the rest
//! of its set, about a 256th of everything, keeps its slot. Its figures start when it takes the slot,
//! and are never too high.

use xxhash_rust::xxh3::xxh3_64_with_seed;

const SETS: usize = 256;
const WAYS: usize = 4;
/// Longer names are not counted.
pub(super) const LONGEST_NAME: usize = 1024;
/// A slot that has faded to less is given up.
const LEAST_CREDIT: f64 = 0.01;

#[derive(Clone, Copy, Default)]
struct Claim {
    hash: u64,
    /// Zero for a free slot.
    credit: f64,
}

#[derive(Default)]
pub(super) struct Slot<T> {
    pub database: usize,
    pub name: Vec<u8>,
    pub figures: T,
}

pub(super) struct Sketch<T> {
    seed: u64,
    /// Apart from the slots, so that a name which gets none touches only these.
    claims: Vec<Claim>,
    slots: Vec<Slot<T>>,
}

impl<T: Default> Sketch<T> {
    pub fn new(seed: u64) -> Self {
        let slots = (0..SETS * WAYS).map(|_| Slot::default()).collect();
        Self { seed, claims: vec![Claim::default(); SETS * WAYS], slots }
    }

    /// The name's hash, and its slot or else the weakest of its set.
    fn place(&self, database: usize, name: &[u8]) -> (u64, Result<usize, usize>) {
        let hash = xxh3_64_with_seed(name, self.seed ^ database as u64);
        let first = hash as usize % SETS * WAYS;
        let mut weakest = first;
        for (index, claim) in (first..).zip(&self.claims[first..first + WAYS]) {
            if claim.hash == hash && claim.credit > 0.0 {
                return (hash, Ok(index));
            } else if claim.credit < self.claims[weakest].credit {
                weakest = index;
            }
        }
        (hash, Err(weakest))
    }

    /// Adds weight to a name. Gives its figures, if it has a slot.
    pub fn add(&mut self, database: usize, name: &[u8], weight: f64) -> Option<&mut T> {
        if name.len() > LONGEST_NAME {
            return None;
        }
        let index = match self.place(database, name) {
            (_, Ok(index)) => index,
            (_, Err(weakest)) if self.claims[weakest].credit > weight => {
                self.claims[weakest].credit -= weight;
                return None;
            }
            (hash, Err(weakest)) => {
                self.claims[weakest] = Claim { hash, credit: 0.0 };
                let slot = &mut self.slots[weakest];
                (slot.database, slot.figures) = (database, T::default());
                name.clone_into(&mut slot.name);
                weakest
            }
        };
        self.claims[index].credit += weight;
        Some(&mut self.slots[index].figures)
    }

    pub fn get(&self, database: usize, name: &[u8]) -> Option<&T> {
        self.place(database, name).1.ok().map(|index| &self.slots[index].figures)
    }

    pub fn get_mut(&mut self, database: usize, name: &[u8]) -> Option<&mut T> {
        self.place(database, name).1.ok().map(|index| &mut self.slots[index].figures)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot<T>> {
        let slots = self.slots.iter().zip(&self.claims);
        slots.filter(|(_, claim)| claim.credit > 0.0).map(|(slot, _)| slot)
    }

    /// Multiplies each credit by `factor`. `fade` does the same for the figures.
    pub fn fade(&mut self, factor: f64, fade: impl Fn(&mut T)) {
        for (claim, slot) in self.claims.iter_mut().zip(&mut self.slots) {
            claim.credit *= factor;
            if claim.credit < LEAST_CREDIT {
                claim.credit = 0.0;
            } else {
                fade(&mut slot.figures);
            }
        }
    }

    pub fn clear(&mut self) {
        self.claims.fill(Claim::default());
        self.slots.iter_mut().for_each(|slot| slot.figures = T::default());
    }
}

/// The `count` items with the highest measure, highest first.
pub(super) fn highest<T>(
    items: impl Iterator<Item = T>,
    count: usize,
    measure: impl Fn(&T) -> f64,
) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_by(|a, b| measure(b).total_cmp(&measure(a)));
    items.truncate(count);
    items
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn heavy_names_are_counted_almost_exactly_and_none_too_high() {
        let mut random = SmallRng::seed_from_u64(1);
        let (mut sketch, mut model) = (Sketch::<u32>::new(7), HashMap::<_, u32>::new());
        for _ in 0..100_000 {
            let names: u32 = if random.random_bool(0.2) { 20 } else { 1_000_000 };
            let name = random.random_range(0..names).to_le_bytes();
            *model.entry(name).or_default() += 1;
            sketch.add(0, &name, 1.0).into_iter().for_each(|count| *count += 1);
        }
        assert!(sketch.iter().all(|slot| slot.figures <= model[&slot.name[..]]));
        for name in (0..20u32).map(u32::to_le_bytes) {
            assert!(*sketch.get(0, &name).unwrap() >= model[&name] * 98 / 100);
            assert_eq!(sketch.get(1, &name), None);
        }
        sketch.fade(1e-6, |_| ());
        assert_eq!(sketch.iter().count(), 0);
    }
}
