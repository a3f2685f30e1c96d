//! Strings. Numbers are kept as their text, so that reading one is a plain copy.

use std::ops::Range;

use super::{Edit, Entry, Kind, Object, Stored, Type};
use crate::base::clock::Millis;
use crate::base::slab::Mover;
use crate::collections::long_bytes::LongBytes;
use crate::resp::Reply;

/// A longer string gets a buffer of its own, so that EXPIRE and RENAME need not move it.
const LONGEST_INLINE: usize = 16 << 10;

pub struct Text;

impl Type for Text {
    const KIND: Kind = Kind::String;
    type View<'a> = &'a [u8];

    #[inline]
    fn view(stored: &Stored) -> &[u8] {
        stored.object::<LongBytes>().map_or(stored.bytes(), |long| long)
    }

    #[inline]
    fn is_gone(_: &Stored) -> bool {
        false
    }
}

impl Text {
    /// Replies with `text`, which is part of the string of the entry that `find` gives.
    #[inline(always)]
    pub fn reply_with<'a>(
        reply: &mut Reply,
        text: Option<&[u8]>,
        find: impl FnOnce() -> Option<&'a Stored>,
    ) {
        match text {
            Some(text) if text.len() > LONGEST_INLINE => Self::lend(reply, text, find()),
            _ => reply.bulk_or_null(text),
        }
    }

    #[inline(never)]
    fn lend(reply: &mut Reply, text: &[u8], stored: Option<&Stored>) {
        let Some(long) = stored.and_then(Stored::object::<LongBytes>) else {
            return reply.bulk(text);
        };
        let start = text.as_ptr().addr() - long.shared().as_ptr().addr();
        reply.bulk_shared(long.shared(), start..start + text.len());
    }

    #[inline]
    pub fn entry(key: &[u8], deadline: Option<Millis>, text: &[u8]) -> Entry {
        if text.len() <= LONGEST_INLINE {
            return Entry::new(key, Kind::String, deadline, text);
        }
        let mut entry = Entry::new(key, Kind::String, deadline, &[]);
        entry.set_object(Box::new(LongBytes::keeping(text)));
        entry
    }

    /// As `entry`, but a long text is taken over rather than copied.
    pub fn owning_entry(key: &[u8], deadline: Option<Millis>, text: Vec<u8>) -> Entry {
        if text.len() <= LONGEST_INLINE {
            return Self::entry(key, deadline, &text);
        }
        let mut entry = Self::entry(key, deadline, &[]);
        entry.set_object(Box::new(LongBytes::from(text)));
        entry
    }

    /// Makes any entry into a string, and returns the object that it held.
    #[inline]
    #[must_use]
    pub fn overwrite(
        entry: &mut Entry,
        deadline: Option<Millis>,
        text: &[u8],
    ) -> Option<Box<dyn Object>> {
        if text.len() <= LONGEST_INLINE {
            return entry.reset(Kind::String, deadline, text);
        }
        let old = entry.reset(Kind::String, deadline, &[]);
        entry.set_object(Box::new(LongBytes::keeping(text)));
        old
    }
}

impl Edit<'_, Text> {
    #[inline(always)]
    pub fn set(&mut self, text: &[u8]) {
        if !text.is_empty() && text.len() == self.stored().bytes().len() {
            self.bytes_mut().copy_from_slice(text);
        } else if text.len() <= LONGEST_INLINE {
            self.set_bytes(text, false);
        } else {
            self.set_object(LongBytes::keeping(text));
        }
    }

    /// Part of the string, to change in place, after padding it with zeros to reach that far.
    #[inline]
    pub fn part_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        let old_len = self.view().len();
        if self.stored().any_object().is_none() {
            if range.end <= LONGEST_INLINE.max(old_len) {
                static ZEROS: [u8; LONGEST_INLINE] = [0; LONGEST_INLINE];
                self.splice(old_len..old_len, &[&ZEROS[..range.end.saturating_sub(old_len)]]);
                return &mut self.bytes_mut()[range];
            }
            let mut long = vec![0; range.end];
            long[..old_len].copy_from_slice(self.view());
            self.set_object(LongBytes::from(long));
        }
        self.mark_changed();
        let long = self.object_mut::<LongBytes>().expect("a string has one kind of object");
        long.pad_to(range.end);
        long.edit(range)
    }
}

impl Object for LongBytes {
    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn duplicate(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn footprint(&self, _samples: usize) -> usize {
        size_of::<Self>() + self.capacity()
    }

    fn compact(&mut self, _: u128, mover: &mut Mover) -> Option<u128> {
        LongBytes::compact(self, mover);
        None
    }

    fn parts(&self) -> usize {
        1
    }

    fn release_some(&mut self) -> usize {
        0
    }
}
