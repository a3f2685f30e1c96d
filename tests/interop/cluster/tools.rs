//! Stock `redis-cli --cluster` builds, changes and repairs a cluster.

use std::io::{Seek, Write};
use std::process::Command;

use super::{SLOT_A, SLOT_B};
use crate::support::{Authority, Cluster, Product, Value, eventually};

const KEYS: usize = 300;

/// redis-cli, with the options and ports by which it reaches a cluster.
struct Cli<'a> {
    options: &'a [&'a str],
    ports: Vec<u16>,
}

impl Cli<'_> {
    fn plain(cluster: &Cluster) -> Self {
        Self { options: &[], ports: cluster.nodes.iter().map(|node| node.port()).collect() }
    }

    /// Whether it succeeded, and what it printed. In `line`, `@2` is the address of node 2.
    fn attempt(&self, line: &str, input: &str) -> (bool, String) {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        let words = line.split_whitespace().map(|word| match word.strip_prefix('@') {
            Some(node) => format!("127.0.0.1:{}", self.ports[node.parse::<usize>().unwrap()]),
            None => word.into(),
        });
        let mut cli = Command::new(Product::Redis.program("cli"));
        let output = cli.args(self.options).args(words).stdin(stdin).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), printed)
    }

    #[track_caller]
    fn manage(&self, line: &str) -> String {
        // Whatever the options, `fix` asks before it covers slots with keys, and those without.
        let (is_done, printed) =
            self.attempt(&format!("--cluster {line} --cluster-yes"), &"yes\n".repeat(2));
        assert!(is_done, "{line}:\n{printed}");
        printed
    }

    /// Until `check` finds nothing wrong, and prints all of `parts`.
    fn await_check(&self, parts: &[&str]) {
        eventually(&format!("check passes with {parts:?}"), || {
            let (is_sound, printed) = self.attempt("--cluster check @0", "");
            is_sound && parts.iter().all(|part| printed.contains(part))
        });
    }

    /// Sends commands to the first node, follows redirections, and returns the replies.
    fn send(&self, commands: impl Iterator<Item = String>) -> Vec<String> {
        let line = format!("-c -h 127.0.0.1 -p {}", self.ports[0]);
        let (_, printed) = self.attempt(&line, &String::from_iter(commands.map(|it| it + "\n")));
        printed
            .lines()
            .filter(|line| !line.starts_with("-> Redirected"))
            .map(String::from)
            .collect()
    }

    #[track_caller]
    fn assert_all_keys_are_there(&self) {
        let values = self.send((0..KEYS).map(|key| format!("GET {{{}}}:{key}", key % 30)));
        assert_eq!(values, Vec::from_iter((0..KEYS).map(|key| key.to_string())));
        assert!(self.manage("info @0").contains(&format!("[OK] {KEYS} keys in")));
    }
}

/// Five new nodes: three make a cluster, and the others join it as a shard and leave again.
fn grow_and_shrink(cluster: &Cluster, cli: &Cli) {
    let ids = &cluster.ids;
    assert!(cli.manage("create @0 @1 @2").contains("[OK] All 16384 slots covered."));
    (0..3).for_each(|node| cluster.await_info(node, "cluster_state", "ok"));
    let replies = cli.send((0..KEYS).map(|key| format!("SET {{{}}}:{key} {key}", key % 30)));
    assert_eq!(replies, ["OK"; KEYS]);

    cli.manage("add-node @3 @0");
    cli.await_check(&["keys in 4 masters"]);
    cli.manage(&format!("add-node @4 @0 --cluster-slave --cluster-master-id {}", ids[3]));
    cli.await_check(&[&format!("replicates {}", ids[3])]);

    // The lowest slots move, and this key is in slot 0.
    cluster.ok(0, "SET {06S}:early 1");
    let ends = format!("--cluster-from {} --cluster-to {}", ids[0], ids[3]);
    cli.manage(&format!("reshard @0 {ends} --cluster-slots 40"));
    cli.await_check(&["-> 1 keys | 40 slots | 1 slaves."]);
    eventually("the replica has the key", || cluster.run(4, "DBSIZE") == Value::Integer(1));
    let (is_removed, printed) = cli.attempt(&format!("--cluster del-node @0 {}", ids[3]), "");
    assert!(!is_removed && printed.contains("is not empty"), "{printed}");

    cli.manage(&format!("del-node @0 {}", ids[4]));
    cli.manage(&format!("rebalance @0 --cluster-weight {}=0", ids[3]));
    cli.await_check(&["-> 0 keys | 0 slots | 0 slaves."]);
    cli.manage(&format!("del-node @0 {}", ids[3]));
    for (node, known) in [3, 3, 3, 1, 1].into_iter().enumerate() {
        cluster.await_info(node, "cluster_known_nodes", known);
    }
    assert_eq!(cli.send(["GETDEL {06S}:early".to_owned()].into_iter()), ["1"]);
    cli.assert_all_keys_are_there();
}

