//! How a command talks to another server and waits for its answers. The sockets are in a layer above.

use std::time::Duration;

use crate::base::clock::Millis;
use crate::config::Config;

/// A server, as a client named it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub host: &'a [u8],
    pub port: &'a [u8],
    /// The longest that any one step may take.
    pub timeout: Duration,
    pub database: i64,
    /// The arguments of AUTH, or none.
    pub credentials: &'a [&'a [u8]],
}

#[derive(Debug, PartialEq, Eq)]
pub enum LinkError {
    Connecting,
    Writing,
    Reading,
    /// The error with which the server answered AUTH or SELECT.
    Refused(Vec<u8>),
}

/// A status, or the text of an error.
pub type Answer = Result<(), Vec<u8>>;

pub trait Outbound {
    /// Sends `count` requests, and adds to `answers` those that arrive, even if the rest do not.
    /// The settings say whether by TLS, and with which certificates.
    fn exchange(
        &mut self,
        to: (Target, &Config),
        requests: &[u8],
        count: usize,
        answers: &mut Vec<Answer>,
        now: Millis,
    ) -> Result<(), LinkError>;

    /// How many connections are kept for another exchange.
    fn kept(&self) -> usize;

    fn close_idle(&mut self, now: Millis);
}
