//! MIGRATE's connections.

use std::net::TcpListener;

use crate::support::{Authority, Product, Server, Value, eventually};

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

#[test]
fn with_tls_cluster_keys_go_by_tls_or_not_at_all() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let [(source, _), (target, port), (_impostor, other_port)] =
        [&authority, &authority, &stranger].map(|issuer| issuer.server(Product::Ochre, &[]));
    let (mut client, ok) = (source.client(), Value::simple("OK"));
    client.run("SET small 1");
    client.run("SETRANGE big 3000000 x");
    assert_eq!(client.run(&format!("MIGRATE 127.0.0.1 {} small 0 60000 COPY", target.port())), ok);
    client.run("CONFIG SET tls-cluster yes rdbcompression no");
    // The plain connection that was kept is not used either.
    for (port, timeout) in [(target.port(), 200), (other_port, 60_000)] {
        let reply = client.run(&format!("MIGRATE 127.0.0.1 {port} big 0 {timeout}"));
        assert_eq!(reply, Value::error("IOERR error or timeout connecting to the client"));
    }
    eventually("the log says why", || source.log().contains("no TLS: invalid peer certificate"));
    for key in ["big", "small"] {
        assert_eq!(client.run(&format!("MIGRATE 127.0.0.1 {port} {key} 0 60000 REPLACE")), ok);
    }
    assert_eq!(client.run("DBSIZE"), Value::Integer(0));
    assert_eq!(target.client().run("STRLEN big"), Value::Integer(3_000_001));
}
