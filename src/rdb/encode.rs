//! Writing a value. Collections take the plain formats, a count and then the elements, which need no
//! second buffer and which every reader packs by its own settings.

use super::{Format, Writer, bloom, stream};
use crate::base::clock::Millis;
use crate::collections::deque::End;
use crate::collections::packed::Item;
use crate::types::bloom::Bloom;
use crate::types::hash::{Hash, Pair};
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::sorted_set::{Scored, SortedSet};
use crate::types::stream::Stream;
use crate::types::string::Text;
use crate::types::{Kind, Stored, Type};

/// `format` is what [`Format::of`] gives for the value.
pub fn write_value(out: &mut Writer, format: Format, stored: &Stored) {
    match stored.kind() {
        Kind::String => out.item(Item::new(Text::view(stored))),
        Kind::List => {
            let list = List::view(stored);
            out.count(list.len());
            list.walk(End::Front, 0).for_each(|item| out.item(item));
        }
        Kind::Set => {
            let set = Set::view(stored);
            out.count(set.len());
            set.iter().for_each(|member| out.item(member));
        }
        Kind::SortedSet => {
            let set = SortedSet::view(stored);
            out.count(set.len());
            set.iter().for_each(|scored| member(out, scored));
        }
        Kind::Hash => {
            let hash = Hash::view(stored);
            let timing = Timing::of(format, Hash::earliest_deadline(stored));
            hash_head(out, timing, hash.len());
            hash.with_deadlines().for_each(|(pair, deadline)| field(out, timing, pair, deadline));
        }
        Kind::Stream => {
            let mut scratch = Vec::new();
            stream::parts(Stream::view(stored)).for_each(|part| part.write(out, &mut scratch));
        }
        Kind::Bloom => bloom::write(out, Bloom::view(stored)),
    }
}

#[inline]
pub fn member(out: &mut Writer, member: Scored) {
    out.item(member.name);
    out.raw(&member.score.to_le_bytes());
}

/// How the deadlines of a hash's fields are written.
#[derive(Clone, Copy)]
pub enum Timing {
    None,
    /// From a time that is no later than any.
    Since(Millis),
    Absolute,
}

impl Timing {
    pub fn of(format: Format, earliest: Option<Millis>) -> Self {
        match format {
            Format::TimedHash => earliest.map_or(Self::None, Self::Since),
            Format::ValkeyTimedHash => Self::Absolute,
            _ => Self::None,
        }
    }
}

pub fn hash_head(out: &mut Writer, timing: Timing, len: usize) {
    if let Timing::Since(earliest) = timing {
        out.raw(&earliest.to_le_bytes());
    }
    out.count(len);
}

#[inline]
pub fn field(out: &mut Writer, timing: Timing, (name, value): Pair, deadline: Option<Millis>) {
    if let Timing::Since(earliest) = timing {
        out.length(deadline.map_or(0, |deadline| deadline.abs_diff(earliest) + 1));
    }
    out.item(name);
    out.item(value);
    if let Timing::Absolute = timing {
        out.raw(&deadline.unwrap_or(-1).to_le_bytes());
    }
}
