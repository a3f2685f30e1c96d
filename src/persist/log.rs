//! The open end of the append-only log: writing effects to it, and having them synced.
//!
//! The engine's thread writes, once a turn, which only copies to the system's cache. The worker
//! syncs. Room is set aside ahead, so a full disk is usually found before it costs a write.

use std::io;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::disk::{File, is_full};
use super::worker::{Task, Worker};
use crate::base::clock::Millis;
use crate::base::memory::Uncounted;

/// The least room that must be left after a write, and how many more such writes it must hold.
const LEAST_ROOM: u64 = 16 << 10;
const WRITES_OF_ROOM: u64 = 4;
const LARGEST_RESERVATION: u64 = 4 << 20;

/// A file of the log. Once a sync has failed, the system may have dropped the data and still report
/// success the next time, so all later syncs fail too.
pub struct LogFile {
    file: Box<dyn File>,
    syncing: Mutex<()>,
    has_failed: AtomicBool,
    /// The log has gone on in another file, so a rewrite may delete this one.
    is_retired: AtomicBool,
}

impl LogFile {
    pub fn sync(&self) -> io::Result<()> {
        let _alone = self.syncing.lock();
        self.check()?;
        let outcome = self.file.sync().and_then(|()| self.check_place());
        outcome.inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }

    /// A file that has been moved or deleted still takes writes, which no start would find.
    fn check_place(&self) -> io::Result<()> {
        match self.file.is_displaced() && !self.is_retired.load(Ordering::SeqCst) {
            true => Err(io::Error::other("the log has been moved or deleted")),
            false => Ok(()),
        }
    }

    fn check(&self) -> io::Result<()> {
        match self.has_failed.load(Ordering::Relaxed) {
            true => Err(io::Error::other("the log could not be synced")),
            false => Ok(()),
        }
    }

    fn new(file: Box<dyn File>) -> Arc<Self> {
        let (syncing, has_failed, is_retired) = Default::default();
        Arc::new(Self { file, syncing, has_failed, is_retired })
    }
}

struct Sync {
    task: Task<()>,
    offset: u64,
    /// It is of the previous file. Until it is done nothing goes in the new one, or a power cut
    /// could leave a gap between the two.
    is_of_previous: bool,
    is_late: bool,
}

/// An error from any method means that the file can no longer be trusted.
pub struct Log {
    worker: Worker,
    pub file: Arc<LogFile>,
    len: u64,
    reserved: u64,
    wanted_room: u64,
    /// The size of the parts before this file.
    pub earlier_len: u64,
    /// Effects that are yet to be written, and the offset after them.
    backlog: Vec<u8>,
    taken: u64,
    uncounted: Uncounted,
    /// The offsets of effects up to which the file, and the disk, have all.
    pub written: u64,
    pub synced: u64,
    sync: Option<Sync>,
    pub last_sync_start: Millis,
    noted_second: i64,
    /// Why there is no room for more.
    pub lack_of_room: Option<io::Error>,
    /// There is no room even for the backlog.
    pub is_stuck: bool,
    pub late_syncs: u64,
}

impl Log {
    /// Continues a synced `file` of `len` bytes with the effects from `offset` on.
    pub fn new(worker: Worker, file: Box<dyn File>, len: u64, offset: u64) -> Self {
        Self {
            worker,
            file: LogFile::new(file),
            len,
            reserved: len,
            wanted_room: LEAST_ROOM,
            earlier_len: 0,
            backlog: Vec::new(),
            taken: offset,
            uncounted: Uncounted::default(),
            written: offset,
            synced: offset,
            sync: None,
            last_sync_start: 0,
            noted_second: 0,
            lack_of_room: None,
            is_stuck: false,
            late_syncs: 0,
        }
    }

    /// The size of all parts.
    pub fn size(&self) -> u64 {
        self.earlier_len + self.len
    }

    pub fn backlog_len(&self) -> usize {
        self.backlog.len()
    }

    pub fn is_syncing(&self) -> bool {
        self.sync.is_some()
    }

    /// Puts the time before the next effects, once a second.
    pub fn note_time(&mut self, second: i64) {
        if mem::replace(&mut self.noted_second, second) != second {
            self.backlog.extend(format!("#TS:{second}\r\n").bytes());
        }
    }

