//! The log and snapshots, on a disk that can fail, fill up and lose power.

#[path = "../../support/disk.rs"]
mod disk;
mod faults;
mod logging;
#[path = "../../support/node.rs"]
mod node;
mod saving;
mod starting;

use std::path::{Path, PathBuf};

use disk::TestDisk;
use node::{DIR, Node};

const DUMP: &str = "dump.rdb";
const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";
const FIRST_INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";

fn path(name: &str) -> PathBuf {
    Path::new(DIR).join(name)
}

fn read(disk: &TestDisk, name: &str) -> Vec<u8> {
    disk.files().remove(&path(name)).unwrap_or_else(|| panic!("there is no {name}"))
}

fn names(disk: &TestDisk) -> Vec<String> {
    disk.files().keys().map(|path| path.file_name().unwrap().to_str().unwrap().into()).collect()
}

/// A server on a new disk.
fn start(settings: &str) -> (Node, TestDisk) {
    let disk = TestDisk::default();
    (Node::start(&disk, settings).unwrap(), disk)
}

/// The server that starts after the one on `disk` is killed.
fn restart(disk: &TestDisk, settings: &str) -> (Node, TestDisk) {
    let disk = disk.after_kill();
    (Node::start(&disk, settings).unwrap(), disk)
}

/// Why no server starts on `disk`, which it leaves as it is.
#[track_caller]
fn refusal(disk: &TestDisk, settings: &str) -> String {
    let disk = disk.after_kill();
    let error = Node::start(&disk, settings).err().expect("the start is refused");
    assert_eq!(disk.operations(), 0, "{error}");
    error.to_string()
}
