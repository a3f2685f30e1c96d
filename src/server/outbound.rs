//! Blocking connections to other servers, for MIGRATE. Each is kept for a while after its use.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};

use rustls::{ClientConnection, StreamOwned};

use crate::base::clock::Millis;
use crate::config::Config;
use crate::engine::{Answer, LinkError, Outbound, Target};
use crate::net::tls;
use crate::resp::Reply;

const MOST_KEPT: usize = 64;
const LONGEST_IDLE: Millis = 10_000;
const LONGEST_ANSWER: u64 = 4096;

/// A connection, with or without TLS.
trait Stream: Read + Write {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for StreamOwned<ClientConnection, TcpStream> {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }
}

fn set_timeouts(socket: &TcpStream, target: Target) -> io::Result<()> {
    socket.set_read_timeout(Some(target.timeout))?;
    socket.set_write_timeout(Some(target.timeout))
}

fn secure(mut socket: TcpStream, host: &str, config: &Config) -> io::Result<Box<dyn Stream>> {
    let mut session = tls::dial(config, host).map_err(io::Error::other)?;
    while session.is_handshaking() {
        session.complete_io(&mut socket)?;
    }
    Ok(Box::new(StreamOwned::new(session, socket)))
}

struct Link {
    address: (Vec<u8>, Vec<u8>),
    has_tls: bool,
    stream: BufReader<Box<dyn Stream>>,
    database: Option<i64>,
    last_use: Millis,
    /// Whether a step ran out of time. The server may then still act on what it was sent.
    has_timed_out: bool,
}

/// The one used longest ago is first.
#[derive(Default)]
pub struct Links(Vec<Link>);

impl Link {
    fn open(target: Target, config: &Config) -> Option<Self> {
        let host = str::from_utf8(target.host).ok()?;
        let port: u16 = str::from_utf8(target.port).ok()?.parse().ok()?;
        let mut addresses = (host, port).to_socket_addrs().ok()?;
        let socket =
            addresses.find_map(|to| TcpStream::connect_timeout(&to, target.timeout).ok())?;
        socket.set_nodelay(true).and(set_timeouts(&socket, target)).ok()?;
        let stream = match config.tls_cluster {
            true => secure(socket, host, config)
                .inspect_err(|cause| tracing::warn!("MIGRATE to {host}:{port}: no TLS: {cause}"))
                .ok()?,
            false => Box::new(socket),
        };
        Some(Self {
            address: (target.host.into(), target.port.into()),
            has_tls: config.tls_cluster,
            stream: BufReader::new(stream),
            database: None,
            last_use: 0,
            has_timed_out: false,
        })
    }

    fn or_fail<T>(&mut self, outcome: io::Result<T>, error: LinkError) -> Result<T, LinkError> {
        outcome.map_err(|cause| {
            self.has_timed_out =
                matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
            error
        })
    }

    fn send(&mut self, requests: &[u8]) -> Result<(), LinkError> {
        let stream = self.stream.get_mut();
        let outcome = stream.write_all(requests).and_then(|()| stream.flush());
        self.or_fail(outcome, LinkError::Writing)
    }

    fn answer(&mut self) -> Result<Answer, LinkError> {
        let mut line = Vec::new();
        let outcome = self.stream.by_ref().take(LONGEST_ANSWER).read_until(b'\n', &mut line);
        self.or_fail(outcome, LinkError::Reading)?;
        // Anything else comes from no such server, and must not pass for a key's safe arrival.
        match line.strip_suffix(b"\r\n") {
            Some([b'+', ..]) => Ok(Ok(())),
            Some([b'-', error @ ..]) => Ok(Err(error.to_vec())),
            _ => Err(LinkError::Reading),
        }
    }

    fn require(&mut self, words: &[&[u8]]) -> Result<(), LinkError> {
        let mut request = Reply::default();
        request.bulks(words);
        self.send(&request.buffer)?;
        self.answer()?.map_err(LinkError::Refused)
    }

    fn exchange(
        &mut self,
        target: Target,
        requests: &[u8],
        count: usize,
        answers: &mut Vec<Answer>,
    ) -> Result<(), LinkError> {
        let timed = set_timeouts(self.stream.get_ref().socket(), target);
        self.or_fail(timed, LinkError::Writing)?;
        // These are answered first, or a refusal would let keys land in another database.
        if !target.credentials.is_empty() {
            self.require(&[&[&b"AUTH"[..]], target.credentials].concat())?;
        }
        if self.database != Some(target.database) {
            self.require(&[b"SELECT", target.database.to_string().as_bytes()])?;
            self.database = Some(target.database);
        }
        self.send(requests)?;
        (0..count).try_for_each(|_| self.answer().map(|answer| answers.push(answer)))
    }
}

impl Outbound for Links {
    fn exchange(
        &mut self,
        (target, config): (Target, &Config),
        requests: &[u8],
        count: usize,
        answers: &mut Vec<Answer>,
        now: Millis,
    ) -> Result<(), LinkError> {
        self.0.retain(|link| link.has_tls == config.tls_cluster);
        let is_to_target =
            |link: &Link| link.address.0 == target.host && link.address.1 == target.port;
        let kept = self.0.iter().position(is_to_target).map(|index| self.0.remove(index));
        let (was_kept, answered) = (kept.is_some(), answers.len());
        let mut link = kept.or_else(|| Link::open(target, config)).ok_or(LinkError::Connecting)?;
        let outcome = link.exchange(target, requests, count, answers);
        if matches!(outcome, Ok(()) | Err(LinkError::Refused(_))) {
            self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_KEPT));
            self.0.push(Link { last_use: now, ..link });
        } else if was_kept && !link.has_timed_out && answers.len() == answered {
            // The other end had closed it.
            return self.exchange((target, config), requests, count, answers, now);
        }
        outcome
    }

    fn kept(&self) -> usize {
        self.0.len()
    }

    fn close_idle(&mut self, now: Millis) {
        self.0.retain(|link| (0..=LONGEST_IDLE).contains(&(now - link.last_use)));
    }
}
