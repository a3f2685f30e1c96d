//! The service: this server's place among its primary and replicas, and what it does on each turn.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::failover::Failover;
use super::history::History;
use super::replica::{Replica, Wishes};
use super::upstream::Upstream;
use super::waits::Wait;
use crate::base::clock::Millis;
use crate::base::id::random_id;
use crate::config::{HostAndPort, StopOptions};
use crate::engine::{ClientKey, Engine, Service};
use crate::persist::{copies, requests};
use crate::resp::{Error, Result};

const TICK: Millis = 100;

pub struct Node {
    pub waker: Waker,
    pub history: History,
    /// Of the clients that may become replicas, by id.
    pub wishes: HashMap<u64, (Option<ClientKey>, Wishes)>,
    pub replicas: Vec<Replica>,
    pub waits: Vec<Wait>,
    pub wants_confirmations: bool,
    pub upstream: Option<Upstream>,
    pub failover: Option<Failover>,
    last_tick: Millis,
    pub last_keepalive: Millis,
    pub last_ping: Millis,
    /// When the backlog was last of use to a replica.
    pub last_needed: Millis,
}

impl Node {
    /// Links are timed by a clock that never steps.
    pub fn now(engine: &Engine) -> Millis {
        (engine.steady_nanos() / 1_000_000) as Millis
    }

    /// Whether to tell clients of a link that came up at `since`. They take it that the replica could
    /// take over, and in a cluster the map must first say so.
    pub fn may_announce(engine: &Engine, node_id: Option<&String>, since: Millis) -> bool {
        node_id.is_none_or(|id| {
            engine.role.in_sync.contains(id)
                || Duration::from_millis(Self::now(engine).abs_diff(since))
                    >= engine.role.longest_admission
        })
    }

    /// Becomes a replica of `primary`. Clients are refused at once, and the link starts between units.
    pub fn follow(&mut self, engine: &mut Engine, primary: HostAndPort) {
        tracing::info!("Becoming a replica of {primary}");
        self.leave_primary(engine);
        if !engine.is_replica() {
            engine.note_exact_copy();
        }
        engine.replace_primary(Some(primary.clone()));
        self.upstream = Some(Upstream::new(primary));
        engine.role.lacks_replicas = false;
        engine.update_observers();
        engine.dismiss_blocked();
        engine.want_upkeep_by(0);
    }

    pub fn promote(&mut self, engine: &mut Engine) {
        if engine.replace_primary(None).is_some() {
            self.leave_primary(engine);
            if engine.has_own_writes() {
                // A partial sync would leave them out.
                self.history.end(engine);
            }
            self.branch_off(engine);
            // They come back at once, and so learn the new name.
            self.drop_replicas(engine, "this server is now a primary");
            self.count_good_replicas(engine, Self::now(engine));
            tracing::info!("Now a primary, from offset {}", self.history.offset(engine));
        }
    }

    fn branch_off(&mut self, engine: &mut Engine) {
        let id = random_id(&mut engine.random);
        self.history.rename(engine, id);
        self.last_needed = Self::now(engine);
        engine.stream_effects(engine.effects.backlog.is_some());
    }

    fn leave_primary(&mut self, engine: &mut Engine) {
        if let Some(mut upstream) = self.upstream.take() {
            upstream.hang_up(engine);
        }
    }

    fn is_alone(&self, engine: &Engine) -> bool {
        engine.effects.backlog.is_none() && self.upstream.is_none() && self.replicas.is_empty()
    }

    /// True if more can be done at once.
    fn turn(&mut self, engine: &mut Engine) -> bool {
        let now = Self::now(engine);
        let is_tick = now - self.last_tick >= TICK;
        // From inside a long script, tokio cannot say which sockets are ready.
        let distrusts = is_tick || engine.is_inside_command() || engine.is_shutting_down;
        copies::drain(engine);
        let has_more = self.serve_primary(engine, now, distrusts);
        if is_tick {
            self.last_tick = now;
            self.tick_replicas(engine, now);
        }
        self.ask_for_confirmations(engine);
        self.serve_replicas(engine, now, distrusts) || has_more
    }

