//! Where a connection reads and writes: its own transport, or a relay to an I/O thread.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::Waker;

use tokio::io::Interest;

use super::threads::Relay;
use crate::net::transport::{Arrival, Transport};

pub enum Link {
    Direct(Transport, Waker),
    /// Any news from the thread gives the connection a turn.
    Relayed(Rc<RefCell<Relay>>),
}

impl Link {
    #[inline(always)]
    pub fn read(&mut self, room: &mut [u8]) -> io::Result<Arrival> {
        match self {
            Self::Direct(transport, _) => transport.read(room),
            Self::Relayed(relay) => relay.borrow_mut().read(room),
        }
    }

    /// Its transport, if bytes come straight from the socket.
    pub fn bare(&mut self) -> Option<&mut Transport> {
        match self {
            Self::Direct(transport, _) if transport.tls().is_none() => Some(transport),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct(transport, _) => transport.write(bytes),
            Self::Relayed(relay) => relay.borrow_mut().write(&[IoSlice::new(bytes)]),
        }
    }

    pub fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        match self {
            Self::Direct(transport, _) => transport.write_vectored(pieces),
            Self::Relayed(relay) => relay.borrow_mut().write(pieces),
        }
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        matches!(self, Self::Direct(transport, _) if transport.has_backlog())
    }

    /// As [`Transport::await_readiness`].
    #[inline]
    pub fn await_readiness(&self, interest: Interest) -> bool {
        match self {
            Self::Direct(transport, waker) => transport.await_readiness(interest, waker),
            Self::Relayed(_) => true,
        }
    }

    /// The bytes that wait on the way to or from its thread.
    #[inline]
    pub fn held(&self) -> usize {
        if let Self::Relayed(relay) = self { relay.borrow().held() } else { 0 }
    }

    /// Whether what was written has reached the socket.
    pub fn flush(&mut self) -> bool {
        if let Self::Relayed(relay) = self { relay.borrow_mut().flush() } else { true }
    }

    /// Whether it is ready for `into_transport`.
    pub fn recall(&mut self) -> bool {
        if let Self::Relayed(relay) = self { relay.borrow_mut().recall() } else { true }
    }

    /// `None` if it broke on the way. Input that it still holds is added to `unread`.
    pub fn into_transport(self, unread: &mut Vec<u8>) -> Option<Transport> {
        match self {
            Self::Direct(transport, _) => Some(transport),
            Self::Relayed(relay) => relay.borrow_mut().take_transport(unread),
        }
    }
}
