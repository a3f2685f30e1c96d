//! Defining users and reading them back.

use crate::harness::{Server, check};

const SHA256_OF_X: &str = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881";

/// What ACL LIST shows of a new user with these rules, or the error.
fn listed(rules: &str) -> String {
    let mut server = Server::new();
    match server.run(&format!("ACL SETUSER u {rules}")).as_str() {
        "+OK" => server.run("ACL LIST").split_once("user u ").unwrap().1.to_owned(),
        error => error.to_owned(),
    }
}

#[test]
fn rules_are_shown_in_their_plain_form() {
    for (rules, shown) in [
        ("", "resetchannels -@all"),
        ("ALLKEYS AllChannels allcommands", "~* &* +@all"),
        ("%R~a %w~a %r~B %W~c &x &x", "~a %R~B %W~c resetchannels &x -@all"),
        ("~a resetkeys ~b &* resetchannels", "~b resetchannels -@all"),
        ("+GET +@Hash -get +config|GET", "resetchannels -@all +@hash -get +config|get"),
        ("+config|get +select|0 -config +select", "resetchannels -@all -config +select"),
        ("+get +@all -set", "resetchannels +@all -set"),
        (
            "(+get ~a) '(&* +publish)'",
            "resetchannels -@all (~a resetchannels -@all +get) (&* -@all +publish)",
        ),
        ("(+get) clearselectors ''", "resetchannels -@all"),
        ("on >x ~a +get (+set) skip-sanitize-payload reset", "resetchannels -@all"),
        (">x >y <y >x", &format!("#{SHA256_OF_X} resetchannels -@all")),
        (&format!(">x !{SHA256_OF_X}"), "resetchannels -@all"),
    ] {
        assert_eq!(listed(rules), format!("off sanitize-payload {shown}"), "{rules}");
    }
    assert_eq!(listed(">x on nopass"), "on nopass sanitize-payload resetchannels -@all");
}

#[test]
fn names_that_only_other_servers_have_are_kept_and_typos_are_refused() {
    let rules = "+@all -failover +@search -cluster|reset -module|load +json.get -ft._list";
    assert_eq!(
        listed(&format!("alldbs {rules}")),
        format!("off sanitize-payload resetchannels {rules}")
    );
    for typo in
        ["-failovr", "+@serch", "-cluster|rest", "+cluster|rest", "+config|gt", "-bf.ad", "+"]
    {
        assert!(listed(typo).ends_with("Unknown command or category name in ACL"), "{typo}");
    }
    // Ignoring a limit would widen what the user can reach.
    assert!(listed("db=1").ends_with("Syntax error"));
}

#[test]
fn a_refused_rule_changes_nothing() {
    for (rules, cause) in [
        ("what", "Syntax error"),
        ("%~a", "Syntax error"),
        ("%RR~a", "Syntax error"),
        ("'~a b'", "Syntax error"),
        ("+get|", "Syntax error"),
        ("\"+get|a\\nuser\"", "Syntax error"),
        ("(on)", "Syntax error"),
        ("(~a ((~b))", "Syntax error"),
        ("-get|a", "Unknown command or category"),
        ("+config|get|a", "Allowing first-arg of a subcommand is not supported"),
        ("~* ~a", "Try 'resetkeys'"),
        ("&* &a", "Try 'resetchannels'"),
        ("<x", "does not exist"),
        ("#ABC", "must be exactly 64 characters"),
        ("(+get ~a", "Unmatched parenthesis in acl selector starting at '(+get'."),
    ] {
        assert!(listed(rules).contains(cause), "{rules}: {}", listed(rules));
    }
    check(
        "ACL SETUSER default off what => -ERR Error in ACL SETUSER modifier 'what': Syntax error
         ACL SETUSER 'a b' => -ERR Usernames can't contain spaces or null characters
         ACL LIST => *1 $51 user default on nopass sanitize-payload ~* &* +@all",
    );
}

#[test]
fn users_are_described_counted_and_deleted() {
    check(
        "ACL SETUSER u on ~a (&b +get) => +OK
         ACL GETUSER u => *12 $5 flags *2 $2 on $16 sanitize-payload $9 passwords *0 $8 commands $5 -@all $4 keys $2 ~a $8 channels $0  $9 selectors *1 *6 $8 commands $10 -@all +get $4 keys $0  $8 channels $2 &b
         ACL GETUSER nobody => $-1
         ACL USERS => *2 $7 default $1 u
         ACL WHOAMI => $7 default
         ACL DELUSER u default => -ERR The 'default' user cannot be removed
         ACL DELUSER u u nobody => :1
         CONFIG SET acl-pubsub-default allchannels => +OK
         ACL SETUSER u on +publish => +OK
         ACL DRYRUN u PUBLISH a b => +OK",
    );
}

#[test]
fn categories_are_listed() {
    assert!(Server::new().run("ACL CAT").contains("$8 keyspace $4 read"));
    check(
        "ACL CAT Transaction => *5 $7 discard $4 exec $5 multi $7 unwatch $5 watch
         ACL CAT search => *0
         ACL CAT all => -ERR Unknown category 'all'
         ACL CAT a b => -ERR unknown subcommand or wrong number of arguments for 'CAT'. Try ACL HELP.",
    );
}

#[test]
fn passwords_are_not_made_from_the_engines_seed() {
    let [first, second] = [(); 2].map(|()| Server::new().run("ACL GENPASS"));
    assert_ne!(first, second);
    assert!(first.strip_prefix("$64 ").unwrap().bytes().all(|byte| byte.is_ascii_hexdigit()));
    assert!(Server::new().run("ACL GENPASS 5").starts_with("$2 "));
    for bits in ["0", "-1", "4097"] {
        assert!(Server::new().run(&format!("ACL GENPASS {bits}")).ends_with("up to 4096"));
    }
}

#[test]
fn a_dry_run_names_what_is_missing() {
    check(
        "ACL SETUSER u +get +set +publish +select|0 %R~r* %W~w* &c (+copy ~a ~b) (+copy ~c) => +OK
         ACL DRYRUN u GET r => +OK
         ACL DRYRUN u GET w => $47 User u has no permissions to access the 'w' key
         ACL DRYRUN u SET w 1 => +OK
         ACL DRYRUN u SET w 1 GET => $47 User u has no permissions to access the 'w' key
         ACL DRYRUN u DEL w => $50 User u has no permissions to run the 'del' command
         ACL DRYRUN u PUBLISH d 1 => $51 User u has no permissions to access the 'd' channel
         ACL DRYRUN u SELECT 0 => +OK
         ACL DRYRUN u SELECT 1 => $53 User u has no permissions to run the 'select' command
         ACL DRYRUN u COPY a b => +OK
         ACL DRYRUN u COPY a c => $47 User u has no permissions to access the 'c' key
         ACL SETUSER u +bitfield => +OK
         ACL DRYRUN u BITFIELD r OVERFLOW SAT GET u8 0 => +OK
         ACL DRYRUN u BITFIELD r GET u8 0 SET u8 0 1 => $47 User u has no permissions to access the 'r' key
         ACL DRYRUN u BITFIELD r GET u8 => $47 User u has no permissions to access the 'r' key
         ACL DRYRUN u GET => -ERR wrong number of arguments for 'get' command
         ACL DRYRUN u NOPE => -ERR Command 'NOPE' not found
         ACL DRYRUN v GET r => -ERR User 'v' not found
         ACL LOG => *0",
    );
}
