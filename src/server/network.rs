//! All the sockets, and one turn of serving them.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Waker};

use super::connection::{Connection, Next};
use super::entrance::Entrance;
use super::handshakes::Newcomer;
use super::input::SpareBuffers;
use super::link::Link;
use super::ready::Ready;
use super::threads::Threads;
use crate::config::{Config, UserField};
use crate::engine::{ClientKey, Engine, Host, Refusal};
use crate::net::tls::Session;
use crate::resp::Reply;

/// Nothing here stays borrowed while the engine runs, because a long script calls back in.
pub struct Network {
    entrance: RefCell<Entrance>,
    ready: Ready<ClientKey>,
    threads: RefCell<Threads>,
    /// The signal that has asked the server to stop, or zero.
    stop: Arc<AtomicUsize>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// By client key. A connection is taken out while its commands run.
    connections: Vec<Option<Box<Connection>>>,
    /// Those to serve in the next turn, each once.
    again: Vec<ClientKey>,
    /// By client key: whether it is in `again`.
    is_queued: Vec<bool>,
    spare: SpareBuffers,
}

impl State {
    fn queue(&mut self, key: ClientKey) {
        if !std::mem::replace(&mut self.is_queued[key.0], true) {
            self.again.push(key);
        }
    }

    /// Makes `ready` this turn's connections, by joining it with those that were queued.
    fn start_turn(&mut self, ready: &mut Vec<ClientKey>) {
        ready.drain(..).for_each(|key| self.queue(key));
        std::mem::swap(ready, &mut self.again);
        ready.iter().for_each(|key| self.is_queued[key.0] = false);
    }
}

impl Network {
    pub fn listen(config: &Config, stop: Arc<AtomicUsize>) -> io::Result<Self> {
        let entrance = RefCell::new(Entrance::open(config)?);
        let threads = RefCell::new(Threads::start(config.io_threads - 1)?);
        Ok(Self { entrance, threads, ready: Ready::default(), stop, state: RefCell::default() })
    }

    /// Serves each connection that is ready, once. `keys` is scratch space.
    pub fn turn(&self, engine: &mut Engine, context: &mut Context, keys: &mut Vec<ClientKey>) {
        self.let_in(engine, Some(context));
        self.ready.take(keys, context.waker());
        self.hear_from_threads(engine, Some(context.waker()), keys);
        self.state.borrow_mut().start_turn(keys);
        self.serve_all(engine, keys);
    }

    #[inline]
    fn hear_from_threads(
        &self,
        engine: &mut Engine,
        task: Option<&Waker>,
        keys: &mut Vec<ClientKey>,
    ) {
        let mut threads = self.threads.borrow_mut();
        if !threads.is_empty() {
            let (connections, runner) = (&self.state.borrow().connections, engine.client_key());
            let is_caught_up = |engine: &Engine, key: ClientKey| {
                key != runner
                    && connections[key.0]
                        .as_ref()
                        .is_some_and(|connection| connection.is_caught_up(engine))
            };
            threads.collect(engine, task, is_caught_up, keys);
        }
    }

    /// Closes the listeners, removes the Unix socket's file, and ends the I/O threads.
    pub fn stop(&self) {
        self.entrance.take();
        self.threads.borrow_mut().stop();
    }

    /// Gives back the memory that is kept only for speed.
    pub fn trim(&self) {
        self.state.borrow_mut().spare.trim();
    }

    /// Whether some connection can go on without waiting.
    pub fn has_more(&self) -> bool {
        !self.state.borrow().again.is_empty()
    }

    fn serve_all(&self, engine: &mut Engine, keys: &mut Vec<ClientKey>) {
        self.receive(engine, keys.first());
        for (index, &key) in keys.iter().enumerate() {
            self.run(engine, key, keys.get(index + 1));
        }
        keys.clear();
        self.end_turn(engine);
        if self.stop.load(Ordering::Relaxed) != 0 && !engine.is_shutting_down {
            super::heed_signal(engine, &self.stop);
            self.end_turn(engine);
        }
    }

    fn receive(&self, engine: &mut Engine, key: Option<&ClientKey>) {
        let state = &mut *self.state.borrow_mut();
        if let Some(&key) = key
            && let Some(connection) = &mut state.connections[key.0]
            && connection.receive(engine, &mut state.spare)
        {
            state.queue(key);
        }
    }

