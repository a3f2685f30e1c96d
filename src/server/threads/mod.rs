//! `io-threads`: threads that read, parse, encrypt and write for the engine's thread.
//!
//! A connection's logic stays with the engine, where a [`Relay`] stands in for its socket. All that
//! one turn has for a thread travels as one parcel, with one lock and at most one wake-up.

mod mail;
mod pump;
mod relay;

use std::cell::RefCell;
use std::io;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, JoinHandle};

use self::mail::{Mailbox, Notice, Order, Parcel, Ticket};
use self::pump::Pump;
use self::relay::Outbox;
pub use self::relay::Relay;
use crate::engine::{ClientKey, Engine, Share};
use crate::net::transport::Transport;

struct Thread {
    orders: Arc<Mailbox<Order>>,
    outbox: Outbox,
    handle: JoinHandle<()>,
}

pub struct Threads {
    threads: Vec<Thread>,
    notices: Arc<Mailbox<Notice>>,
    /// By client key. Its connection owns a relay, and may be out of reach while it runs a script.
    relays: Vec<Weak<RefCell<Relay>>>,
    parcels: Vec<Parcel<Notice>>,
    shares: Vec<Share>,
}

impl Threads {
    pub fn start(count: usize) -> io::Result<Self> {
        let notices = Mailbox::new();
        let threads = (1..=count).map(|number| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
            let orders = Mailbox::new();
            let pump = Pump::new(orders.clone(), notices.clone());
            // A spawned task, unlike the runtime's own, is woken from inside without a system call.
            let task = runtime.spawn(tokio::task::unconstrained(pump.run()));
            let handle = thread::Builder::new().name(format!("io-{number}")).spawn(move || {
                if runtime.block_on(task).is_err() {
                    // Its clients would wait for ever, and nothing would tell.
                    std::process::abort();
                }
            })?;
            Ok(Thread { orders, outbox: Outbox::default(), handle })
        });
        let (threads, (relays, parcels, shares)) =
            (threads.collect::<io::Result<_>>()?, Default::default());
        Ok(Self { threads, notices, relays, parcels, shares })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    /// There must be a thread. Client keys are dense, so they spread evenly.
    pub fn adopt(&mut self, key: ClientKey, id: u64, transport: Transport) -> Rc<RefCell<Relay>> {
        let (slot, outbox) = (key.0, self.threads[key.0 % self.threads.len()].outbox.clone());
        let relay = Rc::new(RefCell::new(Relay::new(Ticket { slot, id }, outbox, transport)));
        self.relays.resize(self.relays.len().max(slot + 1), Weak::new());
        self.relays[slot] = Rc::downgrade(&relay);
        relay
    }

    fn relay(&self, ticket: Ticket) -> Option<Rc<RefCell<Relay>>> {
        self.relays[ticket.slot].upgrade().filter(|relay| relay.borrow().has_ticket(ticket))
    }

    /// Takes in what the threads have sent, and has `task` woken when they send more. The requests
    /// of a connection that `is_caught_up` run at once. Those that need a turn are added to `keys`.
    pub fn collect(
        &mut self,
        engine: &mut Engine,
        task: Option<&Waker>,
        is_caught_up: impl Fn(&Engine, ClientKey) -> bool,
        keys: &mut Vec<ClientKey>,
    ) {
        let (mut parcels, mut shares) =
            (std::mem::take(&mut self.parcels), std::mem::take(&mut self.shares));
        self.notices.take(&mut parcels, task);
        // A hang-up that one thread has seen comes before a push that another has read.
        for (ticket, notice) in parcels.iter().flat_map(|parcel| &parcel.messages) {
            if matches!(notice, Notice::End | Notice::Broken) && self.relay(*ticket).is_some() {
                engine.abandon_wait(ClientKey(ticket.slot));
            }
        }
        for Parcel { messages, bytes, outlines } in parcels.drain(..) {
            for (ticket, notice) in &messages {
                let (Some(relay), client) = (self.relay(*ticket), ClientKey(ticket.slot)) else {
                    continue;
                };
                match notice {
                    Notice::Read(_, requests)
                        if !relay.borrow().has_unread() && is_caught_up(engine, client) =>
                    {
                        shares.push(Share { client, requests: requests.clone(), consumed: 0 });
                    }
                    Notice::End | Notice::Broken => engine.abandon_wait(client),
                    _ => {}
                }
            }
            engine.run_together(&bytes, &outlines, &mut shares);
            let mut shares = shares.drain(..).peekable();
            for (ticket, notice) in messages {
                let (Some(relay), key) = (self.relay(ticket), ClientKey(ticket.slot)) else {
                    continue;
                };
                let share = shares
                    .next_if(|share| share.client == key && matches!(notice, Notice::Read(..)));
                if relay.borrow_mut().hear(notice, &bytes, share.map_or(0, |share| share.consumed))
                {
                    keys.push(key);
                }
            }
        }
        (self.parcels, self.shares) = (parcels, shares);
    }

    /// Sends each thread what the relays have for it.
    #[inline]
    pub fn post(&self) {
        self.threads.iter().for_each(|thread| thread.orders.post(&mut thread.outbox.borrow_mut()));
    }

    /// Waits while each thread writes the last replies, as far as the sockets take them.
    pub fn stop(&mut self) {
        self.post();
        for Thread { orders, handle, .. } in self.threads.drain(..) {
            orders.close();
            _ = handle.join();
        }
    }
}
