//! Commands that wait for a key. A blocked command is parked state, and is simply run again when
//! one of its keys changes, longest waiter first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ahash::HashMap;

use super::acl::Context;
use super::client_memory::{Holding, cost_of_name, cost_of_words};
use super::{Args, ClientKey, CommandId, Engine, Mode, Tally};
use crate::base::clock::Millis;
use crate::base::long_double::LongDouble;
use crate::keyspace::Key;
use crate::resp::{Error, Result};
use crate::types::Kind;

/// How soon a woken command is tried again, while its slot is held up.
const ROUTING_PAUSE: Millis = 5;

/// What a command waits for.
pub struct Wait<'a> {
    pub keys: &'a [&'a [u8]],
    /// It runs again when one of the keys changes and is of this kind.
    pub kind: Kind,
    /// It also runs again when the key is deleted or becomes another kind.
    pub any_change: bool,
    /// When it gives up and replies with a null array.
    pub deadline: Option<Millis>,
    /// The words to run again: those of the command, or an equivalent.
    pub words: &'a [&'a [u8]],
}

pub(super) struct Parked {
    command: CommandId,
    words: Vec<Box<[u8]>>,
    keys: Vec<Box<[u8]>>,
    database: usize,
    kind: Kind,
    any_change: bool,
    deadline: Option<Millis>,
    ticket: u64,
    /// What WAIT or WAITAOF replies when its time is up.
    pub(super) tally: Option<Tally>,
}

#[derive(Default)]
struct Waiters {
    by_ticket: BTreeMap<u64, ClientKey>,
    for_any_change: usize,
    is_ready: bool,
    /// When they run again even if the key has not changed.
    alarm: Option<Millis>,
}

#[derive(Default)]
pub(super) struct Blocking {
    waiters: BTreeMap<usize, HashMap<Box<[u8]>, Waiters>>,
    ready: VecDeque<(usize, Box<[u8]>)>,
    deadlines: BTreeSet<(Millis, ClientKey)>,
    alarms: BTreeSet<(Millis, usize, Box<[u8]>)>,
    parked: usize,
    last_ticket: u64,
    /// Set while a parked command runs again, and cleared if it still has to wait.
    is_served: bool,
}

impl Blocking {
    fn waiters(&mut self, database: usize, key: &[u8]) -> Option<&mut Waiters> {
        self.waiters.get_mut(&database)?.get_mut(key)
    }

    pub(super) fn key_changed(&mut self, database: usize, key: &[u8]) {
        if self
            .waiters(database, key)
            .is_some_and(|waiters| !std::mem::replace(&mut waiters.is_ready, true))
        {
            self.ready.push_back((database, key.into()));
        }
    }

    pub(super) fn database_changed(&mut self, database: usize) {
        let keys: Vec<_> =
            self.waiters.get(&database).into_iter().flat_map(|keys| keys.keys().cloned()).collect();
        keys.iter().for_each(|key| self.key_changed(database, key));
    }
}

impl Engine {
    /// The deadline for a timeout in seconds, as the blocking pops take it. Zero is none.
    pub fn deadline_in_seconds(&self, timeout: &[u8]) -> Result<Option<Millis>> {
        let seconds = LongDouble::parse(timeout)
            .ok_or_else(|| Error::new("timeout is not a float or out of range"))?;
        self.deadline_in(
            seconds.to_milliseconds().ok_or_else(|| Error::new("timeout is out of range"))?,
        )
    }

    /// The deadline for a timeout in milliseconds. Zero is none.
    pub fn deadline_in(&self, timeout: Millis) -> Result<Option<Millis>> {
        match timeout {
            ..0 => Err(Error::new("timeout is negative")),
            0 => Ok(None),
            _ => self
                .db
                .now()
                .checked_add(timeout)
                .map(Some)
                .ok_or_else(|| Error::new("timeout is out of range")),
        }
    }

