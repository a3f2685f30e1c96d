//! Long values that a reply borrows from the store, so that they reach the socket without a copy.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

struct Loan {
    /// Where in the reply's buffer it belongs. Its header is before that, and its ending after.
    at: usize,
    bytes: Rc<Vec<u8>>,
    /// What is left to send.
    part: Range<usize>,
}

#[derive(Default)]
pub struct Loans {
    loans: VecDeque<Loan>,
    len: usize,
}

impl Loans {
    /// The bytes that are left to send.
    #[inline]
    pub fn size(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, at: usize, bytes: Rc<Vec<u8>>, part: Range<usize>) {
        self.len += part.len();
        self.loans.push_back(Loan { at, bytes, part });
    }

    /// Follows a buffer that was cut to `len` bytes.
    pub(super) fn truncate(&mut self, len: usize) {
        while let Some(loan) = self.loans.pop_back_if(|loan| loan.at > len) {
            self.len -= loan.part.len();
        }
    }

    /// Follows a buffer whose bytes after `offset` have moved by `distance`.
    pub fn shift(&mut self, offset: usize, distance: isize) {
        for loan in self.loans.iter_mut().rev().take_while(|loan| loan.at > offset) {
            loan.at = loan.at.strict_add_signed(distance);
        }
    }

    /// The output in order, from `buffer[start]` on.
    pub fn pieces<'a>(
        &'a self,
        buffer: &'a [u8],
        mut start: usize,
    ) -> impl Iterator<Item = &'a [u8]> {
        let rest = &buffer[self.loans.back().map_or(start, |last| last.at)..];
        let pairs = self.loans.iter().flat_map(move |loan| {
            [
                &buffer[std::mem::replace(&mut start, loan.at)..loan.at],
                &loan.bytes[loan.part.clone()],
            ]
        });
        pairs.chain([rest])
    }

    /// Takes note that `count` bytes have left from `start` on. Returns where the buffer goes on.
    pub fn advance(&mut self, mut start: usize, mut count: usize) -> usize {
        while let Some(loan) = self.loans.front_mut().filter(|loan| start + count > loan.at) {
            count -= loan.at - std::mem::replace(&mut start, loan.at);
            let sent = count.min(loan.part.len());
            (loan.part.start, self.len, count) =
                (loan.part.start + sent, self.len - sent, count - sent);
            self.loans.pop_front_if(|loan| loan.part.is_empty());
        }
        start + count
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::resp::Reply;

    #[test]
    fn a_small_part_does_not_keep_its_string_alive() {
        let (mut reply, value) =
            (Reply { may_borrow: true, ..Reply::default() }, Rc::new(vec![0; 100]));
        reply.bulk_shared(&value, 10..59);
        assert_eq!(Rc::strong_count(&value), 1);
        reply.bulk_shared(&value, 10..60);
        assert_eq!((Rc::strong_count(&value), reply.borrowed()), (2, 50));
    }

    #[test]
    fn a_reply_with_loans_has_the_bytes_of_one_with_copies() {
        let mut random = SmallRng::seed_from_u64(5);
        for _ in 0..300 {
            let (mut borrowing, mut copying) = (Reply::default(), Reply::default());
            borrowing.may_borrow = true;
            for _ in 0..random.random_range(0..8) {
                let (value, way) = (Rc::new(vec![random.random(); 99]), random.random_range(0..4));
                let part = random.random_range(0..40)..random.random_range(50..99);
                for reply in [&mut borrowing, &mut copying] {
                    let start = reply.mark();
                    reply.bulk_shared(&value, part.clone());
                    match way {
                        0 => reply.rewind(start),
                        1 => reply.insert(start, |reply| reply.array(1)),
                        _ => {}
                    }
                }
            }
            let (mut loans, mut start, mut sent) = (borrowing.loans.unwrap_or_default(), 0, 0);
            while sent < copying.buffer.len() {
                let left: Vec<_> = loans.pieces(&borrowing.buffer, start).collect();
                assert_eq!(left.concat(), copying.buffer[sent..]);
                assert_eq!(
                    borrowing.buffer.len() - start + loans.size(),
                    copying.buffer.len() - sent
                );
                let count = random.random_range(1..=(copying.buffer.len() - sent).min(70));
                (start, sent) = (loans.advance(start, count), sent + count);
            }
            assert_eq!((start, loans.size()), (borrowing.buffer.len(), 0));
        }
    }
}
