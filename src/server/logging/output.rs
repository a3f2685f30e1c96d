//! Where the log goes: standard output or `logfile`, and syslog too if that is enabled.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process;

use super::line::Record;
use crate::config::{Config, LogLevel};
use crate::server::{about, system};

pub struct Output {
    /// `None` for standard output.
    path: Option<PathBuf>,
    file: File,
    uses_syslog: bool,
    /// Lines that could not be queued or written, and that the log has yet to own up to.
    lost: usize,
    /// A failed write may have left half a line.
    has_failed: bool,
}

impl Output {
    pub fn open(config: &Config) -> io::Result<Self> {
        let path = config.has_logfile().then(|| config.dir.join(&config.logfile));
        let file = match &path {
            Some(path) => append_to(path)
                .map_err(|error| about(error, format!("cannot open logfile {path:?}")))?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        if config.syslog_enabled {
            system::open_syslog(&config.syslog_ident, config.syslog_facility);
        }
        Ok(Self { path, file, uses_syslog: config.syslog_enabled, lost: 0, has_failed: false })
    }

    /// `dropped` more records came after these.
    pub fn write(&mut self, records: Vec<Record>, dropped: usize) {
        // Opening it anew lets it be rotated with no signal. If that fails, as it does when
        // descriptors run out, the old file still serves.
        if let Some(Ok(file)) = self.path.as_deref().map(append_to) {
            self.file = file;
        }
        self.lost += dropped;
        if !self.put(&records) {
            self.lost += records.len();
        } else if let (1.., Some(last)) = (self.lost, records.last()) {
            let notice = format!("{} lines of the log could not be written", self.lost);
            if self.put(&[Record::new(LogLevel::Warning, last.style, notice)]) {
                self.lost = 0;
            }
        }
    }

    fn put(&mut self, records: &[Record]) -> bool {
        let (mut text, pid) =
            (String::from(if self.has_failed { "\n" } else { "" }), process::id());
        text.extend(records.iter().map(|record| record.line(pid)));
        self.has_failed = self.file.write_all(text.as_bytes()).is_err();
        if self.uses_syslog {
            records.iter().for_each(|record| system::syslog(record.level, &record.message(false)));
        }
        !self.has_failed
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}
