//! One connection: moving bytes between its link and the engine, without ever waiting.

use std::io::{self, ErrorKind, IoSlice};

use arrayvec::ArrayVec;
use tokio::io::Interest;

use super::input::{Input, SpareBuffers};
use super::link::Link;
use crate::engine::{ClientKey, Engine, Mode};
use crate::net::transport::{Arrival, Transport};

/// The most that one write offers, so that a huge reply does not hold others up.
const LARGEST_WRITE: usize = (1 << 20) + (64 << 10);
const MOST_PIECES: usize = 64;

pub struct Connection {
    link: Link,
    key: ClientKey,
    pub input: Input,
    /// The input may hold a whole request.
    has_requests: bool,
    /// The peer has finished sending.
    has_ended: bool,
    /// The socket took no more output, and has not been found ready since.
    is_congested: bool,
}

pub enum Next {
    Wait,
    /// It can go on at once, when the others have had their turn.
    Again,
    Close,
    Detach,
}

#[inline(never)]
fn first_bytes<'a>(
    pieces: impl Iterator<Item = &'a [u8]>,
    mut len: usize,
) -> ArrayVec<IoSlice<'a>, MOST_PIECES> {
    let cut = |piece: &'a [u8]| {
        let piece = (len > 0).then(|| &piece[..len.min(piece.len())])?;
        len -= piece.len();
        Some(IoSlice::new(piece))
    };
    pieces.map_while(cut).take(MOST_PIECES).collect()
}

impl Connection {
    pub fn new(link: Link, key: ClientKey) -> Self {
        let input = Input::default();
        Self { link, key, input, has_requests: false, has_ended: false, is_congested: false }
    }

    pub fn into_parts(self) -> Option<(Transport, Vec<u8>)> {
        let mut unread = self.input.unprocessed().into();
        Some((self.link.into_transport(&mut unread)?, unread))
    }

    /// Whether whole requests that arrive now could run as they are.
    #[inline]
    pub fn is_caught_up(&self, engine: &Engine) -> bool {
        self.input.unprocessed().is_empty() && !engine.needs_password(self.key)
    }

    /// Reads once, unless earlier requests are ready to run. True if there may be more to read.
    #[inline(always)]
    pub fn receive(&mut self, engine: &mut Engine, spare: &mut SpareBuffers) -> bool {
        self.is_congested = false;
        if self.has_ended {
            return false;
        }
        // Reading is faster than running, so input would pile up. TCP holds the sender back instead.
        if self.can_run(engine) {
            return true;
        }
        let arrival = match self.input.unprocessed() {
            [] => self.link.read(self.input.room(spare)),
            _ => self.read_rest(engine, spare),
        };
        match arrival {
            Ok(Arrival::Bytes { count, is_drained }) => {
                self.input.filled(count);
                self.has_requests |= count > 0;
                engine.received(self.key, count);
                return !(is_drained && self.link.await_readiness(Interest::READABLE));
            }
            Ok(Arrival::End) => self.has_ended = true,
            Err(_) => engine.clients.kill(self.key),
        }
        false
    }

    #[inline(never)]
    fn read_rest(&mut self, engine: &Engine, spare: &mut SpareBuffers) -> io::Result<Arrival> {
        if let Some(transport) = self.link.bare() {
            if let Some(argument) =
                engine.clients[self.key].parser.awaited(self.input.unprocessed())
            {
                self.input.fit(argument, spare);
            }
            if let Some((buffer, most)) = self.input.fitted_room() {
                return transport.read_onto(buffer, most);
            }
        }
        self.link.read(self.input.room(spare))
    }

    fn can_run(&self, engine: &Engine) -> bool {
        self.has_requests
            && !engine.clients[self.key].mode.intersects(Mode::STOPPED)
            && !engine.is_backed_up(self.key)
    }

    /// Runs one turn's worth of its requests, and returns the bytes of input consumed.
    #[inline]
    pub fn run(&mut self, engine: &mut Engine, meanwhile: impl FnMut(&mut Engine)) -> usize {
        if !self.can_run(engine) {
            return 0;
        }
        let len = self.input.unprocessed().len();
        let progress = self.input.lend(|input| engine.run(self.key, input, meanwhile));
        let is_held = engine.clients[self.key].mode.intersects(Mode::STOPPED);
        self.has_requests = progress.has_more || is_held && progress.consumed < len;
        progress.consumed
    }

    /// Writes once, and says what the connection needs next.
    #[inline(always)]
    pub fn send(&mut self, engine: &mut Engine) -> Next {
        engine.enforce_output_limit(self.key);
        let client = &engine.clients[self.key];
        let mode = client.mode;
        if mode.contains(Mode::KILLED) {
            return Next::Close;
        }
        let len = client.sendable().min(LARGEST_WRITE);
        if (len > 0 || self.link.has_backlog()) && !self.is_congested {
            let written = match client.unsent_pieces() {
                None => self.link.write(&client.unsent()[..len]),
                Some(pieces) => self.link.write_vectored(&first_bytes(pieces, len)),
            };
            match written {
                Ok(0) => {}
                Ok(count) => engine.sent(self.key, count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.is_congested = self.link.await_readiness(Interest::WRITABLE);
                }
                Err(_) => return Next::Close,
            }
        }
        engine.account_for(self.key, self.input.size() + self.link.held());
        let client = &engine.clients[self.key];
        let has_output = client.sendable() > 0 || self.link.has_backlog();
        let is_flushed = !has_output && client.unsent_len() == 0;
        if self.has_ended && mode.contains(Mode::BLOCKED) {
            // Nobody would receive what it popped.
            Next::Close
        } else if self.can_run(engine) || has_output && !self.is_congested {
            Next::Again
        } else if is_flushed && (self.has_ended || mode.contains(Mode::CLOSING)) {
            if self.link.flush() { Next::Close } else { Next::Wait }
        } else if is_flushed && mode.contains(Mode::DETACHED) && self.link.recall() {
            Next::Detach
        } else {
            Next::Wait
        }
    }
}
