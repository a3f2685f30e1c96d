//! Messages across a cluster, and clients that wait on a slot when it moves.

use super::{SLOT_B, await_ok};
use crate::support::{Client, Cluster, Protocol, Value};

fn subscribers(cluster: &Cluster, nodes: &[usize], line: &str) -> Vec<Client> {
    let subscribe = |&node| {
        let mut client = cluster.client(node);
        assert_eq!(client.run(line).items()[2], Value::Integer(1));
        client
    };
    nodes.iter().map(subscribe).collect()
}

fn next_message(subscriber: &mut Client) -> String {
    subscriber.read().value.items().last().unwrap().text().into()
}

/// Each of `publishers` sends a numbered series, which each subscriber must get once and in order.
fn assert_each_arrives_once(
    cluster: &Cluster,
    publishers: &[usize],
    publish: &str,
    subscribers: &mut [Client],
) {
    // A second copy of a series would be met in the place of the next.
    for &publisher in publishers.iter().chain(publishers) {
        let mut client = cluster.client(publisher);
        let series = Vec::from_iter((0..50).map(|number| format!("{publisher}:{number}")));
        for message in &series {
            assert!(!client.run(&format!("{publish} {message}")).is_error());
        }
        for subscriber in &mut *subscribers {
            assert_eq!(Vec::from_iter(series.iter().map(|_| next_message(subscriber))), series);
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_message_reaches_each_subscriber_once() {
    let cluster = Cluster::ochre(2, &[0, 1], &[]);
    let all = [0, 1, 2, 3];
    let mut everywhere = subscribers(&cluster, &all, "SUBSCRIBE news");
    everywhere.extend(subscribers(&cluster, &all, "PSUBSCRIBE n*"));
    assert_each_arrives_once(&cluster, &all, "PUBLISH news", &mut everywhere);
    let script = "EVAL return(redis.call('PUBLISH','news',ARGV[1])) 0";
    assert_each_arrives_once(&cluster, &[0, 1], script, &mut everywhere);

    let mut in_the_shard = subscribers(&cluster, &[0, 2], "SSUBSCRIBE b");
    assert_each_arrives_once(&cluster, &[0], "SPUBLISH b", &mut in_the_shard);
    for node in [1, 3] {
        for line in ["SSUBSCRIBE b", "SPUBLISH b hello"] {
            assert_eq!(cluster.run(node, line), cluster.moved(SLOT_B, 0), "{line} on {node}");
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn those_who_wait_on_a_slot_are_told_when_it_moves() {
    let cluster = Cluster::ochre(2, &[0], &[]);
    let mut leaving = subscribers(&cluster, &[0, 2], "SSUBSCRIBE b");
    leaving.push(cluster[0].client_speaking(Protocol::Resp3));
    leaving[2].run("SSUBSCRIBE b");
    let mut staying = subscribers(&cluster, &[0], "SSUBSCRIBE c");
    cluster.run(0, "XGROUP CREATE {b}stream workers $ MKSTREAM");
    let blocked = [
        "BLPOP {b}list 0",
        "BLMOVE {b}list {b}other LEFT RIGHT 0",
        "BZPOPMIN {b}board 0",
        "XREAD BLOCK 0 STREAMS {b}stream $",
        "BLPOP c 0",
    ];
    let [redirected @ .., mut unmoved] = blocked.map(|line| {
        let mut client = cluster.client(0);
        client.send(&Vec::from_iter(line.split(' ')));
        client
    });
    cluster[0].await_field("blocked_clients", "5");

    cluster.move_slot(SLOT_B, 0, 1);
    for subscriber in &mut leaving {
        let farewell = [Value::bulk("sunsubscribe"), Value::bulk("b"), Value::Integer(0)];
        assert_eq!(subscriber.read().value.items(), farewell);
        assert_eq!(subscriber.run("PING"), Value::simple("PONG"));
    }
    for mut client in redirected {
        assert_eq!(client.read().value, cluster.moved(SLOT_B, 1));
    }
    assert_eq!(cluster.run(0, "RPUSH c job"), Value::Integer(1));
    assert_eq!(next_message(&mut unmoved), "job");
    assert_each_arrives_once(&cluster, &[0], "SPUBLISH c", &mut staying);
    await_ok(&cluster, 1, "SET b here");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn a_waiting_consumer_is_sent_after_its_stream() {
    let cluster = Cluster::ochre(2, &[0], &[]);
    cluster.run(0, "XGROUP CREATE b workers $ MKSTREAM");
    let mut consumer = cluster.client(0);
    consumer.send(&["XREADGROUP", "GROUP", "workers", "w", "BLOCK", "0", "STREAMS", "b", ">"]);
    cluster[0].await_field("blocked_clients", "1");
    cluster.open_slot(SLOT_B, 0, 1);
    cluster.migrate("b", 0, 1);
    let ask = format!("ASK {SLOT_B} 127.0.0.1:{}", cluster[1].port());
    assert_eq!(consumer.read().value, Value::error(&ask));
}
