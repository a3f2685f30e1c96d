//! The console over HTTP: who is let in, what each user sees, and its bounds.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::{Product, Server, Value, eventually, free_port};

struct Console {
    server: Server,
    port: u16,
}

impl Console {
    fn start(flags: &[&str]) -> Self {
        let port = free_port();
        Self { server: Server::ochre(&[&["--http-port", &port.to_string()], flags].concat()), port }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// The status, and the whole response.
    fn send(&self, head: &str) -> (u16, String) {
        let (mut stream, mut response) = (self.connect(), Vec::new());
        stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
        // A request that is refused unread is followed by a reset.
        _ = stream.read_to_end(&mut response);
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: localhost"))
    }

    fn get_as(&self, credentials: &str, path: &str) -> (u16, String) {
        let encoded = BASE64_STANDARD.encode(credentials);
        self.send(&format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {encoded}"
        ))
    }
}

fn json(response: &str) -> serde_json::Value {
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn only_reads_for_known_hosts_are_served() {
    let console = Console::start(&["--http-hosts", "cache.example"]);
    let (status, page) = console.get("/");
    assert!(
        status == 200 && page.contains("content-security-policy: default-src 'none'"),
        "{page}"
    );
    for (head, status) in [
        ("GET /metrics HTTP/1.1\r\nHost: 127.0.0.1:80", 200),
        ("GET /state?since=x HTTP/1.1\r\nHost: [::1]:80", 200),
        ("HEAD /console.js HTTP/1.1\r\nHost: Cache.Example", 200),
        ("GET /readyz HTTP/1.0", 200),
        ("GET /metrics HTTP/1.1\r\nHost: other.example", 403),
        ("GET /healthz HTTP/1.1\r\nHost: localhost.example", 403),
        ("GET / HTTP/1.1", 403),
        ("POST / HTTP/1.1\r\nHost: localhost", 405),
        ("GET /other HTTP/1.1\r\nHost: localhost", 404),
        ("PING", 400),
        (&format!("GET / HTTP/1.1\r\nHost: localhost\r\nCookie: {}", "x".repeat(40_000)), 431),
    ] {
        assert_eq!(console.send(head).0, status, "{head:.60}");
    }
}

#[test]
fn a_port_in_use_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let mut server = Server::spawn(Product::Ochre, &["--http-port", &port]);
    assert!(!server.wait_for_exit().success());
    assert!(server.log().contains(&format!("the console cannot listen on 127.0.0.1:{port}: ")));
}

#[test]
fn a_password_closes_all_but_the_health_paths() {
    let console = Console::start(&["--requirepass", "a:secret"]);
    for path in ["/", "/console.js", "/state", "/metrics", "/other"] {
        let (status, response) = console.get(path);
        assert!(status == 401 && response.contains("www-authenticate: Basic"), "{response}");
    }
    assert_eq!(["/healthz", "/readyz"].map(|path| console.get(path).0), [200, 200]);
    let statuses = ["default:a:secret", ":a:secret", "default:wrong", "nobody:a:secret"];
    assert_eq!(statuses.map(|pair| console.get_as(pair, "/metrics").0), [200, 200, 401, 401]);

    let mut client = console.server.client();
    client.run("AUTH a:secret");
    assert_eq!(client.info("acl_access_denied_auth").unwrap(), "2");
    assert_eq!(client.run("ACL LOG").items().len(), 2);
    client.run("CONFIG SET requirepass another");
    assert_eq!(console.get_as(":a:secret", "/state").0, 401);
}

