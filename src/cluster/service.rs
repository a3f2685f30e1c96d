//! The cluster on the engine's thread: it routes commands, runs the other thread's errands, and keeps
//! replication in step with the map.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::task::Waker;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::agent::{Agent, Job};
use super::broadcast::Outbox;
use super::desk::Errand;
use super::routing::Detour;
use super::view::View;
use crate::base::slot::{Slot, slot_of};
use crate::base::slot_set::SlotSet;
use crate::engine::{Args, CommandId, Engine, Flags, Mode, Router, Service, Topic};
use crate::replication::shard;
use crate::resp::{Error, Result};

/// The longest that a transaction or script holds up the server for a change to the map.
const LONGEST_NESTED_WAIT: Duration = Duration::from_secs(2);
/// The index of keys by slot takes memory, so it goes once a resharding is over.
const INDEX_LIFETIME: Duration = Duration::from_secs(120);

/// What this node's clients have been able to wait for.
#[derive(Default, PartialEq)]
struct Reach {
    slots: SlotSet,
    is_primary: bool,
    is_serving: bool,
}

pub struct Cluster {
    pub view: RefCell<View>,
    pub outbox: RefCell<Outbox>,
    jobs: UnboundedSender<Job>,
    new_errands: Receiver<Errand>,
    waiting_errands: RefCell<Vec<Errand>>,
    waker: Waker,
    reach: RefCell<Reach>,
    /// Whether the map may have changed since the engine was last brought in line with it.
    has_news: Cell<bool>,
    is_indexing: Cell<bool>,
    index_used: Cell<Option<Instant>>,
}

impl Cluster {
    pub fn new(
        view: View,
        jobs: UnboundedSender<Job>,
        new_errands: Receiver<Errand>,
        waker: Waker,
    ) -> Self {
        Self {
            view: view.into(),
            outbox: RefCell::default(),
            jobs,
            new_errands,
            waiting_errands: RefCell::default(),
            waker,
            reach: RefCell::default(),
            has_news: true.into(),
            is_indexing: false.into(),
            index_used: None.into(),
        }
    }

    pub fn of(engine: &Engine) -> Result<Rc<Self>> {
        engine.service().ok_or_else(|| {
            if engine.config.cluster_enabled {
                Error::coded("LOADING Redis is loading the dataset in memory")
            } else {
                Error::new("This instance has cluster support disabled")
            }
        })
    }

    /// Starts a task on the cluster's thread.
    pub fn spawn(&self, task: impl AsyncFnOnce(&Agent) + Send + 'static) {
        let job =
            |agent: Rc<Agent>| _ = tokio::task::spawn_local(async move { task(&agent).await });
        // The thread lives as long as the process.
        _ = self.jobs.send(Box::new(job));
    }

    /// Replies to the running command with the status that `task` gives. Only its client waits,
    /// unless that is in a transaction or script.
    pub fn run(
        &self,
        cx: &mut Engine,
        args: &Args,
        task: impl AsyncFnOnce(&Agent) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        if cx.is_nested() {
            let status = self.wait_for(cx, task)?;
            cx.reply.status(status);
            return Ok(());
        }
        let ticket = cx.defer(args);
        self.spawn(async move |agent| {
            let outcome = task(agent).await;
            if let Some(ticket) = ticket {
                agent.desk.tell(move |_, engine| engine.conclude(ticket, outcome));
            }
        });
        Ok(())
    }

    fn wait_for(
        &self,
        cx: &mut Engine,
        task: impl AsyncFnOnce(&Agent) -> Result<String> + Send + 'static,
    ) -> Result<String> {
        if let Some(trouble) = &self.view.borrow().health.etcd_trouble {
            return Err(super::agent::frozen(trouble));
        }
        let ((sender, receiver), started) = (mpsc::channel(), Instant::now());
        self.spawn(async move |agent| _ = sender.send(task(agent).await));
        while started.elapsed() < LONGEST_NESTED_WAIT {
            let outcome = receiver.recv_timeout(Duration::from_micros(200));
            self.run_errands(cx);
            if let Ok(outcome) = outcome {
                return outcome;
            }
        }
        Err(Error::new("The change is taking too long to wait for here. It may yet be made"))
    }

    /// False if the index of keys by slot is not ready. Stalled commands are released when it is.
    pub fn has_index(&self, engine: &mut Engine) -> bool {
        self.index_used.set(Some(Instant::now()));
        self.is_indexing.set(!engine.db.index_slots_some());
        if self.is_indexing.get() {
            engine.want_upkeep_by(0);
        }
        !self.is_indexing.get()
    }

    fn run_errands(&self, engine: &mut Engine) {
        let mut errands = self.waiting_errands.borrow_mut();
        errands.extend(self.new_errands.try_iter());
        let count = errands.len();
        errands.retain_mut(|errand| !errand(&mut self.view.borrow_mut(), engine));
        if errands.len() < count {
            self.has_news.set(true);
            // What they logged must be written before any reply can leave.
            self.waker.wake_by_ref();
        }
    }

