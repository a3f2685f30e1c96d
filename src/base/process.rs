//! What the operating system says about this process.
#![allow(unsafe_code)]

use std::time::Duration;

/// The processor time used by all threads: in the kernel, and outside it.
pub fn cpu_time() -> (Duration, Duration) {
    // SAFETY: `rusage` is plain integers, and the call writes only within it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_stime), duration(usage.ru_utime))
}

/// Bytes of this process that are in RAM, on systems that have `/proc`.
pub fn resident_memory() -> Option<usize> {
    let figures = std::fs::read_to_string("/proc/self/statm").ok()?;
    Some(figures.split(' ').nth(1)?.parse::<usize>().ok()? * page_size()?)
}

/// Bytes of RAM in the machine.
pub fn system_memory() -> Option<usize> {
    Some(system_figure(libc::_SC_PHYS_PAGES)? * page_size()?)
}

pub fn page_size() -> Option<usize> {
    system_figure(libc::_SC_PAGESIZE)
}

fn system_figure(name: libc::c_int) -> Option<usize> {
    // SAFETY: it takes no pointer, and answers an unknown name with -1.
    unsafe { libc::sysconf(name) }.try_into().ok()
}
