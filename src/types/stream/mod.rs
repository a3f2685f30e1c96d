//! Streams: entries in ID order, and the consumer groups that read them.
//!
//! All of a stream's state can be read through [`Stream::log`] and [`Stream::groups`]. To rebuild it,
//! `add` the entries, `set_counters`, and for each group `create_group`, then `visit` and
//! `mark_active` its consumers and `assign` or `release` its pending entries in `claim_order`.

mod chunk;
mod group;
mod id;
mod log;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

pub use chunk::{ChunkLimits, Message, Messages};
pub use group::{Consumer, Group, GroupEdit, Name, Pending, Position};
pub use id::Id;
pub use log::{Counters, Log, Threshold, Trimmed};

use super::{Edit, Kind, Object, Stored, Type};
use crate::base::slab::Mover;
use crate::resp::{Error, Result};

/// What deleting an entry does about the groups that still need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// It stays pending in them.
    #[default]
    Keep,
    /// It stops being pending in them.
    Delete,
    /// It is not deleted.
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Done,
    Missing,
    StillNeeded,
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    pub references: References,
    /// For an approximate trim, which spares a chunk rather than split it: the most entries to remove.
    pub approximate: Option<usize>,
}

#[derive(Clone)]
pub struct Stream {
    log: Log,
    groups: BTreeMap<Box<[u8]>, Rc<Group>>,
    /// Set by every change, until `Edit::apply` takes note of it.
    changed: bool,
}

const EMPTY: &Stream = &Stream { log: Log::new(), groups: BTreeMap::new(), changed: false };

impl Default for Stream {
    fn default() -> Self {
        EMPTY.clone()
    }
}

impl Stream {
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// In order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.groups.iter().map(|(name, group)| (&**name, &**group))
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name).map(Rc::as_ref)
    }

    pub fn edit_group(&mut self, name: &[u8]) -> Option<GroupEdit<'_>> {
        let group = Rc::make_mut(self.groups.get_mut(name)?);
        Some(GroupEdit { log: &self.log, group, changed: &mut self.changed })
    }

    /// False if the name is taken.
    pub fn create_group(&mut self, name: &[u8], position: Position) -> bool {
        let is_new = !self.groups.contains_key(name);
        if is_new {
            self.groups.insert(name.into(), Rc::new(Group::new(position)));
            self.changed = true;
        }
        is_new
    }

    pub fn destroy_group(&mut self, name: &[u8]) -> bool {
        let existed = self.groups.remove(name).is_some();
        self.changed |= existed;
        existed
    }

    /// Adds an entry made of names and values.
    #[inline]
    pub fn add(&mut self, id: Id, fields: &[[&[u8]; 2]], limits: ChunkLimits) -> Result<()> {
        if id <= self.log.counters().last_id {
            return Err(Error::new(
                "The ID specified in XADD is equal or smaller than the target stream top item",
            ));
        }
        let size = fields.as_flattened().iter().map(|text| text.len()).sum();
        if size > chunk::LARGEST_ENTRY {
            return Err(Error::new("Elements are too large to be stored"));
        }
        self.log.push(id, fields, size, limits);
        self.changed = true;
        Ok(())
    }

    /// Refuses counters that contradict the entries.
    pub fn set_counters(&mut self, counters: Counters) -> Result<()> {
        if self.log.last().is_some_and(|last| counters.last_id < last.id) {
            return Err(Error::new(
                "The ID specified in XSETID is smaller than the target stream top item",
            ));
        }
        if counters.added < self.log.len() as u64 {
            return Err(Error::new(
                "The entries_added specified in XSETID is smaller than the target stream length",
            ));
        }
        self.log.set_counters(counters);
        self.changed = true;
        Ok(())
    }

    pub fn delete(&mut self, id: Id, references: References) -> Deletion {
        if !let_go(&mut self.groups, id, references, &mut self.changed) {
            return Deletion::StillNeeded;
        }
        let existed = self.log.delete(id);
        self.changed |= existed;
        if existed { Deletion::Done } else { Deletion::Missing }
    }

    pub fn is_pending(&self, id: Id) -> bool {
        self.groups.values().any(|group| group.pending().contains_key(&id))
    }

    /// Unless references are kept, `note` hears of each entry that goes, and whether it was pending.
    pub fn trim(&mut self, trim: Trim, mut note: impl FnMut(Id, bool)) -> Trimmed {
        let Self { log, groups, changed } = self;
        let (threshold, limit) = (trim.threshold, trim.approximate.unwrap_or(usize::MAX));
        let keeps = trim.references == References::Keep;
        let whole = if keeps { log.trim_chunks(threshold, limit) } else { Trimmed::default() };
        let rest = if keeps && trim.approximate.is_some() {
            Trimmed::default()
        } else {
            // Otherwise each trim behind a slow group would walk all that the group has yet to read.
            let binding = groups.values().filter(|_| trim.references == References::Respect);
            let highest = binding.map(|group| group.position().last_id).min().unwrap_or(Id::MAX);
            log.trim_entries(threshold, limit, highest, |id| {
                let mut was_pending = false;
                let goes = let_go(groups, id, trim.references, &mut was_pending);
                if goes && !keeps {
                    note(id, was_pending);
                }
                *changed |= was_pending;
                goes
            })
        };
        let count = whole.count + rest.count;
        *changed |= count > 0;
        Trimmed { count, through: whole.through.max(rest.through) }
    }
}

