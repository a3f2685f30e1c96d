//! Gives the same random rules to a user of each server, and compares what they then say of it.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::generator::{Generator, Route};
use super::{families, setting};
use crate::support::{Product, Protocol, Server, Value};

const USER_RULES: &str = "on off ON nopass resetpass >a >b <a <b > reset clearselectors #abc \
    sanitize-payload skip-sanitize-payload ( ) what \
    #ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb \
    !ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";

const SELECTOR_RULES: &str = "allkeys resetkeys resetkeys resetkeys ~* %R~* %W~* %RW~* ~string* \
    %R~list? %W~list* %w~*0 %R~*[12] ~[hz]* %WR~*set* ~missing0 ~ %R % %X~a %RR~a ~\\s* \
    allchannels resetchannels &* &a* &b & allcommands allcommands +@all +@all nocommands -@all \
    +select|0 +SELECT|1 +get|string1 +config|get -config|set +config|nope +config| -get|a \
    +config|get|a +nope +@nope + - -failover +cluster|info -cluster|reset +@array";

/// Requests that the families of data commands do not make.
const OTHER_REQUESTS: &str = "SELECT (0|1|2) | CONFIG (GET|SET) a b | CLIENT (ID|LIST) | AUTH a
    | (PUBLISH|SPUBLISH) (a|ab|b|c) 1 | (SUBSCRIBE|SSUBSCRIBE|PSUBSCRIBE|UNSUBSCRIBE) (a|`a*`|b) (b|c)
    | WATCH <key> <key> | MEMORY USAGE <key> | ACL (WHOAMI|LIST) | COMMAND | COMMAND COUNT";

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn users_match_redis() {
    let (ochre, redis) = (Server::ochre(&[]), Server::start(Product::Redis, &[]));
    let mut clients = [&ochre, &redis].map(|server| server.client_speaking(Protocol::Resp3));
    let texts =
        |list: Value| Vec::from_iter(list.items().iter().map(|name| name.text().to_owned()));
    let commands = texts(clients[0].run("COMMAND LIST FILTERBY ACLCAT keyspace"));
    let categories = texts(clients[1].run("ACL CAT"));
    let mut both = |words: &[Vec<u8>]| clients.each_mut().map(|client| client.call(words));
    let split = |line: &str| Vec::from_iter(line.split(' ').map(Vec::from));
    let (user_rules, selector_rules) = (split(USER_RULES), split(SELECTOR_RULES));
    let first_seed = setting("OCHRE_SEED", 1) as u64;
    for seed in first_seed..first_seed + setting("OCHRE_SEEDS", 1) as u64 {
        let mut generator = Generator::new(families::ALL, Route::Direct, seed);
        let random = &mut StdRng::seed_from_u64(seed);
        let selector_rule = |random: &mut StdRng| {
            let sign = if random.random_ratio(2, 3) { '+' } else { '-' };
            match random.random_range(0..6) {
                0 => format!("{sign}{}", commands.choose(random).unwrap()).into(),
                1 => format!("{sign}@{}", categories.choose(random).unwrap()).into(),
                _ => selector_rules.choose(random).unwrap().clone(),
            }
        };
        for step in 0..setting("OCHRE_STEPS", 3000) {
            let mut change = split(if step % 40 == 0 { "ACL DELUSER u" } else { "ACL SETUSER u" });
            for _ in 0..random.random_range(0..4) {
                match random.random_range(0..12) {
                    0 | 1 => change.push(user_rules.choose(random).unwrap().clone()),
                    2 => {
                        let [first, second] = [(); 2].map(|()| selector_rule(random));
                        change.extend([[b"(", &first[..]].concat(), [&second[..], b")"].concat()]);
                    }
                    _ => change.push(selector_rule(random)),
                }
            }
            let mut requests = vec![change, split("ACL GETUSER u"), split("ACL LIST")];
            for index in 0..8 {
                let tried = if index == 0 {
                    generator.expand(OTHER_REQUESTS)
                } else {
                    generator.command().args
                };
                // Where Redis finds no keys in a malformed request, Ochre checks those that it can.
                let [ours, theirs] = both(&[split("COMMAND GETKEYS"), tried.clone()].concat());
                if index == 0 || ours == theirs && !ours.is_error() {
                    requests.push([split("ACL DRYRUN u"), tried].concat());
                }
            }
            for request in requests {
                let [ours, theirs] = both(&request);
                let shown = request.join(&b' ').escape_ascii().to_string();
                assert_eq!(
                    ours,
                    theirs,
                    "OCHRE_SEED={seed}: {shown}\n{:?}",
                    both(&split("ACL LIST"))
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_rule_may_name_whatever_the_peers_have() {
    let ochre = Server::ochre(&[]);
    let mut client = ochre.client();
    for product in [Product::Redis, Product::Valkey] {
        let peer = Server::start(product, &[]);
        for (listing, prefix) in [("COMMAND LIST", ""), ("ACL CAT", "@")] {
            for name in peer.client().run(listing).items() {
                let name = name.text();
                let reply = client.run(&format!("ACL SETUSER u +{prefix}{name} -{prefix}{name}"));
                assert_eq!(reply, Value::simple("OK"), "{name}");
            }
        }
    }
}
