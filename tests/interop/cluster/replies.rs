//! The same commands go to a cluster of Ochre and to one of Redis, and must get the same replies.

use std::thread;

use crate::support::{Client, Cluster, Product, Protocol, Value};

/// Its first lines explain it.
const SCRIPT: &str = include_str!("replies.txt");
const NODES: [usize; 5] = [0, 1, 2, 3, 4];
/// The fields of CLUSTER INFO that do not count messages or epochs.
const INFO_FIELDS: [&str; 4] =
    ["cluster_state", "cluster_slots_", "cluster_known_nodes", "cluster_size"];

struct Session {
    cluster: Cluster,
    clients: [Client; 5],
}

impl Session {
    fn start(product: Product, protocol: Protocol) -> Self {
        let mut cluster = Cluster::start(product, 3, &[0], &[]);
        cluster.add_node(&[]);
        let clients = NODES.map(|node| cluster[node].client_speaking(protocol));
        Self { cluster, clients }
    }

    /// Each id and port, with what stands for it in the script and in replies.
    fn names(&self) -> impl Iterator<Item = (String, String)> {
        let ids = NODES.map(|node| (self.cluster.ids[node].clone(), format!("<id{node}>")));
        let ports =
            NODES.map(|node| (self.cluster[node].port().to_string(), format!("<port{node}>")));
        ids.into_iter().chain(ports)
    }

    fn play(&mut self, line: &str) -> String {
        match line {
            "settle" => self.cluster.settle(&NODES[..4]),
            "sync" => self.cluster.await_replica(3, 0),
            _ => {
                let (node, commands) = line.split_once(' ').unwrap();
                let node = node.parse().unwrap();
                return Vec::from_iter(commands.split("; ").map(|it| self.ask(node, it)))
                    .join("; ");
            }
        }
        String::new()
    }

    fn ask(&mut self, node: usize, command: &str) -> String {
        let filled =
            self.names().fold(command.to_owned(), |it, (own, name)| it.replace(&name, &own));
        let mut reply =
            self.clients[node].call(&ochre::base::words::split(filled.as_bytes()).unwrap());
        if !reply.is_error() {
            self.generalise(command, &mut reply);
        }
        self.anonymous(&format!("{reply:?}"))
    }

    fn anonymous(&self, text: &str) -> String {
        self.names().fold(text.to_owned(), |text, (own, name)| text.replace(&own, &name))
    }

    /// Removes what differs between any two clusters: clocks, epochs, offsets and orders.
    fn generalise(&self, command: &str, reply: &mut Value) {
        let words = Vec::from_iter(command.split(' ').take(2));
        match words[..] {
            ["CLUSTER", "NODES"] => self.rewrite_lines(reply, node_line),
            ["CLUSTER", "REPLICAS" | "SLAVES"] => {
                for line in reply.as_items_mut().unwrap() {
                    self.rewrite_lines(line, node_line);
                }
            }
            ["CLUSTER", "INFO"] => self.rewrite_lines(reply, |line| {
                INFO_FIELDS.iter().any(|field| line.starts_with(field)).then(|| line.into())
            }),
            ["CLUSTER", "MYSHARDID"] => self.rewrite_lines(reply, |id| Some(id.len().to_string())),
            ["CLUSTER", "GETKEYSINSLOT"] => reply.as_items_mut().unwrap().sort(),
            ["CLUSTER", "SHARDS"] => {
                let shards = reply.as_items_mut().unwrap();
                shards.sort_by_key(|shard| shard.field("slots").cloned());
                for shard in shards {
                    let nodes = shard.as_items_mut().unwrap()[3].as_items_mut().unwrap();
                    nodes.sort_by_key(|node| node.field("role").cloned());
                    for node in nodes {
                        let fields = node.as_items_mut().unwrap();
                        let at =
                            fields.iter().position(|it| *it == Value::bulk("replication-offset"));
                        fields[at.unwrap() + 1] = Value::Integer(0);
                    }
                }
            }
            ["HELLO"] => {
                let fields = ["mode", "role"].map(|name| reply.field(name).unwrap().clone());
                *reply = Value::Array(fields.into());
            }
            _ => {}
        }
    }

    fn rewrite_lines(&self, reply: &mut Value, rewrite: fn(&str) -> Option<String>) {
        let text = self.anonymous(reply.text());
        let mut lines = Vec::from_iter(text.split('\n').filter_map(rewrite));
        lines.sort();
        let text = lines.join("\n");
        *reply = match reply {
            Value::Verbatim(_) => Value::Verbatim(format!("txt:{text}").into()),
            _ => Value::bulk(text),
        };
    }
}

/// A line of CLUSTER NODES without its bus port, times and epoch.
fn node_line(line: &str) -> Option<String> {
    let mut words = Vec::from_iter(line.split(' '));
    if words.len() > 7 {
        words.drain(4..7);
        words[1] = words[1].split('@').next()?;
    }
    Some(words.join(" "))
}

fn compare(protocol: Protocol) {
    let mut lines: Vec<(&str, Option<&str>)> = Vec::new();
    for line in SCRIPT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("  Ochre: ") {
            Some(own) => lines.last_mut().unwrap().1 = Some(own),
            None => lines.push((line, None)),
        }
    }
    let play = |product| {
        let mut session = Session::start(product, protocol);
        Vec::from_iter(lines.iter().map(|(line, _)| session.play(line)))
    };
    let (ochre, redis) = thread::scope(|scope| {
        let redis = scope.spawn(|| play(Product::Redis));
        (play(Product::Ochre), redis.join().unwrap())
    });
    let faults = lines.iter().zip(ochre).zip(redis).filter_map(|((&(line, own), ochre), redis)| {
        let is_right = own.map_or(ochre == redis, |own| ochre != redis && ochre.contains(own));
        (!is_right).then(|| format!("{line}\n  Ochre: {ochre}\n  Redis: {redis}\n"))
    });
    let faults = String::from_iter(faults);
    assert!(faults.is_empty(), "\n{faults}");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn are_those_of_redis_cluster_in_resp2() {
    compare(Protocol::Resp2);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn are_those_of_redis_cluster_in_resp3() {
    compare(Protocol::Resp3);
}
