//! Where the log goes: standard output or `logfile`, and syslog too if that is enabled.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process;

use super::line::Record;
use crate::config::{Config, Facility, LogLevel};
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

pub struct Destination {
    path: Option<PathBuf>,
    syslog: Option<(Vec<u8>, Facility)>,
}

impl Destination {
    pub fn of(config: &Config) -> Self {
        let path = config.has_logfile().then(|| config.dir.join(&config.logfile));
        let identity = config.syslog_enabled.then(|| config.syslog_ident.to_vec());
        Self { path, syslog: identity.map(|identity| (identity, config.syslog_facility)) }
    }
}

impl Output {
    pub fn open(Destination { path, syslog }: Destination) -> io::Result<Self> {
        let file = match &path {
            Some(path) => append_to(path)
                .map_err(|error| about(error, format!("cannot open logfile {path:?}")))?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        if let Some((identity, facility)) = &syslog {
            system::open_syslog(identity, *facility);
        }
        Ok(Self { path, file, uses_syslog: syslog.is_some(), lost: 0, has_failed: false })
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
