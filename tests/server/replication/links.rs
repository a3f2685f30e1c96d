//! Links that need a password or TLS, that are slow, or that bring what cannot be applied.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};

use super::{DEBUG, assert_copies, ok, replica_of, server};
use crate::support::{Authority, Product, Proxy, Server, Value, encode_request, eventually};

#[test]
fn a_replica_logs_in_and_is_listed_under_the_address_that_it_announces() {
    let primary = server(&[]);
    let mut owner = primary.client();
    owner.run("ACL SETUSER copier on >secret +psync +replconf");
    owner.run("CONFIG SET requirepass other");
    let replica = server(&["--replica-announce-ip", "far.example", "--replica-announce-port", "7"]);
    replica.run("CONFIG SET masteruser copier masterauth mistaken");
    replica.follow(primary.port());
    eventually("it says why", || replica.field("master_link_error").contains("WRONGPASS"));
    replica.run("CONFIG SET masterauth secret");
    replica.await_field("master_link_status", "up");
    assert!(owner.info("slave0").unwrap().starts_with("ip=far.example,port=7,"));
    assert!(!replica.log().contains("mistaken"));
}

#[test]
fn a_link_over_tls_needs_a_trusted_certificate() {
    let flags = [DEBUG, ["--tls-replication", "yes"]].concat();
    let (authority, stranger) = (Authority::new(), Authority::new());
    let (primary, port) = authority.server(Product::Ochre, &flags);
    primary.run("DEBUG POPULATE 3000 key 300");
    let [replica, doubter] = [&authority, &stranger].map(|it| it.server(Product::Ochre, &flags).0);
    [&replica, &doubter].iter().for_each(|server| server.follow(port));
    assert_copies(&replica, &primary);
    primary.run("DEBUG POPULATE 3000 later 300");
    assert_copies(&replica, &primary);
    eventually("it says why", || doubter.field("master_link_error").contains("certificate"));
}

#[test]
fn a_slow_replica_is_dropped_while_another_keeps_up() {
    let primary = server(&["--client-output-buffer-limit", "replica 4mb 0 0"]);
    let (quick, slow, proxy) = (replica_of(&primary, &[]), server(&[]), Proxy::to(primary.port()));
    slow.follow(proxy.port);
    slow.catch_up_with(&primary);
    proxy.allow(0);
    let (mut client, value) = (primary.client(), vec![b'x'; 1 << 20]);
    eventually("it is dropped", || {
        client.call(&[b"SET", &b"k"[..], &value]);
        assert_eq!(client.run("WAIT 1 0"), Value::Integer(1));
        primary.field("client_output_buffer_limit_disconnections") == "1"
    });
    assert!(primary.field("mem_replication_backlog").parse::<usize>().unwrap() < 2 << 20);
    proxy.allow(usize::MAX);
    assert_copies(&slow, &primary);
    assert_copies(&quick, &primary);
    assert_eq!(primary.syncs(), [3, 0]);
}

#[test]
fn half_a_transaction_is_neither_applied_nor_counted() {
    let (primary, replica) = (server(&["--repl-ping-replica-period", "999"]), server(&[]));
    let proxy = Proxy::to(primary.port());
    replica.follow(proxy.port);
    replica.catch_up_with(&primary);
    let offset: usize = replica.field("slave_repl_offset").parse().unwrap();
    proxy.allow(80);
    primary.client().call(&["EVAL", "for i = 1, 9 do redis.call('incr', 'n') end", "0"]);
    replica.await_field("slave_read_repl_offset", &(offset + 80).to_string());
    assert!(replica.run("GET n").is_null());
    proxy.cut();
    proxy.allow(usize::MAX);
    assert_copies(&replica, &primary);
    assert_eq!(primary.syncs(), [1, 1]);
}

/// Plays a primary that sends `snapshot` and then `stream`, and gives the reason why its replica stops.
fn stopped_by(replica: &Server, snapshot: &[u8], stream: &[u8]) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    replica.follow(listener.local_addr().unwrap().port());
    let (mut link, _) = listener.accept().unwrap();
    let (greetings, id) = ("+OK\r\n".repeat(4), "a".repeat(40));
    let head = format!("{greetings}+FULLRESYNC {id} 0\r\n${}\r\n", snapshot.len());
    link.write_all(&[head.as_bytes(), snapshot, stream].concat()).unwrap();
    replica.await_field("master_link_stopped", "1");
    assert_eq!(replica.field("slave_priority"), "0");
    let reason = replica.field("master_link_error");
    eventually("it is in the log", || replica.log().contains(&reason));
    reason
}

#[test]
fn what_cannot_be_applied_stops_the_link_and_says_why() {
    let replica = server(&[]);
    replica.run("SET old 1");
    let reason = stopped_by(&replica, b"REDIS0014\x1c\x01k\x00\x00\xff\0\0\0\0\0\0\0\0", b"");
    assert!(reason.contains("unsupported array"), "{reason}");
    assert_eq!(replica.run("GET old"), Value::bulk("1"));

    let stream = [["SET", "a", "1"], ["JSON.SET", "b", "1"], ["SET", "c", "1"]];
    let stream = stream.map(|words| encode_request(&words)).concat();
    let reason = stopped_by(&replica, b"REDIS0011\xff\0\0\0\0\0\0\0\0", &stream);
    assert_eq!(reason, "cannot apply its command 'JSON.SET': ERR unknown command");
    assert_eq!(replica.run("KEYS *"), Value::Array(vec![Value::bulk("a")]));
    assert_eq!(replica.run("REPLICAOF NO ONE"), ok());
    assert_eq!(replica.field("second_repl_offset"), "-1");
}
