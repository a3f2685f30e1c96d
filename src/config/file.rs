//! Reading redis.conf: one directive a line, later lines overriding earlier ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::kinds::{describe, path_of};
use super::spelling::describe_unknown;
use super::{Config, Layout, REFUSED_DIRECTIVES, SECRET_SETTINGS, Setting};
use crate::base::words;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The directives that are not settings.
pub(super) const OTHER_DIRECTIVES: &[&str] = &["include", "rename-command", "user"];

/// Why the server cannot start with the settings it was given: the place, then the cause.
#[derive(Debug, PartialEq, Eq)]
pub struct ConfigError(String);

impl ConfigError {
    pub(super) fn new(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{place}: {cause}"))
    }

    pub(super) fn unreadable(source: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(format_args!("cannot read {source}"), describe(error))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

/// A `rename-command` directive. Only the command table can tell whether it is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    pub from: Vec<u8>,
    /// Empty to disable the command.
    pub to: Vec<u8>,
    /// Where the directive stands, for errors.
    pub place: String,
}

/// A `user` directive. Only the command table can tell whether it is valid. It is not a setting,
/// so that CONFIG GET cannot show its passwords.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserLine {
    pub name: Vec<u8>,
    pub rules: Vec<Vec<u8>>,
    /// Where the directive stands, for errors.
    pub place: String,
}

/// Applies directives to a configuration.
#[derive(Default)]
pub(super) struct Reader {
    pub config: Config,
    /// The settings that some directive has set.
    seen: BTreeSet<&'static str>,
    /// The included files that are being read, one inside the other.
    open_files: Vec<PathBuf>,
    /// What is wrong with the last `dir`. It waits, as an option may name another one.
    bad_dir: Option<ConfigError>,
}

impl Reader {
    /// A reader for which relative paths start from `directory`.
    pub fn starting_in(directory: &Path) -> Self {
        let mut reader = Self::default();
        (reader.config.dir, reader.config.started_in) = (directory.into(), directory.into());
        reader
    }

    pub fn finish(mut self) -> Result<Config, ConfigError> {
        if self.config.cluster_enabled {
            self.config
                .fit_to_cluster()
                .map_err(|cause| ConfigError::new("cluster-enabled", cause))?;
        }
        self.bad_dir.map_or(Ok(self.config), Err)
    }

