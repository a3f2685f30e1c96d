//! Clients: their state, their unsent output, and whose turn it is.

use std::mem;
use std::rc::Rc;

use super::acl::User;
use super::blocking::Parked;
use super::client_memory::Account;
use super::gate::Clearance;
use super::transaction::Queue;
use super::{CommandId, Endpoints, Engine};
use crate::base::clock::Millis;
use crate::resp::{Error, Mark, Parser, Reply, Result};

/// Output buffers up to this size are lent out again, so an idle client holds none.
const LARGEST_POOLED: usize = 256 << 10;
const MOST_POOLED: usize = 16;
/// Pushed output that is worth a write of its own before the turn ends.
const WORTH_SENDING: usize = 32 << 10;
const CROWD: usize = 64;
const MOST_TURNS_GATHERED: u8 = 2;

/// A client's place among the clients. It is reused once the client has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientKey(pub usize);

impl ClientKey {
    pub(super) const NONE: Self = Self(usize::MAX);
}

bitflags::bitflags! {
    /// What is unusual about a client. With none set, its commands take the shortest path.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Mode: u32 {
        const UNAUTHENTICATED = 1;
        /// Its user lacks some right, so each of its commands is checked.
        const RESTRICTED = 1 << 1;
        const BLOCKED = 1 << 2;
        /// Its connection belongs to another part of the server, or soon will.
        const DETACHED = 1 << 3;
        /// Runs nothing more, and is disconnected once its output is sent.
        const CLOSING = 1 << 4;
        /// Is disconnected without its output.
        const KILLED = 1 << 5;
        const NO_TOUCH = 1 << 6;
        const NO_EVICT = 1 << 7;
        const REPLIES_OFF = 1 << 8;
        /// Drops the running command's reply.
        const SKIP_REPLY = 1 << 9;
        /// Drops the running command's reply and the next one's.
        const SKIP_NEXT_REPLY = 1 << 10;
        const MULTI = 1 << 11;
        /// A key that it watches has changed.
        const OVERTAKEN = 1 << 12;
        const SUBSCRIBED = 1 << 13;
        const TRACKING = 1 << 14;
        const MONITOR = 1 << 15;
        /// Output may be waiting to follow the running command's reply.
        const PUSHED = 1 << 16;
        /// It has asked for the replication stream.
        const REPLICA = 1 << 17;
        /// It stands for the link to this server's primary.
        const PRIMARY = 1 << 18;
        /// Its running batch is shown to the sampler's observer.
        const SAMPLED = 1 << 19;
        /// Its next command may use a slot that this node is importing.
        const ASKING = 1 << 20;
        /// It will read from a replica in a cluster.
        const READONLY = 1 << 21;
        /// It is another node of the cluster.
        const PEER = 1 << 22;
        /// It came when `maxclients` was reached, and may only show that it is another node.
        const SURPLUS = 1 << 23;
    }
}

const _: () = assert!(has_a_bit_for_each!(Mode));

impl Mode {
    /// Those in which its next command must not start.
    pub const STOPPED: Self =
        Self::BLOCKED.union(Self::CLOSING).union(Self::KILLED).union(Self::DETACHED);
    pub const LINKS: Self = Self::REPLICA.union(Self::PRIMARY);
    /// Those in which a reply is dropped.
    pub const QUIET: Self = Self::REPLIES_OFF.union(Self::SKIP_REPLY).union(Self::SKIP_NEXT_REPLY);
}

pub struct Client {
    pub mode: Mode,
    pub database: usize,
    /// While the client's command runs, its output is `Engine::reply`, and this holds only what
    /// must follow that command's reply.
    pub reply: Reply,
    sent: usize,
    pub(super) clearance: Clearance,
    pub parser: Parser,
    needs_attention: bool,
    is_deferred: bool,
    pub heir: Option<super::Heir>,
    pub last_command: Option<CommandId>,
    pub last_active: Millis,
    pub commands: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// Bytes received and not yet run.
    pub unprocessed: usize,
    /// Never reused.
    pub id: u64,
    pub endpoints: Endpoints,
    pub connected_at: Millis,
    pub(super) user: Option<Rc<User>>,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub(super) parked: Option<Box<Parked>>,
    pub(super) queue: Option<Box<Queue>>,
    pub(super) account: Account,
    pub(super) over_soft_limit_since: Option<Millis>,
}

