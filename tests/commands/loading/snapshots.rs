use ochre::persist::snapshot::Snapshot;
use ochre::rdb::Writer;
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::*;
use crate::dump::samples::{KEY, samples};
use crate::harness::START;

const LIBRARY: &str = "#!lua name=l\nredis.register_function('f', function() return 7 end)";

fn save(server: &mut Server) -> Vec<u8> {
    let snapshot = Snapshot::start(&mut server.engine, Vec::new(), Vec::new(), |out, _| Ok(out));
    snapshot.unwrap().finish(&mut server.engine).unwrap()
}

fn run(server: &mut Server, words: &[impl AsRef<[u8]>]) {
    let mut request = Reply::default();
    request.bulks(words);
    assert!(!server.exchange(server.client, &request.buffer).starts_with(b"-"));
}

fn digest(server: &mut Server) -> String {
    server.engine.config.enable_debug_command = ochre::config::Access::Yes;
    server.run("DEBUG DIGEST")
}

/// A server with every type of value at these sizes.
fn filled(sizes: &[usize]) -> Server {
    let mut server = Server::new();
    for (index, sample) in samples(3, sizes).iter().enumerate() {
        server.run(&format!("SELECT {}", index % 3));
        sample.writes.iter().for_each(|words| run(&mut server, words));
        server.run(&format!("RENAME {KEY} {index}"));
        if index % 4 == 0 {
            server.run(&format!("PEXPIRE {index} 5000"));
        }
    }
    server.check("BF.ADD bloom a => :1\nSELECT 0 => +OK");
    server
}

/// A file with no checksum.
fn file(head: &str, parts: &[&[u8]]) -> Vec<u8> {
    [head.as_bytes(), &parts.concat(), b"\xff\0\0\0\0\0\0\0\0"].concat()
}

#[test]
fn every_type_comes_back_however_the_bytes_arrive() {
    let mut source = filled(&[1, 40, 1200]);
    run(&mut source, &["FUNCTION", "LOAD", LIBRARY]);
    let bytes = save(&mut source);
    let (mut server, found) = loaded(&bytes, Content::Snapshot);
    assert_eq!((found.keys, found.len), (64, bytes.len() as u64));
    assert_eq!(found.aux_field("redis-bits"), Some(&b"64"[..]));
    assert_eq!(digest(&mut server), digest(&mut source));
    server.check("FCALL f 0 => :7\nPTTL 0 => :5000");

    let (bytes, mut server) = ([bytes, log(&["DEL 0"])].concat(), Server::new());
    let going_on = &mut |_: &mut _, _| ControlFlow::Continue(());
    load(&mut server.engine, Trickle(&bytes), 0, Content::Log, going_on).unwrap();
    source.run("DEL 0");
    assert_eq!(digest(&mut server), digest(&mut source));
}

#[test]
fn values_longer_than_a_block_come_back() {
    let (mut source, mut random) = (Server::new(), SmallRng::seed_from_u64(1));
    let mut noise =
        |len, most| -> Vec<u8> { (0..len).map(|_| random.random_range(0..=most)).collect() };
    for (key, most) in [("noise", 255), ("packed", 1), ("zeros", 0)] {
        run(&mut source, &[b"SET", key.as_bytes(), &noise(700_000, most)]);
        run(&mut source, &[b"RPUSH", &b"list"[..], &noise(300_000, most)]);
    }
    source.check("BF.RESERVE bloom 0.001 400000 => +OK\nBF.ADD bloom a => :1");
    let script = "for i = 1, 3000 do local name = i .. string.rep('x', 100)
        redis.call('sadd', 'set', name) redis.call('zadd', 'zset', i % 77, name)
        redis.call('hsetex', 'hash', 'px', 9000 + i, 'fields', 1, name, i)
        redis.call('xadd', 'stream', '*', 'f', name) end
        for i = 1, 4 do redis.call('xgroup', 'create', 'stream', i, 0)
        redis.call('xreadgroup', 'group', i, 'c', 'streams', 'stream', '>') end";
    run(&mut source, &["EVAL", script, "0"]);
    let bytes = save(&mut source);
    let mut server = loaded(&bytes, Content::Snapshot).0;
    assert_eq!(digest(&mut server), digest(&mut source));
    for read in ["XINFO GROUPS stream", "ZRANGE zset 1000 1100", "BF.EXISTS bloom a"] {
        assert_eq!(server.run(read), source.run(read));
    }
    for cut in (1..bytes.len()).step_by(250_007) {
        let found = failure(&bytes[..cut], Content::Snapshot);
        assert!(
            found.ends_with("the file ends too soon") && (cut == 1 || found.contains("key '")),
            "{found}"
        );
    }
}

