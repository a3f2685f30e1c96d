//! The cache that lets a client resume a TLS session, and so skip most of a handshake.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, StoresServerSessions};

use crate::config::Config;

/// What a size of 0 stands for. In Redis it is no limit, which strangers could fill.
const USUAL_SIZE: usize = 20_480;
/// Room for every session is set aside at once.
const LARGEST_SIZE: usize = 1 << 20;

pub fn configure(server: &mut ServerConfig, config: &Config) {
    if !config.tls_session_caching {
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;
        return;
    }
    let size = Some(config.tls_session_cache_size).filter(|&size| size > 0).unwrap_or(USUAL_SIZE);
    server.session_storage = Arc::new(ExpiringCache {
        // It keeps one fewer than it is asked to.
        sessions: ServerSessionMemoryCache::new(size.min(LARGEST_SIZE) + 1),
        created: Instant::now(),
        lifetime: Duration::from_secs(config.tls_session_cache_timeout),
    });
}

/// Each value ends with its deadline, in milliseconds from `created`.
#[derive(Debug)]
struct ExpiringCache {
    sessions: Arc<ServerSessionMemoryCache>,
    created: Instant,
    lifetime: Duration,
}

impl ExpiringCache {
    fn if_fresh(&self, stored: Vec<u8>) -> Option<Vec<u8>> {
        let (value, deadline) = stored.split_last_chunk()?;
        (self.created.elapsed().as_millis() < u128::from_le_bytes(*deadline))
            .then(|| value.to_vec())
    }
}

impl StoresServerSessions for ExpiringCache {
    fn put(&self, key: Vec<u8>, mut value: Vec<u8>) -> bool {
        value.extend((self.created.elapsed() + self.lifetime).as_millis().to_le_bytes());
        self.sessions.put(key, value)
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.if_fresh(self.sessions.get(key)?)
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.if_fresh(self.sessions.take(key)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}
