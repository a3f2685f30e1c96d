//! Starting and stopping under an init script or a supervisor.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::support::{Client, Product, Server, Site, Value, eventually, signal};

/// Returns only when no process holds the output open, as a shell's `$(...)` does.
fn daemonize(site: &Site, flags: &[&str]) -> Output {
    site.command(flags).args(["--daemonize", "yes"]).stdout(Stdio::piped()).output().unwrap()
}

fn only_line(output: Output) -> String {
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{error}");
    error
}

#[test]
fn a_daemon_is_ready_when_its_parent_exits_and_outlives_a_hangup() {
    let site = Site::new();
    let output = daemonize(&site, &["--logfile", "log", "--hz", "50"]);
    assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
    let mut client = Client::connect(site.port).unwrap();
    let pid = client.info("process_id").unwrap();
    assert_eq!(fs::read_to_string(site.path("pid")).unwrap(), format!("{pid}\n"));

    assert!(only_line(daemonize(&site, &[])).contains("Address already in use"));
    assert_eq!(fs::read_to_string(site.path("pid")).unwrap(), format!("{pid}\n"));

    signal("-HUP", &pid);
    assert_eq!(client.run("PING"), Value::simple("PONG"));
    signal("-TERM", &pid);
    eventually("the pid file is gone", || !site.path("pid").exists());
    let log = fs::read_to_string(site.path("log")).unwrap();
    assert!(log.contains(" * These settings have no effect in Ochre: hz\n"), "{log}");
}

#[test]
fn a_daemon_that_cannot_start_says_why_in_one_line() {
    let (site, taken) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    let cases: [(&[&str], &str); 4] = [
        (&["--port", &port, "--logfile", "log"], "Address already in use"),
        (&["--logfile", "absent/log"], "cannot open logfile"),
        (&["--dir", "absent"], "No such file or directory"),
        (&["--rename-command", "FLUSHAL", ""], "command line: rename-command: no command has"),
    ];
    for (flags, cause) in cases {
        let line = only_line(daemonize(&site, flags));
        assert!(line.starts_with("ochre-server: ") && line.contains(cause), "{line}");
        assert!(!site.path("pid").exists());
    }
    assert!(fs::read_to_string(site.path("log")).unwrap().contains("Address already in use"));
}

#[test]
fn a_daemon_that_cannot_load_or_keep_data_says_why_in_one_line() {
    let site = Site::new();
    fs::write(site.path("dump.rdb"), "REDIS0011\0\x06wallet\x05cut").unwrap();
    assert!(only_line(daemonize(&site, &[])).contains("wallet"));
    let line = only_line(daemonize(&site, &["--hide-user-data-from-log", "yes"]));
    assert!(line.contains("dump.rdb") && !line.contains("wallet"), "{line}");
    // Not even root can write there.
    #[cfg(target_os = "linux")]
    for keeping in [["--save", "60 1"], ["--appendonly", "yes"]] {
        let flags = [&["--dir", "/proc/self", "--appendonly", "no"], &keeping[..]].concat();
        assert!(only_line(daemonize(&site, &flags)).contains("/proc/"));
    }
}

#[test]
fn writes_under_a_new_name_are_loaded_with_or_without_it() {
    let site = Site::new();
    let renamed = ["--appendonly", "yes", "--rename-command", "INCR", "bump"];
    let runs = [(&renamed[..], "bump n"), (&renamed, "bump n"), (&renamed[..2], "INCR n")];
    for (count, (flags, command)) in (1..).zip(runs) {
        assert!(daemonize(&site, flags).status.success());
        let mut client = Client::connect(site.port).unwrap();
        assert_eq!(client.run(command), Value::Integer(count));
        client.send(&["SHUTDOWN"]);
        eventually("the pid file is gone", || !site.path("pid").exists());
    }
}

#[test]
fn a_pid_file_that_cannot_be_written_is_only_a_warning() {
    assert!(Server::ochre(&["--pidfile", "absent/pid"]).log().contains("# Cannot write pidfile"));
}

fn check_notifications(site: &Site, socket: UnixDatagram, address: &str, mode: &str) {
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let next = || {
        let mut message = [0; 256];
        let len = socket.recv(&mut message).unwrap();
        String::from_utf8(message[..len].into()).unwrap()
    };
    let mut command = site.command(&["--supervised", mode, "--daemonize", "yes"]);
    let (mut child, mut client) = site.spawn(command.env("NOTIFY_SOCKET", address));
    assert_eq!(next(), "STATUS=Loading data");
    assert_eq!(next(), "STATUS=Ready to accept connections\nREADY=1");
    assert_eq!(client.info("process_id"), Some(child.id().to_string()));
    assert_eq!(client.info("process_supervised").as_deref(), Some("systemd"));
    signal("-TERM", child.id());
    assert_eq!(next(), "STATUS=Stopping\nSTOPPING=1");
    assert!(child.wait().unwrap().success());
}

#[test]
fn systemd_hears_of_each_stage_from_the_process_that_it_started() {
    let site = Site::new();
    let path = site.path("notify").display().to_string();
    check_notifications(&site, UnixDatagram::bind(&path).unwrap(), &path, "systemd");
    #[cfg(target_os = "linux")]
    {
        use std::os::linux::net::SocketAddrExt;
        let address = std::os::unix::net::SocketAddr::from_abstract_name(&path).unwrap();
        let socket = UnixDatagram::bind_addr(&address).unwrap();
        check_notifications(&site, socket, &format!("@{path}"), "auto");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_is_told_the_processors_and_the_oom_score() {
    let processors = |task: PathBuf| {
        let status = fs::read_to_string(task.join("status")).unwrap();
        status.split_once("Cpus_allowed_list:\t").unwrap().1.lines().next().unwrap().to_owned()
    };
    let allowed = processors("/proc/self".into());
    let last = allowed.rsplit([',', '-']).next().unwrap();
    let server = Server::ochre(&["--server-cpulist", last]);
    let (process, mut client) = (PathBuf::from(format!("/proc/{}", server.pid())), server.client());
    for task in fs::read_dir(process.join("task")).unwrap() {
        assert_eq!(processors(task.unwrap().path()), last);
    }

    let score = || -> i32 {
        fs::read_to_string(process.join("oom_score_adj")).unwrap().trim().parse().unwrap()
    };
    let inherited = score();
    for (mode, values, expected) in [
        ("relative", "7 0 0", (inherited + 7).min(1000)),
        ("absolute", "2000 0 0", 1000),
        ("no", "5 0 0", inherited),
    ] {
        let reply =
            client.call(&["CONFIG", "SET", "oom-score-adj", mode, "oom-score-adj-values", values]);
        assert_eq!((reply, score()), (Value::simple("OK"), expected));
    }
}

#[test]
fn version_and_help_print_and_exit() {
    let print = |flag| {
        let output = Command::new(Product::Ochre.program("server")).arg(flag).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(print("-v"), format!("ochre-server {}\n", env!("CARGO_PKG_VERSION")));
    assert_eq!(print("-v"), print("--version"));
    let help = print("--help");
    for setting in ochre::config::SETTINGS {
        assert!(help.contains(&format!("  --{}  ", setting.name())), "{}", setting.name());
    }
}
