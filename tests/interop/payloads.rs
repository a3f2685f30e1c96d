//! Payloads of DUMP and FUNCTION DUMP move both ways between Ochre and each peer.

use crate::samples::{KEY, Words, samples, words};
use crate::support::{Client, Product, Server, Value};

fn restore(client: &mut Client, payload: &Value) -> Value {
    client.call(&[b"RESTORE", KEY.as_bytes(), b"0", payload.bytes(), b"REPLACE"])
}

fn dump(client: &mut Client) -> Value {
    client.call(&["DUMP", KEY])
}

fn run_all(client: &mut Client, commands: &[Words]) -> Vec<Value> {
    commands.iter().map(|command| client.call(command)).collect()
}

fn moves_values(peer: Product, flags: &[&str]) {
    let (ochre, server) = (Server::ochre(&[]), Server::start(peer, flags));
    let (mut ours, mut theirs, ok) = (ochre.client(), server.client(), Value::simple("OK"));
    for sample in samples(1, &[1, 5, 40, 300, 1200]) {
        let name = &sample.name;
        for client in [&mut ours, &mut theirs] {
            client.run("FLUSHALL");
            assert!(!run_all(client, &sample.writes).iter().any(Value::is_error), "{name}");
        }
        let (our_payload, their_payload) = (dump(&mut ours), dump(&mut theirs));
        let expected = [&mut ours, &mut theirs].map(|client| run_all(client, &sample.reads));
        assert_eq!(restore(&mut ours, &their_payload), ok, "{name}");
        assert!(run_all(&mut ours, &sample.reads) == expected[0], "{name}, into Ochre");
        // Valkey reads no version that has Redis's field deadlines.
        if matches!(peer, Product::Valkey) && name.starts_with("timed hash") {
            assert!(restore(&mut theirs, &our_payload).is_error(), "{name}");
            continue;
        }
        assert_eq!(restore(&mut theirs, &our_payload), ok, "{name}");
        assert!(run_all(&mut theirs, &sample.reads) == expected[1], "{name}, out of Ochre");
    }

    let library =
        format!("#!lua name=l\nredis.register_function('f', function() return 7 end){:99}", "");
    ours.call(&["FUNCTION", "LOAD", &library]);
    let move_library = |from: &mut Client, to: &mut Client| {
        let payload = from.run("FUNCTION DUMP");
        from.run("FUNCTION FLUSH");
        assert_eq!(to.call(&[b"FUNCTION", &b"RESTORE"[..], payload.bytes()]), ok);
        assert_eq!(to.run("FCALL f 0"), Value::Integer(7));
    };
    move_library(&mut ours, &mut theirs);
    move_library(&mut theirs, &mut ours);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn values_move_between_ochre_and_redis() {
    moves_values(Product::Redis, &["--sanitize-dump-payload", "yes"]);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn values_move_between_ochre_and_valkey() {
    moves_values(Product::Valkey, &[]);
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn released_entries_survive_a_visit_to_redis() {
    let (ochre, redis) = (Server::ochre(&[]), Server::start(Product::Redis, &[]));
    let (mut ours, mut theirs, ok) = (ochre.client(), redis.client(), Value::simple("OK"));
    let writes = [
        "XADD @ 1-1 a 1",
        "XADD @ 2-1 a 2",
        "XADD @ IDMP producer request * a 3",
        "XGROUP CREATE @ g 0",
        "XREADGROUP GROUP g c STREAMS @ >",
        "XNACK @ g FAIL IDS 2 2-1 1-1",
    ];
    assert!(!run_all(&mut theirs, &writes.map(words)).iter().any(Value::is_error));
    let groups =
        |client: &mut Client| client.call(&words("XINFO STREAM @ FULL")).items().last().cloned();
    let expected = groups(&mut theirs);
    assert_eq!(restore(&mut ours, &dump(&mut theirs)), ok);
    assert_eq!(groups(&mut ours), expected);
    assert_eq!(restore(&mut theirs, &dump(&mut ours)), ok);
    assert_eq!(restore(&mut ours, &dump(&mut theirs)), ok);
    assert_eq!(groups(&mut ours), expected);
}
