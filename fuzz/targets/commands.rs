//! Lines of commands, quoted as in redis-cli, against keys of every type. Replies must be whole,
//! and what is stored afterwards must survive a save and a load.
//!
//! Four more words steer the run: `skip MILLIS`, `upkeep`, `other` (client) and `reconnect`.
#![no_main]

use std::mem;

use ochre::base::integer;
use ochre::engine::Mode;
use ochre_fuzz::{Server, requests};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

/// Some commands can double the data, so a long run of them is no small request.
const MOST_LINES: usize = 16;
const STEERING: &[&str] = &[
    "skip 1",
    "skip 101",
    "skip 9999999",
    "upkeep",
    "other",
    "reconnect",
    "MULTI",
    "EXEC",
    "HELLO 3",
    "CONFIG SET notify-keyspace-events AKESTIVmnoc\nPSUBSCRIBE *\nother",
    "CONFIG SET client-output-buffer-limit \"normal 100 0 0\"",
    "CONFIG SET maxmemory-policy allkeys-lfu",
    "CONFIG SET maxmemory-policy volatile-ttl maxmemory 1",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut server = Server::default();
    let mut other = server.connect();
    server.fill();
    for words in requests::split(input).take(MOST_LINES) {
        match (&words[0][..], words.get(1).and_then(|word| integer::parse(word))) {
            (b"skip", Some(millis)) => server.skip(millis as u32),
            (b"upkeep", _) => while server.engine.upkeep() {},
            (b"other", _) => mem::swap(&mut server.client, &mut other),
            (b"reconnect", _) => {
                server.engine.disconnect(server.client);
                server.client = server.connect();
            }
            _ => _ = server.run(&words),
        }
        if server.engine.clients[server.client].mode.intersects(Mode::STOPPED) {
            mem::swap(&mut server.client, &mut other);
        }
    }
    server.check_values();
});

ochre_fuzz::mutator!(change_a_line);

fn change_a_line(input: &mut Vec<u8>, random: &mut SmallRng) -> bool {
    let mut lines: Vec<Vec<u8>> = input.split(|&byte| byte == b'\n').map(Vec::from).collect();
    let at = random.random_range(0..lines.len());
    match random.random_range(0..12) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, STEERING.choose(random).copied().unwrap().into()),
        2 | 3 => lines[at] = requests::request(random).into(),
        4..8 => {
            let line = String::from_utf8_lossy(&lines[at]);
            let related = requests::request_among(random, |group, _| line.contains(group));
            lines.insert(at + random.random_range(0..2), related.into());
        }
        _ => {
            let mut words: Vec<&[u8]> = lines[at].split(|&byte| byte == b' ').collect();
            let (word, start) = (requests::any_word(random), random.random_range(1..=words.len()));
            let end = words.len().min(start + random.random_range(0..4).min(1));
            words.splice(start..end, random.random_ratio(7, 8).then_some(word.as_bytes()));
            lines[at] = words.join(&b' ');
        }
    }
    lines.truncate(MOST_LINES);
    *input = lines.join(&b'\n');
    true
}
