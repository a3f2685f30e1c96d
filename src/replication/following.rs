//! The open link to a primary: applying its stream, passing that on, and saying how far it has come.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsRawFd;
use std::task::Waker;

use super::handshake::Stream;
use super::upstream::Trouble;
use super::wire::{self, Wire, is};
use crate::base::clock::Millis;
use crate::engine::{ClientKey, Endpoints, Engine, Mode, Replay};
use crate::net::transport::Transport;
use crate::persist::copies;
use crate::resp::Parser;

/// About half a millisecond of small commands.
const BYTES_PER_TURN: usize = 256 << 10;
const ACK_INTERVAL: Millis = 1000;
const MOST_UNSYNCED: usize = 1024;

/// Finds where the last whole command or transaction ends, and looks at each byte once.
#[derive(Default)]
struct Scanner {
    parser: Parser,
    scanned: usize,
    is_in_transaction: bool,
}

impl Scanner {
    /// The next input must start where the whole units end.
    fn whole_len(&mut self, input: &[u8]) -> Result<usize, String> {
        let (mut whole, mut words) = (0, Vec::new());
        while let Some(len) = wire::parse(&mut self.parser, &input[self.scanned..], &mut words)? {
            self.scanned += len;
            if let [name] = words[..] {
                self.is_in_transaction =
                    is(name, "multi") || self.is_in_transaction && !is(name, "exec");
            }
            if !self.is_in_transaction {
                whole = self.scanned;
            }
            words.clear();
        }
        self.scanned -= whole;
        Ok(whole)
    }
}

pub struct Link {
    wire: Wire,
    pub client: ClientKey,
    scanner: Scanner,
    replay: Replay,
    pub last_heard: Millis,
    last_ack: Option<Millis>,
    /// Offsets of the log's effects, each with the offset in the stream that it stands for.
    unsynced: VecDeque<(u64, u64)>,
    synced: Option<u64>,
}

impl Link {
    pub fn new(
        engine: &mut Engine,
        stream: Stream,
        database: usize,
        now: Millis,
        waker: &Waker,
    ) -> io::Result<Self> {
        let Stream { socket, tls } = stream;
        let endpoints =
            Endpoints::ip(socket.peer_addr()?, socket.local_addr()?, socket.as_raw_fd());
        let wire =
            Wire::new(Transport::new(socket.into(), tls.map(Into::into))?, Vec::new(), waker);
        let client = engine.connect_primary(endpoints);
        engine.clients[client].database = database;
        let (scanner, replay, unsynced) = Default::default();
        Ok(Self {
            wire,
            client,
            scanner,
            replay,
            last_heard: now,
            last_ack: None,
            unsynced,
            synced: None,
        })
    }

    /// Bytes that have arrived and have not been applied.
    pub fn unapplied(&self) -> usize {
        self.wire.input().len()
    }

    /// True if more can be done at once.
    pub fn turn(
        &mut self,
        engine: &mut Engine,
        now: Millis,
        distrusts: bool,
    ) -> Result<bool, Trouble> {
        if engine.clients[self.client].mode.contains(Mode::KILLED) {
            return Err(Trouble::Passing("its client was closed".into()));
        }
        self.wire.look(distrusts);
        // What is not read waits in the primary's buffer, which has a limit.
        let must_wait = engine.is_inside_command()
            || engine.is_loading
            || engine.is_paused()
            || !engine.config.replica_ignore_disk_write_errors
                && copies::log_trouble(engine).is_some();
        let count = if must_wait { 0 } else { self.wire.receive(BYTES_PER_TURN)? };
        if must_wait || count > 0 {
            self.last_heard = now;
        } else if now - self.last_heard > engine.config.repl_timeout * 1000 {
            return Err(Trouble::Passing("it has been silent for repl-timeout".into()));
        }
        if count > 0 {
            engine.stats.replication_bytes_in += count as u64;
            let client = &mut engine.clients[self.client];
            (client.bytes_in, client.last_active) =
                (client.bytes_in + count as u64, engine.db.now());
            self.apply(engine)?;
        }
        self.confirm(engine, now)?;
        Ok(self.wire.may_read && !must_wait)
    }

    fn apply(&mut self, engine: &mut Engine) -> Result<(), Trouble> {
        let len = self.scanner.whole_len(self.wire.input()).map_err(Trouble::Lasting)?;
        let whole = &self.wire.input()[..len];
        let (mut words, mut spans, mut ends_unit) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rest, mut first, mut is_in_transaction) = (whole, 0, false);
        while let Ok(Some(len)) = wire::parse(&mut Parser::default(), rest, &mut words) {
            match words[first..] {
                [] => {}
                [name] if is(name, "ping") => {}
                [name] if is(name, "multi") => is_in_transaction = true,
                [name] if is(name, "exec") => {
                    is_in_transaction = false;
                    ends_unit.last_mut().into_iter().for_each(|ends| *ends = true);
                }
                [name, option, ..] if is(name, "replconf") => {
                    self.last_ack.take_if(|_| is(option, "getack"));
                }
                _ => {
                    spans.push(first..words.len());
                    ends_unit.push(!is_in_transaction);
                }
            }
            (rest, first) = (&rest[len..], words.len());
        }
        let commands = Vec::from_iter(spans.into_iter().map(|span| &words[span]));
        let outcome = engine.follow((self.client, &mut self.replay), &commands, &ends_unit);
        copies::drain(engine);
        if let Err((index, error)) = outcome {
            let name = &commands[index][0];
            let (name, error) =
                (name[..name.len().min(64)].escape_ascii(), error.text().escape_ascii());
            return Err(Trouble::Diverged(format!("cannot apply its command '{name}': {error}")));
        }
        engine.effects.backlog.iter_mut().for_each(|backlog| backlog.append(whole));
        self.wire.consume(len);
        Ok(())
    }

    fn confirm(&mut self, engine: &mut Engine, now: Millis) -> io::Result<()> {
        let offset = engine.effects.backlog.as_ref().map_or(0, |backlog| backlog.end());
        let before = self.synced;
        self.follow_log(engine, offset);
        if self.synced != before || self.last_ack.is_none_or(|last| now - last >= ACK_INTERVAL) {
            let (applied, synced) = (offset.to_string(), self.synced.unwrap_or(0).to_string());
            // A primary that reads nothing must not make these pile up.
            if self.wire.flush()? {
                self.wire.notices.bulks(&["REPLCONF", "ACK", &applied, "FACK", &synced]);
                self.last_ack = Some(now);
            }
        }
        self.wire.flush().map(drop)
    }

    /// Works out how much of the stream is on the disk.
    fn follow_log(&mut self, engine: &Engine, offset: u64) {
        let Some(synced) = copies::synced(engine) else {
            self.synced = None;
            return self.unsynced.clear();
        };
        if self.unsynced.back().is_none_or(|last| last.1 < offset) {
            self.unsynced.truncate(MOST_UNSYNCED);
            self.unsynced.push_back((engine.effects.offset(), offset));
        }
        while let Some((_, offset)) = self.unsynced.pop_front_if(|first| first.0 <= synced) {
            self.synced = Some(offset);
        }
    }
}
