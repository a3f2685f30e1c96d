use std::fs;

use super::command_line::from_arguments;
use super::*;

const EXAMPLE: &str = include_str!("../../redis.conf.example");

fn start(args: &[&str], stdin: &str) -> Result<Config, String> {
    let args: Vec<_> = args.iter().map(|arg| arg.as_bytes().to_vec()).collect();
    from_arguments(&args, stdin.as_bytes()).map_err(|error| error.to_string())
}

fn read(text: &str) -> Result<Config, String> {
    start(&["-"], text)
}

fn set_then_get(name: &str, value: &str) -> Result<String, String> {
    let (setting, mut config) = (Setting::find(name.as_bytes()).unwrap(), Config::default());
    setting.set(&mut config, value.as_bytes())?;
    Ok(String::from_utf8(setting.get(&config)).unwrap())
}

#[test]
fn the_example_gives_the_defaults() {
    let (example, defaults) = (read(EXAMPLE).unwrap(), Config::default());
    for setting in Setting::all() {
        assert_eq!(setting.get(&example), setting.get(&defaults), "{}", setting.name());
    }
}

#[test]
fn every_setting_accepts_what_it_prints() {
    let mut config = Config::default();
    for setting in Setting::all() {
        let printed = setting.get(&config);
        assert_eq!(setting.set(&mut config, &printed), Ok(()), "{}", setting.name());
    }
    assert_eq!(config, Config::default());
}

#[test]
fn values_are_shown_in_their_plain_form() {
    for (name, value, shown) in [
        ("maxmemory", "2GB", "2147483648"),
        ("maxmemory", "3k", "3000"),
        ("maxmemory", "99999999999999999999999", "18446744073709551615"),
        ("Hash-Max-Ziplist-Value", "1kb", "1024"),
        ("server_cpulist", "9,0-7:3,1-2", "0,1,2,3,6,9"),
        (
            "cluster-etcd",
            "http://a:1/, https://[::1]:2 http://c",
            "http://a:1,https://[::1]:2,http://c",
        ),
        ("cluster-announce-ip", "::1", "::1"),
        ("loglevel", "WARNING", "warning"),
        ("protected-mode", "No", "no"),
        (
            "client-output-buffer-limit",
            "replica 1 2 3 normal 1mb 1k 5",
            "normal 1048576 1000 5 slave 1 2 3 pubsub 33554432 8388608 60",
        ),
    ] {
        assert_eq!(set_then_get(name, value).as_deref(), Ok(shown));
    }
}

#[test]
fn bad_values_are_refused_with_the_reason() {
    for (name, value, reason) in [
        ("port", "65536", "argument must be between 0 and 65535 inclusive"),
        ("timeout", "1s", "argument couldn't be parsed into an integer"),
        ("maxmemory", "1.5gb", "argument must be a memory value"),
        ("proto-max-bulk-len", "1", "argument must be between 1048576 and"),
        ("protected-mode", "1", "argument must be 'yes' or 'no'"),
        ("enable-debug-command", "x", "argument(s) must be one of the following: no, yes, local"),
        ("client-output-buffer-limit", "normal 1", "Wrong number of arguments"),
        ("client-output-buffer-limit", "master 1 1 1", "Invalid client class"),
        ("client-output-buffer-limit", "normal 1 1 -1", "Error in hard, soft or soft_seconds"),
        ("cluster-etcd", "etcd:2379", "each URL must be"),
        ("cluster-etcd", "ftp://etcd", "each URL must be"),
        ("cluster-etcd", "http://:2379", "each URL must be"),
        ("cluster-etcd", "http://etcd:99999", "each URL must be"),
        ("cluster-etcd", "http://etcd/v3", "each URL must be"),
        ("cluster-name", "a/b", "a cluster's name is made of"),
        ("cluster-announce-ip", "a,b", "Hostnames may only contain"),
        ("cluster-announce-hostname", "a_b", "Hostnames may only contain"),
        ("cluster-announce-human-nodename", "a b", "Announced human node name contained"),
        ("server-cpulist", "0-1024", "must list processors"),
        ("server-cpulist", "0-3:0", "must list processors"),
        ("oom-score-adj-values", "0 1", "wrong number of arguments"),
        ("oom-score-adj-values", "0 1 2001", "between -2000 and 2000"),
        ("dir", "Cargo.toml", "Not a directory"),
        ("save", "60", "Invalid save parameters"),
        ("save", "0 1", "Invalid save parameters"),
        ("dbfilename", "a/b", "dbfilename can't be a path, just a filename"),
        ("shutdown-on-sigint", "save nosave", "can't be used simultaneously"),
        ("maxmemory-policy", "lru", "allkeys-random, allkeys-lrm, noeviction"),
    ] {
        let error = set_then_get(name, value).unwrap_err();
        assert!(error.contains(reason), "{name}: {error}");
    }
}

