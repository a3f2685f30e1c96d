//! How a row of the benchmark is declared. `template` explains the `{..}` in commands.

use std::io;

use crate::process::Stage;
use crate::report::{Goal, Unit};
use crate::support::Protocol;
use crate::template::Order;

pub struct Row {
    pub name: String,
    /// What each of its figures is, and should be.
    pub figures: Vec<(Unit, Goal)>,
    pub rounds: usize,
    pub has_peers: bool,
    pub experiment: Experiment,
}

type Trial = dyn Fn(Stage) -> io::Result<Vec<f64>>;

pub enum Experiment {
    Throughput(Box<Workload>),
    Trial(Box<Trial>),
}

/// Commands for each second of the server's CPU time.
pub fn row(name: impl Into<String>, goal: Goal, workload: Workload) -> Row {
    let (figures, experiment) =
        (vec![(Unit::SPEED, goal)], Experiment::Throughput(workload.into()));
    Row { name: name.into(), figures, rounds: 5, has_peers: true, experiment }
}

/// Any other experiment. `run` starts its own server, and returns a value for each of `figures`.
pub fn trial<const N: usize>(
    name: impl Into<String>,
    figures: [(Unit, Goal); N],
    run: impl Fn(Stage) -> io::Result<[f64; N]> + 'static,
) -> Row {
    let experiment = Experiment::Trial(Box::new(move |stage| run(stage).map(Vec::from)));
    Row { name: name.into(), figures: figures.into(), rounds: 1, has_peers: true, experiment }
}

impl Row {
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// For what only Ochre is measured on.
    pub fn alone(self) -> Self {
        Self { has_peers: false, ..self }
    }
}

/// What a server holds before it is measured.
#[derive(Clone)]
pub struct Data {
    pub keys: u64,
    pub members: u64,
    pub preload: Vec<String>,
}

pub fn keys(keys: u64) -> Data {
    Data { keys, members: 1, preload: Vec::new() }
}

impl Data {
    pub fn members(self, members: u64) -> Self {
        Self { members, ..self }
    }

    /// Runs `commands` once for each member of each key.
    pub fn preload(mut self, commands: &str) -> Self {
        self.preload.push(commands.into());
        self
    }

    /// Measures `commands`, at pipeline 32 in RESP2 unless the workload goes on to say otherwise.
    pub fn send(&self, commands: &str) -> Workload {
        Workload {
            data: self.clone(),
            commands: commands.into(),
            pipeline: 32,
            connections: 50,
            settings: Vec::new(),
            keeps_data: false,
            way: Way::Tcp,
            has_replica: false,
            order: Order::Random,
            protocol: Protocol::Resp2,
            in_multi: false,
            captured: Vec::new(),
            counterpart: None,
            subscribers: 0,
            miss_share: 0.0,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Way {
    Tcp,
    /// TCP, to an Ochre that has `http-port` set.
    BesideConsole,
    /// TCP, to the one node of a cluster.
    InCluster,
    Unix,
    Tls,
}

#[derive(Clone)]
pub struct Workload {
    pub data: Data,
    pub commands: String,
    pub pipeline: usize,
    pub connections: usize,
    pub settings: Vec<&'static str>,
    pub keeps_data: bool,
    pub way: Way,
    pub has_replica: bool,
    pub order: Order,
    pub protocol: Protocol,
    pub in_multi: bool,
    pub captured: Vec<String>,
    pub counterpart: Option<String>,
    pub subscribers: usize,
    pub miss_share: f64,
}

impl Workload {
    /// How many commands each connection sends before it waits for their replies.
    pub fn pipeline(self, pipeline: usize) -> Self {
        Self { pipeline, ..self }
    }

    pub fn connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    /// Flags for the server. Connections give the password among them, if there is one.
    pub fn settings(self, settings: &[&'static str]) -> Self {
        Self { settings: settings.into(), ..self }
    }

    /// Leaves the server its own defaults for keeping data.
    pub fn keeping_data(self) -> Self {
        Self { keeps_data: true, ..self }
    }

    pub fn over(self, way: Way) -> Self {
        Self { way, ..self }
    }

    /// The replica shares the generator's core, and its time does not count.
    pub fn with_replica(self) -> Self {
        Self { has_replica: true, ..self }
    }

    pub fn zipf(self) -> Self {
        Self { order: Order::Zipf, ..self }
    }

    pub fn resp3(self) -> Self {
        Self { protocol: Protocol::Resp3, ..self }
    }

    /// Wraps each pipeline in MULTI and EXEC, which do not count as commands.
    pub fn in_multi(self) -> Self {
        Self { in_multi: true, ..self }
    }

    /// Runs a command after the preload. `{c}` stands for its reply.
    pub fn capture(self, command: &[&str]) -> Self {
        Self { captured: command.iter().map(|&word| word.into()).collect(), ..self }
    }

    /// Commands that undo the measured ones. The two take turns, and only the measured ones are
    /// timed, so the data stays in the same steady state however fast the server is.
    pub fn undone_by(self, commands: &str) -> Self {
        Self { counterpart: Some(commands.into()), ..self }
    }

    /// Further connections that listen on the channel `news`.
    pub fn subscribers(self, subscribers: usize) -> Self {
        Self { subscribers, ..self }
    }

    /// The share of commands that answer null, zero or nothing. A run far from it fails: it is not
    /// doing the work that the row describes.
    pub fn misses(self, miss_share: f64) -> Self {
        Self { miss_share, ..self }
    }
}
