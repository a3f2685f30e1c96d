//! HOTKEYS, with the replies of Redis 8.8.

use crate::harness::{Server, check};

#[test]
fn options_are_checked() {
    check(
        "HOTKEYS START => -ERR METRICS parameter is required
        HOTKEYS START COUNT 1 METRICS 1 CPU => -ERR METRICS parameter is required
        HOTKEYS START METRICS 3 CPU NET CPU => -ERR METRICS count must be > 0 and <= 2
        HOTKEYS START METRICS 2 CPU => -ERR METRICS count does not match number of metric types provided
        HOTKEYS START METRICS 2 CPU cpu => -ERR METRICS CPU defined more than once!
        HOTKEYS START METRICS 1 DISK => -ERR METRICS no valid metrics passed. Supported: CPU|NET
        HOTKEYS START METRICS 1 CPU COUNT 65 => -ERR COUNT must be between 1 and 64
        HOTKEYS START METRICS 1 CPU COUNT => -ERR syntax error
        HOTKEYS START METRICS 1 CPU DURATION 0 => -ERR DURATION must be between 1 and 1000000
        HOTKEYS START METRICS 1 CPU SAMPLE 3000000000 => -ERR SAMPLE ratio must be positive
        HOTKEYS START METRICS 1 CPU SLOTS 1 1 => -ERR SLOTS parameter cannot be used in non-cluster mode
        HOTKEYS START METRICS 1 CPU OTHER 1 => -ERR syntax error
        HOTKEYS GET => $-1
        HOTKEYS STOP => $-1
        HOTKEYS RESET => +OK",
    );
}

#[test]
fn a_session_shares_each_command_among_its_keys() {
    let mut server = Server::new();
    server.check(
        "HOTKEYS START METRICS 1 NET COUNT 2 => +OK
        HOTKEYS START METRICS 1 NET => -ERR hotkey tracking session already in progress
        HOTKEYS RESET => -ERR hotkey tracking session in progress, stop tracking first
        SET a 1 => +OK
        MULTI => +OK
        GET a => +QUEUED
        EXEC => *1 $1 1
        MGET a b b => *3 $1 1 $-1 $-1
        EVAL \"return redis.call('GET', 'c')\" 0 => $-1",
    );
    server.skip(7);
    server.check(
        "HOTKEYS STOP => +OK
        HOTKEYS STOP => $-1
        GET b => $-1
        HOTKEYS GET => *1 *18 $15 tracking-active :0 $12 sample-ratio :1 $14 selected-slots *1 *2 :0 :16383 $25 all-commands-all-slots-us :0 $32 net-bytes-all-commands-all-slots :115 $29 collection-start-time-unix-ms :1800000000000 $22 collection-duration-ms :7 $15 total-net-bytes :113 $12 by-net-bytes *4 $1 a :77 $1 b :36
        HOTKEYS RESET => +OK
        HOTKEYS GET => $-1",
    );
    assert!(server.engine.sampler.observer.is_none());
}

#[test]
fn a_session_samples_and_ends_by_itself() {
    let mut server = Server::new();
    server.check("HOTKEYS START METRICS 2 CPU NET SAMPLE 10 DURATION 2 => +OK");
    (0..4000).for_each(|_| server.check("GET a => $-1"));
    server.wait(2000);
    let reply = server.run("HOTKEYS GET");
    assert!(reply.starts_with("*1 *24 $15 tracking-active :0 $12 sample-ratio :10 "), "{reply}");
    assert!(reply.contains(" :100000 ") && reply.contains("by-cpu-time-us *2 $1 a :"), "{reply}");
    let bytes: u32 = reply.rsplit(':').next().unwrap().parse().unwrap();
    assert!((8000..12_000).contains(&bytes), "{reply}");
}

#[test]
fn a_reply_that_is_not_copied_counts_in_full() {
    let mut server = Server::new();
    server.check("SETRANGE a 99999 x => :100000\nHOTKEYS START METRICS 1 NET => +OK");
    let reader = server.connect();
    server.engine.clients[reader].reply.may_borrow = true;
    server.engine.run(reader, &b"*2\r\n$3\r\nGET\r\n$1\r\na\r\n".repeat(2), |_| ());
    assert_eq!(server.engine.clients[reader].reply.borrowed(), 200_000);
    let reply = server.run("HOTKEYS GET");
    assert!(reply.ends_with("by-net-bytes *2 $1 a :200062"), "{reply}");
}

#[test]
fn in_a_cluster_a_session_may_keep_to_some_slots() {
    let mut server = Server::in_cluster_mode();
    server.engine.shard_slots = vec![(1, 4000), (15_000, 16_000)];
    server.check(
        "HOTKEYS START METRICS 1 NET SLOTS 0 => -ERR SLOTS count must be between 1 and 16384
        HOTKEYS START METRICS 1 NET SLOTS 2 1 => -ERR not enough slot numbers provided
        HOTKEYS START METRICS 1 NET SLOTS 1 16384 => -ERR Invalid or out of range slot
        HOTKEYS START METRICS 1 NET SLOTS 2 4001 x => -ERR slot 4001 not handled by this node
        HOTKEYS START METRICS 1 NET SLOTS 3 1 1 x => -ERR duplicate slot number
        HOTKEYS START METRICS 1 NET SLOTS 1 1 SLOTS 1 2 => -ERR SLOTS parameter already specified",
    );
    let mut session = |options: &str| {
        server.check(&format!(
            "HOTKEYS START METRICS 1 NET {options} => +OK
            SET a 1 => +OK
            SET b 1 => +OK
            HOTKEYS STOP => +OK"
        ));
        server.run("HOTKEYS GET")
    };
    let whole = session("");
    assert!(
        whole.starts_with("*1 *18 ") && whole.contains("slots *2 *2 :1 :4000 *2 :15000 :16000")
    );
    let part = session("SLOTS 4 15495 3 1 2");
    assert!(part.starts_with("*1 *22 ") && part.contains("slots *2 *2 :1 :3 *1 :15495 "), "{part}");
    assert!(part.contains("selected-slots :32 $32 net-bytes-all-commands-all-slots :64"), "{part}");
    assert!(part.ends_with("by-net-bytes *2 $1 a :32"), "{part}");
    let sample = session("SLOTS 1 15495 SAMPLE 2");
    assert!(
        sample.starts_with("*1 *26 ") && sample.contains("$34 sampled-commands-selected-slots-us")
    );
}

#[test]
fn channels_and_waits_that_time_out_are_not_listed() {
    let mut server = Server::new();
    server.check("HOTKEYS START METRICS 1 NET => +OK\nSPUBLISH channel news => :0");
    let waiter = server.connect();
    server.run_as(waiter, "BLPOP queue 0.01");
    server.wait(20);
    assert_eq!(server.output(waiter), "*-1");
    let reply = server.run("HOTKEYS GET");
    assert!(reply.ends_with("by-net-bytes *0"), "{reply}");
}
