//! Starting: loading the data while clients are told so, and then opening the log.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::disk::{Access, Disk, SystemDisk};
use super::folder::Folder;
use super::keeper::{Keeper, Persistence};
use super::load::{Content, Loaded};
use super::log::Log;
use super::recovery::{self, Plan, Source, failure};
use super::worker::Worker;
use crate::base::clock::Millis;
use crate::config::{Config, Fsync, describe_io};
use crate::engine::Engine;

/// Less is loaded so soon that clients had better wait than be refused.
const LEAST_ANNOUNCED: u64 = 2 << 20;
const SERVING_INTERVAL: Millis = 5;
const REPORT_INTERVAL: Millis = 2000;

#[derive(Clone, Copy)]
pub struct Progress {
    pub started_at: Millis,
    pub total: u64,
    pub done: u64,
}

/// Keeps clients and the log informed while data loads.
struct Announcer<'a> {
    progress: &'a Cell<Option<Progress>>,
    started_at: Millis,
    total: u64,
    last_served: Millis,
    last_reported: Millis,
}

impl Announcer<'_> {
    fn announce(&mut self, engine: &mut Engine, done: u64) -> ControlFlow<()> {
        engine.read_clock();
        let (now, started_at, total) = (engine.db.now(), self.started_at, self.total);
        if now - self.last_reported >= REPORT_INTERVAL && done < total {
            self.last_reported = now;
            tracing::info!("Loading: {}% of {total} bytes", done * 100 / total);
        }
        if total >= LEAST_ANNOUNCED && !(0..SERVING_INTERVAL).contains(&(now - self.last_served)) {
            self.progress.set(Some(Progress { started_at, total, done }));
            if let Some(host) = engine.host.clone() {
                host.serve_others(engine);
            }
            self.last_served = engine.db.now();
        }
        if engine.is_shutting_down { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Whether a start would go on with a log that is there. It changes no file.
pub fn finds_log(config: &Config) -> bool {
    config.appendonly && Folder::new(Arc::new(SystemDisk), config).manifest_path().exists()
}

/// Loads what `dir` holds, and keeps the data as the settings say from then on. Other threads wake
/// `waker` when they have news. If the server is told to stop meanwhile, this returns early.
pub fn start(engine: &mut Engine, disk: Arc<dyn Disk>, waker: Waker) -> io::Result<()> {
    let worker = Worker::new(waker);
    if engine.config.appendonly {
        worker.start()?;
    }
    let keeper = Keeper::new(engine, Folder::new(disk, &engine.config), worker);
    let persistence =
        Rc::new(Persistence { keeper: RefCell::new(keeper), progress: Cell::default() });
    engine.add_service(persistence.clone());
    let outcome = while_loading(engine, |engine| recover(&persistence, engine));
    persistence.progress.set(None);
    match outcome {
        Err(error) if error.kind() == ErrorKind::Interrupted && engine.is_shutting_down => {}
        Err(error) => return Err(error),
        Ok(()) => tracing::info!("{}", what_is_kept(engine, &persistence.keeper.borrow().folder)),
    }
    Ok(())
}

pub fn while_loading<R>(engine: &mut Engine, action: impl FnOnce(&mut Engine) -> R) -> R {
    engine.is_loading = true;
    engine.update_observers();
    let result = action(engine);
    engine.is_loading = false;
    engine.update_observers();
    result
}

fn recover(persistence: &Persistence, engine: &mut Engine) -> io::Result<()> {
    let (folder, logs) = (persistence.keeper.borrow().folder.clone(), engine.config.appendonly);
    let keeps_data = logs || !engine.config.save.is_empty();
    let claim = folder.claim();
    if keeps_data {
        claim.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    }
    let Plan { mut sources, log, covered } = Plan::make(&folder, &engine.config)?;
    // Servers that keep nothing can share a folder, but not with one that has files there.
    if !sources.is_empty() {
        claim?;
    }
    let bookmark = super::bookmark::take(&folder, &sources);
    if bookmark.is_some() && log.is_none() {
        // The stream that goes on from here says when each key goes.
        sources[0].content = Content::Base;
    }
    persistence.keeper.borrow_mut().bookmark = bookmark;
    if !keeps_data {
        folder.release();
    }

    let (now, total) = (engine.db.now(), sources.iter().map(|source| source.size).sum());
    let progress = &persistence.progress;
    let mut announcer =
        Announcer { progress, started_at: now, total, last_served: 0, last_reported: now };
    let loaded =
        recovery::load_all(engine, &sources, &mut |engine, done| announcer.announce(engine, done))?;
    persistence.keeper.borrow_mut().note_load(engine, &loaded);
    if let Some(path) = log.as_ref().map(|log| &log.path).or(sources.first().map(|dump| &dump.path))
    {
        engine.read_clock();
        let keys = engine.db.key_count();
        let seconds = (engine.db.now() - now) as f64 / 1000.0;
        tracing::info!("Loaded {keys} keys from {} in {seconds:.3} seconds", path.display());
    }

    let (manifest, single_file) = match log {
        Some(log) if !logs => {
            tracing::warn!(
                "The log in {} is not continued, as save is \"\" and there is no appendonly line. \
                 To keep new writes, set appendonly yes",
                log.path.display()
            );
            (None, None)
        }
        Some(log) if log.manifest.is_none() => (None, Some(log.path)),
        log => (log.and_then(|log| log.manifest), None),
    };
    let resumes = manifest.is_some();
    folder.adopt(manifest.unwrap_or_default(), covered);
    if keeps_data {
        folder.remove_unfinished_snapshots();
    }
    if resumes {
        return resume(&mut persistence.keeper.borrow_mut(), engine, &sources, &loaded);
    }
    if logs {
        begin_log(persistence, engine, &mut announcer)?;
    }
    if let Some(path) = single_file {
        folder.disk.remove(&path).map_err(|error| failure("delete", &path, &error))?;
        tracing::info!("Replaced {} by {}", path.display(), folder.log_path.display());
    }
    Ok(())
}

/// Cuts back a torn tail, and goes on where the log ends.
fn resume(
    keeper: &mut Keeper,
    engine: &mut Engine,
    sources: &[Source],
    loaded: &[Loaded],
) -> io::Result<()> {
    let folder = keeper.folder.clone();
    for (Source { path, size, .. }, &Loaded { len, is_torn, .. }) in sources.iter().zip(loaded) {
        if is_torn {
            let file = folder.disk.open(path, Access::Write);
            let cutting = file.and_then(|file| file.truncate(len).and_then(|()| file.sync()));
            cutting.map_err(|error| failure("truncate", path, &error))?;
            tracing::warn!(
                "{} ended in half a command or transaction: truncated it from {size} to {len} bytes",
                path.display()
            );
        }
    }
    let opening = folder.resume_log().and_then(|file| Ok((file.size()?, file)));
    let (len, file) = opening.map_err(|error| unwritable(&folder, &error))?;
    let mut log = Log::new(keeper.worker.clone(), file, len, engine.effects.offset());
    let size: u64 = loaded.iter().map(|loaded| loaded.len).sum();
    log.earlier_len = size - len;
    // Measured from the base, so that frequent restarts cannot put off a rewrite for ever.
    keeper.rewritten_len = loaded[0].len;
    keeper.open_log(engine, log);
    keeper.is_log_live = true;
    keeper.flush(engine, Log::catch_up);
    Ok(())
}

/// Writes the data as the base of a new log.
fn begin_log(
    persistence: &Persistence,
    engine: &mut Engine,
    announcer: &mut Announcer,
) -> io::Result<()> {
    let keeper = || persistence.keeper.borrow_mut();
    let mut outcome = keeper().start_rewrite(engine);
    if announcer.total >= LEAST_ANNOUNCED {
        tracing::info!("Writing the data as the base of a new log");
        while keeper().job.is_some() {
            if !keeper().step_job(engine) {
                std::thread::sleep(Duration::from_micros(200));
            }
            if announcer.announce(engine, announcer.total).is_break() {
                keeper().cancel_job(engine);
                return Err(ErrorKind::Interrupted.into());
            }
        }
    }
    let keeper = &mut *keeper();
    outcome = outcome.and_then(|()| keeper.finish_job(engine));
    if outcome.is_ok() && !keeper.is_log_live {
        outcome = Err(io::Error::other("its base could not be written"));
    }
    // Only those that are asked for or due count in INFO.
    engine.stats.rewrites = 0;
    outcome.map_err(|error| unwritable(&keeper.folder, &error))
}

fn unwritable(folder: &Folder, error: &io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot write the log in {}: {}. Choose another folder with --dir, or keep nothing with \
         --save \"\" --appendonly no",
        folder.log_path.display(),
        describe_io(error)
    ))
}

fn what_is_kept(engine: &Engine, folder: &Folder) -> String {
    let config = &engine.config;
    let syncing = match config.appendfsync {
        Fsync::Always => "synced before each reply",
        Fsync::EverySecond => "synced every second",
        Fsync::No => "synced when the system chooses",
    };
    let log = format!("every write in {} ({syncing})", folder.log_path.display());
    let snapshots = format!("snapshots in {}", folder.path.join(&config.dbfilename).display());
    match (config.appendonly, !config.save.is_empty()) {
        (true, true) => format!("Keeping {log} and {snapshots}"),
        (true, false) => format!("Keeping {log}"),
        (false, true) => {
            format!("Keeping only {snapshots}: a crash loses the writes since the last")
        }
        (false, false) => "Keeping nothing on disk: the data is in memory only".into(),
    }
}
