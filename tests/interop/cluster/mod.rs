//! Cluster mode as its users see it: through redis-cli, beside Redis Cluster, and when parts fail.

mod addresses;
mod channels;
mod failover;
mod outages;
mod removal;
mod replies;
mod restarts;
mod stale;
mod tools;

use crate::support::{Cluster, Value, eventually};

/// The slot of the key `b`, which is the first primary's.
const SLOT_B: i64 = 3300;
/// The slot of the key `a`, which is the last primary's.
const SLOT_A: i64 = 15495;
/// For tests that wait for a lease to end. The others keep the default, so as to see no failover.
const QUICK: &[&str] = &["--cluster-node-timeout", "2000"];

#[track_caller]
fn assert_error(reply: &Value, part: &str) {
    assert!(reply.is_error() && reply.text().contains(part), "{reply:?} is no error with {part:?}");
}

/// Sends a command until it is answered with OK.
fn await_ok(cluster: &Cluster, node: usize, line: &str) {
    eventually(&format!("node {node} takes {line}"), || {
        let reply = cluster[node].client().try_call(&Vec::from_iter(line.split(' ')));
        reply.is_ok_and(|reply| reply.value == Value::simple("OK"))
    });
}
