//! Where a client's connection comes from and goes to.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

/// Shown as CLIENT LIST shows it.
#[derive(Clone, Debug)]
pub enum Address {
    Ip(SocketAddr),
    /// The path of the server's socket, for both ends.
    Unix(Arc<str>),
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(formatter),
            Self::Unix(path) => write!(formatter, "{path}:0"),
        }
    }
}

#[derive(Clone)]
pub struct Endpoints {
    pub peer: Address,
    pub local: Address,
    pub descriptor: i32,
}

impl Endpoints {
    pub fn ip(peer: SocketAddr, local: SocketAddr, descriptor: i32) -> Self {
        Self { peer: Address::Ip(peer), local: Address::Ip(local), descriptor }
    }

    /// Whether the peer is on this machine.
    pub fn is_loopback(&self) -> bool {
        match &self.peer {
            Address::Ip(address) => address.ip().to_canonical().is_loopback(),
            Address::Unix(_) => true,
        }
    }
}
