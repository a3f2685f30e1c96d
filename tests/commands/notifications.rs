use ochre::engine::ClientKey;

use crate::harness::{Server, check};

fn listening(classes: &str) -> (Server, ClientKey) {
    let mut server = Server::new();
    let listener = server.connect();
    server.run_as(listener, "PSUBSCRIBE *");
    server.check(&format!("CONFIG SET notify-keyspace-events {classes} => +OK"));
    (server, listener)
}

/// Each message as its channel and its text, with `__keyevent@0__:` left out.
fn heard(server: &mut Server, listener: ClientKey) -> String {
    let output = server.output(listener);
    let words: Vec<_> = output.split(' ').collect();
    let messages = words.chunks_exact(9).map(|words| format!("{} {}", words[6], words[8]));
    messages.collect::<Vec<_>>().join(", ").replace("__keyevent@0__:", "")
}

#[test]
fn the_setting_is_shown_in_a_fixed_order() {
    check(
        "CONFIG SET notify-keyspace-events mEKlg => +OK
        CONFIG GET notify-keyspace-events => *2 $22 notify-keyspace-events $5 glKEm
        CONFIG SET notify-keyspace-events KgA => +OK
        CONFIG GET notify-keyspace-events => *2 $22 notify-keyspace-events $2 AK",
    );
    assert!(Server::new().run("CONFIG SET notify-keyspace-events ?").contains("Invalid event"));
}

#[test]
fn each_class_selects_its_events() {
    for (classes, expected) in [
        ("Eg", "expire s, del l"),
        ("E$", "set s, set h"),
        ("El", "rpush l, lpop l"),
        ("Es", "sadd t"),
        ("Eh", "hset h"),
        ("Ez", "zadd z"),
        ("Et", "xadd x"),
        ("Ex", "expired s"),
        ("Em", "keymiss s"),
        ("En", "new s, new l, new t, new h, new z, new x"),
        ("Eoc", "overwritten h, type_changed h"),
        ("Kz", "__keyspace@0__:z zadd"),
        ("A", ""),
    ] {
        let (mut server, listener) = listening(classes);
        let commands = "SET s v PX 5;RPUSH l a;LPOP l;SADD t a;SADD t a;HSET h f v;SET h v;\
            ZADD z 1 a;XADD x * f v";
        commands.split(';').for_each(|command| drop(server.run(command)));
        server.skip(10);
        server.run("GET s");
        assert_eq!(heard(&mut server, listener), expected, "{classes}");
    }
}

#[test]
fn field_channels_name_the_fields_that_changed() {
    let (mut server, listener) = listening("hSTIV");
    server.run("HSET h f v");
    assert_eq!(
        heard(&mut server, listener),
        "__subkeyspace@0__:h hset|1:f, __subkeyevent@0__:hset 1:h|1:f, \
         __subkeyspaceitem@0__:h\nf hset, __subkeyspaceevent@0__:hset|h 1:f"
    );
    server.run("CONFIG SET notify-keyspace-events hS");
    for (command, expected) in [
        ("HSETNX h f v", ""),
        ("HINCRBY h f 1", ""),
        ("HINCRBY h n 1", "hincrby|1:n"),
        ("HINCRBYFLOAT h n 1", "hincrbyfloat|1:n"),
        ("HDEL h f missing f n", "hdel|1:f,1:n"),
        ("HSETEX h EX 9 FIELDS 2 a v bb v", "hset|1:a,2:bb, hexpire|1:a,2:bb"),
        ("HPERSIST h FIELDS 2 a missing", "hpersist|1:a"),
        ("HGETDEL h FIELDS 2 a missing", "hdel|1:a"),
        ("HPEXPIRE h 10 FIELDS 1 bb", "hexpire|2:bb, hexpired|2:bb"),
    ] {
        server.run(command);
        server.wait(100);
        assert_eq!(heard(&mut server, listener).replace("__subkeyspace@0__:h ", ""), expected);
    }
}

#[test]
fn nothing_is_recorded_while_nobody_listens() {
    let (mut server, listener) = listening("KEA");
    assert!(server.engine.db.journal.is_observed);
    server.engine.disconnect(listener);
    assert!(!server.engine.db.journal.is_observed);
}

#[test]
fn expiry_is_announced_within_100_ms_among_many_keys_with_deadlines() {
    const STEP: u64 = 10;
    let (mut server, listener) = listening("Ex");
    let crowd = (0..50_000).map(|index| format!("SET crowd{index} v EX {}\r\n", 60 + index % 999));
    server.exchange(server.client, crowd.collect::<String>().as_bytes());
    let mut pending: Vec<u64> = (1..=100).map(|index| index * 37).collect();
    for ttl in &pending {
        server.run(&format!("SET {ttl} v PX {ttl}"));
    }
    for now in (STEP..=3800).step_by(STEP as usize) {
        server.wait(STEP);
        for key in heard(&mut server, listener)
            .split(", ")
            .filter_map(|event| event.strip_prefix("expired "))
        {
            let deadline = key.parse().unwrap();
            assert!((deadline..=deadline + 100).contains(&now), "{deadline} was told at {now}");
            pending.retain(|&ttl| ttl != deadline);
        }
    }
    assert_eq!(pending, [0u64; 0]);
}
