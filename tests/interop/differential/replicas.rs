//! Ochre as a replica of each peer and each peer as Ochre's, under random writes.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::generator::{Generator, Route};
use super::state::{Callee, KeyState};
use super::{families, setting};
use crate::support::{Client, Product, Server, Value, eventually};

const NO_DELAY: [&str; 2] = ["--repl-diskless-sync-delay", "0"];

/// Every key, by database and name.
#[derive(PartialEq)]
pub struct Contents(BTreeMap<(String, String), KeyState>);

impl Contents {
    #[track_caller]
    pub fn assert_equals(&self, primary: &Self, place: &str) {
        for key in self.0.keys().chain(primary.0.keys()) {
            assert_eq!(
                self.0.get(key),
                primary.0.get(key),
                "{place}: replica and primary differ in {key:?}"
            );
        }
    }
}

/// Reports a stream only in the fields that all the servers have, and that are replicated.
struct Common(Client);

impl Callee for Common {
    fn call(&mut self, args: &[&[u8]]) -> Value {
        let reply = self.0.call(args);
        if args[0] != b"XINFO" {
            return reply;
        }
        let pick = |from: &Value, names: &[&str]| {
            Value::Array(names.iter().map(|name| from.field(name).unwrap().clone()).collect())
        };
        let groups = reply.field("groups").unwrap().items().iter();
        let groups = groups.map(|group| pick(group, &["name", "last-delivered-id", "pending"]));
        let own = pick(&reply, &["last-generated-id", "entries-added", "entries"]);
        Value::Array([own].into_iter().chain(groups).collect())
    }
}

pub fn contents(server: &Server) -> Contents {
    let (mut client, mut all) = (Common(server.client()), BTreeMap::new());
    for database in (0..16).map(|number| number.to_string()) {
        client.0.call(&["SELECT", &database]);
        for key in client.0.run("KEYS *").items() {
            let name = key.bytes().escape_ascii().to_string();
            all.insert((database.clone(), name), KeyState::read(&mut client, key.bytes()));
        }
    }
    Contents(all)
}

/// Sends random commands, but none that has one of the words `left_out`.
pub fn write(client: &mut Client, generator: &mut Generator, count: usize, left_out: &[&str]) {
    for command in (0..count).map(|_| generator.command()) {
        let is_used =
            |word: &&str| command.args.iter().any(|arg| arg.eq_ignore_ascii_case(word.as_bytes()));
        if !left_out.iter().any(is_used) {
            client.call(&command.args);
        }
    }
}

fn replicate(from: Product, to: Product) {
    // Only Redis 8 can hold a pending entry that belongs to no consumer.
    let left_out: &[&str] = if [from, to].contains(&Product::Redis) { &[] } else { &["XNACK"] };
    let flags = [NO_DELAY, ["--hz", "200"]].concat();
    let (primary, replica) = (Server::start(from, &flags), Server::start(to, &flags));
    let (first, mut client) = (setting("OCHRE_SEED", 1), primary.client());
    for seed in first..first + setting("OCHRE_SEEDS", 1) {
        let mut generators = [Route::Direct, Route::ThroughLua]
            .map(|route| Generator::new(families::ALL, route, seed as u64));
        for episode in 0..setting("OCHRE_STEPS", 1500) / 250 {
            let generator = &mut generators[episode % 2];
            client.run("FLUSHALL");
            generator.fill().iter().for_each(|command| _ = client.call(&command.args));
            write(&mut client, generator, 250, left_out);
            if episode % 8 == 0 {
                replica.run("REPLICAOF NO ONE");
                // Both forms of a hash whose fields have deadlines.
                for (key, count) in [("few", 2), ("many", 600)] {
                    (0..count).for_each(|field| _ = client.run(&format!("HSET {key} f{field} v")));
                    client.run(&format!("HEXPIRE {key} 9999 FIELDS 1 f1"));
                }
                replica.follow(primary.port());
            }
            replica.catch_up_with(&primary);
            // The one trim that has no older words is followed by the deletions that it stands for.
            let log = replica.log();
            let mut errors =
                log.lines().filter(|line| line.contains("CRITICAL") && !line.contains("'xtrim'"));
            assert_eq!(errors.next(), None);
            let place = format!("OCHRE_SEED={seed}, episode {episode}");
            contents(&replica).assert_equals(&contents(&primary), &place);
        }
    }
}

macro_rules! pairs {
    ($($name:ident: $from:ident to $to:ident;)*) => {$(
        #[test]
        #[ignore = "needs the peers: run .ci/install-peers"]
        fn $name() {
            replicate(Product::$from, Product::$to);
        }
    )*};
}

pairs! {
    ochre_follows_redis_7: Redis7 to Ochre;
    ochre_follows_redis_8: Redis to Ochre;
    ochre_follows_valkey: Valkey to Ochre;
    redis_7_follows_ochre: Ochre to Redis7;
    redis_8_follows_ochre: Ochre to Redis;
    valkey_follows_ochre: Ochre to Valkey;
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_live_move_from_redis_and_back_loses_no_write() {
    let servers = [Server::start(Product::Redis, &NO_DELAY), Server::ochre(&[])];
    let mut generator = Generator::new(families::ALL, Route::Direct, 7);
    let mut client = servers[0].client();
    generator.fill().iter().for_each(|command| _ = client.call(&command.args));
    let is_over = AtomicBool::new(false);
    let counted = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut clients, mut counted) = (servers.each_ref().map(Server::client), 0);
            for turn in (0..1_000_000).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                write(
                    &mut clients[turn % 2],
                    &mut generator,
                    1,
                    &["FLUSHALL", "FLUSHDB", "SELECT", "SWAPDB", "BLOCK"],
                );
                let reply = clients[turn % 2].run("INCR moved:count");
                counted += i64::from(!reply.is_error());
            }
            counted
        });
        for [from, to] in [[0, 1], [1, 0]].map(|pair| pair.map(|index| &servers[index])) {
            to.follow(from.port());
            eventually("it is online", || from.field("slave0").contains("state=online"));
            assert_eq!(from.run("FAILOVER"), Value::simple("OK"));
            from.await_field("master_link_status", "up");
        }
        is_over.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    servers[1].catch_up_with(&servers[0]);
    contents(&servers[1]).assert_equals(&contents(&servers[0]), "after the moves");
    assert_eq!(servers[0].run("GET moved:count"), Value::bulk(counted.to_string()));
    assert_eq!(servers.each_ref().map(|server| server.syncs()[0]), [1, 0]);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_cli_fetches_a_snapshot_that_redis_loads() {
    for (diskless, option, keys) in
        [("yes", "--rdb", 1), ("no", "--rdb", 1), ("yes", "--functions-rdb", 0)]
    {
        let ochre = Server::ochre(&["--repl-diskless-sync", diskless]);
        ochre.run("SET k v");
        ochre.client().call(&[
            "FUNCTION",
            "LOAD",
            "#!lua name=l\nredis.register_function('f', function() return 7 end)",
        ]);
        let mut cli = Command::new(Product::Redis.program("cli"));
        cli.args(["-p", &ochre.port().to_string(), option]).arg(ochre.directory().join("dump.rdb"));
        let output = cli.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let redis = Server::start(Product::Redis, &["--dir", ochre.directory().to_str().unwrap()]);
        assert_eq!([redis.run("DBSIZE"), redis.run("FCALL f 0")], [keys, 7].map(Value::Integer));
        assert_eq!(ochre.field("repl_backlog_active"), "0");
    }
}
