//! Runs commands: bytes in, bytes out. It does no I/O, and is given its clock and randomness.

/// False for a set of flags in which two share a bit.
macro_rules! has_a_bit_for_each {
    ($flags:ty) => {
        <$flags>::all().bits().count_ones() as usize == <$flags as bitflags::Flags>::FLAGS.len()
    };
}

pub mod acl;
mod admission;
mod args;
mod backlog;
mod batch;
mod blocking;
mod call;
mod client;
mod client_limits;
mod client_memory;
mod command;
mod confirmations;
mod deferral;
mod dialects;
mod effects;
mod endpoints;
mod gate;
mod handover;
mod help;
mod key_spec;
mod memory;
mod monitor;
mod notifications;
mod outbound;
mod pause;
mod pubsub;
mod push;
mod reconfigure;
mod redaction;
mod registry;
mod renaming;
mod replay;
mod role;
mod routing;
mod sampling;
mod service;
mod spikes;
mod stats;
mod table;
mod timing;
mod together;
mod tracking;
mod transaction;
mod upkeep;
mod watch;

use std::any::Any;

use rand::SeedableRng;
use rand::rngs::SmallRng;

pub use args::Args;
pub use backlog::Backlog;
pub use batch::Progress;
pub use blocking::Wait;
pub use client::{Client, ClientKey, Clients, Mode};
pub use command::{Categories, Command, Family, Flags, Handler};
pub use confirmations::Tally;
pub use deferral::Ticket;
pub use effects::EffectLog;
pub use endpoints::{Address, Endpoints};
pub use handover::Heir;
pub use help::{container, help, list_subcommands};
pub use key_spec::{Begin, Find, KeySpec, counted_keys, key, keys};
pub use memory::Workroom;
pub use outbound::{Answer, LinkError, Outbound, Target};
pub use pause::PauseScope;
pub use pubsub::Topic;
pub use reconfigure::Refusal;
pub use registry::Registry;
pub use replay::Replay;
pub use routing::{Router, Routing, ScriptScope};
pub use sampling::{AWAITED_MILLIS, Observer, Sample};
pub use service::Service;
pub use spikes::Spikes;
pub use stats::{CommandStats, Stats};
pub use table::{CommandId, CommandTable, Row};
pub use timing::SlowEntry;
pub use together::Share;
pub use tracking::{Tracker, TrackingOptions};

use crate::base::clock::Clock;
use crate::base::id::random_id;
use crate::base::slot::Slot;
use crate::config::{Config, EventClasses};
use crate::keyspace::Keyspace;
use crate::resp::Reply;
use crate::types::Limits;

/// What the program around the engine does for it.
/// For `Host::detach`, see [`Engine::detach`].
pub trait Host {
    /// Serves the other connections once, from inside a long script or while data loads.
    fn serve_others(&self, engine: &mut Engine);

    /// Does what may fail about putting `engine.config` in force, by comparing it with what is in
    /// force now. `named` are the settings asked for. After a refusal it is called again, with the
    /// old settings and no names, which undoes the steps that had succeeded.
    fn try_config(&self, engine: &mut Engine, named: &[&str]) -> Result<(), Refusal>;

    /// Takes in the settings that are not the engine's own.
    fn apply_config(&self, config: &Config);
}

/// All the server's state. A handler gets it as its context, `cx`.
pub struct Engine {
    pub db: Keyspace,
    /// Where the running command replies: its client's output, or a script's scratch buffer.
    pub reply: Reply,
    pub clients: Clients,
    /// Call [`Engine::apply_config`] after changing it.
    pub config: Config,
    pub table: CommandTable,
    pub acl: acl::Acl,
    pub stats: Stats,
    pub effects: EffectLog,
    pub role: role::Role,
    /// Only in a cluster.
    pub routing: Option<Box<Routing>>,
    pub subscriptions: pubsub::Subscriptions,
    pub tracking: tracking::Tracking,
    pub sampler: sampling::Sampler,
    pub random: SmallRng,
    /// Tells this run of the server from every other.
    pub run_id: String,
    /// The Lua state, which a layer above owns.
    pub scripting: Option<Box<dyn Any>>,
    /// If a request runs a script that has flags, whether they let it write. The same layer sets it.
    pub declares_writes: fn(&mut Self, CommandId, &[&[u8]]) -> Option<bool>,
    /// While a script is past `busy-reply-threshold`, the error that other clients get.
    pub busy: Option<crate::resp::Error>,
    /// While data cannot be kept as promised, the error that writes get.
    pub write_refusal: Option<crate::resp::Error>,
    /// While data is loaded, only the commands that need none run.
    pub is_loading: bool,
    /// Set by SHUTDOWN or a signal. A running script gives up when it sees it.
    pub is_shutting_down: bool,
    pub host: Option<std::rc::Rc<dyn Host>>,
    pub outbound: Option<Box<dyn Outbound>>,
    /// In a cluster, the first and last of each run of slots that this node's shard owns, in order.
    pub shard_slots: Vec<(Slot, Slot)>,
    /// The client whose command is running.
    current: ClientKey,
    /// How many commands are running inside one another, beyond the client's own.
    nesting: u32,
    is_nested_by_script: bool,
    /// A pause, a monitor or a shortage of memory takes every command off the shortest path.
    is_supervised: bool,
    /// Being in a cluster is the only thing that does.
    is_only_routed: bool,
    budget: memory::Budget,
    client_budget: client_memory::Budget,
    gate: gate::Gate,
    services: service::Services,
    blocking: blocking::Blocking,
    spare_queue: Option<Box<transaction::Queue>>,
    watches: watch::Watches,
    push: push::Push,
    monitors: Vec<ClientKey>,
    pause: pause::Pause,
    stopwatch: timing::Stopwatch,
    upkeep: upkeep::Upkeep,
    scratch: batch::Scratch,
}

