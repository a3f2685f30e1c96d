//! At `maxmemory`: speed, hit rates, stalls, and the resident memory that the kernel sees.

use std::io;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::headline::{GET, MILLION, SET, strings};
use crate::load;
use crate::process::{Stage, resident_bytes};
use crate::report::Goal::{AtMost, Times};
use crate::report::Unit;
use crate::row::{Row, keys, row, trial};
use crate::stalls::{Probe, WORST_PING};
use crate::support::churn::{Shape, Writer, status_bytes};
use crate::support::{Product, Server, encode_request};

const fn megabytes(heading: &'static str) -> Unit {
    Unit::less(heading, |bytes| format!("{:.0} MB", bytes / 1e6))
}

const PEAK: Unit = megabytes("Peak resident memory");
const RESIDENT: Unit = megabytes("Resident memory");
const HIT_RATE: Unit = Unit::more("Hit rate", |share| format!("{:.2}%", 100.0 * share));

const SIZES: [usize; 9] = [16, 200, 3000, 24_000, 65_536, 9000, 1000, 64, 16];
const HELD_KEYS: u64 = 100_000;
const REQUESTS: u64 = 3 * MILLION;

pub fn rows() -> Vec<Row> {
    let limited = |limit, policy| ["--maxmemory", limit, "--maxmemory-policy", policy];
    let mut rows = vec![
        row(
            "under-limit/get/p16",
            Times(2.0),
            strings().send(GET).pipeline(16).settings(&limited("4gb", "allkeys-lru")),
        ),
        row(
            "under-limit/set/p16",
            Times(2.0),
            strings().send(SET).pipeline(16).settings(&limited("4gb", "allkeys-lru")),
        ),
    ];
    for policy in ["allkeys-lru", "allkeys-lfu", "volatile-ttl"] {
        let ttl = if policy == "volatile-ttl" { " EX 3600" } else { "" };
        let filled = keys(1_500_000).preload(&format!("SET old:{{k10}} {{x64}}{ttl}"));
        let new_keys = filled.send(&format!("SET key:{{r10}} {{x64}}{ttl}")).pipeline(16);
        let workload = new_keys.settings(&limited("100mb", policy));
        let row = row(format!("at-limit/{policy}/set/p16"), Times(2.0), workload);
        // Redis refuses some of these writes.
        rows.push(if policy == "volatile-ttl" { row.alone() } else { row });
    }
    for (basis, by_keys) in [("same-memory", false), ("same-keys", true)] {
        for policy in ["allkeys-lru", "allkeys-lfu"] {
            for (trace, scans) in [("zipf", false), ("scans", true)] {
                let name = format!("hit-rate/{basis}/{policy}/{trace}");
                let run = move |stage: Stage| Ok([hit_rate(stage, policy, by_keys, scans)?]);
                rows.push(trial(name, [(HIT_RATE, Times(1.0))], run));
            }
        }
    }
    let shapes =
        [("strings", Shape::Strings), ("hashes", Shape::Hashes), ("zsets", Shape::SortedSets)];
    for (name, shape) in shapes {
        rows.push(trial(format!("shifting-sizes/{name}"), [(PEAK, AtMost(250e6))], move |stage| {
            let server = stage.start(&limited("200mb", "allkeys-lru"))?;
            let mut writer = Writer::new(&server);
            writer.shift_sizes(shape, &SIZES, 200 << 20);
            match writer.flush() {
                // A peer refuses some while its eviction is behind, which only lowers its peak.
                errors @ 1.. if stage.product == Product::Ochre => {
                    Err(io::Error::other(format!("{errors} writes were refused")))
                }
                _ => Ok([status_bytes(&server, "VmHWM") as f64]),
            }
        }));
    }
    for (name, size) in [("100b", 100), ("6kb", 6000), ("40kb", 40_000)] {
        let figures = [(RESIDENT, Times(2.0)), (WORST_PING, AtMost(5.0))];
        rows.push(trial(format!("delete-nine-tenths/{name}"), figures, move |stage| {
            after_deleting(&stage.start(&[])?, size)
        }));
    }
    rows.push(trial("stall/lower-maxmemory", [(WORST_PING, AtMost(5.0))], |stage| {
        let server = stage.start(&["--maxmemory-policy", "allkeys-lru"])?;
        load::preload(&server, &keys(5 * MILLION).preload("SET key:{k10} {x300}"), || ())?;
        let (mut probe, started) = (Probe::connect(&server), Instant::now());
        probe.ask("CONFIG SET maxmemory 100mb");
        while probe.ask("DBSIZE").integer() > 400_000 && started.elapsed().as_secs() < 60 {
            probe.ping_and_pause();
        }
        Ok([probe.worst_ms()])
    }));
    rows
}

