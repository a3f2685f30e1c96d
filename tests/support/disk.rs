//! A disk in memory that keeps apart what the system's cache holds and what a power cut would
//! leave. Any one operation can be made to go wrong.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use ochre::persist::disk::{Access, Disk, File, Lock};
use parking_lot::{Mutex, MutexGuard};
use rand::RngExt;
use rand::rngs::SmallRng;

/// A write that meets one of these is torn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The operation fails. If it is a sync, its data is dropped, and later syncs succeed.
    Error,
    /// Until `mend`, nothing can grow.
    Full,
    /// The operation, and all after it, never happen.
    Halt,
}

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    stored: Vec<u8>,
    /// The system believes that so much of `cached` is stored.
    clean: usize,
    reserved: usize,
}

impl Inode {
    /// What is stored once the system has written back the first `len` bytes.
    fn written_back(&self, len: usize) -> Vec<u8> {
        let mut stored = self.stored.clone();
        stored.resize(self.clean, 0);
        [&stored, &self.cached[self.clean..len]].concat()
    }
}

/// The number of a file's inode, or `None` for a folder.
type Entry = Option<usize>;
/// One indivisible change to a folder: names that appear or go.
type Change = Vec<(PathBuf, Option<Entry>)>;

fn apply(names: &mut BTreeMap<PathBuf, Entry>, change: &Change) {
    for (path, entry) in change {
        match entry {
            Some(entry) => names.insert(path.clone(), *entry),
            None => names.remove(path),
        };
    }
}

#[derive(Clone, Default)]
struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, Entry>,
    stored_names: BTreeMap<PathBuf, Entry>,
    unsynced: Vec<Change>,
    operations: usize,
    plan: Option<(usize, Fault)>,
    lasting: Option<Fault>,
    locks: BTreeMap<PathBuf, Weak<()>>,
}

impl State {
    /// Counts an operation, and fails it if that is planned.
    fn operate(&mut self, needs_room: bool) -> io::Result<()> {
        let fault = self.plan.take_if(|plan| plan.0 == self.operations).map(|plan| plan.1);
        self.operations += 1;
        self.lasting = self.lasting.or(fault.filter(|&fault| fault != Fault::Error));
        match self.lasting.or(fault) {
            Some(Fault::Full) if needs_room => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            Some(Fault::Full) | None => Ok(()),
            Some(_) => Err(io::Error::from_raw_os_error(libc::EIO)),
        }
    }

    fn change(&mut self, change: Change) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        Ok(self.names.get(path).copied().flatten().ok_or(ErrorKind::NotFound)?)
    }
}

#[derive(Clone, Default)]
pub struct TestDisk(Arc<Mutex<State>>);

impl TestDisk {
    /// How many operations have changed or synced something.
    pub fn operations(&self) -> usize {
        self.0.lock().operations
    }

    pub fn plan(&self, operation: usize, fault: Fault) {
        self.0.lock().plan = Some((operation, fault));
    }

    pub fn strike(&self, fault: Fault) {
        let state = &mut *self.0.lock();
        state.plan = Some((state.operations, fault));
    }

    pub fn is_halted(&self) -> bool {
        self.0.lock().lasting == Some(Fault::Halt)
    }

    pub fn mend(&self) {
        let state = &mut *self.0.lock();
        (state.plan, state.lasting) = (None, None);
    }

    /// What a new process would find.
    pub fn after_kill(&self) -> Self {
        let State { inodes, names, stored_names, unsynced, .. } = self.0.lock().clone();
        Self(Arc::new(Mutex::new(State {
            inodes,
            names,
            stored_names,
            unsynced,
            ..State::default()
        })))
    }