    pub fn read_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let text =
            fs::read(path).map_err(|error| ConfigError::unreadable(path.display(), &error))?;
        self.read_text(&path.display().to_string(), &text)
    }

    pub fn read_text(&mut self, source: &str, text: &[u8]) -> Result<(), ConfigError> {
        if text.contains(&0) {
            return Err(ConfigError::new(source, "this is UTF-16 or not text; save it as UTF-8"));
        }
        for (number, line) in (1..).zip(lines(text)) {
            let place = || format!("{source}, line {number}");
            let words =
                directive(line).ok_or_else(|| ConfigError::new(place(), "unbalanced quotes"))?;
            if let [name, values @ ..] = &words[..] {
                self.apply(&place(), name, values)?;
            }
        }
        Ok(())
    }

    /// Applies one directive. `place` says where it stands, for errors.
    pub fn apply(
        &mut self,
        place: &str,
        name: &[u8],
        values: &[Vec<u8>],
    ) -> Result<(), ConfigError> {
        let outcome = match (&name.to_ascii_lowercase()[..], values) {
            (b"include", [pattern]) => return self.include(place, pattern),
            (b"include", _) => Err("'include' takes one path".into()),
            (b"rename-command", [from, to]) => {
                let (from, to, place) = (from.clone(), to.clone(), place.into());
                self.config.renames.push(Rename { from, to, place });
                Ok(())
            }
            (b"rename-command", _) => {
                Err("'rename-command' takes a command, then its new name or \"\"".into())
            }
            (b"user", [name, rules @ ..]) => {
                let (name, rules, place) = (name.clone(), rules.to_vec(), place.into());
                self.config.users.push(UserLine { name, rules, place });
                Ok(())
            }
            (b"user", []) => Err("'user' takes a name, then its rules".into()),
            (b"dir", [path]) => {
                self.bad_dir =
                    self.set(b"dir", values).err().map(|cause| ConfigError::new(place, cause));
                if self.bad_dir.is_some() {
                    self.config.dir.push(path_of(path));
                }
                Ok(())
            }
            (name, _) => self.set(name, values),
        };
        self.config.has_appendonly_line = self.seen.contains("appendonly");
        if !self.config.has_appendonly_line {
            // `save ""` alone is how Redis is told to keep nothing.
            self.config.appendonly = !self.config.save.is_empty();
        }
        outcome.map_err(|cause| ConfigError::new(place, cause))
    }

    fn set(&mut self, name: &[u8], values: &[Vec<u8>]) -> Result<(), String> {
        if let Some((name, reason)) = REFUSED_DIRECTIVES.iter().find(|row| row.0.as_bytes() == name)
        {
            return Err(format!("{name}: {reason}"));
        }
        let setting = Setting::find(name).ok_or_else(|| describe_unknown(name))?;
        let name = name.escape_ascii();
        match values {
            [] => return Err(format!("'{name}' needs a value")),
            // Among several words, a comment would pass for part of the value.
            [_, rest @ ..] if rest.iter().any(|word| word.starts_with(b"#")) => {
                return Err("a comment needs a line of its own".into());
            }
            [_, _, ..] if setting.layout == Layout::OneWord => {
                return Err(format!("'{name}' takes one value, but has {}", values.len()));
            }
            _ => {}
        }
        let mut value = values.join(&b' ');
        let given = format!("{name} \"{}\"", value.escape_ascii());
        let is_repeated = !self.seen.insert(setting.name());
        if is_repeated && matches!(setting.layout, Layout::List(_)) && !value.is_empty() {
            value = [setting.get(&self.config), value].join(&b' ').trim_ascii_start().to_vec();
        }
        setting.set(&mut self.config, &value).map_err(|cause| {
            // A missing value or line break puts the next directive in this one's value.
            let folded = given.to_ascii_lowercase();
            // Before an "@", a URL has a login.
            let mut secrets = SECRET_SETTINGS.iter().chain(&["user ", "@"]);
            match secrets.any(|secret| folded.contains(secret)) {
                true => format!("{name}: {cause}"),
                false => format!("{given}: {cause}"),
            }
        })
    }

    fn include(&mut self, place: &str, pattern: &[u8]) -> Result<(), ConfigError> {
        let fail = |cause| ConfigError::new(place, cause);
        for path in expand(&self.config.dir, pattern).map_err(fail)? {
            let unreadable = |error| ConfigError::unreadable(path.display(), &error).to_string();
            let path = path.canonicalize().map_err(unreadable).map_err(fail)?;
            if self.open_files.contains(&path) {
                return Err(fail(format!("{} includes itself", path.display())));
            }
            self.open_files.push(path.clone());
            self.read_file(&path)?;
            self.open_files.pop();
        }
        Ok(())
    }
}

/// The lines of `text`, each with the LF, CRLF or CR that ends it.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|&byte, &next| byte != b'\n' && (byte != b'\r' || matches!(next, b'\n' | b'\r')))
}

/// The words of a line: none for a comment, and `None` if its quotes are unbalanced.
pub(super) fn directive(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    // Files that were joined end to end have a mark at the start of each.
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
    if line.starts_with(b"#") { Some(Vec::new()) } else { words::split(line) }
}

/// The files that `pattern` names, in order. With wildcards, it may match none.
/// As in Redis, a relative path starts from `dir`, not from the including file.
fn expand(dir: &Path, pattern: &[u8]) -> Result<Vec<PathBuf>, String> {
    if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(vec![dir.join(path_of(pattern))]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(path_of(pattern));
    let pattern = pattern.to_str().ok_or("a path with wildcards must be UTF-8")?;
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let paths = glob::glob_with(pattern, glob::MatchOptions { case_sensitive: true, ..options });
    let paths = paths.map_err(|error| format!("include {pattern:?}: {}", error.msg))?;
    paths.collect::<Result<_, _>>().map_err(|error| error.to_string())
}