impl Client {
    /// Its output, without what that has borrowed.
    #[inline]
    pub fn unsent(&self) -> &[u8] {
        &self.reply.buffer[self.sent..]
    }

    #[inline]
    pub fn unsent_len(&self) -> usize {
        self.reply.buffer.len() - self.sent + self.reply.borrowed()
    }

    /// All its output in order, if that has borrowed any.
    #[inline]
    pub fn unsent_pieces(&self) -> Option<impl Iterator<Item = &[u8]>> {
        Some(self.reply.loans.as_ref()?.pieces(&self.reply.buffer, self.sent))
    }

    /// Keeps only the first `len` bytes of its output.
    pub(super) fn truncate_output(&mut self, len: usize) {
        if let Some(kept) =
            self.unsent_pieces().map(|pieces| Vec::from_iter(pieces.flatten().take(len).copied()))
        {
            (self.reply.buffer, self.reply.loans, self.sent) = (kept, None, 0);
        }
        self.reply.buffer.truncate(self.sent + len);
    }

    pub(super) fn drop_output(&mut self) {
        (self.reply, self.sent) = (Reply::new(self.reply.protocol), 0);
    }
}

#[derive(Default)]
pub struct Clients {
    slots: Vec<Option<Box<Client>>>,
    vacant: Vec<ClientKey>,
    last_id: u64,
    attention: Vec<ClientKey>,
    deferred: Vec<ClientKey>,
    has_new_pushes: bool,
    turns_gathered: u8,
    spare_buffers: Vec<Vec<u8>>,
}

impl Clients {
    pub fn count(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn get(&self, key: ClientKey) -> Option<&Client> {
        self.slots.get(key.0)?.as_deref()
    }

    /// Those that came in through a listener.
    pub fn iter(&self) -> impl Iterator<Item = (ClientKey, &Client)> {
        self.with_primary().filter(|(_, client)| !client.mode.contains(Mode::PRIMARY))
    }

    pub fn with_primary(&self) -> impl Iterator<Item = (ClientKey, &Client)> {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(index, slot)| Some((ClientKey(index), slot.as_deref()?)))
    }

    /// Tells the server that a client has output, must be closed, or may go on.
    #[inline]
    pub fn wake(&mut self, key: ClientKey) {
        if !mem::replace(&mut self[key].needs_attention, true) {
            self.attention.push(key);
        }
    }

    /// As `wake`, but a little output waits for the end of the turn, so that the messages of many
    /// publishers share one write.
    #[inline]
    pub(super) fn wake_soon(&mut self, key: ClientKey) {
        self.has_new_pushes = true;
        if self[key].unsent_len() >= WORTH_SENDING {
            self.wake(key);
        } else if !mem::replace(&mut self[key].is_deferred, true) {
            self.deferred.push(key);
        }
    }

    /// Whether output waits for one more turn.
    #[inline]
    pub fn is_gathering(&self) -> bool {
        self.turns_gathered > 0
    }

    /// Wakes the clients that waited for the end of the turn. Writing to a crowd takes so long that
    /// it is worth first looking for further messages.
    pub(super) fn end_turn(&mut self) {
        let is_worth_waiting = mem::take(&mut self.has_new_pushes) && self.deferred.len() >= CROWD;
        if is_worth_waiting && self.turns_gathered < MOST_TURNS_GATHERED {
            self.turns_gathered += 1;
            return;
        }
        self.turns_gathered = 0;
        while let Some(key) = self.deferred.pop() {
            if let Some(client) = &mut self.slots[key.0] {
                client.is_deferred = false;
                self.wake(key);
            }
        }
    }

    /// For a client that the server knows nothing of.
    pub(super) fn forget_waking(&mut self, key: ClientKey) {
        self.attention.retain(|&other| other != key);
    }

    /// The next client that was woken.
    #[inline]
    pub(super) fn next_woken(&mut self) -> Option<ClientKey> {
        loop {
            let key = self.attention.pop()?;
            if let Some(client) = &mut self.slots[key.0] {
                client.needs_attention = false;
                return Some(key);
            }
        }
    }

