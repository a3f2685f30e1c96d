//! Where a command's keys stand among its words, in the terms of Redis's key specifications.

use std::iter::StepBy;
use std::ops::Range;

use crate::base::integer;

#[derive(Clone, Copy)]
pub enum Begin {
    Index(usize),
    /// Clients are told `Index`, but the word there is no key in a request for which this holds.
    IndexUnless(usize, fn(&[&[u8]]) -> bool),
    /// After this word, searched for from `from`, or backwards if that is negative.
    Keyword {
        word: &'static str,
        from: i32,
    },
    /// Clients are told `Keyword`, but the word may also be an option's value, or be repeated. So
    /// `find` reads the options as the command does, and gives the place of the one that counts.
    Option {
        word: &'static str,
        from: i32,
        find: fn(words: &[&[u8]], word: &str, from: usize) -> Option<usize>,
    },
    /// One key, at the place that this finds by reading the options. Clients are told "unknown".
    Parsed(fn(&[&[u8]]) -> Option<usize>),
    Unknown,
}

/// Positions here count from where the search began.
#[derive(Clone, Copy)]
pub enum Find {
    /// A negative `last` counts from the end. A `limit` of 2 takes only the first half of the rest.
    Range {
        last: i32,
        step: usize,
        limit: usize,
    },
    Counted {
        count_at: usize,
        first: usize,
        step: usize,
    },
    Unknown,
}

#[derive(Clone, Copy)]
pub struct KeySpec {
    /// How the keys are used, in COMMAND's words, such as `RW access update`.
    pub flags: &'static str,
    pub begin: Begin,
    pub find: Find,
}

pub const fn key(index: usize, flags: &'static str) -> KeySpec {
    keys(index, 0, 1, flags)
}

pub const fn keys(index: usize, last: i32, step: usize, flags: &'static str) -> KeySpec {
    KeySpec { flags, begin: Begin::Index(index), find: Find::Range { last, step, limit: 0 } }
}

/// A count at `index`, then that many keys.
pub const fn counted_keys(index: usize, flags: &'static str) -> KeySpec {
    KeySpec {
        flags,
        begin: Begin::Index(index),
        find: Find::Counted { count_at: 0, first: 1, step: 1 },
    }
}

impl KeySpec {
    /// False for shard channels, which only have a slot.
    pub fn is_of_keys(&self) -> bool {
        !self.flags.contains("not_key")
    }

    /// The positions of the keys in `words`, or `None` if the words do not fit the specification.
    #[inline]
    pub fn positions(&self, words: &[&[u8]]) -> Option<StepBy<Range<usize>>> {
        let none = Some((0..0).step_by(1));
        let start = match self.begin {
            Begin::IndexUnless(_, is_no_key) if is_no_key(words) => return none,
            Begin::Index(index) | Begin::IndexUnless(index, _) => index,
            Begin::Keyword { word, from } => {
                let is_word = |&index: &usize| words[index].eq_ignore_ascii_case(word.as_bytes());
                let found = match usize::try_from(from) {
                    Ok(from) => (from..words.len()).find(is_word),
                    Err(_) => (1..=words.len().checked_add_signed(from as isize)?).rfind(is_word),
                };
                let Some(index) = found else { return none };
                index + 1
            }
            Begin::Option { word, from, find } => {
                let Some(index) = find(words, word, from as usize) else { return none };
                index + 1
            }
            Begin::Parsed(find) => {
                return find(words).map_or(none, |at| Some((at..at + 1).step_by(1)));
            }
            Begin::Unknown => return none,
        };
        let (first, end, step) = match self.find {
            Find::Range { last, step, .. } if last >= 0 => (start, start + last as usize + 1, step),
            Find::Range { last, step, limit } => {
                let rest = words.len().checked_sub(start)? / limit.max(1);
                (start, (start + rest + 1).checked_add_signed(last as isize)?, step)
            }
            Find::Counted { count_at, first, step } => {
                let count = usize::try_from(integer::parse(words.get(start + count_at)?)?).ok()?;
                (start + first, count.checked_mul(step)?.checked_add(start + first)?, step)
            }
            Find::Unknown => return none,
        };
        (end <= words.len()).then(|| (first..end).step_by(step))
    }
}
