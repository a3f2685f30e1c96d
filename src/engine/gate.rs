//! The reply gate: output leaves only once the effects that were logged before it are safe.
//!
//! Whoever keeps the log says how far it is safe. Each time the server is about to send, a client's
//! new output is either cleared or tied to the log's offset at that moment. Commands go on running
//! meanwhile, so the next group of writes forms while one is being synced.

use std::collections::VecDeque;

use super::{Client, ClientKey, Engine, Mode};
use crate::resp::Error;

/// Places in all that a client has ever been sent.
#[derive(Default)]
pub(super) struct Clearance {
    /// What lies before this may leave.
    cleared: u64,
    /// What lies between `cleared` and this is held.
    judged: u64,
}

struct Hold {
    offset: u64,
    client: ClientKey,
    id: u64,
    end: u64,
}

pub(super) struct Gate {
    safe_offset: u64,
    /// In order of offset.
    holds: VecDeque<Hold>,
}

impl Default for Gate {
    fn default() -> Self {
        Self { safe_offset: u64::MAX, holds: VecDeque::new() }
    }
}

impl Client {
    #[inline]
    fn output_end(&self) -> u64 {
        self.bytes_out + self.unsent_len() as u64
    }

    /// How much of the unsent output may leave now.
    #[inline]
    pub fn sendable(&self) -> usize {
        self.unsent_len().min(self.clearance.cleared.saturating_sub(self.bytes_out) as usize)
    }
}

impl Engine {
    /// The next client that was woken, with its new output cleared or held.
    #[inline]
    pub fn next_to_attend(&mut self) -> Option<ClientKey> {
        let key = self.clients.next_woken()?;
        let client = &mut self.clients[key];
        let end = client.output_end();
        let offset = self.effects.offset();
        // The output of a long script's client is not with it until the script ends.
        if end > client.clearance.judged && key != self.current {
            client.clearance.judged = end;
            if offset <= self.gate.safe_offset {
                client.clearance.cleared = end;
            } else {
                self.gate.holds.push_back(Hold { offset, client: key, id: client.id, end });
            }
        }
        Some(key)
    }

    /// Runs `serve` from inside a long script. The script's writes have no offset until it ends, so
    /// the output of the clients that it has pushed to is not judged meanwhile.
    pub(super) fn withholding_pushes(&mut self, serve: impl FnOnce(&mut Self)) {
        let mut withheld = Vec::new();
        if self.effects.has_open_unit() && !self.is_gate_open() {
            let clients = self.clients.iter().filter(|(_, client)| {
                client.mode.contains(Mode::PUSHED) && client.output_end() > client.clearance.judged
            });
            withheld.extend(clients.map(|(key, client)| (key, client.id, client.clearance.judged)));
        }
        withheld.iter().for_each(|&(key, ..)| self.clients[key].clearance.judged = u64::MAX);
        serve(self);
        for (key, id, judged) in withheld {
            if self.is_still_connected(key, id) {
                let client = &mut self.clients[key];
                client.clearance.judged = judged;
                // A command of its own has cleared the mark, which the next call needs.
                client.mode |= Mode::PUSHED;
                self.clients.wake(key);
            }
        }
    }

    /// Lets out the output that depends on no effect past `offset`, and holds all other.
    #[inline]
    pub fn open_gate_to(&mut self, offset: u64) {
        self.gate.safe_offset = offset;
        while let Some(hold) = self.gate.holds.pop_front_if(|hold| hold.offset <= offset) {
            if self.is_still_connected(hold.client, hold.id) {
                self.clients[hold.client].clearance.cleared = hold.end;
                self.clients.wake(hold.client);
            }
        }
    }

    /// Whether the gate holds nothing, whatever is logged.
    pub fn is_gate_open(&self) -> bool {
        self.gate.safe_offset == u64::MAX
    }

    /// Whether some client's command is under way, so that its output is not with it.
    pub fn is_inside_command(&self) -> bool {
        self.current != ClientKey::NONE
    }

    /// Gives up on the output that waits, as its effects cannot be made safe. Each of its clients
    /// gets `error` in its place and is disconnected, because its requests did run. The gate is left
    /// open. No command may be under way.
    pub fn withdraw_held_output(&mut self, error: &Error) {
        // Output that has not been judged depends on the same effects.
        self.clients.end_turn();
        // The second call ends any gathering.
        self.clients.end_turn();
        let woken = Vec::from_iter(std::iter::from_fn(|| self.next_to_attend()));
        woken.into_iter().for_each(|key| self.clients.wake(key));
        while let Some(hold) = self.gate.holds.pop_front() {
            if !self.is_still_connected(hold.client, hold.id) {
                continue;
            }
            self.unpark(hold.client);
            let client = &mut self.clients[hold.client];
            client.truncate_output(client.sendable());
            client.reply.error(error);
            client.clearance.judged = client.clearance.cleared;
            client.mode |= Mode::CLOSING;
            self.clients.wake(hold.client);
        }
        self.open_gate_to(u64::MAX);
    }

    fn is_still_connected(&self, key: ClientKey, id: u64) -> bool {
        self.clients.get(key).is_some_and(|client| client.id == id)
    }
}
