//! The clients that wait for replicas to confirm their writes.

use super::node::Node;
use super::replica::Replica;
use crate::engine::{ClientKey, Engine};

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";

pub struct Wait {
    client: ClientKey,
    ticket: u64,
    pub offset: u64,
    needs_disk: bool,
}

impl Wait {
    pub fn is_waiting(&self, engine: &Engine) -> bool {
        engine.wait_ticket(self.client) == Some(self.ticket)
    }
}

impl Replica {
    /// See [`Node::may_announce`].
    pub fn is_announced(&self, engine: &Engine) -> bool {
        let since = self.first_confirmed_at.unwrap_or_else(|| Node::now(engine));
        Node::may_announce(engine, self.wishes.node_id.as_ref(), since)
    }
}

fn count(engine: &Engine, replicas: &[Replica], offset: u64, needs_disk: bool) -> usize {
    let confirmed = |replica: &Replica| if needs_disk { replica.synced } else { replica.applied };
    replicas.iter().filter(|it| confirmed(it) >= Some(offset) && it.is_announced(engine)).count()
}

impl Node {
    /// How many replicas have confirmed every write so far.
    pub fn confirmations(&self, engine: &Engine, needs_disk: bool) -> usize {
        count(engine, &self.replicas, engine.effects.stream_target(), needs_disk)
    }

    /// For the running client, which has been parked with a tally.
    pub fn add_wait(&mut self, engine: &Engine, ticket: u64, needs_disk: bool) {
        let (client, offset) = (engine.client_key(), engine.effects.stream_target());
        self.waits.push(Wait { client, ticket, offset, needs_disk });
        self.wants_confirmations = true;
    }

    pub fn update_waits(&mut self, engine: &mut Engine) {
        self.waits.retain(|wait| wait.is_waiting(engine));
        for wait in &self.waits {
            let confirmed = count(engine, &self.replicas, wait.offset, wait.needs_disk);
            engine.update_tally(wait.client, |tally| tally.replicas = confirmed);
        }
    }

    /// Asks once for all the waits of a turn. No effect may be pending.
    pub fn ask_for_confirmations(&mut self, engine: &mut Engine) {
        if std::mem::take(&mut self.wants_confirmations)
            && !(engine.is_replica() || self.replicas.is_empty())
            && let Some(backlog) = &mut engine.effects.backlog
        {
            backlog.append(GETACK);
        }
    }
}
