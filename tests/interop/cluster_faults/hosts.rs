//! The processes: three shards of Ochre and three members of etcd, each on a host of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use super::history::Reign;
use super::network::{Network, address, on};
use crate::support::{Client, Product, Value, etcd, eventually, signal};

/// The nodes of each shard. The first starts as its primary.
pub const SHARDS: [Range<usize>; 3] = [0..2, 2..5, 5..8];
pub const NODES: Range<usize> = 0..8;
pub const ETCD: Range<usize> = 8..11;
const RECORDS: &str = "/ochre/default/nodes/";

pub fn shard_of(node: usize) -> usize {
    SHARDS.iter().position(|nodes| nodes.contains(&node)).unwrap()
}

pub fn first_owner(slot: i64) -> usize {
    slot as usize / 5462
}

pub fn endpoint(host: usize) -> SocketAddr {
    (address(host), 7000 + host as u16).into()
}

pub fn connect(node: usize, patience: Duration) -> io::Result<Client> {
    Client::connect_within(endpoint(node), patience)
}

/// For a node that is expected to answer. A failure to is given as an error reply.
pub fn run(node: usize, line: &str) -> Value {
    run_within(node, line, Duration::from_secs(5))
}

pub fn run_within(node: usize, line: &str, patience: Duration) -> Value {
    let words = Vec::from_iter(line.split(' '));
    let reply = connect(node, patience).and_then(|mut client| client.try_call(&words));
    reply.map_or_else(|error| Value::error(&error.to_string()), |reply| reply.value)
}

/// Of the nodes that answer at once and take themselves for the shard's primary, the latest.
pub fn primary(shard: usize) -> Option<usize> {
    let claim = |node| {
        let nodes = run_within(node, "CLUSTER NODES", Duration::from_millis(200));
        let line = nodes.text().lines().find(|line| line.contains("myself,master"))?;
        Some((line.split(' ').nth(6)?.parse::<u64>().ok()?, node))
    };
    SHARDS[shard].clone().filter_map(claim).max().map(|(_, node)| node)
}

/// Whether every node is up, and lists every replica as fit to take over.
pub fn is_whole() -> bool {
    let is_full = |range: &Value| {
        let first = range.items()[2].items()[1].integer() - i64::from(endpoint(0).port());
        range.items().len() == 2 + SHARDS[shard_of(first as usize)].len()
    };
    NODES.into_iter().all(|node| {
        let (info, map) = (run(node, "CLUSTER INFO"), run(node, "CLUSTER SLOTS"));
        ["cluster_state:ok", "cluster_etcd_status:up"].iter().all(|it| info.text().contains(it))
            && map.as_items().is_some_and(|ranges| ranges.iter().all(is_full))
    })
}

fn etcd_url(host: usize) -> String {
    format!("http://{}", endpoint(host))
}

/// Starting at `first`, so that the nodes do not all use one member.
fn etcd_urls(first: usize) -> String {
    Vec::from_iter(ETCD.cycle().skip(first).take(ETCD.len()).map(etcd_url)).join(",")
}

pub struct Hosts {
    pub network: Network,
    /// Each node's id.
    pub ids: Vec<String>,
    processes: Vec<Option<Child>>,
    needs_full_coverage: bool,
    folder: TempDir,
}