    /// Brings the engine in line with the map. A long script ends first.
    fn follow_map(&self, engine: &mut Engine) {
        if engine.is_inside_command() || !self.has_news.take() {
            return;
        }
        let view = &mut *self.view.borrow_mut();
        self.turn_away_waiters(view, engine);
        // A new primary may first have a term to wait out. Without etcd there is nothing to wait for.
        let term = view
            .map
            .my_primary()
            .filter(|_| view.health.etcd_trouble.is_none())
            .map(|it| it.term());
        engine.role.longest_admission = 3 * term.unwrap_or_default();
        shard::set_in_sync(engine, view.map.in_sync().map(|node| node.id.clone()).collect());
        let (address, id) = view.upstream(engine.config.tls_replication);
        engine.role.node_id = Some(view.map.me.clone());
        if address != engine.config.replicaof || id != engine.role.primary_id {
            self.has_news.set(shard::set_primary(engine, address, id).is_err());
            view.take_effect(engine);
        }
    }

    /// Redirects those who wait for keys or listen to channels that are no longer here.
    fn turn_away_waiters(&self, view: &View, engine: &mut Engine) {
        let myself = view.map.myself();
        let mut slots = view.map.my_primary().map(|node| node.slots.clone()).unwrap_or_default();
        engine.shard_slots = slots.ranges();
        myself.importing.keys().for_each(|&slot| _ = slots.insert(slot));
        let is_primary = myself.is_primary();
        let is_serving =
            !view.is_down && (!is_primary || view.has_permit(engine) || view.grace_until.is_some());
        let mut lost = self.reach.replace(Reach { slots: slots.clone(), is_primary, is_serving });
        lost.slots.remove_all(&slots);
        let (was_demoted, has_stopped) =
            (lost.is_primary && !is_primary, lost.is_serving && !is_serving);
        if lost.slots.is_empty() && !was_demoted && !has_stopped {
            return;
        }
        let detour = |slot: Slot| match view.owner(slot) {
            _ if has_stopped => Some(Detour::Down),
            _ if !was_demoted && !lost.slots.contains(slot) => None,
            owner => Some(owner.map_or(Detour::Unbound, |owner| Detour::Moved(slot, owner))),
        };
        for (client, key) in engine.waiters() {
            if let Some(detour) = key.and_then(|key| detour(slot_of(&key))) {
                let error = detour.error(&engine.config, &engine.clients[client]);
                engine.unblock(client, Some(error));
            }
        }
        let channels = engine.subscriptions[Topic::ShardChannel].names();
        for name in Vec::from_iter(channels.filter(|it| lost.slots.contains(slot_of(it))).cloned())
        {
            engine.close_shard_channel(&name);
        }
        engine.announce_changes();
    }

    /// True if more can be done at once.
    fn tend_index(&self, engine: &mut Engine) -> bool {
        if self.is_indexing.get() && self.has_index(engine) {
            engine.release_stalled();
        }
        // An errand may have built it.
        let used = self.index_used.get().or_else(|| engine.db.has_slot_index().then(Instant::now));
        self.index_used.set(used.filter(|used| used.elapsed() < INDEX_LIFETIME));
        if used.is_some() && self.index_used.get().is_none() {
            engine.db.drop_slot_index();
        }
        self.is_indexing.get()
    }
}

impl Service for Cluster {
    fn end_turn(&self, engine: &mut Engine) {
        if let Some(messages) = self.outbox.borrow_mut().take() {
            _ = self.jobs.send(Box::new(move |agent| agent.broadcast(messages)));
        }
        self.run_errands(engine);
        self.follow_map(engine);
    }

    fn upkeep(&self, engine: &mut Engine) -> bool {
        if self.view.borrow_mut().grace_until.take_if(|end| *end <= Instant::now()).is_some() {
            engine.release_stalled();
        }
        self.tend_index(engine)
    }

    fn configure(&self, engine: &mut Engine) {
        self.view.borrow_mut().take_effect(engine);
        self.has_news.set(true);
        let config = Arc::new(engine.config.clone());
        self.spawn(async |agent| agent.configure(config));
    }
}

impl Router for Cluster {
    fn route(&self, engine: &mut Engine, id: CommandId, words: &[&[u8]]) -> Result<bool> {
        // A waiter can be woken from inside an errand, which may be changing the view.
        let Ok(view) = self.view.try_borrow() else { return Ok(false) };
        match view.route(engine, id, words) {
            Ok(()) => Ok(true),
            // A command that is only being queued is judged again by EXEC.
            Err(Detour::Later) => Ok(engine.client().mode.contains(Mode::MULTI)
                && !engine.table[id].flags.contains(Flags::NEVER_QUEUED)),
            Err(detour) => Err(detour.error(&engine.config, engine.client())),
        }
    }

    fn allow_in_script(&self, engine: &mut Engine, id: CommandId, words: &[&[u8]]) -> Result<()> {
        let view = self.view.borrow();
        let outcome = view.route(engine, id, words);
        outcome.map_err(|detour| detour.error_in_script(engine.table[id].command.name))
    }
}
