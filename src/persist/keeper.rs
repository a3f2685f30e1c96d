//! The keeper: the state of persistence, and what it does on every turn and tick.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;

use super::folder::Folder;
use super::jobs::{History, Job};
use super::load::Loaded;
use super::log::Log;
use super::startup::Progress;
use super::waiters::Waiters;
use super::worker::Worker;
use crate::base::clock::Millis;
use crate::config::{Fsync, describe_io};
use crate::engine::{Engine, Service};
use crate::resp::Error;

const SYNC_INTERVAL: Millis = 1000;
const LARGEST_GROUP: usize = 256 << 10;
/// How often a full disk is tried again.
const ROOM_CHECK_INTERVAL: Millis = 100;

const LOG_REFUSAL: &str = "MISCONF Errors writing to the AOF file";
const SNAPSHOT_REFUSAL: &str = "MISCONF Redis is configured to save RDB snapshots, but it's \
    currently unable to persist to disk. Commands that may modify the data set are disabled, \
    because this instance is configured to report errors during writes if RDB snapshotting fails \
    (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB \
    error.";

pub struct Keeper {
    pub folder: Arc<Folder>,
    pub worker: Worker,
    /// Where effects go. While there is one, replies wait for it.
    pub log: Option<Log>,
    /// Whether the manifest names the log's file, so that a start would find what is in it.
    pub is_log_live: bool,
    /// Why the files of the log cannot be trusted. Only a rewrite mends that.
    pub breakage: Option<String>,
    /// One at a time, as there is one snapshot at a time.
    pub job: Option<Job>,
    pub saves: History,
    pub rewrites: History,
    /// The keyspace's count of changes at the moment of the last snapshot.
    pub saved_changes: u64,
    /// The size of the log after its last rewrite.
    pub rewritten_len: u64,
    /// The keys of the last snapshot loaded, and those left out because they had expired.
    pub loaded_keys: [u64; 2],
    pub waiters: Waiters,
    /// What the last run left for this one.
    pub bookmark: Option<String>,
    /// The `appendonly` that has been acted on.
    pub wants_log: bool,
    /// The server is about to exit, and nothing more may reach the files.
    pub has_stopped: bool,
    /// The data has been replaced by a primary's since the server was last one itself.
    pub was_synced: bool,
    /// The log has failed the replies that wait. They are replaced by this once no command is
    /// running, as only then is all output with its clients.
    withdrawal: Option<Error>,
    last_room_check: Millis,
    /// Whether the engine has been told to refuse writes on the log's account.
    is_refusing: bool,
}

impl Keeper {
    pub fn new(engine: &Engine, folder: Folder, worker: Worker) -> Self {
        Self {
            folder: Arc::new(folder),
            worker,
            log: None,
            is_log_live: false,
            breakage: None,
            job: None,
            saves: History::new(engine.db.now()),
            rewrites: History::new(engine.db.now()),
            saved_changes: 0,
            rewritten_len: 0,
            loaded_keys: [0; 2],
            waiters: Waiters::default(),
            bookmark: None,
            wants_log: engine.config.appendonly,
            has_stopped: false,
            was_synced: false,
            withdrawal: None,
            last_room_check: 0,
            is_refusing: false,
        }
    }

    /// Sends the effects from now on to `log`.
    pub fn open_log(&mut self, engine: &mut Engine, log: Log) {
        engine.enable_effect_log();
        engine.effects.restart();
        self.open_gate_to(engine, log.written);
        self.log = Some(log);
    }

    /// Stops logging, and lets out the replies that waited.
    pub fn close_log(&mut self, engine: &mut Engine) {
        if let Some(log) = self.log.take() {
            log.close();
        }
        self.is_log_live = false;
        engine.disable_effect_log();
        engine.effects.consume();
        self.open_gate_to(engine, u64::MAX);
    }

    fn open_gate_to(&self, engine: &mut Engine, offset: u64) {
        if self.withdrawal.is_none() {
            engine.open_gate_to(offset);
        }
    }

    /// Takes note that the data is now that of files.
    pub fn note_load(&mut self, engine: &Engine, loaded: &[Loaded]) {
        self.saved_changes = engine.db.changes();
        self.loaded_keys = loaded.first().map_or([0; 2], |first| [first.keys, first.expired_keys]);
    }

