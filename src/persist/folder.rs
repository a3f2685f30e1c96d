//! The data folder, and the steps that change its files. A crash after any operation of a step
//! leaves a folder that the next start accepts.
//!
//! The manifest is the point of commitment: a part of the log counts from when it is named there.
//! These steps wait for the disk, so while the server serves they run on other threads.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};
use xxhash_rust::xxh3::Xxh3;

use super::disk::{Access, Disk, File, Lock};
use super::manifest::{Fingerprint, Manifest, Part};
use crate::config::Config;

const TEMPORARY_SNAPSHOT: &str = "temp-ochre-";
/// How much of each end of a snapshot its fingerprint covers.
const FINGERPRINTED: u64 = 64 << 10;
const INCREMENTAL_SYNC: u64 = 4 << 20;

pub struct Folder {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
    pub log_path: PathBuf,
    /// `appendfilename`.
    pub log_name: String,
    /// The snapshot that the next start is likely to look for.
    first_snapshot_name: String,
    lock: Mutex<Option<Lock>>,
    contents: Mutex<Contents>,
    /// The folder that the server started in, if this is another, and its snapshots.
    home: Option<(PathBuf, Snapshots)>,
}

/// By name.
type Snapshots = BTreeMap<String, Fingerprint>;

#[derive(Default)]
struct Contents {
    /// The manifest on disk, or one that is as good.
    manifest: Manifest,
    /// Those that this server has loaded or written.
    snapshots: Snapshots,
    /// Those that were replaced, but that a power cut could still bring back.
    replaced: Vec<Fingerprint>,
    last_sequence: i64,
}

impl Contents {
    fn fingerprints(&self) -> Vec<Fingerprint> {
        self.snapshots.values().chain(&self.replaced).copied().collect()
    }
}

/// Set when a job is given up. Its thread may be anywhere, but takes no further step.
pub type Cancelled = Arc<AtomicBool>;

