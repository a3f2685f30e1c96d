//! Commands for each second of a server's CPU time, under busy connections.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::line::Line;
use crate::load::{Limit, Load};
use crate::process::{Stage, cpu_time};
use crate::report::{Sample, Saturation};
use crate::row::{Way, Workload};
use crate::support::{Authority, Cluster, Protocol, Server, Value, connect_tls, free_port};
use crate::template::{Batch, Template};

/// How many pipelines a workload sends before its counterpart has a turn.
const PIPELINES_PER_TURN: u64 = 3000;
const MISS_SHARE_TOLERANCE: f64 = 0.15;

/// A loaded server, ready to be measured any number of times.
pub struct Subject {
    pub server: Server,
    replica: Option<Server>,
    _folder: TempDir,
    _cluster: Option<Cluster>,
    load: Load,
    measured: Batch,
    counterpart: Option<Batch>,
    miss_share: f64,
}

#[derive(Default)]
struct Totals {
    commands: u64,
    misses: u64,
    cpu: Duration,
    wall: Duration,
}

impl Subject {
    pub fn prepare(stage: Stage, workload: &Workload) -> io::Result<Self> {
        let folder = TempDir::new()?;
        let (socket, authority) = (folder.path().join("socket"), Authority::new());
        let is_in_cluster = matches!(workload.way, Way::InCluster);
        let (node, cluster) = is_in_cluster.then(|| stage.start_in_cluster()).transpose()?.unzip();
        let (server, tls_port) = stage.on_server_core(|| match workload.way {
            Way::Tcp if workload.keeps_data => {
                (Server::keeping(stage.product, folder.path(), &workload.settings), 0)
            }
            Way::InCluster => (node.expect("it has been started"), 0),
            Way::BesideConsole => (Server::ochre(&["--http-port", &free_port().to_string()]), 0),
            Way::Tcp => (Server::start(stage.product, &workload.settings), 0),
            Way::Unix => {
                (Server::start(stage.product, &["--unixsocket", &socket.to_string_lossy()]), 0)
            }
            Way::Tls => authority.server(stage.product, &["--tls-auth-clients", "no"]),
        })?;
        let password = workload.settings.iter().skip_while(|&&flag| flag != "--requirepass").nth(1);
        let connect_in = |protocol| {
            let mut client = server.client();
            if let Some(password) = password {
                assert_eq!(client.call(&["AUTH", password]), Value::simple("OK"));
            }
            if protocol == Protocol::Resp3 {
                assert!(!client.run("HELLO 3").is_error());
            }
            client
        };
        Load::new(vec![connect_in(Protocol::Resp2)], Vec::new())?.preload(&workload.data, || ())?;
        let replica = workload.has_replica.then(|| {
            let replica = Server::start(stage.product, &[]);
            replica.follow(server.port());
            replica.catch_up_with(&server);
            replica
        });
        let captured = match &workload.captured[..] {
            [] => Vec::new(),
            command => accepted(connect_in(Protocol::Resp2).call(command))?.bytes().to_vec(),
        };
        let connect = || connect_in(workload.protocol);
        let subscribe = |_| {
            let mut client = connect();
            accepted(client.run("SUBSCRIBE news")).map(|_| client)
        };
        let listeners = (0..workload.subscribers).map(subscribe).collect::<io::Result<_>>()?;
        let trust = authority.client(None);
        let senders = (0..workload.connections).map(|_| match workload.way {
            Way::Tcp | Way::BesideConsole | Way::InCluster => Ok(Line::from(connect())),
            Way::Unix => UnixStream::connect(&socket).map(Line::from),
            Way::Tls => Ok(connect_tls(tls_port, &trust).into()),
        });
        let load = Load::new(senders.collect::<io::Result<Vec<_>>>()?, listeners)?;
        let batch = |commands: &str, in_multi| {
            let template = Template::parse(commands, &workload.data, &captured);
            let copies = workload.pipeline.div_ceil(template.commands);
            Batch::new(template, copies, workload.order, in_multi)
        };
        let measured = batch(&workload.commands, workload.in_multi);
        let counterpart = workload.counterpart.as_deref().map(|commands| batch(commands, false));
        Ok(Self {
            server,
            replica,
            _folder: folder,
            _cluster: cluster,
            load,
            measured,
            counterpart,
            miss_share: workload.miss_share,
        })
    }

    pub fn measure(&mut self, duration: Duration) -> io::Result<Sample> {
        // Another server has had the core's caches since this one last ran.
        self.run(duration / 10)?;
        let Totals { commands, misses, cpu, wall } = self.run(duration)?;
        if let Some(replica) = &self.replica {
            // Its backlog must not be worked off during another product's turn.
            replica.catch_up_with(&self.server);
            if self.server.syncs() != [1, 0] {
                return Err(io::Error::other("the replica was dropped"));
            }
        }
        let miss_share = misses as f64 / commands as f64;
        if (miss_share - self.miss_share).abs() > MISS_SHARE_TOLERANCE {
            let expected = self.miss_share;
            return Err(io::Error::other(format!(
                "{miss_share:.2} misses a command, where the row says {expected}"
            )));
        }
        let saturation = Saturation {
            commands_per_second: commands as f64 / wall.as_secs_f64(),
            cpu_share: cpu.div_duration_f64(wall),
        };
        Ok(Sample { value: commands as f64 / cpu.as_secs_f64(), saturation: Some(saturation) })
    }

    fn run(&mut self, duration: Duration) -> io::Result<Totals> {
        let copies = if self.counterpart.is_some() {
            PIPELINES_PER_TURN * self.measured.copies
        } else {
            u64::MAX
        };
        let mut totals = Totals::default();
        while totals.wall < duration {
            let (cpu_before, started) = (cpu_time(&self.server)?, Instant::now());
            let tally = self.load.run(
                &mut self.measured,
                Limit { copies, time: duration - totals.wall },
                || (),
            )?;
            totals.wall += started.elapsed();
            totals.cpu += cpu_time(&self.server)? - cpu_before;
            totals.commands += tally.commands;
            totals.misses += tally.misses;
            if let Some(counterpart) = &mut self.counterpart {
                let copies = tally.commands / self.measured.template.commands as u64;
                self.load.run(counterpart, Limit { copies, time: Duration::MAX }, || ())?;
            }
        }
        Ok(totals)
    }
}

fn accepted(reply: Value) -> io::Result<Value> {
    if reply.is_error() {
        Err(io::Error::other(format!("the server answered: {reply:?}")))
    } else {
        Ok(reply)
    }
}
