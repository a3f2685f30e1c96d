//! An engine that keeps its data on a test disk, driven as the server's loop drives it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{io, thread};

use ochre::base::clock::Clock;
use ochre::base::words;
use ochre::config::{Access, Config, Setting};
use ochre::engine::{ClientKey, Endpoints, Engine, Mode};
use ochre::resp::Reply;

use super::disk::TestDisk;

pub const DIR: &str = "/data";
const START_NANOS: u64 = 1_800_000_000_000_000_000;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Node {
    pub engine: Engine,
    pub client: ClientKey,
    pub nanos: Rc<Cell<u64>>,
    /// What has left for each client, and has not been asked for.
    received: BTreeMap<ClientKey, Vec<u8>>,
}

impl Node {
    /// `settings` are as in redis.conf, with a comma between lines.
    pub fn start(disk: &TestDisk, settings: &str) -> io::Result<Self> {
        Self::start_at(START_NANOS, disk, settings)
    }

    pub fn start_at(nanos: u64, disk: &TestDisk, settings: &str) -> io::Result<Self> {
        let mut config =
            Config { dir: DIR.into(), enable_debug_command: Access::Yes, ..Config::default() };
        for (name, value) in settings.split(", ").filter_map(|line| line.split_once(' ')) {
            Setting::find(name.as_bytes()).unwrap().set(&mut config, value.as_bytes()).unwrap();
            config.has_appendonly_line |= name == "appendonly";
        }
        config.appendonly &= config.has_appendonly_line || !config.save.is_empty();
        let nanos = Rc::new(Cell::new(nanos));
        let mut engine =
            ochre::server::engine(config, Clock::Manual(nanos.clone()), rand::random());
        ochre::persist::start(&mut engine, Arc::new(disk.clone()), Waker::noop().clone())?;
        let mut node = Self { engine, client: ClientKey(0), nanos, received: BTreeMap::new() };
        node.client = node.connect();
        Ok(node)
    }

    pub fn connect(&mut self) -> ClientKey {
        let address = ([127, 0, 0, 1], 6379).into();
        self.engine.connect(Endpoints::ip(address, address, 9)).unwrap()
    }

    /// Sends whatever may leave, as the server does between two connections of a turn.
    pub fn attend(&mut self) {
        while let Some(key) = self.engine.next_to_attend() {
            let client = &self.engine.clients[key];
            let output = client.unsent()[..client.sendable()].to_vec();
            self.engine.sent(key, output.len());
            self.received.entry(key).or_default().extend(output);
        }
    }

    pub fn end_turn(&mut self) {
        self.engine.end_turn();
        self.attend();
    }

    /// A slice of upkeep, `millis` later.
    pub fn tick(&mut self, millis: u64) {
        self.nanos.update(|nanos| nanos + millis * 1_000_000);
        self.engine.upkeep();
        self.end_turn();
    }

    /// Runs commands, with semicolons between them, and does not end the turn.
    pub fn send(&mut self, client: ClientKey, commands: &str) {
        let mut requests = Reply::default();
        commands
            .split("; ")
            .for_each(|line| requests.bulks(&words::split(line.as_bytes()).unwrap()));
        self.engine.run(client, &requests.buffer, |_| ());
    }

    /// What a client has received since it was last asked, with a space for each line ending.
    pub fn received(&mut self, client: ClientKey) -> String {
        let output = self.received.remove(&client).unwrap_or_default();
        String::from_utf8_lossy(&output).replace("\r\n", " ").trim_end().to_owned()
    }

    /// Ends turns, with the clock still, until the client has all its replies.
    pub fn replies(&mut self, client: ClientKey) -> String {
        self.until(0, |node| {
            let client = &node.engine.clients[client];
            client.unsent().is_empty() && !client.mode.contains(Mode::BLOCKED)
        });
        self.received(client)
    }

    /// The replies to `commands`. A client that is disconnected connects again.
    pub fn run(&mut self, commands: &str) -> String {
        self.send(self.client, commands);
        self.end_turn();
        let replies = self.replies(self.client);
        if self.engine.clients[self.client].mode.contains(Mode::CLOSING) {
            self.engine.disconnect(self.client);
            self.client = self.connect();
        }
        replies
    }

    /// Runs each line of the form `COMMANDS => REPLIES`.
    #[track_caller]
    pub fn check(&mut self, transcript: &str) {
        for (commands, replies) in transcript.lines().filter_map(|line| line.rsplit_once("=>")) {
            assert_eq!(self.run(commands.trim()), replies.trim(), "{commands}");
        }
    }

    /// A field of INFO persistence.
    pub fn info(&self, name: &str) -> String {
        let mut found = None;
        ochre::persist::report(&self.engine, &mut |field, value| {
            found = found.take().or((field == name).then(|| value.to_string()));
        });
        found.unwrap()
    }

    /// Ticks, `millis` at a time, until `is_done`.
    pub fn until(&mut self, millis: u64, mut is_done: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < PATIENCE, "it never happened");
            thread::yield_now();
            self.tick(millis);
        }
    }

    pub fn finish_jobs(&mut self) {
        self.tick(0);
        self.until(0, |node| {
            node.info("rdb_bgsave_in_progress") == "0"
                && node.info("aof_rewrite_in_progress") == "0"
        });
    }
}