    fn upkeep(&mut self, engine: &mut Engine) -> bool {
        self.wishes.retain(|id, (key, _)| {
            key.and_then(|key| engine.clients.get(key)).is_some_and(|client| client.id == *id)
        });
        self.waits.retain(|wait| wait.is_waiting(engine));
        if self.is_alone(engine) && self.failover.is_none() {
            return false;
        }
        copies::drain(engine);
        self.step_failover(engine);
        self.dial_if_due(engine);
        self.start_due_snapshot(engine);
        self.turn(engine)
    }

    /// Sends replicas the rest of the stream, while everything else waits.
    fn let_replicas_catch_up(&mut self, engine: &mut Engine) {
        let deadline = Self::now(engine) + engine.config.shutdown_timeout * 1000;
        let is_behind = |replica: &Replica, engine: &Engine| {
            let is_sent = replica.sent == engine.effects.backlog.as_ref().map(|kept| kept.end());
            let is_confirmed = engine.is_replica()
                || replica.wishes.is_old
                || replica.applied >= Some(engine.effects.stream_target());
            replica.is_online() && !(is_sent && is_confirmed)
        };
        self.wants_confirmations = self.replicas.iter().any(|it| is_behind(it, engine));
        self.ask_for_confirmations(engine);
        loop {
            self.serve_replicas(engine, Self::now(engine), true);
            let behind = self.replicas.iter().filter(|it| is_behind(it, engine)).count();
            if behind == 0 {
                return;
            } else if Self::now(engine) >= deadline {
                return tracing::warn!("Stopping while {behind} replicas are behind");
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The node as the engine holds it. It is borrowed while a primary's commands run.
pub struct Replication(pub RefCell<Node>);

impl Service for Replication {
    fn end_turn(&self, engine: &mut Engine) {
        if let Ok(mut node) = self.0.try_borrow_mut()
            && !node.is_alone(engine)
            && !engine.is_shutting_down
            && node.turn(engine)
        {
            engine.want_upkeep_by(0);
        }
    }

    fn upkeep(&self, engine: &mut Engine) -> bool {
        let has_more = self.0.borrow_mut().upkeep(engine);
        self.load_if_due(engine) || has_more
    }

    fn configure(&self, engine: &mut Engine) {
        self.0.borrow().count_good_replicas(engine, Node::now(engine));
    }
}

pub fn with_node<T>(
    engine: &mut Engine,
    action: impl FnOnce(&mut Node, &mut Engine) -> Result<T>,
) -> Result<T> {
    let service = engine.service::<Replication>();
    let node = service.as_ref().and_then(|service| service.0.try_borrow_mut().ok());
    action(&mut *node.ok_or_else(|| Error::new("replication cannot be reached from here"))?, engine)
}

/// Makes the engine a primary without replicas.
pub fn install(engine: &mut Engine) {
    let node = Node {
        waker: Waker::noop().clone(),
        history: History::new(engine),
        wishes: HashMap::new(),
        replicas: Vec::new(),
        waits: Vec::new(),
        wants_confirmations: false,
        upstream: None,
        failover: None,
        last_tick: 0,
        last_keepalive: 0,
        last_ping: 0,
        last_needed: 0,
    };
    node.count_good_replicas(engine, 0);
    engine.add_service(Rc::new(Replication(RefCell::new(node))));
}

/// Takes up the place that the settings and the last run give. It comes straight after the data is
/// loaded, before any key can expire. Other threads and sockets wake `waker`.
pub fn start(engine: &mut Engine, waker: Waker) {
    let service = engine.service::<Replication>().expect("it is installed with the engine");
    let node = &mut *service.0.borrow_mut();
    node.waker = waker;
    let bookmark = copies::take_bookmark(engine).unwrap_or_default();
    let has_resumed = node.history.resume(engine, &bookmark);
    if let Some(primary) = engine.config.replicaof.clone() {
        node.follow(engine, primary);
    } else if has_resumed {
        node.branch_off(engine);
    }
}

/// Lets replicas catch up, keeps the data with its place in the stream, and tells the engine to shut
/// down; or else fails and lets it go on.
pub fn stop(engine: &mut Engine, options: StopOptions) -> Result<()> {
    let bookmark = with_node(engine, |node, engine| {
        copies::drain(engine);
        if !options.contains(StopOptions::NOW) {
            node.let_replicas_catch_up(engine);
        }
        Ok(node.history.bookmark(engine))
    });
    requests::stop(engine, options, bookmark.ok().flatten())
}
