//! What commands and signals ask of the keeper.

use std::io;
use std::ops::ControlFlow;

use super::jobs::Job;
use super::keeper::{Keeper, Persistence};
use super::load::Content;
use super::recovery::{self, FoundLog, Source};
use super::startup::while_loading;
use super::waiters::{NO_LOG, Waiter};
use crate::base::clock::Millis;
use crate::config::StopOptions;
use crate::engine::{Args, Engine, Tally};
use crate::resp::{Error, Result};

const ALREADY_SAVING: &str = "Background save already in progress";

/// Whether a job has started, or will as soon as it can.
pub enum Begun {
    Now,
    Later,
}

fn with_keeper<T>(
    engine: &mut Engine,
    action: impl FnOnce(&mut Keeper, &mut Engine) -> Result<T>,
) -> Result<T> {
    let persistence = engine.service::<Persistence>().filter(|_| !engine.is_loading);
    let persistence = persistence.ok_or_else(|| Error::new("the data folder is not open"))?;
    action(&mut persistence.keeper.borrow_mut(), engine)
}

fn failed(error: io::Error) -> Error {
    Error::new(error.to_string())
}

impl Keeper {
    fn is_saving(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.is_rewrite() && !job.is_transfer())
    }

    /// Saves while everything else waits. An older save is given up, and a rewrite is finished.
    fn save_now(&mut self, engine: &mut Engine) -> io::Result<()> {
        if self.is_saving() {
            self.cancel_job(engine);
        }
        // A rewrite's failure is its own.
        _ = self.finish_job(engine);
        self.start_save(engine)?;
        self.finish_job(engine)
    }

    /// False if the data could not be kept as it should be.
    fn keep_all(&mut self, engine: &mut Engine, saves: bool, heeds_log: bool) -> bool {
        self.cancel_job(engine);
        self.sync_now(engine);
        let lacks_log = engine.config.appendonly && !self.is_log_live;
        let is_logged = !(lacks_log && heeds_log)
            || self.start_rewrite(engine).and_then(|()| self.finish_job(engine)).is_ok();
        (!saves || self.save_now(engine).is_ok()) && is_logged
    }

    /// Replaces the data, unless it is to be added to, by that of `sources`.
    fn reload(&mut self, engine: &mut Engine, sources: &[Source], flushes: bool) -> io::Result<()> {
        if flushes {
            (0..engine.db.databases().len()).for_each(|index| engine.db.flush(index));
            crate::script::delete_libraries(engine);
        }
        let loaded = while_loading(engine, |engine| {
            recovery::load_all(engine, sources, &mut |_, _| ControlFlow::Continue(()))
        })?;
        self.note_load(engine, &loaded);
        Ok(())
    }
}

pub fn save(engine: &mut Engine) -> Result<()> {
    with_keeper(engine, |keeper, engine| {
        if keeper.is_saving() {
            return Err(Error::new(ALREADY_SAVING));
        }
        refuse_inside_unit(engine)?;
        keeper.save_now(engine).map_err(failed)
    })
}

fn refuse_inside_unit(engine: &Engine) -> Result<()> {
    if engine.is_nested() {
        Err(Error::new("Command not allowed inside a transaction"))
    } else {
        Ok(())
    }
}

pub fn save_in_background(engine: &mut Engine, may_wait: bool) -> Result<Begun> {
    with_keeper(engine, |keeper, engine| match &keeper.job {
        Some(_) if keeper.is_saving() => Err(Error::new(ALREADY_SAVING)),
        Some(job) if job.is_rewrite() && !may_wait && !engine.is_nested() => Err(Error::new(
            "Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE \
             in order to schedule a BGSAVE whenever possible.",
        )),
        None if !engine.is_nested() => {
            keeper.start_save(engine).map(|()| Begun::Now).map_err(failed)
        }
        _ => {
            keeper.saves.is_scheduled = true;
            Ok(Begun::Later)
        }
    })
}

pub fn rewrite_in_background(engine: &mut Engine) -> Result<Begun> {
    with_keeper(engine, |keeper, engine| match &keeper.job {
        Some(job) if job.is_rewrite() => {
            Err(Error::new("Background append only file rewriting already in progress"))
        }
        None if !engine.is_nested() => {
            keeper.start_rewrite(engine).map(|()| Begun::Now).map_err(failed)
        }
        _ => {
            keeper.rewrites.is_scheduled = true;
            Ok(Begun::Later)
        }
    })
}

pub fn last_save(engine: &Engine) -> Millis {
    let persistence = engine.service::<Persistence>();
    persistence.map_or(engine.stats.started_at, |found| found.keeper.borrow().saves.last_success)
}

/// Follows FLUSHALL: no snapshot may bring the keys back.
pub fn forget_saved_keys(engine: &mut Engine) {
    // A failure is logged and counted, and the keys are gone all the same.
    _ = with_keeper(engine, |keeper, engine| {
        if keeper.is_saving() {
            keeper.cancel_job(engine);
        }
        if engine.config.save.is_empty() {
            Ok(())
        } else if engine.is_nested() || keeper.job.is_some() {
            keeper.saves.is_scheduled = true;
            Ok(())
        } else {
            keeper.save_now(engine).map_err(failed)
        }
    });
}

