//! An RDB file, or a payload with no checksum, is loaded or refused. What loads can be read, changed,
//! dumped and restored.
#![no_main]

#[path = "../../tests/commands/dump/foreign.rs"]
mod foreign;

use ochre::persist::load::Content;
use ochre_fuzz::{Server, requests};

/// Those that do not suit the type of `key` fail.
const USES: &str = "\
    MEMORY USAGE key
    COPY key copy
    GETRANGE key 0 9
    PFCOUNT key
    PFMERGE union key
    PFADD key a
    LRANGE key 0 -1
    LMOVE key key LEFT RIGHT
    SUNION key copy
    SPOP key
    ZRANGE key 0 -1 WITHSCORES
    ZINCRBY key 1 a
    GEOSEARCH key FROMLONLAT 0 0 BYRADIUS 99999 KM WITHCOORD
    HGETALL key
    HPTTL key FIELDS 2 a b
    HINCRBY key a 1
    BF.MADD key a b
    BF.INFO key
    XINFO STREAM key FULL
    XREVRANGE key + -
    XADD key * a 1
    XREADGROUP GROUP g c CLAIM 0 STREAMS key >
    XAUTOCLAIM key g a 0 0
    XPENDING key g - + 9
    XTRIM key MAXLEN 1
    XINFO GROUPS key
    XINFO CONSUMERS key g";

const NO_CHECKSUM: [u8; 8] = [0; 8];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut server = Server::default();
    if input.starts_with(b"REDIS") || input.starts_with(b"VALKEY") {
        _ = server.load(input, Content::Snapshot);
    } else {
        let payload = [input, &NO_CHECKSUM].concat();
        server.run(&[b"RESTORE", &b"key"[..], b"0", &payload]);
        server.run(&[b"FUNCTION", &b"RESTORE"[..], &payload]);
    }
    server.check_values();
    if server.ask(&["EXISTS", "key"]).integer() == 1 {
        requests::split(USES.as_bytes()).for_each(|words| _ = server.run(&words));
        server.check_values();
    }
});

/// A value as a payload, and as the only one in a file.
fn in_both_forms(version: u16, body: &[u8]) -> [Vec<u8>; 2] {
    let head =
        if version < 80 { format!("REDIS{version:04}") } else { format!("VALKEY{version:03}") };
    let file = [head.as_bytes(), &body[..1], b"\x03key", &body[1..], b"\xff", &NO_CHECKSUM];
    [[body, &version.to_le_bytes()].concat(), file.concat()]
}

ochre_fuzz::seeds!({
    let mut server = Server::default();
    server.fill();
    server.ask(&["FUNCTION", "LOAD", "#!lua name=a\nredis.register_function('a', function() end)"]);
    let mut payloads = vec![server.ask(&["FUNCTION", "DUMP"])];
    for key in server.ask(&["KEYS", "*"]).items() {
        payloads.push(server.ask(&[b"DUMP", key.bytes()]));
    }
    let own = payloads.iter().flat_map(|payload| {
        let (body, footer) = payload.bytes().split_last_chunk::<10>().unwrap();
        in_both_forms(footer[0].into(), body)
    });
    let foreign = foreign::values().into_iter();
    let foreign = foreign.flat_map(|(version, body, _)| in_both_forms(version, &body));
    Vec::from_iter(own.chain(foreign).chain([server.save()]))
});