impl Engine {
    pub fn new(config: Config, families: &[&'static Family], clock: Clock, seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let table = CommandTable::new(families);
        let mut engine = Self {
            db: Keyspace::new(config.databases, Limits::from(&config)),
            reply: Reply::default(),
            clients: Clients::default(),
            stats: Stats::new(table.rows().len()),
            acl: acl::Acl::new(&table, &config),
            table,
            effects: EffectLog::default(),
            role: Default::default(),
            routing: None,
            run_id: random_id(&mut random),
            random,
            subscriptions: Default::default(),
            tracking: Default::default(),
            sampler: Default::default(),
            scripting: None,
            declares_writes: |_, _, _| None,
            busy: None,
            write_refusal: None,
            is_loading: false,
            is_shutting_down: false,
            host: None,
            outbound: None,
            shard_slots: Vec::new(),
            current: ClientKey::NONE,
            nesting: 0,
            is_nested_by_script: false,
            is_supervised: false,
            is_only_routed: false,
            budget: memory::Budget::default(),
            client_budget: Default::default(),
            blocking: blocking::Blocking::default(),
            gate: Default::default(),
            services: Default::default(),
            spare_queue: None,
            watches: Default::default(),
            push: Default::default(),
            monitors: Vec::new(),
            pause: Default::default(),
            stopwatch: timing::Stopwatch::new(clock),
            upkeep: upkeep::Upkeep::default(),
            scratch: batch::Scratch::default(),
            config,
        };
        engine.read_clock();
        engine.stats.started_at = engine.db.now();
        engine.apply_config();
        engine
    }

    /// Makes changes to `config` take effect.
    pub fn apply_config(&mut self) {
        self.db.limits = Limits::from(&self.config);
        self.stopwatch.configure(&self.config);
        self.review_client_memory();
        self.apply_requirepass();
        self.configure_memory();
        self.update_observers();
        if let Some(host) = &self.host {
            host.apply_config(&self.config);
        }
        self.each_service(|service, engine| service.configure(engine));
    }

    /// Turns the keyspace's journal and the checks on each command on while anything needs them,
    /// and off when nothing does.
    pub fn update_observers(&mut self) {
        let notified = self.notified_classes();
        self.db.journal.records_misses = notified.contains(EventClasses::MISS);
        let is_writable_replica = self.is_replica() && !self.is_read_only();
        self.role.was_writable |= is_writable_replica;
        self.db.journal.is_observed = self.blocked_clients() > 0
            || !self.watches.is_empty()
            || self.tracking.clients() > 0
            || !notified.is_empty()
            || is_writable_replica;
        self.db.journal.records_removals = self.db.journal.is_observed || self.effects.is_enabled();
        let is_paused = self.is_paused();
        // A long script's clock is frozen, and those who are served meanwhile must not overtake it.
        self.db.keeps_expired = is_paused || self.busy.is_some() || self.is_replica();
        let may_refuse = self.is_loading
            || self.write_refusal.is_some()
            || self.is_replica()
            || self.role.lacks_replicas;
        let is_checked =
            is_paused || may_refuse || !self.monitors.is_empty() || self.budget.is_near_limit;
        self.is_supervised = is_checked || self.routing.is_some();
        self.is_only_routed = self.routing.is_some() && !is_checked && self.busy.is_none();
    }
}