impl Hosts {
    /// Returns once the cluster is whole.
    pub fn start(needs_full_coverage: bool) -> Self {
        let (network, folder) = (Network::new(ETCD.end), TempDir::new().unwrap());
        let processes = (0..ETCD.end).map(|_| None).collect();
        let mut hosts = Self { network, ids: Vec::new(), processes, needs_full_coverage, folder };
        ETCD.chain(NODES).for_each(|host| hosts.launch(host));
        let insist = |node, line: String| {
            eventually(&format!("node {node} takes {line}"), || !run(node, &line).is_error());
        };
        for node in NODES {
            insist(node, format!("CLUSTER MEET {} {}", address(0), endpoint(0).port()));
            hosts.ids.push(run(node, "CLUSTER MYID").text().into());
        }
        for (shard, nodes) in SHARDS.into_iter().enumerate() {
            let slots = Vec::from_iter((0..16384).filter(|&slot| first_owner(slot) == shard));
            let (first, last) = (slots[0], slots[slots.len() - 1]);
            insist(nodes.start, format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
            for replica in nodes.clone().skip(1) {
                insist(replica, format!("CLUSTER REPLICATE {}", hosts.ids[nodes.start]));
            }
        }
        eventually("the cluster is whole", is_whole);
        hosts
    }

    /// Starts a host's process, with the files that it had, unless it is running.
    pub fn launch(&mut self, host: usize) {
        if self.processes[host].is_some() {
            return;
        }
        let data = self.folder.path().join(host.to_string());
        let log = File::options().create(true).append(true).open(data.with_extension("log"));
        let program = if ETCD.contains(&host) {
            let peers = Vec::from_iter(ETCD.map(|host| format!("http://{}:2380", address(host))));
            etcd::member_command(host - ETCD.start, &peers, &etcd_url(host), &data)
        } else {
            fs::create_dir_all(&data).unwrap();
            let mut server = Command::new(Product::Ochre.program("server"));
            server.args(["--bind", &address(host).to_string(), "--protected-mode", "no"]);
            server.args(["--port", &endpoint(host).port().to_string(), "--dir"]).arg(data);
            server.args(["--cluster-enabled", "yes", "--cluster-etcd", &etcd_urls(host)]);
            server.args(["--cluster-node-timeout", "2000", "--cluster-require-full-coverage"]);
            server.arg(if self.needs_full_coverage { "yes" } else { "no" });
            server
        };
        let (mut command, log) = (on(host, &program), log.unwrap());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.processes[host] = Some(command.spawn().unwrap());
    }

    pub fn kill(&mut self, host: usize) {
        if let Some(mut process) = self.processes[host].take() {
            assert_eq!(process.try_wait().unwrap(), None, "host {host} has stopped by itself");
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn signal(&self, host: usize, name: &str) {
        self.processes[host].iter().for_each(|process| signal(name, process.id()));
    }

    pub fn log(&self, host: usize) -> String {
        fs::read_to_string(self.folder.path().join(format!("{host}.log"))).unwrap()
    }

    /// Each shard's primaries in turn, from etcd's history of the nodes' records.
    pub fn reigns(&self) -> Vec<Reign> {
        let (mut reigns, end) = (Vec::<Reign>::new(), format!("{RECORDS}end"));
        let control = || etcd::control_command(&etcd_urls(0));
        let mut watch = control();
        watch.args(["watch", "--rev=1", "--prefix", RECORDS]).stdout(Stdio::piped());
        let mut watch = watch.spawn().unwrap();
        assert!(control().args(["put", &end, ""]).output().unwrap().status.success());
        let lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
        for line in lines.take_while(|line| *line != end).filter(|line| line.starts_with('{')) {
            let record: serde_json::Value = serde_json::from_str(&line).unwrap();
            let node = self.ids.iter().position(|id| record["id"] == **id).unwrap();
            let (shard, epoch) = (shard_of(node), record["epoch"].as_u64().unwrap());
            let last = reigns.iter().rfind(|reign| shard_of(reign.node) == shard);
            // Until it is made a replica, each node is a primary of epoch 0.
            let is_real = epoch > 0 || node == SHARDS[shard].start;
            if record["standing"] == "primary" && is_real && last.is_none_or(|it| it.node != node) {
                let was_handed_over = record["was_handed_over"] == true;
                reigns.push(Reign { node, epoch, was_handed_over });
            }
        }
        watch.kill().unwrap();
        watch.wait().unwrap();
        reigns
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        if thread::panicking() {
            for node in NODES {
                eprintln!("Node {node}:\n{}", run(node, "CLUSTER NODES").text());
            }
            eprintln!("The logs and data are kept in {}", self.folder.path().display());
            self.folder.disable_cleanup(true);
        }
        for process in self.processes.iter_mut().flatten() {
            _ = (process.kill(), process.wait());
        }
    }
}
