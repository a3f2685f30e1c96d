//! Running commands that have already been run once: those of a log, or of a primary.
//!
//! They were admitted then, so nothing may refuse them now. No replies are kept. A log's run as a
//! client that exists only during the call, with no trace in the statistics or the log of effects.

use std::mem;
use std::net::SocketAddr;

use super::dialects::{Translation, translate};
use super::{ClientKey, CommandId, CommandStats, Endpoints, Engine, Flags};
use crate::keyspace::Key;
use crate::resp::{Error, Result};

/// Commands whose keys are fetched ahead together.
const GROUP: usize = 32;

/// What lasts from one call to the next, for one stream of commands.
#[derive(Default)]
pub struct Replay {
    database: usize,
    /// Takes the counts that would otherwise go to INFO.
    counts: Vec<CommandStats>,
    /// Those that have been warned of.
    losses: Vec<&'static str>,
}

impl Engine {
    /// Runs `commands` in order. The caller holds back a transaction until it is whole, and leaves
    /// out its MULTI and EXEC. Nothing expires meanwhile. A failure comes with its command's index.
    pub fn replay(
        &mut self,
        replay: &mut Replay,
        commands: &[&[&[u8]]],
    ) -> Result<(), (usize, Error)> {
        self.read_clock();
        let nowhere = SocketAddr::from(([0; 4], 0));
        let key = self.add_client(0, Endpoints::ip(nowhere, nowhere, -1));
        self.clients[key].database = replay.database;
        replay.counts.resize_with(self.stats.commands.len(), Default::default);
        mem::swap(&mut self.stats.commands, &mut replay.counts);
        let effects = mem::take(&mut self.effects);
        let outcome = self.unchecked(|engine| {
            engine.as_client(key, |engine| {
                engine.replay_groups(commands, &mut replay.losses, |_, _, _| ())
            })
        });
        self.effects = effects;
        self.update_observers();
        mem::swap(&mut self.stats.commands, &mut replay.counts);
        replay.database = self.clients[key].database;
        self.disconnect(key);
        self.clients.forget_waking(key);
        outcome
    }

    /// As `replay`, for a primary's commands, which `link` runs. They are counted, logged and seen
    /// by clients. `ends_unit` tells for each whether it is alone or the last of a transaction.
    pub fn follow(
        &mut self,
        (link, replay): (ClientKey, &mut Replay),
        commands: &[&[&[u8]]],
        ends_unit: &[bool],
    ) -> Result<(), (usize, Error)> {
        self.read_clock();
        let after = |engine: &mut Self, id: Option<CommandId>, index: usize| {
            let client = engine.client_mut();
            (client.last_command, client.commands) = (id, client.commands + 1);
            if let Some(id) = id.filter(|_| !engine.monitors.is_empty()) {
                engine.show_to_monitors(id, commands[index], false);
            }
            if ends_unit[index] {
                engine.effects.end_unit();
            }
        };
        let changes = self.db.changes();
        let outcome = self.unchecked(|engine| {
            engine
                .as_client(link, |engine| engine.replay_groups(commands, &mut replay.losses, after))
        });
        self.role.copied_changes += self.db.changes() - changes;
        self.announce_changes();
        outcome
    }

    /// Logs and announces a change that no command has made, as the command `words`.
    pub fn log_change(&mut self, words: &[&[u8]]) {
        self.effects.append(0, words);
        self.announce_changes();
    }

    /// Lets waiters, watchers and listeners hear of changes that no client's command has made.
    pub fn announce_changes(&mut self) {
        self.settle();
        self.finish_unit();
        self.watch_memory(0);
        self.clients.end_turn();
    }

