//! A script that does not end: others get BUSY, and it can be stopped.

use std::process::Command;

use crate::support::{Client, Server, Value, eventually};

const BUSY: &str =
    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";
const WRITE_THEN_LOOP: &str = "redis.call('SET', 'k', 'v') while true do pcall(pcall, error) end";

fn start() -> Server {
    Server::ochre(&["--busy-reply-threshold", "10"])
}

/// Sends `request` on a connection of its own, and waits until an older one is told BUSY.
fn occupy(server: &Server, request: &[&str]) -> (Client, Value) {
    let (mut older, mut runner) = (server.client(), server.client());
    assert_eq!(older.run("PING"), Value::simple("PONG"));
    runner.send(request);
    let refusal = (0..100_000).map(|_| older.run("PING")).find(Value::is_error);
    (runner, refusal.expect("the script starts"))
}

#[track_caller]
fn assert_starts_with(reply: &Value, start: &str) {
    assert!(reply.text().starts_with(start), "{reply:?}");
}

#[test]
fn no_script_can_outlast_a_kill_from_a_new_connection() {
    let server = start();
    let spin = "local function spin() while true do end end";
    let scripts = [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do xpcall(error, spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "while true do pcall(coroutine.wrap(function() while true do pcall(spin) end end)) end",
        "local function tree(depth) for _ = 1, 100 do if depth > 0 then
             pcall(coroutine.wrap(tree), depth - 1) end end end tree(50)",
        "while true do pcall(redis.call, 'KEYS', '*') end",
        "coroutine.resume(coroutine.create(spin)) redis.pcall('SET', 'k', 'v') return 1",
        "string.find(('a'):rep(50), ('a*'):rep(50) .. 'b')",
        "while true do pcall(string.match, ('a'):rep(50), ('(.-)'):rep(30) .. 'b') end",
        "for _ in string.gmatch(('('):rep(1e7), '%b()') do end",
        "xpcall(function() string.gsub('a', 'a', spin) end, spin)",
        "table.sort({1, 2, 3}, function() load(spin) return false end)",
    ];
    for script in scripts {
        let (mut runner, refusal) = occupy(&server, &["EVAL", &format!("{spin} {script}"), "0"]);
        assert_eq!(refusal, Value::error(BUSY), "{script}");
        runner.send(&["GET", "k"]);
        let mut newer = server.client();
        assert_eq!(newer.run("GET k"), Value::error(BUSY));
        assert_eq!(newer.run("FUNCTION KILL"), Value::error(BUSY));
        assert_eq!(newer.run("SCRIPT KILL"), Value::simple("OK"));
        assert_starts_with(&runner.read().value, "ERR Script killed by user with SCRIPT KILL...");
        assert!(runner.read().value.is_null(), "{script}");
        assert_eq!(newer.call(&["EVAL", "return 1", "0"]), Value::Integer(1));
    }
}

#[test]
fn a_function_is_shown_and_killed_by_its_own_commands() {
    let server = start();
    let library = "#!lua name=a\nredis.register_function('spin', function() while true do end end)";
    assert_eq!(server.client().call(&["FUNCTION", "LOAD", library]), Value::bulk("a"));
    let (mut runner, refusal) = occupy(&server, &["FCALL", "spin", "0"]);
    assert_eq!(refusal, Value::error(&BUSY.replace("SCRIPT", "FUNCTION")));
    let mut newer = server.client();
    assert_eq!(newer.run("SCRIPT KILL"), refusal);
    let stats = newer.run("FUNCTION STATS");
    let running = stats.field("running_script").and_then(|running| running.field("name"));
    assert_eq!(running, Some(&Value::bulk("spin")));
    assert_eq!(newer.run("FUNCTION KILL"), Value::simple("OK"));
    assert_starts_with(&runner.read().value, "ERR Script killed by user");
}

#[test]
fn a_library_that_never_finishes_loading_is_refused() {
    let reply = start().client().call(&["FUNCTION", "LOAD", "#!lua name=a\nwhile true do end"]);
    assert_eq!(reply, Value::error("ERR Error registering functions: ERR FUNCTION LOAD timeout"));
}

#[test]
fn after_a_write_only_shutdown_stops_it() {
    let mut server = start();
    let _running = occupy(&server, &["EVAL", WRITE_THEN_LOOP, "0"]);
    let mut newer = server.client();
    assert_starts_with(&newer.run("SCRIPT KILL"), "UNKILLABLE ");
    assert_eq!(newer.run("PING"), Value::error(BUSY));
    newer.send(&["SHUTDOWN", "NOSAVE"]);
    assert!(server.wait_for_exit().success());
}

/// A server with a log, and a client that is subscribed to `news`.
fn logging_with_subscriber() -> (Server, Client) {
    let server = Server::ochre(&["--busy-reply-threshold", "10", "--appendonly", "yes"]);
    let mut subscriber = server.client();
    subscriber.run("SUBSCRIBE news");
    (server, subscriber)
}

#[test]
fn its_messages_never_leave_if_its_writes_are_never_logged() {
    let (mut server, mut subscriber) = logging_with_subscriber();
    let script =
        "redis.call('SET', 'k', 'v') redis.call('PUBLISH', 'news', 'set') while true do end";
    let _running = occupy(&server, &["EVAL", script, "0"]);
    subscriber.send(&["PING"]);
    let mut newer = server.client();
    (0..5).for_each(|_| assert_eq!(newer.run("PING"), Value::error(BUSY)));
    newer.send(&["SHUTDOWN", "NOSAVE"]);
    assert!(server.wait_for_exit().success());
    assert!(subscriber.is_closed());
}

#[test]
fn its_messages_leave_when_it_ends_or_at_once_if_it_has_not_written() {
    let (server, mut subscriber) = logging_with_subscriber();
    let publish = "redis.call('PUBLISH', 'news', 'sent')";
    let _running = occupy(&server, &["EVAL", &format!("{publish} while true do end"), "0"]);
    assert_eq!(subscriber.read().value.items()[2], Value::bulk("sent"));
    assert_eq!(server.run("SCRIPT KILL"), Value::simple("OK"));
    eventually("it has ended", || !server.run("PING").is_error());

    // It runs until a client has been refused an ECHO.
    let wait = "while not redis.call('INFO', 'commandstats'):find('cmdstat_echo') do end";
    let script = format!("redis.call('SET', 'k', 'v') {publish} {wait}");
    let _running = occupy(&server, &["EVAL", &script, "0"]);
    assert_eq!(server.run("ECHO now"), Value::error(BUSY));
    assert_eq!(subscriber.read().value.items()[2], Value::bulk("sent"));
}

#[test]
fn a_signal_stops_it_too() {
    let mut server = start();
    let _running = occupy(&server, &["EVAL", WRITE_THEN_LOOP, "0"]);
    let signal = Command::new("sh").args(["-c", &format!("kill -TERM {}", server.pid())]).status();
    assert!(signal.expect("there is a shell").success());
    assert!(server.wait_for_exit().success());
}

#[test]
fn a_long_pipeline_goes_on_after_its_long_script() {
    let server = start();
    let mut runner = server.client();
    // It is more than one read takes, so the connection is queued while its script runs.
    let slow =
        "EVAL 'local from = os.clock() while os.clock() - from < 0.05 do end return 1' 0\r\n";
    let padding = "PING\r\n".repeat(10_000);
    runner.send_raw([slow, &padding].concat().repeat(3).as_bytes());
    for _ in 0..3 {
        assert_eq!(runner.read().value, Value::Integer(1));
        (0..10_000).for_each(|_| assert_eq!(runner.read().value, Value::simple("PONG")));
    }
}

#[test]
fn clients_that_a_pause_held_may_leave_while_a_held_script_runs() {
    let server = start();
    let mut admin = server.client();
    admin.run("CLIENT PAUSE 60000 WRITE");
    let requests = ["EVAL 'while true do end' 0\r\n", "SET k v\r\n"];
    let held = requests.map(|request| {
        let mut client = server.client();
        client.send_raw(["PING\r\n", request].concat().as_bytes());
        assert_eq!(client.read().value, Value::simple("PONG"));
        client
    });
    admin.run("CLIENT UNPAUSE");
    assert!((0..100_000).any(|_| admin.run("PING").is_error()), "the script starts");
    drop(held);
    (0..3).for_each(|_| assert_eq!(admin.run("PING"), Value::error(BUSY)));
    assert_eq!(admin.run("SCRIPT KILL"), Value::simple("OK"));
    assert!((0..100_000).any(|_| !admin.run("PING").is_error()), "the script ends");
    assert!(admin.run("GET k").is_null());
}

#[test]
fn others_cannot_make_a_key_expire_under_it() {
    let server = start();
    let script = "redis.call('SET', 'k', 'v', 'PX', 1) while redis.call('GET', 'k') do end";
    let _running = occupy(&server, &["EVAL", script, "0"]);
    let mut watcher = server.client();
    assert_eq!(watcher.run("WATCH k"), Value::simple("OK"));
    (0..3).for_each(|_| assert_eq!(watcher.run("PING"), Value::error(BUSY)));
}
