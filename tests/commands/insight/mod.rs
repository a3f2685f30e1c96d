//! DIAGNOSE and HOTKEYS, under workloads that run on the manual clock.

mod avalanche;
mod breakdown;
mod estimates;
mod findings;
mod hotkeys;
mod penetration;

use ochre::engine::ClientKey;
use ochre::insight::{Insight, Report};
use ochre::resp::Reply;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::harness::Server;

const TICK: u64 = 50;
const TICKS_A_SECOND: usize = 1000 / TICK as usize;

/// A server that samples, with an application's clients.
struct Cache {
    server: Server,
    clients: Vec<ClientKey>,
    random: SmallRng,
}

impl Cache {
    fn new() -> Self {
        let mut server = Server::new();
        server.check("DIAGNOSE START => +OK");
        let clients = (0..20).map(|_| server.connect()).collect();
        Self { server, clients, random: SmallRng::seed_from_u64(1) }
    }

    /// Sends commands, whose words have no quotes, as one pipeline.
    fn pipeline(&mut self, commands: impl IntoIterator<Item = String>) {
        let mut requests = Reply::default();
        commands
            .into_iter()
            .for_each(|command| requests.bulks(&Vec::from_iter(command.split(' '))));
        self.server.exchange(self.server.client, &requests.buffer);
    }

    /// Stores the keys from `{prefix}0` on.
    fn load(&mut self, prefix: &str, count: usize, options: &str) {
        self.pipeline((0..count).map(|id| format!("SET {prefix}{id} v {options}").trim().into()));
    }

    /// Reads a key as one of the clients, and says whether it was there.
    fn get(&mut self, client: usize, key: &str) -> bool {
        self.server.run_as(self.clients[client % self.clients.len()], &format!("GET {key}"))
            != "$-1"
    }

    fn get_or_fill(&mut self, client: usize, key: &str, ttl: u64) {
        if !self.get(client, key) {
            self.server.run(&format!("SET {key} value EX {ttl}"));
        }
    }

    /// Calls `step` so many times in each tick, with a number that counts the calls.
    fn work(&mut self, seconds: u64, each_tick: usize, mut step: impl FnMut(&mut Self, usize)) {
        for tick in 0..(seconds * 1000 / TICK) as usize {
            (0..each_tick).for_each(|index| step(self, tick * each_tick + index));
            self.server.wait(TICK);
        }
    }

    /// Works with only one batch in `one_in` drawn, as under a heavy load.
    fn work_sparsely(
        &mut self,
        one_in: u32,
        seconds: u64,
        each_tick: usize,
        mut step: impl FnMut(&mut Self, usize),
    ) {
        self.work(seconds, each_tick, |cache, count| {
            cache.server.engine.draw_batches(one_in);
            step(cache, count);
        });
    }

    fn rest(&mut self, seconds: u64) {
        self.work(seconds, 0, |_, _| ());
    }

    fn report(&self) -> Report {
        let engine = &self.server.engine;
        engine.service::<Insight>().unwrap().report(&engine.db, None).unwrap()
    }

    /// The subject and title of each finding of the last minutes.
    fn findings(&self) -> Vec<String> {
        let findings = self.report().findings.into_iter();
        findings
            .map(|found| format!("{} {}", found.subject.name().escape_ascii(), found.title))
            .collect()
    }

    #[track_caller]
    fn assert_healthy(&self) {
        assert_eq!(self.findings(), [""; 0]);
    }
}

#[test]
fn nothing_is_sampled_until_it_is_asked_for() {
    let mut server = Server::new();
    assert!(server.engine.service::<Insight>().is_none());
    server.check(
        "DIAGNOSE => -ERR sampling is off: run DIAGNOSE START, and ask again in 15 seconds
        DIAGNOSE NOW => -ERR syntax error
        DIAGNOSE START STOP => -ERR syntax error
        DIAGNOSE START => +OK
        DIAGNOSE => *4 $8 findings *0 $8 hot-keys *0
        SET k v PX 5000 => +OK
        EXISTS k k k k k => :5
        DIAGNOSE START => +OK
        DIAGNOSE => *4 $8 findings *0 $8 hot-keys *1 *8 $3 key $1 k $2 db :0 $25 estimated-uses-per-second :6 $4 pttl :5000
        DIAGNOSE STOP => +OK",
    );
    assert!(server.engine.sampler.observer.is_none());
    server.engine.config.http_port = 1;
    server.check("DIAGNOSE STOP => -ERR sampling cannot stop while http-port is set");
}
