//! WAIT and WAITAOF: clients that wait for their writes to reach the disk or replicas.

use super::{Args, ClientKey, Engine, Wait};
use crate::base::clock::Millis;
use crate::resp::Reply;
use crate::types::Kind;

/// Where a client's writes are known to be, and where it wants them.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Whether they are on this server's disk. `None` for WAIT, which does not ask.
    pub is_synced: Option<bool>,
    pub wants_sync: bool,
    pub replicas: usize,
    pub wanted_replicas: usize,
}

impl Tally {
    fn is_enough(self) -> bool {
        self.replicas >= self.wanted_replicas && (!self.wants_sync || self.is_synced == Some(true))
    }

    pub(super) fn reply(self, reply: &mut Reply) {
        if let Some(is_synced) = self.is_synced {
            reply.array(2);
            reply.flag(is_synced);
        }
        reply.count(self.replicas);
    }
}

impl Engine {
    /// Replies with the tally once it is enough or the time is up: at once, if the command cannot
    /// wait. If it does wait, this gives its ticket.
    pub fn await_tally(
        &mut self,
        args: &Args,
        deadline: Option<Millis>,
        tally: Tally,
    ) -> Option<u64> {
        let wait = Wait { keys: &[], kind: Kind::String, any_change: false, deadline, words: &[] };
        if tally.is_enough() || !self.block(args, wait) {
            tally.reply(&mut self.reply);
            return None;
        }
        self.client_mut().parked.as_mut()?.tally = Some(tally);
        self.wait_ticket(self.current)
    }

    /// Changes the tally of a client that waits, and ends its wait if that is enough.
    pub fn update_tally(&mut self, client: ClientKey, update: impl FnOnce(&mut Tally)) {
        let parked = self.clients[client].parked.as_mut();
        let Some(tally) = parked.and_then(|parked| parked.tally.as_mut()) else { return };
        update(tally);
        if tally.is_enough() {
            self.unblock(client, None);
        }
    }
}
