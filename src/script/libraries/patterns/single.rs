//! The parts of a Lua pattern that stand for one byte.

use crate::script::bridge::{Raise, Result};

/// The letters that name a class after `%`.
const CLASS_LETTERS: u32 = letter_bits(b"acdlpsuwxz");

/// For each byte, the letters of its classes in the C locale.
const CLASSES: [u32; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128 {
        classes[byte as usize] = letter_bits(match byte {
            0 => b"cz",
            b'\t'..=b'\r' => b"cs",
            1..b' ' | 127 => b"c",
            b' ' => b"s",
            b'0'..=b'9' => b"dwx",
            b'a'..=b'f' => b"alwx",
            b'g'..=b'z' => b"alw",
            b'A'..=b'F' => b"auwx",
            b'G'..=b'Z' => b"auw",
            _ => b"p",
        });
        byte += 1u8;
    }
    classes
};

/// A bit for each letter, whatever its case.
const fn letter_bits(letters: &[u8]) -> u32 {
    match letters {
        [] => 0,
        [letter, rest @ ..] => 1 << (*letter % 32) | letter_bits(rest),
    }
}

#[derive(Clone, Copy)]
pub enum Single<'a> {
    Any,
    Byte(u8),
    Not(u8),
    /// The bit of a class's letter, and whether its members are wanted or all other bytes.
    Class(u32, bool),
    /// What stands between the brackets, and the same choice.
    Set(&'a [u8], bool),
}

impl<'a> Single<'a> {
    /// The one that `pattern` starts with, and the rest. The pattern is not empty.
    #[inline(always)]
    pub fn split_off(pattern: &'a [u8]) -> Result<(Self, &'a [u8])> {
        match pattern {
            [b'.', rest @ ..] => Ok((Self::Any, rest)),
            [b'%', escaped, rest @ ..] => Ok((Self::escaped(*escaped), rest)),
            [b'%'] | [] => Err(Raise::message("malformed pattern (ends with '%')")),
            [b'[', b'^', byte, b']', rest @ ..] if *byte != b'%' => Ok((Self::Not(*byte), rest)),
            [b'[', b'^', set @ ..] => Self::set(set, false),
            [b'[', set @ ..] => Self::set(set, true),
            [byte, rest @ ..] => Ok((Self::Byte(*byte), rest)),
        }
    }

    /// The one that any match of `pattern` starts with, if that is plain to see.
    #[inline]
    pub fn leading(mut pattern: &'a [u8]) -> Option<Self> {
        while let [b'(' | b')', rest @ ..] = pattern {
            pattern = rest;
        }
        if matches!(pattern, [] | [b'$'] | [b'%', b'b' | b'f' | b'0'..=b'9', ..]) {
            return None;
        }
        let (single, rest) = Self::split_off(pattern).ok()?;
        (!matches!(rest, [b'*' | b'?' | b'-', ..])).then_some(single)
    }

    #[inline]
    fn escaped(byte: u8) -> Self {
        match (1 << (byte % 32)) & CLASS_LETTERS {
            bit @ 1.. if byte.is_ascii_alphabetic() => Self::Class(bit, byte.is_ascii_lowercase()),
            _ => Self::Byte(byte),
        }
    }

    /// A `]` that comes first is a member.
    fn set(pattern: &'a [u8], is_wanted: bool) -> Result<(Self, &'a [u8])> {
        let mut end = 0;
        while let Some(&byte) = pattern.get(end) {
            if byte == b']' && end > 0 {
                return Ok((Self::Set(&pattern[..end], is_wanted), &pattern[end + 1..]));
            }
            end += if byte == b'%' { 2 } else { 1 };
        }
        Err(Raise::message("malformed pattern (missing ']')"))
    }

    /// About how many steps `accepts` takes.
    #[inline]
    pub fn cost(self) -> usize {
        if let Self::Set(members, _) = self { members.len() } else { 1 }
    }

    /// How many bytes at the start of `text` it accepts, or else refuses.
    #[inline(always)]
    pub fn run(self, text: &[u8], accepts: bool) -> usize {
        let end = match (self, accepts) {
            (Self::Any, true) => None,
            (Self::Byte(own), false) | (Self::Not(own), true) => memchr::memchr(own, text),
            _ => text.iter().position(|&byte| self.accepts(byte) != accepts),
        };
        end.unwrap_or(text.len())
    }

    /// Where the last byte that it accepts is.
    #[inline]
    pub fn last_in(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Byte(own) => memchr::memrchr(own, text),
            _ => text.iter().rposition(|&byte| self.accepts(byte)),
        }
    }

    #[inline(always)]
    pub fn accepts(self, byte: u8) -> bool {
        match self {
            Self::Any => true,
            Self::Byte(own) => own == byte,
            Self::Not(own) => own != byte,
            Self::Class(bit, is_wanted) => (CLASSES[usize::from(byte)] & bit != 0) == is_wanted,
            Self::Set(members, is_wanted) => is_member(members, byte) == is_wanted,
        }
    }
}

fn is_member(mut members: &[u8], byte: u8) -> bool {
    loop {
        let (is_found, rest) = match members {
            [] => return false,
            [b'%', escaped, rest @ ..] => (Single::escaped(*escaped).accepts(byte), rest),
            // A range that ends in `%` can leave this over, and Lua takes it to escape the bracket.
            [b'%'] => return byte == b']',
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [member, rest @ ..] => (*member == byte, rest),
        };
        if is_found {
            return true;
        }
        members = rest;
    }
}
