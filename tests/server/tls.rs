//! TLS: certificates on both sides, settings, reloading, and handshakes that misbehave.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use pkcs8::pkcs5::pbes2::Parameters;
use pkcs8::{LineEnding, PrivateKeyInfoRef, SecretDocument};
use rustls::{CipherSuite, HandshakeKind, ProtocolVersion};

use crate::support::{
    Authority, Product, Server, TlsStream, Value, connect_tls, encode_request, exchange, free_port,
};

const ANYONE: [&str; 2] = ["--tls-auth-clients", "no"];
const HANDSHAKE_RECORD: u8 = 0x16;
const CANNOT_UPDATE: &str = "Unable to update TLS configuration. Check server logs.";

fn is_served(stream: &mut TlsStream) -> bool {
    exchange(stream, "PING").is_ok_and(|reply| reply == Value::simple("PONG"))
}

fn served(mut stream: TlsStream) -> TlsStream {
    assert!(is_served(&mut stream));
    stream
}

fn set(server: &Server, pairs: &[&str]) -> Value {
    server.client().call(&[&["CONFIG", "SET"], pairs].concat())
}

#[test]
fn clients_need_a_trusted_certificate_as_far_as_the_setting_says() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let (server, port) = authority.server(Product::Ochre, &[]);
    let identities = [Some((&authority, "a")), None, Some((&stranger, "b"))];
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        for (setting, expected) in
            [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
        {
            set(&server, &["tls-auth-clients", setting, "tls-protocols", protocol]);
            let connect = |identity| connect_tls(port, &authority.client(identity));
            let outcomes = identities.map(|identity| is_served(&mut connect(identity)));
            assert_eq!(outcomes, expected, "{protocol} {setting}");
        }
    }

    let folder = stranger.path("");
    fs::copy(stranger.path("ca.crt"), stranger.path("0123abcd.0")).unwrap();
    fs::copy(authority.path("ca.crt"), stranger.path("not-hashed.crt")).unwrap();
    set(&server, &["tls-auth-clients", "yes", "tls-ca-cert-file", "", "tls-ca-cert-dir", &folder]);
    let outcomes =
        identities.map(|identity| is_served(&mut connect_tls(port, &authority.client(identity))));
    assert_eq!(outcomes, [false, false, true]);
}

#[test]
fn a_certificate_can_name_its_user() {
    let authority = Authority::new();
    let (server, port) = authority.server(Product::Ochre, &["--requirepass", "secret"]);
    let mut admin = server.client();
    admin.run("AUTH secret");
    admin.run("ACL SETUSER alice on +acl");
    admin.run("ACL SETUSER bob off +@all");
    let ask = |name, line| {
        exchange(&mut connect_tls(port, &authority.client(Some((&authority, name)))), line).unwrap()
    };
    let no_auth = Value::error("NOAUTH Authentication required.");
    assert_eq!(ask("alice", "ACL WHOAMI"), no_auth);
    admin.run("CONFIG SET tls-auth-clients-user CN");
    assert_eq!(ask("alice", "ACL WHOAMI"), Value::bulk("alice"));
    assert!(ask("alice", "GET k").text().starts_with("NOPERM"));
    assert_eq!([ask("bob", "GET k"), ask("carol", "GET k")], [no_auth.clone(), no_auth]);
    assert_eq!(admin.info("acl_access_denied_tls_cert").unwrap(), "2");
    assert_eq!(admin.run("ACL LOG 1").items()[0].field("reason"), Some(&Value::bulk("tls-cert")));
}

#[test]
fn big_values_and_long_pipelines_arrive_whole() {
    let authority = Authority::new();
    let (_server, port) = authority.server(Product::Ochre, &ANYONE);
    let mut stream = BufReader::new(connect_tls(port, &authority.client(None)));
    let sizes = [0, 1, 8191, 16_384, 16_385, 70_000, 12_000_000].into_iter().chain([900; 3000]);
    let values =
        Vec::from_iter(sizes.map(|size| Vec::from_iter((0..size).map(|at| (at % 251) as u8))));
    let requests =
        Vec::from_iter(values.iter().map(|value| encode_request(&[&b"ECHO"[..], value])));
    // Unlike the stream's own, this way of writing does not read meanwhile.
    let TlsStream { conn: session, sock: socket } = stream.get_mut();
    session.complete_io(socket).unwrap();
    session.set_buffer_limit(None);
    session.writer().write_all(&requests.concat()).unwrap();
    session.send_close_notify();
    while session.wants_write() {
        session.write_tls(socket).unwrap();
    }
    for value in values {
        assert!(Value::read(&mut stream, &mut Vec::new()).unwrap().bytes() == value);
    }
    assert_eq!(stream.read(&mut [0]).unwrap(), 0, "the server closes in good order");
}

