//! Walks the command table: no command gets past the checks, and none of its keys does.

use ochre::engine::{Command, Flags};

use super::server_with;
use crate::harness::Server;

/// All that a client may send before it has logged in. CLUSTER PEER asks for a token of its own.
const FREE: [&str; 5] = ["auth", "cluster|peer", "hello", "quit", "reset"];

/// Each command with the shortest request that its arity allows.
fn requests() -> Vec<(&'static Command, String)> {
    let server = Server::new();
    let rows = server.engine.table.rows().iter();
    // A container cannot be sent alone.
    let rows = rows.filter(|row| row.subcommands.is_empty() || row.command.accepts(1));
    let commands = rows.map(|row| row.command).filter(|command| !FREE.contains(&command.name));
    let request = |command: &Command| {
        let missing = command.arity.unsigned_abs() as usize - command.name.split('|').count();
        command.name.replace('|', " ") + &" 1".repeat(missing)
    };
    commands.map(|command| (command, request(command))).collect()
}

fn refusal(command: &Command) -> String {
    format!("User u has no permissions to run the '{}' command", command.name)
}

#[test]
fn every_command_is_refused_before_auth() {
    let mut server = Server::new();
    server.run("CONFIG SET requirepass secret");
    let stranger = server.connect();
    for (command, request) in requests() {
        let reply = server.run_as(stranger, &request);
        assert!(reply.ends_with("NOAUTH Authentication required."), "{}: {reply}", command.name);
    }
}

#[test]
fn every_command_is_refused_without_permission() {
    let (mut server, admin) = server_with("~* &*");
    for (command, request) in requests() {
        for rules in ["-@all".into(), format!("+@all -{}", command.name)] {
            server.run_as(admin, &format!("ACL SETUSER u {rules}"));
            let reply = server.run(&request);
            assert!(reply.ends_with(&format!("NOPERM {}", refusal(command))), "{rules}: {reply}");
        }
        server.run_as(admin, &format!("ACL SETUSER u -@all +{}", command.name));
        assert_eq!(server.run_as(admin, &format!("ACL DRYRUN u {request}")), "+OK");
    }
}

#[test]
fn every_command_is_refused_in_a_transaction() {
    let (mut server, admin) = server_with("~* &*");
    let never_waits = Flags::NEVER_QUEUED | Flags::NO_MULTI;
    for (command, request) in requests() {
        if command.flags.intersects(never_waits) {
            continue;
        }
        server.run_as(admin, "ACL SETUSER u +@all");
        server.check(&format!("MULTI => +OK\n {request} => +QUEUED"));
        server.run_as(admin, "ACL SETUSER u -@all +multi +exec");
        assert!(server.run("EXEC").starts_with("*1 -NOPERM ACLs rules changed"), "{request}");
        server.check(&format!(
            "MULTI => +OK
             {request} => -NOPERM {}
             EXEC => -EXECABORT Transaction discarded because of previous errors.",
            refusal(command)
        ));
    }
}

#[test]
fn every_command_is_refused_from_a_script() {
    let (mut server, _) = server_with("~* &* +eval");
    for (command, request) in requests() {
        let expected = if command.flags.contains(Flags::NOSCRIPT) {
            "-ERR This Redis command is not allowed from script".into()
        } else {
            format!("-ERR ACL failure in script: {}", refusal(command))
        };
        let script = "'return redis.pcall(unpack(ARGV))'";
        assert_eq!(server.run(&format!("EVAL {script} 0 {request}")), expected);
    }
}

/// A request with every word of the documented syntax, and the keys in it. It owes nothing to the
/// key specifications that it tests.
fn spelled_out(command: &Command) -> (String, Vec<String>) {
    let is_key = |word: &&str| {
        [
            "key",
            "key1",
            "key2",
            "newkey",
            "source",
            "sourcekey",
            "src",
            "destination",
            "destkey",
            "dst",
        ]
        .contains(word)
    };
    let parts = command.syntax.split([' ', '[', ']', '<', '>']);
    let mut parts = Vec::from_iter(parts.filter(|part| !["", "..."].contains(part)));
    // Of keywords that exclude each other the first is enough, unless a key goes with it.
    while let Some(bar) = parts.iter().position(|&part| part == "|") {
        parts.drain(bar..bar + if is_key(&parts[bar - 1]) { 1 } else { 2 });
    }
    let (mut words, mut keys) = (vec![command.name.replace('|', " ")], Vec::new());
    for (index, part) in parts.iter().enumerate() {
        if is_key(part) {
            keys.push(format!("k{index}"));
            words.push(format!("k{index}"));
        } else if *part == "numkeys" {
            words.push(parts[index..].iter().copied().filter(is_key).count().to_string());
        } else {
            words.push(part.to_string());
        }
    }
    (words.join(" "), keys)
}

#[test]
fn every_key_of_every_command_is_checked() {
    let (mut server, admin) = server_with("&* +@all");
    // DEBUG reaches every key, as KEYS and FLUSHALL do.
    for (command, _) in requests().into_iter().filter(|(command, _)| command.name != "debug") {
        let (request, keys) = spelled_out(command);
        let has_keys = command.keys.iter().any(|spec| spec.flags != "not_key");
        assert_eq!(!keys.is_empty(), has_keys, "{request}");
        let mut dry_run = |withheld: &str| {
            let others = keys.iter().filter(|&key| key != withheld);
            let rules = String::from_iter(others.map(|key| format!(" ~{key}")));
            server.run_as(admin, &format!("ACL SETUSER u resetkeys{rules}"));
            let reply = server.run_as(admin, &format!("ACL DRYRUN u {request}"));
            if reply.contains("no permissions") {
                assert_eq!(server.run(&request), "-NOPERM No permissions to access a key");
            }
            reply
        };
        for key in &keys {
            let reply = dry_run(key);
            assert!(reply.ends_with(&format!("access the '{key}' key")), "{request}: {reply}");
        }
        if has_keys {
            assert_eq!(dry_run(""), "+OK", "{request}");
        }
    }
}
