//! The latest refusals, for ACL LOG.

use std::collections::VecDeque;

use crate::base::clock::Millis;
use crate::engine::{Engine, Mode};

/// A refusal joins one like it that is among so many of the latest, and no older than this.
const MOST_COMPARED: usize = 10;
const JOINING_MILLIS: Millis = 60_000;
/// Bytes kept of each text, so that refused requests cannot fill memory.
const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
    Certificate,
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["auth", "command", "key", "channel", "tls-cert"][self as usize]
    }
}

/// Where a refused command came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Request,
    Transaction,
    Script,
}

impl Context {
    pub fn name(self) -> &'static str {
        ["toplevel", "multi", "lua"][self as usize]
    }
}

#[derive(PartialEq)]
pub struct Refusal {
    pub reason: Reason,
    pub context: Context,
    /// The command, key or channel.
    pub object: Box<[u8]>,
    pub user: Box<[u8]>,
}

pub struct Entry {
    pub refusal: Refusal,
    pub count: u64,
    pub id: u64,
    pub created_at: Millis,
    pub updated_at: Millis,
    /// The client that was refused last.
    pub client: Box<[u8]>,
}

#[derive(Default)]
pub struct Log {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

impl Engine {
    /// Counts and logs that the running client was refused.
    pub(super) fn note_refusal(
        &mut self,
        reason: Reason,
        context: Context,
        object: &[u8],
        user: &[u8],
    ) {
        self.stats.access_denied[reason as usize] += 1;
        let cut = |text: &[u8]| Box::from(&text[..text.len().min(LONGEST_TEXT)]);
        let is_queuing = self.client().mode.contains(Mode::MULTI);
        let context = if is_queuing { Context::Transaction } else { context };
        let refusal = Refusal { reason, context, object: cut(object), user: cut(user) };
        let client = cut((self.acl.describe_client)(self, self.current).trim_end().as_bytes());
        let (log, now) = (&mut self.acl.log, self.db.now());
        let like = log.entries.iter().take(MOST_COMPARED).position(|entry| {
            entry.refusal == refusal && (now - entry.updated_at).abs() <= JOINING_MILLIS
        });
        let entry = match like.and_then(|index| log.entries.remove(index)) {
            Some(old) => Entry { count: old.count + 1, updated_at: now, client, ..old },
            None => {
                log.next_id += 1;
                let id = log.next_id - 1;
                Entry { refusal, count: 1, id, created_at: now, updated_at: now, client }
            }
        };
        log.entries.push_front(entry);
        log.entries.truncate(self.config.acllog_max_len);
    }
}
