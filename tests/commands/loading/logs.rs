use ochre::persist::load::Cause;

use super::*;
use crate::harness::START;

const UNITS: [&[&str]; 5] = [
    &["SET a 1"],
    &["MULTI", "INCR a", "SELECT 2", "RPUSH list 0123456789 \"\\r\\n\"", "EXEC"],
    &["HSET hash field \"\""],
    &["MULTI", "SELECT 0", "INCR a", "EXEC"],
    &["INCR a"],
];

#[test]
fn a_log_that_is_cut_anywhere_keeps_its_whole_units() {
    let whole = log(&UNITS.concat());
    for (cut, zeros) in (0..=whole.len()).flat_map(|cut| [(cut, 0), (cut, 40)]) {
        let units = (0..=UNITS.len()).rfind(|&count| log(&UNITS[..count].concat()).len() <= cut);
        let (units, bytes) = (units.unwrap(), [&whole[..cut], &vec![0; zeros]].concat());
        let len = log(&UNITS[..units].concat()).len();
        let (mut server, found) = loaded(&bytes, Content::Log);
        assert_eq!((found.len, found.is_torn), (len as u64, len < bytes.len()), "{cut}");
        assert_eq!(server.run("GET a"), ["$-1", "$1 1", "$1 2", "$1 2", "$1 3", "$1 4"][units]);
    }
}

