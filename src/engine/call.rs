//! The one call path: running a command, and acting on what it changed.

use std::mem;

use super::{Args, CommandId, Engine, Flags, Mode};
use crate::keyspace::{Change, Event, Journal, Key};
use crate::resp::{Error, Reply};

impl Engine {
    /// Takes a request of `len` bytes that a client sent.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        id: Option<CommandId>,
        words: &[&[u8]],
        hashed: Option<&Key>,
        len: usize,
    ) {
        let Some(id) = id else { return self.refuse_unknown(words) };
        let client = self.client_mut();
        client.last_command = Some(id);
        client.commands += 1;
        let is_usual = client.mode.is_empty()
            && self.busy.is_none()
            && (!self.is_supervised || self.is_usual_in_cluster(id, words));
        if !(is_usual && self.table[id].command.accepts(words.len()) || self.admit(id, words)) {
            return;
        }
        let start = self.reply.mark();
        if !is_usual && self.has_onlookers() {
            self.call_in_view(id, words, false);
        } else {
            self.call(id, words, hashed);
        }
        self.time_command(id, words, len + self.reply.since(start).len());
        self.finish_unit();
    }

    #[cold]
    fn refuse_unknown(&mut self, words: &[&[u8]]) {
        let Some(name) = words.first() else { return };
        // These start an HTTP request, which a web page can be tricked into sending.
        if name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:") {
            tracing::warn!("Closing client {}: it sent an HTTP request", self.client().id);
            return self.clients.kill(self.current);
        }
        self.client_mut().last_command = None;
        self.client_mut().doom_transaction();
        self.end_caching();
        self.reply_error(&self.table.unknown(words));
    }

    /// Replies with the reason why a command was not run.
    #[cold]
    pub fn refuse(&mut self, id: CommandId, error: &Error) {
        self.stats.commands[id].rejected += 1;
        self.reply_error(error);
    }

    /// Writes an error and counts it. A handler just returns its error.
    #[cold]
    pub fn reply_error(&mut self, error: &Error) {
        self.stats.count_error(error.code());
        self.reply.error(error);
    }

    /// Runs an admitted command. False if it failed.
    #[inline(always)]
    pub(super) fn call(&mut self, id: CommandId, words: &[&[u8]], hashed: Option<&Key>) -> bool {
        let row = &self.table[id];
        let (command, flags) = (row.command, row.flags);
        let mut args = Args::new((id, command), words, row.name_words, hashed);
        let (start, changes) = (self.reply.mark(), self.db.changes());
        self.stats.commands[id].calls += 1;
        let result = (command.handler)(self, &mut args);
        if let Err(error) = &result {
            self.reply.rewind(start);
            self.stats.commands[id].failed += 1;
            self.reply_error(error);
        }
        self.settle();
        if self.effects.is_enabled() {
            let wrote = flags.contains(Flags::WRITE) && self.db.changes() != changes;
            self.effects.end_command(self.db.selected(), wrote.then_some(words));
        }
        result.is_ok()
    }

    /// Whether a monitor, the sampler or the client's own cache must hear of its commands.
    #[inline(always)]
    fn has_onlookers(&self) -> bool {
        !self.monitors.is_empty() || self.client().mode.intersects(Mode::TRACKING | Mode::SAMPLED)
    }

    #[inline(never)]
    fn call_in_view(&mut self, id: CommandId, words: &[&[u8]], by_script: bool) -> bool {
        // A script is shown before the commands that it calls.
        let is_shown_first = self.table[id].flags.contains(Flags::SKIP_MONITOR);
        if is_shown_first && !self.monitors.is_empty() {
            self.show_to_monitors(id, words, by_script);
        }
        let succeeded = if self.client().mode.contains(Mode::SAMPLED) {
            self.call_sampled(id, words, by_script)
        } else {
            self.call(id, words, None)
        };
        if !is_shown_first && !self.monitors.is_empty() {
            self.show_to_monitors(id, words, by_script);
        }
        self.remember_reads(id, words);
        succeeded
    }

    /// Runs a command from inside a script, which has checked its arity and that it is allowed.
    /// The clock stays frozen, and it cannot block. False if it failed.
    #[inline]
    pub fn call_nested(&mut self, id: CommandId, words: &[&[u8]]) -> bool {
        self.call_within(id, words, None, true)
    }

    /// Runs a command of a transaction. `hashed` is its first key, if that was prefetched.
    #[inline]
    pub(super) fn call_queued(&mut self, id: CommandId, words: &[&[u8]], hashed: Option<&Key>) {
        self.call_within(id, words, hashed, false);
    }

    #[inline(always)]
    fn call_within(
        &mut self,
        id: CommandId,
        words: &[&[u8]],
        hashed: Option<&Key>,
        by_script: bool,
    ) -> bool {
        (self.nesting, self.is_nested_by_script) = (self.nesting + 1, by_script);
        self.client_mut().commands += 1;
        // EXEC itself never enters the slow log, so those of its commands that may be slow must.
        let is_timed = !by_script && !self.table[id].flags.contains(Flags::QUICK);
        let started =
            if is_timed { Some(self.steady_nanos()) } else { self.stopwatch.start_nested() };
        let succeeded = if self.has_onlookers() {
            self.call_in_view(id, words, by_script)
        } else {
            self.call(id, words, hashed)
        };
        if let Some(started) = started {
            self.time_nested(id, words, started);
        }
        self.nesting -= 1;
        succeeded
    }

    /// Whether the running command was called by a script or transaction.
    #[inline]
    pub fn is_nested(&self) -> bool {
        self.nesting > 0
    }

    pub fn is_called_by_script(&self) -> bool {
        self.is_nested() && self.is_nested_by_script
    }

    /// Runs `action` with `reply` as the output: a script's scratch buffer.
    #[inline]
    pub fn replying_to<R>(&mut self, reply: &mut Reply, action: impl FnOnce(&mut Self) -> R) -> R {
        reply.ceiling = self.reply.ceiling;
        mem::swap(&mut self.reply, reply);
        let result = action(self);
        if self.reply.is_cut {
            self.reply = Reply::new(self.reply.protocol);
            self.reply_error(&Error::ReplyTooLong);
        }
        mem::swap(&mut self.reply, reply);
        result
    }

    /// Lets other clients in from inside a long script. They get `error`, unless their command is
    /// one that is allowed while busy.
    pub fn serve_others(&mut self, error: Error) {
        let Some(host) = self.host.clone() else { return };
        let (now, timing) = (self.db.now(), self.stopwatch.suspend());
        let nesting = mem::take(&mut self.nesting);
        self.busy = Some(error);
        self.update_observers();
        self.withholding_pushes(|engine| host.serve_others(engine));
        (self.busy, self.nesting) = (None, nesting);
        self.update_observers();
        self.stopwatch.resume(timing);
        self.db.set_now(now);
    }

    /// Acts on what has happened in the keyspace.
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        self.db.settle();
        if self.db.journal.has_news() {
            self.act_on_journal();
        }
    }

    #[inline(never)]
    fn act_on_journal(&mut self) {
        Journal::drain(
            self,
            |engine| &engine.db.journal,
            |engine, change| match change {
                Change::Key { database, key, event } => {
                    if event == Event::EXPIRED || event == Event::EVICTED {
                        engine.effects.append(database, &[b"DEL", key]);
                    } else if event == Event::FIELDS_EXPIRED {
                        let fields = engine.db.journal.take_expired_fields();
                        let fields = Vec::from_iter(fields.iter().map(Vec::as_slice));
                        engine.effects.append(database, &[&[b"HDEL", key], &fields[..]].concat());
                        engine.notify_fields(database, key, event, &fields);
                    }
                    engine.blocking.key_changed(database, key);
                    if event.is_change() {
                        engine.touch_watched_key(database, key, event);
                        engine.invalidate_key(key, event);
                        if engine.is_replica() {
                            engine.note_writer(database, key);
                        }
                    }
                    engine.notify(database, key, event);
                }
                Change::Database(database) => {
                    engine.blocking.database_changed(database);
                    engine.touch_watched_database(database);
                    engine.tracking.database_changed();
                }
            },
        );
    }

    /// Ends what must appear as one step: a command, with all that it called.
    #[inline(always)]
    pub(super) fn finish_unit(&mut self) {
        if self.db.journal.records_removals && self.busy.is_none() {
            self.effects.end_unit();
            if !self.db.journal.is_observed {
                return;
            }
            self.serve_blocked();
            if self.tracking.clients() > 0 {
                self.finish_invalidations();
            }
        }
    }
}
