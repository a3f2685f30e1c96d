//! Reaching a primary and asking for its stream, on a thread that can afford to wait.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::ClientConnection;

use super::history::is_id;
use super::payload::{Framing, Payload};
use crate::config::{Config, HostAndPort};
use crate::net::tls;
use crate::resp::Reply;

const LONGEST_LINE: usize = 1024;
/// Valkey sends the deadlines of hash fields only to a replica that says it can read them.
const VALKEY_VERSION: &str = "9.1.0";

/// A connection that waits, up to `repl-timeout`.
pub struct Stream {
    pub socket: TcpStream,
    pub tls: Option<ClientConnection>,
}

impl Read for Stream {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let outcome = match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read(room),
            None => self.socket.read(room),
        };
        match outcome {
            Ok(0) if !room.is_empty() => Err(io::Error::other("the connection was closed")),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Err(io::Error::other("it has been silent for repl-timeout"))
            }
            outcome => outcome,
        }
    }
}

impl Stream {
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(tls) = &mut self.tls else { return self.socket.write_all(bytes) };
        let mut stream = rustls::Stream::new(tls, &mut self.socket);
        stream.write_all(bytes).and_then(|()| stream.flush())
    }

    /// The next line that is not empty. Nothing past it is read.
    fn line(&mut self) -> io::Result<String> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while line.len() < LONGEST_LINE {
            self.read_exact(&mut byte)?;
            match byte[0] {
                b'\n' if !line.is_empty() => return Ok(String::from_utf8_lossy(&line).into()),
                b'\n' | b'\r' => {}
                byte => line.push(byte),
            }
        }
        Err(io::Error::other("it does not speak Redis's protocol"))
    }

    fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<String> {
        let mut request = Reply::default();
        request.bulks(words);
        self.send(&request.buffer)?;
        self.line()
    }
}

pub struct Request {
    pub config: Config,
    pub primary: HostAndPort,
    pub node_id: Option<String>,
    pub primary_id: Option<String>,
    /// The stream that the data has come from, and how much of it.
    pub position: Option<(String, u64)>,
    /// Whether the other server is to become a primary first.
    pub hands_over: bool,
    /// Whether a snapshot must arrive whole in a file before it is loaded.
    pub uses_file: bool,
}

pub enum Source {
    Socket(Framing),
    File(File),
}

pub struct FullSync {
    pub id: String,
    pub offset: u64,
    pub source: Source,
}

pub enum Answer {
    /// With the stream's present name.
    Continue(Option<String>),
    Full(FullSync),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Step {
    #[default]
    Connecting,
    Greeting,
    Transferring,
    Cancelled,
}

/// What both threads see.
#[derive(Default)]
pub struct Progress {
    state: Mutex<(Step, Option<TcpStream>)>,
    /// Bytes of the snapshot: those that have arrived, and all if that is known.
    pub received: AtomicU64,
    pub total: AtomicU64,
}

impl Progress {
    pub fn step(&self) -> Step {
        self.state.lock().0
    }

    fn reach(&self, step: Step, socket: &TcpStream) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.0 == Step::Cancelled {
            return Err(io::Error::other("it was cancelled"));
        }
        *state = (step, Some(socket.try_clone()?));
        Ok(())
    }