/// Answers WAITAOF, now or later. If it waits, this gives its ticket.
pub fn await_sync(
    engine: &mut Engine,
    args: &Args,
    tally: Tally,
    deadline: Option<Millis>,
) -> Result<Option<u64>> {
    if tally.wants_sync && !engine.config.appendonly {
        return Err(Error::new(NO_LOG));
    }
    let (client, offset) = (engine.client_key(), engine.effects.offset());
    let is_synced = super::copies::synced(engine).is_some_and(|synced| synced >= offset);
    let ticket = engine.await_tally(args, deadline, Tally { is_synced: Some(is_synced), ..tally });
    if let (Some(persistence), Some(ticket), false) =
        (engine.service::<Persistence>(), ticket, is_synced)
    {
        let waiter = Waiter { client, ticket, offset, wants_local: tally.wants_sync };
        persistence.keeper.borrow_mut().waiters.add(waiter);
    }
    Ok(ticket)
}

/// Saves, if it `saves`, and loads the snapshot.
pub fn reload_snapshot(engine: &mut Engine, saves: bool, flushes: bool) -> Result<()> {
    refuse_inside_unit(engine)?;
    with_keeper(engine, |keeper, engine| {
        if saves {
            keeper.save_now(engine).map_err(failed)?;
        }
        // The log must hear of each key that expires.
        let content = if keeper.wants_log { Content::Base } else { Content::Snapshot };
        let path = keeper.folder.path.join(&engine.config.dbfilename);
        let dump = Source::open(&keeper.folder, path, content).map_err(failed)?;
        let dump = dump.ok_or_else(|| Error::new("there is no snapshot to load"))?;
        let outcome = keeper.reload(engine, &[dump], flushes);
        if keeper.wants_log && (!saves || outcome.is_err()) {
            // The data is no longer what the log would give.
            keeper.cancel_job(engine);
            keeper
                .start_rewrite(engine)
                .and_then(|()| keeper.finish_job(engine))
                .map_err(failed)?;
        }
        outcome.map_err(failed)
    })
}

/// Replaces the data by what the log gives.
pub fn reload_log(engine: &mut Engine) -> Result<()> {
    refuse_inside_unit(engine)?;
    with_keeper(engine, |keeper, engine| {
        // A rewrite could delete the files.
        if keeper.job.as_ref().is_some_and(Job::is_rewrite) {
            keeper.finish_job(engine).map_err(failed)?;
        }
        keeper.sync_now(engine);
        if keeper.wants_log && (!keeper.is_log_live || keeper.log_trouble().is_some()) {
            return Err(Error::new("the log does not hold all the data yet"));
        }
        let log = FoundLog::find(&keeper.folder).map_err(failed)?;
        let sources =
            log.ok_or_else(|| Error::new("there is no log to load"))?.sources(&keeper.folder);
        keeper.reload(engine, &sources.map_err(failed)?, true).map_err(failed)
    })
}

/// Whether stopping with these options takes a snapshot.
fn saves_to_stop(engine: &Engine, options: StopOptions) -> bool {
    options.contains(StopOptions::SAVE)
        || !options.contains(StopOptions::NOSAVE) && !engine.config.save.is_empty()
}

/// Keeps the data and tells the engine to shut down, or else fails and lets it go on. A long script
/// is abandoned, with none of its writes kept. If all the data is kept, so is `bookmark`.
pub fn stop(engine: &mut Engine, options: StopOptions, bookmark: Option<String>) -> Result<()> {
    if let Some(persistence) = engine.service::<Persistence>().filter(|_| !engine.is_loading) {
        let (keeper, is_whole) = (&mut *persistence.keeper.borrow_mut(), engine.busy.is_none());
        let saves = is_whole && saves_to_stop(engine, options);
        let is_kept = keeper.keep_all(engine, saves, is_whole);
        let insists = options.contains(StopOptions::FORCE) || options.contains(StopOptions::NOSAVE);
        if !is_kept && !insists {
            tracing::warn!(
                "Not stopping, as the data could not be saved. SHUTDOWN FORCE stops all the same"
            );
            return Err(Error::new("Errors trying to SHUTDOWN. Check logs."));
        }
        let is_logged = keeper.is_log_live && keeper.log_trouble().is_none();
        if let Some(line) = bookmark.filter(|_| is_logged || is_kept && saves)
            && let Err(error) =
                super::bookmark::leave(&keeper.folder, &engine.config, is_logged, &line)
        {
            tracing::warn!("The next start will need a full sync: {error}");
        }
        keeper.has_stopped = true;
        // The next server may start as soon as connections close, which is before this one has gone.
        keeper.folder.release();
    }
    engine.is_shutting_down = true;
    Ok(())
}

/// Whether a signal to stop must wait for a long script: the data needs a snapshot, and that may
/// not hold half of the script's writes.
pub fn must_outwait_script(engine: &Engine, options: StopOptions) -> bool {
    let is_logged =
        || engine.service::<Persistence>().is_some_and(|it| it.keeper.borrow().is_log_live);
    let needs_snapshot = saves_to_stop(engine, options) || engine.config.appendonly;
    engine.busy.is_some() && needs_snapshot && !is_logged() && !options.contains(StopOptions::FORCE)
}