    /// Each unsynced change to a folder may be lost. So may the unsynced end of each file, from any
    /// byte on, and zeros may stand in its place.
    pub fn after_power_cut(&self, random: &mut SmallRng) -> Self {
        let disk = self.after_kill();
        let mut guard = disk.0.lock();
        let state = &mut *guard;
        for change in state.unsynced.drain(..).filter(|_| random.random()) {
            apply(&mut state.stored_names, &change);
        }
        let stored = state.stored_names.clone();
        let has_folder = |path: &Path| {
            path.ancestors()
                .skip(1)
                .all(|folder| stored.contains_key(folder) || !state.names.contains_key(folder))
        };
        state.stored_names.retain(|path, _| has_folder(path));
        state.names = state.stored_names.clone();
        for inode in &mut state.inodes {
            if inode.clean < inode.cached.len() && random.random_ratio(3, 4) {
                inode.stored =
                    inode.written_back(random.random_range(inode.clean..=inode.cached.len()));
                if random.random_ratio(1, 4) {
                    inode.stored.resize(inode.cached.len(), 0);
                }
            }
            (inode.cached, inode.clean) = (inode.stored.clone(), inode.stored.len());
        }
        drop(guard);
        disk
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let state = self.0.lock();
        let files = state.names.iter().filter_map(|(path, entry)| Some((path.clone(), (*entry)?)));
        files.map(|(path, inode)| (path, state.inodes[inode].cached.clone())).collect()
    }

    pub fn put(&self, path: &Path, bytes: &[u8]) {
        self.create_folder(path.parent().unwrap()).unwrap();
        self.open(path, Access::Create).unwrap().write_all(bytes, &mut 0).unwrap();
    }

    fn operate(&self, needs_room: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.operate(needs_room).map(|()| state)
    }
}

impl Disk for TestDisk {
    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        let (locks, lock) = (&mut self.0.lock().locks, Arc::new(()));
        if locks.get(folder).is_some_and(|held| held.strong_count() > 0) {
            return Err(ErrorKind::WouldBlock.into());
        }
        locks.insert(folder.into(), Arc::downgrade(&lock));
        Ok(Box::new(lock))
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.operate(false)?;
        if !state.names.contains_key(folder) {
            state.change(vec![(folder.into(), Some(None))]);
        }
        Ok(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        let paths = state.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(paths.map(|path| path.file_name().unwrap().to_str().unwrap().into()).collect())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.operate(false)?;
        for change in state.unsynced.extract_if(.., |change| change[0].0.parent() == Some(folder)) {
            apply(&mut state.stored_names, &change);
        }
        Ok(())
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut state = if access == Access::Create { self.operate(true)? } else { self.0.lock() };
        if access == Access::Create {
            if let Ok(inode) = state.inode(path) {
                let inode = &mut state.inodes[inode];
                (inode.cached, inode.clean) = (Vec::new(), 0);
            } else {
                let inode = state.inodes.len();
                state.inodes.push(Inode::default());
                state.change(vec![(path.into(), Some(Some(inode)))]);
            }
        }
        Ok(Box::new(TestFile { disk: self.clone(), inode: state.inode(path)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.operate(false)?;
        let inode = state.inode(from)?;
        state.change(vec![(from.into(), None), (to.into(), Some(Some(inode)))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operate(false)?;
        state.inode(path)?;
        state.change(vec![(path.into(), None)]);
        Ok(())
    }
}

struct TestFile {
    disk: TestDisk,
    inode: usize,
}

impl File for TestFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().inodes[self.inode].cached.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let cached = &self.disk.0.lock().inodes[self.inode].cached;
        io::Read::read(&mut cached.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let state = &mut *self.disk.0.lock();
        let needs_room = offset as usize + bytes.len() > state.inodes[self.inode].reserved;
        // The fault's turn comes when the rest is offered.
        let is_torn = bytes.len() > 1 && state.plan.is_some_and(|plan| plan.0 == state.operations);
        let count = if is_torn { bytes.len() / 2 } else { bytes.len() };
        if !is_torn || state.lasting.is_some() || bytes.len() < 16 {
            state.operate(needs_room)?;
        }
        let cached = &mut state.inodes[self.inode].cached;
        assert_eq!(offset as usize, cached.len(), "files are only appended to");
        cached.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        match self.disk.operate(true) {
            Ok(mut state) => state.inodes[self.inode].reserved = (offset + len) as usize,
            Err(error) if error.kind() == ErrorKind::StorageFull => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let inode = &mut self.disk.operate(false)?.inodes[self.inode];
        inode.cached.truncate(len as usize);
        inode.clean = inode.clean.min(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.0.lock();
        let outcome = state.operate(false);
        let inode = &mut state.inodes[self.inode];
        if outcome.is_ok() {
            inode.stored = inode.written_back(inode.cached.len());
        }
        if state.lasting != Some(Fault::Halt) {
            inode.clean = inode.cached.len();
        }
        outcome
    }
}
