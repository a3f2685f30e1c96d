//! Logging in, being refused, and losing rights while they are in use.

use ochre::engine::{ClientKey, Endpoints, Mode};

use super::server_with;
use crate::harness::{START, Server};

const WRONG: &str = "-WRONGPASS invalid username-password pair or user is disabled.";
const NO_KEY: &str = "-NOPERM No permissions to access a key";

fn is_killed(server: &Server, client: ClientKey) -> bool {
    server.engine.clients[client].mode.contains(Mode::KILLED)
}

#[test]
fn any_password_of_an_enabled_user_logs_in() {
    Server::new().check(&format!(
        "ACL SETUSER u >a >b +acl +client => +OK
         AUTH u a => {WRONG}
         ACL SETUSER u on => +OK
         AUTH u c => {WRONG}
         AUTH U a => {WRONG}
         ACL WHOAMI => $7 default
         AUTH u b => +OK
         AUTH u c => {WRONG}
         ACL SETUSER u off => +OK
         ACL WHOAMI => $1 u
         PING => -NOPERM User u has no permissions to run the 'ping' command
         RESET => +RESET
         PING => +PONG"
    ));
}

#[test]
fn the_default_user_decides_what_a_new_connection_may_do() {
    let mut server = Server::new();
    let remote = Endpoints::ip(([192, 0, 2, 1], 1).into(), ([192, 0, 2, 2], 2).into(), 9);
    assert!(server.engine.connect(remote.clone()).is_err());
    for (rules, reply) in [
        (">a", "-NOAUTH Authentication required."),
        ("nopass off", "-NOAUTH Authentication required."),
        ("on -ping", "-NOPERM User default has no permissions to run the 'ping' command"),
        ("+ping", "+PONG"),
    ] {
        assert_eq!(server.run(&format!("ACL SETUSER default {rules}")), "+OK");
        let client = server.connect();
        assert_eq!(server.run_as(client, "PING"), reply, "{rules}");
        assert_eq!(server.engine.connect(remote.clone()).is_ok(), rules == ">a", "{rules}");
    }
    server.check(&format!(
        "ACL SETUSER default >a => +OK
         CONFIG SET timeout 9 => +OK
         AUTH a => +OK
         CONFIG SET requirepass b => +OK
         AUTH a => {WRONG}
         AUTH default b => +OK"
    ));
}

#[test]
fn a_user_with_every_right_takes_the_shortest_path() {
    let (mut server, admin) = server_with("~* &* +@all -@search");
    let mode = |server: &Server| server.engine.clients[server.client].mode;
    assert_eq!(mode(&server), Mode::empty());
    server.run_as(admin, "ACL SETUSER u -get");
    assert_eq!(mode(&server), Mode::RESTRICTED);
    server.run_as(admin, "ACL SETUSER u +get");
    assert_eq!(mode(&server), Mode::empty());
}

#[test]
fn a_user_can_be_checked_without_a_connection() {
    let mut server = Server::new();
    server.run("ACL SETUSER u on >secret %W~w* %R~r* (~s)");
    assert!(server.engine.acl.authenticate(b"u", b"wrong").is_none());
    let user = server.engine.acl.authenticate(b"u", b"secret").unwrap();
    assert_eq!([b"r", b"s", b"w"].map(|key| user.may_read(key)), [true, true, false]);
}

#[test]
fn exec_checks_each_command_again() {
    let (mut server, admin) = server_with("+@all ~* &*");
    for command in ["MULTI", "GET a", "GET b", "PING", "PUBLISH c 1"] {
        server.run(command);
    }
    server.run_as(admin, "ACL SETUSER u resetkeys ~a -ping resetchannels");
    let changed = "-NOPERM ACLs rules changed between the moment the transaction was accumulated \
        and the EXEC call. This command is no longer allowed for the following reason: no permission to";
    assert_eq!(
        server.run("EXEC"),
        format!(
            "*4 $-1 {changed} touch the specified keys {changed} execute the command or subcommand \
             {changed} access one of the channels used as arguments"
        )
    );
}

#[test]
fn a_command_that_waited_is_checked_again() {
    let (mut server, admin) = server_with("+@all ~a");
    assert_eq!(server.run("BLPOP a 0"), "");
    server.run_as(admin, "ACL SETUSER u resetkeys ~b");
    server.run_as(admin, "RPUSH a 1");
    assert_eq!(server.output(server.client), NO_KEY);
    assert_eq!(server.run_as(admin, "LLEN a"), ":1");

    server.run_as(admin, "CLIENT PAUSE 100 WRITE");
    assert_eq!(server.run("SET b 1"), "");
    server.run_as(admin, "ACL SETUSER u resetkeys");
    server.wait(200);
    assert_eq!(server.output(server.client), NO_KEY);
}

#[test]
fn scripts_and_functions_have_their_callers_rights() {
    let (mut server, _) = server_with("+@all -set ~a");
    server.check(
        r#"EVAL "return 1" 1 b => -NOPERM No permissions to access a key
         EVAL "return redis.pcall('GET', 'b')" 0 => -ERR ACL failure in script: No permissions to access a key
         EVAL "local may = redis.acl_check_cmd return {may('GET', 'a'), may('GET', 'b'), may('SET', 'a', 1)}" 0 => *3 :1 $-1 $-1"#,
    );
    server.run(r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return redis.pcall('SET', 'a', 1) end)""##);
    server.check("FCALL f 0 => -ERR ACL failure in script: User u has no permissions to run the 'set' command");
}

