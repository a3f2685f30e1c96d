//! Replacing a small file so that a crash leaves either the old text or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{self, Path};

/// Writes `contents` in the place of the file at `path`, or of the one that it links to. The file
/// keeps its mode and, as far as this user can give them, its owner and group. A new file is private.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    write_in_place(path, contents, true)
}

/// As [`replace`], but only the file's owner can read it afterwards.
pub fn replace_privately(path: &Path, contents: &[u8]) -> io::Result<()> {
    write_in_place(path, contents, false)
}

fn write_in_place(path: &Path, contents: &[u8], keeps_mode: bool) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| path::absolute(path))?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    // Hidden, so that no `include *` reads one that a crash has left behind.
    let mut new = tempfile::Builder::new().prefix(".ochre-").tempfile_in(directory)?;
    if let Ok(old) = fs::metadata(&path) {
        // Only root may give a file away, while any member of a group may give it that group.
        let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new.as_file(), None, Some(old.gid())));
        if keeps_mode {
            new.as_file().set_permissions(old.permissions())?;
        }
    }
    new.write_all(contents)?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    File::open(directory)?.sync_all()
}
