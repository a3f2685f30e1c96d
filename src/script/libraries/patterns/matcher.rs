//! Matching one of Lua 5.1's patterns, by backtracking that can be stopped.
//!
//! As in Lua, a pattern is read as it is matched, so a fault in a part never reached is no error.

use std::ops::Range;

use super::single::Single;
use crate::base::words::until_nul;
use crate::script::bridge::{Raise, Result};

const MOST_CAPTURES: usize = 32;
const MOST_CHOICES: usize = 5000;
/// Bytes compared between polls.
const STEPS_PER_POLL: usize = 20_000;
/// The most bytes that are scanned between two counts of steps.
const STRIDE: usize = 4096;
/// The end of a capture that holds only a position.
const POSITION: u32 = u32::MAX;

/// Fails if the script must stop.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

pub enum Capture<'a> {
    Text(&'a [u8]),
    /// Counted from 1.
    Position(usize),
}

/// How far a match has come.
#[derive(Clone, Copy, Default)]
struct Progress<'a> {
    pattern: &'a [u8],
    at: usize,
    captures: u32,
    /// A bit for each capture that has not ended.
    open: u32,
}

/// What a repetition can try next, if the rest of the pattern fails.
#[derive(Clone, Copy)]
enum Choice<'a> {
    /// Giving back a byte, down to this place in the text.
    Shorter(usize),
    /// Taking one more of these.
    Longer(Single<'a>),
}

