//! Compaction moves every kind of data, changes none of it, and gives pages back.

use ochre::base::slab::{self, Mover};
use ochre::keyspace::Compaction;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::harness::Server;

/// Each adds, or removes, part `N` of one of a few big values. `X` is some text.
const CHANGES: [(&str, &str); 7] = [
    ("SET keyN X", "DEL keyN"),
    ("HSET hashK N X", "HDEL hashK N"),
    ("HSETEX timedK EX 9N FIELDS 1 N X", "HDEL timedK N"),
    ("SADD setK NX", "SREM setK NX"),
    ("ZADD zsetK N NX", "ZREM zsetK NX"),
    ("RPUSH listK NX", "LPOP listK"),
    ("XADD streamK * f X", "XTRIM streamK MAXLEN 20"),
];

fn spell(template: &str, number: usize) -> String {
    let (name, rest) = template.split_once(' ').unwrap();
    let words = rest.split(' ').map(|word| match word {
        "EX" | "FIELDS" | "MAXLEN" => word.to_owned(),
        _ => (word.replace('N', &number.to_string()).replace('K', &(number % 3).to_string()))
            .replace('X', &"x".repeat(80 + number % 2 * 300)),
    });
    format!("{name} {}", Vec::from_iter(words).join(" "))
}

fn thinned(count: usize) -> Server {
    let mut server = Server::new();
    server.engine.config.enable_debug_command = ochre::config::Access::Yes;
    for number in 0..count {
        CHANGES
            .iter()
            .for_each(|(add, _)| assert!(!server.run(&spell(add, number)).starts_with('-')));
    }
    for number in (0..count).filter(|number| number % 7 != 0) {
        CHANGES.iter().for_each(|(_, remove)| _ = server.run(&spell(remove, number)));
    }
    server
}

#[test]
#[cfg_attr(sanitizer, ignore = "under the sanitizer the slab has no pages")]
fn a_pass_gives_back_what_deletes_left_sparse_and_then_costs_nothing() {
    let mut server = thinned(6000);
    while slab::release_page() {}
    let (digest, before) = (server.run("DEBUG DIGEST"), slab::waste());
    server.wait(100);
    slab::unmap_empty_arenas();
    assert!(slab::waste() < before / 3, "{} of {before} bytes are left", slab::waste());
    assert_eq!(server.run("DEBUG DIGEST"), digest);
    let moved = server.engine.stats.moved_blocks;
    server.wait(10_000);
    assert!(moved > 1000 && server.engine.stats.moved_blocks == moved);
}

#[test]
fn commands_and_a_snapshot_between_the_steps_see_no_difference() {
    let (mut model, mut server) = (thinned(1500), thinned(1500));
    let (mut random, mut moved) = (SmallRng::seed_from_u64(5), 0);
    for round in 0..4 {
        if round == 1 {
            server.engine.db.begin_snapshot();
        }
        slab::begin_pass();
        let (mut pass, mut goes_on) = (Compaction::start(), true);
        while goes_on {
            let mut mover = Mover::default();
            goes_on = server.engine.db.compact_some(&mut pass, &mut mover) || slab::reopen_some();
            moved += mover.moved;
            for _ in 0..8 {
                let (add, remove) = CHANGES[random.random_range(0..CHANGES.len())];
                let template = if random.random() { add } else { remove };
                let command = spell(template, random.random_range(0..1500));
                assert_eq!(server.run(&command), model.run(&command), "{command}");
            }
        }
        for check in ["DEBUG DIGEST", "ZRANGE zset0 0 -1", "ZREVRANGE zset1 0 -1"] {
            assert_eq!(server.run(check), model.run(check));
        }
        if round == 2 {
            while server.engine.db.walk_snapshot() {}
            server.engine.db.end_snapshot();
        }
    }
    assert!(moved > 500, "only {moved} blocks moved");
}
