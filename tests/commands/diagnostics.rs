use ochre::config::Access;

use crate::harness::{START, Server, check};

const SECOND: u64 = START / 1000;

fn debuggable() -> Server {
    let mut server = Server::new();
    server.engine.config.enable_debug_command = Access::Local;
    server
}

fn number(reply: &str) -> usize {
    reply.trim_start_matches(':').parse().unwrap()
}

#[test]
fn the_slow_log_keeps_the_newest_entries() {
    check(&format!(
        "CLIENT SETNAME me => +OK
         CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2 => +OK
         GET a => $-1
         GET b => $-1
         SLOWLOG GET 1 => *1 *6 :2 :{SECOND} :0 *2 $3 GET $1 b $15 127.0.0.1:50000 $2 me
         SLOWLOG LEN => :2
         SLOWLOG GET -2 => -ERR count should be greater than or equal to -1
         CONFIG SET slowlog-log-slower-than -1 => +OK
         SLOWLOG RESET => +OK
         SLOWLOG GET -1 => *0"
    ));
}

#[test]
fn no_password_enters_the_slow_log() {
    let mut server = Server::new();
    server.run("CONFIG SET slowlog-log-slower-than 0");
    for command in [
        "AUTH hunter2",
        "AUTH default hunter2",
        "HELLO 2 SETNAME auth AUTH default hunter2",
        "HELLO 9 AUTH default hunter2",
        "CONFIG SET timeout x RequirePass hunter2",
        "COMMAND GETKEYS MIGRATE host 1 k 0 1 AUTH hunter2",
        "COMMAND GETKEYSANDFLAGS MIGRATE host 1 k 0 1 AUTH2 default hunter2",
        "CONFIG SET masterauth hunter2",
        "CONFIG SET tls-key-file-pass hunter2",
        "CONFIG SET requirepass hunter2",
    ] {
        server.run(command);
        let entry = server.run("SLOWLOG GET 1");
        assert!(entry.contains("(redacted)") && !entry.contains("hunter2"), "{entry}");
    }
}

#[test]
fn a_blocked_command_is_recorded_once_it_is_served() {
    let mut server = Server::new();
    let waiter = server.connect();
    server.run("CONFIG SET slowlog-log-slower-than 0");
    server.run_as(waiter, "BLPOP list 0");
    assert!(!server.run("SLOWLOG GET").contains("BLPOP"));
    server.run("RPUSH list a");
    assert_eq!(server.run("SLOWLOG GET").matches("BLPOP").count(), 1);
}

#[test]
fn the_monitor_keeps_the_worst_spike_of_each_second() {
    let mut server = Server::new();
    server.engine.note_latency("command", 900_000_000);
    server.check("LATENCY LATEST => *0\n CONFIG SET latency-monitor-threshold 10 => +OK");
    [9, 30, 20]
        .into_iter()
        .for_each(|millis| server.engine.note_latency("command", millis * 1_000_000));
    server.wait(1000);
    server.engine.note_latency("command", 10_000_000);
    let next = SECOND + 1;
    server.check(&format!(
        "LATENCY HISTORY command => *2 *2 :{SECOND} :30 *2 :{next} :10
         LATENCY LATEST => *1 *4 $7 command :{next} :10 :30
         LATENCY GRAPH other => -ERR No samples available for event 'other'"
    ));
    assert!(server.run("LATENCY GRAPH command").contains("command - high 30 ms, low 10 ms"));
    assert!(server.run("LATENCY DOCTOR").contains("SLOWLOG GET"));
    server.check("LATENCY RESET other => :0\n LATENCY RESET => :1\n LATENCY HISTORY command => *0");
}

