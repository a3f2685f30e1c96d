//! Under default settings and a cap on memory, no client can take the server down, and clients that
//! only ask for much are served. Unbounded, each attempt here would pass the cap several times.
#![cfg(target_os = "linux")]

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;

use crate::support::{Client, Server, Value, encode_request, room_for_threads};

const MB: usize = 1 << 20;
const CAP: usize = 192 * MB;
const BIG: usize = 256 << 10;

/// A server that dies if it passes the cap, with a value of `BIG` bytes at the key `big`.
struct Capped {
    server: Server,
    admin: Client,
}

impl Capped {
    fn new() -> Self {
        let server =
            Server::ochre_after(&format!("ulimit -d {}", (CAP >> 10) + room_for_threads()), &[]);
        let mut admin = server.client();
        admin.call(&["SET", "big", &"v".repeat(BIG)]);
        Self { server, admin }
    }

    fn figure(&mut self, name: &str) -> usize {
        self.admin.info(name).unwrap().parse().unwrap()
    }

    /// Has a new client send `first`, then requests while its replies are thrown away, until it
    /// is closed. That must happen within `most` requests.
    #[track_caller]
    fn is_evicted_for(&mut self, first: &str, most: usize, request: impl Fn(usize) -> Vec<u8>) {
        let before = self.figure("evicted_clients");
        let mut stream = self.server.client().into_stream();
        let mut replies = stream.try_clone().unwrap();
        let reader = thread::spawn(move || _ = io::copy(&mut replies, &mut io::sink()));
        stream.write_all(first.as_bytes()).unwrap();
        _ = (0..most).try_for_each(|number| stream.write_all(&request(number)));
        reader.join().unwrap();
        assert_eq!(self.figure("evicted_clients"), before + 1, "{first}");
    }
}

fn words(first: &str, rest: impl IntoIterator<Item = String>) -> Vec<u8> {
    encode_request(&Vec::from_iter(first.split(' ').map(String::from).chain(rest)))
}

fn long_name(number: usize) -> String {
    format!("{number}{}", "n".repeat(60_000))
}

#[test]
fn clients_that_never_read_are_held_back() {
    let mut capped = Capped::new();
    let deaf = |_| {
        let mut client = capped.server.client();
        client.send_raw(&b"GET big\r\n".repeat(1000));
        client
    };
    let mut clients = Vec::from_iter((0..30).map(deaf));
    for _ in 0..1000 {
        assert_eq!(clients[0].read().value.bytes().len(), BIG);
    }
    assert!(capped.figure("mem_clients_normal") < CAP / 4);
    assert_eq!(capped.figure("evicted_clients"), 0);
}

#[test]
fn slow_subscribers_and_monitors_are_closed() {
    let mut capped = Capped::new();
    let listen = |request| {
        let mut client = capped.server.client();
        client.run(request);
        client
    };
    let _listeners = [["SUBSCRIBE news"; 20], ["MONITOR"; 20]].map(|requests| requests.map(listen));
    let message = "m".repeat(BIG);
    let mut publish = |_| capped.admin.call(&["PUBLISH", "news", &message]).integer();
    assert!((0..200).map(&mut publish).any(|receivers| receivers == 0));
    for _ in 0..300 {
        publish(0);
    }
    assert_eq!(capped.figure("connected_clients"), 1);

    // In a monitor's line, each of these bytes takes four.
    let mut monitor = capped.server.client();
    monitor.run("MONITOR");
    assert_eq!(capped.admin.call(&[&b"EXISTS"[..], &vec![0; 24 * MB]]), Value::Integer(0));
    assert!(monitor.is_closed());
}

#[test]
fn one_request_cannot_build_a_huge_reply() {
    let mut capped = Capped::new();
    let many = || vec!["big".to_owned(); 4000];
    capped.is_evicted_for("", 1, |_| [words("MGET", many()), words("SET after 1", [])].concat());
    assert!(capped.admin.run("GET after").is_null());
    let transaction =
        format!("MULTI\r\n{}SET last 1\r\nEXEC\r\n", "GET big\r\nDUMP big\r\n".repeat(2000));
    capped.is_evicted_for(&transaction, 0, |_| Vec::new());
    assert_eq!(capped.admin.run("GET last"), Value::bulk("1"), "a transaction runs to its end");

    capped.admin.run("SADD set member");
    for request in [
        words("SRANDMEMBER set -20000000", []),
        words(
            "EVAL",
            ["return redis.call('MGET', unpack(ARGV))".into(), "0".into()]
                .into_iter()
                .chain(many()),
        ),
        words(
            "EVAL",
            [
                "local t = {} for i = 1, 4000 do t[i] = ARGV[1] end return t".into(),
                "0".into(),
                "v".repeat(BIG),
            ],
        ),
    ] {
        capped.admin.send_raw(&request);
        assert!(capped.admin.read().value.is_error());
    }
}

