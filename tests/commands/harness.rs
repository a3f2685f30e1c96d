//! An engine with a clock that the test moves, and clients that need no socket.

use std::cell::Cell;
use std::rc::Rc;

use ochre::base::clock::Clock;
use ochre::base::words;
use ochre::config::Config;
use ochre::engine::{ClientKey, Endpoints, Engine};
use ochre::resp::Reply;

/// The time of day at which every test starts, in milliseconds.
pub const START: u64 = 1_800_000_000_000;

pub struct Server {
    pub engine: Engine,
    /// The client that `run` and `check` use.
    pub client: ClientKey,
    nanos: Rc<Cell<u64>>,
}

impl Server {
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    /// Its commands act as in a cluster, but it has no map and sends no client elsewhere.
    pub fn in_cluster_mode() -> Self {
        let mut server = Self::with(Config { databases: 1, ..Config::default() });
        server.engine.config.cluster_enabled = true;
        server
    }

    fn with(config: Config) -> Self {
        let nanos = Rc::new(Cell::new(START * 1_000_000));
        let engine = ochre::server::engine(config, Clock::Manual(nanos.clone()), 1);
        let mut server = Self { engine, client: ClientKey(0), nanos };
        server.client = server.connect();
        server
    }

    pub fn connect(&mut self) -> ClientKey {
        let address = |port| ([127, 0, 0, 1], port).into();
        self.engine.connect(Endpoints::ip(address(50_000), address(6379), 9)).unwrap()
    }

    /// Moves the clock, and lets nothing run.
    pub fn skip(&mut self, millis: u64) {
        self.nanos.update(|nanos| nanos + millis * 1_000_000);
    }

    /// Moves the clock, and does all the upkeep that is then due.
    pub fn wait(&mut self, millis: u64) {
        self.skip(millis);
        while self.engine.upkeep() {}
    }

    /// Runs raw input, and returns the raw output.
    pub fn exchange(&mut self, client: ClientKey, mut input: &[u8]) -> Vec<u8> {
        loop {
            let progress = self.engine.run(client, input, |_| ());
            input = &input[progress.consumed..];
            if !progress.has_more {
                let output = self.engine.clients[client].unsent().to_vec();
                self.engine.sent(client, output.len());
                return output;
            }
        }
    }

    /// What a client has been sent since it was last asked, with a space for each line ending.
    pub fn output(&mut self, client: ClientKey) -> String {
        flatten(&self.exchange(client, b""))
    }

    /// Runs a command, quoted as in redis-cli, and returns the reply as `output` does.
    pub fn run_as(&mut self, client: ClientKey, command: &str) -> String {
        let mut request = Reply::default();
        request.bulks(&words::split(command.as_bytes()).unwrap());
        flatten(&self.exchange(client, &request.buffer))
    }

    pub fn run(&mut self, command: &str) -> String {
        self.run_as(self.client, command)
    }

    /// The commands logged since the last call, with commas between them.
    pub fn effects(&mut self) -> String {
        let log = String::from_utf8_lossy(&self.engine.effects.take()).into_owned();
        let words = log.lines().filter(|line| !line.starts_with('$')).skip(1);
        let words: Vec<_> =
            words.map(|word| if word.starts_with('*') { "," } else { word }).collect();
        words.join(" ").replace(" ,", ",")
    }

    /// Runs each line of the form `COMMAND => REPLY`.
    #[track_caller]
    pub fn check(&mut self, transcript: &str) {
        for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (command, reply) =
                line.rsplit_once("=>").expect("a line has a command and a reply");
            assert_eq!(self.run(command), reply.trim(), "{command}");
        }
    }
}

fn flatten(output: &[u8]) -> String {
    String::from_utf8_lossy(output).replace("\r\n", " ").trim_end().to_owned()
}

/// Checks a transcript on a new server.
#[track_caller]
pub fn check(transcript: &str) {
    Server::new().check(transcript);
}