pub struct Matcher<'a> {
    text: &'a [u8],
    pattern: &'a [u8],
    is_anchored: bool,
    now: Progress<'a>,
    /// Lua's strings are shorter than 2 GB.
    spans: [(u32, u32); MOST_CAPTURES],
    choices: Vec<(Progress<'a>, Choice<'a>)>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    /// `may_anchor` is whether a leading `^` has its meaning.
    #[inline]
    pub fn new(text: &'a [u8], pattern: &'a [u8], may_anchor: bool) -> Self {
        let is_anchored = may_anchor && pattern.starts_with(b"^");
        Self {
            text,
            pattern: until_nul(&pattern[is_anchored.into()..]),
            is_anchored,
            now: Progress::default(),
            spans: [(0, 0); MOST_CAPTURES],
            choices: Vec::new(),
            steps: 0,
        }
    }

    pub fn is_anchored(&self) -> bool {
        self.is_anchored
    }

    /// The first match that starts at `from` or later.
    pub fn find(&mut self, from: usize, poll: Poll) -> Result<Option<Range<usize>>> {
        let mut start = from;
        while start <= self.text.len() {
            self.now = Progress { pattern: self.pattern, at: start, captures: 0, open: 0 };
            self.choices.clear();
            loop {
                self.spend(1, poll)?;
                if self.now.pattern.is_empty() {
                    return Ok(Some(start..self.now.at));
                }
                if !(self.advance(poll)? || self.go_back(poll)?) {
                    break;
                }
            }
            if self.is_anchored || start == self.text.len() {
                break;
            }
            // Only now, as the first try may have met a fault among the leading parentheses.
            start += 1;
            if let Some(leading) = Single::leading(self.pattern) {
                start = self.pass(leading, false, start, poll)?;
            }
        }
        Ok(None)
    }

    /// How many captures the last match has.
    pub fn captures(&self) -> usize {
        self.now.captures as usize
    }

    /// In a pattern with no captures, the first is the `whole` match.
    pub fn capture(&self, index: usize, whole: &Range<usize>) -> Result<Capture<'a>> {
        match index {
            0 if self.captures() == 0 => Ok(Capture::Text(&self.text[whole.clone()])),
            _ => self.finished_capture(index, "unfinished capture"),
        }
    }

    fn finished_capture(&self, index: usize, if_open: &str) -> Result<Capture<'a>> {
        match self.spans[..self.captures()].get(index) {
            None => Err(Raise::message("invalid capture index")),
            Some(_) if self.now.open >> index & 1 == 1 => Err(Raise::message(if_open)),
            Some(&(start, POSITION)) => Ok(Capture::Position(start as usize + 1)),
            Some(&(start, end)) => Ok(Capture::Text(&self.text[start as usize..end as usize])),
        }
    }

    /// Counts work done, and polls when enough has been.
    #[inline]
    pub fn spend(&mut self, steps: usize, poll: Poll) -> Result<()> {
        self.steps += steps;
        if self.steps < STEPS_PER_POLL {
            return Ok(());
        }
        self.steps = 0;
        poll()
    }

    /// Where the run of bytes from `at` ends that `single` accepts, or else refuses.
    #[inline(always)]
    fn pass(&mut self, single: Single, accepts: bool, mut at: usize, poll: Poll) -> Result<usize> {
        loop {
            let run = single.run(&self.text[at..self.text.len().min(at + STRIDE)], accepts);
            at += run;
            self.spend(run * single.cost(), poll)?;
            if run < STRIDE {
                return Ok(at);
            }
        }
    }

    /// Matches the next item of the pattern, if it can.
    #[inline]
    fn advance(&mut self, poll: Poll) -> Result<bool> {
        let ahead = &self.text[self.now.at..];
        let (taken, rest) = match self.now.pattern {
            [b'(', b')', rest @ ..] => (self.begin_capture(false)?, rest),
            [b'(', rest @ ..] => (self.begin_capture(true)?, rest),
            [b')', rest @ ..] => (self.end_capture()?, rest),
            [b'$'] => (ahead.is_empty().then_some(0), &[][..]),
            [b'%', b'b', opener, closer, rest @ ..] => {
                let taken = balanced(ahead, *opener, *closer);
                let is_unclosed = taken.is_none() && ahead.first() == Some(opener);
                self.steps += if is_unclosed { ahead.len() } else { taken.unwrap_or(0) };
                (taken, rest)
            }
            [b'%', b'b', ..] => return Err(Raise::message("unbalanced pattern")),
            [b'%', b'f', set @ ..] if set.starts_with(b"[") => {
                let (set, rest) = Single::split_off(set)?;
                self.steps += set.cost();
                let [before, after] = [self.text[..self.now.at].last(), ahead.first()]
                    .map(|byte| set.accepts(byte.copied().unwrap_or(0)));
                ((!before && after).then_some(0), rest)
            }
            [b'%', b'f', ..] => return Err(Raise::message("missing '[' after '%f' in pattern")),
            [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                let index = digit.wrapping_sub(b'1').into();
                let Capture::Text(earlier) =
                    self.finished_capture(index, "invalid capture index")?
                else {
                    return Ok(false);
                };
                self.steps += earlier.len();
                (ahead.starts_with(earlier).then_some(earlier.len()), rest)
            }
            pattern => return self.repeat(Single::split_off(pattern)?, poll),
        };
        (self.now.pattern, self.now.at) = (rest, self.now.at + taken.unwrap_or(0));
        Ok(taken.is_some())
    }

    fn begin_capture(&mut self, takes_text: bool) -> Result<Option<usize>> {
        let span = self.spans.get_mut(self.now.captures as usize);
        *span.ok_or_else(|| Raise::message("too many captures"))? = (self.now.at as u32, POSITION);
        self.now.open |= u32::from(takes_text) << self.now.captures;
        self.now.captures += 1;
        Ok(Some(0))
    }

    fn end_capture(&mut self) -> Result<Option<usize>> {
        let innermost = self.now.open.checked_ilog2();
        let innermost = innermost.ok_or_else(|| Raise::message("invalid pattern capture"))?;
        self.now.open ^= 1 << innermost;
        self.spans[innermost as usize].1 = self.now.at as u32;
        Ok(Some(0))
    }

    /// Matches `single` as often as the start of `rest` says.
    #[inline]
    fn repeat(&mut self, (single, rest): (Single<'a>, &'a [u8]), poll: Poll) -> Result<bool> {
        self.steps += single.cost();
        let start = self.now.at;
        let least = match rest.first() {
            Some(&sign @ (b'*' | b'+')) => {
                self.now.at = self.pass(single, true, start, poll)?;
                start + usize::from(sign == b'+')
            }
            Some(b'?') => {
                self.take(single);
                start
            }
            Some(b'-') => {
                self.now.pattern = &rest[1..];
                return self.offer(Choice::Longer(single));
            }
            _ => {
                self.now.pattern = rest;
                return Ok(self.take(single));
            }
        };
        self.now.pattern = &rest[1..];
        if self.now.at > least && !self.now.pattern.is_empty() {
            self.offer(Choice::Shorter(least))?;
        }
        Ok(self.now.at >= least)
    }

    #[inline]
    fn take(&mut self, single: Single) -> bool {
        let is_taken = self.text.get(self.now.at).is_some_and(|&byte| single.accepts(byte));
        self.now.at += usize::from(is_taken);
        is_taken
    }

    #[inline]
    fn offer(&mut self, choice: Choice<'a>) -> Result<bool> {
        if self.choices.len() == MOST_CHOICES {
            return Err(Raise::message("pattern too complex"));
        }
        self.choices.push((self.now, choice));
        Ok(true)
    }

    /// Resumes from the latest repetition that has something left to try, if there is one.
    #[inline]
    fn go_back(&mut self, poll: Poll) -> Result<bool> {
        while let Some(&(then, choice)) = self.choices.last() {
            // Places where the rest of the pattern cannot start are passed over.
            let leading = Single::leading(then.pattern);
            let next = match choice {
                Choice::Shorter(least) => self.shorten(least..then.at, leading, poll)?,
                Choice::Longer(single) => self.lengthen(single, then.at, leading, poll)?,
            };
            let (then, _) = self.choices.last_mut().expect("it has just been read");
            if let Some(next) = next {
                then.at = next;
                self.now = *then;
                return Ok(true);
            }
            self.choices.pop();
        }
        Ok(false)
    }

    #[inline]
    fn shorten(
        &mut self,
        mut spare: Range<usize>,
        leading: Option<Single>,
        poll: Poll,
    ) -> Result<Option<usize>> {
        let Some(leading) = leading else { return Ok(spare.next_back()) };
        while !spare.is_empty() {
            let from = spare.start.max(spare.end.saturating_sub(STRIDE));
            let last = leading.last_in(&self.text[from..spare.end]).map(|last| from + last);
            self.spend((spare.end - last.unwrap_or(from)) * leading.cost(), poll)?;
            if last.is_some() {
                return Ok(last);
            }
            spare.end = from;
        }
        Ok(None)
    }

    #[inline]
    fn lengthen(
        &mut self,
        single: Single,
        mut at: usize,
        leading: Option<Single>,
        poll: Poll,
    ) -> Result<Option<usize>> {
        let text = self.text;
        let is_at = |single: Single, at| text.get(at).is_some_and(|&byte| single.accepts(byte));
        while is_at(single, at) {
            at += 1;
            self.spend(single.cost() + leading.map_or(0, Single::cost), poll)?;
            if leading.is_none_or(|leading| is_at(leading, at)) {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}

/// The length up to and including the `closer` of the `opener` that `text` starts with.
fn balanced(text: &[u8], opener: u8, closer: u8) -> Option<usize> {
    let mut depth = 1;
    let inside = text.strip_prefix(&[opener])?.iter().position(|&byte| {
        depth += if byte == closer { -1 } else { i32::from(byte == opener) };
        depth == 0
    });
    Some(inside? + 2)
}
