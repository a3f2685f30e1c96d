//! RESTORE's options, and FUNCTION RESTORE's policies.

use super::{OK, call, payload, sealed};
use crate::harness::{START, Server, check};

/// The string `a`, with no checksum.
const VALUE: &str = r#""\x00\x01a\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00""#;

fn with_value(transcript: &str) -> String {
    transcript.replace("VALUE", VALUE)
}

#[test]
fn options_and_their_errors() {
    check(&with_value(
        "DUMP k => $-1
         RESTORE k 0 VALUE => +OK
         GET k => $1 a
         RESTORE k soon junk => -BUSYKEY Target key name already exists.
         RESTORE k 0 junk BOGUS => -ERR syntax error
         RESTORE k 0 junk REPLACE => -ERR DUMP payload version or checksum are wrong
         RESTORE n soon VALUE => -ERR value is not an integer or out of range
         RESTORE n -1 VALUE => -ERR Invalid TTL value, must be >= 0
         RESTORE n 0 VALUE IDLETIME -1 => -ERR Invalid IDLETIME value, must be >= 0
         RESTORE n 0 VALUE FREQ 256 => -ERR Invalid FREQ value, must be >= 0 and <= 255
         RESTORE n 0 VALUE FREQ 1 IDLETIME 1 => -ERR syntax error
         RESTORE n 0 VALUE IDLETIME => -ERR syntax error
         RESTORE k 5000 VALUE REPLACE IDLETIME 1000 => +OK
         OBJECT IDLETIME k => :1000
         PTTL k => :5000
         RESTORE k 0 VALUE REPLACE ABSTTL FREQ 5 => +OK
         PTTL k => :-1
         RESTORE k 4000000000000 VALUE REPLACE ABSTTL => +OK
         PEXPIRETIME k => :4000000000000
         RESTORE k 1 VALUE REPLACE ABSTTL => +OK
         DBSIZE => :0",
    ));
}

#[test]
fn it_is_logged_with_an_absolute_deadline() {
    let mut server = Server::new();
    server.engine.enable_effect_log();
    server.check(&with_value(
        r#"RESTORE k 500 "\x00\x01a\x0b\x00\xd6!R\xe8r\xa9\x94=" => +OK
           RESTORE k 0 VALUE REPLACE => +OK
           RESTORE k 1 VALUE REPLACE ABSTTL => +OK
           RESTORE k 1 VALUE ABSTTL => +OK"#,
    ));
    // Redis 7.4 and Valkey refuse a payload without a checksum, so it is given one.
    let summed = String::from_utf8_lossy(b"\x00\x01a\x0b\x00\xd6!R\xe8r\xa9\x94=");
    let expected =
        format!("SELECT 0, RESTORE k {} * ABSTTL, RESTORE k 0 * REPLACE, DEL k", START + 500);
    assert_eq!(server.effects(), expected.replace('*', &summed));
}

#[test]
fn the_footer_is_checked() {
    let (mut server, wrong) =
        (Server::new(), b"-ERR DUMP payload version or checksum are wrong\r\n");
    server.run("SET sample a");
    let mut dumped = payload(&mut server, "DUMP @");
    assert_eq!(dumped, b"\x00\x01a\x0b\x00\xd6!R\xe8r\xa9\x94=");
    dumped[2] = b'b';
    assert_eq!(super::restore(&mut server, &dumped), wrong);
    for (version, reply) in [(1, OK), (14, OK), (15, wrong), (79, wrong), (80, OK), (81, wrong)] {
        assert_eq!(super::restore(&mut server, &sealed(b"\x00\x01a", version)), reply, "{version}");
    }
}

/// A server with libraries that each have one function, which returns the library's name and `mark`.
fn with_libraries(libraries: &[(&str, &str)], mark: &str) -> Server {
    let mut server = Server::new();
    for (name, function) in libraries {
        let body = format!("function() return '{name}{mark}' end");
        let source = format!("#!lua name={name}\nredis.register_function('{function}', {body})");
        call(&mut server, &["FUNCTION", "LOAD", &source]);
    }
    server
}

#[test]
fn libraries_are_restored_all_or_none() {
    let dumped = |libraries| payload(&mut with_libraries(libraries, "2"), "FUNCTION DUMP");
    let (apart, overlapping) = (dumped(&[("c", "h")]), dumped(&[("a", "h"), ("c", "f")]));
    let body = &apart[..apart.len() - super::FOOTER_LEN];
    let followed_by = |rest: &[u8]| sealed(&[body, rest].concat(), 11);
    let wrong_policy =
        "-ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.";
    for (dumped, policy, reply, results) in [
        (&apart, "APPEND", "+OK", "a1 b1 c2"),
        (&apart, "FLUSH", "+OK", "found found c2"),
        (&overlapping, "REPLACE", "+OK", "c2 b1 a2"),
        (&overlapping, "APPEND", "-ERR Library a already exists", "a1 b1 found"),
        (
            &dumped(&[("a", "h"), ("c", "g")]),
            "REPLACE",
            "-ERR Function g already exists",
            "a1 b1 found",
        ),
        (&followed_by(body), "FLUSH", "-ERR Library 'c' already exists", "a1 b1 found"),
        (&followed_by(b"\x00"), "FLUSH", "-ERR given type is not a function", "a1 b1 found"),
        (&followed_by(b"\xf5\x09"), "FLUSH", "-ERR Failed loading library payload", "a1 b1 found"),
        (&apart, "MERGE", wrong_policy, "a1 b1 found"),
    ] {
        let mut server = with_libraries(&[("a", "f"), ("b", "g")], "1");
        let command = ["FUNCTION", "RESTORE"].map(str::as_bytes);
        let answer = call(&mut server, &[&command[..], &[dumped, policy.as_bytes()]].concat());
        assert_eq!(String::from_utf8_lossy(&answer).trim_end(), reply);
        // The last word of "Function not found" stands for a function that is gone.
        let replies = ["f", "g", "h"].map(|name| server.run(&format!("FCALL {name} 0")));
        let last_words = replies.each_ref().map(|reply| reply.rsplit(' ').next().unwrap());
        assert_eq!(last_words.join(" "), results, "{reply}");
    }
}