#[test]
fn sort_follows_patterns_only_for_a_reader_of_every_key() {
    let (mut server, admin) = server_with("+@all ~a* (+get ~*)");
    server.check(
        "SORT a BY nosort => *0
         SORT a BY a* => -ERR BY option of SORT denied due to insufficient ACL permissions.
         SORT_RO a GET a* => -ERR GET option of SORT denied due to insufficient ACL permissions.",
    );
    server.run_as(admin, "ACL SETUSER u %R~*");
    server.check("SORT a BY b* GET c* STORE a1 => :0");
}

#[test]
fn a_repeated_keyword_hides_no_key() {
    let (mut server, _) = server_with("+@all ~a ~S*");
    for command in [
        "GEORADIUS a 0 0 1 km STORE a STORE secret",
        "GEORADIUSBYMEMBER a m 1 km STOREDIST a STOREDIST secret",
        "SORT a STORE a STORE secret",
        "XREADGROUP NOACK NOACK GROUP g STREAMS STREAMS secret >",
    ] {
        assert_eq!(server.run(command), NO_KEY, "{command}");
    }
    server.check("GEORADIUS a 0 0 1 km STOREDIST STORE COUNT 1 => :0");
}

#[test]
fn a_subscriber_that_loses_a_channel_is_closed() {
    for command in ["SUBSCRIBE a1", "SSUBSCRIBE a1", "PSUBSCRIBE a*"] {
        let (mut server, admin) = server_with("+@all &a* &b");
        server.check("PSUBSCRIBE a1* => -NOPERM No permissions to access a channel");
        assert!(server.run(command).ends_with(":1"));
        server.run_as(admin, "ACL SETUSER u resetchannels (&a*)");
        assert!(!is_killed(&server, server.client), "{command}");
        server.run_as(admin, "ACL SETUSER u clearselectors &b");
        assert!(is_killed(&server, server.client), "{command}");
    }
}

#[test]
fn clients_are_closed_with_their_user() {
    for command in ["ACL DELUSER u", "CLIENT KILL USER u"] {
        let (mut server, admin) = server_with("+@all");
        assert!(server.run("CLIENT INFO").contains(" user=u "));
        assert_eq!(server.run_as(admin, command), ":1");
        assert!(is_killed(&server, server.client) && !is_killed(&server, admin));
    }
    let (mut server, _) = server_with("+@all ~*");
    for command in ["MULTI", "ACL DELUSER u", "SET a 1"] {
        server.run(command);
    }
    assert!(server.run("EXEC").starts_with("*2 :1 -NOPERM"));
    assert!(server.engine.clients[server.client].mode.contains(Mode::CLOSING));
}

#[test]
fn refusals_are_logged_and_like_ones_joined() {
    let (mut server, admin) = server_with("+@all -set");
    for command in ["GET a", "SET a 1", "AUTH v secret", "MULTI", "PUBLISH c 1", "DISCARD"] {
        server.run(command);
    }
    server.skip(1500);
    server.run("GET a");
    server.skip(500);
    let newest = server.run_as(admin, "ACL LOG 1");
    let (start, end) = newest.split_once(" $11 client-info ").unwrap();
    assert_eq!(
        start,
        "*1 *20 $5 count :2 $6 reason $3 key $7 context $8 toplevel $6 object $1 a $8 username $1 u \
         $11 age-seconds $3 0.5"
    );
    let times =
        format!("$17 timestamp-created :{START} $22 timestamp-last-updated :{}", START + 1500);
    assert!(end.contains(" cmd=get user=u ") && end.ends_with(&format!("entry-id :0 {times}")));
    let all = server.run_as(admin, "ACL LOG");
    assert!(all.starts_with("*4 ") && !all.contains("secret"));
    assert!(all.contains("$4 auth $7 context $8 toplevel $6 object $4 AUTH $8 username $1 v"));
    assert!(all.contains("$7 channel $7 context $5 multi $6 object $1 c"));
    let info = server.run_as(admin, "INFO stats");
    for count in ["auth:1", "cmd:1", "key:2", "channel:1"] {
        assert!(info.contains(&format!("acl_access_denied_{count}")), "{count}");
    }

    server.run_as(admin, "CONFIG SET acllog-max-len 1");
    server.run(&format!("GET {}", "k".repeat(100_000)));
    let all = server.run_as(admin, "ACL LOG");
    assert!(all.starts_with("*1 ") && all.contains("object $4096 k"));
    server.check("ACL LOG RESET => +OK\n ACL LOG => *0");
}

#[test]
fn no_password_reaches_a_monitor_or_the_slow_log() {
    let mut server = Server::new();
    let monitor = server.connect();
    server.run_as(monitor, "MONITOR");
    server.run("CONFIG SET slowlog-log-slower-than 0");
    for command in [
        "ACL SETUSER u on >hunter2 ~* &* +@all",
        "ACL SETUSER u <hunter2 what",
        "ACL DRYRUN u AUTH hunter2",
        "AUTH u hunter2",
        "AUTH hunter2 u extra",
        "HELLO 2 AUTH u hunter2 SETNAME auth",
        "HELLO 9 AUTH u hunter2",
        "CONFIG SET requirepass hunter2",
        "CONFIG SET masterauth hunter2 tls-key-file-pass hunter2",
    ] {
        for wrapped in [command, "MULTI", command, "EXEC"] {
            server.run(wrapped);
        }
    }
    for shown in [server.output(monitor), server.run("SLOWLOG GET -1")] {
        assert!(shown.contains("(redacted)") && !shown.contains("hunter2"), "{shown}");
    }
    assert!(!server.run("ACL LOG").contains("hunter2"));
}
