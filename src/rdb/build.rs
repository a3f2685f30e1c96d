//! Making collections of decoded elements, and refusing those that repeat one.
//!
//! The elements of a small value are gathered, so that it is packed in one pass. Those of a big one
//! are added in batches as they come, so that it is never held twice.

use arrayvec::ArrayVec;

use super::{Error, Result, require};
use crate::base::clock::Millis;
use crate::collections::item_index::has_repeats;
use crate::collections::packed::{Buffer, Item};
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::sorted_set::{Scored, SortedSet};
use crate::types::{Edit, Entry, Limits, Type};

/// As many as the default settings keep packed.
const GATHERED: usize = 512;
const BATCH: usize = 64;
const REPEATED: &str = "an element is repeated";

/// A field, its value and its deadline.
pub type Field<'a> = (Item<'a>, Item<'a>, Option<Millis>);

/// What a value is made for.
#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub key: &'a [u8],
    pub deadline: Option<Millis>,
    pub limits: &'a Limits,
}

impl Builder<'_> {
    #[inline]
    pub(super) fn entry<T: Type>(
        self,
        fill: impl FnOnce(&mut Edit<T>) -> Result<()>,
    ) -> Result<Entry> {
        let mut entry = Entry::new(self.key, T::KIND, self.deadline, &[]);
        fill(&mut Edit::of_new_key(&mut entry, self.limits))?;
        if T::is_gone(&entry) { Err(Error::Empty) } else { Ok(entry) }
    }
}

/// Here and below, items are canonical, and `expected` is how many elements there are in all, or zero if that is unknown.
pub fn extend_set<'a>(
    set: &mut Edit<Set>,
    expected: usize,
    members: impl Iterator<Item = Result<Item<'a>>>,
) -> Result<()> {
    let mut members = members.peekable();
    if set.view().is_empty()
        && let Some(Ok(first)) = members.peek()
        && !set.reserve(expected, *first)
    {
        let first = gather(expected, &mut members)?;
        require_distinct(&first, |&member| member)?;
        set.assign(&first);
    }
    in_batches(members, |batch, digits| {
        let texts = batch.iter().zip(digits).map(|(member, [digits, _])| member.text(digits));
        set.add(texts.collect::<ArrayVec<_, BATCH>>().iter().copied())
    })
}

pub fn extend_hash<'a>(
    hash: &mut Edit<Hash>,
    expected: usize,
    mut fields: impl Iterator<Item = Result<Field<'a>>>,
) -> Result<()> {
    let held = |deadline: Option<Millis>| Some(deadline?.clamp(1, Hash::LATEST_DEADLINE));
    let mut unpacked = None;
    if hash.view().is_empty() && !hash.reserve(expected) {
        let mut packer = hash.packer(expected);
        while unpacked.is_none()
            && let Some(field) = fields.next()
        {
            let (name, value, deadline) = field?;
            if !packer.push((name, value), held(deadline)) {
                unpacked = Some(Ok((name, value, deadline)));
            }
        }
        require(!packer.repeats_a_field(), REPEATED)?;
        hash.assign(packer);
    }
    in_batches(unpacked.into_iter().chain(fields), |batch, digits| {
        let pairs = batch.iter().zip(digits);
        let pairs: ArrayVec<_, BATCH> =
            pairs.map(|((name, value, _), [a, b])| [name.text(a), value.text(b)]).collect();
        let added = hash.set(&pairs, true);
        for ([name, _], (_, _, deadline)) in pairs.iter().zip(batch) {
            if deadline.is_some() {
                hash.set_deadline(name, held(*deadline));
            }
        }
        added
    })
}

pub fn extend_sorted_set<'a>(
    set: &mut Edit<SortedSet>,
    expected: usize,
    mut members: impl Iterator<Item = Result<Scored<'a>>>,
) -> Result<()> {
    if set.view().is_empty() && !set.reserve(expected) {
        let mut first = gather(expected, &mut members)?;
        require_distinct(&first, |member| member.name)?;
        first.sort_unstable_by(Scored::order);
        set.assign(&first);
    }
    in_batches(members, |batch, digits| {
        let members = batch.iter().zip(digits);
        let members =
            members.map(|(Scored { name, score }, [digits, _])| (name.text(digits), *score));
        set.add_new(&members.collect::<ArrayVec<_, BATCH>>())
    })
}

pub fn extend_list<'a>(
    list: &mut Edit<List>,
    items: impl Iterator<Item = Result<Item<'a>>>,
) -> Result<()> {
    list.extend(|appender| {
        for item in items {
            appender.push(item?);
        }
        Ok(())
    })
}

#[inline(always)]
fn gather<T>(expected: usize, elements: &mut impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut first = Vec::with_capacity(expected.clamp(12, GATHERED));
    while first.len() < GATHERED
        && let Some(element) = elements.next()
    {
        first.push(element?);
    }
    if first.is_empty() { Err(Error::Empty) } else { Ok(first) }
}

/// `add` gets room to print each element's numbers, and returns how many of the batch were new.
#[inline]
fn in_batches<T>(
    mut elements: impl Iterator<Item = Result<T>>,
    mut add: impl FnMut(&[T], &mut [[Buffer; 2]]) -> usize,
) -> Result<()> {
    let mut batch = ArrayVec::<T, BATCH>::new();
    loop {
        for element in elements.by_ref().take(BATCH) {
            batch.push(element?);
        }
        if batch.is_empty() {
            return Ok(());
        }
        require(add(&batch, &mut [[Buffer::new(); 2]; BATCH]) == batch.len(), REPEATED)?;
        batch.clear();
    }
}

#[inline]
fn require_distinct<'a, T>(elements: &[T], name: impl Fn(&T) -> Item<'a>) -> Result<()> {
    let is_rising =
        |a: &T, b: &T| matches!((name(a), name(b)), (Item::Integer(a), Item::Integer(b)) if a < b);
    let is_distinct =
        elements.is_sorted_by(is_rising) || !has_repeats(elements.len(), |at| name(&elements[at]));
    require(is_distinct, REPEATED)
}
