//! Holding commands back: all or all writes for CLIENT PAUSE, during which no key is deleted for its
//! deadline, and single ones that are stalled until something has happened.

use std::collections::VecDeque;

use super::client_memory::{Holding, cost_of_words};
use super::{Args, ClientKey, CommandId, Engine, Flags, Mode};
use crate::base::clock::Millis;

/// Which commands wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PauseScope {
    Writes,
    All,
}

struct Held {
    client: ClientKey,
    command: CommandId,
    words: Vec<Box<[u8]>>,
}

#[derive(Default)]
pub(super) struct Pause {
    /// What waits, and until when.
    pub(super) terms: Option<(PauseScope, Millis)>,
    /// In order of arrival.
    held: VecDeque<Held>,
    stalled: VecDeque<Held>,
}

impl Engine {
    /// Starts a pause. If there is one already, the wider scope and the later end hold.
    pub fn pause(&mut self, scope: PauseScope, until: Millis) {
        let terms = self.pause.terms.filter(|&(_, end)| end > self.db.now());
        let (old_scope, old_until) = terms.unwrap_or((scope, until));
        self.pause.terms = Some((scope.max(old_scope), until.max(old_until)));
        self.update_observers();
    }

    /// Ends the pause. What it held runs in the next slice of upkeep.
    pub fn unpause(&mut self) {
        self.pause.terms = None;
        self.update_observers();
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pause.terms.is_some() || self.routing.as_ref().is_some_and(|it| it.is_frozen)
    }

    /// What waits, and until when.
    pub fn pause_terms(&self) -> Option<(PauseScope, Millis)> {
        self.pause.terms
    }

    pub fn paused_clients(&self) -> usize {
        self.pause.held.len() + self.pause.stalled.len()
    }

    /// Keeps an admitted command for later if the pause covers it. Its client counts as blocked.
    #[cold]
    pub(super) fn hold(&mut self, command: CommandId, words: &[&[u8]]) -> bool {
        let Some((scope, until)) = self.pause.terms else { return false };
        if until <= self.db.now()
            || scope == PauseScope::Writes && !self.may_write(command, words)
            || self.table[command].command.name == "cluster|peer"
        {
            return false;
        }
        let held = self.set_aside(command, words);
        self.pause.held.extend(held);
        true
    }

    /// Keeps a command until `release_stalled`.
    pub(super) fn stall(&mut self, command: CommandId, words: &[&[u8]]) {
        let stalled = self.set_aside(command, words);
        self.pause.stalled.extend(stalled);
    }

    /// As `stall`, for the running command. False if it cannot wait.
    pub fn run_again_later(&mut self, args: &Args) -> bool {
        if !self.is_nested() {
            self.stats.commands[args.id].calls -= 1;
            self.stall(args.id, args.words());
        }
        !self.is_nested()
    }

    /// Has the stalled commands judged anew, in the next slice of upkeep.
    pub fn release_stalled(&mut self) {
        self.pause.held.append(&mut self.pause.stalled);
    }

    /// Whether commands have been released, and have yet to run.
    pub fn has_released_commands(&self) -> bool {
        self.pause_end() == 0
    }

    /// `None` if the client has been closed for the memory that it would take.
    fn set_aside(&mut self, command: CommandId, words: &[&[u8]]) -> Option<Held> {
        self.bill(Holding::Command, cost_of_words(words)).then(|| {
            self.client_mut().mode |= Mode::BLOCKED;
            let words = words.iter().map(|&word| word.into()).collect();
            Held { client: self.current, command, words }
        })
    }

    fn may_write(&mut self, id: CommandId, words: &[&[u8]]) -> bool {
        let flags = self.table[id].flags;
        if flags.contains(Flags::RUNS_QUEUE) {
            return self.any_queued(Self::may_write);
        }
        flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
            && (self.declares_writes)(self, id, words) != Some(false)
    }

    pub(super) fn forget_held(&mut self, client: ClientKey) {
        self.pause.held.retain(|held| held.client != client);
        self.pause.stalled.retain(|held| held.client != client);
    }

    /// When `release_held` next has something to do.
    #[inline]
    pub(super) fn pause_end(&self) -> Millis {
        match self.pause.terms {
            Some((_, until)) => until,
            None if self.pause.held.is_empty() => Millis::MAX,
            None => 0,
        }
    }

    pub(super) fn release_held(&mut self) {
        if self.pause_end() > self.db.now() {
            return;
        }
        self.unpause();
        // One at a time, because the others may disconnect during a long script.
        for _ in 0..self.pause.held.len() {
            let Some(Held { client, command, words }) = self.pause.held.pop_front() else { return };
            let words: Vec<&[u8]> = words.iter().map(AsRef::as_ref).collect();
            self.clients[client].mode -= Mode::BLOCKED;
            self.clients[client].refund_all(Holding::Command);
            // It was counted when it arrived.
            self.clients[client].commands -= 1;
            if !self.clients[client].mode.intersects(Mode::STOPPED) && !self.is_shutting_down {
                let len = words.iter().map(|word| word.len()).sum();
                self.as_client(client, |engine| engine.run_alone(Some(command), &words, len));
            }
        }
    }
}
