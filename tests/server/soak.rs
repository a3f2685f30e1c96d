//! A steady mix of everything, under which nothing may grow. `OCHRE_SOAK_SECONDS` sets its length.
#![cfg(target_os = "linux")]

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::support::churn::{Shape, Writer, status_bytes};
use crate::support::{Client, Product, Protocol, Server, Value, encode_request, eventually};

const MB: usize = 1 << 20;
const LIMIT: usize = 16 * MB;
const ROUND: Duration = Duration::from_millis(20);
const LINES_PER_ROUND: usize = 50;
const SAMPLES: u64 = 40;
/// A short run saves more often.
const ROUNDS_PER_SAVE: u64 = 250;

/// `@` is a key's number, `#` a small number, `%` one that is never repeated, and `$` a value.
/// What fails on a missing key is in a transaction, during which nothing is evicted.
const MIX: &[&str] = &[
    "SET cold% $; SET brief% $ PX 3#; SET text@ $ EX 2; APPEND text@ $; GETRANGE text@ 0 #",
    "INCR count@; INCRBYFLOAT float@ 0.#; MSET a@ $ b@ #; MGET a@ b@ text@; GETDEL a@; UNLINK b@",
    "SETBIT bits@ #00 1; BITCOUNT bits@; BITOP NOT stib@ bits@; BITFIELD bits@ INCRBY u8 # 1",
    "RPUSH list@ $ $ #; LPOP list@; LRANGE list@ 0 5; LMOVE list@ other@ LEFT RIGHT; SORT list@ ALPHA",
    "HSET hash@ # $ % #; HPEXPIRE hash@ 5#0 FIELDS 1 #; HGETALL hash@; HDEL hash@ #; HSCAN hash@ 0",
    "SADD set@ # % $; SPOP set@; SADD numbers@ # %; SUNIONSTORE union@ set@ numbers@; PEXPIRE union@ 900",
    "ZADD ranks@ # % # $; ZINCRBY ranks@ 1 #; ZPOPMIN ranks@; ZRANGESTORE top@ ranks@ 0 3",
    "MULTI; XADD log@ MAXLEN 20 * f $; XGROUP CREATE log@ g% 0; XREADGROUP GROUP g% c STREAMS log@ >; EXEC",
    "PFADD seen@ % #; PFCOUNT seen@; BF.ADD filter@ %; GEOADD map@ 13.# 38.# #; GEODIST map@ 1 #",
    "WATCH text@ hash@; MULTI; SET moved@ $; RENAME moved@ there@; COPY hash@ copy@ REPLACE; EXEC",
    "EVAL redis.call('SET',KEYS[1],ARGV[1])return(cjson.encode({%})) 1 script@ $",
    "FCALL touch 1 hash@; DUMP ranks@; SCAN #; RANDOMKEY; OBJECT ENCODING set@; MEMORY USAGE list@",
    "SELECT 1; SET elsewhere% $ PX 9#; SELECT 0; PUBLISH nobody% $",
];
const LIBRARY: &str = "#!lua name=soak
    redis.register_function('touch', function(keys) return redis.call('HINCRBY', keys[1], 'n', 1) end)";
/// What a client leaves behind when it goes without a word.
const LAST_WORDS: &[&str] = &[
    "SUBSCRIBE lost%",
    "PSUBSCRIBE lost%*",
    "BLPOP lost% 0",
    "XREAD BLOCK 0 STREAMS lost% $",
    "WATCH lost%; MULTI; SET lost% 1",
    "CLIENT SETNAME c%; CLIENT TRACKING ON BCAST PREFIX lost%",
    "CLIENT TRACKING ON; GET text@",
];

struct Load<'a> {
    server: &'a Server,
    random: SmallRng,
    serial: u64,
    worker: Client,
    subscriber: Client,
    waiter: Client,
}

