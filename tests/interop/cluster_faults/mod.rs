//! A cluster whose nodes and etcd are killed, paused and cut apart, while slots move and clients write.
//! `OCHRE_SEED` and `OCHRE_SEEDS` choose the runs, and `OCHRE_FAULTS` (7) their length.

mod checker;
mod checker_tests;
mod faults;
mod history;
mod hosts;
mod load;
mod network;

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::differential::setting;
use crate::support::{Value, eventually};
use faults::Saboteur;
use history::{Contents, History, Key, Outcome, Time};
use hosts::{Hosts, NODES, SHARDS, shard_of};
use load::{Load, RESHARDERS};

#[test]
#[ignore = "needs root, iproute2 and the peers: run .ci/install-peers"]
fn faults_break_no_promise() {
    if let Some(seed) = network::isolated_seed() {
        return run(seed, setting("OCHRE_FAULTS", 7));
    }
    let first = setting("OCHRE_SEED", 1);
    for seed in first..first + setting("OCHRE_SEEDS", 1) {
        assert!(network::run_isolated(seed), "OCHRE_SEED={seed}");
    }
}

/// Ends the load even if the test fails, as its threads are waited for.
struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

fn run(seed: u64, faults: usize) {
    let mut hosts = Hosts::start(seed.is_multiple_of(2));
    let (load, ids) = (&Load::new(), &hosts.ids.clone());
    let mut history = History { initial: load.fill(), ..History::default() };
    let random = |stream: usize| StdRng::seed_from_u64(seed << 8 | stream as u64);
    let lone_kills = thread::scope(|scope| {
        let ending = Ending(load);
        let writers = NODES.map(|node| scope.spawn(move || load.write_to(node, random(node))));
        let resharders = (0..RESHARDERS)
            .map(|share| scope.spawn(move || load.reshard(share, ids, random(100 + share))));
        let (writers, resharders) = (Vec::from_iter(writers), Vec::from_iter(resharders));
        let mut saboteur = Saboteur { hosts: &mut hosts, random: random(200), load };
        let lone_kills = saboteur.strike(faults);
        saboteur.await_recovery();
        drop(ending);
        history.writes.extend(writers.into_iter().flat_map(|it| it.join().unwrap()));
        history.moves.extend(resharders.into_iter().flat_map(|it| it.join().unwrap()));
        lone_kills
    });
    for (shard, nodes) in SHARDS.into_iter().enumerate() {
        eventually(&format!("the nodes of shard {shard} hold the same"), || {
            thread::sleep(Duration::from_millis(100));
            let copies = Vec::from_iter(nodes.clone().map(contents));
            history.contents[shard] = copies[0].clone().unwrap_or_default();
            copies.iter().all(|copy| copy.is_some() && *copy == copies[0])
        });
    }
    history.reigns = hosts.reigns();
    for node in NODES {
        assert!(!hosts.log(node).contains("has a bug"), "node {node} has panicked");
    }
    let lost = checker::check(&history).unwrap_or_else(|fault| {
        panic!("{fault}\nThe primaries in turn were {:?}", history.reigns);
    });
    report(seed, faults, &history, lost, &lone_kills);
}

/// A key of a slot that is not the shard's has the redirection for its value.
fn contents(node: usize) -> Option<Contents> {
    let mut client = hosts::connect(node, Duration::from_secs(60)).ok()?;
    client.run("READONLY");
    let names = client.run("KEYS *");
    let read = |name: &Value| {
        let (name, slot) = (name.text(), client.call(&["CLUSTER", "KEYSLOT", name.text()]));
        let value = Some(client.call(&["GET", name])).filter(|value| !value.is_null())?;
        Some((Key { slot: slot.integer(), name: name.into() }, value.text().into()))
    };
    names.as_items()?.iter().map(read).collect()
}

fn report(seed: u64, faults: usize, history: &History, lost: usize, kills: &[(usize, Time)]) {
    let acked = history.writes.iter().filter(|it| matches!(it.outcome, Outcome::Acknowledged(_)));
    let takeovers = kills.iter().filter_map(|&(victim, at)| {
        let successors = acked.clone().filter(|it| it.node != victim && it.sent > at);
        successors.filter(|it| shard_of(it.node) == shard_of(victim)).map(|it| it.ended - at).min()
    });
    let handovers = history.reigns.iter().filter(|reign| reign.was_handed_over).count();
    let elections = history.reigns.len() - SHARDS.len() - handovers;
    let (moves, sent, acknowledged) =
        (history.moves.len(), history.writes.len(), acked.clone().count());
    println!(
        "Seed {seed}: {faults} faults, {elections} elections, {handovers} handovers, {moves} moves, \
         {sent} writes, {acknowledged} acknowledged, {lost} lost. From a kill to the next write: {:.2?}",
        Vec::from_iter(takeovers)
    );
    assert!(elections > 0 && moves > 0 && acknowledged > 0, "the run has shown nothing");
}
