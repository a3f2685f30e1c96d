//! Each fault, at each operation of a run that writes, saves, rewrites and restarts.
//!
//! `OCHRE_POWER_CUTS` (default 1) is how many outcomes of a power cut are tried after each.

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::disk::{Fault, TestDisk};
use super::node::Node;

/// Counts the transactions that raise two counters together.
#[derive(Default)]
struct Tally {
    tried: u64,
    /// The last value that a client was told of, and the last that it was promised is on the disk.
    acknowledged: u64,
    synced: u64,
    saved_beside_broken_log: bool,
}

impl Tally {
    fn write(&mut self, node: &mut Node) -> bool {
        self.tried += 1;
        let replies = node.run("MULTI; INCR a; INCR b; EXEC");
        let Some((_, value)) = replies.rsplit_once(" :") else {
            assert!(replies.contains("-MISCONF"), "{replies}");
            return false;
        };
        self.acknowledged = value.parse().unwrap();
        if node.engine.config.appendfsync.word() == "always" {
            self.synced = self.acknowledged;
        }
        true
    }

    fn await_sync(&mut self, node: &mut Node) {
        node.send(node.client, "WAITAOF 1 0 1000");
        node.until(1, |node| node.engine.blocked_clients() == 0);
        if node.run("PING").starts_with("*2 :1") {
            self.synced = self.acknowledged;
        }
    }

    #[track_caller]
    fn check(&self, disk: &TestDisk, least: u64, case: &str) {
        // A snapshot saved while the log was broken may hold more than it, so the start has to ask.
        let start = Node::start(disk, "").or_else(|error| match self.saved_beside_broken_log {
            true => Node::start(disk, "appendonly yes"),
            false => Err(error),
        });
        let mut node = start.unwrap_or_else(|error| panic!("{case}: {error}"));
        let [a, b] = ["INCRBY a 0", "INCRBY b 0"].map(|read| node.run(read)[1..].parse().unwrap());
        assert!(a == b && (least..=self.tried).contains(&a), "{case}: {a} and {b}, not {least}");
    }
}

fn is_broken(node: &mut Node) -> bool {
    node.run("INFO persistence").contains("aof_last_write_status:err")
}

/// Returns the server, unless it could not start.
fn run(disk: &TestDisk, settings: &str, tally: &mut Tally) -> Option<Node> {
    let mut node = Node::start(disk, settings).ok()?;
    for job in ["BGSAVE", "BGREWRITEAOF", "SAVE", "BGREWRITEAOF; BGSAVE SCHEDULE"] {
        tally.write(&mut node);
        let mut was_broken = is_broken(&mut node);
        node.run(job);
        for _ in 0..3 {
            tally.write(&mut node);
            was_broken |= is_broken(&mut node);
            node.tick(1);
        }
        // The second may be a job that was scheduled.
        node.finish_jobs();
        node.finish_jobs();
        tally.saved_beside_broken_log |=
            (was_broken || is_broken(&mut node)) && job.contains("SAVE");
        tally.write(&mut node);
        tally.await_sync(&mut node);
        if disk.is_halted() {
            break;
        }
    }
    tally.write(&mut node);
    Some(node)
}

/// A folder that has only a snapshot, which holds the first `count` transactions.
fn with_snapshot(count: u64, random: &mut SmallRng) -> TestDisk {
    let (mut node, disk) = super::start("appendonly no");
    node.check(&format!("MSET a {count} b {count}; SAVE => +OK +OK"));
    disk.after_power_cut(random)
}

fn at_every_operation(fault: Fault, settings: &str) {
    let mut random = SmallRng::seed_from_u64(1);
    let power_cuts = std::env::var("OCHRE_POWER_CUTS").map_or(1, |count| count.parse().unwrap());
    let first = with_snapshot(5, &mut random);
    for operation in 0.. {
        let case = format!("{fault:?} at operation {operation}");
        let (disk, mut tally) = (
            first.after_kill(),
            Tally { tried: 5, acknowledged: 5, synced: 5, saved_beside_broken_log: false },
        );
        disk.plan(operation, fault);
        let node = run(&disk, settings, &mut tally);
        let has_struck = disk.operations() > operation;
        for _ in 0..power_cuts {
            tally.check(&disk.after_power_cut(&mut random), tally.synced, &case);
        }
        let restarted = disk.after_kill();
        tally.check(&restarted, tally.acknowledged, &case);
        if fault == Fault::Halt {
            // What a start has found must not be lost to a power cut after it.
            tally.check(&restarted.after_power_cut(&mut random), tally.acknowledged, &case);
        } else if let Some(mut node) = node {
            assert!(node.run("GET a").starts_with('$'), "{case}: reads go on");
            disk.mend();
            node.until(100, |node| tally.write(node));
            while tally.synced < tally.acknowledged {
                tally.await_sync(&mut node);
            }
            tally.check(&disk.after_power_cut(&mut random), tally.acknowledged, &case);
        }
        if !has_struck {
            return assert!(operation > 60, "the run is shorter than it was meant to be");
        }
    }
}

#[test]
fn a_kill_or_a_power_cut_at_any_operation_keeps_what_was_promised() {
    at_every_operation(Fault::Halt, "appendfsync everysec");
    at_every_operation(Fault::Halt, "appendfsync always");
}

#[test]
fn a_failure_of_any_operation_loses_nothing_and_mends_itself() {
    at_every_operation(Fault::Error, "appendfsync everysec");
    at_every_operation(Fault::Error, "appendfsync always");
}

#[test]
fn a_disk_that_fills_up_at_any_operation_loses_nothing_and_mends_itself() {
    at_every_operation(Fault::Full, "appendfsync everysec");
    at_every_operation(Fault::Full, "appendfsync always");
}
