//! Sends the same seeded random commands to Ochre and Redis, and compares replies and data.
//!
//! To cover a new command, add a line to its file in `families`; `grammar` explains the notation.
//! `OCHRE_SEED` (default 1) is the first seed, `OCHRE_SEEDS` (1) how many to run, and `OCHRE_STEPS`
//! (3000) the number of commands for each seed and protocol.

mod access;
mod compare;
mod families;
mod faults;
mod files;
mod generator;
mod grammar;
mod onlooker;
mod pair;
mod replay;
mod replicas;
mod rule;
mod state;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Product, Protocol, Server};
use generator::{Generator, Route};
use pair::Pair;
use rule::Family;

/// After this many commands all data is compared and replaced, so that collections are met at every size.
const STEPS_PER_EPISODE: usize = 250;
const MISMATCHES_SHOWN: usize = 12;

macro_rules! differential_tests {
    ($($name:ident: $families:expr, $route:ident;)*) => {$(
        #[test]
        #[ignore = "needs the peers: run .ci/install-peers"]
        fn $name() {
            run($families, Route::$route);
        }
    )*};
}

differential_tests! {
    strings: &[families::strings::FAMILY], Direct;
    keys: &[families::keys::FAMILY], Direct;
    hashes: &[families::hashes::FAMILY], Direct;
    lists: &[families::lists::FAMILY], Direct;
    sets: &[families::sets::FAMILY], Direct;
    sorted_sets: &[families::sorted_sets::FAMILY], Direct;
    sort: &[families::sort::FAMILY], Direct;
    bitmaps: &[families::bitmaps::FAMILY], Direct;
    hyperloglogs: &[families::hyperloglogs::FAMILY], Direct;
    geo: &[families::geo::FAMILY], Direct;
    streams: &[families::streams::FAMILY], Direct;
    scripts: &[families::scripts::FAMILY], Direct;
    mixed: families::ALL, Direct;
    mixed_through_lua: families::ALL, ThroughLua;
    mixed_in_transactions: families::ALL, InTransaction;
    mixed_with_onlookers: families::ALL, Observed;
}

pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn run(families: &[Family], route: Route) {
    // Redis notices a blocking command's timeout only this many times a second.
    let (ochre, redis) = (Server::ochre(&[]), Server::start(Product::Redis, &["--hz", "200"]));
    let (first_seed, steps) = (setting("OCHRE_SEED", 1), setting("OCHRE_STEPS", 3000));
    // One fault must not hide the others, so the run goes on and keeps each rule's first mismatch.
    let mut mismatches = BTreeMap::new();
    for seed in first_seed..first_seed + setting("OCHRE_SEEDS", 1) {
        for protocol in [Protocol::Resp2, Protocol::Resp3] {
            let mut generator = Generator::new(families, route, 2 * seed as u64 + protocol as u64);
            let mut pair = Pair::connect(&ochre, &redis, protocol, route);
            let mut note = |source: &'static str, step: usize, outcome: Result<(), String>| {
                if let Err(mismatch) = outcome {
                    mismatches.entry(source).or_insert(format!(
                        "OCHRE_SEED={seed}, {protocol:?}, step {step}: {mismatch}"
                    ));
                }
            };
            for start in (0..steps).step_by(STEPS_PER_EPISODE) {
                let end = steps.min(start + STEPS_PER_EPISODE);
                pair.erase();
                for command in generator.fill() {
                    note(command.source, start, pair.run(&command));
                }
                for step in start..end {
                    let command = generator.command();
                    note(command.source, step, pair.run(&command));
                }
                note("all data", end, pair.compare_all_data());
            }
        }
    }
    let shown: Vec<&str> = mismatches.values().take(MISMATCHES_SHOWN).map(String::as_str).collect();
    assert!(
        shown.is_empty(),
        "{} rules found a difference:\n\n{}",
        mismatches.len(),
        shown.join("\n\n")
    );
}

/// The lower-case name of every command that some rule produces.
pub fn generated_commands() -> BTreeSet<String> {
    let rules = families::ALL.iter().flat_map(|family| family.rules);
    rules
        .flat_map(|rule| grammar::parse(rule.template).leading_words())
        .map(|name| name.to_lowercase())
        .collect()
}

/// A misspelt rule would compare nothing but error messages.
#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_accepts_every_rule() {
    let redis = Server::start(Product::Redis, &[]);
    let mut client = redis.client();
    for family in families::ALL {
        let mut generator = Generator::new(std::slice::from_ref(family), Route::Direct, 0);
        client.run("FLUSHALL");
        for command in generator.fill() {
            client.call(&command.args);
        }
        for rule in family.rules {
            let accepted = (0..1000).any(|_| {
                // Another of the family's commands may have to create what this one needs.
                client.call(&generator.command().args);
                !client.call(&generator.expand(rule.template)).is_error()
            });
            assert!(accepted, "Redis refuses every command from: {}", rule.template);
        }
    }
}
