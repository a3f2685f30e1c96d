//! What is in the data folder, which of it to trust, and loading that. Nothing here changes a file.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::disk::{Access, File};
use super::folder::Folder;
use super::load::{self, Cause, Content, LoadError, Loaded, Meanwhile};
use super::manifest::{Fingerprint, Manifest};
use crate::config::{Config, describe_io};
use crate::engine::Engine;

pub fn failure(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot {action} {}: {}", path.display(), describe_io(error)),
    )
}

/// A file to load.
pub struct Source {
    pub path: PathBuf,
    file: Box<dyn File>,
    pub size: u64,
    pub content: Content,
}

impl Source {
    /// `None` if there is no such file.
    pub fn open(folder: &Folder, path: PathBuf, content: Content) -> io::Result<Option<Self>> {
        match folder.disk.open(&path, Access::Read).and_then(|file| Ok((file.size()?, file))) {
            Ok((size, file)) => Ok(Some(Self { path, file, size, content })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failure("read", &path, &error)),
        }
    }

    pub fn fingerprint(&self, name: &str) -> io::Result<Fingerprint> {
        Folder::fingerprint(name, &*self.file).map_err(|error| failure("read", &self.path, &error))
    }

    fn damage(&self, what: impl std::fmt::Display, remedy: &str) -> io::Error {
        let path = self.path.display();
        io::Error::other(format!("cannot load {path} {what}. Nothing has been changed. {remedy}"))
    }

    fn explain(&self, error: LoadError, is_last: bool) -> io::Error {
        let repair = if self.content == Content::Snapshot {
            "Put back a backup, or move the file away to start empty".into()
        } else if is_last && !self.is_snapshot() {
            format!(
                "Put back a backup; or copy the folder, and then keep the writes before the damage \
                 with: truncate -s {} '{}'",
                error.offset,
                self.path.display()
            )
        } else {
            FROM_BACKUP.into()
        };
        let remedy = match error.cause {
            Cause::Stopped => return ErrorKind::Interrupted.into(),
            Cause::Unreadable(_) => "Check the disk, and start again".into(),
            // A flipped bit in a name or a type looks the same.
            Cause::Refused(_) => format!(
                "Remove what is named with the server that wrote it, or change the settings. If it \
                 was never written, the file is damaged. {repair}"
            ),
            Cause::Damaged(_) => repair,
        };
        self.damage(error, &remedy)
    }

    fn is_snapshot(&self) -> bool {
        let mut head = [0; 5];
        self.file.reader(0).read_exact(&mut head).is_ok() && matches!(&head, b"REDIS" | b"VALKE")
    }
}

const FROM_BACKUP: &str =
    "Put back a backup of the log's folder, or move the log away to start from the snapshot";

/// A log that was found: in parts with a manifest, or in the one file of Redis 6 and before.
pub struct FoundLog {
    pub manifest: Option<Manifest>,
    /// What to move away to be rid of it.
    pub path: PathBuf,
}

impl FoundLog {
    pub fn find(folder: &Folder) -> io::Result<Option<Self>> {
        let path = folder.log_path.clone();
        if let Some(source) = Source::open(folder, folder.manifest_path(), Content::Log)? {
            let mut text = Vec::new();
            let reading = source.file.reader(0).read_to_end(&mut text);
            reading.map_err(|error| failure("read", &source.path, &error))?;
            let manifest = Manifest::parse(&text).map_err(|(offset, reason)| {
                source.damage(format_args!("at offset {offset}: {reason}"), FROM_BACKUP)
            })?;
            return Ok(Some(Self { manifest: Some(manifest), path }));
        }
        if let Some(single) =
            Source::open(folder, folder.path.join(&folder.log_name), Content::Log)?
        {
            return Ok(Some(Self { manifest: None, path: single.path }));
        }
        let names = match folder.disk.list(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names.map_err(|error| failure("read", &path, &error))?,
        };
        let has_parts = names.iter().any(|name| folder.sequence_of(name).is_some());
        if has_parts && !names.contains(&folder.draft_manifest_name()) {
            return Err(missing(&folder.manifest_path(), "the files of a log are beside it"));
        }
        Ok(None)
    }

    pub fn sources(&self, folder: &Folder) -> io::Result<Vec<Source>> {
        let paths = match &self.manifest {
            Some(manifest) => manifest.parts().map(|part| self.path.join(&part.name)).collect(),
            None => vec![self.path.clone()],
        };
        let open = |path: PathBuf| {
            // An empty file is a log of no commands, but no snapshot.
            let is_snapshot = path.to_string_lossy().ends_with(".base.rdb");
            let content = if is_snapshot { Content::Base } else { Content::Log };
            let source = Source::open(folder, path.clone(), content)?;
            source.ok_or_else(|| missing(&path, "the manifest names it"))
        };
        paths.into_iter().map(open).collect()
    }
}