    /// Runs `action` with every limit lifted, and unable to block.
    fn unchecked<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        let config = &mut self.config;
        let limits = (
            mem::take(&mut config.maxmemory),
            mem::take(&mut config.busy_reply_threshold),
            mem::replace(&mut config.proto_max_bulk_len, usize::MAX),
        );
        let output_limit = mem::take(&mut config.client_output_buffer_limit.normal);
        let (was_suspended, stats) = (self.db.suspend_expiry(true), mem::take(&mut self.db.stats));
        let errors = (self.stats.errors, mem::take(&mut self.stats.errors_by_code));
        let budget = mem::take(&mut self.budget);
        self.stopwatch.time_nothing_alone();
        self.nesting += 1;
        self.role.is_replaying = true;
        let result = action(self);
        self.role.is_replaying = false;
        self.nesting -= 1;
        self.stopwatch.configure(&self.config);
        self.db.suspend_expiry(was_suspended);
        (self.stats.errors, self.stats.errors_by_code) = errors;
        (self.db.stats, self.budget) = (stats, budget);
        let config = &mut self.config;
        (config.maxmemory, config.busy_reply_threshold, config.proto_max_bulk_len) = limits;
        config.client_output_buffer_limit.normal = output_limit;
        self.update_observers();
        result
    }

    fn replay_groups(
        &mut self,
        commands: &[&[&[u8]]],
        losses: &mut Vec<&str>,
        mut after: impl FnMut(&mut Self, Option<CommandId>, usize),
    ) -> Result<(), (usize, Error)> {
        let (mut keys, mut rows) = (Vec::new(), Vec::with_capacity(GROUP));
        for (group, first) in commands.chunks(GROUP).zip((0..).step_by(GROUP)) {
            keys.clear();
            for words in group {
                let id = self.table.resolve_logged(words);
                rows.push((id, keys.len()));
                id.inspect(|&id| self.table[id].hash_keys(words, &mut keys));
            }
            self.db.database().prefetch_buckets(&keys);
            self.db.database().prefetch_entries(&mut keys);
            for ((words, (id, first_key)), index) in group.iter().zip(rows.drain(..)).zip(first..) {
                self.replay_one(id, words, keys.get(first_key))
                    .or_else(|error| self.replay_translated(words, error, losses))
                    .map_err(|error| (index, error))?;
                after(self, id, index);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn replay_one(
        &mut self,
        id: Option<CommandId>,
        words: &[&[u8]],
        key: Option<&Key>,
    ) -> Result<()> {
        let (id, start) = (self.replayable(id, words)?, self.reply.mark());
        self.call(id, words, key);
        // A script that fails only says so in its reply.
        let failure = self.reply.since(start).strip_prefix(b"-").map(Error::coded);
        self.reply.rewind(start);
        failure.map_or(Ok(()), Err)
    }

    /// A command that has failed has changed nothing, so it can be tried in other words.
    #[cold]
    fn replay_translated(
        &mut self,
        words: &[&[u8]],
        error: Error,
        losses: &mut Vec<&str>,
    ) -> Result<()> {
        let Translation { words, loss } = translate(words).ok_or(error)?;
        if let Some(loss) = loss.filter(|loss| !losses.contains(loss)) {
            tracing::warn!("In the commands that are being replayed, {loss}");
            losses.push(loss);
        }
        if words.is_empty() {
            Ok(())
        } else {
            self.replay_one(self.table.resolve_true(&words), &words, None)
        }
    }

    #[inline]
    fn replayable(&self, id: Option<CommandId>, words: &[&[u8]]) -> Result<CommandId> {
        let id = id.ok_or_else(|| Error::new("unknown command"))?;
        let (command, flags) = (self.table[id].command, self.table[id].flags);
        if !command.accepts(words.len()) {
            return Err(Error::arity(command.name));
        }
        // What is left out acts on a connection or on the server, not on data.
        let is_about_data = flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
            || !flags.intersects(Flags::ADMIN | Flags::NOSCRIPT)
            || matches!(command.name, "script|load" | "script|flush");
        if is_about_data && command.name != "migrate" {
            Ok(id)
        } else {
            Err(Error::new("this command has no place in a log"))
        }
    }
}
