//! Reads requests out of a connection's input. Arguments are borrowed, and an announced length
//! reserves nothing.

use std::ops::Range;

use super::{Error, Result};
use crate::base::{integer, words};

/// The most that may arrive of an inline request or a length without its line ending.
const LONGEST_LINE: usize = 64 << 10;
const MOST_ARGUMENTS_BEFORE_AUTH: usize = 10;
const LONGEST_ARGUMENT_BEFORE_AUTH: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct RequestLimits {
    pub longest_argument: usize,
    pub authenticated: bool,
}

#[derive(Debug, PartialEq)]
pub enum Parsed {
    /// A request of `len` bytes, whose arguments were appended. An empty request has none.
    Array {
        len: usize,
    },
    Inline {
        len: usize,
        words: Vec<Vec<u8>>,
    },
    Incomplete,
}

/// Remembers how far an incomplete request was checked, so that a huge one is not read again from
/// its start each time more arrives.
#[derive(Clone, Copy, Default)]
pub struct Parser {
    checked: usize,
    arguments: u32,
    missing_arguments: u32,
}

impl Parser {
    /// How many arguments of an incomplete request have arrived.
    #[inline]
    pub fn arguments_seen(&self) -> usize {
        (self.arguments - self.missing_arguments) as usize
    }

    /// Where in `input` the argument that is still arriving will lie.
    pub fn awaited(&self, input: &[u8]) -> Option<Range<usize>> {
        let limits = RequestLimits { longest_argument: usize::MAX, authenticated: true };
        let line = input.get(self.checked..).filter(|_| self.missing_arguments > 0)?;
        let (len, arrived) = any_length(line, limits).ok()??;
        let start = input.len() - arrived.len();
        (arrived.len() < len).then_some(start..start + len)
    }

    /// Parses the request at the start of `input`. After `Incomplete`, the next input must start
    /// with the same request. Unless the result is `Array`, what was appended is meaningless.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: RequestLimits,
        arguments: &mut Vec<&'a [u8]>,
    ) -> Result<Parsed> {
        if input.first() != Some(&b'*') {
            return inline(input);
        }
        if self.missing_arguments > 0 && !self.catch_up(input, limits)? {
            return Ok(Parsed::Incomplete);
        }
        let (count, mut rest) = match short_length(input, b'*') {
            Some(short) if limits.authenticated => short,
            _ => match any_count(input, limits)? {
                Some(count) => count,
                None => return Ok(Parsed::Incomplete),
            },
        };
        for missing_arguments in (1..count + 1).rev() {
            let Some((argument, after)) = argument(rest, limits)? else {
                *self = Self {
                    checked: input.len() - rest.len(),
                    arguments: count as u32,
                    missing_arguments: missing_arguments as u32,
                };
                return Ok(Parsed::Incomplete);
            };
            arguments.push(argument);
            rest = after;
        }
        Ok(Parsed::Array { len: input.len() - rest.len() })
    }

    /// Checks the arguments that have arrived since the last call. True once all are there.
    #[cold]
    fn catch_up(&mut self, input: &[u8], limits: RequestLimits) -> Result<bool> {
        while self.missing_arguments > 0 {
            let Some((_, rest)) = argument(&input[self.checked..], limits)? else {
                return Ok(false);
            };
            self.checked = input.len() - rest.len();
            self.missing_arguments -= 1;
        }
        Ok(true)
    }
}

/// A value and the input after it, or `None` if it has not all arrived.
type Step<'a, T> = Result<Option<(T, &'a [u8])>>;

#[cold]
fn protocol_error(cause: &str) -> Error {
    Error::new(format!("Protocol error: {cause}"))
}

/// Nearly every length has at most three digits, and is then within every limit on an argument.
#[inline(always)]
fn short_length(input: &[u8], kind: u8) -> Option<(usize, &[u8])> {
    let digit = |byte: &u8| usize::from(byte - b'0');
    match input.strip_prefix(&[kind])? {
        [a @ b'0'..=b'9', b'\r', _, rest @ ..] => Some((digit(a), rest)),
        [a @ b'1'..=b'9', b @ b'0'..=b'9', b'\r', _, rest @ ..] => {
            Some((digit(a) * 10 + digit(b), rest))
        }
        [a @ b'1'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', b'\r', _, rest @ ..] => {
            Some((digit(a) * 100 + digit(b) * 10 + digit(c), rest))
        }
        _ => None,
    }
}

fn length_line<'a>(input: &'a [u8], too_long: &str) -> Step<'a, &'a [u8]> {
    match memchr::memchr(b'\r', input) {
        Some(end) => Ok(input.get(end + 2..).map(|rest| (&input[..end], rest))),
        None if input.len() > LONGEST_LINE => Err(protocol_error(too_long)),
        None => Ok(None),
    }
}