#[test]
fn no_flipped_bit_passes_for_a_torn_tail_that_costs_later_commands() {
    let (whole, last_unit) = (log(&UNITS.concat()), log(&UNITS[..4].concat()).len());
    let mut server = Server::new();
    for (at, bit) in (0..whole.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << bit;
        server.run("FLUSHALL");
        if let Ok(found) = load_into(&mut server, &bytes, Content::Log) {
            assert!(!found.is_torn || at >= last_unit, "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn damage_is_reported_with_its_offset() {
    let good = String::from_utf8(log(&["SET a 1"])).unwrap();
    for (bad, fault) in [
        ("*2\r\n$3\r\nDEL\r\n$900\r\na\r\n", "a length reaches over the commands that follow it"),
        ("*2\r\n$3\r\nDEL\r\n$2\r\na\r\n", "this is not a command"),
        ("\0\0\0\0", "this is not a command"),
        ("*0\r\n", "this is not a command"),
        ("PING\r\n", "this is not a command"),
        ("*1\r\n$4\r\nEXEC\r\n", "EXEC without MULTI"),
    ] {
        let bytes = format!("{good}{bad}{good}");
        assert_eq!(failure(bytes.as_bytes(), Content::Log), format!("at offset 27: {fault}"));
    }
    let over_zeros = format!("*1\r\n$50\r\na\r\n{good}{}", "\0".repeat(99));
    assert!(failure(over_zeros.as_bytes(), Content::Log).contains("a length reaches over"));
}

#[test]
fn a_command_that_does_not_fit_the_data_is_skipped_and_counted() {
    let misfits = ["SADD a b", "RENAME t u", "XGROUP CREATE t g 0", "XADD s 1 f v", "LSET l 9 x"];
    let commands = [&["SET a 1", "XADD s 1 f v", "RPUSH l x"], &misfits[..], &["INCR a"]].concat();
    let (mut server, found) = loaded(&log(&commands), Content::Log);
    let (count, first) = found.skipped.unwrap();
    assert_eq!((count, first.offset), (5, log(&commands[..3]).len() as u64));
    assert_eq!(server.run("GET a"), "$1 2");
}

#[test]
fn a_command_that_fails_stops_the_load() {
    for (command, text) in [
        ("ARSET k 0 v", ": the command 'ARSET' failed: ERR unknown command"),
        ("EVAL \"error('no')\" 0", ": the command 'EVAL' failed: ERR user_script:1: no"),
        ("SELECT 16", ": the command 'SELECT' failed: ERR DB index is out of range"),
        ("SHUTDOWN", ": the command 'SHUTDOWN' failed: ERR this command has no place in a log"),
        ("SADD a", ", key 'a': the command 'SADD' failed: ERR wrong number of arguments for"),
        ("INCRBY a x", ", key 'a': the command 'INCRBY' failed: ERR value is not an integer"),
    ] {
        let found = failure(&log(&["SET a 1", command, "SET b 1"]), Content::Log);
        assert!(found.starts_with(&format!("at offset 27{text}")), "{found}");
    }
}

#[test]
fn nothing_expires_until_the_log_has_ended() {
    let bytes = log(&[
        "SET gone 1 PXAT 5",
        "INCR gone",
        "SET renewed 1",
        "PEXPIREAT renewed 5",
        "INCR renewed",
        "PERSIST renewed",
        "HSETEX hash PXAT 5 FIELDS 2 gone 1 renewed 1",
        "HSET hash also 1",
        "HPEXPIREAT hash 6 FIELDS 1 also",
        "HINCRBY hash gone 1",
        "HINCRBY hash renewed 1",
        "HGETEX hash PXAT 7 FIELDS 1 renewed",
        "HPERSIST hash FIELDS 2 renewed also",
        r#"RESTORE restored 5 "\x00\x011\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00" ABSTTL"#,
        "PERSIST restored",
    ]);
    loaded(&bytes, Content::Log).0.check(
        "MGET gone renewed restored => *3 $-1 $1 2 $1 1
        HMGET hash gone renewed also => *3 $-1 $1 2 $1 1",
    );
}

#[test]
fn replay_is_not_limited_counted_or_logged() {
    let mut server = Server::new();
    server.engine.enable_effect_log();
    server.check(
        "CONFIG SET maxmemory 1 proto-max-bulk-len 1mb slowlog-log-slower-than 0 => +OK
        ACL SETUSER default -@write => +OK
        SLOWLOG RESET => +OK",
    );
    let mut bytes = b"#TS:1700000000\r\n".to_vec();
    bytes.extend(log(&[
        "SETRANGE long 2000000 x",
        "BLPOP nothing 0",
        "SCRIPT LOAD \"return redis.call('incr', KEYS[1])\"",
        "EVAL \"return redis.call('incr', KEYS[1])\" 1 counter",
        "FUNCTION LOAD \"#!lua name=l\\nredis.register_function('f', function() end)\"",
        "SELECT 3",
    ]));
    load_into(&mut server, &bytes, Content::Log).unwrap();
    assert_eq!((server.engine.clients.count(), server.effects()), (1, String::new()));
    assert!(!server.run("INFO commandstats").contains("incr"));
    server.check(
        "SLOWLOG LEN => :2
        STRLEN long => :2000001
        GET counter => $1 1
        CONFIG GET maxmemory => *2 $9 maxmemory $1 1",
    );
}

#[test]
fn a_long_log_is_read_in_blocks_and_can_be_stopped() {
    let set = format!("SET long {} PXAT {}", "x".repeat(600_000), START - 1);
    let increments = vec!["INCR counter"; 15_000];
    let commands = [&increments[..], &["MULTI", &set], &increments, &["EXEC", "PERSIST long"]];
    let (bytes, mut server, mut done) = (log(&commands.concat()), Server::new(), Vec::new());
    let found = load(&mut server.engine, &bytes[..], 0, Content::Log, &mut |engine, bytes| {
        engine.db.expire_some();
        done.push(bytes);
        ControlFlow::Continue(())
    });
    assert_eq!(found.unwrap().len, bytes.len() as u64);
    assert!(done.is_sorted());
    server.check("GET counter => $5 30000\nSTRLEN long => :600000");

    let endless = (&b"*1\r\n$9999999999\r\n"[..]).chain(Trickle(&bytes));
    let stopped =
        load(&mut server.engine, endless, 0, Content::Log, &mut |_, _| ControlFlow::Break(()));
    assert!(matches!(stopped.unwrap_err().cause, Cause::Stopped));
}

#[test]
fn forms_that_only_the_peers_log_are_translated() {
    let bytes = log(&[
        "XADD s IDMP producer request 1-1 IDMP 1",
        "XADD s IDMPAUTO producer MAXLEN = 5 2-1 a 2",
        "XADD trimmed MAXLEN = 5 LIMIT 1 1-1 LIMIT 1",
        "XTRIM trimmed MINID = 2 LIMIT 1",
        "HGETDEL h anything 1 a",
        "XCFGSET s IDMP-DURATION 500",
        "XIDMPRECORD s producer request 1-1",
        "PFDEBUG TODENSE counter",
        "HSETEX h PXAT 90000000000000 FIELDS 1 a 1",
        "HSET h b 2",
        "HPEXPIREAT h 90000000000000 NX FIELDS 1 b",
    ]);
    let mut server = loaded(&bytes, Content::Log).0;
    assert_eq!(server.engine.stats.errors, 0);
    server.check(
        "XRANGE s - + => *2 *2 $3 1-1 *2 $4 IDMP $1 1 *2 $3 2-1 *2 $1 a $1 2
        XLEN trimmed => :0
        HPEXPIRETIME h FIELDS 2 a b => *2 :70368744177663 :70368744177663",
    );
}

#[test]
fn a_renamed_command_is_replayed_under_either_name() {
    let mut server = Server::new();
    for (from, to) in [("incr", "bump"), ("set", "")] {
        let rename =
            ochre::config::Rename { from: from.into(), to: to.into(), place: "test".into() };
        server.engine.table.rename(&rename).unwrap();
    }
    load_into(&mut server, &log(&["SET a 1", "INCR a", "BUMP a"]), Content::Log).unwrap();
    server.check("GET a => $1 3");
}
