//! A set of hash slots. It is stored as its ranges.

use serde::{Deserialize, Serialize};

use super::slot::{SLOTS, Slot};

/// The first and the last slot of a run.
pub type SlotRange = (Slot, Slot);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<SlotRange>", try_from = "Vec<SlotRange>")]
pub struct SlotSet([u64; SLOTS / 64]);

impl Default for SlotSet {
    fn default() -> Self {
        Self([0; _])
    }
}

#[inline(always)]
fn place(slot: Slot) -> (usize, u64) {
    (usize::from(slot) % SLOTS / 64, 1 << (slot % 64))
}

impl SlotSet {
    #[inline(always)]
    pub fn contains(&self, slot: Slot) -> bool {
        let (word, bit) = place(slot);
        self.0[word] & bit != 0
    }

    /// False if it was there already.
    pub fn insert(&mut self, slot: Slot) -> bool {
        let ((word, bit), is_new) = (place(slot), !self.contains(slot));
        self.0[word] |= bit;
        is_new
    }

    pub fn remove(&mut self, slot: Slot) {
        let (word, bit) = place(slot);
        self.0[word] &= !bit;
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own &= !other);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.0.iter().zip((0..).step_by(64)).flat_map(|(&word, first): (_, Slot)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| first + rest.trailing_zeros() as Slot)
        })
    }

    pub fn ranges(&self) -> Vec<SlotRange> {
        let mut ranges = Vec::<SlotRange>::new();
        for slot in self.iter() {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == slot => *last = slot,
                _ => ranges.push((slot, slot)),
            }
        }
        ranges
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.insert(slot));
        set
    }
}

impl From<SlotSet> for Vec<SlotRange> {
    fn from(set: SlotSet) -> Self {
        set.ranges()
    }
}

impl TryFrom<Vec<SlotRange>> for SlotSet {
    type Error = &'static str;

    fn try_from(ranges: Vec<SlotRange>) -> Result<Self, Self::Error> {
        if ranges.iter().any(|&(first, last)| first > last || usize::from(last) >= SLOTS) {
            return Err("a range of slots is not within 0 to 16383");
        }
        Ok(ranges.into_iter().flat_map(|(first, last)| first..=last).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_plain_set_and_survives_storing() {
        let mut random = SmallRng::seed_from_u64(1);
        let (mut set, mut model) = (SlotSet::default(), BTreeSet::new());
        for slot in (0..20_000).map(|_| random.random_range(0..SLOTS as Slot)).chain([0, 16383]) {
            assert_eq!(set.insert(slot), model.insert(slot));
            set.remove(slot / 3 + 1);
            model.remove(&(slot / 3 + 1));
        }
        assert!(set.iter().eq(model.iter().copied()) && set.len() == model.len());
        let text = serde_json::to_string(&set).unwrap();
        assert_eq!(serde_json::from_str::<SlotSet>(&text).unwrap(), set);
        assert_eq!(SlotSet::from_iter([5, 63, 64, 65]).ranges(), [(5, 5), (63, 65)]);
        assert!(serde_json::from_str::<SlotSet>("[[0,16384]]").is_err());
    }
}
