//! Hosts, each a network namespace, on one bridge. The bridge, the names of the namespaces and every
//! process are inside namespaces that the test makes for itself, and so end with it however it ends.

use std::collections::HashMap;
use std::io::Write;
use std::net::Ipv4Addr;
use std::process::{self, Command, Stdio};
use std::{env, thread};

const NEEDS: &str = "this test needs Linux, root, util-linux and iproute2";
const NEW_NAMESPACES: [&str; 6] =
    ["--net", "--mount", "--mount-proc", "--pid", "--fork", "--kill-child"];
/// Set, to the seed, for the copy of the test that runs inside.
const INSIDE: &str = "OCHRE_ISOLATED_SEED";

/// The seed that this process is to run, if [`run_isolated`] started it.
pub fn isolated_seed() -> Option<u64> {
    let seed = env::var(INSIDE).ok()?;
    assert_eq!(process::id(), 1, "{INSIDE} is only for the test's own use");
    seed.parse().ok()
}

/// Runs the present test again, in new namespaces. True if it passes.
pub fn run_isolated(seed: usize) -> bool {
    let isolated = || {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "unshare"]).args(NEW_NAMESPACES);
        command
    };
    let trial = isolated().args(["ip", "link", "add", "name", "trial", "type", "bridge"]).output();
    assert!(trial.as_ref().is_ok_and(|output| output.status.success()), "{NEEDS}: {trial:?}");
    let mut command = isolated();
    command.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
    command.args(["--exact", "--ignored", "--nocapture"]).env(INSIDE, seed.to_string());
    command.status().unwrap().success()
}

pub fn address(host: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, 10 + host as u8)
}

/// `program`, to be run on `host`.
pub fn on(host: usize, program: &Command) -> Command {
    let mut command = Command::new("nsenter");
    command.arg(format!("--net=/run/netns/host{host}"));
    command.arg(program.get_program()).args(program.get_args());
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn configure(host: Option<usize>, lines: &str) {
    let mut ip = Command::new("ip");
    ip.args(["-batch", "-"]);
    let mut command = host.map(|host| on(host, &ip)).unwrap_or(ip);
    let mut child = command.stdin(Stdio::piped()).spawn().expect(NEEDS);
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{NEEDS}:\n{lines}");
}

/// The test's own threads are on the bridge itself, and always reach every host.
pub struct Network {
    /// How many faults drop what one host sends to another.
    cuts: HashMap<(usize, usize), isize>,
}

impl Network {
    pub fn new(hosts: usize) -> Self {
        assert!(isolated_seed().is_some(), "the machine's own network is left alone");
        let mount = Command::new("mount").args(["-t", "tmpfs", "tmpfs", "/run"]).status();
        assert!(mount.is_ok_and(|status| status.success()), "{NEEDS}");
        configure(None, "link add name hub up type bridge\naddress add 10.0.0.1/24 dev hub\n");
        for host in 0..hosts {
            let (name, address) = (format!("host{host}"), address(host));
            let cable = format!("name {name} master hub up type veth peer name eth0 netns {name}");
            configure(None, &format!("netns add {name}\nlink add {cable}\n"));
            let up = "link set lo up\nlink set eth0 up";
            configure(Some(host), &format!("address add {address}/24 dev eth0\n{up}\n"));
        }
        Self { cuts: HashMap::new() }
    }

    /// Starts or stops dropping the packets from the first host of each pair to the second. They go
    /// to a hardware address that nobody has, so the sender is told nothing.
    pub fn set_cut(&mut self, pairs: &[(usize, usize)], is_cut: bool) {
        let mut scripts = HashMap::<usize, String>::new();
        for &(from, to) in pairs {
            let count = self.cuts.entry((from, to)).or_default();
            *count += if is_cut { 1 } else { -1 };
            let neighbour = format!("{} dev eth0", address(to));
            *scripts.entry(from).or_default() += &match *count {
                0 => format!("neighbour delete {neighbour}\n"),
                _ => format!("neighbour replace {neighbour} lladdr 02:00:00:00:00:01\n"),
            };
        }
        scripts.iter().for_each(|(&host, lines)| configure(Some(host), lines));
    }
}
