//! What replication asks of the keeper.

use std::io::{self, Write};

use super::jobs::Job;
use super::keeper::{Keeper, Persistence};
use super::snapshot::{Head, Snapshot};
use crate::engine::Engine;

fn with_keeper<T>(
    engine: &mut Engine,
    action: impl FnOnce(&mut Keeper, &mut Engine) -> T,
) -> Option<T> {
    let persistence = engine.service::<Persistence>()?;
    Some(action(&mut persistence.keeper.borrow_mut(), engine))
}

fn read_keeper<T>(engine: &Engine, read: impl FnOnce(&Keeper) -> T) -> Option<T> {
    Some(read(&engine.service::<Persistence>()?.keeper.borrow()))
}

/// Moves the pending effects to the log if there is one, and to the backlog.
pub fn drain(engine: &mut Engine) {
    if !engine.effects.pending().is_empty() {
        with_keeper(engine, |keeper, engine| {
            if !keeper.has_stopped {
                keeper.flush(engine, |_| Ok(()));
            }
        });
    }
    engine.effects.consume();
}

/// The offset of effects up to which a start after a power cut would find all.
pub fn synced(engine: &Engine) -> Option<u64> {
    read_keeper(engine, |keeper| Some(keeper.log.as_ref().filter(|_| keeper.is_log_live)?.synced))?
}

pub fn log_trouble(engine: &Engine) -> Option<String> {
    engine.write_refusal.as_ref().and_then(|_| read_keeper(engine, Keeper::log_trouble)?)
}

/// Whether a snapshot could start, between units.
pub fn is_idle(engine: &Engine) -> bool {
    read_keeper(engine, |keeper| keeper.job.is_none()) == Some(true)
}

/// Starts a snapshot for replicas, which takes its turn with saves and rewrites. `finish` gets `out`
/// once all is in it; otherwise that is dropped. The keeper must be idle.
pub fn start_transfer<W: Write + Send + 'static>(
    engine: &mut Engine,
    head: Head,
    out: W,
    finish: impl FnOnce(W) + Send + 'static,
) -> io::Result<()> {
    let snapshot = Snapshot::start_with(engine, head, out, |out, len| {
        finish(out);
        Ok(len)
    })?;
    with_keeper(engine, |keeper, engine| keeper.job = Some(Job::transfer(engine, snapshot)));
    engine.want_upkeep_by(0);
    Ok(())
}

/// Ends any snapshot, as the data is about to be set aside.
pub fn stop_snapshot(engine: &mut Engine) {
    with_keeper(engine, |keeper, engine| {
        keeper.rewrites.is_scheduled |= keeper.job.as_ref().is_some_and(Job::is_rewrite);
        keeper.cancel_job(engine);
    });
    while engine.db.tidy_snapshot() {}
}

/// The data is no longer what the files give. They stay as they are, and so hold the old data
/// alone, until new ones that hold the new data alone take their place.
pub fn start_files_afresh(engine: &mut Engine) {
    drain(engine);
    with_keeper(engine, |keeper, engine| {
        keeper.close_log(engine);
        keeper.was_synced = true;
        keeper.saves.is_scheduled |= !keeper.wants_log && !engine.config.save.is_empty();
    });
    engine.want_upkeep_by(0);
}

/// What was given to `requests::stop`, if that was how the last run ended, with this very data.
pub fn take_bookmark(engine: &mut Engine) -> Option<String> {
    with_keeper(engine, |keeper, _| keeper.bookmark.take())?
}
