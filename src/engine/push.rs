//! Output that a client did not ask for: messages, invalidations and MONITOR's lines.

use std::mem;

use super::{ClientKey, Engine, Mode};
use crate::resp::{Protocol, Reply};

const LARGEST_KEPT: usize = 64 << 10;

/// What is sent, encoded once for all who get it.
#[derive(Default)]
pub(super) struct Push {
    frame: Reply,
    recipients: Vec<ClientKey>,
}

impl Push {
    pub(super) fn add_recipients(&mut self, clients: impl IntoIterator<Item = ClientKey>) {
        self.recipients.extend(clients);
    }
}

impl Engine {
    /// Sends what `write` writes to the recipients added to `self.push`, and returns how many they
    /// were. It writes RESP3: the first byte of a push is changed for those who speak RESP2.
    pub(super) fn fan_out(&mut self, write: impl FnOnce(&mut Reply)) -> usize {
        let count = self.push.recipients.len();
        if count == 0 {
            return 0;
        }
        let mut push = mem::take(&mut self.push);
        push.frame.protocol = Protocol::Resp3;
        write(&mut push.frame);
        for key in push.recipients.drain(..) {
            self.push_to(key, |output| {
                let start = output.buffer.len();
                output.raw(&push.frame.buffer);
                if !output.is_resp3() && output.buffer[start] == b'>' {
                    output.buffer[start] = b'*';
                }
            });
        }
        push.frame.buffer.clear();
        push.frame.buffer.shrink_to(LARGEST_KEPT);
        self.push = push;
        count
    }

    /// Adds to a client's output. If its command is running, this follows that command's reply.
    #[inline]
    pub(super) fn push_to(&mut self, key: ClientKey, write: impl FnOnce(&mut Reply)) {
        if self.clients[key].mode.intersects(Mode::KILLED | Mode::CLOSING) {
            return;
        }
        self.clients.lend_buffer(key);
        let client = &mut self.clients[key];
        write(&mut client.reply);
        client.mode |= Mode::PUSHED;
        self.clients.wake_soon(key);
        self.enforce_output_limit(key);
        self.recount(key);
    }

    /// Writes a push as the running command's reply. CLIENT REPLY does not silence it.
    pub fn reply_with_push(&mut self, write: impl FnOnce(&mut Reply)) {
        if self.client().mode.intersects(Mode::QUIET) {
            self.push_to(self.current, write);
        } else {
            write(&mut self.reply);
        }
    }

    /// Puts what was pushed to the running client after the replies that it has so far.
    #[inline(never)]
    pub(super) fn take_in_pushes(&mut self) {
        let client = &mut self.clients[self.current];
        client.mode -= Mode::PUSHED;
        self.reply.buffer.append(&mut client.reply.buffer);
    }

    /// Changes the running client's protocol, for its replies and for what is pushed to it.
    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.reply.protocol = protocol;
        self.client_mut().reply.protocol = protocol;
    }
}
