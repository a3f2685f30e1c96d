//! Starting, stopping, and how connections are treated.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::process::Command;

use crate::support::{Client, Product, Server, Value, encode_request};

fn figure(client: &mut Client, name: &str) -> usize {
    client.info(name).unwrap().parse().unwrap()
}

#[test]
fn signals_and_shutdown_end_it_cleanly() {
    for signal in ["-TERM", "-INT"] {
        let mut server = Server::ochre(&[]);
        assert!(
            Command::new("kill")
                .args([signal, &server.pid().to_string()])
                .status()
                .unwrap()
                .success()
        );
        assert!(server.wait_for_exit().success());
    }
    let mut server = Server::ochre(&[]);
    server.client().send(&["SHUTDOWN"]);
    assert!(server.wait_for_exit().success());
    assert!(server.log().contains("Ochre has stopped"));
}

#[test]
fn a_port_in_use_is_one_plain_line() {
    let server = Server::ochre(&[]);
    let port = server.port().to_string();
    let mut second = Command::new(Product::Ochre.program("server"));
    let output = second.args(["--bind", "127.0.0.1", "--port", &port]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(
        message.starts_with(&format!("ochre-server: cannot listen on 127.0.0.1:{port}: ")),
        "{message}"
    );
    assert_eq!(message.lines().count(), 1);
}

#[test]
fn a_protocol_error_closes_only_its_connection_after_the_earlier_replies() {
    let server = Server::ochre(&[]);
    let (mut faulty, mut other) = (server.client(), server.client());
    faulty.send_raw(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$3\r\n\0\r\n\r\n*1\r\n$x\r\nSET j v\r\n");
    assert_eq!(faulty.read().value, Value::simple("OK"));
    assert_eq!(faulty.read().value, Value::error("ERR Protocol error: invalid bulk length"));
    assert!(faulty.is_closed());
    assert_eq!(other.run("GET k"), Value::bulk("\0\r\n"));
    assert!(other.run("GET j").is_null());
}

#[test]
fn an_http_request_runs_nothing() {
    let server = Server::ochre(&[]);
    let mut browser = server.client();
    browser.send_raw(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n");
    assert!(browser.is_closed());
    assert!(server.client().run("GET k").is_null());
}

#[test]
fn an_announced_length_reserves_no_memory() {
    let server = Server::ochre(&[]);
    let mut observer = server.client();
    let before = figure(&mut observer, "used_memory");
    let mut clients = [server.client(), server.client()];
    clients[0].send_raw(b"PING\r\n*2\r\n$3\r\nGET\r\n$500000000\r\nabc");
    clients[1].send_raw(b"PING\r\n*2000000000\r\n$3\r\nDEL\r\n");
    clients.iter_mut().for_each(|client| assert_eq!(client.read().value, Value::simple("PONG")));
    assert!(figure(&mut observer, "used_memory") < before + (1 << 20));
}

#[test]
fn a_huge_value_goes_in_and_out_whole() {
    let server = Server::ochre(&[]);
    let mut client = server.client();
    let value: Vec<u8> = (0..20_000_000u32).map(|index| (index % 251) as u8).collect();
    assert_eq!(client.call(&[&b"SET"[..], b"k", &value]), Value::simple("OK"));
    assert!(client.run("GET k").bytes() == value);
}

#[test]
fn a_long_pipeline_sent_before_reading_completes_even_after_a_half_close() {
    let server = Server::ochre(&[]);
    let mut client = server.client();
    client.call(&["SET", "k", &"v".repeat(10_000)]);
    let mut stream = client.into_stream();
    // The replies come to more than the server will hold for a client that does not read.
    stream.write_all(&b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n".repeat(12_000)).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut replies = Vec::new();
    stream.read_to_end(&mut replies).unwrap();
    assert_eq!(replies.len(), 12_000 * "$10000\r\n\r\n".len() + 12_000 * 10_000);
}

#[test]
fn a_pipeline_goes_on_after_its_blocked_command() {
    let server = Server::ochre(&[]);
    let (mut waiter, mut pusher) = (server.client(), server.client());
    waiter.send_raw(b"BLPOP none 0.01\r\nBLPOP q 0\r\nPING\r\n");
    assert!(waiter.read().value.is_null());
    pusher.run("RPUSH q job");
    assert_eq!(waiter.read().value.items()[1], Value::bulk("job"));
    assert_eq!(waiter.read().value, Value::simple("PONG"));
}

#[test]
fn limits_on_clients_close_connections() {
    let server = Server::ochre(&["--maxclients", "2", "--client-query-buffer-limit", "1mb"]);
    let (mut admin, mut second) = (server.client(), server.client());
    // The connection that saw the server start may still have been counted.
    while second.try_call(&["PING"]).map_or(true, |reply| reply.value.is_error()) {
        second = server.client();
    }
    let mut third = server.client();
    assert_eq!(third.read().value, Value::error("ERR max number of clients reached"));
    assert!(second.try_call(&["SET", "k", &"v".repeat(3 << 20)]).is_err());
    assert_eq!(figure(&mut admin, "client_query_buffer_limit_disconnections"), 1);

    admin.run("SETRANGE k 200000 v");
    admin.call(&[
        "CONFIG",
        "SET",
        "client-output-buffer-limit",
        "normal 100000 0 0",
        "timeout",
        "1",
    ]);
    assert!(server.client().try_call(&["GET", "k"]).is_err());
    assert!(admin.is_closed(), "an idle client is closed");
}

#[test]
fn a_sender_that_outruns_the_server_is_slowed_and_not_dropped() {
    let server = Server::ochre(&["--client-query-buffer-limit", "4mb"]);
    let mut client = server.client();
    // A large request leaves a buffer that takes more in one read than a turn runs.
    let large = encode_request(&["SET", "k", &"v".repeat(1_000_000)]);
    let request = encode_request(&["SET", "k", &"v".repeat(1000)]);
    client.send_raw(&[large, request.repeat(50_000)].concat());
    (0..=50_000).for_each(|_| assert_eq!(client.read().value, Value::simple("OK")));
}

#[test]
fn the_limits_on_a_client_without_the_password_last_as_long_as_the_password() {
    let server = Server::ochre(&[]);
    let mut admin = server.client();
    admin.run("CONFIG SET requirepass secret");
    let (mut deaf, mut early) = (server.client().into_stream(), server.client());
    assert!(early.run("PING").is_error());
    let pings = "PING\r\n".repeat(100_000);
    assert!((0..100).any(|_| deaf.write_all(pings.as_bytes()).is_err()), "it is dropped");
    // Each refusal has 34 bytes, and the sockets' own buffers hold a few megabytes.
    assert!(figure(&mut admin, "total_error_replies") < 1_000_000);

    admin.call(&["CONFIG", "SET", "requirepass", ""]);
    assert_eq!(early.call(&["SET", "k", &"v".repeat(2 << 20)]), Value::simple("OK"));
}

#[test]
fn users_come_from_the_command_line_and_no_password_is_logged() {
    let user = ["--user", "worker", "on", ">hunter2", "~jobs:*", "-@all", "+@list"];
    let server = Server::ochre(&[&user[..], &["--loglevel", "debug"]].concat());
    let (mut admin, mut worker) = (server.client(), server.client());
    assert!(worker.run("AUTH hunter2 worker").is_error());
    assert_eq!(worker.run("AUTH worker hunter2"), Value::simple("OK"));
    assert_eq!(worker.run("RPUSH jobs:1 a"), Value::Integer(1));
    assert!(worker.run("RPUSH other a").text().starts_with("NOPERM"));
    assert!(!format!("{:?}", admin.run("CONFIG GET *")).contains("hunter2"));
    assert_eq!(admin.run("ACL DELUSER worker"), Value::Integer(1));
    assert!(worker.is_closed());
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn a_long_value_is_sent_as_it_was_when_read() {
    let server = Server::ochre(&["--appendonly", "yes"]);
    let (mut client, value) =
        (server.client(), Vec::from_iter((0..3_000_000).map(|at| (at % 251) as u8)));
    client.call(&[&b"SET"[..], b"k", &value]);
    let mut changed = value.clone();
    changed[2_999_999] = b'x';
    client.send_raw(
        b"GET k\r\nSETRANGE k 2999999 x\r\nGETRANGE k 7 99999\r\nGETEX k EX 0\r\nCLIENT REPLY SKIP\r\nGET k\r\n\
          EVAL \"return #redis.call('GET', 'k')\" 0\r\nMULTI\r\nMGET k none k\r\nGETDEL k\r\nEXEC\r\n",
    );
    let mut next = || client.read().value;
    assert!(next().bytes() == value && next().integer() == 3_000_000);
    assert!(next().bytes() == &value[7..100_000] && next().is_error());
    assert_eq!([next().integer()], [3_000_000]);
    let done = [next(), next(), next(), next()].into_iter().next_back().unwrap();
    let [both, deleted] = done.items() else { panic!("two commands were queued") };
    assert!(
        [&both.items()[0], &both.items()[2], deleted].iter().all(|text| text.bytes() == changed)
    );
}