    /// Moves the pending effects to the log, does `action` with it, and acts on how that leaves it.
    pub fn flush(&mut self, engine: &mut Engine, action: impl FnOnce(&mut Log) -> io::Result<()>) {
        self.with_log(engine, |log, engine| drain(engine, log).and_then(|()| action(log)));
    }

    #[inline]
    fn with_log(
        &mut self,
        engine: &mut Engine,
        action: impl FnOnce(&mut Log, &mut Engine) -> io::Result<()>,
    ) {
        let Some(log) = &mut self.log else { return };
        match log.collect_sync(false).and_then(|()| action(log, engine)) {
            Ok(()) => self.sync_and_release(engine),
            Err(error) => self.break_log(engine, &error),
        }
    }

    /// `appendfsync`, as it applies now.
    fn policy(&self, engine: &Engine) -> Fsync {
        let is_held_off = engine.config.no_appendfsync_on_rewrite && self.job.is_some();
        if is_held_off { Fsync::No } else { engine.config.appendfsync }
    }

    /// Brings the disk up to date with every effect, as far as that can be done.
    pub fn sync_now(&mut self, engine: &mut Engine) {
        let now = engine.db.now();
        self.flush(engine, |log| {
            log.await_previous()?;
            log.catch_up()?;
            log.sync_now(now)
        });
    }

    fn sync_and_release(&mut self, engine: &mut Engine) {
        let (now, policy) = (engine.db.now(), self.policy(engine));
        let Some(log) = &mut self.log else { return };
        let is_due = !(0..SYNC_INTERVAL).contains(&(now - log.last_sync_start));
        log.note_lateness(is_due && policy == Fsync::EverySecond);
        match policy {
            Fsync::Always => log.start_sync(now),
            Fsync::EverySecond if is_due || !self.waiters.is_empty() => log.start_sync(now),
            _ => {}
        }
        let safe = if policy == Fsync::Always { log.synced } else { log.written };
        let (synced, is_stuck) = (log.synced, log.is_stuck);
        if (log.lack_of_room.is_some() || self.breakage.is_some()) != self.is_refusing {
            self.update_refusal(engine);
        }
        if self.is_log_live {
            self.waiters.release(engine, synced);
        }
        // While the log is stuck, the gate stands open for reads.
        if !(is_stuck && engine.is_gate_open()) {
            self.open_gate_to(engine, safe);
            if is_stuck {
                self.give_up_on_replies();
            }
        }
    }

    #[cold]
    fn give_up_on_replies(&mut self) {
        self.withdrawal = self.log_trouble().map(|cause| {
            Error::coded(format!(
                "{LOG_REFUSAL}: {cause}. The unanswered commands of this connection have run, but \
                 may not be kept"
            ))
        });
    }

    #[cold]
    fn break_log(&mut self, engine: &mut Engine, error: &io::Error) {
        self.breakage = Some(describe_io(error));
        self.give_up_on_replies();
        self.close_log(engine);
        if self.job.as_ref().is_some_and(Job::is_rewrite) {
            self.fail_job(engine, error);
        }
        self.update_refusal(engine);
    }

    /// Why the log takes no more.
    pub fn log_trouble(&self) -> Option<String> {
        let lack_of_room = || self.log.as_ref()?.lack_of_room.as_ref().map(describe_io);
        self.breakage.clone().or_else(lack_of_room)
    }

    pub fn update_refusal(&mut self, engine: &mut Engine) {
        let (trouble, config) = (self.log_trouble(), &engine.config);
        match (&trouble, std::mem::replace(&mut self.is_refusing, trouble.is_some())) {
            (Some(cause), false) => {
                tracing::warn!("Writes are refused until the log works: {cause}")
            }
            (None, true) => tracing::warn!("The log no longer stands in the way of writes"),
            _ => {}
        }
        let needs_save = config.stop_writes_on_bgsave_error && !config.save.is_empty();
        engine.write_refusal = match trouble {
            Some(cause) => Some(Error::coded(format!("{LOG_REFUSAL}: {cause}"))),
            None => (needs_save && self.saves.failures > 0).then(|| Error::coded(SNAPSHOT_REFUSAL)),
        };
        engine.update_observers();
    }

