//! What ordinary commands do differently in a cluster, with the replies of Redis 8.8.

use crate::harness::{Server, check};

#[test]
fn there_is_one_database_and_no_replication_by_hand() {
    Server::in_cluster_mode().check(
        "SELECT 0 => +OK
        SELECT 1 => -ERR SELECT is not allowed in cluster mode
        SELECT -1 => -ERR SELECT is not allowed in cluster mode
        SELECT x => -ERR value is not an integer or out of range
        MOVE a x => -ERR MOVE is not allowed in cluster mode
        SWAPDB 0 0 => -ERR SWAPDB is not allowed in cluster mode
        COPY {a}1 {a}2 DB 0 => :0
        COPY {a}1 {a}2 DB 1 => -ERR DB index is out of range
        REPLICAOF NO ONE => -ERR REPLICAOF not allowed in cluster mode.
        SLAVEOF host x => -ERR REPLICAOF not allowed in cluster mode.
        FAILOVER x => -ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.",
    );
}

#[test]
fn the_mode_is_shown() {
    let mut server = Server::in_cluster_mode();
    assert!(server.run("HELLO").contains("$4 mode $7 cluster"));
    let info = server.run("INFO");
    assert!(info.contains("redis_mode:cluster") && info.contains("cluster_enabled:1"));
}

#[test]
fn the_patterns_of_sort_keep_to_the_slot_of_its_key() {
    let mut server = Server::in_cluster_mode();
    server.check(
        "RPUSH a 1 2 => :2
        MSET {a}1 9 {a}2 8 => +OK
        SORT a BY {a}* GET # GET {a}* => *4 $1 2 $1 8 $1 1 $1 9
        SORT a BY nosort GET a GET {a}?*->f LIMIT 0 1 => *2 $-1 $-1",
    );
    let spread = ["*", "w*", "*{a}", "{b}*", "?{a}*", "[{a}*", r"\{a}*", "{a?}*", "{}{a}*", "{a*"];
    let options = spread.into_iter().flat_map(|pattern| [("BY", pattern), ("GET", pattern)]);
    for (option, pattern) in options.chain([("GET", "x"), ("GET", "a->b")]) {
        for command in ["SORT", "SORT_RO"] {
            server.check(&format!(
                "{command} a {option} {pattern} => -ERR {option} option of SORT denied in Cluster \
                 mode when keys formed by the pattern may be in different slots."
            ));
        }
    }
}

#[test]
fn a_script_may_decline_to_run_in_a_cluster() {
    let transcript = |reply: &str| {
        format!(
            r##"EVAL "#!lua flags=no-cluster\nreturn 1" 0 => {reply}
            FUNCTION LOAD "#!lua name=l\nredis.register_function{{function_name='f', callback=function() return 1 end, flags={{'no-cluster'}}}}" => $1 l
            FCALL f 0 => {reply}"##
        )
    };
    check(&transcript(":1"));
    Server::in_cluster_mode()
        .check(&transcript("-ERR Can not run script on cluster, 'no-cluster' flag is set."));
}
