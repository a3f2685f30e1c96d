//! The log of effects: commands that, replayed in order, give the same data at any later time.
//!
//! A write is logged as it was sent, unless its handler says otherwise with [`Engine::log_as`]
//! because the result depends on the clock, on chance or on waiting.

use super::{Backlog, Engine};
use crate::resp::Reply;

/// A buffer that has grown past this is not kept.
const LARGEST_KEPT: usize = 1 << 20;
const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";

#[derive(Default)]
pub struct EffectLog {
    /// Whether effects are wanted at all, for a file, and for the backlog.
    is_enabled: bool,
    is_kept: bool,
    is_streamed: bool,
    /// The end of the replication stream. A primary's is made of its effects.
    pub backlog: Option<Backlog>,
    /// The offset in the stream after its last effect or message.
    streamed_offset: u64,
    /// Commands for replicas alone. They follow the effects that are pending with them.
    messages: Reply,
    log: Reply,
    /// The offset of the log's first byte.
    start_offset: u64,
    /// The database that the log has selected.
    database: Option<usize>,
    /// Where in `log` the effects of the running unit start, and how many they are.
    unit_start: usize,
    unit_len: usize,
    is_replaced: bool,
    /// Set by a script that wants its writes left out.
    pub is_muted: bool,
}

impl EffectLog {
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// The memory that its buffer takes.
    #[inline]
    pub fn footprint(&self) -> usize {
        self.log.buffer.capacity()
    }

    pub fn backlog_footprint(&self) -> usize {
        self.backlog.as_ref().map_or(0, Backlog::footprint)
    }

    /// The bytes of whole units logged since the start.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.start_offset + self.unit_start as u64
    }

    /// Whether the running unit has effects, which `offset` does not count yet.
    pub(super) fn has_open_unit(&self) -> bool {
        self.unit_len > 0
    }

    /// The whole units that have not been consumed.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.log.buffer[..self.unit_start]
    }

    /// The offset in the replication stream that a replica must reach to have all whole units.
    pub fn stream_target(&self) -> u64 {
        match (&self.backlog, self.unit_start + self.messages.buffer.len()) {
            (Some(backlog), pending @ 1..) => backlog.end() + pending as u64,
            _ => self.streamed_offset,
        }
    }

    /// Has replicas, and no file, hear of a command that changes no data.
    #[inline]
    pub fn tell_replicas(&mut self, words: &[&[u8]]) {
        if self.is_streamed && !self.is_muted {
            self.messages.bulks(words);
        }
    }

    /// Moves what is pending to the backlog, if that wants it, and forgets it.
    pub fn consume(&mut self) {
        if let Some(backlog) = self.backlog.as_mut().filter(|_| self.is_streamed) {
            let before = backlog.end();
            backlog.append(&self.log.buffer[..self.unit_start]);
            // A long script's messages wait for its writes.
            if self.unit_len == 0 {
                backlog.append(&std::mem::take(&mut self.messages.buffer));
            }
            if backlog.end() > before {
                self.streamed_offset = backlog.end();
            }
        }
        self.start_offset = self.offset();
        self.log.buffer.drain(..std::mem::take(&mut self.unit_start));
        if self.unit_len == 0 {
            self.log.buffer.shrink_to(LARGEST_KEPT);
        }
    }

    /// Hands over what is pending.
    pub fn take(&mut self) -> Vec<u8> {
        let pending = self.pending().to_vec();
        self.consume();
        pending
    }

    /// Makes the next effect say its database, for a reader that starts there.
    pub fn restart(&mut self) {
        self.database = None;
    }

    #[inline]
    pub(super) fn append(&mut self, database: usize, words: &[&[u8]]) {
        if !self.is_enabled {
            return;
        }
        // Several effects of one unit are logged as a transaction, so that none is applied alone.
        if self.unit_len == 1 {
            self.open_transaction();
        }
        if self.database != Some(database) {
            self.select(database);
        }
        self.log.bulks(words);
        self.unit_len += 1;
    }

    #[inline(never)]
    fn open_transaction(&mut self) {
        self.log.raw(MULTI);
        self.log.buffer[self.unit_start..].rotate_right(MULTI.len());
    }

    #[cold]
    fn select(&mut self, database: usize) {
        self.database = Some(database);
        self.log.bulks(&["SELECT", itoa::Buffer::new().format(database)]);
    }

    /// `written` is the command, if it changed anything.
    #[inline]
    pub(super) fn end_command(&mut self, database: usize, written: Option<&[&[u8]]>) {
        if let (false, Some(words)) =
            (std::mem::take(&mut self.is_replaced) || self.is_muted, written)
        {
            self.append(database, words);
        }
    }

    #[inline]
    pub(super) fn end_unit(&mut self) {
        if std::mem::take(&mut self.unit_len) > 1 {
            self.log.bulks(&["EXEC"]);
        }
        self.unit_start = self.log.buffer.len();
    }
}

impl Engine {
    pub fn enable_effect_log(&mut self) {
        self.effects.is_kept = true;
        self.switch_effects();
    }

    /// What is pending stays so.
    pub fn disable_effect_log(&mut self) {
        self.effects.is_kept = false;
        self.switch_effects();
    }

    /// Says whether effects go to the backlog, from those that are pending on.
    pub fn stream_effects(&mut self, is_streamed: bool) {
        let effects = &mut self.effects;
        if std::mem::replace(&mut effects.is_streamed, is_streamed) != is_streamed {
            effects.streamed_offset = effects.backlog.as_ref().map_or(0, Backlog::end);
            effects.messages.buffer.clear();
            effects.restart();
            self.switch_effects();
        }
    }

    fn switch_effects(&mut self) {
        let effects = &mut self.effects;
        effects.is_enabled = effects.is_kept || effects.is_streamed;
        if !effects.is_enabled {
            effects.end_unit();
            effects.restart();
        }
        self.update_observers();
    }

    /// Logs `words` in place of the running command. Call it after the change, and only if there
    /// was one; several calls log several commands. Words that cost something to make can wait
    /// for `effects.is_enabled()`.
    #[inline(always)]
    pub fn log_as(&mut self, words: &[&[u8]]) {
        if self.effects.is_enabled && !self.effects.is_muted {
            // Keys that expired on the way are deleted first.
            self.settle();
            self.effects.is_replaced = true;
            self.effects.append(self.db.selected(), words);
        }
    }
}
