//! LZF compression. A control byte below 32 is followed by that many literal bytes and one more. Any
//! other starts a copy: three bits of length (seven means that a byte of length follows), then
//! thirteen of distance.

use super::Error;
use crate::base::bytes::append_part;

pub const MALFORMED: Error = Error::Corrupt("bad compressed string");

const LONGEST_RUN: usize = 32;
const LONGEST_COPY: usize = 264;
const FARTHEST: usize = 8192;
/// Three bytes can stand for the longest copy.
pub const BEST_RATIO: usize = LONGEST_COPY / 3;

/// Appends the compressed form of `text`, which is shorter than 4 GB.
pub fn compress(text: &[u8], out: &mut Vec<u8>) {
    // Clearing a table must not cost more than using it.
    if text.len() <= 1024 {
        compress_with::<256>(text, out)
    } else {
        compress_with::<4096>(text, out)
    }
}

fn compress_with<const SLOTS: usize>(text: &[u8], out: &mut Vec<u8>) {
    let word_at = |at: usize| Some(u32::from_le_bytes(*text.get(at..)?.first_chunk()?));
    let mut last_seen = [0_u32; SLOTS];
    let (mut at, mut written) = (1, 0);
    while let Some(word) = word_at(at) {
        let slot = (word.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize;
        let earlier = std::mem::replace(&mut last_seen[slot], at as u32) as usize;
        if at - earlier > FARTHEST || word_at(earlier) != Some(word) {
            // The longer nothing has matched, the less often it is worth looking.
            at += 1 + ((at - written) / 32).min(64);
            continue;
        }
        write_literals(&text[written..], at - written, out);
        let len = common_len(&text[earlier..], &text[at..text.len().min(at + LONGEST_COPY)]);
        let (high, low) = ((at - earlier - 1) >> 8, (at - earlier - 1) & 0xff);
        let (copy, copy_len) = match len - 2 {
            short @ ..7 => (short << 5 | high | low << 8, 2),
            long => (7 << 5 | high | (long - 7) << 8 | low << 16, 3),
        };
        append_part(out, &(copy as u32).to_le_bytes(), copy_len);
        at += len;
        written = at;
    }
    write_literals(&text[written..], text.len() - written, out);
}

#[inline(always)]
fn common_len(first: &[u8], second: &[u8]) -> usize {
    let mut whole = 0;
    for (a, b) in first.as_chunks::<8>().0.iter().zip(second.as_chunks::<8>().0) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => whole += 8,
            difference => return whole + difference.trailing_zeros() as usize / 8,
        }
    }
    whole + first[whole..].iter().zip(&second[whole..]).take_while(|(a, b)| a == b).count()
}

/// Writes the first `len` bytes of `text`.
#[inline(always)]
fn write_literals(text: &[u8], len: usize, out: &mut Vec<u8>) {
    let mut at = 0;
    while at < len {
        let run = LONGEST_RUN.min(len - at);
        out.push(run as u8 - 1);
        let end = out.len() + run;
        // A copy of a fixed size needs no call.
        match text[at..].first_chunk::<LONGEST_RUN>() {
            Some(longest) => out.extend_from_slice(longest),
            None => out.extend_from_slice(&text[at..]),
        }
        out.truncate(end);
        at += run;
    }
}

/// `None` unless `packed` stands for exactly `len` bytes.
pub fn decompress(packed: &[u8], len: usize) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    decompress_onto(packed, len, &mut text).map(|()| text)
}

#[inline]
pub fn decompress_onto(mut packed: &[u8], len: usize, out: &mut Vec<u8>) -> Option<()> {
    if len > packed.len().saturating_mul(BEST_RATIO) {
        return None;
    }
    let start = out.len();
    out.resize(start + len + LONGEST_RUN, 0);
    let end = expand(&mut packed, 0, &mut out[start..], 0)?;
    out.truncate(start + len);
    (end == len).then_some(())
}

/// Decompresses a long string a step at a time, keeping only as much as a copy can reach.
pub struct Inflater {
    text: Vec<u8>,
    end: usize,
}

impl Inflater {
    /// The most packed bytes that a step is given.
    pub const STEP: usize = 2048;

    pub fn new() -> Self {
        Self { text: vec![0; FARTHEST + Self::STEP * BEST_RATIO + LONGEST_RUN], end: 0 }
    }

    /// Takes the front of `packed`, or all of it if it `is_last`, and gives what that stands for.
    pub fn step(&mut self, packed: &mut &[u8], is_last: bool) -> Option<&[u8]> {
        let start = self.end.min(FARTHEST);
        self.text.copy_within(self.end - start..self.end, 0);
        self.end = expand(packed, if is_last { 0 } else { LONGEST_RUN }, &mut self.text, start)?;
        Some(&self.text[start..self.end])
    }
}

/// Fills `text` from `at` until at most `unread` packed bytes are left, and returns where it got to.
/// The last [`LONGEST_RUN`] bytes of `text` are slack, which lets short pieces be copied at one fixed
/// size, without a call.
#[inline]
fn expand(packed: &mut &[u8], unread: usize, text: &mut [u8], mut at: usize) -> Option<usize> {
    let len = text.len() - LONGEST_RUN;
    while packed.len() > unread
        && let Some(&control) = packed.split_off_first()
    {
        let control = usize::from(control);
        if control < LONGEST_RUN {
            let room = text.get_mut(at..at + LONGEST_RUN)?;
            match packed.first_chunk::<LONGEST_RUN>() {
                Some(run) => room.copy_from_slice(run),
                None => room[..packed.len()].copy_from_slice(packed),
            }
            at += packed.split_off(..=control)?.len();
            continue;
        }
        let extra = if control >> 5 == 7 { *packed.split_off_first()? } else { 0 };
        let end = at + (control >> 5) + usize::from(extra) + 2;
        let distance = ((control & 31) << 8 | usize::from(*packed.split_off_first()?)) + 1;
        let from = at.checked_sub(distance).filter(|_| end <= len)?;
        if end - at <= distance.min(LONGEST_RUN) {
            text.copy_within(from..from + LONGEST_RUN, at);
            at = end;
        }
        // A copy that overlaps itself repeats a pattern, of which each round has twice as much.
        while at < end {
            let step = (at - from).min(end - at);
            text.copy_within(from..from + step, at);
            at += step;
        }
    }
    (at <= len).then_some(at)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn texts_come_back_and_only_at_their_own_length() {
        let mut random = SmallRng::seed_from_u64(1);
        for round in 0..400 {
            let len = random.random_range(0..[40, 2000, 20_000][round % 3]);
            let mut text: Vec<u8> = vec![0];
            while text.len() < len {
                let distance = random.random_range(1..=text.len().min([3, 9000][round % 2]));
                let (repeats, count) = (random.random_bool(0.5), random.random_range(1..300));
                for _ in 0..count >> random.random_range(0..6) {
                    text.push(if repeats { text[text.len() - distance] } else { random.random() });
                }
            }
            let mut packed = Vec::new();
            compress(&text, &mut packed);
            assert_eq!(decompress(&packed, text.len() + 1), None);
            assert_eq!(decompress(&packed, text.len() - 1), None);
            assert_eq!(decompress(&packed, text.len()), Some(text));
        }
    }

    #[test]
    fn a_copy_may_overlap_itself_but_not_start_before_the_text() {
        assert_eq!(decompress(b"\x01ab\xe0\x00\x01", 11).unwrap(), b"abababababa");
        assert_eq!(decompress(b"\x01ab\xe0\x00\x02", 11), None);
        assert_eq!(decompress(b"\x01ab", usize::MAX), None);
    }
}
