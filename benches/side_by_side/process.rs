//! What the operating system does for the benchmark: pinning, CPU time and resident memory.

use std::time::Duration;
use std::{fs, io, thread};

use crate::support::{Cluster, Product, Server};

const THIS_THREAD: u32 = 0;

/// One core for the servers, and another for this process.
pub struct Cores {
    server: usize,
    generator: usize,
}

impl Cores {
    /// The first and last allowed cores are the least likely to be two threads of one physical core.
    pub fn choose() -> io::Result<Self> {
        match system::allowed_cores()?[..] {
            [server, .., generator] => Ok(Self { server, generator }),
            _ => Err(io::Error::other("the benchmark needs two cores")),
        }
    }
}

/// Where one product's servers are started.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub cores: &'a Cores,
    pub product: Product,
}

impl Stage<'_> {
    pub fn start(self, flags: &[&str]) -> io::Result<Server> {
        self.on_server_core(|| Server::start(self.product, flags))
    }

    /// A node that has every slot, and what keeps its etcd running.
    pub fn start_in_cluster(self) -> io::Result<(Server, Cluster)> {
        let mut cluster = self.on_server_core(|| Cluster::start(self.product, 1, &[], &[]))?;
        Ok((cluster.nodes.remove(0), cluster))
    }

    /// A child inherits its parent's core, and so does every thread that it starts.
    pub fn on_server_core<R>(self, start: impl FnOnce() -> R) -> io::Result<R> {
        self.on_cores(&[self.cores.server], start)
    }

    /// Only the main thread gets the server's core. The others share the generator's.
    pub fn start_apart(self, flags: &[&str]) -> io::Result<Server> {
        let server =
            self.on_cores(&[self.cores.generator], || Server::start(self.product, flags))?;
        system::move_to(server.pid(), &[self.cores.server]).map(|()| server)
    }

    pub fn on_both_cores<R>(self, start: impl FnOnce() -> R) -> io::Result<R> {
        self.on_cores(&[self.cores.server, self.cores.generator], start)
    }

    fn on_cores<R>(self, cores: &[usize], start: impl FnOnce() -> R) -> io::Result<R> {
        system::move_to(THIS_THREAD, cores)?;
        let started = start();
        system::move_to(THIS_THREAD, &[self.cores.generator]).map(|()| started)
    }
}

/// The user and kernel time of all the server's threads, and of the processes that it forks.
pub fn cpu_time(server: &Server) -> io::Result<Duration> {
    // The clock of a thread that is running on another core lags by up to a scheduler tick.
    thread::sleep(Duration::from_micros(200));
    let living: Duration = children(server)?.into_iter().flat_map(system::cpu_time).sum();
    // After the name, the 14th and 15th fields are the times of children that have ended.
    let status = fs::read_to_string(format!("/proc/{}/stat", server.pid()))?;
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: u32 = fields.skip(13).take(2).flat_map(str::parse::<u32>).sum();
    Ok(system::cpu_time(server.pid())? + living + ticks * Duration::from_millis(10))
}

pub fn main_thread_time(server: &Server) -> io::Result<Duration> {
    let figures = fs::read_to_string(format!("/proc/{0}/task/{0}/schedstat", server.pid()))?;
    let nanos = figures.split(' ').next().unwrap_or_default().parse();
    nanos.map(Duration::from_nanos).map_err(io::Error::other)
}

fn children(server: &Server) -> io::Result<Vec<u32>> {
    let list = fs::read_to_string(format!("/proc/{0}/task/{0}/children", server.pid()))?;
    Ok(list.split_whitespace().flat_map(str::parse).collect())
}

/// Of the server and the processes that it has forked, with a page that they share counted once.
pub fn shared_resident_bytes(server: &Server) -> io::Result<u64> {
    // Reading the parent first, a child that ends meanwhile lowers the sum rather than raising it.
    let parent = memory_figure(server.pid(), "Pss:")?;
    Ok(parent
        + children(server)?.into_iter().flat_map(|child| memory_figure(child, "Pss:")).sum::<u64>())
}

pub fn resident_bytes(server: &Server) -> io::Result<u64> {
    memory_figure(server.pid(), "Rss:")
}

fn memory_figure(pid: u32, name: &str) -> io::Result<u64> {
    let summary = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let kibibytes = summary
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse().ok());
    kibibytes
        .map(|size: u64| size * 1024)
        .ok_or_else(|| io::Error::other(format!("smaps_rollup has no {name} line")))
}

#[cfg(target_os = "linux")]
mod system {
    //! Each call hands the kernel plain data that lives on the caller's stack.
    #![allow(unsafe_code)]

    use std::time::Duration;
    use std::{io, mem};

    const CORE_LIMIT: usize = libc::CPU_SETSIZE as usize;

    fn no_cores() -> libc::cpu_set_t {
        // SAFETY: the set is an array of integers, and all zeros is the empty set.
        unsafe { mem::zeroed() }
    }

    fn check(status: libc::c_int) -> io::Result<()> {
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn allowed_cores() -> io::Result<Vec<usize>> {
        let mut cores = no_cores();
        // SAFETY: the size is that of the set.
        check(unsafe { libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) })?;
        // SAFETY: every index is inside the set.
        Ok((0..CORE_LIMIT).filter(|&core| unsafe { libc::CPU_ISSET(core, &cores) }).collect())
    }

    pub fn move_to(thread: u32, chosen: &[usize]) -> io::Result<()> {
        assert!(chosen.iter().all(|&core| core < CORE_LIMIT));
        let mut cores = no_cores();
        // SAFETY: each index is inside the set, and the size is that of the set.
        check(unsafe {
            chosen.iter().for_each(|&core| libc::CPU_SET(core, &mut cores));
            libc::sched_setaffinity(thread.cast_signed(), size_of_val(&cores), &cores)
        })
    }

    pub fn cpu_time(pid: u32) -> io::Result<Duration> {
        let mut clock = 0;
        // SAFETY: `clock` is writable.
        let error = unsafe { libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) };
        if error != 0 {
            return Err(io::Error::from_raw_os_error(error));
        }
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable.
        check(unsafe { libc::clock_gettime(clock, &mut time) })?;
        Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::time::Duration;

    fn unsupported<T>() -> io::Result<T> {
        Err(io::Error::other("the benchmark needs Linux, to pin a server and read its CPU clock"))
    }

    pub fn allowed_cores() -> io::Result<Vec<usize>> {
        unsupported()
    }

    pub fn move_to(_thread: u32, _chosen: &[usize]) -> io::Result<()> {
        unsupported()
    }

    pub fn cpu_time(_pid: u32) -> io::Result<Duration> {
        unsupported()
    }
}
