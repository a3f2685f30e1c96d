//! The file layer. Everything that is kept goes through it, so a test can put in a disk that fails,
//! fills up or loses power.

use std::any::Any;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Holds a folder until it is dropped.
pub type Lock = Box<dyn Any + Send>;

/// A change to a folder's entries survives a power cut only after `sync_folder`.
pub trait Disk: Send + Sync {
    /// Fails with `WouldBlock` while another holds the folder. It writes nothing.
    fn lock(&self, folder: &Path) -> io::Result<Lock>;
    /// Does nothing if it is there.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// A file that is opened for writing can be read only by its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Write, starting from an empty file whether or not there is one.
    Create,
}

/// A change to a file survives a power cut only after `sync`. If that fails, it may never.
pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;
    /// Sets room aside for later writes, where the system can, and leaves the size as it is.
    fn reserve(&self, offset: u64, len: u64) -> io::Result<()>;
    fn truncate(&self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    /// For a file in a folder of `dir`: whether its name has ceased to lead to it. It has not, if
    /// the whole of `dir` has been renamed.
    fn is_displaced(&self) -> bool {
        false
    }
}

impl dyn File + '_ {
    /// Writes at `*offset`, and moves that past what was written, even if it is not all.
    pub fn write_all(&self, mut bytes: &[u8], offset: &mut u64) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.write_at(bytes, *offset) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => (bytes, *offset) = (&bytes[count..], *offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn reader(&self, offset: u64) -> impl Read + Send {
        Reader { file: self, offset }
    }
}

struct Reader<'a> {
    file: &'a dyn File,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

/// Whether a write failed for want of room, so that the same one may succeed later.
pub fn is_full(error: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

/// The machine's own file system.
pub struct SystemDisk;

impl Disk for SystemDisk {
    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        let folder = fs::File::open(folder)?;
        folder.try_lock()?;
        Ok(Box::new(folder))
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        match fs::File::open(folder)?.sync_all() {
            // Some shared and virtual file systems have no such call.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let creates = access == Access::Create;
        let mut options = fs::File::options();
        options.read(true).write(access != Access::Read).create(creates).truncate(creates);
        let file = options.mode(0o600).open(path)?;
        if access == Access::Write {
            // Only a file's owner may do this, and another's file is usable all the same.
            _ = file.set_permissions(Permissions::from_mode(0o600));
        }
        Ok(Box::new(SystemFile { file, path: path.into() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

struct SystemFile {
    file: fs::File,
    path: PathBuf,
}

impl File for SystemFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.file.write_at(bytes, offset)
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        if offset + len > rlimit::Resource::FSIZE.get_soft()? {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        #[cfg(target_os = "linux")]
        if let Err(error) =
            rustix::fs::fallocate(&self.file, rustix::fs::FallocateFlags::KEEP_SIZE, offset, len)
            && is_full(&error.into())
        {
            return Err(error.into());
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn is_displaced(&self) -> bool {
        let Ok(own) = self.file.metadata() else { return false };
        match fs::metadata(&self.path) {
            Ok(named) => (named.dev(), named.ino()) != (own.dev(), own.ino()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                own.nlink() == 0 || self.path.ancestors().nth(2).is_some_and(Path::exists)
            }
            Err(_) => false,
        }
    }
}
