//! Transactions: the commands queued since MULTI, and running them as one step.
//!
//! A queue is three flat vectors, and is used again by the next transaction, so queueing a command
//! allocates nothing.

use super::acl::Context;
use super::routing::Spread;
use super::{Client, CommandId, Engine, Flags, Mode};
use crate::resp::{Error, Result};

/// Commands whose keys are fetched ahead together, and the most keys fetched for each.
const PREFETCH_GROUP: usize = 32;
const LARGEST_KEPT: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Queue {
    /// Each command with the number of its words.
    commands: Vec<(CommandId, usize)>,
    word_lens: Vec<usize>,
    text: Vec<u8>,
    needs_memory: bool,
    /// Kept only in a cluster.
    pub slots: Spread,
    /// A command was refused, so EXEC must run none.
    is_doomed: bool,
}

impl Queue {
    fn size(&self) -> usize {
        size_of_val(&self.commands[..]) + size_of_val(&self.word_lens[..]) + self.text.len()
    }

    fn words(&self) -> Vec<&[u8]> {
        let mut text = &self.text[..];
        self.word_lens.iter().map(|&len| text.split_off(..len).expect("it was queued")).collect()
    }
}

/// Pairs each command with its words, which it takes from the front of `words`.
fn with_words<'a>(
    commands: &[(CommandId, usize)],
    words: &mut &'a [&'a [u8]],
) -> impl Iterator<Item = (CommandId, &'a [&'a [u8]])> {
    commands.iter().map(|&(id, len)| (id, words.split_off(..len).expect("it was queued")))
}

impl Client {
    /// How many commands wait for EXEC, if a transaction is open.
    pub fn queued_commands(&self) -> Option<usize> {
        self.queue.as_ref().map(|queue| queue.commands.len())
    }

    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queue.as_ref().map_or(0, |queue| queue.size())
    }

    pub(super) fn queue_needs_memory(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.needs_memory)
    }

    pub(super) fn doom_transaction(&mut self) {
        if let Some(queue) = &mut self.queue {
            queue.is_doomed = true;
        }
    }
}

impl Engine {
    pub fn begin_transaction(&mut self) {
        let queue = self.spare_queue.take().unwrap_or_default();
        let client = self.client_mut();
        client.queue = Some(queue);
        client.mode |= Mode::MULTI;
    }

    /// Queues an admitted command, unless no transaction is open or it must run at once.
    #[inline]
    pub(super) fn enqueue(&mut self, id: CommandId, words: &[&[u8]]) -> bool {
        let (row, client) = (&self.table[id], &mut self.clients[self.current]);
        let flags = row.flags;
        let Some(queue) = client.queue.as_mut().filter(|_| !flags.contains(Flags::NEVER_QUEUED))
        else {
            return false;
        };
        // It counts when it runs.
        client.commands -= 1;
        if !queue.is_doomed {
            queue.needs_memory |= flags.contains(Flags::DENYOOM);
            if self.routing.is_some() {
                queue.slots = queue.slots.with_keys(row, words);
            }
            queue.commands.push((id, words.len()));
            queue.word_lens.extend(words.iter().map(|word| word.len()));
            words.iter().for_each(|word| queue.text.extend_from_slice(word));
        }
        self.reply.raw(b"+QUEUED\r\n");
        true
    }

    /// Whether the running client has queued a command whose flags pass `test`.
    pub(super) fn has_queued(&self, test: impl Fn(Flags) -> bool) -> bool {
        let mut commands = self.client().queue.iter().flat_map(|queue| &queue.commands);
        commands.any(|&(id, _)| test(self.table[id].flags))
    }

    /// Whether `test` holds for any command that the running client has queued.
    pub fn any_queued(
        &mut self,
        mut test: impl FnMut(&mut Self, CommandId, &[&[u8]]) -> bool,
    ) -> bool {
        let Some(queue) = self.client_mut().queue.take() else { return false };
        let holds = with_words(&queue.commands, &mut &queue.words()[..])
            .any(|(id, words)| test(self, id, words));
        self.client_mut().queue = Some(queue);
        holds
    }

    fn close_transaction(&mut self) -> Option<Box<Queue>> {
        let client = self.client_mut();
        client.mode -= Mode::MULTI;
        client.queue.take()
    }

    fn recycle(&mut self, mut queue: Box<Queue>) {
        if queue.size() <= LARGEST_KEPT {
            queue.commands.clear();
            queue.word_lens.clear();
            queue.text.clear();
            (queue.needs_memory, queue.is_doomed, queue.slots) = Default::default();
            self.spare_queue = Some(queue);
        }
    }

    /// Drops the running client's transaction, if it has one, and its watches.
    pub fn discard_transaction(&mut self) {
        if let Some(queue) = self.close_transaction() {
            self.recycle(queue);
        }
        self.unwatch(self.current);
    }

    /// A refused EXEC ends the transaction. Returns the error that says so.
    pub(super) fn abort_transaction(&mut self, cause: &Error) -> Error {
        self.discard_transaction();
        let cause = cause.text().strip_prefix(b"ERR ").unwrap_or(cause.text());
        Error::from_parts(&[b"EXECABORT Transaction discarded because of: ", cause])
    }

    /// Runs the queued commands, and replies with their replies.
    pub fn run_transaction(&mut self) -> Result<()> {
        let queue = self.close_transaction().ok_or_else(|| Error::new("EXEC without MULTI"))?;
        let is_overtaken = self.has_watched_key_changed();
        self.unwatch(self.current);
        if queue.is_doomed {
            return Err(Error::coded(
                "EXECABORT Transaction discarded because of previous errors.",
            ));
        }
        if is_overtaken {
            self.reply.null_array();
        } else {
            self.reply.array(queue.commands.len());
            self.run_queue(&queue);
        }
        self.recycle(queue);
        Ok(())
    }

    fn run_queue(&mut self, queue: &Queue) {
        let words = queue.words();
        let mut rest = &words[..];
        let mut keys = Vec::with_capacity(PREFETCH_GROUP);
        let mut first_keys = [0; PREFETCH_GROUP];
        for group in queue.commands.chunks(PREFETCH_GROUP) {
            keys.clear();
            for ((id, words), first) in with_words(group, &mut { rest }).zip(&mut first_keys) {
                *first = keys.len();
                self.table[id].hash_keys(words, &mut keys);
            }
            self.db.database().prefetch_buckets(&keys);
            self.db.database().prefetch_entries(&mut keys);
            for ((id, words), &first) in with_words(group, &mut rest).zip(&first_keys) {
                // The user, or its rights, may have changed since the command was queued.
                match self.authorize(id, words, Context::Transaction) {
                    Ok(()) => self.call_queued(id, words, keys.get(first)),
                    Err(error) => self.reply_error(&error),
                }
            }
        }
    }
}