#[test]
fn reloading_is_all_or_nothing_and_keeps_connections() {
    let authority = Authority::new();
    let (server, port) = authority.server(Product::Ochre, &ANYONE);
    let connect = |port| served(connect_tls(port, &authority.client(None)));
    let shown = |port| connect(port).conn.peer_certificates().unwrap()[0].clone();
    let (mut old_connection, first) = (connect(port), shown(port));

    let (second, _) = authority.issue("server");
    authority.issue("other");
    let (same_path, other_key) = (authority.path("server.crt"), authority.path("other.key"));
    assert_eq!(
        set(&server, &["tls-key-file", &other_key, "timeout", "77"]).text(),
        format!(
            "ERR CONFIG SET failed (possibly related to argument 'tls-key-file') - {CANNOT_UPDATE}"
        )
    );
    let taken = server.port().to_string();
    assert!(set(&server, &["tls-cert-file", &same_path, "tls-port", &taken]).is_error());
    assert_eq!(server.client().run("CONFIG GET timeout").items()[1], Value::bulk("0"));
    assert_eq!(shown(port), first);

    assert_eq!(set(&server, &["tls-cert-file", &same_path]), Value::simple("OK"));
    assert_eq!(shown(port), second);
    let new_port = free_port();
    set(&server, &["tls-port", "0"]);
    set(&server, &["tls-port", &new_port.to_string()]);
    assert_eq!(shown(new_port), second);
    assert_eq!(
        server.client().info("listener2").unwrap(),
        format!("name=tls,bind=127.0.0.1,port={new_port}")
    );
    assert!(is_served(&mut old_connection));
}

#[test]
fn versions_ciphers_and_resumption_follow_their_settings() {
    let authority = Authority::new();
    let (server, port) = authority.server(Product::Ochre, &ANYONE);
    let agreed = |pairs: &[&str]| {
        assert_eq!(set(&server, pairs), Value::simple("OK"));
        let client = authority.client(None);
        served(connect_tls(port, &client));
        let session = served(connect_tls(port, &client)).conn;
        let is_resumed = session.handshake_kind() == Some(HandshakeKind::Resumed);
        (
            session.protocol_version().unwrap(),
            session.negotiated_cipher_suite().unwrap().suite(),
            is_resumed,
        )
    };
    assert_eq!(
        agreed(&["tls-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"]),
        (ProtocolVersion::TLSv1_3, CipherSuite::TLS13_AES_256_GCM_SHA384, true)
    );
    assert_eq!(
        agreed(&["tls-prefer-server-ciphers", "yes", "tls-session-caching", "no"]),
        (ProtocolVersion::TLSv1_3, CipherSuite::TLS13_CHACHA20_POLY1305_SHA256, false)
    );
    assert_eq!(
        agreed(&[
            "tls-protocols",
            "TLSv1.2",
            "tls-ciphers",
            "ECDHE+AES128",
            "tls-session-caching",
            "yes"
        ]),
        (ProtocolVersion::TLSv1_2, CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, true)
    );
    assert!(agreed(&["tls-session-cache-size", "1"]).2);
    assert!(!agreed(&["tls-session-cache-timeout", "0"]).2);
    for refused in [["tls-protocols", "TLSv1.1"], ["tls-ciphers", "RC4-MD5"], ["tls-key-file", "/"]]
    {
        assert!(set(&server, &refused).text().ends_with(CANNOT_UPDATE), "{refused:?}");
    }
}

/// The key in the file at `path`, under the passphrase `secret`.
fn encrypted(path: &str) -> String {
    let (_, plain) = SecretDocument::from_pem(&fs::read_to_string(path).unwrap()).unwrap();
    let scheme = Parameters::generate_pbkdf2_sha256_aes256cbc(2048, &[1; 16], [2; 16]).unwrap();
    let key = PrivateKeyInfoRef::try_from(plain.as_bytes()).unwrap();
    let locked = key.encrypt_with_params(scheme, "secret").unwrap();
    locked.to_pem("ENCRYPTED PRIVATE KEY", LineEnding::CRLF).unwrap().to_string()
}

#[test]
fn an_encrypted_key_is_opened_with_its_passphrase() {
    let authority = Authority::new();
    let [certificate, key] = ["server.crt", "server.key"].map(|file| authority.path(file));
    fs::write(&key, fs::read_to_string(certificate).unwrap() + &encrypted(&key)).unwrap();
    let flags = [ANYONE, ["--tls-key-file-pass", "secret"]].concat();
    let (server, port) = authority.server(Product::Ochre, &flags);
    assert!(set(&server, &["tls-key-file-pass", "wrong"]).text().ends_with(CANNOT_UPDATE));
    served(connect_tls(port, &authority.client(None)));
}

