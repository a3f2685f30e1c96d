//! A cluster of a test's own, on loopback: nodes of Ochre with their etcd, or nodes of Redis.

use std::ops::Index;

use super::etcd::Etcd;
use super::{Client, Product, Server, Value, eventually, free_port, signal};

const SLOTS: usize = 16384;

/// Nodes are known by their place in `nodes`. Dropping it kills them all.
pub struct Cluster {
    pub nodes: Vec<Server>,
    /// Each node's id.
    pub ids: Vec<String>,
    etcd: Option<Etcd>,
    product: Product,
    flags: Vec<String>,
}

impl Cluster {
    /// One with no nodes yet. Each will be given `flags`.
    pub fn empty(product: Product, flags: &[&str]) -> Self {
        let etcd = (product == Product::Ochre).then(|| Etcd::start(1));
        let mut own = etcd.as_ref().map(Etcd::flags).unwrap_or_default();
        own.extend(["--cluster-enabled", "yes"].iter().chain(flags).map(|&flag| flag.into()));
        Self { nodes: Vec::new(), ids: Vec::new(), etcd, product, flags: own }
    }

    pub fn ochre(primaries: usize, replicas: &[usize], flags: &[&str]) -> Self {
        Self::start(Product::Ochre, primaries, replicas, flags)
    }

