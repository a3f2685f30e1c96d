//! MIGRATE moves every type to each peer, and the peer's MIGRATE moves it back.

use crate::samples::{KEY, samples};
use crate::support::{Client, Product, Server, Value};

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn keys_migrate_to_each_peer_and_back() {
    for product in [Product::Redis, Product::Valkey] {
        let (ochre, peer) = (Server::ochre(&[]), Server::start(product, &[]));
        let (mut ours, mut theirs) = (ochre.client(), peer.client());
        for sample in samples(2, &[3, 700]) {
            ours.run("FLUSHALL");
            sample.writes.iter().for_each(|write| assert!(!ours.call(write).is_error()));
            ours.run(&format!("EXPIRE {KEY} 9000"));
            let read = |client: &mut Client| {
                Vec::from_iter(sample.reads.iter().map(|read| client.call(read)))
            };
            let expected = read(&mut ours);
            for (from, to) in [(&mut ours, &peer), (&mut theirs, &ochre)] {
                let reply = from.run(&format!("MIGRATE 127.0.0.1 {} {KEY} 0 60000", to.port()));
                assert_eq!(reply, Value::simple("OK"), "{product:?}, {}", sample.name);
                assert_eq!(from.run("DBSIZE"), Value::Integer(0));
            }
            assert!(read(&mut ours) == expected, "{product:?}, {}", sample.name);
            assert!((8000..=9000).contains(&ours.run(&format!("TTL {KEY}")).integer()));
        }
    }
}
