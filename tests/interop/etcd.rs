//! The client of etcd, against a real one.

use std::time::Duration;

use ochre::cluster::etcd::{Error, Etcd, Event, Outcome, Pair, Put, Settings};
use ochre::config::{Config, Setting};

use crate::support::etcd::{self as real, PASSWORD, Security, USER};
use crate::support::{Authority, free_port};

const PATIENCE: Duration = Duration::from_secs(30);

/// The settings that reach `etcd`, with some of them changed.
fn settings(flags: &[String], changes: &[(&str, &str)]) -> Result<Settings, String> {
    let mut config = Config::default();
    let flags = flags.chunks(2).map(|pair| (&pair[0][2..], &pair[1][..]));
    for (name, value) in flags.chain(changes.iter().copied()) {
        Setting::find(name.as_bytes()).unwrap().set(&mut config, value.as_bytes()).unwrap();
    }
    Settings::new(&config).map_err(|error| error.to_string())
}

fn client(etcd: &real::Etcd, changes: &[(&str, &str)]) -> Etcd {
    Etcd::new(settings(&etcd.flags(), changes).unwrap(), PATIENCE)
}

fn put(key: &str, lease: i64) -> Put {
    Put { key: key.into(), value: b"v\xff".into(), lease }
}

fn pair(key: &str, revision: i64, lease: i64) -> Pair {
    Pair { key: key.into(), value: b"v\xff".into(), revision, lease }
}

async fn write(client: &Etcd, puts: Vec<Put>) -> i64 {
    match client.transact(&[], puts).await.unwrap() {
        Outcome::Committed { revision } => revision,
        Outcome::Conflict => panic!("a conflict without a condition"),
    }
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, cause: &str) {
    let error = outcome.err().expect("an error").to_string();
    assert!(error.starts_with("etcd at http") && error.contains(cause), "{error}");
}