#[test]
fn histograms_count_every_call_of_a_pipeline() {
    let mut server = Server::new();
    server
        .exchange(server.client, &b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n*1\r\n$4\r\nPING\r\n".repeat(50));
    server.check(
        "CLIENT GETNAME => $-1
         CONFIG SET latency-tracking-info-percentiles '25.50 1e2' => +OK
         LATENCY HISTOGRAM get GET nothing => *2 $3 get *4 $5 calls :50 $14 histogram_usec *2 :1 :50
         LATENCY HISTOGRAM client => *2 $14 client|getname *4 $5 calls :1 $14 histogram_usec *2 :1 :1",
    );
    assert!(
        server
            .run("INFO latencystats")
            .contains("latency_percentiles_usec_ping:p25.5=0.000,p100=0.000")
    );
    server.check(
        "CONFIG SET latency-tracking no => +OK
         CONFIG RESETSTAT => +OK
         GET k => $-1
         LATENCY HISTOGRAM => *0",
    );
}

#[test]
fn memory_usage_follows_the_value() {
    let mut server = debuggable();
    server.check(
        "MEMORY USAGE k => $-1
         MEMORY USAGE k SAMPLES -1 => -ERR syntax error
         DEBUG POPULATE 1 k 1000 => +OK
         MEMORY PURGE => +OK",
    );
    assert!((1000..1100).contains(&number(&server.run("MEMORY USAGE k:0"))));
    for index in 0..1000 {
        for command in ["RPUSH list", "SADD set", "ZADD zset 1", "HSET hash", "XADD stream * f"] {
            let value = if command.starts_with("HSET") { "v" } else { "" };
            server.run(&format!("{command} m{index:099} {value}"));
        }
    }
    for key in ["list", "set", "zset", "hash", "stream"] {
        for samples in [0, 5, i64::MAX] {
            let bytes = number(&server.run(&format!("MEMORY USAGE {key} SAMPLES {samples}")));
            assert!((90_000..200_000).contains(&bytes), "{key} {samples}: {bytes}");
        }
    }
    let stats = server.run("MEMORY STATS");
    assert!(stats.contains("keys.count :6 ") && stats.contains("db.0 *4"), "{stats}");
    assert!(server.run("MEMORY MALLOC-STATS").contains("Bytes from mimalloc"));
    assert!(server.run("MEMORY DOCTOR").starts_with('$'));
}

#[test]
fn debug_is_off_unless_enabled() {
    assert!(Server::new().run("DEBUG SLEEP 0").starts_with("-ERR DEBUG command not allowed."));
    debuggable().check(
        "DEBUG SLEEP 0 => +OK
         DEBUG SLEEP => -ERR unknown subcommand or wrong number of arguments for 'SLEEP'. Try DEBUG HELP.
         DEBUG ERROR 'MY fault' => -MY fault
         DEBUG PROTOCOL map => *6 :0 :0 :1 :1 :2 :0
         SET key:1 mine => +OK
         DEBUG POPULATE 3 => +OK
         MGET key:1 key:2 key:3 => *3 $4 mine $7 value:2 $-1
         DEBUG POPULATE 9223372036854775807 => -OOM these keys would not fit in memory",
    );
}

#[test]
fn active_expiry_can_be_stopped() {
    let mut server = debuggable();
    server.check("DEBUG SET-ACTIVE-EXPIRE 0 => +OK\n SET k v PX 10 => +OK");
    server.wait(1000);
    assert!(server.run("DEBUG OBJECT k").contains("encoding:embstr serializedlength:2 "));
    server.check("DBSIZE => :1\n DEBUG SET-ACTIVE-EXPIRE 1 => +OK");
    server.wait(1000);
    server.check("DEBUG OBJECT k => -ERR no such key");
}

#[test]
fn digests_are_those_of_redis() {
    let mut server = debuggable();
    server.check(&format!("DEBUG DIGEST => +{:040}", 0));
    for command in [
        "SET a b",
        "RPUSH l x 1",
        "SADD s 1 y",
        "ZADD z 1.5 m 2 n",
        "HSET h f v g 1",
        "HEXPIRE h 100 FIELDS 1 f",
        "XADD x 1-2 f v",
        "EXPIRE s 100",
        "SELECT 3",
        "SET a b",
    ] {
        server.run(command);
    }
    server.check(
        "DEBUG DIGEST-VALUE a => *1 +b78559cd22bce6e6df712eb99ce7f3b08e8f8f1f
         DEBUG DIGEST => +5b012d13bdc186208a3ce750c6c758ef4e6a172d",
    );
}

#[test]
fn lolwut_draws_a_picture_of_bounded_size() {
    let mut server = Server::new();
    let picture = server.run("LOLWUT VERSION 5 99999999 99999999");
    assert!(picture.contains("Ochre") && (12_000..12_200).contains(&picture.len()));
}

#[test]
fn waiting_for_replicas_takes_the_whole_timeout() {
    let mut server = Server::new();
    server.check(
        "ROLE => *3 $6 master :0 *0
         WAIT 0 0 => :0
         WAITAOF 0 0 0 => *2 :0 :0
         WAIT 1 -1 => -ERR timeout is negative
         EVAL 'return redis.call(\"WAIT\", 1, 0)' 0 => :0
         WAIT 1 100 =>",
    );
    server.wait(100);
    assert_eq!(server.output(server.client), "");
    server.wait(1);
    assert_eq!(server.output(server.client), ":0");
}
