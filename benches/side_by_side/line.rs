//! One of the generator's connections, over TCP, a Unix socket or TLS. It never waits.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use mio::net::TcpStream;
use rustls::ClientConnection;

use crate::support::{Client, TlsStream};

pub struct Line {
    /// A Unix socket is read and written in the same way, so it goes by this type too.
    pub socket: TcpStream,
    tls: Option<ClientConnection>,
}

impl Line {
    fn new(socket: std::net::TcpStream, tls: Option<ClientConnection>) -> Self {
        socket.set_nonblocking(true).expect("the socket is open");
        Self { socket: TcpStream::from_std(socket), tls }
    }

    /// Returns how much it took. Over TLS, `bytes` must fit in the socket at once.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>> {
        let Some(tls) = &mut self.tls else { return unless_blocked(self.socket.write(bytes)) };
        tls.writer().write_all(bytes)?;
        while tls.wants_write() {
            tls.write_tls(&mut self.socket)?;
        }
        Ok(Some(bytes.len()))
    }

    /// Fills `buffer`, or else reads all that has arrived.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let open = |count| match count {
            Some(0) => Err(io::Error::other("the server closed a connection")),
            count => Ok(count.unwrap_or(0)),
        };
        let Some(tls) = &mut self.tls else {
            return open(unless_blocked(self.socket.read(buffer))?);
        };
        let mut filled = 0;
        loop {
            filled += unless_blocked(tls.reader().read(&mut buffer[filled..]))?.unwrap_or(0);
            if filled == buffer.len() || open(unless_blocked(tls.read_tls(&mut self.socket))?)? == 0
            {
                return Ok(filled);
            }
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl From<Client> for Line {
    fn from(client: Client) -> Self {
        Self::new(client.into_stream(), None)
    }
}

impl From<UnixStream> for Line {
    fn from(stream: UnixStream) -> Self {
        Self::new(OwnedFd::from(stream).into(), None)
    }
}

impl From<TlsStream> for Line {
    fn from(mut stream: TlsStream) -> Self {
        stream.conn.complete_io(&mut stream.sock).expect("the handshake succeeds");
        Self::new(stream.sock, Some(stream.conn))
    }
}

pub fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
