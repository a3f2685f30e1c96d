//! A stream of bytes over TCP, a Unix socket or TLS, which never waits and knows nothing of RESP.
//!
//! tokio only says when to look. Reads and writes go to the socket itself, so they also work from
//! inside a long script, when tokio's idea of readiness is stale. They bypass the C library, whose
//! wrappers cost more once a process has a second thread.

use std::io::{self, ErrorKind, IoSlice};
use std::task::{Context, Waker};

use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::{SockRef, Socket};
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::tls::Session;

/// A socket of any kind that tokio watches. It is a `TcpStream` only in name, for its readiness.
pub type Watched = TcpStream;

pub fn watch(socket: Socket) -> io::Result<Watched> {
    socket.set_nonblocking(true)?;
    Watched::from_std(socket.into())
}

pub struct Transport {
    /// Missing only once it has failed to change threads.
    socket: Option<Watched>,
    tls: Option<Box<Session>>,
}

#[inline]
fn present(socket: &Option<Watched>) -> &Watched {
    socket.as_ref().expect("a transport in use has its socket")
}

const _: () = {
    const fn can_change_threads<T: Send>() {}
    can_change_threads::<Transport>();
};

/// What one read brought.
pub enum Arrival {
    /// The count may be zero. If `is_drained`, nothing more was waiting.
    Bytes { count: usize, is_drained: bool },
    /// The peer has finished sending.
    End,
}

impl Arrival {
    #[inline(always)]
    pub(super) fn read(socket: &Socket, room: &mut [u8]) -> io::Result<Self> {
        Self::of(recv(socket, &mut *room, RecvFlags::empty()).map(|(count, _)| count), room.len())
    }

    #[inline]
    fn of(outcome: rustix::io::Result<usize>, room: usize) -> io::Result<Self> {
        match outcome {
            Ok(0) => Ok(Self::End),
            Ok(count) => Ok(Self::Bytes { count, is_drained: count < room }),
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock => Ok(Self::Bytes { count: 0, is_drained: true }),
                ErrorKind::Interrupted => Ok(Self::Bytes { count: 0, is_drained: false }),
                _ => Err(error.into()),
            },
        }
    }
}

impl Transport {
    /// `tls` may be either end of a session.
    pub fn new(socket: Socket, tls: Option<rustls::Connection>) -> io::Result<Self> {
        Ok(Self { socket: Some(watch(socket)?), tls: tls.map(|tls| Box::new(Session::new(tls))) })
    }

    /// Has the calling thread's tokio watch it from now on. After an error it is only to be dropped.
    pub fn watch_from_here(&mut self) -> io::Result<()> {
        self.socket =
            self.socket.take().map(|socket| Watched::from_std(socket.into_std()?)).transpose()?;
        Ok(())
    }

    /// Lets the system hold small writes back, to fill its packets.
    pub fn allow_delay(&self) -> io::Result<()> {
        present(&self.socket).set_nodelay(false)
    }

    pub fn tls(&self) -> Option<&Session> {
        self.tls.as_deref()
    }

    /// Reads from the socket at most once. Each return after a system call is mispredicted, so this
    /// and `write` are inlined.
    #[inline(always)]
    pub fn read(&mut self, room: &mut [u8]) -> io::Result<Arrival> {
        match &mut self.tls {
            None => Arrival::read(&SockRef::from(present(&self.socket)), room),
            Some(session) => session.read(&SockRef::from(present(&self.socket)), room),
        }
    }

    /// As `read`, but into `most` bytes of the spare capacity of `bytes`. It is not for TLS.
    pub fn read_onto(&mut self, bytes: &mut Vec<u8>, most: usize) -> io::Result<Arrival> {
        assert!(self.tls.is_none());
        Arrival::of(super::unfilled::receive(present(&self.socket), bytes, most), most)
    }

    /// Takes as much of `bytes` as it can, after any backlog. `WouldBlock` if the socket is full.
    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            None => Ok(send(present(&self.socket), bytes, SendFlags::empty())?),
            Some(session) => {
                session.write(&SockRef::from(present(&self.socket)), &[IoSlice::new(bytes)])
            }
        }
    }

    pub fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        let socket = SockRef::from(present(&self.socket));
        match &mut self.tls {
            None => socket.send_vectored(pieces),
            Some(session) => session.write(&socket, pieces),
        }
    }

    /// Whether it holds bytes for the socket, and so needs a `write`, if only of nothing.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.tls().is_some_and(Session::has_backlog)
    }

    /// Takes one step of the TLS handshake. True once it is over; otherwise `waker` will be woken.
    pub fn shake_hands(&mut self, waker: &Waker) -> io::Result<bool> {
        let Some(session) = &mut self.tls else { return Ok(true) };
        let is_drained = session.shake_hands(&SockRef::from(present(&self.socket)))?;
        if !session.is_handshaking() {
            return Ok(true);
        }
        let interest = if self.has_backlog() { Interest::WRITABLE } else { Interest::READABLE };
        if !(is_drained && self.await_readiness(interest, waker)) {
            waker.wake_by_ref();
        }
        Ok(false)
    }

    /// Tells tokio that the socket is drained or full, and asks to be woken when it no longer is.
    /// False if that will never happen, because it is closed in that direction.
    #[inline]
    pub fn await_readiness(&self, interest: Interest, waker: &Waker) -> bool {
        // Readiness arrives only between turns, so clearing it after the system call loses none.
        _ = present(&self.socket).try_io(interest, || Err::<(), _>(ErrorKind::WouldBlock.into()));
        let context = &mut Context::from_waker(waker);
        if interest.is_readable() {
            present(&self.socket).poll_read_ready(context).is_pending()
        } else {
            present(&self.socket).poll_write_ready(context).is_pending()
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let (Some(session), Some(socket)) = (&mut self.tls, &self.socket) {
            session.close(&SockRef::from(socket));
        }
    }
}