    /// Writes `effects`, which end at `offset`, or else keeps them for later.
    pub fn append(&mut self, effects: &[u8], offset: u64) -> io::Result<()> {
        self.taken = offset;
        if self.backlog.is_empty() && !self.awaits_previous() {
            return self.write(effects);
        }
        self.defer(effects);
        if self.is_stuck { Ok(()) } else { self.catch_up() }
    }

    fn defer(&mut self, bytes: &[u8]) {
        self.backlog.extend_from_slice(bytes);
        self.uncounted.set(self.backlog.capacity());
    }

    /// Writes the backlog, and looks again for room if there was none.
    pub fn catch_up(&mut self) -> io::Result<()> {
        if self.awaits_previous() {
            return Ok(());
        }
        let backlog = mem::take(&mut self.backlog);
        self.uncounted.set(0);
        self.write(&backlog)
    }

    /// Counts a sync that is still under way when the next `is_due`.
    pub fn note_lateness(&mut self, is_due: bool) {
        if let Some(sync) = self.sync.as_mut().filter(|sync| is_due && !sync.is_of_previous) {
            self.late_syncs += u64::from(!mem::replace(&mut sync.is_late, true));
        }
    }

    fn awaits_previous(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| sync.is_of_previous)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let start = self.len;
        match self.file.file.write_all(bytes, &mut self.len) {
            Err(error) if is_full(&error) => {
                self.defer(&bytes[(self.len - start) as usize..]);
                (self.lack_of_room, self.is_stuck) = (Some(error), true);
                return Ok(());
            }
            outcome => outcome?,
        }
        (self.written, self.is_stuck) = (self.taken, false);
        let room = LEAST_ROOM.max(WRITES_OF_ROOM * bytes.len() as u64);
        self.wanted_room =
            if self.lack_of_room.is_some() { room.max(self.wanted_room) } else { room };
        self.lack_of_room = self.reserve().err();
        Ok(())
    }

    fn reserve(&mut self) -> io::Result<()> {
        if self.len + self.wanted_room <= self.reserved {
            return Ok(());
        }
        let start = self.reserved.max(self.len);
        let mut reserve = |len| {
            let end = self.len + len;
            self.file.file.reserve(start, end - start).map(|()| self.reserved = end)
        };
        let ample = self.wanted_room + (start / 4).clamp(LEAST_ROOM, LARGEST_RESERVATION);
        reserve(ample).or_else(|_| reserve(self.wanted_room))
    }

    /// Has what is written synced, unless a sync is under way.
    pub fn start_sync(&mut self, now: Millis) {
        if self.sync.is_none() && self.synced < self.written {
            self.last_sync_start = now;
            self.sync_in_background(self.file.clone(), false);
        }
    }

    fn sync_in_background(&mut self, file: Arc<LogFile>, is_of_previous: bool) {
        let task = self.worker.run(move || file.sync());
        self.sync = Some(Sync { task, offset: self.written, is_of_previous, is_late: false });
    }

    /// Takes in the outcome of a sync, if there is one or `waits` says to wait for it.
    #[inline]
    pub fn collect_sync(&mut self, waits: bool) -> io::Result<()> {
        let Some(sync) = &self.sync else { return self.file.check() };
        let Some(outcome) = sync.task.outcome(waits) else { return Ok(()) };
        outcome?;
        let was_of_previous = sync.is_of_previous;
        (self.synced, self.sync) = (sync.offset, None);
        if was_of_previous { self.catch_up() } else { Ok(()) }
    }

    /// Waits until nothing but a lack of room can keep effects out of the file.
    pub fn await_previous(&mut self) -> io::Result<()> {
        self.collect_sync(self.awaits_previous())
    }

    /// Waits until all that is written is on the disk.
    pub fn sync_now(&mut self, now: Millis) -> io::Result<()> {
        self.collect_sync(true)?;
        self.start_sync(now);
        self.collect_sync(true)?;
        self.file.check_place()
    }

    /// Goes on in a new, empty file. There must be no backlog.
    pub fn switch_to(&mut self, file: Box<dyn File>) {
        // The worker closes it too, which can take long if it has been deleted.
        let previous = mem::replace(&mut self.file, LogFile::new(file));
        previous.is_retired.store(true, Ordering::SeqCst);
        self.sync_in_background(previous, true);
        self.earlier_len += mem::take(&mut self.len);
        (self.reserved, self.noted_second) = (0, 0);
    }

    pub fn close(self) {
        let Self { worker, file, .. } = self;
        worker.run(move || {
            drop(file);
            Ok(())
        });
    }
}
