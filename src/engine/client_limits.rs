//! The limits on each client's input, output and idle time.

use super::{Client, ClientKey, Engine, Mode};
use crate::base::clock::Millis;
use crate::config::OutputLimit;

/// The time that a connection past `maxclients` has to show that it is a node.
const SURPLUS_STAY: Millis = 1000;

impl Client {
    fn exceeds(&mut self, limit: OutputLimit, now: Millis) -> bool {
        let unsent = self.unsent_len();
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
            self.stats.input_limit_disconnections +=
                u64::from(self.expel(key, "its input is over client-query-buffer-limit"));
        }
    }

    #[inline]
    pub(super) fn output_limit(&self, client: &Client) -> OutputLimit {
        let limits = &self.config.client_output_buffer_limit;
        if client.mode.contains(Mode::SUBSCRIBED) { limits.pubsub } else { limits.normal }
    }

    /// Kills a client whose unsent output is over its limit.
    #[inline]
    pub fn enforce_output_limit(&mut self, key: ClientKey) {
        let limit = self.output_limit(&self.clients[key]);
        if self.clients[key].exceeds(limit, self.db.now()) {
            self.expel_for_output(key);
        }
    }

    fn expel_for_output(&mut self, key: ClientKey) {
        self.stats.output_limit_disconnections +=
            u64::from(self.expel(key, "its output is over client-output-buffer-limit"));
    }

    /// Closes a client whose reply was cut for being over `longest`. An error would not do, as the
    /// command may have changed data.
    #[cold]
    pub(super) fn expel_for_reply(&mut self, key: ClientKey, longest: usize) {
        if self.output_limit(&self.clients[key]).hard == longest + 1 {
            self.expel_for_output(key);
        } else {
            self.evict_client(key);
        }
    }

    /// One that does not even read its refusal is closed by the next check.
    fn end_surplus_stay(&mut self, key: ClientKey) {
        if self.clients[key].mode.contains(Mode::CLOSING) {
            return self.clients.kill(key);
        }
        self.as_client(key, |engine| {
            let refusal = engine.turn_away_surplus();
            engine.reply_error(&refusal);
        });
    }

    pub(super) fn check_clients(&mut self) {
        let idle_limit = self.config.timeout as Millis * 1000;
        let keys: Vec<_> = self.clients.iter().map(|(key, _)| key).collect();
        for key in keys {
            let client = &self.clients[key];
            let now = self.db.now();
            let is_idle = idle_limit > 0 && now - client.last_active > idle_limit;
            if client.mode.contains(Mode::SURPLUS) && now - client.connected_at > SURPLUS_STAY {
                self.end_surplus_stay(key);
            } else if is_idle
                && !client.mode.intersects(
                    Mode::BLOCKED | Mode::SUBSCRIBED | Mode::MONITOR | Mode::LINKS | Mode::PEER,
                )
            {
                tracing::debug!("Closing idle client {}", client.id);
                self.clients.kill(key);
            }
            self.enforce_output_limit(key);
        }
    }
}