#[test]
fn files_are_read_however_an_editor_saved_them() {
    let plain = "# it's a comment\n\n  PORT\t7000\nrequirepass \"a #b\\x21\"\nbind ::1 -10.0.0.1";
    let bind = vec!["::1".into(), "-10.0.0.1".into()];
    let expected = Config { port: 7000, requirepass: b"a #b!".into(), bind, ..Config::default() };
    for ending in ["\n", "\r\n", "\r"] {
        for mark in ["", "\u{feff}"] {
            assert_eq!(
                read(&(mark.to_owned() + &plain.replace('\n', ending))),
                Ok(expected.clone())
            );
        }
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("prot 1", "unknown setting 'prot'; did you mean 'port'?"),
        ("max_memory 1", "unknown setting 'max_memory'; did you mean 'maxmemory'?"),
        ("slowlog-slower-than 1", "unknown setting; the nearest name is 'slowlog-log-slower-than'"),
        ("port=1", "unknown setting; put a plain space between 'port' and its value"),
        ("port\u{a0}1", "unknown setting; put a plain space between 'port' and its value"),
        ("LoadModule x", "loadmodule: Ochre loads no modules; Bloom filters are built in"),
        ("slaveof db x", "slaveof \"db x\": Invalid master port"),
        ("cluster-databases 2", "cluster-databases \"2\": A node of a cluster has one database"),
        (
            "cluster-etcd http://me:secret@etcd",
            "cluster-etcd: a URL may hold no login; use cluster-etcd-user and cluster-etcd-password",
        ),
        ("rename-command KEYS", "'rename-command' takes a command, then its new name or \"\""),
        ("port", "'port' needs a value"),
        ("requirepass two words", "'requirepass' takes one value, but has 2"),
        ("requirepass \"open", "unbalanced quotes"),
        ("bind ::1 # home", "a comment needs a line of its own"),
        ("maxmemory lots", "maxmemory \"lots\": argument must be a memory value"),
        ("dir /no/such", "dir \"/no/such\": No such file or directory"),
        ("include /no/such.conf", "cannot read /no/such.conf: No such file or directory"),
    ] {
        assert_eq!(
            read(&format!("port 1\r\n\r\n{line}")),
            Err(format!("standard input, line 3: {cause}"))
        );
    }
    assert!(read("#\0 \0").unwrap_err().contains("UTF-16"));
}

#[test]
fn errors_never_show_a_password() {
    for line in [
        "requirepas hunter2",
        "requirepass=hunter2",
        "requirepasshunter2",
        "hunter2",
        "masterauth a hunter2",
        "requirepass 'hunter2",
        "save 1 1 requirepass hunter2",
    ] {
        assert!(!read(line).unwrap_err().contains("hunter2"), "{line}");
    }
    for args in
        [["--port", "--requirepass=hunter2"], ["--requirepass 'hunter2", "x"], ["-", "hunter2"]]
    {
        assert!(!start(&args, "").unwrap_err().contains("hunter2"), "{args:?}");
    }
}

#[test]
fn no_name_is_in_two_classes() {
    let mut names: Vec<_> = Setting::all().flat_map(|setting| setting.names).collect();
    names.sort();
    assert_eq!(
        names.windows(2).find(|pair| pair[0] == pair[1]),
        None,
        "delete its row in inert.rs"
    );
}

