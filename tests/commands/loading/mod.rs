//! Loading snapshots and logs.

mod logs;
mod snapshots;

use std::io::Read;
use std::ops::ControlFlow;

use ochre::base::words;
use ochre::persist::load::{Content, LoadError, Loaded, load};
use ochre::resp::Reply;

use crate::harness::Server;

fn load_into(server: &mut Server, bytes: &[u8], content: Content) -> Result<Loaded, LoadError> {
    let size = bytes.len() as u64;
    load(&mut server.engine, bytes, size, content, &mut |_, _| ControlFlow::Continue(()))
}

fn loaded(bytes: &[u8], content: Content) -> (Server, Loaded) {
    let mut server = Server::new();
    let loaded = load_into(&mut server, bytes, content).unwrap();
    (server, loaded)
}

fn failure(bytes: &[u8], content: Content) -> String {
    load_into(&mut Server::new(), bytes, content).unwrap_err().to_string()
}

/// A log of commands that are quoted as in redis-cli.
fn log(commands: &[&str]) -> Vec<u8> {
    let mut log = Reply::default();
    commands.iter().for_each(|line| log.bulks(&words::split(line.as_bytes()).unwrap()));
    log.buffer
}

/// Gives a few bytes at a time, as a socket may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = buffer.len().min(1 + self.0.len() % 7);
        self.0.read(&mut buffer[..len])
    }
}

#[test]
fn a_node_of_a_cluster_refuses_keys_in_other_databases() {
    let refusal = |bytes: &[u8], content| {
        load_into(&mut Server::in_cluster_mode(), bytes, content).unwrap_err().to_string()
    };
    let snapshot = b"REDIS0011\xfe\x01\0\x01k\x01v\xff\0\0\0\0\0\0\0\0";
    let error = refusal(snapshot, Content::Snapshot);
    assert!(
        error.ends_with("in database 1, but a node of a cluster has only database 0"),
        "{error}"
    );
    for (command, cause) in [
        ("SELECT 1", "SELECT is not allowed in cluster mode"),
        ("MOVE k 1", "MOVE is not allowed in cluster mode"),
        ("SWAPDB 0 1", "SWAPDB is not allowed in cluster mode"),
        ("COPY k k DB 1", "DB index is out of range"),
    ] {
        let error = refusal(&log(&["SELECT 0", "SET k v", command, "SET j v"]), Content::Log);
        assert!(error.contains(cause), "{error}");
    }
}
