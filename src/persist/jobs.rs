//! The two jobs that take a snapshot: saving the dump, and rewriting the log.
//!
//! A rewrite first has the worker make its files. Then, at one moment, the snapshot for the new base
//! starts and the log moves to the new increment. A log that is not live gets its start the same way.

use std::io;
use std::sync::atomic::Ordering;

use rand::RngExt;

use super::folder::{Cancelled, NewFile, NewParts};
use super::keeper::Keeper;
use super::log::Log;
use super::manifest::Manifest;
use super::snapshot::{Snapshot, Step};
use super::worker::Task;
use crate::base::clock::Millis;
use crate::config::{Config, describe_io};
use crate::engine::Engine;

/// The longest wait after failures: when writes or their safety depend on the job, and when not.
const LONGEST_URGENT_DELAY: Millis = 4000;
const LONGEST_DELAY: Millis = 600_000;

/// How the jobs of one kind have gone.
pub struct History {
    pub is_scheduled: bool,
    /// Since the last success.
    pub failures: u32,
    /// As in Redis, the server's start counts as one.
    pub last_success: Millis,
    last_end: Millis,
    pub last_duration: Option<Millis>,
}

impl History {
    pub fn new(now: Millis) -> Self {
        Self {
            is_scheduled: false,
            failures: 0,
            last_success: now,
            last_end: now,
            last_duration: None,
        }
    }

    fn may_try(&self, now: Millis, longest_delay: Millis) -> bool {
        let delay = (250 << self.failures.min(16)).min(longest_delay);
        self.failures == 0 || !(0..delay).contains(&(now - self.last_end))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// With the keyspace's count of changes at its moment.
    Save(u64),
    Rewrite,
    /// For replicas. How it ends is their concern.
    Transfer,
}

enum Stage {
    Preparing(Task<NewParts>),
    /// The snapshot starts in the next slice of upkeep, which is between units.
    Prepared(io::Result<Box<NewParts>>),
    /// It gives the size of the file.
    Writing(Box<Snapshot<u64>>),
}

pub struct Job {
    purpose: Purpose,
    stage: Stage,
    pub started_at: Millis,
    cancelled: Cancelled,
    /// For a rewrite, the size of the parts that it replaces.
    replaced_len: u64,
}

impl Job {
    pub fn transfer(engine: &Engine, snapshot: Snapshot<u64>) -> Self {
        let (stage, cancelled) = (Stage::Writing(Box::new(snapshot)), Cancelled::default());
        let (purpose, started_at) = (Purpose::Transfer, engine.db.now());
        Self { purpose, stage, started_at, cancelled, replaced_len: 0 }
    }

    pub fn is_transfer(&self) -> bool {
        self.purpose == Purpose::Transfer
    }

    pub fn is_rewrite(&self) -> bool {
        self.purpose == Purpose::Rewrite
    }
}

impl Keeper {
    fn history(&mut self, purpose: Purpose) -> &mut History {
        if purpose == Purpose::Rewrite { &mut self.rewrites } else { &mut self.saves }
    }

    /// Whether the settings ask for a log that has yet to get its base.
    pub fn lacks_log(&self) -> bool {
        self.wants_log && !self.is_log_live
    }

    fn is_save_due(&self, engine: &Engine) -> bool {
        let (now, changes) = (engine.db.now(), engine.db.changes() - self.saved_changes);
        let seconds = (now - self.saves.last_success) / 1000;
        // While a failed save has writes refused, no more changes can come.
        let mut rules = engine.config.save.iter();
        self.saves.may_try(now, LONGEST_URGENT_DELAY)
            && rules.any(|rule| {
                self.saves.failures > 0 || changes >= rule.changes && seconds >= rule.seconds
            })
    }

    fn has_log_grown(&self, config: &Config) -> bool {
        let size = self.log.as_ref().map_or(0, Log::size);
        let percent = (size * 100 / self.rewritten_len.max(1)).saturating_sub(100);
        size > config.auto_aof_rewrite_min_size as u64
            && (1..=percent).contains(&config.auto_aof_rewrite_percentage)
    }

    /// A failure is logged and counted.
    pub fn start_due_job(&mut self, engine: &mut Engine) {
        let may_rewrite = |longest_delay| self.rewrites.may_try(engine.db.now(), longest_delay);
        if self.rewrites.is_scheduled || self.lacks_log() && may_rewrite(LONGEST_URGENT_DELAY) {
            _ = self.start_rewrite(engine);
        } else if self.saves.is_scheduled || self.is_save_due(engine) {
            _ = self.start_save(engine);
        } else if self.has_log_grown(&engine.config) && may_rewrite(LONGEST_DELAY) {
            _ = self.start_rewrite(engine);
        }
    }

