//! This server's primary, and how far the link to it has come.

use std::io;
use std::mem;
use std::sync::Arc;

use super::following::Link;
use super::handshake::{Answer, Attempt, FullSync, Progress, Request, Stream};
use super::loading;
use super::node::Node;
use crate::base::clock::Millis;
use crate::config::HostAndPort;
use crate::engine::Engine;

/// The wait before each new attempt doubles from the first to the second.
const SHORTEST_REST: Millis = 50;
const LONGEST_REST: Millis = 1000;

pub enum Trouble {
    /// Another attempt may succeed.
    Passing(String),
    /// It would happen again, so the link stays down until it is asked for anew.
    Lasting(String),
    /// Likewise, and the data may hold part of what could not be applied.
    Diverged(String),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Passing(error.to_string())
    }
}

pub enum Phase {
    Resting {
        until: Millis,
    },
    Dialing(Attempt),
    /// The snapshot waits for the next slice of upkeep, which takes it out.
    Syncing(Arc<Progress>, Option<Box<(Stream, FullSync)>>),
    Linked(Box<Link>),
    Halted,
}

pub struct Upstream {
    pub address: HostAndPort,
    pub phase: Phase,
    /// Why the link is down.
    pub trouble: Option<String>,
    /// `None` if it has never been up.
    pub down_since: Option<Millis>,
    up_since: Millis,
    pub attempts: u64,
    rest: Millis,
}

impl Upstream {
    pub fn new(address: HostAndPort) -> Self {
        let phase = Phase::Resting { until: 0 };
        Self {
            address,
            phase,
            trouble: None,
            down_since: None,
            up_since: 0,
            attempts: 0,
            rest: SHORTEST_REST,
        }
    }

    /// The link, if clients may be told that it is up.
    pub fn announced_link(&self, engine: &Engine) -> Option<&Link> {
        let Phase::Linked(link) = &self.phase else { return None };
        Node::may_announce(engine, engine.role.node_id.as_ref(), self.up_since).then_some(link)
    }

    pub fn is_halted(&self) -> bool {
        matches!(self.phase, Phase::Halted)
    }

    pub fn progress(&self) -> Option<&Progress> {
        match &self.phase {
            Phase::Dialing(Attempt { progress, .. }) | Phase::Syncing(progress, _) => {
                Some(progress)
            }
            _ => None,
        }
    }

    pub fn take_full_sync(&mut self) -> Option<(Stream, FullSync, Arc<Progress>)> {
        let Phase::Syncing(progress, arrival) = &mut self.phase else { return None };
        arrival.take().map(|arrival| (arrival.0, arrival.1, progress.clone()))
    }

    pub fn hang_up(&mut self, engine: &mut Engine) {
        self.progress().inspect(|progress| progress.cancel());
        if let Phase::Linked(link) = mem::replace(&mut self.phase, Phase::Halted) {
            engine.disconnect(link.client);
            self.down_since = Some(Node::now(engine));
        }
        engine.role.is_linked = false;
    }
}

impl Node {
    /// It must run between units, with no effect pending.
    pub fn dial_if_due(&mut self, engine: &mut Engine) {
        // An engine with no server around it opens no sockets.
        let Some(upstream) = self.upstream.as_mut().filter(|_| engine.host.is_some()) else {
            return;
        };
        if !matches!(upstream.phase, Phase::Resting { until } if until <= Self::now(engine)) {
            return;
        }
        // From here on, the backlog takes only what the primary sends.
        engine.stream_effects(false);
        if engine.role.node_id.is_some() && engine.role.primary_id.is_none() {
            upstream.phase = Phase::Halted;
            return;
        }
        let backlog = engine.effects.backlog.as_ref();
        let request = Request {
            config: engine.config.clone(),
            primary: upstream.address.clone(),
            node_id: engine.role.node_id.clone(),
            primary_id: engine.role.primary_id.clone(),
            position: backlog.map(|backlog| (self.history.id.clone(), backlog.end())),
            hands_over: self.failover.is_some(),
            uses_file: loading::needs_file(engine),
        };
        upstream.attempts += 1;
        match Attempt::start(request, self.waker.clone()) {
            Ok(attempt) => upstream.phase = Phase::Dialing(attempt),
            Err(error) => self.lose_primary(engine, error.into()),
        }
    }

