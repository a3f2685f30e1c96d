//! What keeping data costs: the log under writes, a snapshot under overwrites, and a restart.
//!
//! For a snapshot and a restart a server may use both cores, as its second thread or process is the
//! point. The overwrites then come from one connection that sleeps while it waits.

use std::io;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::headline::{MILLION, SET, one_collection, strings};
use crate::load;
use crate::process::{Stage, shared_resident_bytes};
use crate::report::Goal::{AtMost, Times};
use crate::report::Unit;
use crate::row::{Data, Row, keys, row, trial};
use crate::support::{Client, Server};
use crate::template::{Batch, Order, Template};

pub const KEYS: u64 = 3 * MILLION;
const PIPELINE: usize = 64;
const PATIENCE: Duration = Duration::from_secs(120);
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub const EXTRA_MEMORY: Unit = Unit::less("Extra memory", |percent| format!("{percent:.1}%"));
const PAUSE: Unit = Unit::less("Longest wait for a pipeline", |time| format!("{time:.2} ms"));
pub const TIME: Unit = Unit::less("Time", |seconds| format!("{seconds:.2} s"));

/// A value of 200 random digits, which LZF cannot shorten.
pub fn overwrite() -> String {
    format!("SET key:{{k10}} {}{{r2}}", "{r18}".repeat(11))
}

pub fn rows() -> Vec<Row> {
    let set = |settings| strings().send(SET).pipeline(16).keeping_data().settings(settings);
    let logging =
        |policy| [&["--save", "", "--appendonly", "yes", "--appendfsync"][..], &[policy]].concat();
    let (everysec, always) = (logging("everysec"), logging("always"));
    vec![
        row("log/everysec", Times(2.0), set(&everysec)),
        row("log/always", Times(2.0), set(&always)),
        row("log/own-defaults", Times(1.0), set(&[])),
        trial("bgsave/memory", [(EXTRA_MEMORY, AtMost(10.0))], |stage| {
            let server = filled(stage, None)?;
            let (before, mut most) = (shared_resident_bytes(&server)?, 0);
            // Reading the figure holds the server up, so pauses are timed in a run of their own.
            while_saving(&server, &overwrite(), || {
                shared_resident_bytes(&server).map(|now| most = most.max(now))
            })?;
            Ok([100.0 * most.saturating_sub(before) as f64 / before as f64])
        }),
        trial("bgsave/keys", [(PAUSE, AtMost(5.0)), (TIME, Times(1.0))], |stage| {
            while_saving(&filled(stage, None)?, &overwrite(), || Ok(()))
        })
        .rounds(3),
        trial("bgsave/keys-and-5m-zset", [(PAUSE, AtMost(5.0)), (TIME, Times(1.0))], |stage| {
            let big = one_collection(5 * MILLION, "ZADD big 1{m7} member:{m7}");
            let commands = format!("{}; ZINCRBY big 1 member:{{m7}}", overwrite());
            while_saving(&filled(stage, Some(&big))?, &commands, || Ok(()))
        }),
        trial("restart/snapshot", [(TIME, Times(2.0))], |stage| {
            restart(stage, &["--appendonly", "no"])
        }),
        trial("restart/own-defaults", [(TIME, Times(2.0))], |stage| restart(stage, &[])),
    ]
}

fn fill(server: &Server) -> io::Result<()> {
    load::preload(server, &keys(KEYS).preload(&overwrite()), || ())
}

pub fn filled(stage: Stage, more: Option<&Data>) -> io::Result<Server> {
    let server = stage.on_both_cores(|| Server::start(stage.product, &[]))?;
    more.map_or(Ok(()), |data| load::preload(&server, data, || ()))?;
    fill(&server).map(|()| server)
}

fn is_persisting(client: &mut Client, what: &str) -> bool {
    String::from_utf8_lossy(client.run("INFO persistence").bytes()).contains(what)
}

/// Sends `commands` all through a BGSAVE. Returns the longest wait in milliseconds, and the
/// seconds that the save took.
fn while_saving(
    server: &Server,
    commands: &str,
    mut check: impl FnMut() -> io::Result<()>,
) -> io::Result<[f64; 2]> {
    let template = Template::parse(commands, &keys(KEYS).members(5 * MILLION), b"");
    let copies = PIPELINE / template.commands;
    let (mut batch, mut client) =
        (Batch::new(template, copies, Order::Random, false), server.client());
    let started = Instant::now();
    assert!(!client.run("BGSAVE").is_error());
    let mut longest = started.elapsed();
    loop {
        let checked = Instant::now();
        while checked.elapsed() < CHECK_INTERVAL {
            let ((requests, replies), sent) = (batch.render(batch.copies), Instant::now());
            client.send_raw(requests);
            assert!((0..replies).all(|_| !client.read().value.is_error()));
            longest = longest.max(sent.elapsed());
        }
        check()?;
        let asked = Instant::now();
        let is_saving = is_persisting(&mut client, "rdb_bgsave_in_progress:1");
        longest = longest.max(asked.elapsed());
        if !is_saving && is_persisting(&mut client, "rdb_last_bgsave_status:ok") {
            return Ok([longest.as_secs_f64() * 1000.0, started.elapsed().as_secs_f64()]);
        }
        if !is_saving || started.elapsed() > PATIENCE {
            return Err(io::Error::other("the save failed"));
        }
    }
}

/// From the start of the process until it answers, after a clean stop. The median of three.
fn restart(stage: Stage, flags: &[&str]) -> io::Result<[f64; 1]> {
    let folder = TempDir::new()?;
    let start = || stage.on_both_cores(|| Server::keeping(stage.product, folder.path(), flags));
    let mut first = start()?;
    fill(&first)?;
    first.client().send(&["SHUTDOWN"]);
    assert!(first.wait_for_exit().success());
    let mut times = [0.0; 3];
    for time in &mut times {
        let (started, server) = (Instant::now(), start()?);
        *time = started.elapsed().as_secs_f64();
        assert_eq!(server.client().run("DBSIZE").integer() as u64, KEYS);
    }
    times.sort_by(f64::total_cmp);
    Ok([times[1]])
}
