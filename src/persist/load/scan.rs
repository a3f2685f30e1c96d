//! Cuts a log into whole commands and transactions, and tells a torn tail from damage.
//!
//! A log is held to a stricter syntax than a client is, so that a wrong length shows at once.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use memchr::memmem;

use super::{Cause, LoadError};

const BLOCK: usize = 256 << 10;
/// This many digits hold the length of any string.
const MOST_DIGITS: usize = 10;

pub struct Command {
    pub offset: u64,
    /// Its place among the batch's words. It has one at least.
    pub words: Range<usize>,
}

/// Commands, without annotations, MULTI or EXEC.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    words: Vec<Range<usize>>,
    pub commands: Vec<Command>,
    /// How many of the commands are to be run. Any others are of a transaction that has no end.
    pub whole: usize,
}

impl Batch {
    #[inline]
    pub fn words(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        self.words[range].iter().map(|word| &self.bytes[word.clone()])
    }
}

/// Where the bytes stop being a log. That is past their end if there are too few.
type Step<T> = Result<T, usize>;

/// A line of `mark` and a number, and where that ends.
#[inline(always)]
fn number(bytes: &[u8], start: usize, mark: u8) -> Step<(usize, usize)> {
    if bytes.get(start) != Some(&mark) {
        return Err(start);
    }
    let (mut at, mut value) = (start + 1, 0);
    while let Some(digit @ b'0'..=b'9') = bytes.get(at).filter(|_| at <= start + MOST_DIGITS) {
        (at, value) = (at + 1, value * 10 + usize::from(digit - b'0'));
    }
    if at == start + 1 { Err(at) } else { line_end(bytes, at).map(|end| (value, end)) }
}

