//! What COMMAND says. Clients route, retry and authorise by it.

use std::collections::BTreeMap;

use crate::differential;
use crate::support::{Product, Protocol, Server, Value};

/// Commands about the connection or the server, whose replies are not meant to equal Redis's.
const NOT_DATA: &str = "acl asking auth bgrewriteaof bgsave client cluster command config debug failover hello hotkeys info lastsave latency lolwut memory migrate module psync quit readonly readwrite replconf replicaof reset role save shutdown slaveof slowlog sync time wait waitaof";

/// Commands that change what a connection does next. The differential test's routes use some.
const MODAL: &str = "discard exec monitor multi psubscribe punsubscribe ssubscribe subscribe sunsubscribe unsubscribe unwatch watch";

/// Commands that the reference Redis lacks, so that only Ochre's own tests can judge them.
const NOT_IN_REDIS: &str = "bf.add bf.card bf.exists bf.info bf.insert bf.madd bf.mexists bf.reserve cluster|peer decrbyfloat delifeq diagnose lpoprpush";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// The parts of a COMMAND entry, by position. Tips (7) are only advice, and subcommands (9) are entries too.
const COMPARED: [(usize, &str); 7] = [
    (1, "arity"),
    (2, "flags"),
    (3, "first key"),
    (4, "last key"),
    (5, "key step"),
    (6, "ACL categories"),
    (8, "key specs"),
];
const SUBCOMMANDS: usize = 9;

/// Each command's and subcommand's entry, by name.
fn entries(product: Product) -> BTreeMap<String, Value> {
    let server = Server::start(product, &[]);
    let table = server.client_speaking(Protocol::Resp3).run("COMMAND");
    let with_subcommands =
        |entry: &Value| [std::slice::from_ref(entry), entry.items()[SUBCOMMANDS].items()].concat();
    table
        .items()
        .iter()
        .flat_map(with_subcommands)
        .map(|entry| (entry.items()[0].text().into(), entry))
        .collect()
}

/// Drops the prose notes of key specs, and the order of flags.
fn normalised(value: &Value) -> Value {
    let mut value = value.clone();
    if let Value::Map(items) = &mut value {
        *items = items
            .chunks(2)
            .filter(|pair| pair[0] != Value::bulk("notes"))
            .flatten()
            .cloned()
            .collect();
    }
    if let Some(items) = value.as_items_mut() {
        *items = items.iter().map(normalised).collect();
        if items.iter().all(|item| matches!(item, Value::Simple(_))) {
            items.sort();
        }
    }
    value
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn commands_are_described_as_in_redis() {
    let (ours, theirs) = (entries(Product::Ochre), entries(Product::Redis));
    assert!(ours.contains_key("get"), "COMMAND lists {:?}", ours.keys());
    let mut differences = Vec::new();
    for (name, entry) in &ours {
        let Some(reference) = theirs.get(name) else {
            if !lists(NOT_IN_REDIS, name) {
                differences.push(format!("{name}: Redis has no such command"));
            }
            continue;
        };
        for (position, part) in COMPARED {
            let (ochre, redis) =
                (normalised(&entry.items()[position]), normalised(&reference.items()[position]));
            if ochre != redis {
                differences.push(format!("{name}: {part}\n  Ochre: {ochre:?}\n  Redis: {redis:?}"));
            }
        }
    }
    assert!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences.join("\n")
    );
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn every_data_command_has_a_generator() {
    let generated = differential::generated_commands();
    let mut missing: Vec<String> =
        entries(Product::Ochre).into_keys().filter(|name| !name.contains('|')).collect();
    missing.retain(|name| {
        !generated.contains(name)
            && !lists(NOT_DATA, name)
            && !lists(MODAL, name)
            && !lists(NOT_IN_REDIS, name)
    });
    assert!(
        missing.is_empty(),
        "add a rule in tests/interop/differential/families for each of {missing:?}"
    );
}
