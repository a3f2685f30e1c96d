//! Subscriptions, and publishing to them.

use super::client_memory::{Holding, cost_of_name};
use super::{ClientKey, Engine, Mode, Registry};
use crate::base::glob;

/// What a client can subscribe to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

#[derive(Default)]
pub struct Subscriptions([Registry; 3]);

impl std::ops::Index<Topic> for Subscriptions {
    type Output = Registry;

    #[inline]
    fn index(&self, topic: Topic) -> &Registry {
        &self.0[topic as usize]
    }
}

impl Engine {
    pub fn subscribe(&mut self, topic: Topic, name: &[u8]) {
        if !self.client().mode.contains(Mode::KILLED)
            && self.subscriptions.0[topic as usize].add(self.current, name)
        {
            self.bill(Holding::Subscriptions, cost_of_name(name));
        }
        self.subscriptions_changed(self.current);
    }

    pub fn unsubscribe(&mut self, topic: Topic, name: &[u8]) {
        if self.subscriptions.0[topic as usize].remove(self.current, name) {
            self.client_mut().refund(Holding::Subscriptions, cost_of_name(name));
        }
        self.subscriptions_changed(self.current);
    }

    /// Unsubscribes all from a shard channel, and tells them.
    pub fn close_shard_channel(&mut self, name: &[u8]) {
        for client in Vec::from_iter(self.subscriptions[Topic::ShardChannel].listeners(name)) {
            let registry = &mut self.subscriptions.0[Topic::ShardChannel as usize];
            registry.remove(client, name);
            let left = registry.count_of(client);
            self.clients[client].refund(Holding::Subscriptions, cost_of_name(name));
            self.subscriptions_changed(client);
            self.push_to(client, |output| {
                output.push(3);
                output.bulk("sunsubscribe");
                output.bulk(name);
                output.count(left);
            });
        }
    }

    pub(super) fn end_subscriptions(&mut self, client: ClientKey) {
        self.subscriptions.0.iter_mut().for_each(|registry| registry.remove_client(client));
        self.clients[client].refund_all(Holding::Subscriptions);
        self.subscriptions_changed(client);
    }

    fn subscriptions_changed(&mut self, client: ClientKey) {
        let has_any = self.subscriptions.0.iter().any(|registry| registry.count_of(client) > 0);
        self.clients[client].mode.set(Mode::SUBSCRIBED, has_any);
        self.update_observers();
    }

    /// Whether the running client could not tell a message from a reply, and so may only manage
    /// its subscriptions.
    #[inline]
    pub fn is_only_listening(&self) -> bool {
        self.client().mode.contains(Mode::SUBSCRIBED) && !self.client().reply.is_resp3()
    }

    /// Sends a message to a channel's subscribers and to those of each pattern that matches it.
    /// Returns the number of deliveries.
    pub fn publish(&mut self, channel: &[u8], message: &[u8]) -> usize {
        let mut count = self.deliver(Topic::Channel, &[b"message", channel, message]);
        let patterns = self.subscriptions[Topic::Pattern].names();
        let matching: Vec<_> =
            patterns.filter(|pattern| glob::matches(pattern, channel)).cloned().collect();
        for pattern in matching {
            count += self.deliver(Topic::Pattern, &[b"pmessage", &pattern, channel, message]);
        }
        count
    }

    pub fn publish_to_shard(&mut self, channel: &[u8], message: &[u8]) -> usize {
        self.deliver(Topic::ShardChannel, &[b"smessage", channel, message])
    }

    /// The second part is the name that was subscribed to.
    fn deliver(&mut self, topic: Topic, parts: &[&[u8]]) -> usize {
        self.push.add_recipients(self.subscriptions[topic].listeners(parts[1]));
        self.fan_out(|frame| {
            frame.push(parts.len());
            parts.iter().for_each(|part| frame.bulk(part));
        })
    }
}