    /// Runs one connection's requests. While their data comes from memory, the last connection's
    /// replies are sent and the next one's input is read.
    fn run(&self, engine: &mut Engine, key: ClientKey, next: Option<&ClientKey>) {
        let mut gaps = 0;
        let mut use_gap = |engine: &mut Engine| {
            gaps += 1;
            match gaps {
                1 => self.attend(engine),
                2 => self.receive(engine, next),
                _ => {}
            }
        };
        let taken = self.state.borrow_mut().connections[key.0].take();
        if let Some(mut connection) = taken {
            let consumed = connection.run(engine, &mut use_gap);
            let mut state = self.state.borrow_mut();
            connection.input.consume(consumed, &mut state.spare);
            state.connections[key.0] = Some(connection);
            engine.clients.wake(key);
        }
        // With nothing to run there were no gaps, but their work must still be done.
        use_gap(engine);
        use_gap(engine);
    }

    pub fn end_turn(&self, engine: &mut Engine) {
        engine.end_turn();
        self.attend(engine);
        self.threads.borrow().post();
    }

    /// Sends the output of the clients that the engine has woken, and closes those that are done.
    fn attend(&self, engine: &mut Engine) {
        let mut state = self.state.borrow_mut();
        while let Some(key) = engine.next_to_attend() {
            let Some(connection) = &mut state.connections[key.0] else { continue };
            match connection.send(engine) {
                Next::Wait => {}
                Next::Again => state.queue(key),
                Next::Close => {
                    state.connections[key.0] = None;
                    engine.disconnect(key);
                }
                Next::Detach => {
                    let connection = state.connections[key.0].take().expect("it has just sent");
                    match connection.into_parts().zip(engine.clients[key].heir.take()) {
                        Some(((transport, unread), heir)) => heir(engine, transport, unread),
                        None => engine.disconnect(key),
                    }
                }
            }
        }
    }

    fn let_in(&self, engine: &mut Engine, context: Option<&mut Context>) {
        self.entrance.borrow_mut().let_in(engine, context, |engine, new| self.admit(engine, new));
    }

    fn admit(&self, engine: &mut Engine, (mut transport, endpoints): Newcomer) {
        match engine.connect(endpoints) {
            Ok(key) => {
                if engine.config.tls_auth_clients_user == UserField::CommonName
                    && let Some(name) = transport.tls().and_then(Session::peer_name)
                {
                    engine.log_in_by_certificate(key, name.as_bytes());
                }
                let mut state = self.state.borrow_mut();
                if state.connections.len() <= key.0 {
                    state.connections.resize_with(key.0 + 1, || None);
                    state.is_queued.resize(key.0 + 1, false);
                }
                let mut threads = self.threads.borrow_mut();
                engine.clients[key].reply.may_borrow = true;
                let link = match threads.is_empty() {
                    true => Link::Direct(transport, self.ready.waker(key)),
                    false => Link::Relayed(threads.adopt(key, engine.clients[key].id, transport)),
                };
                state.connections[key.0] = Some(Box::new(Connection::new(link, key)));
                state.queue(key);
            }
            Err(refusal) => {
                let mut reply = Reply::default();
                reply.error(&refusal);
                // The connection ends whether or not this arrives.
                _ = transport.write(&reply.buffer);
            }
        }
    }
}

impl Host for Network {
    /// tokio cannot say which sockets are ready from here, so each is simply tried.
    fn serve_others(&self, engine: &mut Engine) {
        self.let_in(engine, None);
        // A script that a pause held back runs outside its connection's turn.
        let runner = engine.client_key();
        let connection =
            self.state.borrow_mut().connections.get_mut(runner.0).and_then(Option::take);
        let mut keys = Vec::new();
        self.hear_from_threads(engine, None, &mut keys);
        // The runner's news must wait for its next turn.
        keys.drain(..).for_each(|key| self.state.borrow_mut().queue(key));
        keys.extend(engine.clients.iter().map(|(key, _)| key));
        self.serve_all(engine, &mut keys);
        if connection.is_some() {
            self.state.borrow_mut().connections[runner.0] = connection;
        }
    }

    fn try_config(&self, engine: &mut Engine, named: &[&str]) -> Result<(), Refusal> {
        if named.contains(&"maxclients") {
            super::descriptors::allow(&engine.config)?;
        }
        if named.is_empty() || named.iter().any(|name| name.starts_with("oom-score-adj")) {
            super::tuning::adjust_oom_score(&engine.config)?;
        }
        // Last, as new certificates cannot be taken back.
        self.entrance.borrow_mut().try_config(&engine.config, named)
    }

    fn apply_config(&self, config: &Config) {
        super::logging::configure(config);
        if let Err(error) = super::enter_directory(config) {
            tracing::warn!("{error}");
        }
    }
}
