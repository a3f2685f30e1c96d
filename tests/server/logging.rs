//! The log: rotation, levels, and outputs that fail.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Client, Server, Site, Value, eventually};

fn log(client: &mut Client, message: &str, times: usize) {
    let script = "for _ = 1, ARGV[2] do redis.log(redis.LOG_NOTICE, ARGV[1]) end return 1";
    assert_eq!(client.call(&["EVAL", script, "0", message, &times.to_string()]).integer(), 1);
}

#[test]
fn a_renamed_logfile_is_started_anew_and_follows_the_level() {
    let site = Site::new();
    let (mut child, mut client) = site.spawn(&mut site.command(&["--logfile", "log"]));
    let text = |name| fs::read_to_string(site.path(name)).unwrap_or_default();
    log(&mut client, "before", 1);
    eventually("it is logged", || text("log").ends_with(" * before\n"));
    fs::rename(site.path("log"), site.path("log.1")).unwrap();

    client.run("CONFIG SET loglevel warning");
    log(&mut client, "unheard", 1);
    client.run("CONFIG SET loglevel notice");
    log(&mut client, "after\n1:M forged", 1);
    eventually("it is logged", || text("log").ends_with(" * after\\n1:M forged\n"));
    assert!(text("log").starts_with(&format!("{}:M ", child.id())));
    assert_eq!(text("log").lines().count(), 1);
    client.send(&["SHUTDOWN"]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn each_line_has_the_role_of_its_moment() {
    let primary = Server::ochre(&[]);
    let server = Server::ochre(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
    server.catch_up_with(&primary);
    let assert_logs = |message: &str, role: &str| {
        log(&mut server.client(), message, 1);
        eventually("it is logged", || server.log().contains(message));
        assert!(server.log().lines().any(|line| line.contains(message) && line.contains(role)));
    };
    assert_logs("as started", ":S ");
    server.run("REPLICAOF NO ONE");
    assert_logs("as promoted", ":M ");
    server.follow(primary.port());
    server.catch_up_with(&primary);
    assert_logs("as demoted", ":S ");
    server.run("CONFIG SET log-format logfmt");
    assert_logs("in logfmt", " role=replica ");
}

#[test]
fn a_pipe_that_is_not_read_or_is_closed_does_not_stop_the_server() {
    let site = Site::new();
    let (mut child, mut client) = site.spawn(site.command(&[]).stdout(Stdio::piped()));
    log(&mut client, &"x".repeat(1000), 4000);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("lines of the log could not be written")));
    drop(lines);
    log(&mut client, "to nobody", 10);
    assert_eq!(client.run("PING"), Value::simple("PONG"));
    client.send(&["SHUTDOWN"]);
    assert!(child.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_lines_and_later_says_how_many() {
    let site = Site::new();
    std::os::unix::fs::symlink("/dev/full", site.path("log")).unwrap();
    let (mut child, mut client) = site.spawn(&mut site.command(&["--logfile", "log"]));
    log(&mut client, &"x".repeat(1000), 4000);
    fs::remove_file(site.path("log")).unwrap();
    client.send(&["SHUTDOWN"]);
    assert!(child.wait().unwrap().success());
    assert!(fs::read_to_string(site.path("log")).unwrap().contains("could not be written"));
}
