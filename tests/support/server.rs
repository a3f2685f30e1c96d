//! Starts Ochre, Redis or Valkey as a child process on a free loopback port.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Client, Protocol};

/// How long a server may take to start or to exit.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const KEEP_NOTHING: &[&str] = &["--save", "", "--appendonly", "no"];
const LOG_FILE: &str = "output.log";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Ochre,
    Redis,
    /// Only replication is tested with this one.
    Redis7,
    Valkey,
}

impl Product {
    /// The path of one of this product's programs: `server`, or for a peer also `cli` or `benchmark`.
    /// `OCHRE_SERVER` puts another binary in the place of the one that Cargo built.
    pub fn program(self, role: &str) -> PathBuf {
        let (folder, name) = match self {
            Self::Ochre => {
                return path_from_env("OCHRE_SERVER")
                    .unwrap_or(env!("CARGO_BIN_EXE_ochre-server").into());
            }
            Self::Redis => ("redis", "redis"),
            Self::Redis7 => ("redis-7.4", "redis"),
            Self::Valkey => ("valkey", "valkey"),
        };
        peer_program(&format!("{folder}/bin/{name}-{role}"))
    }
}

pub fn peer_program(path: &str) -> PathBuf {
    let path = peers_directory().join(path);
    assert!(path.exists(), "{} is missing: run .ci/install-peers", path.display());
    path
}

fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `OCHRE_IO_THREADS` gives every server that many threads.
fn io_threads() -> Option<usize> {
    env::var("OCHRE_IO_THREADS").ok().map(|count| count.parse().expect("a number of threads"))
}

/// What to add to a `ulimit`, in its kilobytes, for the stack and heap that each I/O thread maps.
pub fn room_for_threads() -> usize {
    (io_threads().unwrap_or(1) - 1) * (24 << 10)
}

fn peers_directory() -> PathBuf {
    path_from_env("OCHRE_PEERS").unwrap_or_else(|| {
        let home_cache = || env::home_dir().expect("HOME is set").join(".cache");
        path_from_env("XDG_CACHE_HOME").unwrap_or_else(home_cache).join("ochre/peers")
    })
}

/// A running server with a directory of its own. Dropping it kills it.
pub struct Server {
    child: Child,
    command: Command,
    port: u16,
    directory: TempDir,
}

impl Server {
    pub fn ochre(flags: &[&str]) -> Self {
        Self::start(Product::Ochre, flags)
    }

    /// Starts one that keeps nothing unless `flags` say so, and returns once it answers.
    pub fn start(product: Product, flags: &[&str]) -> Self {
        let flags = [KEEP_NOTHING, flags].concat();
        Self::start_by(product, &flags, || Command::new(product.program("server")))
    }

    /// A server with its own defaults for keeping data, in a `folder` that outlasts it.
    pub fn keeping(product: Product, folder: &Path, flags: &[&str]) -> Self {
        let flags = [&["--dir", folder.to_str().unwrap()], flags].concat();
        Self::start_by(product, &flags, || Command::new(product.program("server")))
    }

    /// Starts one with its own defaults, and does not wait for it to answer.
    pub fn spawn(product: Product, flags: &[&str]) -> Self {
        Self::launch(Command::new(product.program("server")), flags)
    }

    /// Ochre, started by a shell that first runs `command`, such as `ulimit`.
    pub fn ochre_after(command: &str, flags: &[&str]) -> Self {
        Self::start_by(Product::Ochre, &[KEEP_NOTHING, flags].concat(), || {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("{command} && exec \"$0\" \"$@\"")]);
            shell.arg(Product::Ochre.program("server"));
            shell
        })
    }

    fn start_by(product: Product, flags: &[&str], program: impl Fn() -> Command) -> Self {
        let mut log = String::new();
        // Another process can take the port between the probe and the server's own bind.
        for _ in 0..3 {
            let mut server = Self::launch(program(), flags);
            if server.becomes_ready() {
                return server;
            }
            log = server.log();
        }
        panic!("{product:?} did not start with {flags:?}:\n{log}");
    }

    fn launch(mut program: Command, flags: &[&str]) -> Self {
        let directory = TempDir::new().expect("a temporary directory");
        let log = File::create(directory.path().join(LOG_FILE)).expect("a log file");
        let port = free_port();
        let child = program
            .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
            .arg("--dir")
            .arg(directory.path())
            .args(
                io_threads()
                    .into_iter()
                    .flat_map(|count| ["--io-threads".into(), count.to_string()]),
            )
            .args(flags)
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle on the log"))
            .stderr(log)
            .spawn()
            .expect("the server's program runs");
        Self { child, command: program, port, directory }
    }

    /// Starts a server that has been told to stop again, in its place, with `flags` added this once.
    pub fn restart(&mut self, flags: &[&str]) {
        self.wait_for_exit();
        let log = File::options().append(true).open(self.directory().join(LOG_FILE)).unwrap();
        let mut command = Command::new(self.command.get_program());
        command.args(self.command.get_args()).args(flags).stdin(Stdio::null());
        self.child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        assert!(self.becomes_ready(), "it did not start again:\n{}", self.log());
    }

    /// As `restart`, on another port from now on.
    pub fn restart_on(&mut self, port: u16) {
        self.port = port;
        self.command.args(["--port", &port.to_string()]);
        self.restart(&[]);
    }

    fn becomes_ready(&mut self) -> bool {
        let started = Instant::now();
        while self.exit_status().is_none() {
            // Any other reply will do: a server with a password answers NOAUTH.
            let reply =
                Client::connect(self.port).and_then(|mut client| client.try_call(&["PING"]));
            if reply.is_ok_and(|reply| !reply.raw.starts_with(b"-LOADING")) {
                return true;
            }
            assert!(started.elapsed() < PATIENCE, "the server does not answer");
            thread::sleep(POLL_INTERVAL);
        }
        false
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port).expect("the server accepts connections")
    }

    pub fn client_speaking(&self, protocol: Protocol) -> Client {
        let mut client = self.client();
        if protocol == Protocol::Resp3 {
            let greeting = client.run("HELLO 3");
            assert!(!greeting.is_error(), "HELLO 3 answered {greeting:?}");
        }
        client
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Everything the server has written to its standard output and error.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.directory().join(LOG_FILE)).expect("the log is readable");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for a server that has been told to stop.
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let started = Instant::now();
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            assert!(started.elapsed() < PATIENCE, "the server does not exit");
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child can be polled")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() && self.exit_status().is_some() {
            eprintln!("The server on port {} has exited. Its log:\n{}", self.port, self.log());
        }
        // Both fail only when the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Never returns a port twice, so that parallel tests cannot reach each other's servers.
pub fn free_port() -> u16 {
    static HANDED_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let probe =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = probe.expect("a free loopback port").port();
        if HANDED_OUT.lock().insert(port) {
            return port;
        }
    }
}
