//! Whether a command runs now, waits, or is refused. Only a command that is out of the usual in
//! some way comes through here.

use super::acl::Context;
use super::{CommandId, Engine, Flags, Mode};
use crate::resp::{Error, Result};

impl Engine {
    /// For what only a single server can do.
    pub fn refuse_in_cluster(&self, refusal: &str) -> Result<()> {
        if self.config.cluster_enabled { Err(Error::new(refusal)) } else { Ok(()) }
    }

    /// True if the command is to run now. Otherwise it has been refused, held or queued.
    #[inline(never)]
    pub(super) fn admit(&mut self, id: CommandId, words: &[&[u8]]) -> bool {
        match self.check(id, words) {
            Ok(false) => false,
            Ok(true) => {
                !(self.pause.terms.is_some() && self.hold(id, words) || self.enqueue(id, words))
            }
            Err(mut error) => {
                self.client_mut().doom_transaction();
                if self.table[id].flags.contains(Flags::RUNS_QUEUE) {
                    error = self.abort_transaction(&error);
                }
                self.end_caching();
                self.refuse(id, &error);
                false
            }
        }
    }

    /// False if the router has dealt with it. The order of these checks decides which error a
    /// client sees.
    #[inline]
    fn check(&mut self, id: CommandId, words: &[&[u8]]) -> Result<bool> {
        let (command, flags, mode) =
            (self.table[id].command, self.table[id].flags, self.client().mode);
        if mode.contains(Mode::SURPLUS) && command.name != "cluster|peer" {
            return Err(self.turn_away_surplus());
        }
        if !command.accepts(words.len()) {
            return Err(Error::arity(command.name));
        }
        if self.needs_password(self.current) && !flags.contains(Flags::NO_AUTH) {
            return Err(Error::NoAuth);
        }
        if mode.contains(Mode::MULTI) && flags.contains(Flags::NO_MULTI) {
            return Err(Error::new("Command not allowed inside a transaction"));
        }
        self.authorize(id, words, Context::Request)?;
        if self.routing.is_some() && !self.route(id, words)? {
            return Ok(false);
        }
        let needs_memory = flags.contains(Flags::DENYOOM)
            || flags.contains(Flags::RUNS_QUEUE) && self.client().queue_needs_memory();
        if self.budget.is_near_limit {
            self.make_room(if needs_memory {
                words.iter().map(|word| word.len()).sum()
            } else {
                0
            });
            // A cache hears of an eviction before the reply, unless that reply may be dropped.
            if self.client().mode & (Mode::PUSHED | Mode::QUIET) == Mode::PUSHED
                && command.name != "client|reply"
            {
                self.take_in_pushes();
            }
        }
        if needs_memory && self.is_out_of_memory() {
            return Err(Error::OutOfMemory);
        }
        let runs_queue = flags.contains(Flags::RUNS_QUEUE);
        if (flags.contains(Flags::WRITE) || runs_queue)
            && let Some(error) = self.why_no_writes()
            && (!runs_queue || self.has_queued(|flags| flags.contains(Flags::WRITE)))
        {
            return Err(error);
        }
        if self.is_only_listening() && !flags.contains(Flags::WHILE_SUBSCRIBED) {
            return Err(Error::new(format!(
                "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
                 are allowed in this context",
                command.name
            )));
        }
        let needs_link = |flags: Flags| !flags.contains(Flags::STALE);
        if self.is_stale() && (needs_link(flags) || runs_queue && self.has_queued(needs_link)) {
            return Err(Self::stale_refusal());
        }
        if self.is_loading && !self.runs_while_loading(flags) {
            return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
        }
        if let Some(error) = self.busy.as_ref().filter(|_| !flags.contains(Flags::ALLOW_BUSY)) {
            return Err(error.clone());
        }
        if mode.contains(Mode::MONITOR)
            && flags.intersects(Flags::READONLY | Flags::WRITE | Flags::MAY_REPLICATE)
        {
            return Err(Error::new("Replica can't interact with the keyspace"));
        }
        Ok(true)
    }
}
