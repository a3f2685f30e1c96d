//! The effect log, replayed later and with other randomness, gives the data that the commands gave.

use std::cell::Cell;
use std::rc::Rc;

use ochre::base::clock::Clock;
use ochre::config::{Access, Config};
use ochre::engine::{ClientKey, Endpoints, Engine};

use super::families;
use super::generator::{Generator, Route};
use crate::support::encode_request;

/// A database, a key in it, and its deadline.
type KeyDeadline = (usize, String, Option<i64>);

const START_NANOS: u64 = 1_800_000_000_000_000_000;

pub struct Node {
    pub engine: Engine,
    client: ClientKey,
}

impl Node {
    fn new(nanos: u64, seed: u64) -> Self {
        Self::with_clock(Clock::Manual(Rc::new(Cell::new(nanos))), seed)
    }

    pub fn with_clock(clock: Clock, seed: u64) -> Self {
        let config = Config { enable_debug_command: Access::Yes, ..Config::default() };
        let mut engine = ochre::server::engine(config, clock, seed);
        let address = ([127, 0, 0, 1], 6379).into();
        let client = engine.connect(Endpoints::ip(address, address, 9)).unwrap();
        Self { engine, client }
    }

    pub fn run(&mut self, mut input: &[u8]) -> Vec<u8> {
        while !input.is_empty() {
            input = &input[self.engine.run(self.client, input, |_| ()).consumed..];
            self.engine.unblock(self.client, None);
        }
        let output = self.engine.clients[self.client].unsent().to_vec();
        self.engine.sent(self.client, output.len());
        output
    }

    /// A digest of the values, and each key's deadline.
    fn data(&mut self) -> (Vec<u8>, Vec<KeyDeadline>) {
        let databases = self.engine.db.databases().iter().enumerate();
        let entries = databases.flat_map(|(index, database)| {
            database.entries().iter().map(move |stored| {
                (index, stored.key().escape_ascii().to_string(), stored.deadline())
            })
        });
        let mut deadlines: Vec<_> = entries.collect();
        deadlines.sort();
        (self.run(b"DEBUG DIGEST\r\n"), deadlines)
    }
}

#[test]
fn replaying_the_effects_of_every_command_gives_the_same_data() {
    for (seed, route) in (1..).zip([Route::Direct, Route::Direct, Route::ThroughLua]) {
        let mut generator = Generator::new(families::ALL, route, seed);
        let (mut primary, mut copy) =
            (Node::new(START_NANOS, 1), Node::new(START_NANOS + 1_000_000, 2));
        primary.engine.enable_effect_log();
        for episode in 0..10 {
            let mut commands = generator.fill();
            commands.extend((0..400).map(|_| generator.command()));
            for command in commands {
                primary.run(&encode_request(&command.args));
                copy.run(&primary.engine.effects.take());
                assert_eq!(copy.engine.stats.errors, 0, "an effect of {} failed", command.source);
            }
            assert_eq!(primary.data(), copy.data(), "seed {seed}, episode {episode}");
            primary.run(b"FLUSHALL\r\n");
        }
    }
}
