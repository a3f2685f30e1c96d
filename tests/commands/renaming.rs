use ochre::config::Rename;

use crate::harness::Server;

fn rename(server: &mut Server, from: &str, to: &str) -> Result<(), String> {
    server.engine.table.rename(&Rename { from: from.into(), to: to.into(), place: "here".into() })
}

fn renaming(pairs: &[(&str, &str)]) -> Server {
    let mut server = Server::new();
    for (from, to) in pairs {
        rename(&mut server, from, to).unwrap();
    }
    server
}

#[test]
fn a_command_answers_only_to_its_new_name() {
    let mut server =
        renaming(&[("CONFIG", "C"), ("flushall", ""), ("set", "put"), ("slaveof", "")]);
    server.check(
        "CONFIG => -ERR unknown command 'CONFIG'
         FLUSHALL => -ERR unknown command 'FLUSHALL'
         '' => -ERR unknown command ''
         c GET timeout => *2 $7 timeout $1 0
         c nope => -ERR unknown subcommand 'nope'. Try C HELP.
         PUT k => -ERR wrong number of arguments for 'set' command
         COMMAND GETKEYS put k v => *1 $1 k
         EVAL \"return redis.pcall('flushall')\" 0 => -ERR Unknown Redis command called from script",
    );
    assert!(server.run("c help").contains("CONFIG <subcommand>"));
    assert!(!server.run("COMMAND").contains("$8 flushall"));
    let client = server.connect();
    assert_eq!(server.exchange(client, b"put k v\r\n"), b"+OK\r\n");
}

#[test]
fn the_log_holds_true_names_even_when_two_are_swapped() {
    let mut server = renaming(&[("incr", "spare"), ("decr", "incr"), ("spare", "decr")]);
    server.engine.enable_effect_log();
    server.check(
        "DECR k => :1
         MULTI => +OK
         DECR k => +QUEUED
         EXEC => *1 :2
         EVAL \"return redis.call('INCR', 'k')\" 0 => :1",
    );
    assert_eq!(server.effects(), "SELECT 0, incr k, incr k, decr k");
    let table = &server.engine.table;
    assert_eq!(table[table.resolve_true(&[b"INCR", b"k"]).unwrap()].command.name, "incr");
}

#[test]
fn a_rename_that_would_not_hold_is_refused() {
    let mut server = renaming(&[("keys", "")]);
    for (from, to, cause) in [
        ("flushal", "", "no command has that name"),
        ("keys", "k", "no command has that name"),
        ("config|set", "", "no command has that name"),
        ("get", "SET", "another command has the new name"),
    ] {
        assert_eq!(rename(&mut server, from, to), Err(format!("here: rename-command: {cause}")));
    }
}
