//! Three servers under random writes, while links are cut, processes paused and killed, and replicas
//! promoted. `OCHRE_SEED` and `OCHRE_SEEDS` choose the runs, and `OCHRE_FAULTS` (16) their length.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::generator::{Generator, Route};
use super::replicas::{contents, write};
use super::{families, setting};
use crate::support::{Proxy, Server, Value, signal};

const NODES: usize = 3;
const MARKS_DATABASE: &str = "SELECT 15";

struct Node {
    server: Server,
    /// Its replicas reach it through this.
    proxy: Proxy,
}

struct Group {
    nodes: Vec<Node>,
    primary: usize,
    generators: [Generator<'static>; 2],
    random: StdRng,
    marks: i64,
}

impl Group {
    fn new(seed: u64) -> Self {
        let ways = [
            ["--appendonly", "yes", "--repl-diskless-sync", "no"],
            ["--appendonly", "yes", "--repl-diskless-load", "disabled"],
            ["--save", "3600 1", "--repl-backlog-size", "16kb"],
        ];
        let nodes = ways.iter().map(|flags| {
            let server = Server::ochre(flags);
            Node { proxy: Proxy::to(server.port()), server }
        });
        let generators = [Route::Direct, Route::ThroughLua]
            .map(|route| Generator::new(families::ALL, route, seed));
        let random = StdRng::seed_from_u64(seed);
        let mut group = Self { nodes: nodes.collect(), primary: 0, generators, random, marks: 0 };
        let mut client = group.server(0).client();
        group.generators[0].fill().iter().for_each(|command| _ = client.call(&command.args));
        group.link();
        group
    }

    fn server(&self, index: usize) -> &Server {
        &self.nodes[index].server
    }

    fn replicas(&self) -> [usize; 2] {
        [1, 2].map(|step| (self.primary + step) % NODES)
    }

    /// Makes a star or a chain.
    fn link(&mut self) {
        let [near, far] = self.replicas();
        let source = if self.random.random() { near } else { self.primary };
        self.server(near).follow(self.nodes[self.primary].proxy.port);
        self.server(far).follow(self.nodes[source].proxy.port);
    }

    fn write(&mut self) {
        let (mut client, count) =
            (self.server(self.primary).client(), self.random.random_range(0..60));
        self.generators.iter_mut().for_each(|generator| write(&mut client, generator, count, &[]));
    }

    /// Writes a mark, and returns the replicas that must have it as WAIT has counted them.
    fn confirm(&mut self) -> Vec<usize> {
        self.marks += 1;
        let mut client = self.server(self.primary).client();
        client.run(MARKS_DATABASE);
        client.run(&format!("SET mark {}", self.marks));
        let confirmed = client.run("WAIT 1 30000").integer() as usize;
        let has_mark = |&index: &usize| {
            let mut client = self.server(index).client();
            client.run(MARKS_DATABASE);
            client.run("GET mark") == Value::bulk(self.marks.to_string())
        };
        let holders = Vec::from_iter(self.replicas().into_iter().filter(has_mark));
        assert!(
            (1..=holders.len()).contains(&confirmed),
            "{confirmed} confirmed, {holders:?} have it"
        );
        holders
    }

    fn fault(&mut self) {
        let victim = self.random.random_range(0..NODES);
        match self.random.random_range(0..7) {
            0 => {
                // In the middle of a command or a snapshot.
                self.nodes[victim].proxy.allow(self.random.random_range(0..3000));
                self.write();
                self.nodes[victim].proxy.cut();
                self.nodes[victim].proxy.allow(usize::MAX);
            }
            1 => {
                signal("-STOP", self.server(victim).pid());
                if victim != self.primary {
                    self.write();
                }
                self.nodes[self.primary].proxy.cut();
                signal("-CONT", self.server(victim).pid());
            }
            kind @ (2 | 3) => self.restart(victim, if kind == 2 { "-KILL" } else { "-TERM" }),
            4 => self.link(),
            kind => {
                let (heir, old) = (self.confirm()[0], self.primary);
                self.write();
                self.server(heir).run("REPLICAOF NO ONE");
                // These writes are lost, and must not stay on any server.
                self.write();
                self.primary = heir;
                if kind == 5 {
                    self.restart(old, "-KILL");
                }
                self.link();
            }
        }
    }

    fn restart(&mut self, victim: usize, how: &str) {
        signal(how, self.server(victim).pid());
        let port = self.nodes[self.primary].proxy.port.to_string();
        let flags = ["--replicaof", "127.0.0.1", &port];
        self.nodes[victim].server.restart(if victim == self.primary { &[] } else { &flags });
    }

    fn check(&self, place: &str) {
        for replica in self.replicas() {
            self.server(replica).catch_up_with(self.server(self.primary));
            contents(self.server(replica))
                .assert_equals(&contents(self.server(self.primary)), place);
        }
    }
}

#[test]
fn replicas_equal_their_primary_after_random_faults() {
    let first = setting("OCHRE_SEED", 1);
    for seed in first..first + setting("OCHRE_SEEDS", 1) {
        let (mut group, faults) = (Group::new(seed as u64), setting("OCHRE_FAULTS", 16));
        for fault in 1..=faults {
            group.write();
            group.fault();
            if fault % 4 == 0 || fault == faults {
                group.write();
                group.check(&format!("OCHRE_SEED={seed}, fault {fault}"));
            }
        }
    }
}
