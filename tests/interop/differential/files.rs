//! The peers' snapshots and logs load to the same contents in Ochre as in the peers themselves.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use ochre::base::clock::Clock;
use ochre::persist::load::{Content, load};

use super::generator::{Generator, Route};
use super::replay::Node;
use super::state::{Callee, KeyState};
use super::{families, setting};
use crate::samples::{KEY, samples};
use crate::support::{Client, Product, Server, Value, encode_request};

const LIBRARY: &str = "#!lua name=kept\nredis.register_function('kept', function() return 7 end)";

impl Callee for Node {
    fn call(&mut self, args: &[&[u8]]) -> Value {
        Value::read(&mut &self.run(&encode_request(args))[..], &mut Vec::new()).unwrap()
    }
}

fn loaded(paths: impl IntoIterator<Item = impl AsRef<Path>>, content: Content) -> Node {
    let mut node = Node::with_clock(Clock::system(), 1);
    for path in paths {
        let (path, going_on) = (path.as_ref(), &mut |_: &mut _, _| ControlFlow::Continue(()));
        let (file, size) = (File::open(path).unwrap(), fs::metadata(path).unwrap().len());
        let found = load(&mut node.engine, file, size, content, going_on);
        assert!(!found.unwrap_or_else(|error| panic!("{path:?} {error}")).is_torn);
    }
    node
}

fn assert_same(node: &mut Node, peer: &mut Client, product: Product, case: &str) {
    for database in (0..16).rev().map(|number: u8| number.to_string()) {
        let mut keys = BTreeSet::new();
        for server in [node as &mut dyn Callee, peer] {
            server.call(&[b"SELECT", database.as_bytes()]);
            keys.extend(
                server.call(&[b"KEYS", b"*"]).items().iter().map(|key| key.bytes().to_vec()),
            );
        }
        for key in keys {
            let (ours, mut theirs) = (KeyState::read(node, &key), KeyState::read(peer, &key));
            // Valkey describes a stream in other words, so its stream is described by Ochre.
            if product == Product::Valkey && theirs.kind == "stream" {
                let payload = peer.call(&[b"DUMP", &key[..]]);
                node.call(&[b"RESTORE", &key, b"0", payload.bytes(), b"REPLACE"]);
                theirs.entries = KeyState::read(node, &key).entries;
            }
            assert_eq!(ours, theirs, "{case}, key {} of database {database}", key.escape_ascii());
        }
    }
    let count = |list: Value| list.items().len();
    assert_eq!(
        count(node.call(&[b"FUNCTION", b"LIST"])),
        count(peer.run("FUNCTION LIST")),
        "{case}"
    );
}

fn assert_same_snapshot(server: &Server, product: Product, case: &str) {
    let (mut peer, ok) = (server.client(), Value::simple("OK"));
    assert_eq!(peer.run("DEBUG RELOAD"), ok);
    let mut node = loaded([server.directory().join("dump.rdb")], Content::Snapshot);
    assert_same(&mut node, &mut peer, product, &format!("{case}, snapshot"));
}

fn assert_same_log(server: &Server, product: Product, case: &str) {
    let (mut peer, folder) = (server.client(), server.directory().join("appendonlydir"));
    assert_eq!(peer.run("DEBUG LOADAOF"), Value::simple("OK"));
    let manifest = fs::read_to_string(folder.join("appendonly.aof.manifest")).unwrap();
    let parts = manifest.lines().filter(|line| !line.contains("type h"));
    let paths = parts.map(|line| folder.join(line.split(' ').nth(1).unwrap()));
    assert_same(&mut loaded(paths, Content::Log), &mut peer, product, case);
}

fn rewrite(peer: &mut Client, has_preamble: bool) {
    peer.call(&["CONFIG", "SET", "aof-use-rdb-preamble", if has_preamble { "yes" } else { "no" }]);
    assert!(!peer.run("BGREWRITEAOF").is_error());
    let is_done = (0..10_000).any(|_| {
        thread::sleep(Duration::from_millis(5));
        peer.info("aof_rewrite_in_progress").as_deref() == Some("0")
    });
    assert!(is_done);
}

fn loads_files_of(product: Product) {
    let flags = "--appendonly yes --appendfsync no --aof-timestamp-enabled yes --hz 200 \
        --auto-aof-rewrite-percentage 0 --enable-debug-command yes --maxmemory-policy allkeys-lfu";
    let server = Server::start(product, &flags.split(' ').collect::<Vec<_>>());
    let mut peer = server.client();
    for (index, sample) in samples(4, &[1, 40, 1200]).iter().enumerate() {
        sample.writes.iter().for_each(|write| assert!(!peer.call(write).is_error()));
        peer.run(&format!("RENAME {KEY} {index}"));
    }
    assert!(!peer.call(&["FUNCTION", "LOAD", LIBRARY]).is_error());
    let first_seed = setting("OCHRE_SEED", 1);
    for seed in first_seed * 12..(first_seed + setting("OCHRE_SEEDS", 1)) * 12 {
        let case = format!("{product:?}, seed {seed}");
        assert_same_log(&server, product, &case);
        assert_same_snapshot(&server, product, &case);
        rewrite(&mut peer, seed % 2 == 1);
        assert_same_log(&server, product, &format!("{case}, rewritten"));

        peer.run("FLUSHALL");
        rewrite(&mut peer, true);
        let route = if seed % 3 == 0 { Route::ThroughLua } else { Route::Direct };
        let mut generator = Generator::new(families::ALL, route, seed as u64);
        let mut commands = generator.fill();
        commands.extend((0..600).map(|_| generator.command()));
        // Valkey lets a group have read more entries than were added. Redis and Ochre do not.
        let states_reads =
            |args: &[Vec<u8>]| args.iter().any(|arg| arg.eq_ignore_ascii_case(b"ENTRIESREAD"));
        commands.retain(|command| product == Product::Redis || !states_reads(&command.args));
        commands.iter().for_each(|command| drop(peer.call(&command.args)));
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn files_of_redis_load() {
    loads_files_of(Product::Redis);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn files_of_valkey_load() {
    loads_files_of(Product::Valkey);
}

#[test]
#[ignore = "needs the peers, and a folder of RDB files in OCHRE_RDB_FILES"]
fn collected_files_load_as_in_redis() {
    let folder =
        env::var_os("OCHRE_RDB_FILES").expect("OCHRE_RDB_FILES names a folder of RDB files");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "rdb")).collect();
    assert!(!paths.is_empty(), "the folder has no RDB file");
    let redis = Server::start(Product::Redis, &["--enable-debug-command", "yes"]);
    let mut peer = redis.client();
    for path in &paths {
        fs::write(redis.directory().join("dump.rdb"), fs::read(path).unwrap()).unwrap();
        assert_eq!(peer.run("DEBUG RELOAD NOSAVE"), Value::simple("OK"), "{path:?}");
        assert_same(
            &mut loaded([path], Content::Snapshot),
            &mut peer,
            Product::Redis,
            &format!("{path:?}"),
        );
    }
    println!("{} files", paths.len());
}
