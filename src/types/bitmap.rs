//! Strings read as rows of bits. Bit 0 is the high bit of the first byte, and zeros follow the last.

use std::ops::Range;

use crate::base::cpu::vectorised;

/// The bytes that `bits` touches, with the masks of its bits in the first and the last of them.
fn covering<'a>(bytes: &'a [u8], bits: &Range<usize>) -> (&'a [u8], u8, u8) {
    let last = bits.end - 1;
    (&bytes[bits.start / 8..=last / 8], 0xff >> (bits.start % 8), 0xff << (7 - last % 8))
}

/// How many of `bits`, which lie within `bytes`, are set.
pub fn count(bytes: &[u8], bits: Range<usize>) -> usize {
    if bits.is_empty() {
        return 0;
    }
    let (bytes, first_mask, last_mask) = covering(bytes, &bits);
    let outside =
        (bytes[0] & !first_mask).count_ones() + (bytes[bytes.len() - 1] & !last_mask).count_ones();
    let all = vectorised(
        #[inline(always)]
        || {
            let (words, rest) = bytes.as_chunks::<8>();
            let mut ones = rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>();
            for word in words {
                ones += u64::from_ne_bytes(*word).count_ones() as usize;
            }
            ones
        },
    );
    all - outside as usize
}

/// The first of `bits`, which lie within `bytes`, that equals `wanted`.
pub fn find(bytes: &[u8], bits: Range<usize>, wanted: bool) -> Option<usize> {
    if bits.is_empty() {
        return None;
    }
    let (bytes, first_mask, _) = covering(bytes, &bits);
    let filler = if wanted { 0 } else { 0xff };
    let (index, matches) = match (bytes[0] ^ filler) & first_mask {
        0 => {
            let index = 1 + first_other_than(&bytes[1..], filler)?;
            (index, bytes[index] ^ filler)
        }
        matches => (0, matches),
    };
    Some((bits.start / 8 + index) * 8 + matches.leading_zeros() as usize)
        .filter(|found| *found < bits.end)
}

fn first_other_than(bytes: &[u8], filler: u8) -> Option<usize> {
    const BLOCK: usize = 256;
    let skipped = vectorised(
        #[inline(always)]
        || {
            let mut skipped = 0;
            for block in bytes.as_chunks::<BLOCK>().0 {
                if block.iter().fold(0, |others, byte| others | byte ^ filler) != 0 {
                    break;
                }
                skipped += BLOCK;
            }
            skipped
        },
    );
    Some(skipped + bytes[skipped..].iter().position(|byte| *byte != filler)?)
}

/// Which bits of several strings make it into their combination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    Not,
    /// In the first, and in none of the others.
    Diff,
    /// Not in the first, but in some other.
    Diff1,
    /// In the first, and in some other.
    AndOr,
    /// In exactly one.
    One,
}

/// Short enough for the block being built to stay in the first-level cache.
const COMBINED_AT_ONCE: usize = 8 << 10;

impl Operator {
    /// The result is as long as the longest of `sources`.
    pub fn combine(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let mut result = Vec::with_capacity(len);
        for start in (0..len).step_by(COMBINED_AT_ONCE) {
            let end = len.min(start + COMBINED_AT_ONCE);
            let mut parts =
                sources.iter().map(|all| &all[start.min(all.len())..end.min(all.len())]);
            let first = parts.next().unwrap_or_default();
            let if_alone = if self == Self::And { first } else { &[] };
            result.extend_from_slice(parts.next().unwrap_or(if_alone));
            result.resize(end, 0);
            vectorised(
                #[inline(always)]
                || self.combine_block(&mut result[start..], first, parts),
            );
        }
        result
    }

    /// `block` starts as the second source, and `parts` are those after it.
    #[inline(always)]
    fn combine_block<'a>(
        self,
        block: &mut [u8],
        first: &'a [u8],
        parts: impl Iterator<Item = &'a [u8]>,
    ) {
        if self == Self::One {
            let mut seen = [0; COMBINED_AT_ONCE];
            seen[..block.len()].copy_from_slice(block);
            for part in parts.chain([first]) {
                for ((once, seen), byte) in block.iter_mut().zip(&mut seen).zip(part) {
                    *once = *once & !byte | byte & !*seen;
                    *seen |= byte;
                }
            }
            return;
        }
        for other in parts {
            match self {
                Self::And => fold(block, other, |others, byte| others & byte),
                Self::Xor => fold(block, other, |others, byte| others ^ byte),
                _ => fold(block, other, |others, byte| others | byte),
            }
        }
        match self {
            Self::And | Self::AndOr => fold(block, first, |others, first| first & others),
            Self::Xor => fold(block, first, |others, first| first ^ others),
            Self::Not => fold(block, first, |_, first| !first),
            Self::Diff => fold(block, first, |others, first| first & !others),
            Self::Diff1 => fold(block, first, |others, first| !first & others),
            Self::Or | Self::One => fold(block, first, |others, first| first | others),
        }
    }
}

#[inline(always)]
fn fold(block: &mut [u8], part: &[u8], step: impl Fn(u8, u8) -> u8) {
    let (shared, beyond) = block.split_at_mut(part.len());
    for (so_far, byte) in shared.iter_mut().zip(part) {
        *so_far = step(*so_far, *byte);
    }
    for so_far in beyond {
        *so_far = step(*so_far, 0);
    }
}

/// What becomes of a number that does not fit its field.
#[derive(Clone, Copy)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

/// An integer of 1 to 64 bits at any offset, high bit first. An unsigned one has at most 63.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub width: usize,
    pub signed: bool,
}

