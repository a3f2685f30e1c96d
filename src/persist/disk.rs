//! The file layer. Everything that is kept goes through it, so a test can put in a disk that fails,
//! fills up or loses power.

use std::any::Any;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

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
        Ok(Box::new(file))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        FileExt::write_at(self, bytes, offset)
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        if offset + len > rlimit::Resource::FSIZE.get_soft()? {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        #[cfg(target_os = "linux")]
        if let Err(error) =
            rustix::fs::fallocate(self, rustix::fs::FallocateFlags::KEEP_SIZE, offset, len)
            && is_full(&error.into())
        {
            return Err(error.into());
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