#[test]
fn every_cut_and_flipped_bit_is_an_error() {
    let mut source = Server::new();
    for sample in samples(3, &[3]).iter().skip(7).take(7) {
        sample.writes.iter().for_each(|words| run(&mut source, words));
        run(&mut source, &["RENAME", KEY, &sample.name[..3]]);
    }
    source.run(&format!("SET packed {} EX 9", "ab".repeat(40)));
    let (whole, mut server) = (save(&mut source), Server::new());
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for bytes in [&whole[..at], &flipped] {
            server.run("FLUSHALL");
            assert!(load_into(&mut server, bytes, Content::Snapshot).is_err(), "byte {at}");
        }
    }
}

#[test]
fn expired_keys_are_kept_only_for_a_log() {
    let past = (START - 1).to_le_bytes();
    let bytes = file("REDIS0011", &[b"\xfc", &past, b"\0\x01a\x011\0\x01b\x012"]);
    let (mut server, found) = loaded(&bytes, Content::Snapshot);
    assert_eq!((found.keys, found.expired_keys, server.run("DBSIZE")), (1, 1, ":1".into()));
    let (mut server, found) = loaded(&bytes, Content::Base);
    assert_eq!((found.keys, found.expired_keys), (2, 0));
    load_into(&mut server, &log(&["PERSIST a"]), Content::Log).unwrap();
    server.check("GET a => $1 1");
}

#[test]
fn every_opcode_is_understood() {
    let mut library = vec![245];
    Writer::new(&mut library).string(LIBRARY.as_bytes());
    let seconds = 1_800_000_050_u32.to_le_bytes();
    let module =
        b"\xf7\x81\x12\x34\x56\x78\x9a\xbc\xde\xf0\x02\x01\x01\x05\x03abcd\x04abcdefgh\x05\x01x\0";
    let shared: &[&[u8]] = &[
        b"\xfa\x01n\xc0\x07",
        &library,
        module,
        b"\xfe\x00\xfb\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x01\xf4\x05\x01\x01",
        b"\xfd",
        &seconds,
        b"\xf8\x40\x64\0\xc1\xe8\x03\x01v",
        b"\xf9\x09\x02\x05empty\0",
    ];
    let import: &[&[u8]] = &[b"\xf3\x03job\x02\x01\x02\x05\x06"];
    for bytes in [file("REDIS0014", shared), file("VALKEY080", &[import, shared].concat())] {
        let (mut server, found) = loaded(&bytes, Content::Snapshot);
        assert_eq!(found.keys, 1);
        assert_eq!(found.aux, [(b"n".to_vec(), b"7".to_vec())]);
        assert_eq!(server.run("EXPIRETIME 1000"), format!(":{}", u32::from_le_bytes(seconds)));
        server.check("OBJECT IDLETIME 1000 => :100\nFCALL f 0 => :7\nRANDOMKEY => $4 1000");
    }
    assert_eq!(loaded(b"REDIS0001\0\x01a\x011\xff", Content::Snapshot).1.keys, 1);
}

#[test]
fn what_cannot_be_loaded_is_named() {
    for (body, text) in [
        (&b"\x1c\x01k"[..], "9, key 'k': unsupported array"),
        (b"\x40\x01k", "9, key 'k': unknown type"),
        (
            b"\xf3\x01abcd\x02\x01\0\0\x01k\x01v",
            "18, key 'k': unsupported key with a module's metadata",
        ),
        (
            b"\x07\x01k\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03",
            "9, key 'k' of type module: unsupported module type ReJSON-RL (revision 3)",
        ),
        (
            b"\xfe\x10\0\x01k\x01v",
            "11, key 'k' of type string: it is in database 16, but 'databases' is 16",
        ),
        (b"\0\x01k\x01v\x02\x01k\x01\x01m", "14, key 'k' of type set: the key is repeated"),
        (b"\x02\x01k\x02\x01m\x01m", "9, key 'k' of type set: an element is repeated"),
        (b"\xf5\x01x", "9: a library failed: ERR Missing library metadata"),
    ] {
        assert_eq!(
            failure(&file("REDIS0014", &[body]), Content::Snapshot),
            format!("at offset {text}")
        );
    }
    for head in ["REDIS0015", "REDIS0080", "REDIS0000", "VALKEY081"] {
        let expected = format!("at offset 0: unsupported RDB version {head}");
        assert_eq!(failure(&file(head, &[]), Content::Snapshot), expected);
    }
    assert_eq!(failure(&log(&["PING"]), Content::Snapshot), "at offset 0: this is not an RDB file");
}
