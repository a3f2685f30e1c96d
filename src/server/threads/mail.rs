//! What the engine's thread and an I/O thread send each other: one parcel for many connections.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use crate::net::transport::Transport;
use crate::resp::Outlines;

/// Each side reports its progress on a connection after this many bytes.
pub const REPORT_STEP: u64 = 64 << 10;

/// Names a connection. The slot is reused, and the id is not.
#[derive(Clone, Copy, PartialEq)]
pub struct Ticket {
    pub slot: usize,
    pub id: u64,
}

pub enum Order {
    Adopt(Box<Transport>),
    Write(Range<usize>),
    /// So much input has been taken in all, which leaves room for more.
    Taken(u64),
    /// Asks for `Written` once all has been.
    Flush,
    GiveBack,
    Close,
}

pub enum Notice {
    /// With the numbers of the requests that it seems to start with. A parcel has at most one for
    /// each connection.
    Read(Range<usize>, Range<usize>),
    /// The peer has finished sending.
    End,
    Broken,
    /// So much output has left in all.
    Written(u64),
    GivenBack(Box<Transport>),
}

pub struct Parcel<M> {
    pub messages: Vec<(Ticket, M)>,
    /// What the ranges in the messages refer to.
    pub bytes: Vec<u8>,
    pub outlines: Outlines,
}

impl<M> Default for Parcel<M> {
    fn default() -> Self {
        Self { messages: Vec::new(), bytes: Vec::new(), outlines: Outlines::default() }
    }
}

impl<M> Parcel<M> {
    #[inline]
    pub fn enclose(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }
}

struct Contents<M> {
    parcels: Vec<Parcel<M>>,
    receiver: Option<Waker>,
    is_closed: bool,
}

pub struct Mailbox<M>(Mutex<Contents<M>>);

impl<M> Mailbox<M> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Contents {
            parcels: Vec::new(),
            receiver: None,
            is_closed: false,
        })))
    }

    /// Sends what `parcel` holds, if anything, and leaves it ready for about as much again.
    pub fn post(&self, parcel: &mut Parcel<M>) {
        if parcel.messages.is_empty() {
            return;
        }
        let next = Parcel {
            messages: Vec::with_capacity(parcel.messages.len().min(256)),
            bytes: Vec::with_capacity(parcel.bytes.len().min(64 << 10)),
            outlines: Outlines::default(),
        };
        self.change(|contents| contents.parcels.push(std::mem::replace(parcel, next)));
    }

    pub fn close(&self) {
        self.change(|contents| contents.is_closed = true);
    }

    fn change(&self, change: impl FnOnce(&mut Contents<M>)) {
        let mut contents = self.0.lock();
        change(&mut contents);
        let receiver = contents.receiver.take();
        drop(contents);
        receiver.into_iter().for_each(Waker::wake);
    }

    /// Moves the parcels to `parcels`, and has `receiver` woken for the next. False once no more
    /// will come.
    pub fn take(&self, parcels: &mut Vec<Parcel<M>>, receiver: Option<&Waker>) -> bool {
        let mut contents = self.0.lock();
        parcels.append(&mut contents.parcels);
        if let Some(receiver) = receiver {
            contents.receiver.get_or_insert_with(|| receiver.clone());
        }
        !contents.is_closed
    }
}
