use ochre::resp::Protocol;

use crate::harness::{Server, check};

#[test]
fn a_filter_knows_what_it_was_given() {
    check(
        "BF.EXISTS k a => :0
         BF.CARD k => :0
         BF.ADD k a => :1
         BF.MADD k a b b => *3 :0 :1 :0
         BF.EXISTS k a => :1
         COPY k copy => :1
         BF.ADD k c => :1
         BF.MEXISTS copy a b c => *3 :1 :1 :0
         BF.CARD k => :3
         TYPE k => +MBbloom--
         BF.INFO k => *10 +Capacity :100 +Size :248 +Number of filters :1 +Number of items inserted :3 +Expansion rate :2",
    );
}

#[test]
fn a_full_filter_grows_or_refuses() {
    check(
        "BF.RESERVE grows 0.001 2 EXPANSION 3 => +OK
         BF.RESERVE grows 0.1 2 => -ERR item exists
         BF.MADD grows a b c => *3 :1 :1 :1
         BF.INFO grows capacity => *1 :8
         BF.INFO grows FILTERS => *1 :2
         BF.INSERT fixed CAPACITY 2 ERROR 0.001 NONSCALING ITEMS a b c d => *3 :1 :1 -ERR non scaling filter is full
         BF.ADD fixed c => -ERR non scaling filter is full
         BF.INSERT fixed NOCREATE ITEMS a => *1 :0
         BF.INFO fixed EXPANSION => *1 $-1",
    );
}

#[test]
fn bad_requests_make_no_filter() {
    check(
        "BF.RESERVE k x 1 => -ERR bad error rate
         BF.RESERVE k 1 1 => -ERR error rate must be in the range (0.000000, 1.000000)
         BF.RESERVE k 0.1 0 => -ERR capacity must be in the range [1, 1073741824]
         BF.RESERVE k 0.1 1 EXPANSION => -ERR no expansion
         BF.RESERVE k 0.1 1 EXPANSION 2 NONSCALING => -Nonscaling filters cannot expand
         BF.RESERVE k 1e-300 1073741824 => -ERR could not create filter
         BF.INSERT k NOCREATE ITEMS a => -ERR not found
         BF.INSERT k NOCREATE CAPACITY 5 ITEMS a => -ERR NOCREATE cannot be used together with CAPACITY or ERROR
         BF.INSERT k CAPACITY 5 ITEMS => -ERR wrong number of arguments for 'bf.insert' command
         BF.INFO k => -ERR not found
         SET k text NX => +OK
         BF.ADD k a => -WRONGTYPE Operation against a key holding the wrong kind of value
         BF.EXISTS k a => :0",
    );
}

#[test]
fn resp3_gets_booleans_and_maps() {
    let mut server = Server::new();
    server.engine.clients[server.client].reply.protocol = Protocol::Resp3;
    server.check(
        "BF.ADD k a => #t
         BF.MEXISTS k a b => *2 #t #f
         BF.INFO k ITEMS => %1 +Number of items inserted :1",
    );
}
