//! The small form: a count, then a name and a score for each member, in order.
//!
//! A whole score is an integer item, and any other is a string item of the double's eight bytes. As
//! in Redis, this form does not keep the sign of zero.

use std::ops::Range;

use super::Scored;
use crate::collections::packed::{Cursor, Item, size_at};
use crate::types::counted::{self, COUNT_LEN};

/// Doubles up to this size that are whole convert to integers and back exactly.
const LARGEST_WHOLE: f64 = (1u64 << 62) as f64;

/// Gives `write` the pieces that make up a member.
#[inline]
pub fn encode<R>(member: Scored, write: impl FnOnce(&[&[u8]]) -> R) -> R {
    with_items(member, |name, score| {
        write([name.encode().parts(), score.encode().parts()].as_flattened())
    })
}

#[inline(always)]
pub fn append(member: Scored, bytes: &mut Vec<u8>) {
    with_items(
        member,
        #[inline(always)]
        |name, score| {
            name.append_to(bytes);
            score.append_to(bytes);
        },
    );
}

#[inline(always)]
fn with_items<R>(member: Scored, write: impl FnOnce(Item, Item) -> R) -> R {
    let (whole, bytes) = (member.score as i64, member.score.to_le_bytes());
    let is_whole = whole as f64 == member.score && member.score.abs() <= LARGEST_WHOLE;
    let score = if is_whole { Item::Integer(whole) } else { Item::Bytes(&bytes) };
    write(member.name.canonical(), score)
}

#[inline(always)]
fn decode_score(item: Item) -> f64 {
    match item {
        Item::Integer(whole) => whole as f64,
        Item::Bytes(bytes) => f64::from_le_bytes(bytes.try_into().expect("a double's eight bytes")),
    }
}

#[derive(Clone, Copy)]
pub struct Packed<'a>(pub &'a [u8]);

pub struct Found {
    pub rank: usize,
    pub score: f64,
    pub bytes: Range<usize>,
}

impl<'a> Packed<'a> {
    #[inline]
    pub fn len(self) -> usize {
        counted::count(self.0)
    }

    #[inline]
    pub fn members_from(self, rank: usize) -> Members<'a> {
        let mut cursor = Cursor::new(self.0, COUNT_LEN);
        cursor.pass(2 * rank);
        Members(cursor)
    }

    /// Where the members at `ranks` lie.
    pub fn bytes_of(self, ranks: Range<usize>) -> Range<usize> {
        let Members(mut cursor) = self.members_from(ranks.start);
        let start = cursor.offset();
        cursor.pass(2 * ranks.len());
        start..cursor.offset()
    }

    #[inline]
    pub fn find(self, name: Item) -> Option<Found> {
        let (name, mut start) = (name.encode(), COUNT_LEN);
        for rank in 0..self.len() {
            let score_at = start + size_at(self.0, start);
            let end = score_at + size_at(self.0, score_at);
            if name.is_at(self.0, start) {
                let score = decode_score(Item::decode(&self.0[score_at..]).0);
                return Some(Found { rank, score, bytes: start..end });
            }
            start = end;
        }
        None
    }

    /// The offset at which `member` belongs among the members that lie in `bytes`.
    #[inline]
    pub fn place_for(self, member: Scored, bytes: Range<usize>) -> usize {
        let mut members = Members(Cursor::new(&self.0[..bytes.end], bytes.start));
        loop {
            let offset = members.0.offset();
            if members.next().is_none_or(|other| member.order(&other).is_lt()) {
                return offset;
            }
        }
    }
}

pub struct Members<'a>(Cursor<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        Some(Scored { name: self.0.next()?, score: decode_score(self.0.next()?) })
    }
}
