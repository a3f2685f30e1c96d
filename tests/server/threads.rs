//! What is particular to `io-threads`. `.ci/run` also runs every other test here with them.

use std::io::Read;
use std::thread;

use crate::support::{Server, Value, encode_request, signal};

fn threaded() -> Server {
    Server::ochre(&["--io-threads", "3"])
}

#[test]
fn each_client_keeps_its_order_however_its_requests_are_cut() {
    let server = threaded();
    assert_eq!(server.client().info("io_threads_active").unwrap(), "1");
    thread::scope(|scope| {
        for (index, piece) in [7, 61, 1000, 70_000, usize::MAX].into_iter().enumerate() {
            let (mut client, key) = (server.client(), format!("counter:{index}"));
            scope.spawn(move || {
                // A value that looks like a request must not be taken for one where a read starts.
                let decoy = encode_request(&["INCR", &key]).repeat(3);
                let requests = (0..3000).flat_map(|step| match step % 50 {
                    0 => encode_request(&["EVAL", "return redis.call('incr', KEYS[1])", "1", &key]),
                    1 => format!("INCR {key}\r\n").into_bytes(),
                    _ => [
                        encode_request(&[&b"SET"[..], b"decoy", &decoy]),
                        encode_request(&["INCR", &key]),
                    ]
                    .concat(),
                });
                let requests = Vec::from_iter(requests);
                requests.chunks(piece).for_each(|piece| client.send_raw(piece));
                let replies = std::iter::repeat_with(|| client.read().value);
                let counts = replies.filter(|reply| *reply != Value::simple("OK")).take(3000);
                assert!(counts.map(|count| count.integer()).eq(1..=3000));
            });
        }
    });
}

#[test]
fn a_long_reply_leaves_whole_before_its_connection_closes() {
    let server = threaded();
    let (mut client, value) = (server.client(), "x".repeat(9 << 20));
    client.call(&["SET", "big", &value]);
    client.send_raw(b"GET big\r\nQUIT\r\n");
    let mut output = String::new();
    client.into_stream().read_to_string(&mut output).unwrap();
    assert!(output == format!("${}\r\n{value}\r\n+OK\r\n", value.len()));
}

#[test]
fn a_waiter_that_has_hung_up_takes_no_element() {
    // One I/O thread finds both events at once.
    let server = Server::ochre(&["--io-threads", "2"]);
    let (mut waiter, mut pusher) = (server.client(), server.client());
    assert_eq!(pusher.run("PING"), Value::simple("PONG"));
    waiter.send(&["BLPOP", "jobs", "0"]);
    server.await_field("blocked_clients", "1");
    signal("-STOP", server.pid());
    drop(waiter);
    pusher.send(&["RPUSH", "jobs", "job"]);
    signal("-CONT", server.pid());
    assert_eq!(pusher.read().value, Value::Integer(1));
    assert_eq!(pusher.run("LLEN jobs"), Value::Integer(1));
    server.await_field("connected_clients", "2");
}
