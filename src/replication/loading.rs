//! Replacing the data by a primary's snapshot. The old data is set aside, served meanwhile, and put
//! back if the load fails, unless memory is too short for both.

use std::any::Any;
use std::io::Read;
use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::handshake::{FullSync, Progress, Source, Step, Stream};
use super::history::OWN_WRITES_FIELD;
use super::node::{Node, Replication};
use super::payload::{Framing, Payload};
use super::upstream::Trouble;
use crate::base::clock::Millis;
use crate::base::{integer, memory};
use crate::config::DisklessLoad;
use crate::engine::Engine;
use crate::keyspace::Database;
use crate::persist::load::{self, Cause, Content, LoadError, Loaded};
use crate::persist::{self, copies};
use crate::script;

const SERVING_INTERVAL: Millis = 2;
const KEEPALIVE_INTERVAL: Millis = 1000;

/// The memory in use up to which two copies of the data may be held.
fn room_for_both(engine: &Engine) -> usize {
    let system = engine.memory_ceiling().map_or(usize::MAX, |ceiling| ceiling / 8 * 7);
    system.min(engine.config.maxmemory.wrapping_sub(1))
}

/// Whether a snapshot must arrive whole before any of it is loaded.
pub fn needs_file(engine: &Engine) -> bool {
    let is_empty = engine.db.databases().iter().all(|database| database.entries().is_empty());
    match engine.config.repl_diskless_load {
        DisklessLoad::Disabled => true,
        DisklessLoad::OnEmpty => !is_empty,
        DisklessLoad::Swap => !is_empty && memory::used() > room_for_both(engine) / 2,
        DisklessLoad::Flush | DisklessLoad::FlushFirst => false,
    }
}

/// The data that is not in the engine: the old, except while clients are served.
struct Aside {
    databases: Vec<Database>,
    scripting: Option<Box<dyn Any>>,
    /// The old keys are gone.
    is_given_up: bool,
}

fn flush(engine: &mut Engine) {
    (0..engine.db.databases().len()).for_each(|index| engine.db.flush(index));
}

impl Aside {
    fn exchange(&mut self, engine: &mut Engine) {
        engine.db.exchange(&mut self.databases);
        mem::swap(&mut engine.scripting, &mut self.scripting);
    }

    /// Runs `action` with the old data in the engine.
    fn with_old(&mut self, engine: &mut Engine, action: impl FnOnce(&mut Engine)) {
        self.exchange(engine);
        let was_suspended = engine.db.suspend_expiry(false);
        action(engine);
        engine.db.suspend_expiry(was_suspended);
        self.exchange(engine);
    }

    fn give_up(&mut self, node: &mut Node, engine: &mut Engine) {
        (self.is_given_up, engine.role.serves_old_data) = (true, false);
        node.forget_history(engine);
        self.with_old(engine, |engine| {
            flush(engine);
            engine.announce_changes();
        });
    }

    /// Leaves the engine with the new keys and libraries, and its old cache of scripts.
    fn keep_new(mut self, engine: &mut Engine) {
        let libraries = script::library_sources(engine);
        self.exchange(engine);
        flush(engine);
        engine.announce_changes();
        engine.db.exchange(&mut self.databases);
        script::delete_libraries(engine);
        for source in libraries {
            let words = [b"FUNCTION", &b"LOAD"[..], &source];
            if let Err((_, error)) = engine.replay(&mut Default::default(), &[&words]) {
                tracing::warn!("Cannot load a library again: {}", error.text().escape_ascii());
            }
        }
        // Those who wait for a key or watch one look again.
        (0..engine.db.databases().len()).for_each(|index| engine.db.announce_database(index));
        engine.announce_changes();
    }

    fn keep_old(mut self, engine: &mut Engine) {
        let is_observed = mem::take(&mut engine.db.journal.is_observed);
        flush(engine);
        engine.db.journal.is_observed = is_observed;
        self.exchange(engine);
    }
}