#[inline(always)]
fn line_end(bytes: &[u8], at: usize) -> Step<usize> {
    match bytes.get(at..) {
        Some([b'\r', b'\n', ..]) => Ok(at + 2),
        Some([b'\r', ..]) => Err(at + 1),
        _ => Err(at),
    }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Step<Range<usize>> {
    let (len, start) = number(bytes, at, b'$')?;
    line_end(bytes, start + len).map(|_| start..start + len)
}

/// Goes through bytes as they arrive, and looks at each once.
#[derive(Default)]
struct Scanner {
    batch: Batch,
    /// The offset of the batch's first byte.
    base: u64,
    /// Where the next line starts, where the open command does, and where the last whole unit ends.
    at: usize,
    command_start: usize,
    unit_end: usize,
    first_word: usize,
    missing_words: usize,
    is_in_transaction: bool,
}

impl Scanner {
    /// Returns where the bytes stop being a log.
    fn scan(&mut self) -> Result<usize, LoadError> {
        loop {
            match self.command() {
                Ok(()) => self.end_command()?,
                Err(stop) => return Ok(stop),
            }
        }
    }

    #[inline]
    fn command(&mut self) -> Step<()> {
        let Batch { bytes, words, .. } = &mut self.batch;
        if self.missing_words == 0 {
            (self.command_start, self.first_word) = (self.at, words.len());
            if bytes.get(self.at) == Some(&b'#') {
                let len = bytes[self.at..].iter().take_while(|byte| **byte >= b' ').count();
                return line_end(bytes, self.at + len).map(|end| self.at = end);
            }
            (self.missing_words, self.at) = match number(bytes, self.at, b'*')? {
                (0, _) => return Err(self.at + 1),
                counted => counted,
            };
        }
        while self.missing_words > 0 {
            let word = word(bytes, self.at)?;
            (self.at, self.missing_words) = (word.end + 2, self.missing_words - 1);
            words.push(word);
        }
        Ok(())
    }

    #[inline]
    fn end_command(&mut self) -> Result<(), LoadError> {
        let (batch, offset) = (&mut self.batch, self.base + self.command_start as u64);
        let is =
            |word: &Range<usize>, name: &[u8]| batch.bytes[word.clone()].eq_ignore_ascii_case(name);
        match &batch.words[self.first_word..] {
            [] => {}
            [name] if is(name, b"MULTI") || is(name, b"EXEC") => {
                let opens = is(name, b"MULTI");
                if mem::replace(&mut self.is_in_transaction, opens) == opens {
                    let fault =
                        if opens { "MULTI inside a transaction" } else { "EXEC without MULTI" };
                    return Err(LoadError::at(offset, Cause::Damaged(fault.into())));
                }
            }
            _ => batch.commands.push(Command { offset, words: self.first_word..batch.words.len() }),
        }
        if !self.is_in_transaction {
            (self.unit_end, batch.whole) = (self.at, batch.commands.len());
        }
        Ok(())
    }

    /// Takes out the whole units, and starts again with the bytes after them.
    fn take_whole(&mut self) -> Batch {
        let mut bytes = Vec::with_capacity(self.batch.bytes.len() - self.unit_end + BLOCK);
        bytes.extend_from_slice(&self.batch.bytes[self.unit_end..]);
        let (words, commands) = (self.batch.words.len(), self.batch.commands.len());
        let (words, commands) =
            (Vec::with_capacity(words.min(BLOCK)), Vec::with_capacity(commands.min(BLOCK)));
        let (batch, base) =
            (Batch { bytes, words, commands, whole: 0 }, self.base + self.unit_end as u64);
        let mut batch = mem::replace(self, Self { batch, base, ..Self::default() }).batch;
        batch.commands.truncate(batch.whole);
        batch
    }

    /// Whether the open word's bytes hold the start of a command. Its length is then taken to be
    /// wrong, as cutting the log there could lose all that was written later.
    fn has_swallowed_commands(&self) -> bool {
        /// Looking at more of each candidate would make this quadratic.
        const ENOUGH_WORDS: usize = 8;
        let bytes = &self.batch.bytes[self.at..];
        memmem::find_iter(bytes, b"\r\n*").any(|before| {
            number(bytes, before + 2, b'*').is_ok_and(|(count, first)| {
                let skip = |at, _| word(bytes, at).map(|word| word.end + 2);
                count > 0 && (0..count.min(ENOUGH_WORDS)).try_fold(first, skip).is_ok()
            })
        })
    }
}

/// Sends the commands of `input`, which starts at `offset`. Returns the offset after the last whole
/// unit, and whether a torn tail follows.
pub fn read(
    mut input: impl Read,
    offset: u64,
    mut send: impl FnMut(Batch) -> bool,
) -> Result<(u64, bool), LoadError> {
    let mut scanner = Scanner { base: offset, ..Scanner::default() };
    let unreadable = |offset| move |error| LoadError::at(offset, Cause::Unreadable(error));
    let stop = loop {
        let (bytes, base) = (&mut scanner.batch.bytes, scanner.base);
        let count =
            input.by_ref().take(BLOCK as u64).read_to_end(bytes).map_err(unreadable(base))?;
        let stop = scanner.scan()?;
        if count == 0 || stop < scanner.batch.bytes.len() {
            break stop;
        }
        // An empty batch only finds out whether the load has been stopped.
        if !send(if scanner.unit_end > 0 { scanner.take_whole() } else { Batch::default() }) {
            return Err(LoadError::at(base, Cause::Stopped));
        }
    };
    let (bytes, base) = (&scanner.batch.bytes, scanner.base);
    let after = bytes.get(stop..).unwrap_or_default().chain(input);
    let fault = if !is_all_zeros(after).map_err(unreadable(base))? {
        Some("this is not a command")
    } else {
        scanner
            .has_swallowed_commands()
            .then_some("a length reaches over the commands that follow it")
    };
    let end = (base + scanner.unit_end as u64, scanner.unit_end < bytes.len());
    let at_fault = base + scanner.command_start as u64;
    send(scanner.batch);
    fault.map_or(Ok(end), |fault| Err(LoadError::at(at_fault, Cause::Damaged(fault.into()))))
}

/// After a power cut, a file may be longer than what reached the disk.
fn is_all_zeros(mut input: impl Read) -> io::Result<bool> {
    let mut block = Vec::new();
    while input.by_ref().take(BLOCK as u64).read_to_end(&mut block)? > 0 {
        if block.drain(..).any(|byte| byte != 0) {
            return Ok(false);
        }
    }
    Ok(true)
}
