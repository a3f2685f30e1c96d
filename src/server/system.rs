//! The system calls of a daemon that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::base::words::until_nul;
use crate::config::{Facility, LogLevel};

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Forks. The parent gets the child's id, and the child, in a session of its own, gets `None`.
/// No thread may have been started: a lock that it held would stay locked in the child.
pub fn fork_into_session() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: with one thread, the child is a whole copy of the process. Neither call takes a pointer.
    match check(unsafe { libc::fork() })? {
        // SAFETY: as above.
        0 => check(unsafe { libc::setsid() }).map(|_| None),
        child => Ok(Some(child)),
    }
}

pub fn wait_for(child: libc::pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: the call writes only the integer that it is given.
    check(unsafe { libc::waitpid(child, &mut status, 0) })?;
    Ok(ExitStatus::from_raw(status))
}

/// Points one of the three standard streams at `file`.
pub fn redirect(stream: RawFd, file: &File) -> io::Result<()> {
    assert!((0..=2).contains(&stream));
    // SAFETY: no object owns a standard stream's descriptor, and it stays open throughout.
    check(unsafe { libc::dup2(file.as_raw_fd(), stream) }).map(drop)
}

/// Keeps this thread, and those that it starts, on the given processors.
#[cfg(target_os = "linux")]
pub fn pin_to(processors: &[usize]) -> io::Result<()> {
    // SAFETY: the set is plain integers, `CPU_SET` checks its bounds, and the size is the set's.
    let result = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        processors.iter().for_each(|&processor| libc::CPU_SET(processor, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    check(result).map(drop)
}

#[cfg(not(target_os = "linux"))]
pub fn pin_to(_: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn c_text(text: &[u8]) -> CString {
    CString::new(until_nul(text)).expect("it ends before any NUL")
}

pub fn group_named(name: &[u8]) -> Option<libc::gid_t> {
    // SAFETY: the name outlives the call. Nothing else in the process looks up groups, so the
    // record stays as it is while it is read.
    unsafe { libc::getgrnam(c_text(name).as_ptr()).as_ref().map(|group| group.gr_gid) }
}

/// Starts a thread with descriptors of its own, where the system can: at first only standard input
/// and output. Otherwise each read and write of a socket would count references to it.
/// Invariant: `work` neither takes a descriptor from another thread nor gives one to it.
pub fn spawn_apart(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(|| {
        #[cfg(target_os = "linux")]
        // SAFETY: it closes only this thread's new copies, which nothing owns. If it fails, the
        // thread goes on sharing.
        unsafe {
            libc::syscall(libc::SYS_close_range, 2, u32::MAX, libc::CLOSE_RANGE_UNSHARE);
        }
        work();
    });
    thread.map(drop)
}

pub fn open_syslog(identity: &[u8], facility: Facility) {
    let facility = match facility {
        Facility::User => libc::LOG_USER,
        Facility::Local0 => libc::LOG_LOCAL0,
        Facility::Local1 => libc::LOG_LOCAL1,
        Facility::Local2 => libc::LOG_LOCAL2,
        Facility::Local3 => libc::LOG_LOCAL3,
        Facility::Local4 => libc::LOG_LOCAL4,
        Facility::Local5 => libc::LOG_LOCAL5,
        Facility::Local6 => libc::LOG_LOCAL6,
        Facility::Local7 => libc::LOG_LOCAL7,
    };
    let identity = Box::leak(c_text(identity).into_boxed_c_str());
    // SAFETY: the C library keeps the pointer, whose text is never freed.
    unsafe { libc::openlog(identity.as_ptr(), libc::LOG_PID | libc::LOG_NDELAY, facility) }
}

pub fn syslog(level: LogLevel, message: &str) {
    let priority = match level {
        LogLevel::Debug => libc::LOG_DEBUG,
        LogLevel::Verbose => libc::LOG_INFO,
        LogLevel::Notice => libc::LOG_NOTICE,
        LogLevel::Warning | LogLevel::Nothing => libc::LOG_WARNING,
    };
    let message = c_text(message.as_bytes());
    // SAFETY: the format takes one string, which outlives the call.
    unsafe { libc::syslog(priority, c"%s".as_ptr(), message.as_ptr()) }
}
