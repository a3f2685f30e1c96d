//! In a cluster, whether a command is this node's to run. The usual case is settled here, by one
//! bit for its slot. Every other goes to the router, which a layer above supplies.

use std::rc::Rc;

use super::{CommandId, Engine, Flags, Mode, Row};
use crate::base::slot::{Slot, slot_of, tag_of};
use crate::base::slot_set::SlotSet;
use crate::resp::{Error, Result};

pub trait Router {
    /// False if the command is to wait, and then be judged again.
    fn route(&self, engine: &mut Engine, id: CommandId, words: &[&[u8]]) -> Result<bool>;

    /// For a command that a script calls, which can neither wait nor be sent elsewhere.
    fn allow_in_script(&self, engine: &mut Engine, id: CommandId, words: &[&[u8]]) -> Result<()>;
}

/// Call [`Engine::update_observers`] after setting it, or changing `is_frozen`.
pub struct Routing {
    pub router: Rc<dyn Router>,
    /// The slots that this node serves with no condition, and until when on the steady scale.
    pub open: SlotSet,
    pub open_until: u64,
    /// While another node takes over, keys neither expire nor are evicted.
    pub is_frozen: bool,
}

/// Which keys a script may still use.
#[derive(Clone, Copy)]
pub enum ScriptScope {
    AnySlot,
    /// That of the first key.
    OneSlot(Option<Slot>),
}

/// How many slots some keys lie in.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Spread {
    #[default]
    None,
    One(Slot),
    Several,
}

impl Spread {
    #[inline(never)]
    pub fn with_keys(self, row: &Row, words: &[&[u8]]) -> Self {
        let with = |spread, key| match (spread, Self::One(slot_of(key))) {
            (Self::None, one) => one,
            (spread, one) if spread == one => one,
            _ => Self::Several,
        };
        if let Some(key) = row.sole_key.and_then(|index| words.get(index)) {
            return with(self, key);
        }
        // Keys that are used together share a tag, so one checksum serves them all.
        let (mut spread, mut last) = (self, None);
        row.keys(words).map(|key| tag_of(key).unwrap_or(key)).for_each(|hashed| {
            if last.replace(hashed) != Some(hashed) {
                spread = with(spread, hashed);
            }
        });
        spread
    }
}

impl Engine {
    #[inline(never)]
    pub(super) fn is_usual_in_cluster(&self, id: CommandId, words: &[&[u8]]) -> bool {
        self.is_only_routed && self.is_at_home(id, words)
    }

    /// Whether a command is sure to be this node's.
    #[inline(always)]
    pub(super) fn is_at_home(&self, id: CommandId, words: &[&[u8]]) -> bool {
        let (Some(routing), row) = (&self.routing, &self.table[id]) else { return true };
        self.started_nanos() < routing.open_until
            && match row.sole_key {
                Some(at) => words.get(at).is_some_and(|key| routing.open.contains(slot_of(key))),
                None => self.are_all_at_home(routing, id, words),
            }
    }

    #[inline(never)]
    fn are_all_at_home(&self, routing: &Routing, id: CommandId, words: &[&[u8]]) -> bool {
        let spread = match &self.client().queue {
            Some(queue) if self.table[id].flags.contains(Flags::RUNS_QUEUE) => queue.slots,
            _ => Spread::None.with_keys(&self.table[id], words),
        };
        match spread {
            Spread::None => true,
            Spread::One(slot) => routing.open.contains(slot),
            Spread::Several => false,
        }
    }

    /// As [`Router::route`].
    pub(super) fn ask_router(&mut self, id: CommandId, words: &[&[u8]]) -> Result<bool> {
        // What another node sends may be out of date, whoever has the slot now.
        let is_clear = !self.client().mode.contains(Mode::PEER) && self.is_at_home(id, words);
        let Some(routing) = self.routing.as_ref().filter(|_| !is_clear) else { return Ok(true) };
        routing.router.clone().route(self, id, words)
    }

    /// False if the command has been stalled, or if a transaction has been refused.
    #[inline(never)]
    pub(super) fn route(&mut self, id: CommandId, words: &[&[u8]]) -> Result<bool> {
        match self.ask_router(id, words) {
            Ok(false) => self.stall(id, words),
            // Clients follow a redirection only if it is not wrapped in EXECABORT.
            Err(error) if self.table[id].flags.contains(Flags::RUNS_QUEUE) => {
                self.discard_transaction();
                self.refuse(id, &error);
            }
            outcome => return outcome,
        }
        Ok(false)
    }

    #[inline(never)]
    pub fn route_for_script(
        &mut self,
        id: CommandId,
        words: &[&[u8]],
        scope: &mut ScriptScope,
    ) -> Result<()> {
        if let Some(routing) = self.routing.as_ref().filter(|_| !self.is_at_home(id, words)) {
            routing.router.clone().allow_in_script(self, id, words)?;
        }
        if let ScriptScope::OneSlot(first) = scope
            && let Some(slot) = self.first_slot(id, words)
            && *first.get_or_insert(slot) != slot
        {
            return Err(Error::new(
                "Script attempted to access keys that do not hash to the same slot",
            ));
        }
        Ok(())
    }

    pub fn first_slot(&self, id: CommandId, words: &[&[u8]]) -> Option<Slot> {
        self.table[id].keys(words).next().map(slot_of)
    }

    /// ASKING holds for one command, or one transaction.
    #[cold]
    pub(super) fn end_asking(&mut self) {
        let client = &mut self.clients[self.current];
        let has_just_asked =
            client.last_command.is_some_and(|id| self.table[id].command.name == "asking");
        if !has_just_asked && !client.mode.intersects(Mode::MULTI | Mode::BLOCKED) {
            client.mode -= Mode::ASKING;
        }
    }
}
