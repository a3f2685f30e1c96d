//! Unix sockets, several addresses, changing them at run time, and the limit on open files.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Client, Product, Server, Value, exchange, free_port};

#[test]
fn a_unix_socket_replaces_a_stale_one_counts_as_local_and_is_removed() {
    let folder = TempDir::new().unwrap();
    let path = &format!("{}/ochre.sock", folder.path().display());
    drop(UnixListener::bind(path).unwrap());
    let mut server = Server::ochre(&[
        "--unixsocket",
        path,
        "--unixsocketperm",
        "640",
        "--enable-protected-configs",
        "local",
    ]);
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(server.client().info("listener1").unwrap(), format!("name=unix,bind={path}"));

    let mut stream = UnixStream::connect(path).unwrap();
    let mut monitor = server.client();
    monitor.run("MONITOR");
    let info = exchange(&mut stream, "CLIENT INFO").unwrap();
    assert!(info.text().contains(&format!(" addr={path}:0 laddr={path}:0 ")), "{info:?}");
    assert!(info.text().contains(" flags=U "));
    assert!(monitor.read().value.text().contains(&format!("[0 unix:{path}]")));
    assert_eq!(exchange(&mut stream, "CONFIG SET dir .").unwrap(), Value::simple("OK"));

    assert!(exchange(&mut stream, "SHUTDOWN NOSAVE").is_err());
    assert!(server.wait_for_exit().success());
    assert!(!fs::exists(path).unwrap());
}

#[test]
fn a_unix_socket_gets_the_group_that_is_named() {
    let output_of = |script: &str| {
        let output = Command::new("sh").args(["-c", script]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    // Only root may give a file to a group that it is not in.
    let [name, number] = ["n", ""].map(|form| {
        let groups = format!("if [ $(id -u) = 0 ]; then id -g{form} daemon; else id -G{form}; fi");
        output_of(&groups).rsplit(' ').next().unwrap().to_owned()
    });
    let folder = TempDir::new().unwrap();
    let path = &format!("{}/ochre.sock", folder.path().display());
    let _server = Server::ochre(&["--unixsocket", path, "--unixsocketgroup", &name]);
    assert_eq!(fs::metadata(path).unwrap().gid().to_string(), number);

    let mut refused =
        Server::spawn(Product::Ochre, &["--unixsocket", "s", "--unixsocketgroup", "no such"]);
    assert!(!refused.wait_for_exit().success());
    assert!(refused.log().contains("unixsocketgroup names no group"), "{}", refused.log());
}

#[test]
fn a_live_socket_or_another_file_is_never_replaced() {
    let folder = TempDir::new().unwrap();
    let _live = UnixListener::bind(folder.path().join("live")).unwrap();
    fs::write(folder.path().join("file"), "kept").unwrap();
    for (name, cause) in [("live", "another program is listening"), ("file", "not a socket")] {
        let mut command = Command::new(Product::Ochre.program("server"));
        command.current_dir(&folder).args(["--port", "0", "--unixsocket", name]);
        let output = command.output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
    assert!(UnixStream::connect(folder.path().join("live")).is_ok());
    assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"kept");
}

#[test]
fn the_port_changes_at_run_time_or_stays_as_it_was() {
    let server = Server::ochre(&[]);
    let mut client = server.client();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(
        client.run(&format!("CONFIG SET timeout 99 port {}", taken.local_addr().unwrap().port())),
        Value::error(
            "ERR CONFIG SET failed (possibly related to argument 'port') - Unable to listen on \
             this port. Check server logs."
        )
    );
    assert_eq!(server.client().run("CONFIG GET timeout").items()[1], Value::bulk("0"));

    let port = free_port();
    assert_eq!(client.run(&format!("CONFIG SET port {port}")), Value::simple("OK"));
    let listener = Client::connect(port).unwrap().info("listener0").unwrap();
    assert_eq!(listener, format!("name=tcp,bind=127.0.0.1,port={port}"));
    assert!(TcpListener::bind(("127.0.0.1", server.port())).is_ok(), "the old port is free");
}

#[test]
fn several_addresses_of_both_families_are_bound_at_run_time() {
    let server = Server::ochre(&[]);
    let mut client = server.client();
    let mut bind = |addresses| client.call(&["CONFIG", "SET", "bind", addresses]);
    assert_eq!(bind("127.0.0.1 -::1"), Value::simple("OK"));
    // Where the machine has no IPv6, the optional address must have been skipped.
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    let info = TcpStream::connect(("::1", server.port()))
        .and_then(|mut stream| exchange(&mut stream, "CLIENT INFO"));
    assert_eq!(info.is_ok_and(|info| info.text().contains(" addr=[::1]:")), has_ipv6);

    // A link-local address with no interface cannot be bound on any machine.
    assert!(bind("fe80::1").text().ends_with("'bind') - Failed to bind to specified addresses."));
    assert_eq!(server.client().run("CONFIG GET bind").items()[1], Value::bulk("127.0.0.1 -::1"));
}

#[cfg(target_os = "linux")]
mod descriptors {
    use std::process::Stdio;
    use std::time::Duration;

    use super::*;

    #[test]
    fn maxclients_is_lowered_to_leave_some_for_files() {
        let folder = TempDir::new().unwrap();
        let child = Command::new("sh")
            .args(["-c", "ulimit -n 40; exec \"$0\" --port 0 --unixsocket s"])
            .arg(Product::Ochre.program("server"))
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(5));
            UnixStream::connect(folder.path().join("s")).ok()
        };
        let mut streams = Vec::from_iter((0..10_000).filter_map(connect).take(8));
        let refusal =
            Value::read(&mut std::io::BufReader::new(connect(0).unwrap()), &mut Vec::new());
        let raise = exchange(&mut streams[7], "CONFIG SET maxclients 9");
        _ = exchange(&mut streams[0], "SHUTDOWN NOSAVE");
        let log = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(log.contains("Lowered maxclients from 10000 to 8"), "{log}");
        assert_eq!(refusal.unwrap(), Value::error("ERR max number of clients reached"));
        assert!(raise.unwrap().text().ends_with("number of clients, try with 8"));
    }

    #[test]
    fn running_out_is_survived_without_spinning() {
        let server = Server::ochre(&[]);
        let mut admin = server.client();
        rlimit::prlimit(server.pid() as i32, rlimit::Resource::NOFILE, Some((30, 30)), None)
            .unwrap();
        let mut clients = Vec::from_iter((0..40).map(|_| server.client()));
        let mut seconds_used = || -> f64 {
            let figure = |name| admin.info(name).unwrap().parse::<f64>().unwrap();
            ["used_cpu_sys", "used_cpu_user"].map(figure).iter().sum()
        };
        let before = seconds_used();
        std::thread::sleep(Duration::from_millis(600));
        assert!(seconds_used() - before < 0.15);

        let mut last = clients.pop().unwrap();
        drop(clients);
        assert_eq!(last.run("PING"), Value::simple("PONG"));
        assert!(server.log().contains("Cannot accept a connection"));
    }
}