impl Field {
    pub fn bit(offset: usize) -> Self {
        Self { offset, width: 1, signed: false }
    }

    /// The bytes that it touches.
    pub fn bytes(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width).div_ceil(8)
    }

    /// Those bytes as one number, and how many of its low bits come after the field.
    #[inline]
    fn window(self, bytes: &[u8]) -> (u128, usize) {
        let byte = |index| u128::from(bytes.get(index).copied().unwrap_or(0));
        let window = self.bytes().fold(0, |window, index| window << 8 | byte(index));
        (window, self.bytes().end * 8 - self.offset - self.width)
    }

    /// What the field would hold if it were given the low bits of `number`.
    #[inline]
    fn wrap(self, number: u64) -> i64 {
        let spare = 64 - self.width;
        let high = number << spare;
        if self.signed { high.cast_signed() >> spare } else { (high >> spare).cast_signed() }
    }

    #[inline]
    pub fn read(self, bytes: &[u8]) -> i64 {
        let (window, after) = self.window(bytes);
        self.wrap((window >> after) as u64)
    }

    /// `bytes` are just those that it touches.
    #[inline]
    pub fn write(self, bytes: &mut [u8], number: i64) {
        let (window, after) = Self { offset: self.offset % 8, ..self }.window(bytes);
        let mask = ((1 << self.width) - 1) << after;
        let mut window = window & !mask | (number as u128) << after & mask;
        for byte in bytes.iter_mut().rev() {
            *byte = window as u8;
            window >>= 8;
        }
    }

    /// What to store for `number`.
    pub fn fit(self, number: i128, overflow: Overflow) -> Option<i64> {
        let most = (1 << (self.width - usize::from(self.signed))) - 1;
        let nearest = number.clamp(if self.signed { -most - 1 } else { 0 }, most);
        match overflow {
            Overflow::Wrap => Some(self.wrap(number as u64)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == number).then_some(nearest as i64),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    fn bit(bytes: &[u8], index: usize) -> bool {
        bytes.get(index / 8).is_some_and(|byte| byte & 0x80 >> (index % 8) != 0)
    }

    /// Long stretches of one filler, so that searches go far.
    fn sparse_bytes(random: &mut SmallRng, most: usize) -> Vec<u8> {
        let mut bytes = vec![[0, 0xff][random.random_range(0..2)]; random.random_range(1..most)];
        for _ in 0..random.random_range(0..4) {
            let index = random.random_range(0..bytes.len());
            bytes[index] = random.random();
        }
        bytes
    }

    #[test]
    fn counting_and_finding_match_a_walk_over_the_bits() {
        let mut random = SmallRng::seed_from_u64(1);
        for round in 0..3000 {
            let bytes = sparse_bytes(&mut random, [3, 20, 900][round % 3]);
            let start = random.random_range(0..bytes.len() * 8);
            let bits = start..random.random_range(start..=bytes.len() * 8);
            let ones = bits.clone().filter(|index| bit(&bytes, *index));
            assert_eq!(count(&bytes, bits.clone()), ones.count());
            for wanted in [false, true] {
                let first = bits.clone().find(|index| bit(&bytes, *index) == wanted);
                assert_eq!(find(&bytes, bits.clone(), wanted), first);
            }
        }
    }

    #[test]
    fn operators_match_their_definitions() {
        type Rule = fn(bool, usize, usize) -> bool;
        let rules: [(Operator, Rule); 8] = [
            (Operator::And, |_, set, all| set == all),
            (Operator::Or, |_, set, _| set > 0),
            (Operator::Xor, |_, set, _| set % 2 == 1),
            (Operator::Not, |first, _, _| !first),
            (Operator::Diff, |first, set, _| first && set == 1),
            (Operator::Diff1, |first, set, _| !first && set > 0),
            (Operator::AndOr, |first, set, _| first && set > 1),
            (Operator::One, |_, set, _| set == 1),
        ];
        let mut random = SmallRng::seed_from_u64(2);
        for (round, (operator, rule)) in rules.into_iter().cycle().take(64).enumerate() {
            let most = if round < 56 { 100 } else { 3 * COMBINED_AT_ONCE };
            let sources: Vec<Vec<u8>> = (0..=round / 8 % 4)
                .map(|_| (0..random.random_range(0..most)).map(|_| random.random()).collect())
                .collect();
            let result = operator.combine(&sources.iter().map(Vec::as_slice).collect::<Vec<_>>());
            assert_eq!(Some(result.len()), sources.iter().map(Vec::len).max());
            for index in (0..result.len() * 8).step_by(3) {
                let set = sources.iter().filter(|source| bit(source, index)).count();
                assert_eq!(bit(&result, index), rule(bit(&sources[0], index), set, sources.len()));
            }
        }
    }

    #[test]
    fn a_field_holds_its_number_and_leaves_other_bits_alone() {
        let mut random = SmallRng::seed_from_u64(3);
        for _ in 0..5000 {
            let signed = random.random();
            let width = random.random_range(1..64 + usize::from(signed));
            let field = Field { offset: random.random_range(0..32), width, signed };
            let before: [u8; 12] = random.random();
            let number = field.fit(random.random::<i64>().into(), Overflow::Wrap).unwrap();
            let mut after = before;
            field.write(&mut after[field.bytes()], number);
            assert_eq!(field.read(&after), number);
            for index in 0..96 {
                let expected = match (field.offset + width - 1).checked_sub(index) {
                    Some(place) if place < width => number >> place & 1 == 1,
                    _ => bit(&before, index),
                };
                assert_eq!(bit(&after, index), expected);
            }
        }
    }
}