    /// Parks the running command, which must not have replied. Inside a script or transaction it
    /// cannot wait: this returns false, and the handler replies as if it had timed out.
    #[must_use]
    pub fn block(&mut self, args: &Args, wait: Wait) -> bool {
        if self.is_nested() {
            return false;
        }
        // It counts once, when it ends.
        self.stats.commands[args.id].calls -= 1;
        if std::mem::take(&mut self.blocking.is_served) {
            return true;
        }
        let key_bytes: usize = wait.keys.iter().map(|key| key.len() + cost_of_name(key)).sum();
        if !self.bill(Holding::Command, key_bytes + cost_of_words(wait.words)) {
            return true;
        }
        let blocking = &mut self.blocking;
        blocking.last_ticket += 1;
        blocking.parked += 1;
        let (ticket, database) = (blocking.last_ticket, self.db.selected());
        let mut keys = Vec::new();
        for &key in wait.keys {
            let waiters =
                blocking.waiters.entry(database).or_default().entry(key.into()).or_default();
            if waiters.by_ticket.insert(ticket, self.current).is_none() {
                waiters.for_any_change += usize::from(wait.any_change);
                keys.push(key.into());
            }
        }
        blocking.deadlines.extend(wait.deadline.map(|deadline| (deadline, self.current)));
        let Wait { kind, any_change, deadline, .. } = wait;
        let words = wait.words.iter().map(|&word| word.into()).collect();
        let client = self.client_mut();
        client.mode |= Mode::BLOCKED;
        // It may run again before its batch ends, which is when a SELECT would be recorded.
        client.database = database;
        client.parked = Some(Box::new(Parked {
            command: args.id,
            words,
            keys,
            database,
            kind,
            any_change,
            deadline,
            ticket,
            tally: None,
        }));
        self.update_observers();
        true
    }

    /// Has the commands that wait for `key` run again by `time`, even if it has not changed.
    pub fn wake_waiters_at(&mut self, key: &[u8], time: Millis) {
        let (blocking, database) = (&mut self.blocking, self.db.selected());
        let Some(waiters) = blocking.waiters(database, key) else { return };
        if waiters.alarm.is_none_or(|alarm| time < alarm) {
            if let Some(later) = waiters.alarm.replace(time) {
                blocking.alarms.remove(&(later, database, key.into()));
            }
            blocking.alarms.insert((time, database, key.into()));
        }
    }

    /// A number that tells a client's present wait from every other wait.
    pub fn wait_ticket(&self, client: ClientKey) -> Option<u64> {
        Some(self.clients.get(client)?.parked.as_ref()?.ticket)
    }

    pub(super) fn unpark(&mut self, client: ClientKey) -> Option<Box<Parked>> {
        let parked = self.clients[client].parked.take()?;
        self.clients[client].refund_all(Holding::Command);
        self.clients[client].mode -= Mode::BLOCKED | Mode::ASKING;
        let blocking = &mut self.blocking;
        blocking.parked -= 1;
        if let Some(deadline) = parked.deadline {
            blocking.deadlines.remove(&(deadline, client));
        }
        let keys = blocking.waiters.entry(parked.database).or_default();
        for key in &parked.keys {
            let waiters = keys.get_mut(key).expect("a parked client waits for each of its keys");
            waiters.by_ticket.remove(&parked.ticket);
            waiters.for_any_change -= usize::from(parked.any_change);
            if waiters.by_ticket.is_empty() {
                if let Some(alarm) = waiters.alarm {
                    blocking.alarms.remove(&(alarm, parked.database, key.clone()));
                }
                keys.remove(key);
            }
        }
        self.update_observers();
        Some(parked)
    }

    /// Ends a client's wait with `error`, or as if it had timed out. False if it was not blocked.
    pub fn unblock(&mut self, client: ClientKey, error: Option<Error>) -> bool {
        self.end_wait(client, error.map(Err))
    }

    /// The clients that wait for keys or for replicas, each with the first of its keys.
    pub fn waiters(&self) -> Vec<(ClientKey, Option<Box<[u8]>>)> {
        let parked = self.clients.iter().filter_map(|(key, it)| Some((key, it.parked.as_ref()?)));
        let waiters =
            parked.filter(|(_, parked)| !parked.keys.is_empty() || parked.tally.is_some());
        waiters.map(|(client, parked)| (client, parked.keys.first().cloned())).collect()
    }

