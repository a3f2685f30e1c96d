//! An I/O thread. It moves bytes between transports and parcels, parses what it has read, and
//! decides nothing about a client.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Poll, Waker};

use tokio::io::Interest;

use super::mail::{Mailbox, Notice, Order, Parcel, REPORT_STEP, Ticket};
use crate::net::transport::{Arrival, Transport};
use crate::server::ready::Ready;

const LARGEST_READ: usize = 64 << 10;
/// With this much of a connection's input not yet taken, TCP holds the sender back.
const INPUT_WINDOW: u64 = 4 * REPORT_STEP;
/// A parcel this full leaves at once, so that the engine need not wait for the whole turn.
const FULL_BYTES: usize = 256 << 10;
const FULL_MESSAGES: usize = 128;

struct Line {
    ticket: Ticket,
    transport: Transport,
    waker: Waker,
    read: u64,
    taken: u64,
    has_ended: bool,
    /// Output that the socket has not taken yet, from `backlog_start` on.
    backlog: Vec<u8>,
    backlog_start: usize,
    written: u64,
    reported: u64,
    owes_report: bool,
}

impl Line {
    fn read(&mut self, room: &mut [u8], out: &mut Parcel<Notice>) -> io::Result<()> {
        if self.has_ended || self.read - self.taken >= INPUT_WINDOW {
            return Ok(());
        }
        let Arrival::Bytes { count, is_drained } = self.transport.read(room)? else {
            self.has_ended = true;
            out.messages.push((self.ticket, Notice::End));
            return Ok(());
        };
        if count > 0 {
            self.read += count as u64;
            let part = out.enclose(&room[..count]);
            out.messages.push((self.ticket, Notice::Read(part, 0..0)));
        }
        if !(is_drained && self.transport.await_readiness(Interest::READABLE, &self.waker)) {
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    fn has_output(&self) -> bool {
        !self.backlog.is_empty() || self.transport.has_backlog()
    }

    /// Writes the backlog and `more` until the socket is full, and keeps the rest.
    fn write(&mut self, mut more: &[u8], out: &mut Parcel<Notice>) -> io::Result<()> {
        if !self.backlog.is_empty() && !more.is_empty() {
            self.backlog.drain(..std::mem::take(&mut self.backlog_start));
            self.backlog.extend_from_slice(std::mem::take(&mut more));
        }
        let mut rest = if more.is_empty() { &self.backlog[self.backlog_start..] } else { more };
        while !rest.is_empty() || self.transport.has_backlog() {
            match self.transport.write(rest) {
                Ok(count) => (rest, self.written) = (&rest[count..], self.written + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if !self.transport.await_readiness(Interest::WRITABLE, &self.waker) {
                        self.waker.wake_by_ref();
                    }
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        if more.is_empty() && !rest.is_empty() {
            self.backlog_start = self.backlog.len() - rest.len();
        } else {
            (self.backlog, self.backlog_start) = (rest.to_vec(), 0);
        }
        let is_due = self.written - self.reported >= REPORT_STEP && !self.transport.has_backlog();
        if is_due || self.owes_report && !self.has_output() {
            self.owes_report &= self.has_output();
            self.reported = self.written;
            out.messages.push((self.ticket, Notice::Written(self.written)));
        }
        Ok(())
    }
}

pub struct Pump {
    orders: Arc<Mailbox<Order>>,
    notices: Arc<Mailbox<Notice>>,
    lines: Vec<Option<Box<Line>>>,
    ready: Ready<usize>,
    out: Parcel<Notice>,
    room: Vec<u8>,
}

impl Pump {
    pub fn new(orders: Arc<Mailbox<Order>>, notices: Arc<Mailbox<Notice>>) -> Self {
        let (lines, ready, out) = Default::default();
        Self { orders, notices, lines, ready, out, room: vec![0; LARGEST_READ] }
    }

    /// Works until its mailbox is closed.
    pub async fn run(mut self) {
        let (mut parcels, mut slots) = (Vec::new(), Vec::new());
        loop {
            let mut is_open = true;
            poll_fn(|context| {
                is_open = self.orders.take(&mut parcels, Some(context.waker()));
                self.ready.take(&mut slots, context.waker());
                let is_idle = is_open && parcels.is_empty() && slots.is_empty();
                if is_idle { Poll::Pending } else { Poll::Ready(()) }
            })
            .await;
            // Reading comes first, so that the engine has work while this thread writes.
            slots.sort_unstable();
            slots.dedup();
            slots.drain(..).for_each(|slot| self.serve(slot));
            self.post();
            for Parcel { messages, bytes, .. } in parcels.drain(..) {
                messages.into_iter().for_each(|(ticket, order)| self.obey(ticket, order, &bytes));
            }
            self.post();
            if !is_open {
                return;
            }
            // Only then does tokio look at the sockets again.
            tokio::task::yield_now().await;
        }
    }

    fn obey(&mut self, ticket: Ticket, order: Order, bytes: &[u8]) {
        if self.lines.len() <= ticket.slot {
            self.lines.resize_with(ticket.slot + 1, || None);
        }
        let slot = &mut self.lines[ticket.slot];
        let outcome = match (order, slot.as_mut()) {
            (Order::Adopt(transport), _) => self.adopt(ticket, *transport),
            (_, None) => Ok(()),
            (Order::Write(part), Some(line)) => line.write(&bytes[part], &mut self.out),
            (Order::Flush, Some(line)) => {
                line.owes_report = true;
                line.write(&[], &mut self.out)
            }
            (Order::Taken(taken), Some(line)) => {
                if line.read - std::mem::replace(&mut line.taken, taken) >= INPUT_WINDOW {
                    line.waker.wake_by_ref();
                }
                Ok(())
            }
            (order @ (Order::GiveBack | Order::Close), Some(_)) => {
                let line = slot.take().filter(|_| matches!(order, Order::GiveBack));
                self.out
                    .messages
                    .extend(line.map(|line| (ticket, Notice::GivenBack(line.transport.into()))));
                Ok(())
            }
        };
        self.settle(ticket, outcome);
    }

    fn adopt(&mut self, ticket: Ticket, mut transport: Transport) -> io::Result<()> {
        transport.watch_from_here()?;
        let waker = self.ready.waker(ticket.slot);
        waker.wake_by_ref();
        self.lines[ticket.slot] = Some(Box::new(Line {
            ticket,
            transport,
            waker,
            read: 0,
            taken: 0,
            has_ended: false,
            backlog: Vec::new(),
            backlog_start: 0,
            written: 0,
            reported: 0,
            owes_report: false,
        }));
        Ok(())
    }

    fn serve(&mut self, slot: usize) {
        let Some(line) = &mut self.lines[slot] else { return };
        let mut outcome = line.read(&mut self.room, &mut self.out);
        if outcome.is_ok() && line.has_output() {
            outcome = line.write(&[], &mut self.out);
        }
        let ticket = line.ticket;
        self.settle(ticket, outcome);
        if self.out.bytes.len() >= FULL_BYTES || self.out.messages.len() >= FULL_MESSAGES {
            self.post();
        }
    }

    fn settle(&mut self, ticket: Ticket, outcome: io::Result<()>) {
        if outcome.is_err() {
            self.lines[ticket.slot] = None;
            self.out.messages.push((ticket, Notice::Broken));
        }
    }

    fn post(&mut self) {
        let (Parcel { messages, bytes, outlines }, mut scratch) = (&mut self.out, Vec::new());
        for (_, notice) in messages {
            if let Notice::Read(part, requests) = notice {
                *requests = outlines.add(bytes, part.clone(), &mut scratch);
            }
        }
        self.notices.post(&mut self.out);
    }
}
