//! SIGKILL at random moments, while clients write and the server saves, rewrites and starts.
//!
//! `OCHRE_KILLS` (default 8) is the number of kills, and `OCHRE_SEED` (1) chooses their moments.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, io, thread};

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::support::{Client, Product, Server, Value, encode_request};

const WRITERS: usize = 3;
/// Enough for a snapshot to take a while.
const BALLAST: i64 = 4000;
const MOST_ROUNDS: usize = 100_000;
const SCRIPT: &str = "redis.call('HINCRBY', KEYS[2], 'count', 1) \
    redis.call('SET', KEYS[3], ARGV[1]) return redis.call('INCR', KEYS[1])";

fn number(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
}

/// Raises a writer's two counters together until the server dies. `told` is the last value it heard.
fn write(client: &mut Client, writer: usize, seed: u64, told: &mut i64) -> io::Result<()> {
    let mut random = SmallRng::seed_from_u64(seed);
    let (counter, twin) = (format!("counter:{writer}"), format!("twin:{writer}"));
    for _ in 0..MOST_ROUNDS {
        let (mut requests, mut replies) = (Vec::new(), 0);
        for _ in 0..random.random_range(1..8) {
            let key = format!("key:{}", random.random_range(0..BALLAST));
            let text = "x".repeat(1 << random.random_range(0..13));
            let commands: &[&[&str]] = if random.random() {
                &[&["EVAL", SCRIPT, "3", &counter, &twin, &key, &text]]
            } else {
                &[
                    &["MULTI"],
                    &["HINCRBY", &twin, "count", "1"],
                    &["SET", &key, &text],
                    &["INCR", &counter],
                    &["EXEC"],
                ]
            };
            requests.extend(commands.iter().flat_map(|command| encode_request(command)));
            replies += commands.len();
        }
        client.try_send_raw(&requests)?;
        for _ in 0..replies {
            match client.try_read()?.value {
                Value::Integer(count) => *told = count,
                Value::Array(results) => *told = results[2].integer(),
                other => assert!(!other.is_error(), "{other:?}"),
            }
        }
    }
    Ok(())
}

fn counter(value: &Value) -> i64 {
    if value.is_null() { 0 } else { value.text().parse().unwrap() }
}

/// Asks for snapshots and reads the first counter, until the server dies.
fn meddle(client: &mut Client, seed: u64, seen: &mut i64) -> io::Result<()> {
    let mut random = SmallRng::seed_from_u64(seed);
    for _ in 0..MOST_ROUNDS {
        *seen = counter(&client.try_call(&["GET", "counter:0"])?.value);
        if random.random_ratio(1, 30) {
            let jobs = ["BGSAVE", "BGSAVE", "BGREWRITEAOF", "BGREWRITEAOF", "SAVE"];
            client.try_call(&[jobs.choose(&mut random).unwrap()])?;
        }
    }
    Ok(())
}

fn count_files(folder: &Path, part: &str) -> usize {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().contains(part)).count()
}

#[test]
fn no_kill_loses_an_acknowledged_write_or_leaves_half_a_unit() {
    let (kills, seed) = (number("OCHRE_KILLS", 8), number("OCHRE_SEED", 1));
    let (mut random, folder) = (SmallRng::seed_from_u64(seed), TempDir::new().unwrap());
    let (mut told, mut seen, mut in_saves, mut in_rewrites) = ([0; WRITERS], 0, 0, 0);
    for kill in 0..=kills {
        let policy = ["everysec", "always", "no"].choose(&mut random).unwrap();
        let flags = ["--appendfsync", policy, "--auto-aof-rewrite-min-size", "2mb"];
        if random.random_ratio(1, 4) {
            let starting =
                Server::spawn(Product::Ochre, &["--dir", folder.path().to_str().unwrap()]);
            thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
            drop(starting);
        }
        let server = Server::keeping(Product::Ochre, folder.path(), &flags);
        let mut client = server.client();
        if kill == 0 {
            let fill = "for i = 0, ARGV[1] - 1 do redis.call('SET', 'key:' .. i, i) end";
            client.call(&["EVAL", fill, "0", &BALLAST.to_string()]);
        }
        let mut keys = BALLAST;
        for (writer, told) in told.iter_mut().enumerate() {
            let found = counter(&client.run(&format!("GET counter:{writer}")));
            let twin = counter(&client.run(&format!("HGET twin:{writer} count")));
            let least = if writer == 0 { seen.max(*told) } else { *told };
            assert_eq!(found, twin, "seed {seed}, kill {kill}: half a unit");
            assert!(
                found >= least && found < *told + 8,
                "seed {seed}, kill {kill}: {found}, not {least}"
            );
            (*told, keys) = (found, keys + 2 * i64::from(found > 0));
        }
        assert_eq!(client.run("DBSIZE").integer(), keys, "seed {seed}, kill {kill}");
        if kill == kills {
            break;
        }
        thread::scope(|scope| {
            for (writer, told) in told.iter_mut().enumerate() {
                let (mut client, seed) = (server.client(), random.random());
                scope.spawn(move || write(&mut client, writer, seed, told));
            }
            let (seed, client, seen) = (random.random(), &mut client, &mut seen);
            scope.spawn(move || meddle(client, seed, seen));
            thread::sleep(Duration::from_micros(random.random_range(0..200_000)));
            drop(server);
        });
        in_saves += count_files(folder.path(), "temp-").min(1);
        in_rewrites += usize::from(count_files(&folder.path().join("appendonlydir"), ".incr.") > 1);
    }
    let writes: i64 = told.iter().sum();
    println!(
        "{kills} kills, {in_saves} in a save, {in_rewrites} with a rewrite unfinished; {writes} units"
    );
    assert!(kills < 100 || in_saves > 0 && in_rewrites > 0);
}
