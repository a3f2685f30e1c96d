//! Connections to other nodes, on the port that clients use. Each request is a CLUSTER PEER, and each
//! answer one line.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::agent::Agent;
use super::map::{Contact, Id, Node};
use crate::config::Config;
use crate::net::tls;
use crate::resp::{Error, Reply, Result};

const LONGEST_ANSWER: u64 = 4096;
const MOST_KEPT_FOR_EACH: usize = 2;

pub enum Failure {
    /// The node answered with this error.
    Refused(String),
    /// It may have acted on the request or not.
    Broken(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Failure {
    pub fn about(self, node: impl Display) -> Error {
        match self {
            Self::Refused(text) if text.starts_with("ERR ") => Error::coded(text),
            Self::Refused(cause) | Self::Broken(cause) => {
                Error::new(format!("Cannot reach {node}: {cause}"))
            }
        }
    }

    pub fn into_broken(self) -> Self {
        let (Self::Refused(cause) | Self::Broken(cause)) = self;
        Self::Broken(cause)
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(Failure::Broken("it did not answer in time".into())))
}

pub fn write_request(out: &mut Reply, words: &[impl AsRef<[u8]>]) {
    out.array(2 + words.len());
    out.bulk("CLUSTER");
    out.bulk("PEER");
    words.iter().for_each(|word| out.bulk(word));
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub struct Link {
    stream: BufReader<Box<dyn Stream>>,
    pub local_ip: IpAddr,
}

impl Link {
    pub async fn open(config: &Config, host: &str, port: u16) -> Result<Self, Failure> {
        let socket = TcpStream::connect((host, port)).await?;
        socket.set_nodelay(true)?;
        let local_ip = socket.local_addr()?.ip();
        let stream: Box<dyn Stream> = if config.tls_cluster {
            let (settings, name) = tls::client(config, host).map_err(Failure::Broken)?;
            Box::new(TlsConnector::from(settings).connect(name, socket).await?)
        } else {
            Box::new(socket)
        };
        Ok(Self { stream: BufReader::new(stream), local_ip })
    }

    /// Opens one on which this node is heard as a member.
    pub async fn to(config: &Config, node: &Node) -> Result<Self, Failure> {
        let port = node.contact.port_for(config.tls_cluster);
        let mut link = Self::open(config, &node.contact.ip, port).await?;
        link.ask(&["auth", &node.token]).await.map_err(Failure::into_broken)?;
        Ok(link)
    }

    pub async fn send(&mut self, requests: &[u8]) -> io::Result<()> {
        self.stream.write_all(requests).await?;
        self.stream.flush().await
    }

    /// A status, or the text of an error.
    pub async fn answer(&mut self) -> io::Result<Result<String, String>> {
        let mut line = Vec::new();
        (&mut self.stream).take(LONGEST_ANSWER).read_until(b'\n', &mut line).await?;
        let text = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
        match line.strip_suffix(b"\r\n") {
            Some([b'+', status @ ..]) => Ok(Ok(text(status))),
            Some([b'-', error @ ..]) => Ok(Err(text(error))),
            _ if line.is_empty() => Err(io::Error::other("it closed the connection")),
            _ => Err(io::Error::other("it is not an Ochre node")),
        }
    }

    pub async fn exchange(
        &mut self,
        requests: &[u8],
        count: usize,
    ) -> io::Result<Vec<Result<String, String>>> {
        self.send(requests).await?;
        let mut answers = Vec::with_capacity(count);
        for _ in 0..count {
            answers.push(self.answer().await?);
        }
        Ok(answers)
    }

    async fn one(&mut self, request: Reply) -> Result<String, Failure> {
        self.send(&request.buffer).await?;
        self.answer().await?.map_err(Failure::Refused)
    }

    /// Sends any command.
    pub async fn request(&mut self, words: &[impl AsRef<[u8]>]) -> Result<String, Failure> {
        let mut request = Reply::default();
        request.bulks(words);
        self.one(request).await
    }

    /// Sends the arguments of a CLUSTER PEER.
    pub async fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> Result<String, Failure> {
        let mut request = Reply::default();
        write_request(&mut request, words);
        self.one(request).await
    }
}

/// Those that have answered all that was sent on them.
#[derive(Default)]
pub struct Links(RefCell<HashMap<Id, (Contact, Vec<Link>)>>);

impl Links {
    fn take(&self, node: &Node) -> Option<Link> {
        let mut idle = self.0.borrow_mut();
        idle.get_mut(&node.id).filter(|(contact, _)| *contact == node.contact)?.1.pop()
    }

    pub fn keep(&self, node: &Node, link: Link) {
        let mut idle = self.0.borrow_mut();
        let (contact, links) = idle.entry(node.id.clone()).or_default();
        if *contact != node.contact {
            (*contact, *links) = (node.contact.clone(), Vec::new());
        }
        links.truncate(MOST_KEPT_FOR_EACH - 1);
        links.push(link);
    }

    pub fn keep_only(&self, is_member: impl Fn(&str) -> bool) {
        self.0.borrow_mut().retain(|id, _| is_member(id));
    }
}

impl Agent {
    /// Every request may be repeated, as it is if a kept link turns out to have been closed.
    pub async fn ask_node(&self, node: &Node, words: &[&str]) -> Result<(Link, String), Failure> {
        loop {
            let (was_kept, mut link) = match self.links.take(node) {
                Some(link) => (true, link),
                None => (false, Link::to(&self.config(), node).await?),
            };
            match link.ask(words).await {
                Ok(answer) => return Ok((link, answer)),
                Err(Failure::Broken(_)) if was_kept => {}
                Err(Failure::Refused(text)) => {
                    self.links.keep(node, link);
                    return Err(Failure::Refused(text));
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    pub async fn call(&self, node: &Node, words: &[&str], limit: Duration) -> Result<String> {
        let outcome = within(limit, self.ask_node(node, words)).await;
        let (link, answer) =
            outcome.map_err(|failure| failure.about(format!("node {}", node.id)))?;
        self.links.keep(node, link);
        Ok(answer)
    }
}