    /// Gives a client an output buffer, if it has none.
    #[inline]
    pub(super) fn lend_buffer(&mut self, key: ClientKey) {
        if self[key].reply.buffer.capacity() == 0 {
            self[key].reply.buffer = self.spare_buffers.pop().unwrap_or_default();
        }
    }

    pub fn kill(&mut self, key: ClientKey) {
        self[key].mode |= Mode::KILLED;
        self.wake(key);
    }
}

impl std::ops::Index<ClientKey> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, key: ClientKey) -> &Client {
        self.get(key).expect("the client is connected")
    }
}

impl std::ops::IndexMut<ClientKey> for Clients {
    #[inline]
    fn index_mut(&mut self, key: ClientKey) -> &mut Client {
        self.slots[key.0].as_deref_mut().expect("the client is connected")
    }
}

/// Connections past `maxclients` that a cluster lets in, as other nodes use the same port.
const MOST_SURPLUS: usize = 128;
const FULL: &str = "max number of clients reached";
const PROTECTED_MODE: &str = "DENIED Ochre is in protected mode: no password is set, so it serves \
    only clients on its own machine. To let others in, set a password with 'requirepass' in \
    redis.conf, on the command line or by CONFIG SET from this machine. On a network that you \
    trust, you can set 'protected-mode no' instead.";

impl Engine {
    /// Whether protected mode keeps this peer out.
    pub fn is_protected_from(&self, endpoints: &Endpoints) -> bool {
        self.config.protected_mode && !self.acl.has_default_password() && !endpoints.is_loopback()
    }

    /// Admits a new connection, or gives the error to send before closing it.
    pub fn connect(&mut self, endpoints: Endpoints) -> Result<ClientKey> {
        let surplus = self.clients.count().checked_sub(self.config.maxclients);
        let most_surplus = if self.config.cluster_enabled { MOST_SURPLUS } else { 0 };
        let refusal = if surplus >= Some(most_surplus) {
            Some(Error::new(FULL))
        } else if self.is_protected_from(&endpoints) {
            Some(Error::coded(PROTECTED_MODE))
        } else {
            None
        };
        if let Some(refusal) = refusal {
            self.stats.rejected_connections += 1;
            return Err(refusal);
        }
        self.stats.connections += 1;
        self.clients.last_id += 1;
        let key = self.add_client(self.clients.last_id, endpoints);
        self.log_out(key);
        self.clients[key].mode.set(Mode::SURPLUS, surplus.is_some());
        Ok(key)
    }

    /// Refuses the running client after all, as it is no node of the cluster.
    #[cold]
    pub(super) fn turn_away_surplus(&mut self) -> Error {
        self.stats.rejected_connections += 1;
        self.client_mut().mode |= Mode::CLOSING;
        Error::new(FULL)
    }

    /// Makes the client that runs a primary's commands. The server is never told to attend to it.
    pub fn connect_primary(&mut self, endpoints: Endpoints) -> ClientKey {
        self.clients.last_id += 1;
        let key = self.add_client(self.clients.last_id, endpoints);
        let client = &mut self.clients[key];
        (client.mode, client.needs_attention) = (Mode::PRIMARY, true);
        key
    }

    /// It has no user, and so every right.
    pub(super) fn add_client(&mut self, id: u64, endpoints: Endpoints) -> ClientKey {
        let clients = &mut self.clients;
        let key = clients.vacant.pop().unwrap_or_else(|| {
            clients.slots.push(None);
            ClientKey(clients.slots.len() - 1)
        });
        clients.slots[key.0] = Some(Box::new(Client {
            mode: Mode::empty(),
            database: 0,
            reply: Reply::default(),
            sent: 0,
            clearance: Clearance::default(),
            parser: Parser::default(),
            needs_attention: false,
            is_deferred: false,
            heir: None,
            last_command: None,
            last_active: self.db.now(),
            commands: 0,
            bytes_in: 0,
            bytes_out: 0,
            unprocessed: 0,
            id,
            endpoints,
            connected_at: self.db.now(),
            user: None,
            name: Vec::new(),
            library_name: Vec::new(),
            library_version: Vec::new(),
            parked: None,
            queue: None,
            account: Account::default(),
            over_soft_limit_since: None,
        }));
        key
    }