#[test]
fn what_is_kept_for_a_client_is_charged_to_it() {
    let mut capped = Capped::new();
    let value = "v".repeat(BIG);
    capped.is_evicted_for("MULTI\r\n", 4000, |_| encode_request(&["SET", "k", &value]));
    for command in ["SUBSCRIBE", "PSUBSCRIBE", "WATCH"] {
        capped.is_evicted_for("", 20_000, |number| words(command, [long_name(number)]));
    }
    for command in ["SUBSCRIBE", "WATCH", "BLPOP"] {
        capped.is_evicted_for("", 1, |_| {
            words(command, (0..1_000_000).map(|number| number.to_string()))
        });
    }
    capped.is_evicted_for("*100000000\r\n", 10_000, |_| b"$0\r\n\r\n".repeat(10_000));
}

#[test]
fn unfinished_arguments_of_many_clients_are_bounded_together() {
    let mut capped = Capped::new();
    let part = [&b"*2\r\n$4\r\nECHO\r\n$500000000\r\n"[..], &vec![b'x'; 16 * MB]].concat();
    let send_part = |_| {
        let mut stream = capped.server.client().into_stream();
        _ = stream.write_all(&part);
        stream
    };
    let _streams: Vec<TcpStream> = (0..30).map(send_part).collect();
    assert!(capped.figure("evicted_clients") > 20);
}

#[test]
fn scripts_and_tracked_keys_are_bounded() {
    let mut capped = Capped::new();
    let script = |number| format!("return '{}'", long_name(number));
    for number in 0..600 {
        assert!(!capped.admin.call(&["EVAL", &script(number), "0"]).is_error());
    }
    let mut load = |number| capped.admin.call(&["SCRIPT", "LOAD", &script(number)]);
    assert!((0..10_000).any(|number| load(number).is_error()));
    capped.admin.run("SCRIPT FLUSH");

    capped.admin.run("CLIENT TRACKING ON");
    (0..5000).for_each(|number| _ = capped.admin.call(&["GET", &long_name(number)]));
    assert!((100..1000).contains(&capped.figure("tracking_total_keys")));
}

#[test]
fn a_big_reply_and_a_long_pipeline_are_still_served() {
    let mut capped = Capped::new();
    let value = "v".repeat(BIG);
    (0..100).for_each(|_| _ = capped.admin.call(&["RPUSH", "list", &value]));
    assert_eq!(capped.admin.run("LRANGE list 0 -1").items().len(), 100);

    let mut stream = capped.server.client().into_stream();
    stream
        .write_all(
            &[b"GET big\r\n".repeat(2000), b"PING\r\n".repeat(200_000), b"QUIT\r\n".into()]
                .concat(),
        )
        .unwrap();
    let received = io::copy(&mut stream, &mut io::sink()).unwrap();
    assert_eq!(received as usize, 2000 * (BIG + "$262144\r\n\r\n".len()) + 200_000 * 7 + 5);
}

#[test]
fn maxmemory_clients_closes_the_largest_that_may_be_evicted() {
    let server = Server::ochre(&["--maxmemory", "100mb", "--maxmemory-clients", "3%"]);
    let mut admin = server.client();
    let queue = |setup, commands| {
        let mut client = server.client();
        client.run(setup);
        client.run("MULTI");
        (0..commands).for_each(|_| _ = client.call(&["ECHO", &"v".repeat(BIG)]));
        client
    };
    let mut exempt = queue("CLIENT NO-EVICT ON", 20);
    let mut largest = queue("CLIENT SETNAME largest", 8);
    let list = admin.run("CLIENT LIST");
    let line = list.text().lines().find(|line| line.contains("name=largest")).unwrap();
    let memory = line.split(' ').find_map(|field| field.strip_prefix("tot-mem=")).unwrap();
    assert!((8 * BIG..9 * BIG).contains(&memory.parse().unwrap()), "{line}");

    let mut latest = queue("PING", 5);
    assert!(largest.is_closed());
    assert_eq!(admin.info("evicted_clients").unwrap(), "1");
    assert_eq!(latest.run("EXEC").items().len(), 5);
    assert_eq!(exempt.run("EXEC").items().len(), 20);
}

#[test]
fn an_idle_connection_takes_little_memory() {
    let server = Server::ochre(&[]);
    let mut admin = server.client();
    let mut used = || admin.info("used_memory").unwrap().parse::<usize>().unwrap();
    let before = used();
    let _clients = [(); 300].map(|()| {
        let mut client = server.client();
        client.run("GET key");
        client
    });
    assert!(used() - before < 300 * 2048);
}
