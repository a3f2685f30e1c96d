//! How connections come in: listeners, then for TLS a handshake, and the settings of both.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::{ServerConfig, ServerConnection};
use socket2::{SockAddr, Socket};

use super::handshakes::{Handshakes, Newcomer};
use super::listener::{self, Listener};
use crate::config::Config;
use crate::engine::{Engine, Refusal};
use crate::net::tls;
use crate::net::transport::Transport;

const ACCEPTS_PER_TURN: usize = 32;
const MOST_HANDSHAKES: usize = 1024;
/// Handshakes that go on when `maxclients` is reached, so that their peers can be told so.
const SURPLUS_HANDSHAKES: usize = 4;

#[derive(Default)]
pub struct Entrance {
    listeners: Vec<Listener>,
    tls: Option<Arc<ServerConfig>>,
    handshakes: Handshakes,
    /// Accepting failed, most likely for want of descriptors, and is retried on each turn.
    cannot_accept: bool,
}

impl Entrance {
    pub fn open(config: &Config) -> io::Result<Self> {
        let tls = tls::load(config).map_err(io::Error::other)?;
        let mut listeners = Vec::new();
        listener::listen_on_ports(&mut listeners, config)?;
        listeners.extend(listener::listen_on_path(config)?);
        if listeners.is_empty() {
            return Err(io::Error::other(
                "there is nowhere to listen: check bind, port, tls-port and unixsocket",
            ));
        }
        Ok(Self { listeners, tls, ..Self::default() })
    }

    /// See `Host::try_config`. Naming any TLS setting reads the files again, for new connections.
    pub fn try_config(&mut self, config: &Config, named: &[&str]) -> Result<(), Refusal> {
        let refusal = |settings, cause: &dyn std::fmt::Display, reason| {
            tracing::warn!("CONFIG SET failed: {cause}");
            Refusal::new(settings, reason)
        };
        let mut tls = self.tls.clone();
        if named.iter().any(|name| name.starts_with("tls-")) {
            let reason = "Unable to update TLS configuration. Check server logs.";
            tls = tls::load(config).map_err(|cause| refusal(&[], &cause, reason))?;
        }
        const PLACES: &[&str] = &["bind", "port", "tls-port"];
        let place = named.iter().find(|name| PLACES.contains(name));
        if place.is_some() || named.is_empty() {
            let reason = match place {
                Some(&"bind") => "Failed to bind to specified addresses.",
                _ => "Unable to listen on this port. Check server logs.",
            };
            listener::listen_on_ports(&mut self.listeners, config)
                .map_err(|cause| refusal(PLACES, &cause, reason))?;
        }
        self.tls = tls;
        Ok(())
    }

    /// Gives `admit` one turn's worth of new connections. From inside a long script, where tokio
    /// cannot say which sockets are ready, there is no `context` and each is simply tried.
    #[inline]
    pub fn let_in(
        &mut self,
        engine: &mut Engine,
        mut context: Option<&mut Context>,
        mut admit: impl FnMut(&mut Engine, Newcomer),
    ) {
        for index in 0..self.listeners.len() {
            self.accept(index, engine, context.as_deref_mut(), &mut admit);
        }
        if !self.handshakes.is_empty() {
            self.handshakes.advance(context, |newcomer| admit(engine, newcomer));
            self.handshakes.keep_within(most_handshakes(engine));
        }
    }

    fn accept(
        &mut self,
        index: usize,
        engine: &mut Engine,
        mut context: Option<&mut Context>,
        admit: &mut impl FnMut(&mut Engine, Newcomer),
    ) {
        let listener = &self.listeners[index];
        let tls = self.tls.as_ref().filter(|_| listener.is_tls());
        for _ in 0..ACCEPTS_PER_TURN {
            // The rest wait in the system's backlog, until a later turn.
            if listener.is_tls() && !self.handshakes.has_room(most_handshakes(engine)) {
                return;
            }
            let Poll::Ready(accepted) = listener.accept(context.as_deref_mut()) else { return };
            let failed_before = std::mem::replace(&mut self.cannot_accept, accepted.is_err());
            match accepted.map(|accepted| set_up(listener, accepted, tls, &engine.config)) {
                Ok(Ok(newcomer)) if tls.is_some() => self.handshakes.begin(newcomer),
                Ok(Ok(newcomer)) => admit(engine, newcomer),
                Ok(Err(error)) => tracing::debug!("Dropped a new connection: {error}"),
                Err(_) if failed_before => return,
                Err(error) => return tracing::warn!("Cannot accept a connection: {error}"),
            }
            self.handshakes.keep_within(most_handshakes(engine));
        }
        if let Some(context) = context {
            context.waker().wake_by_ref();
        }
    }
}

/// Handshakes take descriptors from those that `maxclients` has left.
fn most_handshakes(engine: &Engine) -> usize {
    let vacancies = engine.config.maxclients.saturating_sub(engine.clients.count());
    (vacancies + SURPLUS_HANDSHAKES).min(MOST_HANDSHAKES)
}

fn set_up(
    listener: &Listener,
    (socket, peer): (Socket, SockAddr),
    tls: Option<&Arc<ServerConfig>>,
    config: &Config,
) -> io::Result<Newcomer> {
    let endpoints = listener.prepare(&socket, &peer, config)?;
    let session = tls.cloned().map(ServerConnection::new).transpose().map_err(io::Error::other)?;
    Ok((Transport::new(socket, session.map(Into::into))?, endpoints))
}