    /// There must be no job, and no unit under way.
    pub fn start_save(&mut self, engine: &mut Engine) -> io::Result<()> {
        self.flush(engine, Log::await_previous);
        self.start(engine, Purpose::Save(engine.db.changes()), |keeper, engine, cancelled| {
            let (folder, name) = (keeper.folder.clone(), engine.config.dbfilename.clone());
            let id = engine.random.random();
            let file = folder.new_snapshot(id, engine.config.rdb_save_incremental_fsync)?;
            let log =
                keeper.log.as_ref().filter(|_| keeper.is_log_live).map(|log| log.file.clone());
            let fields = vec![("ochre-id", format!("{id:016x}"))];
            let snapshot = Snapshot::start(engine, fields, file, move |file: NewFile, len| {
                file.sync()?;
                // The log is what a start loads, so it must not be behind.
                log.as_ref().map(|log| log.sync()).transpose()?;
                folder.install_snapshot(file, name, log.is_some(), &cancelled)?;
                Ok(len)
            });
            Ok(Stage::Writing(Box::new(snapshot?)))
        })
    }

    /// There must be no job.
    pub fn start_rewrite(&mut self, engine: &mut Engine) -> io::Result<()> {
        self.start(engine, Purpose::Rewrite, |keeper, engine, cancelled| {
            let (folder, syncs) =
                (keeper.folder.clone(), engine.config.aof_rewrite_incremental_fsync);
            let log = keeper.log.as_ref().map(|log| log.file.clone());
            Ok(Stage::Preparing(keeper.worker.run(move || {
                let parts = folder.begin_rewrite(log.is_some(), syncs, &cancelled);
                // This leaves little for the last sync of this file, for which writes wait. After a
                // failure, it finds out whether the log is still there.
                log.map(|log| log.sync()).transpose()?;
                parts
            })))
        })
    }

    fn start(
        &mut self,
        engine: &mut Engine,
        purpose: Purpose,
        begin: impl FnOnce(&mut Self, &mut Engine, Cancelled) -> io::Result<Stage>,
    ) -> io::Result<()> {
        self.history(purpose).is_scheduled = false;
        match purpose {
            Purpose::Save(_) => engine.stats.saves += 1,
            Purpose::Rewrite => engine.stats.rewrites += 1,
            Purpose::Transfer => {}
        }
        let (started_at, cancelled) = (engine.db.now(), Cancelled::default());
        match self.folder.claim().and_then(|()| begin(self, engine, cancelled.clone())) {
            Ok(stage) => {
                self.job = Some(Job { purpose, stage, started_at, cancelled, replaced_len: 0 });
                engine.want_upkeep_by(0);
                Ok(())
            }
            Err(error) => {
                self.record(engine, purpose, started_at, Err(&error));
                Err(error)
            }
        }
    }

    /// Takes in the files that the worker has made for a rewrite.
    #[inline]
    pub fn hear_from_worker(&mut self, engine: &mut Engine, waits: bool) {
        if let Some(job) = &mut self.job
            && let Stage::Preparing(task) = &job.stage
            && let Some(parts) = task.outcome(waits)
        {
            job.stage = Stage::Prepared(parts.map(Box::new));
            engine.want_upkeep_by(0);
        }
    }

    /// Starts a rewrite's snapshot, if its files are ready.
    fn switch_files(&mut self, engine: &mut Engine) -> io::Result<()> {
        let is_prepared = |job: &mut Job| matches!(job.stage, Stage::Prepared(_));
        if !self.job.as_mut().is_some_and(is_prepared) {
            return Ok(());
        }
        self.flush(engine, Log::await_previous);
        let Some(mut job @ Job { stage: Stage::Prepared(_), .. }) = self.job.take() else {
            return Err(io::Error::other("the log has failed"));
        };
        let Stage::Prepared(parts) = job.stage else { unreachable!("it was matched above") };
        let cancelled = job.cancelled.clone();
        match parts.and_then(|parts| self.start_base(engine, *parts, cancelled)) {
            Ok(snapshot) => {
                job.stage = Stage::Writing(Box::new(snapshot));
                job.replaced_len = self.log.as_ref().map_or(0, Log::size);
                self.job = Some(job);
                Ok(())
            }
            Err(error) => {
                self.record(engine, Purpose::Rewrite, job.started_at, Err(&error));
                Err(error)
            }
        }
    }

    fn start_base(
        &mut self,
        engine: &mut Engine,
        NewParts { base, increment, manifest }: NewParts,
        cancelled: Cancelled,
    ) -> io::Result<Snapshot<u64>> {
        if self.log.as_ref().is_some_and(|log| log.backlog_len() > 0) {
            return Err(io::Error::other("there is no room to finish the log's last command"));
        }
        let manifest = Manifest { is_one_off: !self.wants_log, ..manifest };
        let (folder, fields) = (self.folder.clone(), vec![("aof-base", "1".into())]);
        let snapshot = Snapshot::start(engine, fields, base, move |base: NewFile, len| {
            base.sync()?;
            folder.finish_rewrite(base, manifest, &cancelled).map(|()| len)
        })?;
        if let Some(log) = &mut self.log {
            log.switch_to(increment);
            engine.effects.restart();
        } else if self.wants_log {
            let log = Log::new(self.worker.clone(), increment, 0, engine.effects.offset());
            self.open_log(engine, log);
        }
        Ok(snapshot)
    }

