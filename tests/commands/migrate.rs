//! MIGRATE, with another engine in the place of the network.

use std::cell::RefCell;
use std::rc::Rc;

use ochre::config::Config;
use ochre::engine::{Answer, LinkError, Outbound, Target};

use crate::harness::{Server, check};

/// Goes silent after so many answers.
struct Wire(Rc<RefCell<Server>>, usize);

impl Outbound for Wire {
    fn exchange(
        &mut self,
        (target, _): (Target, &Config),
        requests: &[u8],
        count: usize,
        answers: &mut Vec<Answer>,
        _: i64,
    ) -> Result<(), LinkError> {
        let server = &mut *self.0.borrow_mut();
        server.run(&format!("SELECT {}", target.database));
        let output = String::from_utf8(server.exchange(server.client, requests)).unwrap();
        let answer = |line: &str| line.strip_prefix('-').map_or(Ok(()), |error| Err(error.into()));
        answers.extend(output.lines().take(self.1).map(answer));
        if count <= self.1 { Ok(()) } else { Err(LinkError::Reading) }
    }

    fn kept(&self) -> usize {
        0
    }

    fn close_idle(&mut self, _: i64) {}
}

fn pair(most_answers: usize) -> (Server, Rc<RefCell<Server>>) {
    let (mut source, target) = (Server::new(), Rc::new(RefCell::new(Server::new())));
    source.engine.outbound = Some(Box::new(Wire(target.clone(), most_answers)));
    source.check("MSET a 1 b 2 c 3 keys 4 => +OK\nPEXPIRE a 5000 => :1");
    source.engine.enable_effect_log();
    (source, target)
}

#[test]
fn keys_move_with_their_deadlines_and_are_logged_as_deleted() {
    let (mut source, target) = pair(usize::MAX);
    source.check(
        r#"MIGRATE host 1 nothing 2 0 => +NOKEY
        MIGRATE host 1 b 2 0 COPY => +OK
        MIGRATE host 1 "" 2 0 KEYS a b nothing keys => -ERR Target instance replied with error: BUSYKEY Target key name already exists.
        INCR b => :3
        MIGRATE host 1 b 2 0 REPLACE => +OK
        KEYS * => *1 $1 c"#,
    );
    assert_eq!(source.effects(), "SELECT 0, DEL a keys, INCR b, DEL b");
    target
        .borrow_mut()
        .check("SELECT 2 => +OK\nMGET a b keys => *3 $1 1 $1 3 $1 4\nPTTL a => :5000");
}

#[test]
fn only_keys_that_were_acknowledged_are_deleted() {
    let (mut source, _) = pair(1);
    source.check(
        r#"MIGRATE host 1 "" 0 0 KEYS a b c => -IOERR error or timeout reading to target instance
        MGET a b c => *3 $-1 $1 2 $1 3"#,
    );
    assert_eq!(source.effects(), "SELECT 0, DEL a");
}

#[test]
fn arguments_are_checked_and_keys_are_found_among_them() {
    check(
        r#"MIGRATE host 1 k 0 0 KEYS a => -ERR When using MIGRATE KEYS option, the key argument must be set to the empty string
        MIGRATE host 1 k 0 0 AUTH2 user => -ERR syntax error
        MIGRATE host 1 k x 0 MOVE => -ERR syntax error
        MIGRATE host 1 k x 0 => -ERR value is not an integer or out of range
        MIGRATE host 1 "" 0 0 KEYS => +NOKEY
        COMMAND GETKEYS MIGRATE host 1 k 0 0 AUTH keys COPY => *1 $1 k
        COMMAND GETKEYS MIGRATE host 1 "" 0 0 AUTH2 keys keys KEYS a keys b => *3 $1 a $4 keys $1 b
        COMMAND GETKEYSANDFLAGS MIGRATE host 1 "" 0 0 KEYS a => *1 *2 $1 a *3 +RW +access +delete
        SET k 1 => +OK
        MIGRATE 127.0.0.1 no-port k 0 0 => -IOERR error or timeout connecting to the client
        RESTORE-ASKING k 0 x => -BUSYKEY Target key name already exists."#,
    );
}

#[test]
fn credentials_are_not_shown() {
    let mut server = Server::new();
    let monitor = server.connect();
    server.run_as(monitor, "MONITOR");
    server.run("CONFIG SET slowlog-log-slower-than 0");
    server.run("MIGRATE host 1 k 0 0 AUTH secret");
    server.run("MIGRATE host 1 k 0 0 AUTH2 secret secret");
    for shown in [server.output(monitor), server.run("SLOWLOG GET")] {
        assert_eq!((shown.matches("(redacted)").count(), shown.contains("secret")), (3, false));
    }
}

#[test]
fn a_node_of_a_cluster_asks_as_it_restores() {
    let (mut source, target) = pair(usize::MAX);
    source.engine.config.cluster_enabled = true;
    source.check("MIGRATE host 1 a 0 0 => +OK");
    assert!(target.borrow_mut().run("INFO commandstats").contains("restore-asking:calls=1,"));
}
