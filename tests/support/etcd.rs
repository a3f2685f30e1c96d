//! An etcd of a test's own, on loopback. Dropping it kills its members.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::server::peer_program;
use super::{Authority, eventually, free_port, signal};

pub const USER: &str = "ochre";
pub const PASSWORD: &str = "open-sesame";

#[derive(Clone, Copy, Default)]
pub struct Security {
    /// Clients must use TLS, and show a certificate.
    pub tls: bool,
    /// Clients must log in, as [`USER`] with [`PASSWORD`].
    pub auth: bool,
}

/// Starts the member at `index` of those whose peer URLs are given.
pub fn member_command(index: usize, peer_urls: &[String], url: &str, data: &Path) -> Command {
    let peers = peer_urls.iter().enumerate().map(|(name, url)| format!("{name}={url}"));
    let (peers, peer_url) = (Vec::from_iter(peers).join(","), &peer_urls[index]);
    let mut command = Command::new(peer_program("etcd/bin/etcd"));
    command.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64");
    command.args(["--name", &index.to_string(), "--initial-cluster", &peers]);
    command.arg("--data-dir").arg(data);
    command.args(["--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url]);
    command.args(["--listen-client-urls", &url.replace("localhost", "127.0.0.1")]);
    command.args(["--advertise-client-urls", url, "--enable-grpc-gateway=false"]);
    command.args(["--heartbeat-interval=50", "--election-timeout=500", "--pre-vote"]);
    command.args(["--unsafe-no-fsync", "--bcrypt-cost=4"]);
    command
}

pub fn control_command(urls: &str) -> Command {
    let mut command = Command::new(peer_program("etcd/bin/etcdctl"));
    command.env_clear().args(["--endpoints", urls, "--dial-timeout=30s", "--command-timeout=30s"]);
    command
}

struct Member {
    client_port: u16,
    peer_url: String,
    process: Option<Child>,
    is_paused: bool,
}

pub struct Etcd {
    members: Vec<Member>,
    authority: Option<Authority>,
    has_auth: bool,
    folder: TempDir,
}

impl Etcd {
    /// Returns once every member serves.
    pub fn start(members: usize) -> Self {
        Self::secured(members, Security::default())
    }

    pub fn secured(members: usize, security: Security) -> Self {
        let member = |_| Member {
            client_port: free_port(),
            peer_url: format!("http://127.0.0.1:{}", free_port()),
            process: None,
            is_paused: false,
        };
        let authority = security.tls.then(Authority::new);
        authority.iter().for_each(|authority| _ = authority.issue("client"));
        let (members, folder) = ((0..members).map(member).collect(), TempDir::new().unwrap());
        let mut etcd = Self { members, authority, has_auth: security.auth, folder };
        etcd.wipe();
        etcd
    }

    pub fn urls(&self) -> Vec<String> {
        let start = if self.authority.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        self.members.iter().map(|member| format!("{start}:{}", member.client_port)).collect()
    }

    /// The options with which Ochre reaches it.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec!["--cluster-etcd".into(), self.urls().join(",")];
        flags.extend(self.tls_flags(
            ["--cluster-etcd-ca-cert-file", "--cluster-etcd-cert-file", "--cluster-etcd-key-file"],
            "client",
        ));
        if self.has_auth {
            let login = ["--cluster-etcd-user", USER, "--cluster-etcd-password", PASSWORD];
            flags.extend(login.map(String::from));
        }
        flags
    }

    /// Runs etcdctl, as root if there are users, and returns what it prints.
    pub fn control(&self, arguments: &[&str]) -> String {
        let mut command = control_command(&self.urls().join(","));
        command.args(self.tls_flags(["--cacert", "--cert", "--key"], "client"));
        command.args(self.has_auth.then(|| format!("--user=root:{PASSWORD}")));
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn pause(&mut self, index: usize) {
        self.set_paused(index, true);
    }

    pub fn resume(&mut self, index: usize) {
        self.set_paused(index, false);
    }

    pub fn kill(&mut self, index: usize) {
        if let Some(mut process) = self.members[index].process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts a member again with its data. If a majority now runs, it waits until those serve.
    pub fn restart(&mut self, index: usize) {
        self.kill(index);
        self.launch(index);
        self.wait_for_majority();
    }

    /// Starts all members afresh at the same addresses, as if their disks had been lost.
    pub fn wipe(&mut self) {
        for index in 0..self.members.len() {
            self.kill(index);
            let _ = fs::remove_dir_all(self.path(index, "data"));
        }
        (0..self.members.len()).for_each(|index| self.launch(index));
        self.wait_for_majority();
        if self.has_auth {
            for line in [
                &format!("user add root:{PASSWORD}"),
                &format!("user add {USER}:{PASSWORD}"),
                "role add nodes",
                "role grant-permission nodes --from-key readwrite !",
                &format!("user grant-role {USER} nodes"),
                "auth enable",
            ] {
                self.control(&Vec::from_iter(line.split(' ')));
            }
        }
    }

    fn set_paused(&mut self, index: usize, is_paused: bool) {
        let member = &mut self.members[index];
        signal(if is_paused { "-STOP" } else { "-CONT" }, member.process.as_ref().unwrap().id());
        member.is_paused = is_paused;
    }

    fn path(&self, index: usize, kind: &str) -> PathBuf {
        self.folder.path().join(format!("{index}.{kind}"))
    }

    /// `names` are those of the options for the authority, the certificate and the key.
    fn tls_flags(&self, names: [&str; 3], holder: &str) -> Vec<String> {
        let Some(authority) = &self.authority else { return Vec::new() };
        let files = ["ca.crt".into(), format!("{holder}.crt"), format!("{holder}.key")];
        names
            .iter()
            .zip(files)
            .flat_map(|(&name, file)| [name.into(), authority.path(&file)])
            .collect()
    }

    fn launch(&mut self, index: usize) {
        let peers = Vec::from_iter(self.members.iter().map(|member| member.peer_url.clone()));
        let log = File::create(self.path(index, "log")).unwrap();
        let mut command =
            member_command(index, &peers, &self.urls()[index], &self.path(index, "data"));
        command.args(self.tls_flags(["--trusted-ca-file", "--cert-file", "--key-file"], "server"));
        command.args(self.authority.as_ref().map(|_| "--client-cert-auth"));
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.members[index].process = Some(command.spawn().unwrap());
        self.members[index].is_paused = false;
    }

    fn wait_for_majority(&mut self) {
        let runs = |member: &Member| member.process.is_some() && !member.is_paused;
        let running = Vec::from_iter((0..self.members.len()).filter(|&at| runs(&self.members[at])));
        if running.len() <= self.members.len() / 2 {
            return;
        }
        for index in running {
            eventually("etcd serves", || {
                let status = self.members[index].process.as_mut().unwrap().try_wait().unwrap();
                let log = fs::read_to_string(self.path(index, "log")).unwrap();
                assert!(status.is_none(), "etcd has exited:\n{log}");
                log.contains("ready to serve client requests")
            });
        }
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        (0..self.members.len()).for_each(|index| self.kill(index));
    }
}
