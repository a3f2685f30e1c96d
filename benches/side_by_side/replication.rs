//! What a replica costs its primary, and how long a full sync takes.
//!
//! Each product has a replica of its own kind. Under load that shares the generator's core; for a
//! full sync, both servers may use both cores.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use crate::headline::{SET, strings};
use crate::process::{Stage, shared_resident_bytes};
use crate::report::Goal::{AtMost, Times};
use crate::row::{Row, row, trial};
use crate::saving::{EXTRA_MEMORY, KEYS, TIME, filled};
use crate::support::Server;

const PATIENCE: Duration = Duration::from_secs(120);
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
const NO_DELAY: [&str; 2] = ["--repl-diskless-sync-delay", "0"];
/// The peers' quickest way, which is not their default.
const FROM_SOCKET: [&str; 2] = ["--repl-diskless-load", "swapdb"];

pub fn rows() -> Vec<Row> {
    let set = strings().send(SET).pipeline(16).settings(&NO_DELAY).with_replica();
    vec![
        row("replica/set-16", Times(2.0), set),
        trial("full-sync/time", [(TIME, Times(2.0))], |stage| {
            Ok([full_sync(stage, &filled(stage, None)?, || Ok(()))?.as_secs_f64()])
        })
        .rounds(3),
        // Reading the figure holds the primary up, so it has a run of its own.
        trial("full-sync/memory", [(EXTRA_MEMORY, AtMost(10.0))], |stage| {
            let primary = filled(stage, None)?;
            let (before, mut most) = (shared_resident_bytes(&primary)?, 0);
            full_sync(stage, &primary, || {
                shared_resident_bytes(&primary).map(|now| most = most.max(now))
            })?;
            Ok([100.0 * most.saturating_sub(before) as f64 / before as f64])
        }),
    ]
}

/// From REPLICAOF until the replica has every key and is linked.
fn full_sync(
    stage: Stage,
    primary: &Server,
    mut check: impl FnMut() -> io::Result<()>,
) -> io::Result<Duration> {
    let replica = stage.on_both_cores(|| Server::start(stage.product, &FROM_SOCKET))?;
    assert!(!primary.run("CONFIG SET repl-diskless-sync-delay 0").is_error());
    let (mut client, started) = (replica.client(), Instant::now());
    replica.follow(primary.port());
    while !client.run("INFO replication").text().contains("master_link_status:up") {
        if started.elapsed() > PATIENCE {
            return Err(io::Error::other("the sync did not end"));
        }
        check()?;
        thread::sleep(CHECK_INTERVAL);
    }
    let time = started.elapsed();
    assert_eq!(client.run("DBSIZE").integer() as u64, KEYS);
    Ok(time)
}