/// The files of a log that is being rewritten.
pub struct NewParts {
    pub base: NewFile,
    pub increment: Box<dyn File>,
    /// What names them.
    pub manifest: Manifest,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, config: &Config) -> Self {
        Self {
            disk,
            path: config.dir.clone(),
            log_path: config.dir.join(&config.appenddirname),
            log_name: config.appendfilename.clone(),
            first_snapshot_name: config.dbfilename.clone(),
            lock: Mutex::default(),
            contents: Mutex::default(),
            home: None,
        }
    }

    /// The folder for a new `dir`. Back in the first, the snapshots there are still known.
    pub fn moved(&self, config: &Config) -> Self {
        let own = || (self.path.clone(), self.contents.lock().snapshots.clone());
        let (home, mut new) =
            (self.home.clone().unwrap_or_else(own), Self::new(self.disk.clone(), config));
        new.first_snapshot_name.clone_from(&self.first_snapshot_name);
        if home.0 == new.path {
            new.contents.get_mut().snapshots = home.1;
        } else {
            new.home = Some(home);
        }
        new
    }

    /// Keeps other servers out. It comes before any change.
    pub fn claim(&self) -> io::Result<()> {
        let mut lock = self.lock.lock();
        if lock.is_none() {
            *lock = Some(match self.disk.lock(&self.path) {
                Ok(lock) => lock,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let path = self.path.display();
                    return Err(io::Error::other(format!(
                        "another server keeps its data in {path}: give each a dir of its own"
                    )));
                }
                Err(error) => {
                    let path = self.path.display();
                    tracing::warn!("Cannot lock {path}, so another server could use it: {error}");
                    Box::new(())
                }
            });
        }
        Ok(())
    }

    pub fn release(&self) {
        *self.lock.lock() = None;
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.log_path.join(format!("{}.manifest", self.log_name))
    }

    /// While there is no manifest yet, this file also marks the parts beside it as unfinished.
    pub fn draft_manifest_name(&self) -> String {
        format!("temp-{}.manifest", self.log_name)
    }

    /// The number in the name of a part of this log.
    pub fn sequence_of(&self, name: &str) -> Option<i64> {
        let (number, kind) =
            name.strip_prefix(&self.log_name)?.strip_prefix('.')?.split_once('.')?;
        number.parse().ok().filter(|_| matches!(kind, "base.rdb" | "base.aof" | "incr.aof"))
    }

    /// Tells a snapshot from every other. Its head has its time, or a random field if it is Ochre's,
    /// and its tail has its checksum.
    pub fn fingerprint(name: &str, file: &dyn File) -> io::Result<Fingerprint> {
        let (size, mut ends) = (file.size()?, Vec::new());
        for start in [0, size.saturating_sub(FINGERPRINTED)] {
            file.reader(start).take(FINGERPRINTED).read_to_end(&mut ends)?;
        }
        let mut hash = Xxh3::with_seed(size);
        [name.as_bytes(), &ends].iter().for_each(|bytes| hash.update(bytes));
        Ok(hash.digest128())
    }

    /// Takes in what was found at the start. `snapshot` is one that the loaded data covers.
    pub fn adopt(&self, manifest: Manifest, snapshot: Option<Fingerprint>) {
        let mut contents = self.contents.lock();
        contents.manifest = manifest;
        contents.snapshots.extend(snapshot.map(|sum| (self.first_snapshot_name.clone(), sum)));
    }

    fn contents_unless(&self, cancelled: &Cancelled) -> io::Result<MutexGuard<'_, Contents>> {
        let contents = self.contents.lock();
        if cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other("it was cancelled"));
        }
        Ok(contents)
    }

    pub fn new_snapshot(&self, id: u64, syncs_as_it_goes: bool) -> io::Result<NewFile> {
        let path = self.path.join(format!("{TEMPORARY_SNAPSHOT}{id:016x}.rdb"));
        NewFile::create(&self.disk, path, syncs_as_it_goes)
    }

    /// Puts a synced snapshot in place. If the log holds all that it does, the manifest names both
    /// it and the one before, for as long as either may be found.
    pub fn install_snapshot(
        &self,
        mut new: NewFile,
        name: String,
        is_covered_by_log: bool,
        cancelled: &Cancelled,
    ) -> io::Result<()> {
        let fingerprint = Self::fingerprint(&name, &*new.file)?;
        let mut contents = self.contents_unless(cancelled)?;
        if is_covered_by_log {
            let mut manifest = contents.manifest.clone();
            manifest.snapshots.push(fingerprint);
            self.write_manifest(&mut contents, manifest)?;
        }
        self.disk.rename(&new.path, &self.path.join(&name))?;
        new.is_kept = true;
        contents.snapshots.retain(|name, _| *name == self.first_snapshot_name);
        let replaced = contents.snapshots.insert(name, fingerprint);
        contents.replaced.extend(replaced);
        self.disk.sync_folder(&self.path)?;
        contents.replaced.clear();
        if is_covered_by_log {
            self.update_manifest(&mut contents)?;
        }
        Ok(())
    }

    /// Makes the files for a rewrite. If the log `goes_on`, the manifest gains the new increment.
    pub fn begin_rewrite(
        &self,
        goes_on: bool,
        syncs_as_it_goes: bool,
        cancelled: &Cancelled,
    ) -> io::Result<NewParts> {
        let mut contents = self.contents_unless(cancelled)?;
        if !goes_on {
            self.disk.create_folder(&self.log_path)?;
            self.disk.sync_folder(&self.path)?;
            self.disk.open(&self.log_path.join(self.draft_manifest_name()), Access::Create)?;
            self.disk.sync_folder(&self.log_path)?;
        }
        let (part, increment) = self.add_increment(&mut contents, goes_on)?;
        let name = format!("{}.{}.base.rdb", self.log_name, part.sequence);
        let mut base = NewFile::create(&self.disk, self.log_path.join(&name), syncs_as_it_goes)?;
        base.companion = (!goes_on).then(|| self.log_path.join(&part.name));
        let manifest = Manifest {
            base: Some(Part { name, sequence: part.sequence }),
            increments: vec![part],
            ..Manifest::default()
        };
        Ok(NewParts { base, increment, manifest })
    }

    /// Makes the new parts the log, and deletes all others. The base has been synced.
    pub fn finish_rewrite(
        &self,
        mut base: NewFile,
        manifest: Manifest,
        cancelled: &Cancelled,
    ) -> io::Result<()> {
        let mut contents = self.contents_unless(cancelled)?;
        self.disk.sync_folder(&self.log_path)?;
        // From here on, even a failure may leave the new manifest on the disk.
        base.is_kept = true;
        let old = contents.manifest.clone();
        let snapshots = contents.fingerprints();
        self.write_manifest(&mut contents, Manifest { snapshots, ..manifest })?;
        self.remove_unused(&contents.manifest, &Vec::from_iter(old.parts().chain(&old.history)));
        Ok(())
    }

    /// Opens the end of a log that has been loaded, and clears away what a crash has left.
    pub fn resume_log(&self) -> io::Result<Box<dyn File>> {
        let mut contents = self.contents.lock();
        // A process that was killed may have left any of this in the system's cache only.
        for folder in [&self.path, &self.log_path] {
            self.disk.sync_folder(folder)?;
        }
        let mut last = None;
        for part in &contents.manifest.increments {
            last.insert(self.disk.open(&self.log_path.join(&part.name), Access::Write)?).sync()?;
        }
        let history = contents.manifest.history.clone();
        if let Err(error) = self.update_manifest(&mut contents) {
            tracing::warn!("Cannot update {}: {error}", self.manifest_path().display());
        }
        self.remove_unused(&contents.manifest, &Vec::from_iter(&history));
        last.map_or_else(|| Ok(self.add_increment(&mut contents, true)?.1), Ok)
    }

    pub fn remove_unfinished_snapshots(&self) {
        self.remove_all(&self.path, |name| name.starts_with(TEMPORARY_SNAPSHOT));
    }

    fn add_increment(
        &self,
        contents: &mut Contents,
        is_named: bool,
    ) -> io::Result<(Part, Box<dyn File>)> {
        let names = self.disk.list(&self.log_path)?;
        let used = names.iter().filter_map(|name| self.sequence_of(name));
        let named = contents.manifest.parts().map(|part| part.sequence);
        let last = used.chain(named).fold(contents.last_sequence, i64::max);
        let sequence = last.checked_add(1).ok_or(ErrorKind::InvalidData)?;
        contents.last_sequence = sequence;
        let part = Part { name: format!("{}.{sequence}.incr.aof", self.log_name), sequence };
        let file = self.disk.open(&self.log_path.join(&part.name), Access::Create)?;
        if is_named {
            self.disk.sync_folder(&self.log_path)?;
            let mut manifest = contents.manifest.clone();
            manifest.increments.push(part.clone());
            self.write_manifest(contents, manifest)?;
        }
        Ok((part, file))
    }

    /// Takes out of the manifest what is no longer there, or needed.
    fn update_manifest(&self, contents: &mut Contents) -> io::Result<()> {
        let snapshots = contents.fingerprints();
        let (history, is_one_off) = (Vec::new(), false);
        let manifest = Manifest { snapshots, history, is_one_off, ..contents.manifest.clone() };
        if manifest == contents.manifest { Ok(()) } else { self.write_manifest(contents, manifest) }
    }

    fn write_manifest(&self, contents: &mut Contents, manifest: Manifest) -> io::Result<()> {
        let draft = self.log_path.join(self.draft_manifest_name());
        let file = self.disk.open(&draft, Access::Create)?;
        file.write_all(manifest.to_string().as_bytes(), &mut 0)?;
        file.sync()?;
        self.disk.rename(&draft, &self.manifest_path())?;
        self.disk.sync_folder(&self.log_path)?;
        contents.manifest = manifest;
        Ok(())
    }

    /// `old` are parts that may have names of another pattern.
    fn remove_unused(&self, manifest: &Manifest, old: &[&Part]) {
        let draft = self.draft_manifest_name();
        self.remove_all(&self.log_path, |name| {
            let is_ours =
                self.sequence_of(name).is_some() || old.iter().any(|old| old.name == name);
            name == draft || is_ours && manifest.parts().all(|part| part.name != name)
        });
    }

    fn remove_all(&self, folder: &Path, is_unused: impl Fn(&str) -> bool) {
        for name in self.disk.list(folder).iter().flatten().filter(|name| is_unused(name)) {
            if let Err(error) = self.disk.remove(&folder.join(name)) {
                tracing::warn!("Cannot delete {}: {error}", folder.join(name).display());
            }
        }
    }
}

/// A snapshot that is being written. It is deleted unless it is put in place.
pub struct NewFile {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// A file that is of no use without this one.
    companion: Option<PathBuf>,
    file: Box<dyn File>,
    size: u64,
    /// One big sync at the end would hold up the log's.
    next_sync: Option<u64>,
    is_kept: bool,
}

impl NewFile {
    fn create(disk: &Arc<dyn Disk>, path: PathBuf, syncs_as_it_goes: bool) -> io::Result<Self> {
        let file = disk.open(&path, Access::Create)?;
        let next_sync = syncs_as_it_goes.then_some(INCREMENTAL_SYNC);
        Ok(Self {
            disk: disk.clone(),
            path,
            companion: None,
            file,
            size: 0,
            next_sync,
            is_kept: false,
        })
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes, &mut self.size)?;
        if let Some(next_sync) = self.next_sync.as_mut().filter(|next| **next <= self.size) {
            *next_sync = self.size + INCREMENTAL_SYNC;
            self.file.sync()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        for path in self.companion.iter().chain([&self.path]).filter(|_| !self.is_kept) {
            // What stays is cleared away at the next start.
            _ = self.disk.remove(path);
        }
    }
}
