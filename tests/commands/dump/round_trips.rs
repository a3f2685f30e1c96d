//! What Ochre writes, it reads.

use super::samples::{Sample, Words, samples, words};
use super::{FOOTER_LEN, OK, call, damage, payload, restore, sealed};
use crate::harness::Server;

fn run_all(server: &mut Server, commands: &[Words]) -> Vec<Vec<u8>> {
    commands.iter().map(|command| call(server, command)).collect()
}

fn with_ochres_own(mut samples: Vec<Sample>) -> Vec<Sample> {
    let mut add = |name: &str, writes: &[&str], reads: &[&str]| {
        let [writes, reads] =
            [writes, reads].map(|lines| lines.iter().map(|line| words(line)).collect());
        samples.push(Sample { name: name.into(), writes, reads });
    };
    let filter_reads = ["BF.INFO @", "BF.MEXISTS @ a b c d e f", "BF.MADD @ a x y"];
    add("growing filter", &["BF.RESERVE @ 0.01 2", "BF.MADD @ a b c d"], &filter_reads);
    add("fixed filter", &["BF.RESERVE @ 0.1 2 NONSCALING", "BF.ADD @ a"], &filter_reads);
    add("empty stream", &["XGROUP CREATE @ g $ MKSTREAM"], &["XINFO STREAM @ FULL"]);
    add(
        "stream with released entries",
        &[
            "XADD @ 1-1 a 1",
            "XADD @ 2-1 a 2",
            "XADD @ 3-1 a 3",
            "XSETID @ 9-9 ENTRIESADDED 70 MAXDELETEDID 5-5",
            "XGROUP CREATE @ g 0",
            "XREADGROUP GROUP g ochre:released STREAMS @ >",
            "XNACK @ g FAIL IDS 2 3-1 1-1",
        ],
        &["XINFO STREAM @ FULL", "XINFO CONSUMERS @ g", "XREADGROUP GROUP g c CLAIM 0 STREAMS @ >"],
    );
    samples
}

fn holding(sample: &Sample) -> Server {
    let mut server = Server::new();
    let replies = run_all(&mut server, &sample.writes);
    assert!(replies.iter().all(|reply| reply[0] != b'-'), "{}", sample.name);
    server
}

fn split(payload: &[u8]) -> (&[u8], u16) {
    let (body, footer) = payload.split_at(payload.len() - FOOTER_LEN);
    (body, u16::from_le_bytes([footer[0], footer[1]]))
}

#[test]
fn every_type_comes_back_in_every_form() {
    for mut sample in with_ochres_own(samples(2, &[1, 5, 40, 300, 700])) {
        let (mut source, mut target) = (holding(&sample), Server::new());
        let (dumped, name) = (payload(&mut source, "DUMP @"), &sample.name);
        assert_eq!(
            split(&dumped).1,
            if name.starts_with("timed hash") { 12 } else { 11 },
            "{name}"
        );
        assert_eq!(restore(&mut target, &dumped), OK, "{name}");
        sample.reads.push(words("OBJECT ENCODING @"));
        assert!(
            run_all(&mut source, &sample.reads) == run_all(&mut target, &sample.reads),
            "{name}"
        );
    }
}

#[test]
fn damaged_payloads_are_refused_or_give_sound_values() {
    let short = samples(3, &[4]).into_iter().filter(|sample| sample.name.ends_with("Short"));
    for sample in with_ochres_own(short.collect()) {
        let dumped = payload(&mut holding(&sample), "DUMP @");
        let (body, version) = split(&dumped);
        damage(body, version, &sample.reads);
    }
}

#[test]
fn a_long_string_is_compressed() {
    let mut server = Server::new();
    server.run("SETRANGE sample 100000 x");
    assert!(payload(&mut server, "DUMP @").len() < 1500);
}

#[test]
fn a_streams_long_names_are_not_stored_again_for_each_entry() {
    let mut source = Server::new();
    source.check("CONFIG SET stream-node-max-bytes 0 stream-node-max-entries 0 => +OK");
    let add = ["XADD", "sample", "*", &"n".repeat(20_000), "v"];
    (0..1100).for_each(|_| drop(call(&mut source, &add)));
    let mut target = Server::new();
    assert_eq!(restore(&mut target, &payload(&mut source, "DUMP @")), OK);
    target.check("XLEN sample => :1100");
    let bytes: usize = target.run("MEMORY USAGE sample SAMPLES 0")[1..].parse().unwrap();
    assert!(bytes < 4 << 20, "{bytes}");
}

#[test]
fn field_deadlines_still_expire_and_take_version_12_only_while_there_are_any() {
    let mut server = Server::new();
    server.run("HSET sample a 1 b 2");
    server.run("HPEXPIRE sample 100 FIELDS 1 a");
    let timed = payload(&mut server, "DUMP @");
    server.run("HPERSIST sample FIELDS 1 a");
    assert_eq!(split(&payload(&mut server, "DUMP @")).1, 11);
    for _ in ["before the deadline", "after it"] {
        server.run("DEL sample");
        assert_eq!(restore(&mut server, &timed), OK);
        server.wait(1000);
        server.check("HGETALL sample => *2 $1 b $1 2");
    }
}

#[test]
fn a_stream_restored_with_the_highest_count_of_additions_stays_sound() {
    let mut server = Server::new();
    // No nodes, no entries and three zero IDs; then the count, and no groups.
    let body = [&[21, 0, 0, 0, 0, 0, 0, 0, 0, 0x81][..], &[0xff; 8], &[0]].concat();
    assert_eq!(restore(&mut server, &sealed(&body, 11)), OK);
    let commands =
        ["XADD @ 1 a b", "XADD @ 2 a b", "XGROUP CREATE @ g 0", "XREADGROUP GROUP g c STREAMS @ >"];
    let replies = run_all(&mut server, &commands.map(words));
    assert!(replies.iter().all(|reply| reply[0] != b'-'));
    let dumped = payload(&mut server, "DUMP @");
    assert_eq!(restore(&mut server, &dumped), OK);
}
