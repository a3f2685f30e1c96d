use ochre::keyspace::{Change, Journal};

use crate::harness::{START, Server};
use crate::hashes::check_both_forms;

#[test]
fn conditions_decide_field_by_field() {
    check_both_forms(&format!(
        "HEXPIRE h 10 FIELDS 1 a => *1 :-2
         HSET h a 1 b 2 c 3 => :3
         HPEXPIRE h 1001 FIELDS 2 a z => *2 :1 :-2
         HTTL h FIELDS 3 a b z => *3 :2 :-1 :-2
         HEXPIRE h 20 GT FIELDS 2 a b => *2 :1 :0
         HEXPIRE h 30 FIELDS 2 a b LT => *2 :0 :1
         HEXPIRE h 40 NX FIELDS 2 b c => *2 :0 :1
         HPERSIST h FIELDS 3 c c z => *3 :1 :-1 :-2
         HEXPIREAT h 1 XX FIELDS 2 b c => *2 :2 :0
         HPTTL h FIELDS 1 a => *1 :20000
         HPEXPIRETIME h FIELDS 1 a => *1 :{}
         HEXPIRETIME h FIELDS 1 a => *1 :{}
         HEXPIRE h 1 NX XX FIELDS 1 a => -ERR Multiple condition flags specified
         HPEXPIREAT h 70368744177664 FIELDS 1 a => -ERR invalid expire time in 'hpexpireat' command
         HEXPIRE h 0 FIELDS 2 a c => *2 :2 :2
         EXISTS h => :0",
        START + 20_000,
        START / 1000 + 20,
    ));
}

#[test]
fn a_new_value_clears_the_deadline_and_an_increment_keeps_it() {
    check_both_forms(
        "HSETEX h FXX EX 10 FIELDS 1 a 1 => :0
         HSETEX h FNX EX 10 FIELDS => -ERR wrong number of arguments for 'hsetex' command
         HGETEX h EX 10 FIELDS x => -ERR invalid number of fields
         HGETEX h EX 10 FIELDS 1 => -ERR wrong number of arguments
         EXISTS h => :0
         HSETEX h FNX EX 10 FIELDS 6 a 1 b 1 c 1 d 1 e 1 f 1 => :1
         HSETEX h FNX FIELDS 2 z 1 a 2 => :0
         HSET h a 2 => :0
         HINCRBY h b 1 => :2
         HINCRBYFLOAT h c 0.5 => $3 1.5
         HSETEX h KEEPTTL FIELDS 1 d 2 => :1
         HSETEX h FIELDS 1 e 2 => :1
         HGETEX h PERSIST FIELDS 2 f z => *2 $1 1 $-1
         HTTL h FIELDS 6 a b c d e f => *6 :-1 :10 :10 :10 :-1 :-1
         HGETEX h EX 5 FIELDS 1 a => *1 $1 2
         HGETEX h PXAT 1 FIELDS 2 b b => *2 $1 2 $-1
         HSETEX h EX 0 FIELDS 1 c 1 => :1
         HTTL h FIELDS 3 a b c => *3 :5 :-2 :-2",
    );
}

/// A hash of `keep` and of `f0`, `f1` and so on, which last ten milliseconds.
fn with_short_lived_fields(count: usize) -> Server {
    let mut server = Server::new();
    let pairs: String = (0..count).map(|n| format!(" f{n} 5")).collect();
    server.check(&format!("HSET h keep 1 => :1\nHSETEX h PX 10 FIELDS {count}{pairs} => :1"));
    server
}

#[test]
fn no_command_sees_a_field_past_its_deadline() {
    let exchanges = "HGET h f9 => $-1
         HMGET h f9 keep => *2 $-1 $1 1
         HLEN h => :1
         HGETALL h => *2 $4 keep $1 1
         HKEYS h => *1 $4 keep
         HRANDFIELD h -2 => *2 $4 keep $4 keep
         HSCAN h 0 COUNT 5000 => *2 $1 0 *2 $4 keep $1 1
         HSET h f9 x => :1
         HSETNX h f9 x => :1
         HINCRBY h f9 1 => :1
         HINCRBYFLOAT h f9 1 => $1 1
         HDEL h f9 => :0
         HGETDEL h FIELDS 1 f9 => *1 $-1
         HGETEX h PERSIST FIELDS 1 f9 => *1 $-1
         HSETEX h FXX FIELDS 1 f9 x => :0
         HPERSIST h FIELDS 1 f9 => *1 :-2
         HTTL h FIELDS 1 f9 => *1 :-2";
    for (count, exchange) in exchanges.lines().flat_map(|line| [(10, line), (600, line)]) {
        let mut server = with_short_lived_fields(count);
        server.skip(10);
        server.check("HGET h f9 => $1 5");
        server.skip(1);
        server.check(exchange);
    }
}

