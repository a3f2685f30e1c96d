//! Commands whose outcome another thread works out, while their clients wait.

use super::{Args, ClientKey, Engine, Wait};
use crate::resp::Result;
use crate::types::Kind;

#[derive(Clone, Copy)]
pub struct Ticket {
    client: ClientKey,
    number: u64,
}

impl Engine {
    /// Parks the running command until `conclude`. `None` if it cannot wait.
    pub fn defer(&mut self, args: &Args) -> Option<Ticket> {
        let wait =
            Wait { keys: &[], kind: Kind::String, any_change: false, deadline: None, words: &[] };
        let number = self.block(args, wait).then(|| self.wait_ticket(self.current))??;
        Some(Ticket { client: self.current, number })
    }

    /// Replies with a status or an error, unless the client has stopped waiting.
    pub fn conclude(&mut self, ticket: Ticket, outcome: Result<String>) {
        if self.wait_ticket(ticket.client) == Some(ticket.number) {
            self.end_wait(ticket.client, Some(outcome));
        }
    }
}