    /// Does one slice of the job. True if it can go on at once.
    pub fn step_job(&mut self, engine: &mut Engine) -> bool {
        self.hear_from_worker(engine, false);
        // A failure is logged and counted.
        _ = self.switch_files(engine);
        let Some(Job { stage: Stage::Writing(snapshot), .. }) = &mut self.job else { return false };
        match snapshot.step(engine) {
            Step::Busy => return true,
            Step::Waiting => engine.want_upkeep_by(engine.db.now() + 1),
            Step::Done(outcome) => {
                let job = self.job.take().expect("it has just been stepped");
                self.end(engine, (job.purpose, job.started_at, job.replaced_len), &outcome);
                return true;
            }
        }
        false
    }

    /// Does all that is left of the job, if there is one.
    pub fn finish_job(&mut self, engine: &mut Engine) -> io::Result<()> {
        self.hear_from_worker(engine, true);
        self.switch_files(engine)?;
        let Some(Job {
            stage: Stage::Writing(snapshot), purpose, started_at, replaced_len, ..
        }) = self.job.take()
        else {
            return Ok(());
        };
        let outcome = snapshot.finish(engine);
        self.end(engine, (purpose, started_at, replaced_len), &outcome);
        outcome.map(drop)
    }

    /// Gives the job up, as if it had not been started.
    pub fn cancel_job(&mut self, engine: &mut Engine) {
        let Some(job) = self.job.take() else { return };
        job.cancelled.store(true, Ordering::Relaxed);
        if let Stage::Writing(snapshot) = job.stage {
            snapshot.cancel(engine);
        }
        if !self.is_log_live {
            self.close_log(engine);
        }
    }

    pub fn fail_job(&mut self, engine: &mut Engine, error: &io::Error) {
        let Some(&Job { purpose, started_at, .. }) = self.job.as_ref() else { return };
        self.cancel_job(engine);
        self.record(engine, purpose, started_at, Err(error));
    }

    fn end(
        &mut self,
        engine: &mut Engine,
        (purpose, started_at, replaced_len): (Purpose, Millis, u64),
        outcome: &io::Result<u64>,
    ) {
        match (purpose, outcome) {
            (Purpose::Transfer, _) => return,
            (Purpose::Save(changes), Ok(_)) => self.saved_changes = changes,
            (Purpose::Rewrite, &Ok(len)) => {
                if let Some(log) = &mut self.log {
                    log.earlier_len = log.earlier_len - replaced_len + len;
                    self.rewritten_len = log.size();
                    (self.is_log_live, self.breakage) = (true, None);
                }
            }
            (Purpose::Rewrite, Err(_)) if !self.is_log_live => self.close_log(engine),
            _ => {}
        }
        self.record(engine, purpose, started_at, outcome.as_ref().copied());
    }

    fn record(
        &mut self,
        engine: &mut Engine,
        purpose: Purpose,
        started_at: Millis,
        outcome: Result<u64, &io::Error>,
    ) {
        // The clock stands still during a command, which may have waited for the whole job.
        let waited = (engine.steady_nanos() - engine.started_nanos()) / 1_000_000;
        let (now, history) = (engine.db.now() + waited as Millis, self.history(purpose));
        let millis = now - started_at;
        (history.last_end, history.last_duration) = (now, Some(millis));
        match outcome {
            Ok(_) => (history.failures, history.last_success) = (0, now),
            Err(_) => history.failures += 1,
        }
        let (folder, dump) = (&self.folder, self.folder.path.join(&engine.config.dbfilename));
        let (log, dump) = (folder.log_path.display(), dump.display());
        match (purpose, outcome) {
            (Purpose::Save(_), Ok(len)) => {
                tracing::info!("Saved {dump}: {len} bytes in {millis} ms")
            }
            (Purpose::Save(_), Err(error)) => tracing::warn!("Cannot save {dump}: {error}"),
            (_, Ok(len)) => {
                tracing::info!("Wrote a new base in {log}: {len} bytes in {millis} ms");
            }
            (_, Err(error)) => {
                tracing::warn!("Cannot rewrite the log in {log}: {error}");
                // Writes would be acknowledged, for as long as this goes on, and kept nowhere.
                if self.lacks_log() && !engine.is_loading {
                    self.breakage = Some(describe_io(error));
                }
            }
        }
        self.update_refusal(engine);
    }
}
