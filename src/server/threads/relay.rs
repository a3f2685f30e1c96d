//! The engine's end of a connection that an I/O thread serves. It acts as a socket does.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::rc::Rc;

use super::mail::{Notice, Order, Parcel, REPORT_STEP, Ticket};
use crate::net::transport::{Arrival, Transport};

/// With this much output on its way, a write would block.
const OUTPUT_WINDOW: u64 = 4 * REPORT_STEP;

pub type Outbox = Rc<RefCell<Parcel<Order>>>;

pub struct Relay {
    ticket: Ticket,
    outbox: Outbox,
    unread: VecDeque<u8>,
    has_ended: bool,
    is_broken: bool,
    taken: u64,
    reported: u64,
    given: u64,
    written: u64,
    /// How much had been given when a flush was last asked for.
    flushed: u64,
    is_recalled: bool,
    given_back: Option<Box<Transport>>,
}

impl Relay {
    pub fn new(ticket: Ticket, outbox: Outbox, transport: Transport) -> Self {
        outbox.borrow_mut().messages.push((ticket, Order::Adopt(transport.into())));
        Self {
            ticket,
            outbox,
            unread: VecDeque::new(),
            has_ended: false,
            is_broken: false,
            taken: 0,
            reported: 0,
            given: 0,
            written: 0,
            flushed: 0,
            is_recalled: false,
            given_back: None,
        }
    }

    fn order(&self, order: Order) {
        self.outbox.borrow_mut().messages.push((self.ticket, order));
    }

    pub(super) fn has_ticket(&self, ticket: Ticket) -> bool {
        self.ticket == ticket
    }

    pub(super) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Takes in a notice, whose first `consumed` bytes of input have already run. True if the
    /// connection needs a turn.
    #[inline]
    pub(super) fn hear(&mut self, notice: Notice, bytes: &[u8], consumed: usize) -> bool {
        match notice {
            Notice::Read(part, _) => {
                self.note_taken(consumed);
                if consumed == part.len() {
                    return false;
                }
                self.unread.extend(&bytes[part][consumed..]);
            }
            Notice::End => self.has_ended = true,
            Notice::Broken => self.is_broken = true,
            Notice::Written(written) => self.written = written,
            Notice::GivenBack(transport) => self.given_back = Some(transport),
        }
        true
    }

    #[inline]
    fn note_taken(&mut self, count: usize) {
        self.taken += count as u64;
        if self.taken - self.reported >= REPORT_STEP {
            self.reported = self.taken;
            self.order(Order::Taken(self.taken));
        }
    }

    pub fn read(&mut self, room: &mut [u8]) -> io::Result<Arrival> {
        let count = self.unread.read(room)?;
        self.note_taken(count);
        if self.unread.is_empty() {
            self.unread = VecDeque::new();
        }
        match count {
            0 if self.is_broken => Err(ErrorKind::ConnectionReset.into()),
            0 if self.has_ended => Ok(Arrival::End),
            _ => Ok(Arrival::Bytes {
                count,
                is_drained: !(self.has_unread() || self.has_ended || self.is_broken),
            }),
        }
    }

    #[inline]
    pub fn write(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        let room = (self.written + OUTPUT_WINDOW - self.given) as usize;
        if self.is_broken || room == 0 {
            return Err(
                if self.is_broken { ErrorKind::BrokenPipe } else { ErrorKind::WouldBlock }.into()
            );
        }
        let Parcel { bytes, messages, .. } = &mut *self.outbox.borrow_mut();
        let start = bytes.len();
        for piece in pieces {
            bytes.extend_from_slice(&piece[..piece.len().min(start + room - bytes.len())]);
        }
        messages.push((self.ticket, Order::Write(start..bytes.len())));
        self.given += (bytes.len() - start) as u64;
        Ok(bytes.len() - start)
    }

    /// About how many bytes it and its thread hold.
    #[inline]
    pub fn held(&self) -> usize {
        self.unread.capacity() + (self.given - self.written).saturating_sub(REPORT_STEP) as usize
    }

    /// Whether all output has left, or never will. If not, a notice will come.
    pub fn flush(&mut self) -> bool {
        if std::mem::replace(&mut self.flushed, self.given) != self.given {
            self.order(Order::Flush);
        }
        self.written == self.given || self.is_broken
    }

    /// Whether the transport is back, or lost. If not, a notice will come.
    pub fn recall(&mut self) -> bool {
        if self.flush() && !std::mem::replace(&mut self.is_recalled, true) {
            self.order(Order::GiveBack);
        }
        self.given_back.is_some() || self.is_broken
    }

    /// The transport that was recalled. The input that was not read is added to `unread`.
    pub fn take_transport(&mut self, unread: &mut Vec<u8>) -> Option<Transport> {
        unread.extend(&self.unread);
        let mut transport = *self.given_back.take()?;
        transport.watch_from_here().ok().map(|()| transport)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.order(Order::Close);
    }
}
