//! A big value as it was at one moment. Making one copies no elements, and the value may go on
//! changing: only what changes before it is read is held twice.

use super::bloom::{Filter, FrozenFilter};
use super::stream::Stream;
use super::{Entry, Kind, Object, hash, set};
use crate::base::clock::Millis;
use crate::collections::deque::Deque;
use crate::collections::long_bytes::{FrozenBytes, LongBytes};
use crate::collections::record::Record;
use crate::collections::skiplist::SkipList;
use crate::collections::table::Frozen;

/// Names, with their scores as heads.
pub type FrozenScores = Frozen<Record<f64, false>>;

pub enum FrozenValue {
    Text(FrozenBytes),
    List(Deque),
    Set(Frozen<Record<(), false>>),
    SortedSet(FrozenScores),
    /// With the earliest deadline and all of them, if there are any.
    Hash(Frozen<Record<(), true>>, Option<(Millis, FrozenScores)>),
    Stream(Stream),
    Bloom(FrozenFilter),
}

impl FrozenValue {
    /// `None` for a small value. An earlier one of the same value must have been read or released.
    pub fn of(entry: &mut Entry) -> Option<Self> {
        Some(match entry.kind() {
            Kind::String => Self::Text(entry.object_mut::<LongBytes>()?.freeze()),
            Kind::List => Self::List(entry.object::<Deque>()?.clone()),
            Kind::Set => Self::Set(entry.object_mut::<set::Big>()?.freeze()),
            Kind::SortedSet => Self::SortedSet(entry.object_mut::<SkipList>()?.freeze()),
            Kind::Hash => entry.object_mut::<hash::Big>()?.freeze(),
            Kind::Stream => Self::Stream(entry.object::<Stream>()?.clone()),
            Kind::Bloom => Self::Bloom(entry.object_mut::<Filter>()?.freeze()),
        })
    }

    /// Whether reading it takes more than a few milliseconds.
    pub fn is_huge(&self) -> bool {
        const ELEMENTS: usize = 1 << 16;
        const BYTES: usize = 4 << 20;
        match self {
            Self::Text(bytes) => bytes.count() > BYTES,
            Self::List(list) => list.len() > ELEMENTS || list.size() > BYTES,
            Self::Set(members) => members.count() > ELEMENTS,
            Self::SortedSet(members) => members.count() > ELEMENTS,
            Self::Hash(fields, _) => fields.count() > ELEMENTS,
            Self::Stream(stream) => stream.log().len() > ELEMENTS,
            Self::Bloom(filter) => filter.layers.iter().any(|layer| layer.bits.count() > BYTES),
        }
    }

    /// As [`Object::release_some`]. The first call ends the reading.
    pub fn release_some(&mut self) -> usize {
        match self {
            Self::Text(bytes) => bytes.release_some(),
            Self::List(list) => list.release_some(),
            Self::Set(members) => members.release_some(),
            Self::SortedSet(members) => members.release_some(),
            Self::Hash(fields, deadlines) => {
                fields.release_some() + deadlines.as_mut().map_or(0, |(_, all)| all.release_some())
            }
            Self::Stream(stream) => stream.release_some(),
            Self::Bloom(filter) => {
                filter.layers.iter_mut().map(|layer| layer.bits.release_some()).sum()
            }
        }
    }
}
