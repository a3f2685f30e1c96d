//! MIGRATE's connections.

use std::net::TcpListener;

use crate::support::{Server, Value};

#[test]
fn a_connection_is_authenticated_kept_and_replaced_once_closed() {
    let (source, target) = (Server::ochre(&[]), Server::ochre(&["--requirepass", "secret"]));
    let (mut from, mut to, ok) = (source.client(), target.client(), Value::simple("OK"));
    from.run("MSET a 1 b 2");
    to.run("AUTH secret");
    let mut migrate = |rest: &str| from.run(&format!("MIGRATE 127.0.0.1 {} {rest}", target.port()));
    for (rest, error) in [
        ("a 0 60000", "NOAUTH"),
        ("a 0 60000 AUTH wrong", "WRONGPASS"),
        ("a 99 60000 AUTH secret", "ERR DB index"),
    ] {
        let Value::Error(found) = migrate(rest) else { panic!("{rest} was accepted") };
        assert!(
            found
                .starts_with(format!("ERR Target instance replied with error: {error}").as_bytes())
        );
    }
    assert_eq!(to.run("DBSIZE"), Value::Integer(0));
    assert_eq!(migrate("a 0 60000 AUTH2 default secret"), ok);
    assert_eq!(to.run("CLIENT KILL TYPE normal"), Value::Integer(1));
    assert_eq!(migrate("b 0 60000 AUTH secret"), ok);
    assert_eq!(to.run("EXISTS a b"), Value::Integer(2));
    assert_eq!(from.info("migrate_cached_sockets").as_deref(), Some("1"));
}

#[test]
fn a_silent_target_times_out_and_the_key_stays() {
    let (source, silent) = (Server::ochre(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut client, port) = (source.client(), silent.local_addr().unwrap().port());
    client.run("SET a 1");
    let reply = client.run(&format!("MIGRATE 127.0.0.1 {port} a 0 200"));
    assert_eq!(reply, Value::error("IOERR error or timeout reading to target instance"));
    assert_eq!(client.run("GET a"), Value::bulk("1"));
    assert_eq!(client.info("migrate_cached_sockets").as_deref(), Some("0"));
}
