//! One TLS session, between a socket that never waits and plain bytes.

use std::cell::RefCell;
use std::io::{self, ErrorKind, IoSlice, Read, Write};

use socket2::Socket;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::net::transport::Arrival;

const LARGEST_READ: usize = 64 << 10;
/// Little enough that rustls can hold what follows the handshake in the same read.
const HANDSHAKE_READ: usize = 4 << 10;

thread_local! {
    /// Left to itself, rustls would make a system call for every 4 KB.
    static RECORDS: RefCell<Vec<u8>> = RefCell::new(vec![0; LARGEST_READ]);
}

pub struct Session(rustls::Connection);

impl Session {
    pub fn new(connection: rustls::Connection) -> Self {
        Self(connection)
    }

    pub fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    pub fn has_backlog(&self) -> bool {
        self.0.wants_write()
    }

    /// The common name in the certificate that the peer has proved to be its own.
    pub fn peer_name(&self) -> Option<String> {
        let certificate = Certificate::from_der(self.0.peer_certificates()?.first()?).ok()?;
        Some(certificate.tbs_certificate().subject().common_name().ok()??.into())
    }

    /// Reads and answers what has come of the handshake. True if the socket was drained.
    pub fn shake_hands(&mut self, socket: &Socket) -> io::Result<bool> {
        match self.receive(socket, HANDSHAKE_READ, &mut [])? {
            Arrival::End => Err(ErrorKind::UnexpectedEof.into()),
            Arrival::Bytes { is_drained, .. } => self.offer(socket).map(|()| is_drained),
        }
    }

    pub fn read(&mut self, socket: &Socket, room: &mut [u8]) -> io::Result<Arrival> {
        match self.0.reader().read(room) {
            Ok(0) => Ok(Arrival::End),
            Ok(count) => Ok(Arrival::Bytes { count, is_drained: false }),
            // With no more read than there is room for, at most one record is left over.
            Err(_) => self.receive(socket, room.len().min(LARGEST_READ), room),
        }
    }

    /// Reads up to `most` bytes of records, and moves as much of their text to `room` as fits.
    fn receive(&mut self, socket: &Socket, most: usize, room: &mut [u8]) -> io::Result<Arrival> {
        RECORDS.with_borrow_mut(|records| {
            let Arrival::Bytes { count, is_drained } = Arrival::read(socket, &mut records[..most])?
            else {
                return Ok(Arrival::End);
            };
            let (mut records, mut count) = (&records[..count], 0);
            while !records.is_empty() && self.0.read_tls(&mut records)? > 0 {
                self.0.process_new_packets().map_err(io::Error::other)?;
                count += self.0.reader().read(&mut room[count..]).unwrap_or(0);
            }
            // Text that did not fit, or the peer's notice of closing, is for the next read.
            let is_waiting = self.0.reader().into_first_chunk().is_ok();
            Ok(Arrival::Bytes { count, is_drained: is_drained && !is_waiting })
        })
    }

    pub fn write(&mut self, socket: &Socket, pieces: &[IoSlice]) -> io::Result<usize> {
        self.flush(socket)?;
        let count = self.0.writer().write_vectored(pieces)?;
        self.offer(socket).map(|()| count)
    }

    /// Sends any alert and the notice of closing, if the socket has room.
    pub fn close(&mut self, socket: &Socket) {
        self.0.send_close_notify();
        _ = self.flush(socket);
    }

    fn flush(&mut self, mut socket: &Socket) -> io::Result<()> {
        while self.has_backlog() {
            self.0.write_tls(&mut socket)?;
        }
        Ok(())
    }

    /// As `flush`, but a full socket is no error.
    fn offer(&mut self, socket: &Socket) -> io::Result<()> {
        self.flush(socket).or_else(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(()),
            _ => Err(error),
        })
    }
}
