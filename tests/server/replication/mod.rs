//! Ochre as its own primary and replica. tests/interop has the other servers, and random faults.

mod clients;
mod links;
mod syncs;

use crate::support::{Server, Value};

const DEBUG: [&str; 2] = ["--enable-debug-command", "yes"];

fn server(flags: &[&str]) -> Server {
    Server::ochre(&[&DEBUG, flags].concat())
}

fn replica_of(primary: &Server, flags: &[&str]) -> Server {
    let replica = server(flags);
    replica.follow(primary.port());
    replica.catch_up_with(primary);
    replica
}

#[track_caller]
fn assert_copies(replica: &Server, primary: &Server) {
    replica.catch_up_with(primary);
    assert_eq!(replica.run("DEBUG DIGEST"), primary.run("DEBUG DIGEST"));
}

#[track_caller]
fn assert_refused(reply: Value, start: &str) {
    assert!(
        matches!(&reply, Value::Error(text) if text.starts_with(start.as_bytes())),
        "{reply:?}"
    );
}

fn ok() -> Value {
    Value::simple("OK")
}