/// A cache of 100-byte values before a million keys, whose popularity falls as 1/rank. With `scans`,
/// a third of the requests come in runs of 50,000 keys that are never asked for again. The first
/// half of the trace warms it up.
fn hit_rate(stage: Stage, policy: &str, by_keys: bool, scans: bool) -> io::Result<f64> {
    const PIPELINE: u64 = 200;
    let server = stage.start(&["--maxmemory-policy", policy])?;
    let mut writer = Writer::new(&server);
    load::preload(&server, &keys(HELD_KEYS).preload("SET old:{k10} {x100}"), || ())?;
    let used = writer.client.info("used_memory").and_then(|text| text.parse().ok());
    let limit: i64 = if by_keys { used.expect("INFO has it") } else { 20 << 20 };
    writer.client.run(&format!("CONFIG SET maxmemory {limit}"));
    let (mut random, mut hits) = (SmallRng::seed_from_u64(1), 0);
    for first in (0..REQUESTS).step_by(PIPELINE as usize) {
        // Buffers and tables have by now taken their share of the limit.
        if by_keys && first == REQUESTS / 4 {
            let missing = HELD_KEYS as i64 - writer.client.run("DBSIZE").integer();
            let limit = limit + missing * limit / HELD_KEYS as i64;
            writer.client.run(&format!("CONFIG SET maxmemory {limit}"));
        }
        let names = Vec::from_iter((first..first + PIPELINE).map(|at| {
            let rank = (MILLION as f64).powf(random.random()) as u64;
            format!("key:{:010}", if scans && at / 50_000 % 3 == 2 { MILLION + at } else { rank })
        }));
        let requests = names.iter().flat_map(|name| encode_request(&["GET", name]));
        writer.client.send_raw(&Vec::from_iter(requests));
        for name in &names {
            if writer.client.read().value.is_null() {
                writer.send(&[b"SET", name.as_bytes(), &[b'x'; 100]]);
            } else {
                hits += u64::from(first >= REQUESTS / 2);
            }
        }
        writer.flush();
    }
    let held = writer.client.run("DBSIZE").integer() as u64;
    if by_keys && held.abs_diff(HELD_KEYS) > HELD_KEYS / 100 {
        return Err(io::Error::other(format!("it holds {held} keys")));
    }
    Ok(hits as f64 / (REQUESTS / 2) as f64)
}

/// Resident memory, and the worst PING, in the three seconds after 90% of 500 MB go at random.
fn after_deleting(server: &Server, size: usize) -> io::Result<[f64; 2]> {
    let count = 500 * MILLION / (size as u64 + 32);
    load::preload(server, &keys(count).preload(&format!("SET key:{{k10}} {{x{size}}}")), || ())?;
    let (mut writer, mut random) = (Writer::new(server), SmallRng::seed_from_u64(1));
    for number in (0..count).filter(|_| random.random_bool(0.9)) {
        writer.send(&["DEL", &format!("key:{number:010}")]);
    }
    writer.flush();
    let (mut probe, started) = (Probe::connect(server), Instant::now());
    while started.elapsed() < Duration::from_secs(3) {
        probe.ping_and_pause();
    }
    Ok([resident_bytes(server)? as f64, probe.worst_ms()])
}
