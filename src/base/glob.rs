//! Redis's glob patterns: `*`, `?`, `[a-c]`, `[^abc]` and `\` to escape.
//!
//! Plain backtracking is the quickest way to match an everyday pattern. Where it takes more than a
//! few steps a byte, an automaton takes over, which needs one step a byte for each 64 places in the
//! pattern.

use std::cell::{OnceCell, RefCell};

/// As in Redis, a pattern with more runs of stars before its end matches nothing.
const MOST_STARS: usize = 1000;
/// Nor does a longer one.
const LONGEST_PATTERN: usize = 64 << 10;
/// What backtracking may spend for each byte of the text.
const STEPS_PER_BYTE: usize = 16;

/// Whether `pattern` matches all of `text`. To try many texts, use a [`Glob`].
#[inline]
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    Glob::new(pattern).matches(text)
}

/// Like [`matches`], with ASCII letters equal in either case.
#[inline]
pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    Glob::ignoring_case(pattern).matches(text)
}

pub struct Glob<'a> {
    pattern: &'a [u8],
    ignores_case: bool,
    /// Made when backtracking first takes too long.
    automaton: OnceCell<Box<RefCell<Automaton<'a>>>>,
}

impl<'a> Glob<'a> {
    #[inline]
    pub fn new(pattern: &'a [u8]) -> Self {
        Self { pattern, ignores_case: false, automaton: OnceCell::new() }
    }

    #[inline]
    pub fn ignoring_case(pattern: &'a [u8]) -> Self {
        Self { ignores_case: true, ..Self::new(pattern) }
    }

    /// As in Redis, only the empty pattern matches the empty text: commands that want a lone `*` to
    /// mean everything test for it themselves.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        if self.ignores_case {
            self.matches_folded(text, |byte| byte.to_ascii_lowercase())
        } else {
            self.matches_folded(text, |byte| byte)
        }
    }

    fn matches_folded(&self, text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> bool {
        if text.is_empty() || self.pattern.len() > LONGEST_PATTERN {
            return self.pattern.is_empty();
        }
        // One step through a long pattern can cost its whole length, so it gets no second chance.
        let has_failed = self.pattern.len() > 64 && self.automaton.get().is_some();
        let quick = if has_failed { None } else { backtrack(self.pattern, text, fold) };
        quick.unwrap_or_else(|| {
            let make = || Box::new(Automaton::new(self.pattern).into());
            self.automaton.get_or_init(make).borrow_mut().matches(text, fold)
        })
    }
}

/// Gives `None` if it runs out of steps.
#[inline]
fn backtrack(mut pattern: &[u8], mut text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> Option<bool> {
    // Only the latest star ever needs to take more text: it can absorb whatever an earlier one could.
    let (mut retry, mut stars, mut steps) = (None, 0, STEPS_PER_BYTE * (text.len() + 8));
    while let [byte, later_text @ ..] = text {
        let (matched, later_pattern) = match pattern {
            [b'*'] => return Some(true),
            [b'*', rest @ ..] => {
                stars += usize::from(rest[0] != b'*');
                if stars > MOST_STARS {
                    return Some(false);
                }
                (pattern, retry, steps) = (rest, Some((rest, later_text)), steps.checked_sub(1)?);
                continue;
            }
            _ => match_place(pattern, *byte, fold),
        };
        steps = steps.checked_sub(pattern.len() - later_pattern.len())?;
        if matched {
            (pattern, text) = (later_pattern, later_text);
        } else if let Some(resumed) = retry {
            (pattern, text) = resumed;
            retry = Some((pattern, text.get(1..).unwrap_or_default()));
        } else {
            return Some(false);
        }
    }
    let stars = pattern.iter().take_while(|&&byte| byte == b'*').count();
    (stars <= steps).then_some(stars == pattern.len())
}

/// Follows every way of matching at once. Bit `n` of a state or a mask stands for having passed
/// `n` places, a place being what matches one byte.
struct Automaton<'a> {
    /// The pattern from each place on.
    places: Vec<&'a [u8]>,
    /// Where a star lets a state stay.
    stars: Vec<u64>,
    /// The states that each byte can lead to, worked out when it is first met.
    entered: [Vec<u64>; 256],
    states: Vec<u64>,
}

impl<'a> Automaton<'a> {
    #[cold]
    fn new(mut pattern: &'a [u8]) -> Self {
        let (mut places, mut stars) = (Vec::new(), vec![0; pattern.len() / 64 + 1]);
        while let [first, rest @ ..] = pattern {
            if *first == b'*' {
                stars[places.len() / 64] |= 1u64 << (places.len() % 64);
                pattern = rest;
            } else {
                places.push(pattern);
                pattern = match_place(pattern, 0, |byte| byte).1;
            }
        }
        stars.truncate(places.len() / 64 + 1);
        let runs: u32 = stars.iter().map(|word| word.count_ones()).sum();
        if runs as usize > MOST_STARS + usize::from(has_bit(&stars, places.len())) {
            (places, stars) = (Vec::new(), vec![0]);
        }
        Self { places, stars, entered: [const { Vec::new() }; 256], states: Vec::new() }
    }

