//! A blocking client that keeps each reply's bytes beside its parsed value.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use super::Value;

/// Turns a server that hangs into a failure. No test relies on it for timing.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub value: Value,
    pub raw: Vec<u8>,
}

/// Methods without a `Result` panic when the connection fails.
pub struct Client {
    reader: BufReader<TcpStream>,
}

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        Self::connect_within((Ipv4Addr::LOCALHOST, port).into(), PATIENCE)
    }

    /// `patience` is for connecting, and for each read and write.
    pub fn connect_within(address: SocketAddr, patience: Duration) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, patience)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self { reader: BufReader::new(stream) })
    }

    /// Sends a command whose arguments are separated by spaces, and returns its reply.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.call(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Value {
        self.send(args);
        self.read().value
    }

    pub fn try_call(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<Reply> {
        self.try_send_raw(&encode_request(args))?;
        self.try_read()
    }

    /// Sends a command without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, args: &[impl AsRef<[u8]>]) {
        self.send_raw(&encode_request(args));
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.try_send_raw(bytes).expect("the server takes the request");
    }

    pub fn try_send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.reader.get_mut().write_all(bytes)
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("the server replies")
    }

    pub fn try_read(&mut self) -> io::Result<Reply> {
        let mut raw = Vec::new();
        let value = Value::read(&mut self.reader, &mut raw)?;
        Ok(Reply { value, raw })
    }

    /// Waits for the next event: true if it is the server closing the connection.
    pub fn is_closed(&mut self) -> bool {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        self.try_read().is_err_and(|error| matches!(error.kind(), UnexpectedEof | ConnectionReset))
    }

    /// One `name:value` line of `INFO everything`.
    #[track_caller]
    pub fn info(&mut self, name: &str) -> Option<String> {
        let info = self.run("INFO everything");
        info.text()
            .lines()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.to_owned()))
    }

    /// Gives up the socket. Every reply must have been read.
    pub fn into_stream(self) -> TcpStream {
        assert!(self.reader.buffer().is_empty(), "a reply is still unread");
        self.reader.into_inner()
    }
}

pub fn encode_request(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = format!("*{}\r\n", args.len()).into_bytes();
    for arg in args {
        request.extend_from_slice(format!("${}\r\n", arg.as_ref().len()).as_bytes());
        request.extend_from_slice(arg.as_ref());
        request.extend_from_slice(b"\r\n");
    }
    request
}
