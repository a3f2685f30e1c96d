//! Adding, rescoring and removing members.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::packed::{self, Found, Packed};
use super::{Scored, SortedSet};
use crate::collections::packed::{Buffer, Item};
use crate::collections::skiplist::{BATCH, SkipList};
use crate::collections::table::Key;
use crate::types::counted::{self, COUNT_LEN, MOST_BYTES};
use crate::types::{Edit, Entry, Kind, Limits};

/// When, and how, a score is set. The default always sets it.
#[derive(Clone, Copy, Default)]
pub struct Rule {
    pub only_new: bool,
    pub only_existing: bool,
    pub only_greater: bool,
    pub only_less: bool,
    pub increment: bool,
    /// How many members are being set together. A long run starts in the big form.
    pub batch: usize,
}

/// What became of a member, with its score if the rule allowed one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Added(f64),
    Changed(f64),
    Same(f64),
    Refused,
    /// An infinity was to be added to its opposite.
    NotANumber,
}

impl Rule {
    #[inline]
    fn apply(self, old: Option<f64>, score: f64) -> Outcome {
        let Some(old) = old else {
            return if self.only_existing { Outcome::Refused } else { Outcome::Added(score) };
        };
        let score = if self.increment { old + score } else { score };
        if self.only_new || self.only_greater && score <= old || self.only_less && score >= old {
            Outcome::Refused
        } else if score.is_nan() {
            Outcome::NotANumber
        } else if score == old {
            Outcome::Same(score)
        } else {
            Outcome::Changed(score)
        }
    }
}

impl Outcome {
    #[inline]
    fn new_score(self) -> Option<f64> {
        match self {
            Self::Added(score) | Self::Changed(score) => Some(score),
            _ => None,
        }
    }
}

fn list_of<'a>(members: impl IntoIterator<Item = Scored<'a>>) -> SkipList {
    let mut list = SkipList::default();
    for Scored { name, score } in members {
        name.with_text(|name| list.update(Key::new(name), |_| Some(score)));
    }
    list
}

impl SortedSet {
    /// An entry for `members`, which are in order and have different names.
    pub fn entry(key: &[u8], members: &[Scored], limits: &Limits) -> Entry {
        let mut entry = Entry::new(key, Kind::SortedSet, None, &[]);
        Edit::<Self>::new(&mut entry, limits).assign(members);
        entry
    }
}

fn pack(members: &[Scored], limits: &Limits) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(MOST_BYTES.min(32 * members.len()));
    bytes.extend([0; COUNT_LEN]);
    for &member in members {
        if !member.name.is_within(limits.sorted_set_value) || bytes.len() > MOST_BYTES {
            return None;
        }
        packed::append(member, &mut bytes);
    }
    bytes[..COUNT_LEN].copy_from_slice(&counted::header(members.len()));
    Some(bytes)
}

impl Edit<'_, SortedSet> {
    /// Fills an empty set with `members`, which are in order and have different names.
    pub fn assign(&mut self, members: &[Scored]) {
        if members.len() <= self.limits.sorted_set_entries
            && let Some(bytes) = pack(members, self.limits)
        {
            return self.set_bytes(&bytes, false);
        }
        let (list, mut digits) = (self.set_object(SkipList::default()), [Buffer::new(); BATCH]);
        list.plan_for(members.len());
        for batch in members.chunks(BATCH) {
            let texts = batch.iter().zip(&mut digits);
            let texts = texts.map(|(member, digits)| (member.name.text(digits), member.score));
            list.add_new(&texts.collect::<ArrayVec<_, BATCH>>());
        }
    }

    /// Readies an empty set for `len` members. False if they may stay packed.
    pub fn reserve(&mut self, len: usize) -> bool {
        let is_big = len > self.limits.sorted_set_entries;
        is_big.then(|| self.set_object(SkipList::default()).plan_for(len)).is_some()
    }

    /// Adds those of `members` whose names are new, and returns how many.
    pub fn add_new(&mut self, members: &[(&[u8], f64)]) -> usize {
        self.mark_changed();
        if let Some(list) = self.object_mut::<SkipList>() {
            return members.chunks(BATCH).map(|batch| list.add_new(batch)).sum();
        }
        let (before, rule) = (self.view().len(), Rule { only_new: true, ..Rule::default() });
        members.iter().for_each(|&(name, score)| _ = self.set(name, score, rule));
        self.view().len() - before
    }

    #[inline]
    pub fn set(&mut self, name: &[u8], score: f64, rule: Rule) -> Outcome {
        let Some(list) = self.object_mut::<SkipList>() else {
            return self.set_packed(name, score, rule);
        };
        let mut outcome = Outcome::Refused;
        list.update(Key::new(name), |old| {
            outcome = rule.apply(old, score);
            outcome.new_score()
        });
        if outcome.new_score().is_some() {
            self.mark_changed();
        }
        outcome
    }

    fn packed(&self) -> Packed<'_> {
        Packed(self.stored().bytes())
    }

    fn set_packed(&mut self, text: &[u8], score: f64, rule: Rule) -> Outcome {
        let (name, packed) = (Item::new(text), self.packed());
        let old = packed.find(name);
        let outcome = rule.apply(old.as_ref().map(|old| old.score), score);
        let Some(score) = outcome.new_score() else { return outcome };
        let member = Scored { name, score };
        let has_room = packed.len() < self.limits.sorted_set_entries
            && text.len() <= self.limits.sorted_set_value
            && packed.0.len() + text.len() <= MOST_BYTES;
        match (old, rule.batch <= self.limits.sorted_set_entries) {
            (Some(old), true) => self.move_packed(member, old),
            (None, true) if has_room => self.add_packed(member),
            _ => {
                let list = list_of(self.view().iter().chain([member]));
                self.set_object(list);
            }
        }
        outcome
    }

    fn add_packed(&mut self, member: Scored) {
        let len = self.packed().len();
        if self.packed().0.is_empty() {
            self.splice(0..0, &[&[0; COUNT_LEN]]);
        }
        let place = self.packed().place_for(member, COUNT_LEN..self.packed().0.len());
        packed::encode(member, |parts| self.splice(place..place, parts));
        self.set_packed_len(len + 1);
    }

    /// Rewrites the member where it is, which seldom changes its size, and rotates it into place.
    fn move_packed(&mut self, member: Scored, Found { score, bytes: old, .. }: Found) {
        let (is_rising, before) = (member.score > score, self.packed().0.len());
        let others = if is_rising { old.end..before } else { COUNT_LEN..old.start };
        let place = self.packed().place_for(member, others);
        packed::encode(member, |parts| self.splice(old.clone(), parts));
        let bytes = self.bytes_mut();
        let size = old.len() + bytes.len() - before;
        if is_rising {
            bytes[old.start..place + size - old.len()].rotate_left(size);
        } else {
            bytes[place..old.start + size].rotate_right(size);
        }
    }

    fn set_packed_len(&mut self, len: usize) {
        self.bytes_mut()[..COUNT_LEN].copy_from_slice(&counted::header(len));
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        if let Some(list) = self.object_mut::<SkipList>() {
            return list.remove(Key::new(name)).then(|| self.mark_changed()).is_some();
        }
        self.packed().find(Item::new(name)).map(|found| self.remove_counted(found.bytes)).is_some()
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        if ranks.is_empty() {
            return;
        }
        self.mark_changed();
        if let Some(list) = self.object_mut::<SkipList>() {
            return list.remove_ranks(ranks);
        }
        let len = self.packed().len() - ranks.len();
        self.splice(self.packed().bytes_of(ranks), &[]);
        self.set_packed_len(len);
    }
}
