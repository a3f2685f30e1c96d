//! Runs a snapshot: the engine's thread collects entries in slices, and another thread encodes them
//! and writes the file.

use std::io::{self, Write};
use std::mem;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::base::{REDIS_VERSION, memory};
use crate::engine::Engine;
use crate::keyspace::{BigEntry, Copies, Gauge, Keyspace};
use crate::rdb::save::{Draft, Drafter, FileWriter, Outline};

/// How much is handed over at a time.
const BATCH: usize = 256 << 10;
/// With this much handed over and not yet written, only writes collect more.
const MOST_AHEAD: usize = 4 << 20;
/// With this much, those writes are slowed down, or a slow disk would cost as much as a fork.
const MOST_BEHIND: usize = 16 << 20;
const SLICE: Duration = Duration::from_micros(400);

pub enum Step<T> {
    /// It can go on at once.
    Busy,
    /// It waits for the other thread.
    Waiting,
    Done(io::Result<T>),
}

enum Batch {
    Small(Copies, Gauge),
    Big(Draft),
    End,
}

/// It must be run until it is done, or else cancelled.
pub struct Snapshot<T> {
    batches: Sender<Batch>,
    /// The buffers of written batches. It is disconnected once the thread has ended.
    written: Receiver<Vec<u8>>,
    thread: Option<JoinHandle<io::Result<T>>>,
    spare_buffers: Vec<Vec<u8>>,
    unwritten: usize,
    uncounted: memory::Uncounted,
    drafter: Drafter,
    /// These come last: no small entry can be written in the middle of one, so all that writes
    /// collect meanwhile would pile up.
    huge: Vec<BigEntry>,
    is_collected: bool,
}

/// What a snapshot's reader needs at its start.
#[derive(Default)]
pub struct Head {
    pub fields: Vec<(&'static str, String)>,
    /// The reader takes the deadlines of hash fields only as Valkey writes them.
    pub is_for_valkey: bool,
}

/// A file with nothing in it, or with only the libraries of functions.
pub fn write_without_keys<W: Write>(engine: &Engine, has_libraries: bool, out: W) -> io::Result<W> {
    let mut outline = Outline { has_field_deadlines: false, ..outline(engine, Head::default()) };
    outline.libraries.retain(|_| has_libraries);
    Ok(FileWriter::new(out, outline).finish()?.0)
}

fn outline(engine: &Engine, head: Head) -> Outline {
    let mut fields = vec![
        ("redis-ver", REDIS_VERSION.into()),
        ("ochre-ver", env!("CARGO_PKG_VERSION").into()),
        ("redis-bits", usize::BITS.to_string()),
        ("ctime", (engine.db.now() / 1000).to_string()),
        ("used-mem", memory::used().to_string()),
    ];
    fields.extend(head.fields);
    let databases = engine.db.databases();
    let sizes = databases.iter().map(|database| [database.entries().len(), database.expiring()]);
    Outline {
        has_field_deadlines: databases.iter().any(|database| database.timed_hashes() > 0),
        is_for_valkey: head.is_for_valkey,
        fields,
        libraries: crate::script::library_sources(engine),
        sizes: sizes.enumerate().filter(|(_, [keys, _])| *keys > 0).collect(),
        compresses: engine.config.rdbcompression,
        has_checksum: engine.config.rdbchecksum,
    }
}

fn write<W: Write>(
    mut file: FileWriter<W>,
    batches: Receiver<Batch>,
    written: &Sender<Vec<u8>>,
) -> io::Result<(W, u64)> {
    for batch in batches {
        _ = written.send(match batch {
            Batch::Small(Copies { mut bytes, runs }, gauge) => {
                let ends = runs.iter().skip(1).map(|run| run.1).chain([bytes.len()]);
                for (&(database, start), end) in runs.iter().zip(ends) {
                    file.copies(database, &mut bytes[start..end], |stamp| gauge.read(stamp))?;
                }
                bytes
            }
            Batch::Big(draft) => file.draft(&draft).map(|()| draft.bytes)?,
            Batch::End => return file.finish(),
        });
    }
    Err(io::Error::other("the snapshot was cancelled"))
}

impl<T: Send + 'static> Snapshot<T> {
    /// Takes the moment, which must lie between two units. `fields` go in the file's head. Once all
    /// is written to `out`, `finish` gets it and its size, on the other thread.
    pub fn start<W: Write + Send + 'static>(
        engine: &mut Engine,
        fields: Vec<(&'static str, String)>,
        out: W,
        finish: impl FnOnce(W, u64) -> io::Result<T> + Send + 'static,
    ) -> io::Result<Self> {
        Self::start_with(engine, Head { fields, ..Head::default() }, out, finish)
    }