impl Load<'_> {
    /// Keys and sizes drift, so old keys go cold and no collection grows for ever.
    fn requests(&mut self, line: &str) -> Vec<Vec<u8>> {
        self.serial += 1;
        let size = [20, 200, 1500, 60, 6000][(self.serial / 400 % 5) as usize];
        let key = self.serial / 40 + self.random.random_range(0..20);
        let line = line
            .replace('@', &key.to_string())
            .replace('#', &self.random.random_range(1..100).to_string())
            .replace('%', &self.serial.to_string());
        let value = "v".repeat(self.random.random_range(size / 2..size));
        let encode = |command: &str| {
            let is_stored = !command.starts_with("XREAD ");
            let fill = |word| if word == "$" && is_stored { &value[..] } else { word };
            encode_request(&command.split(' ').map(fill).collect::<Vec<_>>())
        };
        line.split("; ").map(encode).collect()
    }

    /// Returns how many commands the worker sent.
    fn round(&mut self) -> usize {
        let mut requests = Vec::new();
        for _ in 0..LINES_PER_ROUND {
            let line = MIX[self.random.random_range(0..MIX.len())];
            requests.extend(self.requests(line));
        }
        self.waiter.send(&["BLPOP", "jobs", "0.05"]);
        requests.extend(self.requests("RPUSH jobs $; PUBLISH news $"));
        self.worker.send_raw(&requests.concat());
        for request in &requests {
            let reply = self.worker.read().value;
            assert!(!has_error(&reply), "{} answered {reply:?}", request.escape_ascii());
        }
        assert!(!has_error(&self.waiter.read().value));
        assert_eq!(self.subscriber.read().value.items()[0], Value::bulk("message"));

        let line = LAST_WORDS[self.random.random_range(0..LAST_WORDS.len())];
        let requests_left = self.requests(line).concat();
        self.server.client_speaking(Protocol::Resp3).send_raw(&requests_left);
        requests.len()
    }

    fn save(&mut self, rewrites: bool) {
        let reply = self.worker.run(if rewrites { "BGREWRITEAOF" } else { "BGSAVE SCHEDULE" });
        assert!(!reply.is_error() || reply.text().contains("in progress"), "{reply:?}");
    }

    fn figure(&mut self, name: &str) -> usize {
        self.worker.info(name).expect("INFO has the field").parse().expect("a number")
    }

    fn sample(&mut self) -> [usize; 3] {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.server.pid())).unwrap().count();
        [status_bytes(self.server, "VmRSS"), self.figure("used_memory"), descriptors]
    }
}

fn has_error(reply: &Value) -> bool {
    reply.is_error() || reply.as_items().is_some_and(|items| items.iter().any(has_error))
}

fn median(samples: &[[usize; 3]], column: usize) -> usize {
    let mut values: Vec<_> = samples.iter().map(|sample| sample[column]).collect();
    values.sort_unstable();
    values[values.len() / 2]
}

#[test]
fn nothing_grows_under_a_steady_mix() {
    let seconds = env::var("OCHRE_SOAK_SECONDS").map_or(3, |text| text.parse().expect("seconds"));
    let rounds_per_sample = (seconds * 1000 / ROUND.as_millis() as u64).div_ceil(SAMPLES);
    let folder = TempDir::new().unwrap();
    let flags = ["--maxmemory", &LIMIT.to_string(), "--maxmemory-policy", "allkeys-lru"];
    let server = Server::keeping(Product::Ochre, folder.path(), &flags);
    let (worker, subscriber, waiter) = (server.client(), server.client(), server.client());
    let random = SmallRng::seed_from_u64(6);
    let mut load = Load { server: &server, random, serial: 0, worker, subscriber, waiter };
    load.subscriber.run("SUBSCRIBE news");
    load.worker.run("CONFIG SET notify-keyspace-events KEA");
    assert_eq!(load.worker.call(&["FUNCTION", "LOAD", LIBRARY]), Value::bulk("soak"));
    let empty = load.figure("used_memory");
    let mut filler = Writer::new(&server);
    (0..LIMIT / 2000).for_each(|number| _ = filler.write(Shape::Strings, 0, number, &[b'x'; 2000]));
    assert_eq!(filler.flush(), 0);

    let (mut samples, mut commands) = (Vec::new(), 0);
    let rounds_per_save = ROUNDS_PER_SAVE.min(4 * rounds_per_sample);
    for round in 1..=SAMPLES * rounds_per_sample {
        let started = Instant::now();
        commands += load.round();
        if round % rounds_per_sample == 0 {
            samples.push(load.sample());
        }
        if round % rounds_per_save == 0 {
            load.save((round / rounds_per_save).is_multiple_of(2));
        }
        thread::sleep(ROUND.saturating_sub(started.elapsed()));
    }

    let quarters: Vec<_> = samples.chunks(samples.len() / 4).collect();
    for (column, name, slack) in [(0, "resident", 8 * MB), (1, "used", 3 * MB), (2, "files", 6)] {
        let medians: Vec<_> = quarters.iter().map(|quarter| median(quarter, column)).collect();
        println!("{name}, by quarter: {medians:?}");
        assert!(medians[3] <= medians[1] + slack, "{name} grew: {medians:?}");
    }
    for name in ["evicted_keys", "expired_keys", "rdb_saves", "aof_rewrites"] {
        eventually(name, || load.figure(name) > 0);
        println!("{name}: {}", load.figure(name));
    }
    // Eviction would hide a leak by making room for it, so see what is left without the data.
    for request in ["FLUSHALL SYNC", "SCRIPT FLUSH"] {
        assert_eq!(load.worker.run(request), Value::simple("OK"));
    }
    eventually("only the data took memory", || load.figure("used_memory") < empty + 3 * MB);
    println!("{commands} commands; empty: {empty} before, {} after", load.figure("used_memory"));
    eventually("clients that left are forgotten", || load.figure("connected_clients") == 4);
    assert_eq!((load.figure("blocked_clients"), load.figure("pubsub_channels")), (0, 1));
}
