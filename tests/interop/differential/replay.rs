//! The effect log, replayed later and with other randomness, gives the data that the commands gave.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use ochre::base::clock::Clock;
use ochre::config::{Access, Config};
use ochre::engine::{ClientKey, Endpoints, Engine};
use ochre::persist::load::{Content, load};
use ochre::persist::snapshot::Snapshot;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::generator::{Generator, Route};
use super::state::KeyState;
use super::{families, setting};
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

/// Every key in full, with a stream's groups and a hash's field deadlines.
fn contents(node: &mut Node) -> Vec<(usize, String, KeyState)> {
    let databases = node.engine.db.databases().iter().enumerate();
    let keys = databases.flat_map(|(index, database)| {
        database.entries().iter().map(move |stored| (index, stored.key().to_vec()))
    });
    let mut keys = Vec::from_iter(keys);
    keys.sort();
    let read = |(index, key): (usize, Vec<u8>)| {
        node.run(format!("SELECT {index}\r\n").as_bytes());
        (index, key.escape_ascii().to_string(), KeyState::read(node, &key))
    };
    keys.into_iter().map(read).filter(|(.., state)| state.kind != "none").collect()
}

/// The snapshot is taken a little at a time between the commands, while the clock moves on.
#[test]
fn a_snapshot_plus_the_log_after_it_is_the_live_data() {
    let first_seed = 24 * setting("OCHRE_SEED", 1) as u64;
    for seed in first_seed..first_seed + 24 * setting("OCHRE_SEEDS", 1) as u64 {
        let route = [Route::Direct, Route::ThroughLua, Route::InTransaction][seed as usize % 3];
        let mut generator = Generator::new(families::ALL, route, seed);
        let (mut random, nanos) = (SmallRng::seed_from_u64(seed), Rc::new(Cell::new(START_NANOS)));
        let mut live = Node::with_clock(Clock::Manual(nanos.clone()), 1);
        live.engine.enable_effect_log();
        if seed % 2 == 0 {
            // Small values then take the forms of big ones.
            for name in
                ["hash-max-listpack", "zset-max-listpack", "set-max-listpack", "set-max-intset"]
            {
                live.run(format!("CONFIG SET {name}-entries 1\r\n").as_bytes());
            }
        }
        generator.fill().iter().for_each(|command| drop(live.run(&encode_request(&command.args))));
        let (moment, mut snapshot) = (random.random_range(0..200), None);
        for step in 0..600 {
            if step == moment {
                live.engine.effects.consume();
                live.engine.effects.restart();
                snapshot =
                    Snapshot::start(&mut live.engine, Vec::new(), Vec::new(), |file, _| Ok(file))
                        .ok();
            }
            let count = if route == Route::InTransaction { 3 } else { 1 };
            let requests = (0..count).flat_map(|_| encode_request(&generator.command().args));
            let (open, close) = if count > 1 { ("MULTI\r\n", "EXEC\r\n") } else { ("", "") };
            live.run(&Vec::from_iter(open.bytes().chain(requests).chain(close.bytes())));
            if let Some(snapshot) = snapshot.as_mut().filter(|_| random.random_ratio(1, 8)) {
                snapshot.collect_some(&mut live.engine);
            }
            if random.random_ratio(1, 50) {
                nanos.update(|nanos| nanos + (1_000_000 << random.random_range(0..20)));
                live.engine.upkeep();
            }
        }
        let base = snapshot.expect("it has started").finish(&mut live.engine).unwrap();
        nanos.update(|nanos| nanos + 1_000_000);
        let mut copy = Node::new(nanos.get(), 2);
        for (file, content) in [(base, Content::Base), (live.engine.effects.take(), Content::Log)] {
            load(&mut copy.engine, &file[..], 0, content, &mut |_, _| ControlFlow::Continue(()))
                .unwrap_or_else(|error| panic!("seed {seed}, {content:?}: {error}"));
        }
        let [live, copy] = [live, copy].each_mut().map(contents);
        let difference = live.iter().zip(&copy).find(|(live, copy)| live != copy);
        assert_eq!((difference, live.len()), (None, copy.len()), "seed {seed}");
    }
}