    /// Ends the connection, and any wait on it.
    pub fn cancel(&self) {
        if let (_, Some(socket)) =
            std::mem::replace(&mut *self.state.lock(), (Step::Cancelled, None))
        {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub struct Attempt {
    pub progress: Arc<Progress>,
    outcome: Receiver<io::Result<(Stream, Answer)>>,
}

impl Attempt {
    pub fn start(request: Request, waker: Waker) -> io::Result<Self> {
        let ((sender, outcome), progress) = (mpsc::sync_channel(1), Arc::<Progress>::default());
        let shared = progress.clone();
        thread::Builder::new().name("replica".into()).spawn(move || {
            _ = sender.send(run(&request, &shared));
            waker.wake();
        })?;
        Ok(Self { progress, outcome })
    }

    pub fn outcome(&self) -> Option<io::Result<(Stream, Answer)>> {
        match self.outcome.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(io::Error::other("its thread failed"))),
        }
    }
}

fn run(request: &Request, progress: &Progress) -> io::Result<(Stream, Answer)> {
    let mut stream = connect(&request.config, &request.primary)?;
    progress.reach(Step::Greeting, &stream.socket)?;
    if let Some(id) = &request.primary_id {
        identify(&mut stream, id)?;
    }
    greet(&mut stream, request)?;
    let (id, next) = match &request.position {
        Some((id, offset)) => (id.as_str(), (offset + 1).to_string()),
        None => ("?", "-1".into()),
    };
    let words = ["PSYNC", id, &next, "FAILOVER"];
    let line = stream.ask(&words[..if request.hands_over { 4 } else { 3 }])?;
    let answer = match Vec::from_iter(line.split_whitespace())[..] {
        ["+CONTINUE"] if request.position.is_some() => Answer::Continue(None),
        ["+CONTINUE", id] if request.position.is_some() && is_id(id) => {
            Answer::Continue(Some(id.into()))
        }
        ["+FULLRESYNC", id, offset]
            if is_id(id)
                && let Ok(offset @ 0..) = offset.parse::<i64>() =>
        {
            progress.reach(Step::Transferring, &stream.socket)?;
            let source = await_snapshot(&mut stream, request, progress)?;
            Answer::Full(FullSync { id: id.into(), offset: offset as u64, source })
        }
        _ => return Err(refusal("PSYNC", &line)),
    };
    Ok((stream, answer))
}

fn refusal(command: &str, line: &str) -> io::Error {
    io::Error::other(format!("it answered {command} with: {line}"))
}

fn connect(config: &Config, primary: &HostAndPort) -> io::Result<Stream> {
    let timeout = Duration::from_secs(config.repl_timeout.unsigned_abs());
    let mut outcome = Err(io::Error::other("its name has no address"));
    for address in (primary.host.as_str(), primary.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    let tls = config.tls_replication.then(|| tls::dial(config, &primary.host)).transpose();
    Ok(Stream { socket, tls: tls.map_err(io::Error::other)? })
}

/// Another server may have been given the address, and its data must not replace the shard's.
fn identify(stream: &mut Stream, id: &str) -> io::Result<()> {
    let line = stream.ask(&["CLUSTER", "PEER", "who"])?;
    match line.strip_prefix('+') {
        Some(found) if found == id => Ok(()),
        Some(found) => Err(io::Error::other(format!("it is node {found}, and not {id}"))),
        None => Err(refusal("CLUSTER PEER", &line)),
    }
}

fn greet(stream: &mut Stream, Request { config, node_id, .. }: &Request) -> io::Result<()> {
    let (user, password) = (&config.masteruser[..], &config.masterauth[..]);
    let (command, line) = match (user, password) {
        (_, []) => ("PING", stream.ask(&["PING"])?),
        ([], _) => ("AUTH", stream.ask(&[b"AUTH", password])?),
        _ => ("AUTH", stream.ask(&[b"AUTH", user, password])?),
    };
    if !line.starts_with('+') && !line.starts_with("-NOPERM") {
        // The answer to an unknown command quotes its arguments.
        return Err(refusal(command, line.split(", with args").next().unwrap_or_default()));
    }
    let own_port =
        if config.tls_replication && config.tls_port > 0 { config.tls_port } else { config.port };
    let port = Some(config.replica_announce_port).filter(|&port| port > 0).unwrap_or(own_port);
    // A primary that refuses any of these can still be followed.
    stream.ask(&["REPLCONF", "listening-port", &port.to_string()])?;
    if !config.replica_announce_ip.is_empty() {
        stream.ask(&[b"REPLCONF", &b"ip-address"[..], &config.replica_announce_ip])?;
    }
    if let Some(id) = node_id {
        stream.ask(&["REPLCONF", "set-cluster-node-id", id])?;
    }
    stream.ask(&["REPLCONF", "capa", "eof", "capa", "psync2"])?;
    stream.ask(&["REPLCONF", "version", VALKEY_VERSION]).map(drop)
}

fn await_snapshot(
    stream: &mut Stream,
    request: &Request,
    progress: &Progress,
) -> io::Result<Source> {
    let line = stream.line()?;
    let framing = Framing::parse(&line).ok_or_else(|| refusal("PSYNC", &line))?;
    if let Framing::Length(len) = framing {
        progress.total.store(len, Ordering::Relaxed);
    }
    if !request.uses_file {
        return Ok(Source::Socket(framing));
    }
    let mut file = tempfile::tempfile_in(&request.config.dir).map_err(|error| {
        io::Error::other(format!("cannot make a file for its snapshot: {error}"))
    })?;
    io::copy(&mut Payload::buffered(stream, framing, &progress.received), &mut file)?;
    file.rewind()?;
    Ok(Source::File(file))
}
