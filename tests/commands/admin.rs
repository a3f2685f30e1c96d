use ochre::config::{Access, Setting};

use crate::harness::{START, Server, check};

const FAILED: &str = "-ERR CONFIG SET failed (possibly related to argument";

#[test]
fn config_get_matches_names_and_aliases_once_each() {
    check(
        "CONFIG GET TIMEOUT timeout timeou* => *2 $7 TIMEOUT $1 0
         CONFIG GET LUA-T* => *2 $14 lua-time-limit $4 5000
         CONFIG GET save appendonly => *4 $4 save $23 3600 1 300 100 60 10000 $10 appendonly $3 yes
         CONFIG GET nothing => *0",
    );
    let names: usize = Setting::all()
        .filter(|setting| !setting.is_hidden)
        .map(|setting| setting.names.len())
        .sum();
    assert!(Server::new().run("CONFIG GET *").starts_with(&format!("*{} ", 2 * names)));
}

#[test]
fn config_set_changes_all_or_nothing() {
    check(&format!(
        "CONFIG SET timeout 5 maxclients 7 => +OK
         CONFIG SET timeout 6 MaxClients x => {FAILED} 'maxclients') - argument couldn't be parsed into an integer
         CONFIG SET timeout 6 TIMEOUT 7 => {FAILED} 'TIMEOUT') - duplicate parameter
         CONFIG SET port 6379 bind '* -::*' => +OK
         CONFIG SET timeout 6 databases 3 => {FAILED} 'databases') - can't set immutable config
         CONFIG SET timeout 6 databases 1 => {FAILED} 'databases') - can't set immutable config
         CONFIG SET timeout 6 nope 1 => -ERR Unknown option or number of arguments for CONFIG SET - 'nope'
         CONFIG SET timeout 6 maxclients => -ERR syntax error
         CONFIG GET timeout maxclients => *4 $7 timeout $1 5 $10 maxclients $1 7"
    ));
}

#[test]
fn start_up_settings_that_redis_lacks_accept_the_value_that_they_have() {
    check(&format!(
        "CONFIG SET http-port 0 http-bind 127.0.0.1 http-hosts '' => +OK
         CONFIG SET cluster-name default cluster-etcd '' cluster-etcd-user '' => +OK
         CONFIG SET http-port 1 => {FAILED} 'http-port') - can't set immutable config
         CONFIG SET http-port 0 http-hosts a => {FAILED} 'http-hosts') - can't set immutable config
         CONFIG SET http-port 0 http-port 0 => {FAILED} 'http-port') - duplicate parameter
         CONFIG GET http-port http-bind => *4 $9 http-port $1 0 $9 http-bind $9 127.0.0.1"
    ));
}

#[test]
fn settings_that_do_nothing_are_checked_kept_or_refused() {
    check(&format!(
        "CONFIG SET hz 50 rdma-rx-size 2MB slave-lazy-flush YES => +OK
         CONFIG GET hz rdma-rx-size replica-lazy-flush => *6 $2 hz $2 50 $18 replica-lazy-flush $3 yes $12 rdma-rx-size $7 2097152
         CONFIG SET hz fast => {FAILED} 'hz') - argument couldn't be parsed into an integer
         CONFIG SET import-mode no => +OK
         CONFIG SET import-mode yes => {FAILED} 'import-mode') - Ochre cannot suspend expiry and eviction for an import
         CONFIG GET key-load-* => *0
         CONFIG GET key-load-delay => *2 $14 key-load-delay $1 0"
    ));
}

#[test]
fn config_rewrite_needs_a_file() {
    let mut server = Server::new();
    server.check("CONFIG REWRITE => -ERR The server is running without a config file");
    let directory = tempfile::tempdir().unwrap();
    let file = server.engine.config.file.insert(directory.path().join("redis.conf")).clone();
    server.check("CONFIG SET timeout 5 => +OK\n CONFIG REWRITE => +OK");
    assert!(std::fs::read_to_string(file).unwrap().contains("\ntimeout 5\n"));
    drop(directory);
    let reply = server.run("CONFIG REWRITE");
    assert!(reply.starts_with("-ERR Rewriting config file: No such file"), "{reply}");
}

#[test]
fn slow_log_entries_are_cut_as_configured() {
    let mut server = Server::new();
    server.run("CONFIG SET slowlog-entry-max-argc 3 slowlog-entry-max-string-len 4 slowlog-log-slower-than 0");
    server.run("SADD abcdef 1 2");
    let words: [&[u8]; 3] = [b"SADD", b"abcd... (2 more bytes)", b"... (2 more arguments)"];
    assert_eq!(server.engine.stats.slow_log[0].words, words);
}

#[test]
fn config_set_takes_effect() {
    let mut server = Server::new();
    server.check(
        "CONFIG SET maxmemory 1 slowlog-log-slower-than 0 => +OK
         SET k v => -OOM command not allowed when used memory > 'maxmemory'.
         CONFIG SET maxmemory 0 => +OK
         SET k v => +OK",
    );
    assert_eq!(server.engine.stats.slow_log[0].words[0], b"SET");
}

#[test]
fn protected_settings_need_permission() {
    let mut server = Server::new();
    server.check(&format!("CONFIG SET dir / => {FAILED} 'dir') - can't set protected config"));
    server.engine.config.enable_protected_configs = Access::Local;
    server.check(&format!(
        "CONFIG SET dir /no/such => {FAILED} 'dir') - No such file or directory
         CONFIG SET dir / => +OK
         CONFIG GET dir => *2 $3 dir $1 /"
    ));
}

#[test]
fn time_gives_seconds_and_microseconds() {
    let mut server = Server::new();
    server.skip(25);
    assert_eq!(server.run("TIME"), format!("*2 $10 {} $5 25000", START / 1000));
}

#[test]
fn shutdown_stops_without_a_reply() {
    let mut server = Server::new();
    server.check(
        "SHUTDOWN SAVE NOSAVE => -ERR syntax error
         SHUTDOWN ABORT NOW => -ERR syntax error
         SHUTDOWN LATER => -ERR syntax error
         SHUTDOWN ABORT => -ERR No shutdown in progress.",
    );
    assert!(!server.engine.is_shutting_down);
    for command in ["SHUTDOWN", "SHUTDOWN NOSAVE NOW", "SHUTDOWN SAVE FORCE"] {
        let mut server = Server::new();
        assert_eq!(server.run(command), "");
        assert!(server.engine.is_shutting_down, "{command}");
    }
}

#[test]
fn no_module_is_loaded() {
    check("MODULE LIST => *0");
}
