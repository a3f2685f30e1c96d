//! The limits on each client's input, output and idle time.

use super::{Client, ClientKey, Engine, Mode};
use crate::base::clock::Millis;
use crate::config::OutputLimit;

impl Client {
    fn exceeds(&mut self, limit: OutputLimit, now: Millis) -> bool {
        let unsent = self.unsent().len();
        if limit.soft == 0 || unsent < limit.soft {
            self.over_soft_limit_since = None;
        } else if (now - *self.over_soft_limit_since.get_or_insert(now)) / 1000
            > limit.soft_seconds as i64
        {
            return true;
        }
        limit.hard > 0 && unsent >= limit.hard
    }
}

impl Engine {
    /// Takes note of input that has arrived. A client with too much waiting is killed.
    #[inline]
    pub fn received(&mut self, key: ClientKey, count: usize) {
        self.stats.bytes_in += count as u64;
        let is_stranger = self.needs_password(key);
        let client = &mut self.clients[key];
        client.bytes_in += count as u64;
        client.unprocessed += count;
        if client.unprocessed + client.queued_bytes()
            > if is_stranger { 1 << 20 } else { self.config.client_query_buffer_limit }
        {
            tracing::warn!(
                "Closing client {}: its input is over client-query-buffer-limit",
                client.id
            );
            self.stats.input_limit_disconnections += 1;
            self.clients.kill(key);
        }
    }

    /// Kills a client whose unsent output is over its limit.
    #[inline]
    pub fn enforce_output_limit(&mut self, key: ClientKey) {
        let client = &mut self.clients[key];
        let limits = &self.config.client_output_buffer_limit;
        let limit =
            if client.mode.contains(Mode::SUBSCRIBED) { limits.pubsub } else { limits.normal };
        if client.exceeds(limit, self.db.now()) && !client.mode.contains(Mode::KILLED) {
            tracing::warn!(
                "Closing client {}: its output is over client-output-buffer-limit",
                client.id
            );
            self.stats.output_limit_disconnections += 1;
            self.clients.kill(key);
        }
    }

    pub(super) fn check_clients(&mut self) {
        let idle_limit = self.config.timeout as Millis * 1000;
        let keys: Vec<_> = self.clients.iter().map(|(key, _)| key).collect();
        for key in keys {
            let client = &self.clients[key];
            let is_idle = idle_limit > 0 && self.db.now() - client.last_active > idle_limit;
            if is_idle && !client.mode.intersects(Mode::BLOCKED | Mode::SUBSCRIBED | Mode::MONITOR)
            {
                tracing::debug!("Closing idle client {}", client.id);
                self.clients.kill(key);
            }
            self.enforce_output_limit(key);
        }
    }
}
