//! The one reply writer: RESP2 or RESP3, straight into an output buffer.

use std::ops::Range;
use std::rc::Rc;

use super::Error;
use super::loans::Loans;
use crate::base::bytes::{append, append_part};
use crate::base::float;

/// The most that a command which repeats elements on request may produce.
const LONGEST_REPETITION: usize = 512 << 20;
const SMALLEST_BUFFER: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// A place in the output, to insert a length at or to go back to.
#[derive(Clone, Copy)]
pub struct Mark(usize);

pub struct Reply {
    pub buffer: Vec<u8>,
    pub protocol: Protocol,
    /// The buffer does not grow past this.
    pub ceiling: usize,
    /// Something was left out for want of room, so the buffer is not RESP and must not be sent.
    pub is_cut: bool,
    /// Whether its reader knows that `loans` are part of it.
    pub may_borrow: bool,
    pub loans: Option<Box<Loans>>,
}

impl Default for Reply {
    #[inline]
    fn default() -> Self {
        Self::new(Protocol::default())
    }
}

impl Reply {
    #[inline]
    pub fn new(protocol: Protocol) -> Self {
        Self {
            buffer: Vec::new(),
            protocol,
            ceiling: usize::MAX,
            is_cut: false,
            may_borrow: false,
            loans: None,
        }
    }

    /// The bytes of it that are not in the buffer.
    #[inline]
    pub fn borrowed(&self) -> usize {
        self.loans.as_ref().map_or(0, |loans| loans.size())
    }

    /// Whether `len` more bytes can be written.
    #[inline(always)]
    fn make_room(&mut self, len: usize) -> bool {
        self.buffer.capacity() - self.buffer.len() >= len || self.grow(len)
    }

    #[cold]
    fn grow(&mut self, len: usize) -> bool {
        let needed = self.buffer.len() + len;
        self.is_cut |= needed > self.ceiling;
        if !self.is_cut {
            let capacity =
                (2 * self.buffer.capacity()).max(SMALLEST_BUFFER).min(self.ceiling).max(needed);
            self.buffer.reserve_exact(capacity - self.buffer.len());
        }
        !self.is_cut
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Bytes that are already RESP.
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        // This is the check that the vector would make, so it costs nothing more.
        if self.buffer.capacity() - self.buffer.len() >= bytes.len() {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.grow_and_write(bytes);
        }
    }

    #[cold]
    fn grow_and_write(&mut self, bytes: &[u8]) {
        if self.grow(bytes.len()) {
            self.buffer.extend_from_slice(bytes);
        }
    }

    #[inline(always)]
    fn header(&mut self, kind: u8, number: i64) {
        // Made in a register: bytes that were stored one by one are slow to load together.
        const END: u64 = u16::from_le_bytes(*b"\r\n") as u64;
        let digit = |place: u64| u64::from(b'0') + number as u64 / place % 10;
        let (rest, len) = match number {
            0..10 => (digit(1) | END << 8, 4),
            10..100 => (digit(10) | digit(1) << 8 | END << 16, 5),
            _ => return self.long_header(kind, number),
        };
        let word = u64::from(kind) | rest << 8;
        if self.buffer.capacity() - self.buffer.len() >= size_of::<u64>() {
            append_part(&mut self.buffer, &word.to_le_bytes(), len);
        } else {
            self.write_near_end(word, len);
        }
    }

    #[cold]
    fn write_near_end(&mut self, word: u64, len: usize) {
        self.raw(&word.to_le_bytes()[..len]);
    }

