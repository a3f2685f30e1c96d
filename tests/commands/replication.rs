//! Replication's commands, as far as they need no link. tests/server has the links.

use crate::harness::Server;

#[test]
fn a_primary_alone_has_no_one_to_hand_over_to() {
    Server::new().check(
        "FAILOVER => -ERR FAILOVER requires connected replicas.
         FAILOVER ABORT => -ERR No failover in progress.
         FAILOVER TIMEOUT 0 => -ERR FAILOVER timeout must be greater than 0
         FAILOVER TO host => -ERR syntax error
         PSYNC id 1 FAILOVER => -ERR PSYNC FAILOVER can't be sent to a master.
         PSYNC id x => -ERR value is not an integer or out of range
         REPLCONF listening-port 7 capa eof capa other => +OK
         REPLCONF capa => -ERR syntax error
         REPLCONF colour red => -ERR Unrecognized REPLCONF option: colour
         REPLCONF rdb-filter-only keys => -ERR Unsupported rdb-filter-only option: keys",
    );
}

#[test]
fn a_role_changes_at_once_and_is_a_setting() {
    Server::new().check(
        "REPLICAOF 127.0.0.1 65536 => -ERR Invalid master port
         REPLICAOF a,b 1 => -ERR Invalid master host
         REPLICAOF 127.0.0.1 0 => +OK
         SLAVEOF 127.0.0.1 0 => +OK Already connected to specified master
         ROLE => *5 $5 slave $9 127.0.0.1 :0 $7 connect :-1
         CONFIG GET replicaof => *2 $9 replicaof $11 127.0.0.1 0
         SET k v => -READONLY You can't write against a read only replica.
         EVAL \"#!lua\\nreturn 1\" 0 => -READONLY You can't write against a read only replica.
         SYNC => -NOMASTERLINK Can't SYNC while not connected with my master
         FAILOVER => -ERR FAILOVER is not valid when server is a replica.
         REPLICAOF no one => +OK
         SET k v => +OK
         CONFIG SET min-replicas-to-write 1 => +OK
         SET k v => -NOREPLICAS Not enough good replicas to write.
         CONFIG SET min-replicas-max-lag 0 => +OK
         SET k v => +OK",
    );
}
