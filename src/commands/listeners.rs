//! INFO's lines on where the server listens.

use crate::config::Config;

/// Each kind of listener that is on, with the number that Redis gives that kind.
pub fn describe(config: &Config) -> impl Iterator<Item = (usize, String)> {
    let addresses: String = config.bind.iter().map(|host| format!(",bind={host}")).collect();
    let on_port = |name, port| (port != 0).then(|| format!("name={name}{addresses},port={port}"));
    let path = Some(&config.unixsocket).filter(|path| !path.as_os_str().is_empty());
    let on_path = path.map(|path| format!("name=unix,bind={}", path.display()));
    let kinds = [on_port("tcp", config.port), on_path, on_port("tls", config.tls_port)];
    kinds.into_iter().enumerate().filter_map(|(number, line)| Some((number, line?)))
}
