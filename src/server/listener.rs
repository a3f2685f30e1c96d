//! The listening sockets: opening them, changing them at run time, and accepting from them.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, lchown};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{Domain, SockAddr, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::Interest;

use super::{about, system};
use crate::config::Config;
use crate::engine::{Address, Endpoints};
use crate::net::transport::{Watched, watch};

pub struct Listener {
    socket: Watched,
    place: Place,
}

#[derive(PartialEq)]
enum Place {
    /// `host` is as `bind` spells it.
    Port { host: String, port: u16, is_tls: bool },
    /// `name` is as `unixsocket` spells it, and `file` is absolute.
    Path { name: Arc<str>, file: PathBuf, inode: u64 },
}

/// Makes the TCP listeners those of `bind`, `port` and `tls-port`. Any that stay are not disturbed.
pub fn listen_on_ports(listeners: &mut Vec<Listener>, config: &Config) -> io::Result<()> {
    let mut wanted = Vec::new();
    for (port, is_tls) in [(config.port, false), (config.tls_port, true)] {
        for host in config.bind.iter().filter(|_| port != 0) {
            wanted.push((Place::Port { host: host.clone(), port, is_tls }, host, port));
        }
    }
    listeners.retain(|Listener { place, .. }| {
        matches!(place, Place::Path { .. }) || wanted.iter().any(|wanted| wanted.0 == *place)
    });
    for (place, address, port) in wanted {
        if listeners.iter().any(|listener| listener.place == place) {
            continue;
        }
        let optional = address.strip_prefix('-');
        let host = optional.unwrap_or(address);
        match open_port(host, port, config.tcp_backlog).and_then(watch) {
            Ok(socket) => listeners.push(Listener { socket, place }),
            // A port in use is never skipped: clients would reach the other program.
            Err(error) if optional.is_some() && error.kind() != ErrorKind::AddrInUse => {
                tracing::debug!("Not listening on {host}: {error}");
            }
            Err(error) => return Err(about(error, format!("cannot listen on {host}:{port}"))),
        }
    }
    Ok(())
}

/// Listens on `http-bind` and `http-port`, if that is set.
pub fn listen_for_console(config: &Config) -> io::Result<Vec<TcpListener>> {
    let port = config.http_port;
    if port != 0 && config.http_bind.is_empty() {
        return Err(io::Error::other("http-port is set, but http-bind has no address"));
    }
    let open = |host: &String| {
        let explain = |error| about(error, format!("the console cannot listen on {host}:{port}"));
        open_port(host, port, config.tcp_backlog).map(TcpListener::from).map_err(explain)
    };
    config.http_bind.iter().filter(|_| port != 0).map(open).collect()
}

fn open_port(host: &str, port: u16, backlog: i32) -> io::Result<Socket> {
    let address: SocketAddr = match host {
        "*" => (Ipv4Addr::UNSPECIFIED, port).into(),
        "::*" => (Ipv6Addr::UNSPECIFIED, port).into(),
        _ => {
            let addresses = (host, port).to_socket_addrs()?;
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or(ErrorKind::AddrNotAvailable)?
        }
    };
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    tracing::info!("Listening on {address}");
    Ok(socket)
}

/// Listens on `unixsocket`, if it is set.
pub fn listen_on_path(config: &Config) -> io::Result<Option<Listener>> {
    let path = Some(&config.unixsocket).filter(|path| !path.as_os_str().is_empty());
    let explain = |error| about(error, format!("cannot listen on {:?}", config.unixsocket));
    path.map(|path| open_path(path, config)).transpose().map_err(explain)
}

fn open_path(path: &Path, config: &Config) -> io::Result<Listener> {
    let name = Some(&config.unixsocketgroup).filter(|name| !name.is_empty());
    let unknown = || io::Error::other("unixsocketgroup names no group");
    let group = name.map(|name| system::group_named(name).ok_or_else(unknown)).transpose()?;
    remove_if_stale(path)?;
    let socket = unix_socket()?;
    socket.bind(&SockAddr::unix(path)?)?;
    let place = Place::Path {
        name: path.to_string_lossy().into(),
        file: path::absolute(path)?,
        inode: fs::symlink_metadata(path)?.ino(),
    };
    // Nobody can connect until it listens, so the group and permissions hold from the start.
    if group.is_some() {
        lchown(path, None, group)
            .map_err(|error| about(error, "cannot set unixsocketgroup".into()))?;
    }
    if config.unixsocketperm != 0 {
        fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
    }
    socket.listen(config.tcp_backlog)?;
    tracing::info!("Listening on {}", path.display());
    Ok(Listener { socket: watch(socket)?, place })
}

fn unix_socket() -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// Removes a socket that a dead server left behind, and nothing else.
fn remove_if_stale(path: &Path) -> io::Result<()> {
    let Ok(file) = fs::symlink_metadata(path) else { return Ok(()) };
    if !file.file_type().is_socket() {
        return Err(io::Error::other("a file that is not a socket is in the way"));
    }
    match unix_socket()?.connect(&SockAddr::unix(path)?) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Err(io::Error::other("another program is listening there")),
    }
}

impl Listener {
    pub fn is_tls(&self) -> bool {
        matches!(self.place, Place::Port { is_tls: true, .. })
    }

    /// Takes a waiting connection. With no `context` it asks the system, whatever tokio has heard.
    pub fn accept(&self, context: Option<&mut Context>) -> Poll<io::Result<(Socket, SockAddr)>> {
        let accept = || SockRef::from(&self.socket).accept();
        let is_none_waiting = |error: &io::Error| error.kind() == ErrorKind::WouldBlock;
        let Some(context) = context else {
            let accepted = accept();
            let is_pending = accepted.as_ref().is_err_and(is_none_waiting);
            return if is_pending { Poll::Pending } else { Poll::Ready(accepted) };
        };
        loop {
            ready!(self.socket.poll_read_ready(context))?;
            let accepted = self.socket.try_io(Interest::READABLE, accept);
            if !accepted.as_ref().is_err_and(is_none_waiting) {
                return Poll::Ready(accepted);
            }
        }
    }

    /// Sets up a socket that it has just accepted.
    pub fn prepare(
        &self,
        socket: &Socket,
        peer: &SockAddr,
        config: &Config,
    ) -> io::Result<Endpoints> {
        if let Place::Path { name, .. } = &self.place {
            let (peer, local) = (Address::Unix(name.clone()), Address::Unix(name.clone()));
            return Ok(Endpoints { peer, local, descriptor: socket.as_raw_fd() });
        }
        socket.set_tcp_nodelay(true)?;
        if config.tcp_keepalive > 0 {
            // Linux takes no longer time.
            let time = Duration::from_secs(config.tcp_keepalive.min(32_767));
            let interval = (time / 3).max(Duration::from_secs(1));
            socket.set_tcp_keepalive(
                &TcpKeepalive::new().with_time(time).with_interval(interval).with_retries(3),
            )?;
        }
        let addresses = peer.as_socket().zip(socket.local_addr()?.as_socket());
        let (peer, local) = addresses.ok_or(ErrorKind::NotConnected)?;
        Ok(Endpoints::ip(peer, local, socket.as_raw_fd()))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The file may since have been replaced by another server's.
        if let Place::Path { file, inode, .. } = &self.place
            && fs::symlink_metadata(file).is_ok_and(|found| found.ino() == *inode)
            && let Err(error) = fs::remove_file(file)
        {
            tracing::warn!("Cannot remove {}: {error}", file.display());
        }
    }
}