#[test]
fn settings_that_cannot_be_honoured_stop_the_start_with_one_line() {
    let authority = Authority::new();
    let [certificate, key, locked] =
        ["server.crt", "server.key", "locked.key"].map(|file| authority.path(file));
    fs::write(&locked, encrypted(&key)).unwrap();
    for (flags, cause) in [
        (&[][..], "tls-port needs tls-key-file"),
        (&["--tls-key-file", &key], "tls-auth-clients needs a certificate"),
        (&["--tls-key-file", &certificate], "it has no PEM private key"),
        (&["--tls-key-file", &locked], "it is encrypted, and needs tls-key-file-pass"),
        (&["--tls-key-file", &locked, "--tls-key-file-pass", "wrong"], "does not open it"),
    ] {
        let output = Command::new(Product::Ochre.program("server"))
            .args(["--bind", "127.0.0.1", "--port", "0", "--tls-port", &free_port().to_string()])
            .args(["--dir", &authority.path(""), "--tls-cert-file", &certificate])
            .args(flags)
            .output()
            .unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(cause), "{message}");
        assert_eq!(message.lines().count(), 1);
    }
}

#[test]
fn stalled_handshakes_give_way_and_a_full_server_says_so() {
    let authority = Authority::new();
    let (server, port) =
        authority.server(Product::Ochre, &[ANYONE, ["--maxclients", "3"]].concat());
    let mut admin = server.client();
    let stall = |_| {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.write_all(&[HANDSHAKE_RECORD, 3, 1, 1]).unwrap();
        socket
    };
    let mut stalled = Vec::from_iter((0..8).map(stall));
    let client = authority.client(None);
    let _kept = [(); 2].map(|()| served(connect_tls(port, &client)));
    assert!(stalled[0].read_to_end(&mut Vec::new()).is_ok(), "the oldest has been closed");
    assert_eq!(admin.info("connected_clients").unwrap(), "3");
    let refusal = Value::read(&mut BufReader::new(connect_tls(port, &client)), &mut Vec::new());
    assert_eq!(refusal.unwrap(), Value::error("ERR max number of clients reached"));
}

#[test]
#[ignore = "waits ten seconds for a handshake's time limit"]
fn a_silent_connection_is_closed() {
    let authority = Authority::new();
    let (_server, port) = authority.server(Product::Ochre, &ANYONE);
    assert!(connect_tls(port, &authority.client(None)).sock.read_to_end(&mut Vec::new()).is_ok());
}

#[test]
fn commands_overtake_a_flood_of_handshakes() {
    let authority = Authority::new();
    let (server, port) = authority.server(Product::Ochre, &ANYONE);
    let (mut plain, client) = (server.client(), authority.client(None));
    let mut flood = Vec::from_iter((0..200).map(|_| connect_tls(port, &client)));
    // With the server stopped, all the greetings and then the command are waiting at once.
    let signal =
        |name: &str| Command::new("kill").args([name, &server.pid().to_string()]).status().unwrap();
    signal("-STOP");
    for stream in &mut flood {
        stream.conn.write_tls(&mut stream.sock).unwrap();
    }
    plain.send(&["SHUTDOWN", "NOSAVE"]);
    signal("-CONT");
    assert!(plain.is_closed());
    let was_answered = |stream: &mut TlsStream| {
        let mut kind = [0];
        stream.sock.read_exact(&mut kind).is_ok() && kind == [HANDSHAKE_RECORD]
    };
    assert!(flood.iter_mut().map(was_answered).filter(|&answered| answered).count() < 100);
}

#[test]
fn plain_text_runs_nothing_and_a_long_script_lets_new_clients_in() {
    let authority = Authority::new();
    let flags = [ANYONE, ["--busy-reply-threshold", "1"]].concat();
    let (server, port) = authority.server(Product::Ochre, &flags);
    assert!(exchange(&mut TcpStream::connect(("127.0.0.1", port)).unwrap(), "SET k v").is_err());
    let (mut runner, mut other) = (server.client(), server.client());
    assert!(runner.run("GET k").is_null());

    runner.send(&["EVAL", "while true do end", "0"]);
    assert!((0..100_000).any(|_| other.run("PING").is_error()));
    let reply = exchange(&mut connect_tls(port, &authority.client(None)), "SCRIPT KILL");
    assert_eq!(reply.unwrap(), Value::simple("OK"));
}
