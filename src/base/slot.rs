//! The slot of a key in a cluster: the CRC-16/XMODEM of the key or of its hash tag, in 14 bits.
//!
//! That checksum starts from zero, so it is the XOR of what each byte gives at its distance from the
//! end, and leading zeros give nothing. The look-ups for 16 bytes therefore run side by side.

use memchr::memchr;

pub const SLOTS: usize = 16384;

pub type Slot = u16;

const POLYNOMIAL: u16 = 0x1021;
const CHECKSUM: u32 = 0xffff;

/// By distance from the end, then by byte. Above the checksum, `{` has a bit for each distance, so
/// the same look-ups tell whether a key can have a tag.
static TERMS: [[u32; 256]; 16] = {
    let mut terms = [[0; 256]; 16];
    let mut byte = 0;
    while byte < 256 {
        let (mut sum, mut bit) = ((byte as u16) << 8, 0);
        while bit < 16 * 8 {
            sum = (sum << 1) ^ ((sum >> 15) * POLYNOMIAL);
            terms[bit / 8][byte] = sum as u32 | ((byte == b'{' as usize) as u32) << (16 + bit / 8);
            bit += 1;
        }
        byte += 1;
    }
    terms
};

#[inline]
pub fn slot_of(key: &[u8]) -> Slot {
    let sum = sum_of(key);
    let sum = if sum > CHECKSUM { sum_of_tag(key).unwrap_or(sum) } else { sum };
    (sum as usize % SLOTS) as Slot
}

/// A tag is what lies between the first `{` and the next `}`, unless that is nothing.
pub fn tag_of(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    let tag = &rest[..memchr(b'}', rest)?];
    (!tag.is_empty()).then_some(tag)
}

#[inline(never)]
fn sum_of_tag(key: &[u8]) -> Option<u32> {
    tag_of(key).map(sum_of)
}

/// The checksum, with higher bits set if there is a `{`.
#[inline(always)]
fn sum_of(bytes: &[u8]) -> u32 {
    let (head, blocks) = bytes.as_rchunks::<16>();
    let mut sum = match (head.first_chunk(), head.last_chunk()) {
        (Some(&first), Some(&last)) => {
            let before_last = u64::from_be_bytes(first) >> 8 >> (8 * (15 - head.len()));
            sum_of_word(before_last, 8) ^ sum_of_word(u64::from_be_bytes(last), 0)
        }
        _ => (head.iter().rev().zip(&TERMS))
            .fold(0, |sum, (&byte, terms)| sum ^ terms[usize::from(byte)]),
    };
    for &block in blocks {
        let block = u128::from_be_bytes(block);
        let own = sum_of_word((block >> 64) as u64, 8) ^ sum_of_word(block as u64, 0);
        let carried = TERMS[15][usize::from((sum >> 8) as u8)] ^ TERMS[14][usize::from(sum as u8)];
        sum = (own ^ (carried & CHECKSUM)) | (sum & !CHECKSUM);
    }
    sum
}

/// What eight bytes give, of which the lowest is `distance` from the end.
#[inline(always)]
fn sum_of_word(word: u64, distance: usize) -> u32 {
    (0..8).fold(0, |sum, at| sum ^ TERMS[distance + at][usize::from((word >> (8 * at)) as u8)])
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn bit_by_bit(key: &[u8]) -> Slot {
        let after_brace = key.splitn(2, |&byte| byte == b'{').nth(1).unwrap_or_default();
        let hashed = match after_brace.iter().position(|&byte| byte == b'}') {
            Some(end @ 1..) => &after_brace[..end],
            _ => key,
        };
        let mut sum = 0u16;
        for bit in hashed.iter().flat_map(|byte| (0..8).rev().map(move |at| byte >> at & 1)) {
            sum = (sum << 1) ^ if sum >> 15 == u16::from(bit) { 0 } else { 0x1021 };
        }
        sum & 0x3fff
    }

    #[test]
    fn known_keys_have_the_slots_that_redis_gives() {
        for (key, slot) in [("", 0), ("123456789", 0x31c3), ("foo", 12182), ("a{bar}{foo}", 5061)] {
            assert_eq!(slot_of(key.as_bytes()), slot, "{key}");
        }
    }

    #[test]
    fn any_key_has_the_slot_that_the_definition_gives() {
        let mut random = SmallRng::seed_from_u64(1);
        for round in 0..20_000 {
            let byte = |_| match random.random_range(0..24) {
                0 => b'{',
                1 => b'}',
                _ => random.random(),
            };
            let key = Vec::from_iter((0..round % 70).map(byte));
            assert_eq!(slot_of(&key), bit_by_bit(&key), "{}", key.escape_ascii());
        }
    }
}
