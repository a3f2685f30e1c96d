//! An engine that cannot reach outside the process, with small limits and a clock moved by hand.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/value.rs"]
mod value;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use ochre::base::clock::Clock;
use ochre::config::{Allowance, Config};
use ochre::engine::{ClientKey, Endpoints, Engine, Mode};
use ochre::persist::load::{self, Content, LoadError, Loaded};
use ochre::persist::snapshot::Snapshot;
use ochre::rdb::payload;
use value::Value;

use crate::{requests, sealed};

/// The time of day at the start, in milliseconds.
const START: u64 = 1_800_000_000_000;

pub struct Server {
    pub engine: Engine,
    pub client: ClientKey,
    nanos: Rc<Cell<u64>>,
}

impl Default for Server {
    fn default() -> Self {
        let config = Config {
            databases: 3,
            proto_max_bulk_len: 64 << 10,
            script_memory_limit: Allowance::Bytes(8 << 20),
            hash_max_listpack_entries: 4,
            set_max_intset_entries: 4,
            set_max_listpack_entries: 4,
            zset_max_listpack_entries: 4,
            list_max_listpack_size: 3,
            stream_node_max_entries: 3,
            ..Config::default()
        };
        let nanos = Rc::new(Cell::new(START * 1_000_000));
        let clock = Clock::Manual(nanos.clone());
        let engine = ochre::server::engine_of(&sealed::FAMILIES, config, clock, 1);
        let mut server = Self { engine, client: ClientKey(0), nanos };
        server.client = server.connect();
        server
    }
}

impl Server {
    pub fn connect(&mut self) -> ClientKey {
        let address = ([127, 0, 0, 1], 1).into();
        self.engine.connect(Endpoints::ip(address, address, 9)).unwrap()
    }

    /// Makes keys of every type.
    pub fn fill(&mut self) {
        requests::split(requests::SETUP.as_bytes()).for_each(|words| _ = self.ask(&words));
    }

    /// The data as an RDB file with no checksum, so that a change to it gets past that check.
    pub fn save(&mut self) -> Vec<u8> {
        self.engine.config.rdbchecksum = false;
        let snapshot =
            Snapshot::start(&mut self.engine, Vec::new(), Vec::new(), |file, _| Ok(file));
        snapshot.unwrap().finish(&mut self.engine).unwrap()
    }

    pub fn load(&mut self, file: &[u8], content: Content) -> Result<Loaded, LoadError> {
        let go_on = &mut |_: &mut Engine, _| ControlFlow::Continue(());
        load::load(&mut self.engine, file, file.len() as u64, content, go_on)
    }

    /// Moves the clock, and lets nothing run.
    pub fn skip(&mut self, millis: u32) {
        self.nanos.update(|nanos| nanos + u64::from(millis) * 1_000_000);
    }

    fn exchange(&mut self, input: &[u8]) -> Vec<u8> {
        let mut consumed = 0;
        loop {
            let progress = self.engine.run(self.client, &input[consumed..], |_| ());
            consumed += progress.consumed;
            if !progress.has_more {
                let client = &self.engine.clients[self.client];
                if client.mode.contains(Mode::KILLED) {
                    return Vec::new();
                }
                let output = client.unsent().to_vec();
                self.engine.sent(self.client, output.len());
                return output;
            }
        }
    }

    /// Runs a request. All that the client is sent must be whole replies.
    pub fn run(&mut self, words: &[impl AsRef<[u8]>]) -> Vec<Value> {
        let output = self.exchange(&requests::encode(words));
        let (mut rest, mut replies) = (&output[..], Vec::new());
        while !rest.is_empty() {
            replies.push(Value::read(&mut rest, &mut Vec::new()).unwrap());
        }
        replies
    }

    /// Runs a request that must have one reply, which is no error.
    #[track_caller]
    pub fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> Value {
        let [reply] = self.run(words).try_into().unwrap();
        assert!(!reply.is_error(), "{}: {reply:?}", words[0].as_ref().escape_ascii());
        reply
    }

    /// Whatever is stored must survive a save and a load.
    pub fn check_values(&self) {
        for stored in self.engine.db.databases().iter().flat_map(|db| db.entries().iter()) {
            let mut dumped = Vec::new();
            payload::dump(&mut dumped, stored);
            if let Err(error) =
                payload::restore(&dumped, b"key", &self.engine.db.limits, usize::MAX)
            {
                panic!("{error:?}: {}", dumped.escape_ascii());
            }
        }
    }
}