    /// Acts on changes to `appendonly` and `dir`. It must run between units.
    pub fn follow_settings(&mut self, engine: &mut Engine) {
        let has_moved = engine.config.dir != self.folder.path;
        if self.wants_log && (has_moved || !engine.config.appendonly) {
            if self.job.as_ref().is_some_and(Job::is_rewrite) {
                self.cancel_job(engine);
            }
            self.sync_now(engine);
            self.close_log(engine);
            self.breakage = None;
            self.rewrites.is_scheduled = false;
            self.waiters.refuse_all(engine);
            self.update_refusal(engine);
            tracing::info!("No longer logging writes in {}", self.folder.log_path.display());
        }
        if has_moved {
            self.folder = Arc::new(self.folder.moved(&engine.config));
        }
        if engine.config.appendonly && (has_moved || !self.wants_log) {
            self.rewrites.is_scheduled = true;
        }
        self.wants_log = engine.config.appendonly;
    }

    /// A promoted replica must not acknowledge a write while a start would load its old data.
    #[cold]
    fn finish_first_log(&mut self, engine: &mut Engine) {
        self.was_synced = false;
        // A failure is logged and counted, and has writes refused.
        if self.lacks_log() {
            _ = self.finish_job(engine);
        }
        if self.lacks_log() {
            _ = self.start_rewrite(engine).and_then(|()| self.finish_job(engine));
        }
    }

    fn end_turn(&mut self, engine: &mut Engine) {
        if self.was_synced
            && !(engine.is_replica() || engine.is_inside_command() || engine.is_loading)
        {
            self.finish_first_log(engine);
        }
        let awaits_syncs = self.policy(engine) == Fsync::Always;
        self.with_log(engine, |log, engine| {
            // No reply could leave before the next sync anyway, so its group shares one write.
            let gathers = awaits_syncs && log.is_syncing();
            if gathers && engine.effects.pending().len() < LARGEST_GROUP {
                Ok(())
            } else {
                drain(engine, log)
            }
        });
        if let Some(error) = self.withdrawal.take_if(|_| !engine.is_inside_command()) {
            engine.withdraw_held_output(&error);
            // A log that works again closes the gate behind them.
            self.sync_and_release(engine);
        }
        self.hear_from_worker(engine, false);
    }

    fn upkeep(&mut self, engine: &mut Engine) -> bool {
        self.end_turn(engine);
        self.follow_settings(engine);
        self.waiters.forget_ended(engine);
        let now = engine.db.now();
        if self.is_refusing && !(0..ROOM_CHECK_INTERVAL).contains(&(now - self.last_room_check)) {
            self.last_room_check = now;
            self.flush(engine, Log::catch_up);
        }
        if self.job.is_none() {
            self.start_due_job(engine);
        }
        self.step_job(engine)
    }
}

/// The one place where effects are taken from the engine.
#[inline]
fn drain(engine: &mut Engine, log: &mut Log) -> io::Result<()> {
    if engine.effects.pending().is_empty() {
        return Ok(());
    }
    if engine.config.aof_timestamp_enabled {
        log.note_time(engine.db.now() / 1000);
    }
    let start = (engine.config.latency_monitor_threshold > 0).then(|| engine.steady_nanos());
    let outcome = log.append(engine.effects.pending(), engine.effects.offset());
    engine.effects.consume();
    if let Some(start) = start {
        engine.note_latency("aof-write", engine.steady_nanos() - start);
    }
    outcome
}

/// The keeper as the engine holds it.
pub struct Persistence {
    pub keeper: RefCell<Keeper>,
    /// How far the load at the start has come.
    pub progress: Cell<Option<Progress>>,
}

impl Service for Persistence {
    fn end_turn(&self, engine: &mut Engine) {
        let keeper = &mut *self.keeper.borrow_mut();
        if !keeper.has_stopped {
            keeper.end_turn(engine);
        }
    }

    fn upkeep(&self, engine: &mut Engine) -> bool {
        self.keeper.borrow_mut().upkeep(engine)
    }

    fn configure(&self, engine: &mut Engine) {
        let keeper = &mut *self.keeper.borrow_mut();
        keeper.update_refusal(engine);
        if !engine.is_nested() && !engine.is_loading {
            keeper.follow_settings(engine);
        }
        engine.want_upkeep_by(0);
    }
}
