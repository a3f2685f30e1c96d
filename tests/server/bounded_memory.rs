//! Memory as the kernel sees it: at `maxmemory`, after deletes, and under a limit of the system's.
#![cfg(target_os = "linux")]

use crate::support::churn::{Shape, Writer, status_bytes};
use crate::support::{Server, Value, eventually};

const MB: usize = 1 << 20;
const FULL: &str = "OOM command not allowed when used memory > 'maxmemory'.";

fn figure(writer: &mut Writer, name: &str) -> usize {
    writer.client.info(name).unwrap().parse().unwrap()
}

#[test]
fn the_limit_holds_while_sizes_shift_around_a_hot_set() {
    const LIMIT: usize = 32 * MB;
    for shape in [Shape::Strings, Shape::Hashes, Shape::SortedSets] {
        let server = Server::ochre(&["--maxmemory", "32mb", "--maxmemory-policy", "allkeys-lru"]);
        let (mut writer, start) = (Writer::new(&server), status_bytes(&server, "RssAnon"));
        writer.shift_sizes(shape, &[1000, 3000, 40_000, 6000, 2000], LIMIT);
        assert_eq!(writer.flush(), 0, "no write is refused");
        // How much of the program's own file is mapped depends on the system's cache.
        let growth = status_bytes(&server, "VmHWM") - status_bytes(&server, "RssFile") - start;
        assert!(growth < LIMIT + 20 * MB, "{shape:?} took {} MB", growth / MB);
        assert!(figure(&mut writer, "used_memory") > LIMIT * 3 / 4);
    }
}

#[test]
fn memory_is_given_back_when_most_keys_are_deleted() {
    for size in [2000, 6000, 40_000] {
        let server = Server::ochre(&[]);
        let (mut writer, start) = (Writer::new(&server), status_bytes(&server, "RssAnon"));
        let (value, count) = (vec![b'x'; size], 64 * MB / size);
        (0..count).for_each(|number| _ = writer.write(Shape::Strings, 0, number, &value));
        for number in (0..count).filter(|number| number % 10 != 0) {
            writer.send(&["DEL", &format!("0:{number}")]);
        }
        writer.flush();
        eventually("memory was given back", || status_bytes(&server, "RssAnon") < start + 18 * MB);
        assert_eq!(writer.client.run("GET 0:10"), Value::bulk(&value));
    }
}

#[test]
fn writes_are_not_refused_while_a_few_keys_have_a_deadline() {
    let server = Server::ochre(&["--maxmemory-policy", "volatile-lru"]);
    let mut writer = Writer::new(&server);
    (0..20_000).for_each(|number| _ = writer.write(Shape::Strings, 0, number, b"lasting"));
    writer.flush();
    let limit = figure(&mut writer, "used_memory") + MB;
    writer.client.run(&format!("CONFIG SET maxmemory {limit}"));
    let value = "x".repeat(50_000);
    (0..500).for_each(|number| writer.send(&["SETEX", &number.to_string(), "1000", &value]));
    assert_eq!(writer.flush(), 0);
    assert!(figure(&mut writer, "evicted_keys") > 450);
    assert!(writer.client.run("DBSIZE").integer() > 20_000);
}

#[test]
fn under_a_ulimit_writes_are_refused_and_come_back() {
    for (kind, limit, size) in
        [("-v", 165_000, 2000), ("-v", 165_000, 50_000), ("-d", 120_000, 2000)]
    {
        let limit = format!("{kind} {}", limit + crate::support::room_for_threads());
        let server = Server::ochre_after(&format!("ulimit {limit}"), &[]);
        let (mut writer, value) = (Writer::new(&server), vec![b'x'; size]);
        let mut count = 0;
        while count % 100 != 0 || writer.flush() == 0 {
            writer.write(Shape::Strings, 0, count, &value);
            count += 1;
        }
        assert!(count * size > 40 * MB, "only {count} keys fit under {limit}");
        let script = "for n = 1, 1e6 do redis.call('SETRANGE', n, 10000, 'x') end";
        for request in [&["SETRANGE", "big", "500000000", "x"][..], &["EVAL", script, "0"]] {
            assert!(writer.client.call(request).text().starts_with(FULL));
        }
        assert_eq!(writer.client.run("GET 0:0"), Value::bulk(&value));
        (0..count / 2).for_each(|number| writer.send(&["DEL", &format!("0:{number}")]));
        writer.flush();
        eventually("writes came back", || {
            !writer.client.call(&[b"SET", &b"again"[..], &value]).is_error()
        });
    }
}

#[test]
fn one_request_cannot_allocate_far_past_a_limit() {
    let limited =
        [Server::ochre_after("ulimit -v 200000", &[]), Server::ochre(&["--maxmemory", "100mb"])];
    for server in limited {
        let mut client = server.client();
        assert!(!client.run("SETRANGE big 80000000 x").is_error());
        assert!(!client.run("BF.RESERVE growing 0.01 10000 EXPANSION 20000").is_error());
        for request in [
            "SETRANGE huge 500000000 x",
            "SETBIT huge 4000000000 1",
            "BITFIELD huge SET u8 4000000000 1",
            "BITOP NOT huge big",
            "COPY big huge",
            "BF.RESERVE huge 0.01 200000000",
        ] {
            assert_eq!(client.run(request), Value::error(FULL), "{request}");
        }
        let script = "for n = 1, 20000 do redis.call('BF.ADD', 'growing', n) end";
        assert!(client.call(&["EVAL", script, "0"]).text().starts_with(FULL));
        assert_eq!(client.run("SETBIT big 600000000 1"), Value::Integer(0));
        assert_eq!(client.run("EXISTS huge"), Value::Integer(0));
    }
}

