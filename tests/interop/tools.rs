//! Redis's own command-line tools, pointed at Ochre.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::process::Command;

use crate::support::{Authority, Product, Server, Value, encode_request};

/// Runs `redis-cli` or `redis-benchmark`, and returns what it printed. It must succeed and not complain.
fn run_tool(role: &str, server: &Server, args: &[&str], input: &[u8]) -> String {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input).unwrap();
    stdin.rewind().unwrap();
    let mut tool = Command::new(Product::Redis.program(role));
    tool.args(["-h", "127.0.0.1", "-p", &server.port().to_string()]).args(args).stdin(stdin);
    let output = tool.output().unwrap();
    let (printed, complaints) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && complaints.is_empty(),
        "{args:?}: {}\n{printed}\n{complaints}",
        output.status
    );
    printed.into_owned()
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_benchmark_runs_its_default_tests() {
    const TESTS: &str = "ping_inline,ping_mbulk,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,zpopmin,\
                         lrange_100,lrange_300,lrange_500,lrange_600,mset,xadd";
    let server = Server::ochre(&[]);
    for mode in [&["-P", "1"][..], &["-P", "16", "-r", "1000", "-3"]] {
        let printed =
            run_tool("benchmark", &server, &[&["-n", "800", "--csv"], mode].concat(), b"");
        assert!(!printed.contains("WARNING"), "{printed}");
        for test in TESTS.split(',') {
            assert!(
                printed.contains(&format!("\n\"{}", test.to_uppercase())),
                "no {test} in:\n{printed}"
            );
        }
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_cli_runs_commands_in_both_protocols() {
    let server = Server::ochre(&["--requirepass", "secret"]);
    let cli = |args: &[&str], input: &[u8]| {
        run_tool(
            "cli",
            &server,
            &[&["-a", "secret", "--no-auth-warning", "-n", "3", "--no-raw"], args].concat(),
            input,
        )
    };
    assert_eq!(cli(&["-x", "SET", "blob"], b"a\r\n\0b"), "OK\n");
    assert_eq!(cli(&[], b"GET blob\nHSET user name Ada\n"), "\"a\\r\\n\\x00b\"\n(integer) 1\n");
    assert_eq!(cli(&["HGETALL", "user"], b""), "1) \"name\"\n2) \"Ada\"\n");
    assert_eq!(cli(&["-3", "HGETALL", "user"], b""), "1# \"name\" => \"Ada\"\n");
    assert_eq!(cli(&["-3", "ZINCRBY", "board", "1.5", "Ada"], b""), "(double) 1.5\n");
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_cli_pipes_keys_in_and_scans_them_out() {
    let server = Server::ochre(&[]);
    let keys: BTreeSet<String> = (0..20_000).map(|number| format!("key:{number}")).collect();
    let requests: Vec<u8> =
        keys.iter().flat_map(|key| encode_request(&["SET", key, "value"])).collect();
    let printed = run_tool("cli", &server, &["--pipe"], &requests);
    assert!(printed.ends_with("errors: 0, replies: 20000\n"), "{printed}");
    assert_eq!(server.client().run("DBSIZE"), Value::Integer(20_000));

    let scan = |args| {
        run_tool("cli", &server, args, b"").lines().map(String::from).collect::<BTreeSet<_>>()
    };
    assert!(scan(&["--scan"]) == keys, "--scan must list every key and no other");
    assert_eq!(
        scan(&["--scan", "--pattern", "key:1999?"]),
        (19_990..20_000).map(|n| format!("key:{n}")).collect()
    );
}

/// The interactive hints are built from COMMAND DOCS.
#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_cli_hints_are_those_it_gives_for_redis() {
    let servers = [Server::ochre(&[]), Server::start(Product::Redis, &[])];
    for typed in [
        "get ",
        "getex name ",
        "hset user ",
        "expire name 10 ",
        "zadd board NX ",
        "lmove from to ",
        "scan 0 ",
    ] {
        let [ochre, redis] =
            servers.each_ref().map(|server| run_tool("cli", server, &["--test_hint", typed], b""));
        assert_eq!(ochre, redis, "after typing {typed:?}");
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn redis_cli_speaks_tls_with_a_client_certificate() {
    let authority = Authority::new();
    authority.issue("client");
    let [own, certificate, key] =
        ["ca.crt", "client.crt", "client.key"].map(|file| authority.path(file));
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        let (server, port) = authority.server(Product::Ochre, &["--tls-protocols", protocol]);
        let tls = [
            "-p",
            &port.to_string(),
            "--tls",
            "--cacert",
            &own,
            "--cert",
            &certificate,
            "--key",
            &key,
        ];
        let value = "v".repeat(200_000);
        assert_eq!(
            run_tool("cli", &server, &[&tls[..], &["-x", "ECHO"]].concat(), value.as_bytes())
                .trim_end(),
            value
        );
    }
}
