//! Packing a new hash in one pass, from fields that come one by one.

use super::change::FIELD_OVERHEAD;
use super::{EARLIEST, Hash, Packed, Pair};
use crate::base::clock::Millis;
use crate::collections::item_index::has_repeats;
use crate::collections::packed::Item;
use crate::types::Edit;
use crate::types::counted::{self, COUNT_LEN, MOST_BYTES};

pub struct Packer {
    bytes: Vec<u8>,
    /// Where each field lies.
    starts: Vec<u32>,
    earliest: Option<Millis>,
    most_fields: usize,
    longest_text: usize,
}

impl Packer {
    /// Adds a canonical field, whose deadline is positive. False if the hash cannot stay packed.
    #[inline(always)]
    pub fn push(&mut self, (field, value): Pair, deadline: Option<Millis>) -> bool {
        if deadline.is_some() && self.earliest.is_none() {
            self.make_timed();
        }
        let fits = self.starts.len() < self.most_fields
            && field.is_within(self.longest_text)
            && value.is_within(self.longest_text)
            && self.bytes.len() + field.most_size() + value.most_size() + FIELD_OVERHEAD
                <= MOST_BYTES;
        if fits {
            self.write((field, value), deadline);
        }
        fits
    }

    #[inline(always)]
    fn write(&mut self, (field, value): Pair, deadline: Option<Millis>) {
        self.starts.push(self.bytes.len() as u32);
        field.append_to(&mut self.bytes);
        value.append_to(&mut self.bytes);
        if let Some(earliest) = &mut self.earliest {
            *earliest = deadline.map_or(*earliest, |deadline| deadline.min(*earliest));
            Item::Integer(deadline.unwrap_or(0)).append_to(&mut self.bytes);
        }
    }

    #[cold]
    fn make_timed(&mut self) {
        let untimed = std::mem::replace(&mut self.bytes, vec![0; EARLIEST.end]);
        self.earliest = Some(Millis::MAX);
        self.starts.clear();
        for found in (Packed { bytes: &untimed, is_timed: false }).iter() {
            self.write((found.field, found.value), None);
        }
    }

    pub fn repeats_a_field(&self) -> bool {
        has_repeats(
            self.starts.len(),
            #[inline(always)]
            |index| Item::decode(&self.bytes[self.starts[index] as usize..]).0,
        )
    }
}

impl Edit<'_, Hash> {
    pub fn packer(&self, expected: usize) -> Packer {
        let room = expected.clamp(8, 512);
        let mut bytes = Vec::with_capacity(32 * room);
        bytes.extend([0; COUNT_LEN]);
        let (most_fields, longest_text) = (self.limits.hash_entries, self.limits.hash_value);
        Packer {
            bytes,
            starts: Vec::with_capacity(room),
            earliest: None,
            most_fields,
            longest_text,
        }
    }

    /// Fills an empty hash with the fields of `packer`, which are distinct.
    pub fn assign(&mut self, Packer { mut bytes, starts, earliest, .. }: Packer) {
        if starts.is_empty() {
            return;
        }
        bytes[..COUNT_LEN].copy_from_slice(&counted::header(starts.len()));
        if let Some(earliest) = earliest {
            bytes[EARLIEST].copy_from_slice(&earliest.to_le_bytes());
        }
        self.set_bytes(&bytes, earliest.is_some());
    }
}
