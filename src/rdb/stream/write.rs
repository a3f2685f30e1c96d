//! Writing revision 3, as a sequence of parts that each take little time.

use std::iter::once;

use super::groups::{NEVER, STAND_IN, UNKNOWN_COUNT};
use super::{id_bytes, node};
use crate::base::clock::Millis;
use crate::rdb::Writer;
use crate::types::stream::{Counters, Group, Id, Log, Messages, Pending, Stream};

pub enum Part<'a> {
    Count(usize),
    Node(Messages<'a>),
    Counters(&'a Log),
    Group(&'a [u8], &'a Group),
    Pending(Id, &'a Pending),
    /// Its name, when it was seen and active, and how many entries it holds.
    Consumer(Vec<u8>, [Millis; 2], usize),
    Held(Id),
}

pub fn parts(stream: &Stream) -> impl Iterator<Item = Part<'_>> {
    let log = stream.log();
    once(Part::Count(log.chunks().len()))
        .chain(log.chunks().map(Part::Node))
        .chain([Part::Counters(log), Part::Count(stream.groups().len())])
        .chain(stream.groups().flat_map(|(name, group)| group_parts(name, group)))
}

fn group_parts<'a>(name: &'a [u8], group: &'a Group) -> impl Iterator<Item = Part<'a>> {
    let consumers = group.consumers().iter().flat_map(|(name, consumer)| {
        let (times, held) = ([consumer.seen, consumer.active.unwrap_or(NEVER)], consumer.held());
        once(Part::Consumer(name.to_vec(), times, held.len()))
            .chain(held.iter().copied().map(Part::Held))
    });
    let released = Some(group.released_len()).filter(|&count| count > 0);
    let stand_in = released.into_iter().flat_map(|count| {
        let mut name = STAND_IN.to_vec();
        while group.consumers().contains_key(&name[..]) {
            name.push(b'_');
        }
        once(Part::Consumer(name, [0, NEVER], count))
            .chain(group.claim_order().take(count).map(Part::Held))
    });
    once(Part::Group(name, group))
        .chain(group.pending().iter().map(|(&id, pending)| Part::Pending(id, pending)))
        .chain([Part::Count(group.consumers().len() + released.iter().len())])
        .chain(consumers)
        .chain(stand_in)
}

impl Part<'_> {
    #[inline]
    pub fn write(self, out: &mut Writer, scratch: &mut Vec<u8>) {
        match self {
            Self::Count(count) => out.count(count),
            Self::Node(messages) => node::write(out, messages, scratch),
            Self::Counters(log) => {
                let Counters { last_id, max_deleted, added } = log.counters();
                out.count(log.len());
                [last_id, log.first_id(), max_deleted].into_iter().for_each(|id| write_id(out, id));
                out.length(added);
            }
            Self::Group(name, group) => {
                out.string(name);
                write_id(out, group.position().last_id);
                out.length(group.position().entries_read.unwrap_or(UNKNOWN_COUNT));
                out.count(group.pending().len());
            }
            Self::Pending(id, pending) => {
                out.raw(&id_bytes(id));
                out.raw(&pending.time.to_le_bytes());
                out.length(pending.deliveries as u64);
            }
            Self::Consumer(name, times, held) => {
                out.string(&name);
                times.iter().for_each(|time| out.raw(&time.to_le_bytes()));
                out.count(held);
            }
            Self::Held(id) => out.raw(&id_bytes(id)),
        }
    }
}

fn write_id(out: &mut Writer, id: Id) {
    out.length(id.ms);
    out.length(id.seq);
}