fn unjoined(count: usize, flags: &[&str]) -> Cluster {
    let mut cluster = Cluster::empty(Product::Ochre, flags);
    (0..count).for_each(|_| _ = cluster.add_node(&[]));
    cluster
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_cluster_grows_and_shrinks() {
    let cluster = unjoined(5, &[]);
    grow_and_shrink(&cluster, &Cli::plain(&cluster));
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_cluster_with_a_password_grows_and_shrinks() {
    let cluster = unjoined(5, &["--requirepass", "secret", "--masterauth", "secret"]);
    let options = &["-a", "secret", "--no-auth-warning"];
    grow_and_shrink(&cluster, &Cli { options, ..Cli::plain(&cluster) });
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_cluster_on_tls_grows_and_shrinks() {
    let authority = Authority::new();
    authority.issue("client");
    let flags = ["--tls-cluster", "yes", "--tls-replication", "yes"];
    let (mut cluster, mut ports) = (Cluster::empty(Product::Ochre, &flags), Vec::new());
    for _ in 0..5 {
        cluster.add_node_by(|flags| {
            let (server, port) = authority.server(Product::Ochre, flags);
            ports.push(port);
            server
        });
    }
    let [own, certificate, key] =
        ["ca.crt", "client.crt", "client.key"].map(|file| authority.path(file));
    let options = &["--tls", "--cacert", &own, "--cert", &certificate, "--key", &key];
    grow_and_shrink(&cluster, &Cli { options, ports });
    assert_eq!(cluster.run(0, "GET a"), cluster.moved(SLOT_A, 2), "no TLS port for a plain client");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn create_gives_each_primary_a_replica() {
    let cluster = unjoined(6, &[]);
    let cli = Cli::plain(&cluster);
    cli.manage("create @0 @1 @2 @3 @4 @5 --cluster-replicas 1");
    eventually("all have replicas", || cli.manage("info @5").matches("| 1 slaves.").count() == 3);
    let (is_created, printed) = cli.attempt("--cluster create @0 @1 @2 --cluster-yes", "");
    assert!(!is_created && printed.contains("is not empty"), "{printed}");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn fix_closes_an_open_slot_and_covers_a_lost_one() {
    let cluster = Cluster::ochre(3, &[], &[]);
    let cli = Cli::plain(&cluster);
    let assert_check_finds = |fault: &str| {
        let (is_sound, printed) = cli.attempt("--cluster check @0", "");
        assert!(!is_sound && printed.contains(fault), "{printed}");
    };

    cluster.ok(0, "MSET {b}1 moved {b}2 left");
    cluster.open_slot(SLOT_B, 0, 1);
    cluster.migrate("{b}1", 0, 1);
    assert_check_finds("The following slots are open: 3300");
    cli.manage("fix @0");
    cli.await_check(&["2 keys in 3 masters"]);
    assert_eq!(cli.send(["MGET {b}1 {b}2".to_owned()].into_iter()), ["moved", "left"]);

    cluster.ok(2, "SET a kept");
    cluster.ok(2, &format!("CLUSTER DELSLOTS {SLOT_A} 16000"));
    (0..3).for_each(|node| cluster.await_info(node, "cluster_state", "fail"));
    assert_check_finds("Not all 16384 slots are covered");
    cli.manage("fix @0");
    cli.await_check(&["3 keys in 3 masters"]);
    cluster.settle(&[0, 1, 2]);
    assert_eq!(cluster.run(2, "GET a"), Value::bulk("kept"));
}