#[test]
fn a_stored_result_that_would_pass_the_limit_is_refused() {
    let server = Server::ochre(&["--maxmemory", "30mb"]);
    let mut writer = Writer::new(&server);
    (0..250).for_each(|number| {
        writer.send(&["SADD", "set", &format!("{number}{}", "x".repeat(110_000))])
    });
    assert_eq!(writer.flush(), 0);
    for request in ["SUNIONSTORE copy set", "ZUNIONSTORE copy 1 set", "SORT set ALPHA STORE copy"] {
        assert_eq!(writer.client.run(request), Value::error(FULL), "{request}");
    }
    assert_eq!(writer.client.run("SINTERSTORE copy set missing"), Value::Integer(0));
}

#[test]
fn a_command_that_needs_more_memory_to_work_than_is_left_is_refused() {
    const MEMBERS: usize = 150_000;
    const ENTRIES: usize = 30_000;
    let limit = 150_000 + crate::support::room_for_threads();
    let server = Server::ochre_after(&format!("ulimit -v {limit}"), &[]);
    let mut writer = Writer::new(&server);
    for numbers in Vec::from_iter((0..MEMBERS).map(|number| number.to_string())).chunks(1000) {
        let scored =
            Vec::from_iter(numbers.iter().flat_map(|number| [number.clone(), number.clone()]));
        writer.send(&[&["RPUSH".into(), "list".into()], numbers].concat());
        writer.send(&[&["SADD".into(), "set".into()], numbers].concat());
        writer.send(&[&["ZADD".into(), "ranks".into()], &scored[..]].concat());
    }
    writer.send(&["SETRANGE", "text", "5000000", "x"]);
    writer.send(&["SET", "letter", "x"]);
    writer.send(&["XGROUP", "CREATE", "stream", "group", "0", "MKSTREAM"]);
    (0..ENTRIES).for_each(|_| writer.send(&["XADD", "stream", "*", "f", "v"]));
    assert_eq!(writer.flush(), 0);
    let (value, mut count) = (vec![b'x'; 2000], 0);
    while count % 100 != 0 || writer.flush() == 0 {
        writer.write(Shape::Strings, 0, count, &value);
        count += 1;
    }
    for request in [
        "SORT_RO list LIMIT 0 1",
        "SORT_RO set ALPHA LIMIT 0 1",
        "SORT_RO ranks BY nosort",
        "SUNION set missing",
        "SINTER set set",
        "SDIFF set missing",
        "ZUNION 2 ranks set",
        "ZINTER 2 ranks set",
        "ZDIFF 1 ranks",
        "GEOSEARCH ranks FROMMEMBER 0 BYRADIUS 1000 km COUNT 1",
        "LCS text letter",
        "DUMP text",
        "SPOP set 140000",
    ] {
        assert!(writer.client.run(request) == Value::error(FULL), "{request}");
    }
    for request in ["SORT_RO list BY nosort LIMIT 0 9", "SDIFF set set", "ZDIFF 2 ranks set"] {
        assert!(!writer.client.run(request).is_error(), "{request}");
    }
    // A consumer gets fewer entries at a time.
    let mut batches = Vec::new();
    while batches.iter().sum::<usize>() < ENTRIES {
        let reply = writer.client.run("XREADGROUP GROUP group first STREAMS stream >");
        batches.push(reply.items()[0].items()[1].items().len());
    }
    let claimed = writer.client.run("XAUTOCLAIM stream group second 0 0 COUNT 1000000 JUSTID");
    assert!(batches.len() > 1 && (1..ENTRIES).contains(&claimed.items()[1].items().len()));
}

#[test]
fn a_payload_that_inflates_past_the_limit_is_refused() {
    // A string of 40 MB: one literal byte, and copies of 264 that take three bytes each.
    let copies = 40 * MB / 264;
    let packed = [&[0, b'x'][..], &[0xe0, 0xff, 0].repeat(copies)].concat();
    let length = |len: usize| [&[0x80][..], &(len as u32).to_be_bytes()].concat();
    let (sizes, version_and_no_checksum) =
        ([length(packed.len()), length(1 + 264 * copies)].concat(), [9, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let payload = [&[0, 0xc3][..], &sizes, &packed, &version_and_no_checksum].concat();
    let server = Server::ochre(&["--maxmemory", "10mb"]);
    let (mut client, request) = (server.client(), [&b"RESTORE"[..], b"key", b"0", &payload]);
    assert_eq!(client.call(&request), Value::error(FULL));
    client.run("CONFIG SET maxmemory 100mb");
    assert_eq!(client.call(&request), Value::simple("OK"));
}