/// Waits out an election.
async fn read_soon(client: &Etcd) {
    for _ in 0..600 {
        if client.range("a/").await.is_ok() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("etcd does not answer");
}

#[tokio::test]
#[ignore = "needs the peers: run .ci/install-peers"]
async fn a_transaction_holds_only_at_the_revisions_that_it_expects() {
    let etcd = real::Etcd::start(1);
    let client = client(&etcd, &[]);
    let at = |revision| [("a/1".to_owned(), revision)];
    let puts = || vec![put("a/1", 0), put("a/2", 0), put("a0", 0)];
    let committed = |revision| Outcome::Committed { revision };
    assert_eq!(client.transact(&at(0), puts()).await.unwrap(), committed(2));
    assert_eq!(client.transact(&at(0), puts()).await.unwrap(), Outcome::Conflict);
    assert_eq!(client.transact(&at(1), vec![]).await.unwrap(), Outcome::Conflict);
    assert_eq!(client.transact(&at(2), vec![]).await.unwrap(), committed(2));
    assert_eq!(client.range("a/").await.unwrap(), (vec![pair("a/1", 2, 0), pair("a/2", 2, 0)], 2));

    for number in 0..5 {
        let big = Put { value: vec![7; 1 << 20], ..put(&format!("big/{number}"), 0) };
        write(&client, vec![big]).await;
    }
    assert_eq!(client.range("big/").await.unwrap().0.len(), 5);
}

#[tokio::test]
#[ignore = "needs the peers: run .ci/install-peers"]
async fn a_watch_sees_whole_revisions_and_the_end_of_a_lease() {
    let etcd = real::Etcd::start(1);
    let client = client(&etcd, &[]);
    let lease = client.grant(600).await.unwrap();
    let first = write(&client, vec![put("a/1", lease), put("a/2", 0), put("b", 0)]).await;
    let mut watch = client.watch("a/", first).await.unwrap();
    let puts = [pair("a/1", first, lease), pair("a/2", first, 0)].map(Event::Put);
    assert_eq!(watch.next().await.unwrap(), puts);
    assert!(tokio::time::timeout(Duration::from_millis(20), watch.next()).await.is_err());

    assert!(client.keep_alive(lease).await.unwrap());
    etcd.control(&["lease", "revoke", &format!("{lease:x}")]);
    assert!(!client.keep_alive(lease).await.unwrap());
    assert_fails(client.transact(&[], vec![put("a/3", lease)]).await, "lease not found");
    let deleted = Event::Delete { key: "a/1".into(), revision: first + 1 };
    assert_eq!(watch.next().await.unwrap(), [deleted]);

    etcd.control(&["compact", &(first + 1).to_string()]);
    assert_fails(client.watch("a/", first).await.unwrap().next().await, "compacted");
}

#[tokio::test]
#[ignore = "needs the peers: run .ci/install-peers"]
async fn calls_move_on_from_a_member_that_fails() {
    let mut etcd = real::Etcd::start(3);
    let urls = etcd.urls();
    let absent_first = format!("http://127.0.0.1:{},{}", free_port(), urls.join(","));
    let client = client(&etcd, &[("cluster-etcd", &absent_first)]);
    let revision = write(&client, vec![put("a/1", 0)]).await;
    let mut watch = client.watch("a/", revision + 1).await.unwrap();

    etcd.pause(0);
    client.set_patience(Duration::from_millis(300));
    let (read, granted) = tokio::join!(client.range("a/"), client.grant(5));
    assert_fails(read, &format!("{}: timed out", urls[0]));
    assert_fails(granted, &format!("{}: timed out", urls[0]));
    assert_fails(watch.next().await, &urls[0]);

    // The two failures moved it on by one member, and a change is not sent to a second.
    etcd.pause(1);
    let unsure = client.transact(&[], vec![put("b", 0)]).await;
    assert_fails(unsure, &format!("{}: timed out", urls[1]));
    etcd.kill(1);
    etcd.resume(0);
    client.set_patience(PATIENCE);
    read_soon(&client).await;
    assert_eq!(client.range("").await.unwrap().0, [pair("a/1", revision, 0)]);

    let last = self::client(&etcd, &[("cluster-etcd", &urls[2])]);
    let mut watch = last.watch("a/", revision + 1).await.unwrap();
    etcd.kill(0);
    last.set_patience(Duration::from_millis(300));
    let checker = self::client(&etcd, &[("cluster-etcd", &urls[2])]);
    checker.set_patience(Duration::from_millis(300));
    assert_fails(checker.transact(&[("a/1".into(), revision)], vec![]).await, &urls[2]);
    assert_fails(watch.next().await, "no leader");
    etcd.restart(1);
    read_soon(&client).await;

    etcd.wipe();
    read_soon(&client).await;
    assert_eq!(client.range("").await.unwrap(), (vec![], 1));
    (0..3).for_each(|index| etcd.kill(index));
    assert_fails(client.range("a/").await, "Connection refused");
}

#[tokio::test]
#[ignore = "needs the peers: run .ci/install-peers"]
async fn a_client_shows_its_certificate_and_logs_in_as_often_as_needed() {
    let etcd = real::Etcd::secured(1, Security { tls: true, auth: true });
    let client = client(&etcd, &[]);
    let revision = write(&client, vec![put("a/1", 0)]).await;
    let void_tokens = || {
        etcd.control(&["user", "delete", USER]);
        etcd.control(&["user", "add", &format!("{USER}:{PASSWORD}")]);
        etcd.control(&["user", "grant-role", USER, "nodes"]);
    };
    void_tokens();
    assert_eq!(write(&client, vec![put("a/2", 0)]).await, revision + 1);
    void_tokens();
    assert_eq!(client.watch("a/", revision).await.unwrap().next().await.unwrap().len(), 2);
    void_tokens();
    assert!(client.keep_alive(client.grant(600).await.unwrap()).await.unwrap());
    assert_fails(client.watch(" ", revision).await, "permission denied");

    let stranger = Authority::new();
    let by_address = etcd.urls()[0].replace("localhost", "127.0.0.1");
    for (changes, cause) in [
        (&[("cluster-etcd-password", "guess")][..], "invalid user ID or password"),
        (&[("cluster-etcd-user", ""), ("cluster-etcd-password", "")], "permission denied"),
        (&[("cluster-etcd-ca-cert-file", &stranger.path("ca.crt"))], "invalid peer certificate"),
        (&[("cluster-etcd", &by_address)], "not valid for name"),
        // TLS 1.3 refuses a client after the handshake, so the cause is whatever comes first.
        (&[("cluster-etcd-cert-file", ""), ("cluster-etcd-key-file", "")], ""),
    ] {
        assert_fails(self::client(&etcd, changes).range("a/").await, cause);
    }
}

#[test]
fn settings_that_cannot_work_are_explained() {
    let (authority, other) = (Authority::new(), Authority::new());
    let [own, chain, key] = ["ca.crt", "server.crt", "server.key"].map(|file| authority.path(file));
    let flags = [
        ["--cluster-etcd", "https://[::1]:1"],
        ["--cluster-etcd-ca-cert-file", &own],
        ["--cluster-etcd-cert-file", &chain],
        ["--cluster-etcd-key-file", &key],
    ];
    let flags = Vec::from_iter(flags.concat().into_iter().map(String::from));
    assert!(settings(&flags, &[]).is_ok());
    for (name, value, cause) in [
        ("cluster-etcd", "http://[::1]:1", "cluster-etcd-ca-cert-file needs an https URL"),
        ("cluster-etcd-ca-cert-file", "", "cluster-etcd needs cluster-etcd-ca-cert-file"),
        ("cluster-etcd-ca-cert-file", &key, "it has no PEM certificate"),
        ("cluster-etcd-cert-file", &other.path("absent"), "No such file"),
        ("cluster-etcd-key-file", "", "cluster-etcd-cert-file needs cluster-etcd-key-file"),
        ("cluster-etcd-key-file", &other.path("server.key"), "and cluster-etcd-key-file for"),
        ("cluster-etcd-password", "alone", "cluster-etcd-password needs cluster-etcd-user"),
    ] {
        let error = settings(&flags, &[(name, value)]).err().expect(name);
        assert!(error.contains(cause), "{error}");
    }
}