    /// `outcome` is a status or an error. With none, the time is up.
    pub(super) fn end_wait(&mut self, client: ClientKey, outcome: Option<Result<String>>) -> bool {
        let Some(Parked { command, tally, .. }) = self.unpark(client).map(|parked| *parked) else {
            return false;
        };
        self.stats.commands[command].calls += 1;
        self.stats.commands[command].failed += u64::from(matches!(outcome, Some(Err(_))));
        self.as_client(client, |engine| {
            let start = engine.reply.mark();
            match (outcome, tally) {
                (Some(Ok(status)), _) => engine.reply.status(status),
                (Some(Err(error)), _) => engine.reply_error(&error),
                (None, Some(tally)) => tally.reply(&mut engine.reply),
                (None, None) => engine.reply.null_array(),
            }
            engine.drop_unwanted_reply(start);
        });
        true
    }

    pub fn blocked_clients(&self) -> usize {
        self.blocking.parked
    }

    pub fn blocked_clients_with_deadline(&self) -> usize {
        self.blocking.deadlines.len()
    }

    /// How many keys clients wait for, and for how many of those any change will do.
    pub fn awaited_keys(&self) -> (usize, usize) {
        let waiters = || self.blocking.waiters.values().flat_map(HashMap::values);
        (waiters().count(), waiters().filter(|waiters| waiters.for_any_change > 0).count())
    }

    /// When the first blocked client's time is up, or the first alarm is due.
    pub(super) fn next_timeout(&self) -> Option<Millis> {
        let timeout =
            self.blocking.deadlines.first().map(|&(deadline, _)| deadline.saturating_add(1));
        timeout.into_iter().chain(self.blocking.alarms.first().map(|alarm| alarm.0)).min()
    }

    pub(super) fn time_out_blocked(&mut self) {
        while self.blocking.alarms.first().is_some_and(|alarm| alarm.0 <= self.db.now())
            && let Some((_, database, key)) = self.blocking.alarms.pop_first()
        {
            self.blocking.waiters(database, &key).expect("an alarm has waiters").alarm = None;
            self.blocking.key_changed(database, &key);
            self.serve_blocked();
        }
        while let Some(&(deadline, client)) = self.blocking.deadlines.first()
            && deadline < self.db.now()
        {
            self.unblock(client, None);
        }
    }

    #[inline]
    pub(super) fn serve_blocked(&mut self) {
        while let Some((database, key)) = self.blocking.ready.pop_front() {
            self.serve_waiters(database, &key);
        }
    }

    #[inline(never)]
    fn serve_waiters(&mut self, database: usize, key: &[u8]) {
        if let Some(waiters) = self.blocking.waiters(database, key) {
            waiters.is_ready = false;
        }
        let mut next_ticket = 0;
        while let Some(waiters) = self.blocking.waiters(database, key)
            && let Some((&ticket, &client)) = waiters.by_ticket.range(next_ticket..).next()
        {
            next_ticket = ticket + 1;
            let kind = self
                .db
                .within(database, |db| db.peek_any(Key::new(key)).map(|stored| stored.kind()));
            if kind.is_none() && waiters.for_any_change == 0 {
                return;
            }
            let waiter = &self.clients[client];
            let parked = waiter.parked.as_ref().expect("a waiter is parked");
            if (parked.any_change || kind == Some(parked.kind))
                && !waiter.mode.contains(Mode::KILLED)
            {
                self.run_again(client, key);
            }
        }
    }

    fn run_again(&mut self, client: ClientKey, key: &[u8]) {
        let parked = self.clients[client].parked.take().expect("a waiter is parked");
        let words: Vec<&[u8]> = parked.words.iter().map(AsRef::as_ref).collect();
        self.blocking.is_served = true;
        self.as_client(client, |engine| {
            let start = engine.reply.mark();
            let authorized = engine.authorize(parked.command, &words, Context::Request);
            match authorized.and_then(|()| engine.ask_router(parked.command, &words)) {
                Ok(true) => {}
                Ok(false) => {
                    engine.blocking.is_served = false;
                    return engine.wake_waiters_at(key, engine.db.now() + ROUTING_PAUSE);
                }
                Err(error) => {
                    engine.refuse(parked.command, &error);
                    return engine.drop_unwanted_reply(start);
                }
            }
            engine.call(parked.command, &words, None);
            if engine.blocking.is_served {
                engine.remember_reads(parked.command, &words);
                engine.time_command(parked.command, &words, usize::MAX);
                engine.drop_unwanted_reply(start);
            }
        });
        self.effects.end_unit();
        self.clients[client].parked = Some(parked);
        if std::mem::take(&mut self.blocking.is_served) {
            self.unpark(client);
        }
    }
}
