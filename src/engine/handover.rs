//! Handing a client's connection to another part of the server, as when it becomes a replica.

use super::{ClientKey, Engine, Mode};
use crate::net::transport::Transport;

/// Gets the transport, which tokio watches on the engine's thread, and the input that was not run.
pub type Heir = Box<dyn FnOnce(&mut Engine, Transport, Vec<u8>)>;

impl Engine {
    /// The client runs no more commands. Once its output has left, `heir` gets its connection, and
    /// from then on must heed `Mode::KILLED` and call `disconnect`. If the connection ends first,
    /// the client is disconnected as usual and `heir` is dropped.
    pub fn detach(&mut self, key: ClientKey, heir: Heir) {
        self.clients[key].mode |= Mode::DETACHED;
        self.clients[key].heir = Some(heir);
        self.clients.wake(key);
    }
}