#[test]
fn what_cannot_be_given_is_accepted_when_turned_off() {
    let text = "replicaof NO ONE\nimport-mode No\nmin-slaves-to-write 0\nhz 1\nhz 10";
    assert_eq!(read(text), Ok(Config::default()));
}

#[test]
fn includes_apply_in_place_and_cannot_loop() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(directory.path().join(name), text).unwrap();
    write("2.conf", "port 2");
    write("1.conf", "port 1\ntimeout 1\ndatabases 1");
    write(".hidden.conf", "nonsense");
    write("loop", "include loop");
    fs::create_dir(directory.path().join("sub")).unwrap();
    write("sub/3.conf", "maxclients 3");
    let enter = format!("dir '{}'\n", directory.path().display());

    let config = read(&format!(
        "{enter}timeout 9\ninclude *.conf\ninclude no/*.conf\ninclude s*/?.conf\ndatabases 9"
    ))
    .unwrap();
    assert_eq!((config.port, config.timeout, config.maxclients, config.databases), (2, 1, 3, 9));
    assert!(read(&format!("{enter}include loop")).unwrap_err().ends_with("/loop includes itself"));
}

#[test]
fn options_override_standard_input_which_overrides_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "port 1\ntimeout 1\ndatabases 1\ndir /no/such").unwrap();
    let config =
        start(&[file.path().to_str().unwrap(), "--port", "3", "-"], "port 2\ntimeout 2\ndir /")
            .unwrap();
    assert_eq!((config.port, config.timeout, config.databases), (3, 2, 1));
    assert_eq!(config.file.as_deref(), Some(file.path()));
}

#[test]
fn the_log_is_on_unless_a_line_or_an_empty_save_says_otherwise() {
    for (text, is_on) in [
        ("", true),
        ("save 60 1", true),
        ("save ''", false),
        ("save ''\nsave 60 1", true),
        ("appendonly no", false),
        ("appendonly yes\nsave ''", true),
    ] {
        let config = read(text).unwrap();
        assert_eq!((config.appendonly, config.has_appendonly_line), (is_on, text.contains("only")));
    }
    assert_eq!(read("save 60 1\nsave 10 5").unwrap().save.len(), 2);
}

#[test]
fn options_take_every_form_that_redis_server_does() {
    let bind = vec!["::1".into(), "-::2".into()];
    let expected =
        Config { port: 7, requirepass: b"--a b".into(), bind, ..read("save ''").unwrap() };
    let forms: [&[&str]; 3] = [
        &["--port", "7", "--requirepass", "--a b", "--save", "", "--bind", "::1", "-::2"],
        &["--save", "--port 7", "--requirepass '--a b'", "--bind", "::1 -::2", "--save"],
        &["--port=7", "--requirepass=--a b", "--save=", "--bind ::1", "-::2"],
    ];
    for form in forms {
        let args = ["ochre-server"].iter().chain(form).map(Into::into);
        assert_eq!(from_command_line(args), Ok(expected.clone()), "{form:?}");
    }
}

#[test]
fn bad_command_lines_are_explained() {
    for (args, message) in [
        (
            ["-p", "1"],
            "command line: expected --name value; only the first argument may be a file, and quotes must close",
        ),
        (["--save", "--port"], "command line: 'port' needs a value"),
        (["/no/such.conf", "-"], "cannot read /no/such.conf: No such file or directory"),
    ] {
        assert_eq!(start(&args, ""), Err(message.into()));
    }
}

#[test]
fn a_node_of_a_cluster_has_etcd_one_database_and_no_primary_of_its_own() {
    assert!(read("cluster-enabled yes").unwrap_err().contains("set cluster-etcd to"));
    let node = "cluster-enabled yes\ncluster-etcd http://etcd:2379\ndatabases 4\n";
    assert!(read(&format!("{node}rename-command Cluster c")).unwrap_err().contains("by that name"));
    assert_eq!(read(node).unwrap().databases, 1);
    assert_eq!(
        read(&format!("{node}replicaof db 1")).unwrap_err(),
        "cluster-enabled: replicaof directive not allowed in cluster mode"
    );
}