fn missing(path: &Path, why_expected: &str) -> io::Error {
    io::Error::other(format!(
        "{} is missing, but {why_expected}. Nothing has been changed. {FROM_BACKUP}",
        path.display()
    ))
}

/// What a start loads.
#[derive(Default)]
pub struct Plan {
    pub sources: Vec<Source>,
    /// Present if the sources are a log.
    pub log: Option<FoundLog>,
    /// The snapshot, if the sources hold all that it does.
    pub covered: Option<Fingerprint>,
}

impl Plan {
    pub fn make(folder: &Folder, config: &Config) -> io::Result<Self> {
        let dump = Source::open(folder, folder.path.join(&config.dbfilename), Content::Snapshot)?;
        let fingerprint =
            dump.as_ref().map(|dump| dump.fingerprint(&config.dbfilename)).transpose()?;
        let log = if config.has_appendonly_line && !config.appendonly {
            if let Ok(Some(log)) = FoundLog::find(folder) {
                tracing::warn!("Not loading the log in {}: appendonly is no", log.path.display());
            }
            None
        } else {
            let is_one_off = |log: &FoundLog| log.manifest.as_ref().is_some_and(|it| it.is_one_off);
            let mut log = FoundLog::find(folder)?;
            if let Some(log) = log.take_if(|log| !config.appendonly && is_one_off(log)) {
                let log = log.path.display();
                tracing::warn!(
                    "Not loading {log}, which was written with the log off. To load it, set appendonly yes"
                );
            }
            log
        };
        let Some(log) = log else {
            return Ok(Self { sources: Vec::from_iter(dump), log: None, covered: fingerprint });
        };
        let single = folder.path.join(&folder.log_name);
        if log.path != single && folder.disk.open(&single, Access::Read).is_ok() {
            let (single, log) = (single.display(), log.path.display());
            tracing::warn!("Not loading {single}. To load it, move {log} away");
        }
        let known = log.manifest.as_ref().map_or(&[][..], |manifest| &manifest.snapshots);
        let covered = fingerprint.filter(|fingerprint| known.contains(fingerprint));
        if let Some(dump) = dump.filter(|_| covered.is_none()) {
            let (dump, log) = (dump.path.display(), log.path.display());
            if !config.has_appendonly_line {
                return Err(io::Error::other(format!(
                    "the snapshot {dump} was not saved along with the log {log}, so they may hold \
                     different data, and no appendonly line says which to load. To keep the \
                     snapshot's data, move {log} away. To keep the log's, move {dump} away, or \
                     start with --appendonly yes"
                )));
            }
            tracing::warn!(
                "Not loading {dump}, which may differ from the log: appendonly is yes. To load it, \
                 stop with SHUTDOWN NOSAVE before a save replaces it, and move {log} away"
            );
        }
        Ok(Self { sources: log.sources(folder)?, log: Some(log), covered })
    }
}

/// Loads the sources in turn. `meanwhile` gets the bytes done of all. If it stops the load, the
/// error is `Interrupted`.
pub fn load_all(
    engine: &mut Engine,
    sources: &[Source],
    meanwhile: Meanwhile,
) -> io::Result<Vec<Loaded>> {
    let (mut all, mut before) = (Vec::new(), 0);
    for (index, source) in sources.iter().enumerate() {
        // A rewrite names its new file a moment before the log moves there.
        let is_last = sources[index + 1..].iter().all(|later| later.size == 0);
        let mut report = |engine: &mut Engine, done| meanwhile(engine, before + done);
        let hides_keys = engine.config.hide_user_data_from_log;
        let mut loaded =
            load::load(engine, source.file.reader(0), source.size, source.content, &mut report)
                .map_err(|mut error| {
                    error.key.take_if(|_| hides_keys);
                    source.explain(error, is_last)
                })?;
        if loaded.is_torn && !(is_last && engine.config.aof_load_truncated) {
            let what =
                format!("at offset {}: it ends in half a command or transaction", loaded.len);
            let remedy = "To go on without that, start with --aof-load-truncated yes";
            return Err(source.damage(what, if is_last { remedy } else { FROM_BACKUP }));
        }
        if let Some((count, first)) = &mut loaded.skipped {
            first.key.take_if(|_| hides_keys);
            tracing::warn!(
                "Skipped {count} commands of {} that do not fit the data, as happens after a \
                 script's redis.set_repl(redis.REPL_NONE). The first is {first}",
                source.path.display()
            );
        }
        before += source.size;
        all.push(loaded);
    }
    Ok(all)
}
