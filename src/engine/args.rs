//! A cursor over a command's arguments.

use std::ops::RangeInclusive;

use super::{Command, CommandId};
use crate::base::long_double::LongDouble;
use crate::base::{float, integer};
use crate::keyspace::Key;
use crate::resp::{Error, Result};

/// Taking an argument that is not there is a syntax error.
pub struct Args<'a> {
    pub command: &'static Command,
    pub id: CommandId,
    words: &'a [&'a [u8]],
    rest: &'a [&'a [u8]],
    /// A key that was hashed when it was prefetched.
    hashed: Option<&'a Key<'a>>,
}

impl<'a> Args<'a> {
    /// Starts after the name, which is `name_words` long.
    #[inline(always)]
    pub(super) fn new(
        (id, command): (CommandId, &'static Command),
        words: &'a [&'a [u8]],
        name_words: usize,
        hashed: Option<&'a Key<'a>>,
    ) -> Self {
        Self { command, id, words, rest: &words[name_words..], hashed }
    }

    /// Every word of the request, the name included.
    pub fn words(&self) -> &'a [&'a [u8]] {
        self.words
    }

    /// The arguments not yet taken.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// A syntax error if any argument is left.
    #[inline]
    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(Error::Syntax) }
    }

    /// For a subcommand whose arguments fit none of its forms.
    pub fn subcommand_error(&self) -> Error {
        let lead = b"ERR unknown subcommand or wrong number of arguments for '";
        let container = self.words[0].to_ascii_uppercase();
        Error::from_parts(&[lead, self.words[1], b"'. Try ", &container, b" HELP."])
    }

    pub fn arity_error(&self) -> Error {
        Error::arity(self.command.name)
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [&'a [u8]]> {
        self.rest.split_off(..count).ok_or(Error::Syntax)
    }

    /// The rest as pairs, or an arity error.
    #[inline]
    pub fn pairs(&self) -> Result<&'a [[&'a [u8]; 2]]> {
        match self.rest.as_chunks() {
            (pairs, []) => Ok(pairs),
            _ => Err(self.arity_error()),
        }
    }

    #[inline]
    pub fn optional(&mut self) -> Option<&'a [u8]> {
        self.rest.split_off_first().copied()
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        match self.optional() {
            Some(bytes) => Ok(bytes),
            None => Err(Error::Syntax),
        }
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Key<'a>> {
        let bytes = self.bytes()?;
        Ok(match self.hashed {
            Some(&key) if std::ptr::eq(key.bytes, bytes) => key,
            _ => Key::new(bytes),
        })
    }

    /// Takes the next argument if it is `keyword`, in any letter case.
    #[inline(always)]
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let found =
            self.rest.first().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// As `keyword`, and raises `flag` if it was there.
    #[inline(always)]
    pub fn flag(&mut self, keyword: &str, flag: &mut bool) -> bool {
        self.keyword(keyword).then(|| *flag = true).is_some()
    }

    /// Takes the next argument if it is one of the keywords, and gives what that stands for.
    #[inline(always)]
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(keyword, _)| self.keyword(keyword)).map(|&(_, meaning)| meaning)
    }

    #[inline]
    pub fn integer(&mut self) -> Result<i64> {
        integer::parse(self.bytes()?).ok_or(Error::NotInteger)
    }

    /// An integer, with Redis's general error if it is outside `range`.
    pub fn integer_in(&mut self, range: RangeInclusive<i64>) -> Result<i64> {
        Some(self.integer()?).filter(|number| range.contains(number)).ok_or_else(|| {
            let (least, most) = range.into_inner();
            Error::new(format!("value is out of range, value must between {least} and {most}"))
        })
    }

    /// A count of at least `least`. Anything else, a number or not, gets `message`.
    pub fn count(&mut self, least: usize, message: &str) -> Result<usize> {
        let count = integer::parse(self.bytes()?).and_then(|count| usize::try_from(count).ok());
        count.filter(|&count| count >= least).ok_or_else(|| Error::new(message))
    }

    /// A timeout in milliseconds.
    pub fn timeout(&mut self) -> Result<i64> {
        self.integer().map_err(|_| Error::new("timeout is not an integer or out of range"))
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        float::parse(self.bytes()?).ok_or(Error::NotFloat)
    }

    pub fn long_double(&mut self) -> Result<LongDouble> {
        LongDouble::parse(self.bytes()?).ok_or(Error::NotFloat)
    }
}