    fn long_header(&mut self, kind: u8, number: i64) {
        self.digits(kind, itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline(always)]
    fn digits(&mut self, kind: u8, digits: &[u8]) {
        self.raw(&[kind]);
        self.raw(digits);
        self.raw(b"\r\n");
    }

    /// A line break in the text would end the reply early, so it becomes a space.
    fn line(&mut self, kind: u8, text: &[u8]) {
        if !self.make_room(text.len() + 3) {
            return;
        }
        self.buffer.push(kind);
        self.buffer
            .extend(text.iter().map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte }));
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    pub fn status(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'+', text.as_ref());
    }

    pub fn error(&mut self, error: &Error) {
        self.line(b'-', error.text());
    }

    #[inline]
    pub fn integer(&mut self, number: i64) {
        self.header(b':', number);
    }

    /// An integer that is already text.
    #[inline]
    pub fn integer_digits(&mut self, digits: &[u8]) {
        self.digits(b':', digits);
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.integer(count as i64);
    }

    /// The integer 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.integer(flag.into());
    }

    /// A boolean in RESP3, and 1 or 0 in RESP2.
    pub fn boolean(&mut self, value: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(value),
            Protocol::Resp3 => self.raw(if value { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        // With room for the ending too, a large value does not double the buffer.
        if !self.make_room(bytes.len() + 32) {
            return;
        }
        self.header(b'$', bytes.len() as i64);
        append(&mut self.buffer, bytes);
        self.raw(b"\r\n");
    }

    /// Part of a long string, which it holds on to rather than copies if it may.
    pub fn bulk_shared(&mut self, bytes: &Rc<Vec<u8>>, part: Range<usize>) {
        // A loan keeps the whole string alive, and its client is charged only for the part.
        if !self.may_borrow || part.len() < bytes.len() / 2 {
            return self.bulk(&bytes[part]);
        }
        self.header(b'$', part.len() as i64);
        self.is_cut |= self.buffer.len() + self.borrowed() + part.len() > self.ceiling;
        if !self.is_cut {
            self.loans.get_or_insert_default().push(self.buffer.len(), bytes.clone(), part);
        }
        self.raw(b"\r\n");
    }

    /// A string that `write` appends to the buffer, so that it needs no other.
    #[inline]
    pub fn bulk_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.is_cut {
            return;
        }
        let start = self.mark();
        write(&mut self.buffer);
        self.is_cut |= self.buffer.len() > self.ceiling;
        let len = self.since(start).len();
        self.insert(start, |reply| reply.header(b'$', len as i64));
        self.raw(b"\r\n");
    }

    #[inline(always)]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// A number as a string.
    #[inline]
    pub fn bulk_integer(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    /// An array of strings, which is also the form of a command.
    pub fn bulks(&mut self, items: &[impl AsRef<[u8]>]) {
        self.array(items.len());
        items.iter().for_each(|item| self.bulk(item));
    }

    pub fn double(&mut self, number: f64) {
        self.scalar(b',', &float::format(number));
    }

    /// A double that is already text.
    pub fn decimal(&mut self, text: &[u8]) {
        self.scalar(b',', text);
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        self.scalar(b'(', digits);
    }

    fn scalar(&mut self, kind: u8, text: &[u8]) {
        if self.is_resp3() { self.line(kind, text) } else { self.bulk(text) }
    }

    /// Text for people, with a three-letter format such as `txt`.
    pub fn verbatim(&mut self, format: &[u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', text.len() as i64 + 4);
        [format, &b":"[..], text, b"\r\n"].into_iter().for_each(|part| self.raw(part));
    }

    #[inline]
    pub fn null(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"$-1\r\n") }
    }

    pub fn null_array(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"*-1\r\n") }
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len as i64);
    }

    #[inline]
    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs as i64) } else { self.array(2 * pairs) }
    }

    /// The key of a map's pair, whose value is to follow.
    pub fn field(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.bulk(name);
        self
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len as i64);
    }

    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len as i64);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.buffer.len())
    }

    #[inline]
    pub fn since(&self, mark: Mark) -> &[u8] {
        &self.buffer[mark.0..]
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.buffer.truncate(mark.0);
        self.loans.iter_mut().for_each(|loans| loans.truncate(mark.0));
    }

    /// Puts what `write` writes at `mark`: a length that was not known until the elements were out.
    pub fn insert(&mut self, mark: Mark, write: impl FnOnce(&mut Self)) {
        let end = self.buffer.len();
        write(self);
        let added = self.buffer.len() - end;
        self.buffer[mark.0..].rotate_right(added);
        self.loans.iter_mut().for_each(|loans| loans.shift(mark.0, added.cast_signed()));
    }

    /// For a reply whose size the request chooses, not the data: an error once it is too long.
    /// `planned` is the least that is still to come, in bytes.
    #[inline]
    pub fn check_length(&self, start: Mark, planned: usize) -> Result<(), Error> {
        let length = self.since(start).len().saturating_add(planned);
        if self.is_cut || length > LONGEST_REPETITION.min(self.ceiling) {
            Err(Error::ReplyTooLong)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(protocol: Protocol) -> String {
        let mut reply = Reply::new(protocol);
        let start = reply.mark();
        [-1, 9, 10, 99, 100, i64::MIN].into_iter().for_each(|number| reply.integer(number));
        reply.insert(start, |reply| reply.map(3));
        reply.double(1.5);
        reply.null();
        reply.verbatim(b"txt", b"hi");
        reply.error(&Error::new("two\r\nlines"));
        String::from_utf8(reply.buffer).unwrap().replace("\r\n", "|")
    }

    #[test]
    fn each_protocol_has_its_shapes_and_user_text_stays_on_one_line() {
        let numbers = ":-1|:9|:10|:99|:100|:-9223372036854775808";
        assert_eq!(
            written(Protocol::Resp2),
            format!("*6|{numbers}|$3|1.5|$-1|$2|hi|-ERR two  lines|")
        );
        assert_eq!(
            written(Protocol::Resp3),
            format!("%3|{numbers}|,1.5|_|=6|txt:hi|-ERR two  lines|")
        );
    }
}
