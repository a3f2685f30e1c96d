//! For tests of how Ochre starts and stops, which `Server` does for other tests.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use super::{Client, Product, free_port};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(name: &str, pid: impl ToString) {
    let pid = pid.to_string();
    assert!(Command::new("kill").args([name, &pid]).status().unwrap().success());
    if name == "-STOP" {
        // On a busy machine, its other threads go on until the one that gets the signal has run.
        eventually("the process has stopped", || {
            let state = Command::new("ps").args(["-o", "stat=", "-p", &pid]).output().unwrap();
            matches!(state.stdout.trim_ascii(), [] | [b'T' | b'Z', ..])
        });
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

/// A folder and a port for servers that a test starts in a way of its own. The one whose id is in
/// the pid file is killed at the end.
pub struct Site {
    directory: TempDir,
    pub port: u16,
}

impl Site {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), port: free_port() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Runs Ochre with the folder's redis.conf, if there is one.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(Product::Ochre.program("server"));
        command.args(Some(self.path("redis.conf")).filter(|file| file.exists()));
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string()]);
        command.args(["--save", "", "--dir"]).arg(self.directory.path());
        command.arg("--pidfile").arg(self.path("pid"));
        command.args(flags).env_remove("NOTIFY_SOCKET").env_remove("UPSTART_JOB");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    pub fn spawn(&self, command: &mut Command) -> (Child, Client) {
        let mut child = command.spawn().unwrap();
        eventually("it listens, and has a pid file", || {
            assert_eq!(child.try_wait().unwrap(), None, "the server has exited");
            self.path("pid").exists() && Client::connect(self.port).is_ok()
        });
        (child, Client::connect(self.port).unwrap())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let Ok(pid) = fs::read_to_string(self.path("pid")) {
            let _ = Command::new("kill").args(["-KILL", pid.trim()]).status();
        }
    }
}