    /// The first nodes are `primaries` that share the slots evenly, in order. After them comes a
    /// replica of each primary that `replicas` names. Returns once all have settled.
    pub fn start(product: Product, primaries: usize, replicas: &[usize], flags: &[&str]) -> Self {
        let mut cluster = Self::empty(product, flags);
        let all = Vec::from_iter((0..primaries + replicas.len()).map(|_| cluster.add_node(&[])));
        for node in 0..primaries {
            let [first, end] = [node, node + 1].map(|share| share * SLOTS / primaries);
            cluster.ok(node, &format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1));
            cluster.ok(node, &format!("CLUSTER SET-CONFIG-EPOCH {}", node + 1));
        }
        all[1..].iter().for_each(|&node| cluster.ok(node, &cluster.meeting(0)));
        all.iter().for_each(|&node| cluster.await_info(node, "cluster_known_nodes", all.len()));
        for (replica, &primary) in (primaries..).zip(replicas) {
            eventually("a new replica knows its primary", || {
                cluster.line(replica, primary).is_some()
            });
            cluster.ok(replica, &format!("CLUSTER REPLICATE {}", cluster.ids[primary]));
        }
        for (replica, &primary) in (primaries..).zip(replicas) {
            cluster.await_replica(replica, primary);
        }
        cluster.settle(&all);
        cluster
    }

    /// Starts a node that is alone until it is met.
    pub fn add_node(&mut self, flags: &[&str]) -> usize {
        let product = self.product;
        self.add_node_by(|common| Server::start(product, &[common, flags].concat()))
    }

    /// The same, for a node that the caller starts with the flags that it is given.
    pub fn add_node_by(&mut self, start: impl FnOnce(&[&str]) -> Server) -> usize {
        let (node, bus_port) = (self.nodes.len(), free_port().to_string());
        let mut flags = Vec::from_iter(self.flags.iter().map(String::as_str));
        if self.etcd.is_none() {
            flags.extend(["--cluster-port", &bus_port, "--cluster-ping-interval", "100"]);
            flags.extend(["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"]);
        }
        self.nodes.push(start(&flags));
        self.ids.push(self.run(node, "CLUSTER MYID").text().into());
        if self.etcd.is_some() {
            self.await_info(node, "cluster_etcd_status", "up");
        }
        node
    }

    pub fn etcd(&mut self) -> &mut Etcd {
        self.etcd.as_mut().expect("a cluster of Ochre")
    }

    /// It has logged in, if the cluster has a password.
    pub fn client(&self, node: usize) -> Client {
        let mut client = self[node].client();
        if let Some(pair) = self.flags.windows(2).find(|pair| pair[0] == "--requirepass") {
            assert_eq!(client.call(&["AUTH", &pair[1]]), Value::simple("OK"));
        }
        client
    }

    #[track_caller]
    pub fn run(&self, node: usize, line: &str) -> Value {
        self.client(node).run(line)
    }

    #[track_caller]
    pub fn ok(&self, node: usize, line: &str) {
        assert_eq!(self.run(node, line), Value::simple("OK"), "{line} on node {node}");
    }

    /// The command with which another node meets this one.
    pub fn meeting(&self, node: usize) -> String {
        let bus_port = self.etcd.is_none().then(|| self.run(node, "CONFIG GET cluster-port"));
        let bus_port = bus_port.as_ref().map_or("", |setting| setting.items()[1].text());
        format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", self[node].port())
    }

    /// One field of CLUSTER INFO.
    pub fn info(&self, node: usize, name: &str) -> String {
        let (info, label) = (self.run(node, "CLUSTER INFO"), format!("{name}:"));
        info.text().lines().find_map(|line| line.strip_prefix(&label)).unwrap_or_default().into()
    }

    pub fn await_info(&self, node: usize, name: &str, value: impl ToString) {
        let value = value.to_string();
        eventually(&format!("{name} is {value} on node {node}"), || self.info(node, name) == value);
    }

    /// The words of the line for `node` in the CLUSTER NODES of `viewer`.
    pub fn line(&self, viewer: usize, node: usize) -> Option<Vec<String>> {
        let nodes = self.run(viewer, "CLUSTER NODES");
        let line = nodes.text().lines().find(|line| line.starts_with(&self.ids[node]))?;
        Some(line.split(' ').map(String::from).collect())
    }

    /// The primary of a slot and then its replicas, as the CLUSTER SLOTS of `viewer` has them.
    pub fn serving(&self, viewer: usize, slot: i64) -> Vec<usize> {
        let ranges = self.run(viewer, "CLUSTER SLOTS");
        let mut ranges = ranges.items().iter().map(Value::items);
        let range = ranges.find(|range| (range[0].integer()..=range[1].integer()).contains(&slot));
        let place = |node: &Value| self.ids.iter().position(|id| id == node.items()[2].text());
        range.map_or(Vec::new(), |range| range[2..].iter().filter_map(place).collect())
    }

    /// Until `replica` has all the data of `primary`, which offers it to clients.
    pub fn await_replica(&self, replica: usize, primary: usize) {
        eventually(&format!("node {replica} is listed as a replica of node {primary}"), || {
            let ranges = self.run(primary, "CLUSTER SLOTS");
            let names = |entry: &Value, node: usize| entry.items()[2].text() == self.ids[node];
            ranges.items().iter().map(Value::items).any(|range| {
                names(&range[2], primary) && range[3..].iter().any(|entry| names(entry, replica))
            })
        });
        self[replica].catch_up_with(&self[primary]);
    }

    /// Until these nodes are up, and agree on the map.
    pub fn settle(&self, nodes: &[usize]) {
        eventually("the nodes are up and agree", || {
            let map = self.run(nodes[0], "CLUSTER SLOTS");
            nodes.iter().all(|&node| {
                self.info(node, "cluster_state") == "ok" && self.run(node, "CLUSTER SLOTS") == map
            })
        });
    }

    pub fn open_slot(&self, slot: i64, from: usize, to: usize) {
        self.ok(to, &format!("CLUSTER SETSLOT {slot} IMPORTING {}", self.ids[from]));
        self.ok(from, &format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.ids[to]));
    }

    pub fn migrate(&self, key: &str, from: usize, to: usize) {
        self.ok(from, &format!("MIGRATE 127.0.0.1 {} {key} 0 60000", self[to].port()));
    }

    /// Moves a slot with its keys, as redis-cli does.
    pub fn move_slot(&self, slot: i64, from: usize, to: usize) {
        self.open_slot(slot, from, to);
        for key in self.run(from, &format!("CLUSTER GETKEYSINSLOT {slot} 1000000")).items() {
            self.migrate(key.text(), from, to);
        }
        for node in [to, from] {
            self.ok(node, &format!("CLUSTER SETSLOT {slot} NODE {}", self.ids[to]));
        }
    }

    /// The error that sends a client to `node` for good.
    pub fn moved(&self, slot: i64, node: usize) -> Value {
        Value::error(&format!("MOVED {slot} 127.0.0.1:{}", self[node].port()))
    }

    pub fn kill(&mut self, node: usize) {
        signal("-KILL", self[node].pid());
        self.nodes[node].wait_for_exit();
    }

    /// Starts a node that has stopped again, with its folder.
    pub fn restart(&mut self, node: usize) {
        self.nodes[node].restart(&[]);
    }
}

impl Index<usize> for Cluster {
    type Output = Server;

    fn index(&self, node: usize) -> &Server {
        &self.nodes[node]
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (node, (server, id)) in self.nodes.iter().zip(&self.ids).enumerate() {
                eprintln!("Node {node}, {id}, on port {}:\n{}", server.port(), server.log());
            }
        }
    }
}