#[test]
fn reading_one_field_does_not_wait_for_all_that_are_due() {
    let mut server = with_short_lived_fields(3000);
    server.skip(11);
    server.check("HGET h keep => $1 1");
    assert!(server.engine.db.stats.expired_fields < 300);
}

#[test]
fn unread_fields_go_wherever_their_hash_has_gone() {
    for count in [3, 3000] {
        let mut server = with_short_lived_fields(count);
        server.check("COPY h copy DB 1 => :1\nRENAME h moved => +OK\nHDEL moved keep => :1");
        server.check("SWAPDB 0 2 => +OK");
        assert!(server.run("INFO keyspace").contains("db2:keys=1,expires=0,avg_ttl=0,subexpiry=1"));
        server.wait(60);
        assert_eq!(server.engine.db.stats.expired_fields, 2 * count as u64);
        assert_eq!(server.engine.db.databases()[2].entries().len(), 0);
        server.check("SELECT 1 => +OK\nSET copy text => +OK");
        assert!(server.engine.db.databases().iter().all(|database| database.timed_hashes() == 0));
    }
}

#[test]
fn effects_do_not_depend_on_the_clock() {
    let mut server = Server::new();
    server.engine.enable_effect_log();
    server.check(
        "HSETEX h FNX PX 10 FIELDS 2 a 1 b 2 => :1
         HPEXPIRE h 90 GT FIELDS 2 b z => *2 :1 :-2
         HINCRBYFLOAT h c 0.5 => $3 0.5
         HGETEX h EX 0 FIELDS 1 c => *1 $3 0.5",
    );
    server.skip(11);
    server.check("HINCRBY h a 1 => :1");
    server.wait(100);
    let (first, second) = (START + 10, START + 90);
    let expected = format!(
        "MULTI, SELECT 0, HSET h a 1 b 2, HPEXPIREAT h {first} FIELDS 2 a b, EXEC, \
         HPEXPIREAT h {second} FIELDS 1 b, HSET h c 0.5, HDEL h c, \
         MULTI, HDEL h a, HINCRBY h a 1, EXEC, HDEL h b"
    );
    assert_eq!(server.effects(), expected);
}

#[test]
fn a_hash_that_expiry_empties_is_announced_as_deleted() {
    let mut server = Server::new();
    server.check("HSETEX h PX 10 FIELDS 1 a 1 => :1");
    let (db, mut events) = (&mut server.engine.db, Vec::new());
    (db.journal.is_observed, db.journal.records_removals) = (true, true);
    db.set_now(db.now() + 11);
    while db.expire_some() {}
    Journal::drain(
        db,
        |db| &db.journal,
        |_, change| {
            if let Change::Key { event, .. } = change {
                events.push(event.name);
            }
        },
    );
    assert_eq!(events, ["hexpired", "del"]);
}

#[test]
fn an_unknown_word_is_quoted_without_its_final_line_break() {
    let mut server = Server::new();
    let output = server.exchange(server.client, b"HEXPIRE h 1 FIELDS 1 a \"x\\r\\n\"\r\n");
    assert_eq!(output, b"-ERR unknown argument: x\r\n");
}

#[test]
fn expired_fields_are_hidden_but_kept_during_a_pause() {
    for entries in [128, 0] {
        let mut server = Server::new();
        server.run(&format!("CONFIG SET hash-max-listpack-entries {entries}"));
        server.check(
            "HSET h stays 1 => :1
            HSETEX h PX 10 FIELDS 2 a 2 b 3 => :1
            HSETEX all PX 10 FIELDS 1 a 2 => :1
            CLIENT PAUSE 1000 WRITE => +OK",
        );
        server.engine.enable_effect_log();
        server.wait(100);
        server.check(
            "HGET h a => $-1
            HMGET h a stays => *2 $-1 $1 1
            HEXISTS h b => :0
            HLEN h => :1
            HGETALL h => *2 $5 stays $1 1
            HTTL h FIELDS 2 a stays => *2 :-2 :-1
            HRANDFIELD h -2 => *2 $5 stays $5 stays
            HRANDFIELD h 3 => *1 $5 stays
            HSCAN h 0 COUNT 100 => *2 $1 0 *2 $5 stays $1 1
            HRANDFIELD all => $-1
            HKEYS all => *0",
        );
        server.run("DUMP h");
        assert_eq!((server.effects(), server.engine.db.stats.expired_fields), (String::new(), 0));
        server.wait(1000);
        server.wait(100);
        assert_eq!(server.engine.db.stats.expired_fields, 3);
    }
}
