//! A node that starts from its own file while etcd is down. tests/interop has whole clusters.

use std::fs;

use tempfile::TempDir;

use crate::support::{Client, Product, Server, Value, eventually, free_port};

/// The first format of the file, which every later version must read.
const FORMAT_1: &str = include_str!("nodes-1.conf");

fn node(file: &str, flags: &[&str]) -> (Server, TempDir) {
    let (folder, etcd) = (TempDir::new().unwrap(), format!("http://127.0.0.1:{}", free_port()));
    fs::write(folder.path().join("nodes.conf"), file).unwrap();
    let flags = [&["--cluster-enabled", "yes", "--cluster-etcd", &etcd], flags].concat();
    (Server::keeping(Product::Ochre, folder.path(), &flags), folder)
}

#[track_caller]
fn check(client: &mut Client, transcript: &str) {
    for (command, reply) in transcript.lines().filter_map(|line| line.trim().split_once(" => ")) {
        let answer = client.run(command);
        assert!(answer.text().starts_with(reply), "{command}: {answer:?}");
    }
}

#[test]
fn it_routes_and_serves_by_its_own_copy_of_the_map() {
    let (server, _folder) = node(FORMAT_1, &[]);
    eventually("it has a permit", || server.run("SET b 1") == Value::simple("OK"));
    check(
        &mut server.client(),
        "CLUSTER MYID => aaaaaaaa
        GET b => 1
        SET a 1 => MOVED 15495 127.0.0.1:2
        ASKING => OK
        SET a 1 => OK
        GET a => MOVED 15495 127.0.0.1:2
        ASKING => OK
        MGET a {a}b => TRYAGAIN
        MGET b f => CROSSSLOT
        MULTI => OK
        GET b => QUEUED
        GET f => QUEUED
        EXEC => CROSSSLOT
        CLUSTER BUMPEPOCH => ERR The cluster's map cannot be changed now: etcd at",
    );
    assert_eq!(server.run("CLUSTER COUNTKEYSINSLOT 3300").integer(), 1);
    eventually("it says so", || server.run("CLUSTER INFO").text().contains("etcd_status:down"));
}

#[test]
fn a_primary_whose_copy_may_be_out_of_date_serves_nothing() {
    let (server, _folder) = node(&FORMAT_1.replace("current\": true", "current\": false"), &[]);
    check(&mut server.client(), "SET b 1 => CLUSTERDOWN\nFLUSHALL => CLUSTERDOWN\nPING => PONG");
}

#[test]
fn only_the_token_makes_a_peer_and_it_gives_no_other_right() {
    let (server, _folder) = node(FORMAT_1, &["--requirepass", "secret"]);
    check(
        &mut server.client(),
        "CLUSTER PEER has b => NOAUTH
        CLUSTER PEER auth other-token => NOAUTH
        CLUSTER PEER publish news fake => NOAUTH
        CLUSTER PEER auth own-token => OK
        CLUSTER PEER has b => 0
        GET b => NOAUTH
        RESET => RESET
        CLUSTER PEER has b => NOAUTH",
    );
}