    pub fn start_with<W: Write + Send + 'static>(
        engine: &mut Engine,
        head: Head,
        out: W,
        finish: impl FnOnce(W, u64) -> io::Result<T> + Send + 'static,
    ) -> io::Result<Self> {
        let drafter = Drafter::new(head.is_for_valkey);
        let outline = outline(engine, head);
        let ((batches, to_write), (report, written)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("snapshot".into()).spawn(move || {
            let (out, len) = write(FileWriter::new(out, outline), to_write, &report)?;
            finish(out, len)
        })?;
        engine.db.begin_snapshot();
        Ok(Self {
            batches,
            written,
            thread: Some(thread),
            spare_buffers: Vec::new(),
            unwritten: 0,
            uncounted: memory::Uncounted::default(),
            drafter,
            huge: Vec::new(),
            is_collected: false,
        })
    }

    /// Bytes that are collected and wait to be written.
    pub fn backlog(&self) -> usize {
        self.unwritten
    }

    /// Does one short slice.
    pub fn step(&mut self, engine: &mut Engine) -> Step<T> {
        let unwritten = self.unwritten;
        self.hand_over(engine, BATCH);
        let is_falling_behind = self.unwritten > unwritten.max(MOST_BEHIND);
        let patience = if is_falling_behind { 2 * SLICE } else { Duration::ZERO };
        if let Some(outcome) = self.hear_from_thread(engine, patience) {
            return Step::Done(outcome);
        }
        let end = engine.steady_nanos() + SLICE.as_nanos() as u64;
        while self.can_collect() {
            if engine.steady_nanos() >= end {
                return Step::Busy;
            }
            self.collect_some(engine);
        }
        Step::Waiting
    }

    /// Does all that is left.
    pub fn finish(mut self, engine: &mut Engine) -> io::Result<T> {
        loop {
            while self.can_collect() {
                self.collect_some(engine);
            }
            if let Some(outcome) = self.hear_from_thread(engine, Duration::MAX) {
                return outcome;
            }
        }
    }

    /// Gives up without waiting for the other thread. Unless that has already been given
    /// everything, it drops `out` and does not run `finish`.
    pub fn cancel(mut self, engine: &mut Engine) {
        self.stop_collecting(engine);
    }

    fn can_collect(&self) -> bool {
        !self.is_collected && self.unwritten < MOST_AHEAD
    }

    /// The least progress that there is: a few microseconds' worth. `step` and `finish` repeat it.
    pub fn collect_some(&mut self, engine: &mut Engine) {
        if self.is_collected {
            return;
        }
        let db = &mut engine.db;
        if self.drafter.is_open() {
            if let Some(value) = self.drafter.advance() {
                db.discard_frozen(value);
            }
        } else if let Some(entry) = db.collected().big.pop() {
            if entry.value.is_huge() { self.huge.push(entry) } else { self.open(db, entry) }
        } else if !db.walk_snapshot() {
            self.hand_over(engine, 1);
            let Some(entry) = self.huge.pop() else {
                self.send(Batch::End);
                return self.stop_collecting(engine);
            };
            self.open(&engine.db, entry);
        }
        self.hand_over(engine, BATCH);
    }

    fn open(&mut self, db: &Keyspace, entry: BigEntry) {
        let BigEntry { database, key, deadline, stamp, value } = entry;
        self.drafter.open(database, &key, deadline, db.gauge().read(stamp), value);
    }

    /// Sends what has reached `least` bytes.
    #[inline]
    fn hand_over(&mut self, engine: &mut Engine, least: usize) {
        if self.is_collected {
            return;
        }
        let small = &mut engine.db.collected().small;
        let sends_small = small.bytes.len() >= least && !self.drafter.is_open();
        // The end of the last big value must go before any small one.
        if self.drafter.draft().bytes.len() >= if sends_small { 1 } else { least } {
            let draft = mem::take(&mut *self.drafter.draft());
            self.drafter.draft().bytes = self.spare_buffer();
            self.unwritten += draft.bytes.len();
            self.send(Batch::Big(draft));
        }
        if sends_small {
            let copies =
                mem::replace(small, Copies { bytes: self.spare_buffer(), runs: Vec::new() });
            self.unwritten += copies.bytes.len();
            self.send(Batch::Small(copies, engine.db.gauge()));
        }
    }

    fn spare_buffer(&mut self) -> Vec<u8> {
        self.spare_buffers.pop().unwrap_or_else(|| Vec::with_capacity(2 * BATCH))
    }

    fn leave_buffers_uncounted(&mut self) {
        // A buffer is sent when it is half full.
        let spare: usize = self.spare_buffers.iter().map(Vec::capacity).sum();
        self.uncounted.set(2 * self.unwritten + spare);
    }

    fn send(&mut self, batch: Batch) {
        self.leave_buffers_uncounted();
        // A thread that has failed says why when it is next heard from.
        _ = self.batches.send(batch);
    }

    /// Takes back the written buffers, and waits up to `patience` for the first.
    fn hear_from_thread(
        &mut self,
        engine: &mut Engine,
        mut patience: Duration,
    ) -> Option<io::Result<T>> {
        loop {
            match self.written.recv_timeout(mem::take(&mut patience)) {
                Ok(mut buffer) => {
                    self.unwritten -= buffer.len();
                    buffer.clear();
                    self.spare_buffers.extend((buffer.capacity() <= 4 * BATCH).then_some(buffer));
                    self.leave_buffers_uncounted();
                }
                Err(RecvTimeoutError::Timeout) => return None,
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.stop_collecting(engine);
        let thread = self.thread.take().expect("a snapshot is done only once");
        Some(thread.join().unwrap_or_else(|_| Err(io::Error::other("the writing thread failed"))))
    }

    fn stop_collecting(&mut self, engine: &mut Engine) {
        if !mem::replace(&mut self.is_collected, true) {
            let unread = self.huge.drain(..).map(|entry| entry.value).chain(self.drafter.close());
            unread.for_each(|value| engine.db.discard_frozen(value));
            engine.db.end_snapshot();
        }
    }
}