    pub fn disconnect(&mut self, key: ClientKey) {
        self.unpark(key);
        self.forget_held(key);
        self.stop_listening(key);
        self.client_budget.close(&self.clients[key].account);
        self.clients.slots[key.0] = None;
        self.clients.vacant.push(key);
    }

    /// Ends a client's watches, subscriptions, tracking and monitoring.
    pub fn stop_listening(&mut self, key: ClientKey) {
        self.unwatch(key);
        self.end_subscriptions(key);
        self.stop_tracking(key);
        self.stop_monitoring(key);
    }

    /// The client whose command is running.
    #[inline]
    pub fn client_key(&self) -> ClientKey {
        self.current
    }

    #[inline]
    pub fn client(&self) -> &Client {
        &self.clients[self.current]
    }

    #[inline]
    pub fn client_mut(&mut self) -> &mut Client {
        &mut self.clients[self.current]
    }

    /// Runs `action` with this client's output, database and protocol, and wakes it after.
    #[inline]
    pub(super) fn as_client<R>(
        &mut self,
        key: ClientKey,
        action: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.clients.lend_buffer(key);
        let longest = self.longest_reply(&self.clients[key]);
        let client = &mut self.clients[key];
        let sent = mem::take(&mut client.sent);
        let own = Reply {
            buffer: mem::take(&mut client.reply.buffer),
            loans: client.reply.loans.take(),
            ceiling: longest + sent,
            ..client.reply
        };
        let outer_reply = mem::replace(&mut self.reply, own);
        let outer = (mem::replace(&mut self.current, key), self.db.selected());
        self.db.select(client.database);
        let was_stamping = self.db.set_stamping(!client.mode.contains(Mode::NO_TOUCH));

        let result = action(self);

        let client = &mut self.clients[key];
        let later = mem::replace(&mut client.reply, mem::replace(&mut self.reply, outer_reply));
        client.reply.ceiling = usize::MAX;
        if !later.buffer.is_empty() {
            client.reply.raw(&later.buffer);
        }
        (client.sent, client.database) = (sent, self.db.selected());
        self.current = outer.0;
        self.db.set_stamping(was_stamping);
        self.db.select(outer.1);
        self.clients.wake(key);
        if self.clients[key].reply.is_cut {
            self.expel_for_reply(key, longest);
        }
        result
    }

    /// Takes back the reply of a command that has just ended, if CLIENT REPLY asked for that.
    #[inline(never)]
    pub(super) fn drop_unwanted_reply(&mut self, start: Mark) {
        let mode = &mut self.client_mut().mode;
        if mode.intersects(Mode::QUIET) {
            mode.set(Mode::SKIP_REPLY, mode.contains(Mode::SKIP_NEXT_REPLY));
            mode.remove(Mode::SKIP_NEXT_REPLY);
            self.reply.rewind(start);
        }
    }

    /// Takes note that `count` bytes of a client's output have left.
    #[inline]
    pub fn sent(&mut self, key: ClientKey, count: usize) {
        self.stats.bytes_out += count as u64;
        let client = &mut self.clients[key];
        client.bytes_out += count as u64;
        client.sent = match &mut client.reply.loans {
            Some(loans) => loans.advance(client.sent, count),
            None => client.sent + count,
        };
        client.last_active = self.db.now();
        if client.unsent_len() == 0 {
            let mut buffer = mem::take(&mut client.reply.buffer);
            (client.sent, client.reply.loans) = (0, None);
            if buffer.capacity() <= LARGEST_POOLED && self.clients.spare_buffers.len() < MOST_POOLED
            {
                buffer.clear();
                self.clients.spare_buffers.push(buffer);
            }
        } else if client.sent > client.unsent().len() {
            let distance = -client.sent.cast_signed();
            client.reply.loans.iter_mut().for_each(|loans| loans.shift(0, distance));
            client.reply.buffer.drain(..mem::take(&mut client.sent));
        }
    }
}