    /// True if more can be done at once.
    pub fn serve_primary(&mut self, engine: &mut Engine, now: Millis, distrusts: bool) -> bool {
        let Some(upstream) = &mut self.upstream else { return false };
        let outcome = match &mut upstream.phase {
            Phase::Linked(link) => {
                let outcome = link.turn(engine, now, distrusts);
                self.history.database = engine.clients[link.client].database;
                outcome
            }
            Phase::Dialing(attempt) if !engine.is_inside_command() => match attempt.outcome() {
                None => Ok(false),
                Some(Err(error)) => Err(error.into()),
                Some(Ok((stream, Answer::Full(full_sync)))) => {
                    let arrival = Some(Box::new((stream, full_sync)));
                    upstream.phase = Phase::Syncing(attempt.progress.clone(), arrival);
                    self.end_failover(engine);
                    Ok(true)
                }
                Some(Ok((stream, Answer::Continue(id)))) => {
                    self.go_on(engine, stream, id);
                    Ok(true)
                }
            },
            _ => Ok(false),
        };
        outcome.map_err(|trouble| self.lose_primary(engine, trouble)).unwrap_or(false)
    }

    fn go_on(&mut self, engine: &mut Engine, stream: Stream, id: Option<String>) {
        if let Some(id) = id.filter(|id| *id != self.history.id) {
            self.history.rename(engine, id);
            self.drop_replicas(engine, "the stream has a new name");
        }
        self.end_failover(engine);
        self.link_up(engine, stream);
    }

    pub fn link_up(&mut self, engine: &mut Engine, stream: Stream) {
        let Some(upstream) = &mut self.upstream else { return };
        match Link::new(engine, stream, self.history.database, Self::now(engine), &self.waker) {
            Ok(link) => {
                let offset = self.history.offset(engine);
                tracing::info!("Following {} from offset {offset}", upstream.address);
                (upstream.phase, upstream.trouble) = (Phase::Linked(Box::new(link)), None);
                upstream.up_since = Self::now(engine);
                (engine.role.is_linked, engine.role.has_linked) = (true, true);
            }
            Err(error) => self.lose_primary(engine, error.into()),
        }
    }

    pub fn lose_primary(&mut self, engine: &mut Engine, trouble: Trouble) {
        let Some(upstream) = &mut self.upstream else { return };
        if engine.role.is_linked {
            upstream.rest = SHORTEST_REST;
        }
        upstream.hang_up(engine);
        let (Trouble::Passing(text) | Trouble::Lasting(text) | Trouble::Diverged(text)) = &trouble;
        let (text, address) = (text.replace(char::is_control, " "), &upstream.address);
        if matches!(trouble, Trouble::Passing(_)) {
            if upstream.trouble.as_ref() != Some(&text) {
                tracing::warn!("No link to the primary {address}: {text}");
            }
            upstream.phase = Phase::Resting { until: Self::now(engine) + upstream.rest };
            upstream.rest = (2 * upstream.rest).min(LONGEST_REST);
        } else {
            tracing::warn!("Stopped following {address}: {text}. REPLICAOF starts again");
        }
        upstream.trouble = Some(text.clone());
        if matches!(trouble, Trouble::Diverged(_)) {
            self.forget_history(engine);
        }
        if self.failover.is_some() {
            self.abort_failover(engine, &text);
        }
    }

    /// The data is no longer that of any place in the stream.
    pub fn forget_history(&mut self, engine: &mut Engine) {
        self.drop_replicas(engine, "this server no longer has its primary's data");
        self.history.end(engine);
        // Sentinel promotes the replica with the highest offset.
        self.history.last_offset = 0;
    }
}