fn any_count(input: &[u8], limits: RequestLimits) -> Step<'_, usize> {
    let Some((line, rest)) = length_line(input, "too big mbulk count string")? else {
        return Ok(None);
    };
    let count = integer::parse(&line[1..]).filter(|&count| count <= i32::MAX.into());
    let count = count.ok_or_else(|| protocol_error("invalid multibulk length"))?.max(0) as usize;
    if !limits.authenticated && count > MOST_ARGUMENTS_BEFORE_AUTH {
        return Err(protocol_error("unauthenticated multibulk length"));
    }
    Ok(Some((count, rest)))
}

fn any_length(input: &[u8], limits: RequestLimits) -> Step<'_, usize> {
    let Some((line, rest)) = length_line(input, "too big bulk count string")? else {
        return Ok(None);
    };
    let Some(digits) = line.strip_prefix(b"$") else {
        return Err(Error::from_parts(&[
            b"ERR Protocol error: expected '$', got '",
            &input[..1],
            b"'",
        ]));
    };
    let len = integer::parse(digits).and_then(|len| usize::try_from(len).ok());
    let len = len.filter(|&len| len <= limits.longest_argument);
    let len = len.ok_or_else(|| protocol_error("invalid bulk length"))?;
    if !limits.authenticated && len > LONGEST_ARGUMENT_BEFORE_AUTH {
        return Err(protocol_error("unauthenticated bulk length"));
    }
    Ok(Some((len, rest)))
}

#[inline(always)]
fn argument(input: &[u8], limits: RequestLimits) -> Step<'_, &[u8]> {
    let (len, rest) = match short_length(input, b'$') {
        Some(short) => short,
        None => match any_length(input, limits)? {
            Some(long) => long,
            None => return Ok(None),
        },
    };
    Ok(rest.split_at_checked(len + 2).map(|(argument, rest)| (&argument[..len], rest)))
}

fn inline(input: &[u8]) -> Result<Parsed> {
    let Some(end) = memchr::memchr(b'\n', input) else {
        let too_long = input.len() > LONGEST_LINE;
        return if too_long {
            Err(protocol_error("too big inline request"))
        } else {
            Ok(Parsed::Incomplete)
        };
    };
    let line = input[..end].strip_suffix(b"\r").unwrap_or(&input[..end]);
    let words = words::split(line).ok_or_else(|| protocol_error("unbalanced quotes in request"))?;
    Ok(Parsed::Inline { len: end + 1, words })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resp::Reply;

    const LIMITS: RequestLimits = RequestLimits { longest_argument: 1 << 20, authenticated: true };

    #[test]
    fn a_request_may_be_cut_anywhere() {
        let sent: Vec<Vec<u8>> =
            [0, 1, 9, 10, 99, 100, 999, 1000, 2, 2, 2].map(|len| vec![b'\r'; len]).into();
        let mut request = Reply::default();
        request.bulks(&sent);
        let (mut parser, len) = (Parser::default(), request.buffer.len());
        for end in 0..len {
            let parsed = parser.parse(&request.buffer[..end], LIMITS, &mut Vec::new());
            assert_eq!(parsed, Ok(Parsed::Incomplete));
        }
        let mut arguments = Vec::new();
        assert_eq!(
            parser.parse(&request.buffer, LIMITS, &mut arguments),
            Ok(Parsed::Array { len })
        );
        assert_eq!(arguments, sent);
    }

    #[test]
    fn malformed_requests_name_their_fault() {
        let endless = "1".repeat(LONGEST_LINE + 1);
        for (input, authenticated, cause) in [
            ("*x\r\n", true, "invalid multibulk length"),
            ("*01\r\n", true, "invalid multibulk length"),
            ("*2147483648\r\n", true, "invalid multibulk length"),
            ("*1\r\n$-1\r\n", true, "invalid bulk length"),
            ("*1\r\n$1048577\r\n", true, "invalid bulk length"),
            ("*1\r\n+a\r\n", true, "expected '$', got '+'"),
            ("get 'a\r\n", true, "unbalanced quotes in request"),
            (&endless, true, "too big inline request"),
            (&format!("*{endless}"), true, "too big mbulk count string"),
            (&format!("*1\r\n${endless}"), true, "too big bulk count string"),
            ("*11\r\n", false, "unauthenticated multibulk length"),
            ("*1\r\n$16385\r\n", false, "unauthenticated bulk length"),
        ] {
            let limits = RequestLimits { authenticated, ..LIMITS };
            let parsed = Parser::default().parse(input.as_bytes(), limits, &mut Vec::new());
            assert_eq!(parsed, Err(protocol_error(cause)));
        }
    }
}
