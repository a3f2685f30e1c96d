//! Every directive of Redis and Valkey is one that Ochre knows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::{Command, Stdio};

use ochre::config::{Config, Setting};

use crate::support::{Product, Server, Site, Value};

/// Each of a peer's settings, and its value. A hidden one must be asked for by name, so every word
/// in the program that could be a name is tried.
fn settings_of(product: Product) -> BTreeMap<String, Vec<u8>> {
    let program = fs::read(product.program("server")).unwrap();
    let words = program.split(|byte| !matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    let names: BTreeSet<_> = words.filter(|word| (2..80).contains(&word.len())).collect();
    let request: Vec<_> = [&b"CONFIG"[..], b"GET", b"*"].into_iter().chain(names).collect();
    let reply = Server::start(product, &[]).client().call(&request);
    reply.items().chunks(2).map(|pair| (pair[0].text().into(), pair[1].bytes().into())).collect()
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn each_setting_of_a_peer_is_known_and_takes_its_default() {
    let mut faults = BTreeSet::new();
    for (name, value) in [Product::Redis, Product::Valkey].into_iter().flat_map(settings_of) {
        // The peer's folder is gone by now.
        let value = if name == "dir" { b"/".into() } else { value };
        let setting = Setting::find(name.as_bytes()).ok_or("unknown".to_owned());
        if let Err(fault) = setting.and_then(|setting| setting.set(&mut Config::default(), &value))
        {
            faults.insert(format!("{name} \"{}\": {fault}", value.escape_ascii()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn the_stock_file_starts_ochre_and_comes_through_a_rewrite() {
    let stock = Product::Redis.program("server").with_file_name("../etc/redis.conf");
    let (site, stock) = (Site::new(), fs::read_to_string(stock).unwrap());
    fs::write(site.path("redis.conf"), &stock).unwrap();
    let (mut child, mut client) = site.spawn(&mut site.command(&[]));
    let changes =
        [("maxmemory", "1000"), ("hz", "20"), ("save", "60 1 9 9"), ("masterauth", "é\n'")];
    for (name, value) in changes {
        assert_eq!(client.call(&["CONFIG", "SET", name, value]), Value::simple("OK"));
    }
    assert_eq!(client.run("CONFIG REWRITE"), Value::simple("OK"));
    client.send(&["SHUTDOWN", "NOSAVE"]);
    assert!(child.wait().unwrap().success());

    let rewritten = fs::read_to_string(site.path("redis.conf")).unwrap();
    let comments = |text: &str| {
        Vec::from_iter(text.lines().filter(|line| line.starts_with('#')).map(str::to_owned))
    };
    assert!(comments(&rewritten).starts_with(&comments(&stock)));

    // Redis can go back to it. The options are in the file now, so it uses the same port and folder.
    assert!(rewritten.contains(&format!("\nport {}\n", site.port)));
    let mut redis = Command::new(Product::Redis.program("server"));
    redis.arg(site.path("redis.conf")).stdout(Stdio::null());
    let (mut child, mut client) = site.spawn(&mut redis);
    for (name, value) in changes {
        assert_eq!(client.call(&["CONFIG", "GET", name]).items()[1].text(), value);
    }
    client.send(&["SHUTDOWN", "NOSAVE"]);
    assert!(child.wait().unwrap().success());
}
