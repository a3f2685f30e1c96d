//! The load generator: one thread that keeps one pipeline in flight on each connection.
//!
//! It polls and never sleeps, so the server does not pay for waking it.

use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};

use crate::line::Line;
use crate::replies::ReplyCounter;
use crate::row::Data;
use crate::support::{Client, Server};
use crate::template::{Batch, Order, Template};

/// How long the server may make no progress before the run fails.
const PATIENCE: Duration = Duration::from_secs(30);
const READ_BUFFER_BYTES: usize = 256 * 1024;
/// Small enough that a preload's buffers add nothing to a memory figure, nor its pipelines to a stall.
const PRELOAD_PIPELINE_BYTES: usize = 12 * 1024;

struct Connection {
    line: Line,
    replies: ReplyCounter,
    unfinished_line: Vec<u8>,
}

pub struct Load {
    poll: Poll,
    /// The senders, then connections that only receive.
    connections: Vec<Connection>,
    senders: usize,
    buffer: Vec<u8>,
    longest_sleep: Duration,
}

/// A run ends at whichever limit comes first.
#[derive(Clone, Copy)]
pub struct Limit {
    pub copies: u64,
    pub time: Duration,
}

#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    pub misses: u64,
}

impl Load {
    pub fn new(senders: Vec<impl Into<Line>>, listeners: Vec<Client>) -> io::Result<Self> {
        let buffer = vec![0; READ_BUFFER_BYTES];
        let mut load = Self {
            poll: Poll::new()?,
            connections: Vec::new(),
            senders: senders.len(),
            buffer,
            longest_sleep: Duration::ZERO,
        };
        for (index, mut line) in senders
            .into_iter()
            .map(Into::into)
            .chain(listeners.into_iter().map(Line::from))
            .enumerate()
        {
            load.poll.registry().register(&mut line.socket, Token(index), Interest::READABLE)?;
            load.connections.push(Connection {
                line,
                replies: ReplyCounter::default(),
                unfinished_line: Vec::new(),
            });
        }
        Ok(load)
    }

    /// For a generator that shares its core with threads of the server.
    pub fn sleeping(self) -> Self {
        Self { longest_sleep: Duration::from_millis(10), ..self }
    }

    pub fn preload(&mut self, data: &Data, mut meanwhile: impl FnMut()) -> io::Result<()> {
        for commands in &data.preload {
            let template = Template::parse(commands, data, b"");
            let limit = Limit { copies: data.keys * data.members, time: Duration::MAX };
            let copies = PRELOAD_PIPELINE_BYTES.div_ceil(template.size());
            self.run(
                &mut Batch::new(template, copies, Order::Sequential, false),
                limit,
                &mut meanwhile,
            )?;
        }
        Ok(())
    }

    /// Returns when every reply has come. Calls `meanwhile` on each turn of the loop.
    pub fn run(
        &mut self,
        batch: &mut Batch,
        limit: Limit,
        mut meanwhile: impl FnMut(),
    ) -> io::Result<Tally> {
        let mut events = Events::with_capacity(self.connections.len());
        let (mut sent, mut misses) = (0, 0);
        let started = Instant::now();
        let mut last_progress = started;
        let mut send = |connection: &mut Connection, now: Instant| {
            let copies = batch.copies.min(limit.copies - sent);
            let goes_on = copies > 0 && now - started < limit.time;
            if goes_on {
                sent += copies;
                connection.send(batch.render(copies))?;
            }
            io::Result::Ok(goes_on)
        };

        let mut in_flight = 0;
        for connection in &mut self.connections[..self.senders] {
            in_flight += usize::from(send(connection, started)?);
        }
        while in_flight > 0 {
            meanwhile();
            self.poll.poll(&mut events, Some(self.longest_sleep))?;
            let now = Instant::now();
            for Token(index) in events.iter().map(|event| event.token()) {
                last_progress = now;
                let connection = &mut self.connections[index];
                if index >= self.senders {
                    connection.discard(&mut self.buffer)?;
                } else if connection.receive(&mut self.buffer, &mut misses)?
                    && !send(connection, now)?
                {
                    in_flight -= 1;
                }
            }
            if now - last_progress > PATIENCE {
                return Err(io::Error::other("replies are missing"));
            }
        }
        Ok(Tally { commands: sent * batch.template.commands as u64, misses })
    }
}

impl Connection {
    fn send(&mut self, (mut requests, replies): (&[u8], usize)) -> io::Result<()> {
        self.replies.expect(replies);
        let mut blocked_since = None;
        while !requests.is_empty() {
            match self.line.write(requests)? {
                Some(written) => requests = &requests[written..],
                None if blocked_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {}
                None => return Err(io::Error::other("the server has stopped reading")),
            }
        }
        Ok(())
    }

    /// True if this completed the pipeline in flight.
    fn receive(&mut self, buffer: &mut [u8], misses: &mut u64) -> io::Result<bool> {
        let was_waiting = !self.replies.is_done();
        loop {
            let carried = self.unfinished_line.len();
            buffer[..carried].copy_from_slice(&self.unfinished_line);
            let filled = carried + self.line.read(&mut buffer[carried..])?;
            self.replies.feed(&buffer[..filled], misses)?.clone_into(&mut self.unfinished_line);
            // A short read has emptied the socket, which saves asking again.
            if filled < buffer.len() {
                return Ok(was_waiting && self.replies.is_done());
            }
        }
    }

    fn discard(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        while self.line.read(buffer)? == buffer.len() {}
        Ok(())
    }
}

/// Fills the server through one connection.
pub fn preload(server: &Server, data: &Data, meanwhile: impl FnMut()) -> io::Result<()> {
    Load::new(vec![server.client()], Vec::new())?.preload(data, meanwhile)
}
