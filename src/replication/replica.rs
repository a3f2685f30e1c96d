//! The link to one replica: a snapshot if it needs one, and then the stream.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use super::spool::Spool;
use super::wire::{self, Wire, is};
use crate::base::clock::Millis;
use crate::base::integer;
use crate::engine::{Address, ClientKey, Engine, Mode};
use crate::net::transport::Transport;
use crate::resp::Parser;

/// The most that one turn sends of a snapshot, and of the stream.
const SNAPSHOT_PER_TURN: usize = 1 << 20;
const STREAM_PER_TURN: usize = 8 << 20;
/// A replica sends only short lines.
const MOST_INPUT: usize = 16 << 10;

/// What makes two replicas unable to share a snapshot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs {
    /// It can take a snapshot of unknown length, which ends with a mark.
    pub takes_mark: bool,
    pub is_valkey: bool,
    /// `Some` for no keys, with whether it wants the libraries of functions.
    pub filter: Option<bool>,
}

/// What a client has said with REPLCONF.
#[derive(Clone, Default)]
pub struct Wishes {
    pub needs: Needs,
    pub host: Option<String>,
    pub port: u16,
    pub node_id: Option<String>,
    pub takes_new_id: bool,
    pub wants_only_snapshot: bool,
    /// It asked with SYNC, so it hears of no offsets and confirms none.
    pub is_old: bool,
}

pub struct Download {
    pub spool: Arc<Spool>,
    pub sent: u64,
    /// Without one, the length goes first.
    pub mark: Option<String>,
    pub has_begun: bool,
}

pub enum Stage {
    /// For a snapshot to start.
    Waiting,
    Receiving(Download),
    /// It looks for the mark at the end of what it has read, so nothing follows until it confirms.
    Loading,
    Online,
}

pub struct Replica {
    pub client: ClientKey,
    pub id: u64,
    pub wishes: Wishes,
    pub host: String,
    pub stage: Stage,
    /// `None` until the server has sent its earlier replies and let go of the socket.
    wire: Option<Wire>,
    handover: Rc<Cell<Option<Wire>>>,
    /// Lines for the wire.
    pub notices: Vec<u8>,
    /// Offsets in the stream: up to which it was sent, has applied, and has synced to its disk.
    pub sent: Option<u64>,
    pub applied: Option<u64>,
    pub synced: Option<u64>,
    pub joined_at: Millis,
    pub first_confirmed_at: Option<Millis>,
    /// When it last spoke, or took some of its snapshot.
    pub last_heard: Millis,
    over_soft_limit_since: Option<Millis>,
}

/// What a turn of the links has brought.
#[derive(Default)]
pub struct News {
    pub has_confirmation: bool,
    pub has_more: bool,
}

impl Replica {
    /// For the running client.
    pub fn new(engine: &mut Engine, wishes: Wishes, now: Millis, waker: Waker) -> Self {
        let handover = Rc::new(Cell::new(None));
        let slot = handover.clone();
        let heir = move |engine: &mut Engine, transport: Transport, input| {
            if engine.config.repl_disable_tcp_nodelay {
                // A Unix socket has no such option.
                _ = transport.allow_delay();
            }
            slot.set(Some(Wire::new(transport, input, &waker)));
            waker.wake();
        };
        engine.detach(engine.client_key(), Box::new(heir));
        engine.client_mut().mode |= Mode::REPLICA;
        let host = wishes.host.clone().unwrap_or_else(|| match &engine.client().endpoints.peer {
            Address::Ip(address) => address.ip().to_canonical().to_string(),
            Address::Unix(path) => path.to_string(),
        });
        Self {
            client: engine.client_key(),
            id: engine.client().id,
            wishes,
            host,
            stage: Stage::Waiting,
            wire: None,
            handover,
            notices: Vec::new(),
            sent: None,
            applied: None,
            synced: None,
            joined_at: now,
            first_confirmed_at: None,
            last_heard: now,
            over_soft_limit_since: None,
        }
    }

