use ochre::engine::Mode;

use crate::harness::{Server, check};

const WRONG_PASSWORD: &str = "-WRONGPASS invalid username-password pair or user is disabled.";

#[test]
fn ping_echo_and_select() {
    check(
        "PING => +PONG
         PING hi => $2 hi
         PING a b => -ERR wrong number of arguments for 'ping' command
         ECHO hi => $2 hi
         SET k zero => +OK
         SELECT 15 => +OK
         GET k => $-1
         SELECT 16 => -ERR DB index is out of range
         SELECT x => -ERR value is not an integer or out of range
         SELECT 0 => +OK
         GET k => $4 zero",
    );
}

#[test]
fn cluster_commands_say_that_it_is_disabled() {
    let mut server = Server::new();
    #[rustfmt::skip]
    let commands = [
        "ASKING", "READONLY", "READWRITE", "CLUSTER ADDSLOTS x", "CLUSTER ADDSLOTSRANGE 1 2",
        "CLUSTER BUMPEPOCH", "CLUSTER COUNT-FAILURE-REPORTS x", "CLUSTER COUNTKEYSINSLOT x",
        "CLUSTER DELSLOTS x", "CLUSTER DELSLOTSRANGE 1 2", "CLUSTER FAILOVER x", "CLUSTER FLUSHSLOTS",
        "CLUSTER FORGET x", "CLUSTER GETKEYSINSLOT x 1", "CLUSTER INFO",
        "CLUSTER KEYSLOT x", "CLUSTER LINKS", "CLUSTER MEET x x", "CLUSTER MYID", "CLUSTER MYSHARDID",
        "CLUSTER NODES", "CLUSTER PEER who", "CLUSTER REPLICAS x", "CLUSTER REPLICATE x",
        "CLUSTER RESET x", "CLUSTER SAVECONFIG", "CLUSTER SET-CONFIG-EPOCH x", "CLUSTER SETSLOT x x",
        "CLUSTER SHARDS", "CLUSTER SLAVES x", "CLUSTER SLOTS",
    ];
    for command in commands {
        assert_eq!(server.run(command), "-ERR This instance has cluster support disabled");
    }
}

#[test]
fn quit_runs_nothing_more() {
    let mut server = Server::new();
    assert_eq!(server.exchange(server.client, b"QUIT\r\nPING\r\n"), b"+OK\r\n");
    assert!(server.engine.clients[server.client].mode.contains(Mode::CLOSING));
}

#[test]
fn hello_switches_protocol_only_when_it_succeeds() {
    let fields = "$6 server $5 redis $7 version $5 7.4.0 $5 proto :3 $2 id :1 $4 mode $10 standalone \
                  $4 role $6 master $7 modules *0";
    check(&format!(
        "HELLO 4 => -NOPROTO unsupported protocol version
         HELLO x => -ERR Protocol version is not an integer or out of range
         HELLO 3 AUTH a => -ERR Syntax error in HELLO option 'AUTH'
         HELLO 3 SETNAME 'a b' => -ERR Client names cannot contain spaces, newlines or special characters.
         HELLO 3 SETNAME app AUTH nobody x => {WRONG_PASSWORD}
         CLIENT GETNAME => $-1
         HELLO 3 SETNAME app => %7 {fields}
         HELLO => %7 {fields}
         GET k => _
         CLIENT GETNAME => $3 app"
    ));
}

#[test]
fn a_password_is_asked_of_new_and_reset_connections() {
    let mut server = Server::new();
    assert!(server.run("AUTH x").starts_with("-ERR AUTH <password> called without any password"));
    server.check(
        "AUTH default anything => +OK
         CONFIG SET requirepass secret => +OK
         PING => +PONG",
    );
    server.client = server.connect();
    assert!(server.run("HELLO 3").starts_with("-NOAUTH HELLO must be called with"));
    server.check(&format!(
        "PING => -NOAUTH Authentication required.
         AUTH secre => {WRONG_PASSWORD}
         AUTH other secret => {WRONG_PASSWORD}
         AUTH a b c => -ERR syntax error
         AUTH secret => +OK
         AUTH wrong => {WRONG_PASSWORD}
         PING => +PONG
         RESET => +RESET
         PING => -NOAUTH Authentication required."
    ));
    assert!(server.run("HELLO 3 AUTH default secret").starts_with("%7 "));
    server.check("PING => +PONG");
}

#[test]
fn reset_undoes_every_choice() {
    let mut server = Server::new();
    for command in
        ["HELLO 3 SETNAME app", "SELECT 2", "SET k v", "CLIENT NO-TOUCH ON", "CLIENT REPLY OFF"]
    {
        server.run(command);
    }
    server.check(
        "RESET => +RESET
         GET k => $-1
         CLIENT GETNAME => $-1",
    );
    assert_eq!(server.engine.clients[server.client].mode, Mode::empty());
}

#[test]
fn protected_mode_admits_other_machines_only_with_a_password_or_when_off() {
    let (peer, local) = (([192, 0, 2, 1], 50_000).into(), ([192, 0, 2, 2], 6379).into());
    let remote = ochre::engine::Endpoints::ip(peer, local, 9);
    for change in ["protected-mode no", "requirepass secret"] {
        let mut server = Server::new();
        assert_eq!(server.engine.connect(remote.clone()).unwrap_err().code(), b"DENIED");
        server.check(&format!("CONFIG SET {change} => +OK"));
        assert!(server.engine.connect(remote.clone()).is_ok());
    }
}