impl Replication {
    /// Loads a snapshot whose start has arrived, and serves clients from inside. True if there was one.
    pub fn load_if_due(&self, engine: &mut Engine) -> bool {
        let arrival = self.0.borrow_mut().upstream.as_mut().and_then(|it| it.take_full_sync());
        let Some((mut stream, FullSync { id, offset, source }, progress)) = arrival else {
            return false;
        };
        let started = Node::now(engine);
        self.0.borrow_mut().drop_replicas(engine, "this server is taking a full sync");
        copies::stop_snapshot(engine);
        let databases = engine.db.databases().iter().map(|_| Database::default()).collect();
        let mut aside = Aside { databases, scripting: None, is_given_up: false };
        // With no past there is nothing worth serving, and an empty answer could pass for the truth.
        engine.role.serves_old_data = engine.effects.backlog.is_some()
            || engine.db.databases().iter().any(|database| !database.entries().is_empty());
        aside.exchange(engine);
        if matches!(
            engine.config.repl_diskless_load,
            DisklessLoad::Flush | DisklessLoad::FlushFirst
        ) {
            aside.give_up(&mut self.0.borrow_mut(), engine);
        }
        let outcome = persist::while_loading(engine, |engine| {
            self.load(engine, &mut aside, (&mut stream, source, &progress))
        });
        engine.role.serves_old_data = false;
        engine.stats.replication_bytes_in += progress.received.load(Ordering::Relaxed);

        let node = &mut *self.0.borrow_mut();
        let is_wanted = progress.step() != Step::Cancelled;
        match outcome
            .map_err(trouble)
            .and_then(|loaded| Ok((stream_database(engine, &loaded)?, loaded)))
        {
            Ok((database, loaded)) if is_wanted => {
                aside.keep_new(engine);
                copies::start_files_afresh(engine);
                node.history.adopt(engine, id, offset, database);
                engine.role.has_inherited_writes = loaded.aux_field(OWN_WRITES_FIELD).is_some();
                let millis = Node::now(engine) - started;
                tracing::info!("Loaded {} keys from the primary in {millis} ms", loaded.keys);
                node.link_up(engine, stream);
            }
            outcome => {
                let is_given_up = aside.is_given_up;
                aside.keep_old(engine);
                if is_given_up {
                    copies::start_files_afresh(engine);
                }
                if let (Err(trouble), true) = (outcome, is_wanted) {
                    node.lose_primary(engine, trouble);
                }
            }
        }
        true
    }

    fn load(
        &self,
        engine: &mut Engine,
        aside: &mut Aside,
        (stream, source, progress): (&mut Stream, Source, &Arc<Progress>),
    ) -> Result<Loaded, LoadError> {
        // The size only bounds the room that is set aside for the snapshot's counts of keys.
        let unknown_size = (engine.affordable_memory() / 16).min(1 << 30) as u64;
        let (mut input, size, mut idle_stream): (Box<dyn Read + Send>, _, _) = match source {
            Source::File(file) => {
                (Box::new(file), progress.received.load(Ordering::Relaxed), Some(stream))
            }
            Source::Socket(framing) => {
                let size = if let Framing::Length(len) = framing {
                    len.min(unknown_size)
                } else {
                    unknown_size
                };
                (Box::new(Payload::buffered(stream, framing, &progress.received)), size, None)
            }
        };
        let (room, mut last_served, mut last_keepalive) = (room_for_both(engine), 0, 0);
        let mut meanwhile = |engine: &mut Engine, _| {
            let now = Node::now(engine);
            if engine.role.serves_old_data && memory::used() > room {
                tracing::warn!("Deleting the old data, as memory is too short for both");
                aside.give_up(&mut self.0.borrow_mut(), engine);
            }
            while aside.is_given_up
                && engine.db.free_some()
                && Node::now(engine) - now < SERVING_INTERVAL
            {}
            if let Some(stream) =
                idle_stream.as_mut().filter(|_| now - last_keepalive >= KEEPALIVE_INTERVAL)
            {
                last_keepalive = now;
                // A link that has failed says so when it is next read.
                _ = stream.send(b"\n");
            }
            if let Some(host) =
                engine.host.clone().filter(|_| now - last_served >= SERVING_INTERVAL)
            {
                aside.with_old(engine, |engine| host.serve_others(engine));
                last_served = Node::now(engine);
            }
            if engine.is_shutting_down {
                progress.cancel();
            }
            if progress.step() == Step::Cancelled {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        load::load(engine, &mut input, size, Content::Base, &mut meanwhile)
    }
}

fn trouble(error: LoadError) -> Trouble {
    let text = format!("cannot load its snapshot {error}");
    // Asking again would bring the same.
    if matches!(error.cause, Cause::Refused(_)) {
        Trouble::Lasting(text)
    } else {
        Trouble::Passing(text)
    }
}

fn stream_database(engine: &Engine, loaded: &Loaded) -> Result<usize, Trouble> {
    let number = loaded.aux_field("repl-stream-db").and_then(integer::parse).unwrap_or(0).max(0);
    Some(number as usize).filter(|&number| number < engine.config.databases).ok_or_else(|| {
        Trouble::Lasting(format!("it writes to database {number}, which 'databases' leaves out"))
    })
}