#[test]
fn a_user_sees_the_names_that_it_may_read_and_no_value() {
    let console = Console::start(&["--requirepass", "secret", "--slowlog-log-slower-than", "0"]);
    let mut client = console.server.client();
    for command in [
        "AUTH secret",
        "ACL SETUSER shop on >pw ~shop:* +info +diagnose +slowlog|get",
        "ACL SETUSER figures on >pw ~* +info",
        "ACL SETUSER app on >pw ~* +get",
        "MSET shop:item:1 hidden bank:card:1 hidden",
        "HSET bank:card:2 hidden hidden",
        "ECHO hidden",
        "EVAL return'hidden' 1 shop:item:1 hidden",
    ] {
        assert!(!client.run(command).is_error(), "{command}");
    }
    eventually("the keys are counted", || {
        client
            .run("EXISTS shop:item:1 bank:card:1 shop:item:1 bank:card:1 shop:item:1 bank:card:1");
        console.get_as(":secret", "/metrics").1.contains("estimated_keys{prefix=\"bank:card:\"} 2")
    });
    client.run("EXISTS shop:item:1 bank:card:1 shop:item:1 bank:card:1 shop:item:1 bank:card:1");
    for path in ["/state", "/metrics"] {
        for (user, sees) in
            [(":secret", [true, true]), ("shop:pw", [true, false]), ("figures:pw", [false, false])]
        {
            let (status, text) = console.get_as(user, path);
            assert_eq!(
                (status, ["shop:item:1", "bank"].map(|name| text.contains(name))),
                (200, sees),
                "{text}"
            );
            assert!(!text.contains("hidden") && !text.contains("secret"), "{text}");
        }
        assert_eq!(console.get_as("app:pw", path).0, 403);
    }
    let state = console.get_as("shop:pw", "/state").1;
    assert!(
        state.contains(r#""command":"MSET","keys":["shop:item:1"]"#) && !state.contains("HSET"),
        "{state}"
    );
}

#[test]
fn the_chart_of_expiries_counts_the_keys_that_the_user_may_read() {
    let console = Console::start(&[]);
    let mut client = console.server.client();
    for key in ["shop:item:1", "shop:item:2", "shop:page:1", "bank:card:1", "bank:1:due", "bare"] {
        client.run(&format!("SET {key} v EX 1800"));
    }
    let expiring = |patterns: &str| -> u64 {
        let rules = format!("ACL SETUSER ada reset on >pw +info +diagnose {patterns}");
        assert_eq!(console.server.run(&rules), Value::simple("OK"));
        let state = json(&console.get_as("ada:pw", "/state").1);
        let bars = state["samples"]["expiries"]["hour"].as_array().unwrap();
        bars.iter().map(|bar| bar.as_u64().unwrap()).sum()
    };
    eventually("the keys are counted", || expiring("%R~*") == 6);
    let patterns = ["~shop:*", "~shop:item:* ~bank:*", "~shop:page:* %W~bank:*", ""];
    assert_eq!(patterns.map(expiring), [3, 4, 1, 0]);
}

#[test]
fn the_fields_that_redis_7_added_have_the_exporters_names() {
    let console = Console::start(&[]);
    console.server.run("SAVE");
    let metrics = console.get("/metrics").1;
    assert!(metrics.contains("\nredis_rdb_saves_total 1\n"), "{metrics}");
    let names = "pubsub_clients watching_clients total_watched_keys total_blocking_keys
        total_blocking_keys_on_nokey rdb_last_load_expired_keys rdb_last_load_loaded_keys
        async_loading number_of_functions number_of_libraries evicted_scripts_total
        memory_used_vm_eval_bytes memory_used_vm_functions_bytes memory_used_vm_total
        memory_used_scripts_eval_bytes memory_used_functions_bytes
        mem_total_replication_buffers_bytes eviction_exceeded_time_ms_total
        current_eviction_exceeded_time_ms";
    for name in names.split_whitespace() {
        assert!(metrics.contains(&format!("\nredis_{name} ")), "{name}");
    }
}

#[test]
fn replication_shows_in_the_metrics_and_in_readiness() {
    let (primary, replica) = (Console::start(&[]), Console::start(&[]));
    replica.server.follow(primary.server.port());
    replica.server.catch_up_with(&primary.server);
    let [from, to] = [&primary, &replica].map(|console| console.server.port());
    let link = format!(r#"redis_master_link_up{{master_host="127.0.0.1",master_port="{from}"}}"#);
    let lag = format!(r#"seconds{{slave_ip="127.0.0.1",slave_port="{to}",slave_state="online"}}"#);
    eventually("the replica is online", || primary.get("/metrics").1.contains(&lag));
    let (metrics, sync) = (replica.get("/metrics").1, link.replace("link_up", "sync_in_progress"));
    assert!(metrics.contains(&format!("{link} 1\n")) && metrics.contains(&format!("{sync} 0\n")));

    primary.server.run("CONFIG SET requirepass unknown");
    replica.server.run("CLIENT KILL TYPE master");
    eventually("the link is down", || replica.get("/metrics").1.contains(&format!("{link} 0\n")));
    assert_eq!(replica.get("/readyz").0, 200);
    replica.server.run("CONFIG SET replica-serve-stale-data no");
    eventually("it is not ready", || replica.get("/readyz").0 == 503);
    replica.server.run("CONFIG SET masterauth unknown");
    eventually("it is ready again", || replica.get("/readyz").0 == 200);
}

#[test]
fn a_client_closed_for_its_output_shows_in_the_metrics() {
    let console = Console::start(&["--client-output-buffer-limit", "pubsub 1000 0 0"]);
    let mut subscriber = console.server.client();
    subscriber.run("SUBSCRIBE news");
    console.server.run(&format!("PUBLISH news {}", "x".repeat(50_000)));
    let sample = "\nredis_client_output_buffer_limit_disconnections_total 1\n";
    eventually("it is counted", || console.get("/metrics").1.contains(sample));
}

#[test]
fn any_key_name_stays_text() {
    let console = Console::start(&[]);
    let (mut client, key) = (console.server.client(), b"\xff\"} 1\n\\<b>:\0");
    client.call(&[&b"SET"[..], key, b"v"]);
    client.call(&[&b"MGET"[..], key, key, key, key, key, key, key, key, key]);
    let metrics = console.get("/metrics").1;
    assert!(metrics.contains(r#"{db="db0",key="\"\\xff\\\"} 1\\n\\\\<b>:\\x00\""} "#), "{metrics}");
    let state = json(&console.get("/state").1);
    assert_eq!(state["samples"]["hotKeys"][0]["name"], r#""\xff\"} 1\n\\<b>:\x00""#);
}

#[test]
fn health_is_answered_while_a_script_runs() {
    for (threshold, readiness) in [("10", 503), ("1000000", 200)] {
        let console = Console::start(&["--busy-reply-threshold", threshold]);
        let mut runner = console.server.client();
        runner.send(&["EVAL", "redis.log(redis.LOG_WARNING, 'spinning') while true do end", "0"]);
        eventually("the script runs", || console.server.log().contains("spinning"));
        eventually("readiness is known", || console.get("/readyz").0 == readiness);
        assert_eq!(console.get("/healthz").0, 200);
        if readiness == 503 {
            assert!(console.get("/metrics").1.contains("\nredis_up 1\n"));
            assert_eq!(console.server.client().run("SCRIPT KILL"), Value::simple("OK"));
            eventually("it is ready again", || console.get("/readyz").0 == 200);
        }
    }
}

#[test]
fn silent_connections_give_up_their_places() {
    let console = Console::start(&[]);
    let mut silent =
        Vec::from_iter((0..ochre::console::MOST_CONNECTIONS).map(|_| console.connect()));
    assert_eq!(console.server.client().run("PING"), Value::simple("PONG"));
    assert_eq!(console.get("/healthz").0, 200);
    assert!(silent[0].read_to_end(&mut Vec::new()).is_ok());
}

#[test]
fn it_is_healthy_but_not_ready_while_data_loads() {
    let folder = tempfile::TempDir::new().unwrap();
    let server = Server::keeping(Product::Ochre, folder.path(), &["--enable-debug-command", "yes"]);
    server.client().run("DEBUG POPULATE 100000");
    drop(server);
    // The requests must get there before the load ends.
    eventually("a load is seen", || {
        let port = free_port();
        let flags = ["--dir", folder.path().to_str().unwrap(), "--http-port", &port.to_string()];
        let console = Console { server: Server::spawn(Product::Ochre, &flags), port };
        eventually("it listens", || console.server.log().contains("The console is on"));
        let statuses = ["/healthz", "/readyz"].map(|path| console.get(path).0);
        let metrics = console.get("/metrics").1;
        eventually("it is ready", || console.get("/readyz").0 == 200);
        assert_eq!(console.server.client().run("DBSIZE"), Value::Integer(100_000));
        statuses == [200, 503] && metrics.contains("\nredis_loading_dump_file 1\n")
    });
}

#[test]
fn a_node_of_a_cluster_reports_its_state_and_that_of_etcd() {
    let etcd = format!("http://127.0.0.1:{}", free_port());
    let console = Console::start(&["--cluster-enabled", "yes", "--cluster-etcd", &etcd]);
    eventually("etcd is seen to be down", || {
        let metrics = console.get("/metrics").1;
        ["state 0", "known_nodes 1", "etcd_status 0"]
            .iter()
            .all(|sample| metrics.contains(&format!("\nredis_cluster_{sample}\n")))
    });
}
