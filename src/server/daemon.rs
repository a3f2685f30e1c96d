//! The process as whoever started it sees it: going into the background, the pid file, and telling
//! a waiting parent or a supervisor that the server is ready.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::{env, process};

use signal_hook::consts::SIGSTOP;

use super::{about, system};
use crate::config::{Config, Supervisor};

pub struct Daemon {
    supervisor: Supervisor,
    /// The way to a parent that waits for readiness, and /dev/null for standard error after that.
    parent: Cell<Option<(PipeWriter, File)>>,
    pidfile: Cell<Option<PathBuf>>,
}

impl Daemon {
    /// Goes into the background if asked to. It must come before any thread is started.
    ///
    /// The parent ends here once the server is ready or has failed. Until then the server keeps
    /// standard error, so that its reason reaches whoever started it.
    pub fn start(config: &Config) -> io::Result<Self> {
        let supervisor = config.supervised.in_charge();
        let daemon = Self { supervisor, parent: Cell::new(None), pidfile: Cell::new(None) };
        // A supervisor watches the process that it started.
        if !config.daemonize || supervisor != Supervisor::No {
            return Ok(daemon);
        }
        let (from_child, to_parent) = io::pipe()?;
        let forked = system::fork_into_session();
        if let Some(child) = forked.map_err(|error| about(error, "cannot daemonize".into()))? {
            drop(to_parent);
            process::exit(await_readiness(from_child, child)?);
        }
        let null = File::options().read(true).write(true).open("/dev/null")?;
        system::redirect(libc::STDIN_FILENO, &null)?;
        system::redirect(libc::STDOUT_FILENO, &null)?;
        daemon.parent.set(Some((to_parent, null)));
        Ok(daemon)
    }

    /// Call it once the ports are held, so that a second start cannot take the first one's pid file.
    pub fn loading(&self, config: &Config) {
        if !config.pidfile.as_os_str().is_empty() {
            let path = config.dir.join(&config.pidfile);
            match fs::write(&path, pid_line()) {
                Ok(()) => self.pidfile.set(Some(path)),
                // A stock redis.conf names a file that only root can write.
                Err(error) => tracing::warn!("Cannot write pidfile {path:?}: {error}"),
            }
        }
        if let (Supervisor::Systemd | Supervisor::Upstart, Supervisor::No) =
            (config.supervised, self.supervisor)
        {
            let name = config.supervised.word();
            tracing::warn!("The settings say supervised {name}, but {name} did not start Ochre");
        }
        self.notify("STATUS=Loading data");
    }

    pub fn ready(&self) -> io::Result<()> {
        const READY: &str = "Ready to accept connections";
        tracing::info!("{READY}");
        self.notify(&format!("STATUS={READY}\nREADY=1"));
        if self.supervisor == Supervisor::Upstart {
            signal_hook::low_level::raise(SIGSTOP)?;
        }
        if let Some((mut parent, null)) = self.parent.take() {
            system::redirect(libc::STDERR_FILENO, &null)?;
            // A parent that was interrupted is no reason to stop.
            let _ = parent.write_all(b"!");
        }
        Ok(())
    }

    pub fn stopping(&self) {
        self.notify("STATUS=Stopping\nSTOPPING=1");
    }

    pub fn failed(&self, error: &io::Error) {
        self.notify(&format!("STATUS={}", error.to_string().replace('\n', " ")));
    }

    fn notify(&self, message: &str) {
        if self.supervisor == Supervisor::Systemd
            && let Err(error) = tell_systemd(message)
        {
            tracing::warn!("Cannot notify systemd: {error}");
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Another server may have been given the same file since.
        let is_ours =
            |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| text == pid_line());
        if let Some(Err(error)) = self.pidfile.take().filter(is_ours).map(fs::remove_file) {
            tracing::warn!("Cannot remove the pidfile: {error}");
        }
    }
}

/// The sd-notify crate is no shorter than this, and cannot reach an abstract socket.
fn tell_systemd(message: &str) -> io::Result<usize> {
    let (socket, path) =
        (UnixDatagram::unbound()?, env::var_os("NOTIFY_SOCKET").unwrap_or_default());
    #[cfg(target_os = "linux")]
    if let [b'@', name @ ..] = path.as_encoded_bytes() {
        use std::os::linux::net::SocketAddrExt;
        let address = std::os::unix::net::SocketAddr::from_abstract_name(name)?;
        return socket.send_to_addr(message.as_bytes(), &address);
    }
    socket.send_to(message.as_bytes(), path)
}

fn pid_line() -> String {
    format!("{}\n", process::id())
}

/// The parent's exit code.
fn await_readiness(mut from_child: impl Read, child: libc::pid_t) -> io::Result<i32> {
    if from_child.read_exact(&mut [0]).is_ok() {
        return Ok(0);
    }
    let status = system::wait_for(child)?;
    // A child that gives a code of failure has also given its reason.
    let code = status.code().filter(|&code| code != 0);
    code.ok_or_else(|| io::Error::other(format!("stopped before it was ready ({status})")))
}
