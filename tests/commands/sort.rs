use crate::harness::{Server, check};

#[test]
fn elements_sort_as_numbers_or_as_text() {
    check(
        "RPUSH k 10 9 1e1 -0 0 -2.5 => :6
         SORT k => *6 $4 -2.5 $2 -0 $1 0 $1 9 $2 10 $3 1e1
         SORT k DESC LIMIT 1 2 => *2 $2 10 $1 9
         SORT_RO k ALPHA LIMIT 4 -1 => *2 $3 1e1 $1 9
         SORT k LIMIT -5 1 => *1 $4 -2.5
         SORT k LIMIT 6 9223372036854775807 => *0
         SORT missing => *0
         RPUSH k x => :7
         SORT k LIMIT 0 0 => -ERR One or more scores can't be converted into double
         SORT k LIMIT x => -ERR syntax error
         SORT_RO k STORE to => -ERR syntax error",
    );
}

#[test]
fn patterns_lead_to_strings_and_hash_fields() {
    check(
        "RPUSH k a b c d => :4
         MSET w:a 3 w:b 1 w:d 1 => +OK
         HSET h:a name Ann => :1
         HSET h:c name Al => :1
         SORT k BY w:* => *4 $1 c $1 b $1 d $1 a
         SORT k BY w:* ALPHA DESC => *4 $1 a $1 b $1 d $1 c
         SORT k BY h:*->name ALPHA LIMIT 2 2 GET # GET w:* GET h:*->name => *6 $1 c $-1 $2 Al $1 a $1 3 $3 Ann
         SORT k ALPHA LIMIT 0 1 GET h:* GET w:*-> GET w:a => *3 $-1 $-1 $-1",
    );
}

#[test]
fn a_pattern_with_no_star_keeps_the_order() {
    check(
        "RPUSH list b c a => :3
         ZADD ranked 1 b 2 c 3 a => :3
         SADD set b c a => :3
         SORT list BY nosort DESC LIMIT 0 2 => *2 $1 a $1 c
         SORT ranked BY nosort DESC LIMIT 1 5 => *2 $1 c $1 b
         SORT set BY nosort STORE to => :3
         LRANGE to 0 -1 => *3 $1 a $1 b $1 c",
    );
}

#[test]
fn store_replaces_its_destination_and_wakes_waiters() {
    let mut server = Server::new();
    let waiter = server.connect();
    server.run_as(waiter, "BLPOP to 0");
    server.check(
        "SADD k 2 1 => :2
         SET to text EX 100 => +OK
         SORT k GET # GET missing:* STORE to => :4
         LRANGE to 0 -1 => *3 $0  $1 2 $0
         TTL to => :-1
         SORT missing STORE to => :0
         EXISTS to => :0",
    );
    assert_eq!(server.output(waiter), "*2 $2 to $1 1");
}

#[test]
fn the_last_destination_is_a_key_of_the_command() {
    check(
        "COMMAND GETKEYS SORT k STORE a STORE store BY store GET # => *2 $1 k $5 store
         COMMAND GETKEYS SORT k GET store ALPHA => *1 $1 k",
    );
}

#[test]
fn patterns_do_not_see_expired_hash_fields() {
    for packed_fields in [128, 0] {
        let mut server = Server::new();
        server.run(&format!("CONFIG SET hash-max-listpack-entries {packed_fields}"));
        server.check(
            "RPUSH k a b => :2
             HSET h:a w 9 kept x => :2
             HSETEX h:b EX 100 FIELDS 1 w 1 => :1
             HPEXPIRE h:a 10 FIELDS 1 w => *1 :1
             SORT k BY h:*->w GET h:*->w => *2 $1 1 $1 9",
        );
        server.skip(11);
        server.check(
            "SORT_RO k BY h:*->w GET h:*->w GET h:*->kept => *4 $-1 $1 x $1 1 $-1
             SORT k ALPHA GET h:*->w STORE to => :2
             LRANGE to 0 -1 => *2 $0  $1 1",
        );
    }
}

#[test]
fn an_unsorted_set_is_put_in_order_for_a_script_but_not_in_a_transaction() {
    crate::harness::check(
        "SADD numbers 9 10 => :2
         EVAL \"return redis.call('SORT', 'numbers', 'BY', 'nosort')\" 0 => *2 $2 10 $1 9
         MULTI => +OK
         SORT numbers BY nosort => +QUEUED
         EXEC => *1 *2 $1 9 $2 10",
    );
}