    pub fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Online) && !self.wishes.wants_only_snapshot
    }

    pub fn download(&self) -> Option<&Download> {
        if let Stage::Receiving(download) = &self.stage { Some(download) } else { None }
    }

    pub fn lag_seconds(&self, now: Millis) -> i64 {
        (now - self.last_heard) / 1000
    }

    fn is_connected(&self, engine: &Engine) -> bool {
        engine.clients.get(self.client).is_some_and(|client| client.id == self.id)
    }

    pub fn close(&mut self, engine: &mut Engine, reason: &dyn std::fmt::Display) {
        tracing::info!("Closed the link to replica {}:{}: {reason}", self.host, self.wishes.port);
        match self.is_connected(engine) {
            true if self.wire.is_some() || self.handover.take().is_some() => {
                engine.disconnect(self.client)
            }
            true => engine.clients.kill(self.client),
            false => {}
        }
    }

    /// Reads and writes what can be. After an error it must be closed.
    pub fn turn(
        &mut self,
        engine: &mut Engine,
        now: Millis,
        distrusts: bool,
        news: &mut News,
    ) -> io::Result<()> {
        if !self.is_connected(engine) || engine.clients[self.client].mode.contains(Mode::KILLED) {
            return Err(io::Error::other("its client was closed"));
        }
        if let Some(mut wire) = self.wire.take().or_else(|| self.handover.take()) {
            wire.look(distrusts);
            let outcome = self.hear(engine, &mut wire, now, news);
            let outcome = outcome.and_then(|()| self.send(engine, &mut wire, now, news));
            self.wire = Some(wire);
            outcome?;
        }
        self.check_limits(engine, now)
    }

    fn hear(
        &mut self,
        engine: &mut Engine,
        wire: &mut Wire,
        now: Millis,
        news: &mut News,
    ) -> io::Result<()> {
        let count = wire.receive(MOST_INPUT)?;
        news.has_more |= wire.may_read;
        if count > 0 {
            self.last_heard = now;
            let client = &mut engine.clients[self.client];
            (client.bytes_in, client.last_active) =
                (client.bytes_in + count as u64, engine.db.now());
        }
        let (mut rest, mut words) = (wire.input(), Vec::new());
        while let Some(len) =
            wire::parse(&mut Parser::default(), rest, &mut words).map_err(io::Error::other)?
        {
            if let [name, options @ ..] = &words[..]
                && is(name, "replconf")
            {
                self.confirm(options, news);
            }
            words.clear();
            rest = &rest[len..];
        }
        if rest.len() > MOST_INPUT {
            return Err(io::Error::other("it sent a command that is too long"));
        }
        wire.consume(wire.input().len() - rest.len());
        Ok(())
    }

    fn confirm(&mut self, options: &[&[u8]], news: &mut News) {
        for [name, offset] in options.as_chunks().0 {
            let offset = integer::parse(offset).and_then(|offset| u64::try_from(offset).ok());
            match self.stage {
                Stage::Waiting | Stage::Receiving(_) => {}
                _ if is(name, "ack") => {
                    (self.applied, self.stage) = (offset.max(self.applied), Stage::Online);
                    self.first_confirmed_at.get_or_insert(self.last_heard);
                    news.has_confirmation = true;
                }
                // Redis says 0 while it has no log.
                _ if is(name, "fack") => self.synced = offset.filter(|&offset| offset > 0),
                _ => {}
            }
        }
    }

    fn send(
        &mut self,
        engine: &mut Engine,
        wire: &mut Wire,
        now: Millis,
        news: &mut News,
    ) -> io::Result<()> {
        wire.notices.buffer.append(&mut self.notices);
        let mut count = self.send_snapshot(wire, news)?;
        if count > 0 {
            self.last_heard = now;
        }
        if let (true, Some(sent), Some(backlog)) =
            (self.is_online(), &mut self.sent, &engine.effects.backlog)
        {
            while let more @ 1.. = wire.send(backlog.piece_at(*sent))? {
                (*sent, count) = (*sent + more as u64, count + more);
                if count >= STREAM_PER_TURN {
                    news.has_more = true;
                    break;
                }
            }
        }
        engine.stats.replication_bytes_out += count as u64;
        engine.clients[self.client].bytes_out += count as u64;
        let is_done = self.wishes.wants_only_snapshot && matches!(self.stage, Stage::Online);
        if wire.flush()? && is_done { Err(io::Error::other("it has its snapshot")) } else { Ok(()) }
    }

    fn send_snapshot(&mut self, wire: &mut Wire, news: &mut News) -> io::Result<usize> {
        let Stage::Receiving(download) = &mut self.stage else { return Ok(0) };
        let (len, mut count) = (download.spool.whole_len()?, 0);
        if !download.has_begun {
            wire.notices.raw(&match (&download.mark, len) {
                (Some(mark), _) => format!("$EOF:{mark}\r\n").into_bytes(),
                (None, Some(len)) => format!("${len}\r\n").into_bytes(),
                (None, None) => return Ok(0),
            });
            download.has_begun = true;
        }
        while wire.flush()?
            && let more @ 1.. = download.spool.read(download.sent, |piece| wire.send(piece))?
        {
            (download.sent, count) = (download.sent + more as u64, count + more);
            if count >= SNAPSHOT_PER_TURN {
                news.has_more = true;
                break;
            }
        }
        if Some(download.sent) == len {
            let (host, port) = (&self.host, self.wishes.port);
            tracing::info!("Sent replica {host}:{port} a snapshot of {} bytes", download.sent);
            wire.notices.raw(download.mark.as_deref().unwrap_or_default().as_bytes());
            let must_confirm = download.mark.is_some() && !self.wishes.wants_only_snapshot;
            self.stage = if must_confirm { Stage::Loading } else { Stage::Online };
        }
        Ok(count)
    }

    /// Whether its snapshot has yet to reach the wire, so that it needs signs of life.
    pub fn is_kept_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting | Stage::Receiving(Download { has_begun: false, .. }))
    }

    fn check_limits(&mut self, engine: &mut Engine, now: Millis) -> io::Result<()> {
        let (config, backlog) = (&engine.config, engine.effects.backlog.as_ref());
        let may_be_silent = self.is_kept_waiting() || self.wishes.is_old && self.is_online();
        if may_be_silent && self.wire.is_some() {
            self.last_heard = now;
        } else if now - self.last_heard > config.repl_timeout * 1000 {
            return Err(io::Error::other("it has been silent for repl-timeout"));
        }
        let unsent = backlog.zip(self.sent).map_or(0, |(backlog, sent)| backlog.end() - sent);
        let limit = config.client_output_buffer_limit.replica;
        // What the backlog keeps in any case costs nothing.
        let is_over =
            |bytes: usize| bytes > 0 && unsent > bytes.max(config.repl_backlog_size) as u64;
        self.over_soft_limit_since =
            is_over(limit.soft).then(|| self.over_soft_limit_since.unwrap_or(now));
        let is_late = |since: Millis| (now - since) / 1000 > limit.soft_seconds as i64;
        if is_over(limit.hard) || self.over_soft_limit_since.is_some_and(is_late) {
            engine.stats.output_limit_disconnections += 1;
            let text = format!("it is {unsent} bytes behind, over client-output-buffer-limit");
            return Err(io::Error::other(text));
        }
        Ok(())
    }
}