/// Deals with the groups' references to an entry. False if it has to stay.
fn let_go(
    groups: &mut BTreeMap<Box<[u8]>, Rc<Group>>,
    id: Id,
    references: References,
    changed: &mut bool,
) -> bool {
    match references {
        References::Keep => {}
        References::Delete => {
            groups.values_mut().for_each(|group| *changed |= Rc::make_mut(group).acknowledge(id))
        }
        References::Respect => return !groups.values().any(|group| group.needs(id)),
    }
    true
}

impl Type for Stream {
    const KIND: Kind = Kind::Stream;
    type View<'a> = &'a Self;

    #[inline]
    fn view(stored: &Stored) -> &Self {
        stored.object().unwrap_or(EMPTY)
    }

    fn is_gone(_: &Stored) -> bool {
        false
    }
}

impl Edit<'_, Stream> {
    /// Runs `change`, and notes whether it changed anything.
    #[inline]
    pub fn apply<R>(&mut self, change: impl FnOnce(&mut Stream) -> R) -> R {
        let stream = match self.object_mut::<Stream>() {
            Some(stream) => stream,
            None => self.set_object(Stream::default()),
        };
        let result = change(stream);
        if mem::take(&mut stream.changed) {
            self.mark_changed();
        }
        result
    }
}

impl Object for Stream {
    fn encoding(&self) -> &'static str {
        "stream"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, samples: usize) -> usize {
        let chunks = self.log.chunks.values();
        let (count, sampled) = (chunks.len(), chunks.len().min(samples.max(1)));
        let bytes: usize = chunks.take(sampled).map(|chunk| chunk.footprint()).sum();
        let groups: usize = self.groups().map(|(name, group)| name.len() + group.footprint()).sum();
        let index = count * (2 * size_of::<(Id, usize)>() + size_of::<(u128, chunk::Chunk)>());
        size_of::<Self>() + index + bytes * count / sampled.max(1) + groups
    }

    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        for (&id, chunk) in self.log.chunks.range_mut(Id::from(cursor)..) {
            if mover.is_spent() {
                return Some(id.into());
            }
            match Rc::get_mut(chunk) {
                Some(chunk) => chunk.compact(mover),
                None => mover.spend(1),
            }
        }
        None
    }

    fn parts(&self) -> usize {
        1 + self.log.chunks.len() + self.groups.values().map(|group| group.parts()).sum::<usize>()
    }

    fn release_some(&mut self) -> usize {
        let mut release_one = || {
            let Some(mut group) = self.groups.first_entry() else {
                return self.log.chunks.pop_first().is_some();
            };
            if !Rc::get_mut(group.get_mut()).is_some_and(Group::release_one) {
                group.remove();
            }
            true
        };
        (0..1000).take_while(|_| release_one()).count()
    }
}