    #[inline(never)]
    fn matches(&mut self, text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> bool {
        if text.len() < self.places.len() {
            return false;
        }
        self.states.clear();
        self.states.resize(self.stars.len(), 0);
        self.states[0] = 1;
        for &byte in text {
            let entered = &mut self.entered[usize::from(byte)];
            if entered.is_empty() {
                entered.resize(self.stars.len(), 0);
                for (place, bit) in self.places.iter().zip(1..) {
                    entered[bit / 64] |= u64::from(match_place(place, byte, fold).0) << (bit % 64);
                }
            }
            let mut carry = 0;
            for ((states, entered), stars) in self.states.iter_mut().zip(entered).zip(&self.stars) {
                let moved = *states << 1 | std::mem::replace(&mut carry, *states >> 63);
                *states = moved & *entered | *states & stars;
            }
        }
        has_bit(&self.states, self.places.len())
    }
}

fn has_bit(words: &[u64], bit: usize) -> bool {
    words[bit / 64] >> (bit % 64) & 1 == 1
}

/// Whether the place that `pattern` starts with matches `byte`, and the pattern after it.
#[inline(always)]
fn match_place(pattern: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> (bool, &[u8]) {
    match pattern {
        [] => (false, pattern),
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte, fold);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte, fold),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (fold(*literal) == fold(byte), rest),
    }
}

/// Looks for `byte` in the class that `class` starts with, and returns the pattern after it.
/// A class that is never closed ends with the pattern.
fn search_class(mut class: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (hit, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', escaped, rest @ ..] => (*escaped == byte, rest),
            [from, b'-', to, rest @ ..] => {
                // Redis orders the bytes of a range as signed C characters.
                let (from, to) = (*from as i8, *to as i8);
                let rank = |byte: i8| fold(byte as u8) as i8;
                ((rank(from.min(to))..=rank(from.max(to))).contains(&rank(byte as i8)), rest)
            }
            [member, rest @ ..] => (fold(*member) == fold(byte), rest),
        };
        (found, class) = (found || hit, rest);
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn patterns_match_as_in_redis() {
        for (pattern, accepted, refused) in [
            ("", "", "a"),
            ("*", "a", ""),
            ("a**", "a", "ba"),
            ("h?llo", "hello", "hllo"),
            ("*ab*c", "aabbcc", "aabbcb"),
            ("[c-a]", "b", "d"),
            ("[^ab]x", "cx", "ax"),
            ("[^]", "a", "ab"),
            ("[ab", "b", "[ab"),
            ("[a-]", "^", "-"),
            (r"[\]]", "]", r"\"),
            (r"\*", "*", "a"),
            (r"a\", r"a\", "a"),
        ] {
            assert!(matches(pattern.as_bytes(), accepted.as_bytes()), "{pattern} {accepted}");
            assert!(!matches(pattern.as_bytes(), refused.as_bytes()), "{pattern} {refused}");
        }
        assert!(matches(b"[a-\xff]", b"0"));
    }

    #[test]
    fn case_is_ignored_on_request() {
        assert!(matches_ignoring_case(b"MAX[L-N]*", b"maxmemory"));
        assert!(!matches(b"MAX[L-N]*", b"maxmemory"));
    }

    #[test]
    fn stars_are_limited_as_in_redis() {
        assert!(matches("**?".repeat(1000).as_bytes(), &[b'a'; 2000]));
        assert!(!matches("*?".repeat(1001).as_bytes(), &[b'a'; 2000]));
    }

    #[test]
    fn the_automaton_has_the_same_limit_on_stars() {
        for (runs, is_matched) in [(1000, true), (1001, false)] {
            let pattern = "**?".repeat(runs) + "*";
            let mut automaton = Automaton::new(pattern.as_bytes());
            assert_eq!(automaton.matches(&[b'a'; 2000], |byte| byte), is_matched);
        }
    }

    #[test]
    fn length_is_limited() {
        let text = [b'a'; LONGEST_PATTERN + 1];
        assert!(matches(&text[1..], &text[1..]) && !matches(&text, &text));
    }

    #[test]
    fn both_ways_of_matching_agree() {
        let (mut random, mut outcomes) = (SmallRng::seed_from_u64(1), [0; 2]);
        let pieces = ["a", "b", "*", "*", "?", "[ab]", "[^a]", "[a-c]", "[", "]", "\\", "\\*"];
        for round in 0..20_000 {
            // The common start carries the states over the end of a word.
            let start = "a".repeat(if round % 8 == 0 { 61 } else { 0 });
            let [pattern, text] = [&pieces[..], &["a", "a", "b", "*", "\\"]].map(|parts| {
                let len = random.random_range(1..7);
                (0..len).fold(start.clone(), |all, _| all + parts.choose(&mut random).unwrap())
            });
            let expected = backtrack(pattern.as_bytes(), text.as_bytes(), |byte| byte).unwrap();
            let found = Automaton::new(pattern.as_bytes()).matches(text.as_bytes(), |byte| byte);
            assert_eq!(found, expected, "{pattern} {text}");
            outcomes[usize::from(found)] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
    }

    #[test]
    fn many_stars_stay_cheap() {
        let pattern = "a*".repeat(MOST_STARS) + "b";
        assert!(!matches(pattern.as_bytes(), "a".repeat(100_000).as_bytes()));
    }
}
