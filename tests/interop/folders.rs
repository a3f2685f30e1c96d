//! Data folders move between Ochre and its peers, in both directions.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::samples::{KEY, Sample, samples};
use crate::support::{Product, Server, Value, copy_folder, eventually};

const LOGGING: &[&str] = &["--appendonly", "yes", "--aof-timestamp-enabled", "yes"];

/// Those that both peers can hold. Each has a database of its own.
fn portable_samples() -> Vec<Sample> {
    let mut all = samples(7, &[1, 700]);
    all.retain(|sample| !sample.name.starts_with("timed"));
    all
}

fn start(product: Product, folder: &Path, flags: &[&str]) -> Server {
    Server::keeping(product, folder, &[flags, &["--databases", "64"]].concat())
}

/// Writes half of the samples before a rewrite and half after, saves, and is killed.
fn fill(product: Product, samples: &[Sample]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let server = start(product, folder.path(), LOGGING);
    let mut client = server.client();
    for (index, sample) in samples.iter().enumerate() {
        client.run(&format!("SELECT {index}"));
        sample.writes.iter().for_each(|write| assert!(!client.call(write).is_error()));
        if index == samples.len() / 2 {
            client.run("BGREWRITEAOF");
            eventually("it is done", || client.info("aof_rewrite_in_progress").unwrap() == "0");
        }
    }
    for command in ["MULTI", "INCR count", "INCR count", "EXEC", "SAVE"] {
        assert!(!client.run(command).is_error());
    }
    folder
}

/// What the samples read as, on a copy of `folder`.
fn read(product: Product, folder: &TempDir, flags: &[&str], samples: &[Sample]) -> Vec<Value> {
    let copy = TempDir::new().unwrap();
    copy_folder(folder.path(), copy.path());
    // The first run continues the files, and the second reads what that has left.
    let first_run = start(product, copy.path(), flags);
    for command in ["INCR count", "SAVE"] {
        assert!(!first_run.client().run(command).is_error());
    }
    drop(first_run);
    let server = start(product, copy.path(), flags);
    let (mut client, mut replies) = (server.client(), Vec::new());
    assert_eq!(client.run("GET count"), Value::bulk("1"));
    for (index, sample) in samples.iter().enumerate() {
        client.run(&format!("SELECT {index}"));
        assert_eq!(client.call(&["EXISTS", KEY]), Value::Integer(1), "{}", sample.name);
        replies.extend(sample.reads.iter().map(|read| client.call(read)));
    }
    assert_eq!(client.run("GET count"), Value::bulk("2"));
    replies
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn each_starts_from_the_others_folder() {
    let samples = portable_samples();
    let ours = fill(Product::Ochre, &samples);
    for peer in [Product::Redis, Product::Valkey] {
        let theirs = fill(peer, &samples);
        for flags in [LOGGING, &["--appendonly", "no"]] {
            for reader in [peer, Product::Ochre] {
                let [of_ours, of_theirs] =
                    [&ours, &theirs].map(|folder| read(reader, folder, flags, &samples));
                let difference =
                    of_ours.iter().zip(&of_theirs).find(|(ours, theirs)| ours != theirs);
                assert_eq!(
                    difference, None,
                    "{reader:?} with {flags:?}, against the folder of {peer:?}"
                );
            }
        }
        let mut undecided =
            Server::spawn(Product::Ochre, &["--dir", theirs.path().to_str().unwrap()]);
        assert!(!undecided.wait_for_exit().success());
        assert!(undecided.log().contains("no appendonly line says which to load"));
    }
}

#[test]
#[ignore = "needs the peers: run .ci/install-peers"]
fn the_checking_tools_accept_our_files() {
    for (peer, samples) in
        [(Product::Redis, samples(7, &[1, 700])), (Product::Valkey, portable_samples())]
    {
        let folder = fill(Product::Ochre, &samples);
        for (tool, file, verdict) in [
            ("check-rdb", "dump.rdb", "RDB looks OK"),
            (
                "check-aof",
                "appendonlydir/appendonly.aof.manifest",
                "All AOF files and manifest are valid",
            ),
        ] {
            let output =
                Command::new(peer.program(tool)).arg(folder.path().join(file)).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(
                output.status.success() && printed.contains(verdict),
                "{peer:?} {tool}: {printed}"
            );
        }
    }
}
