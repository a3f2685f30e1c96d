//! Where etcd is, and how the node proves itself to it.

use std::io;
use std::path::Path;
use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use super::messages::Login;
use crate::config::Config;
use crate::net::tls;

/// etcd closes a connection that pings more often than every five seconds, or while it has no call.
const PING_INTERVAL: Duration = Duration::from_secs(6);
const PING_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Settings {
    /// Each with its URL. There is at least one.
    pub(super) members: Vec<(String, Endpoint)>,
    pub(super) login: Option<Login>,
}

impl Settings {
    /// Reads and checks the TLS files. An error names the setting at fault.
    pub fn new(config: &Config) -> io::Result<Self> {
        Self::read(config).map_err(io::Error::other)
    }

    fn read(config: &Config) -> Result<Self, String> {
        if config.cluster_etcd.is_empty() {
            return Err("cluster-etcd has no URL".into());
        }
        let login = match (&config.cluster_etcd_user[..], &config.cluster_etcd_password[..]) {
            ("", "") => None,
            ("", _) => return Err("cluster-etcd-password needs cluster-etcd-user".into()),
            (name, password) => Some(Login { name: name.into(), password: password.into() }),
        };
        let tls = read_tls(config)?;
        let member = |url: &String| Ok((url.clone(), endpoint(url, tls.as_ref())?));
        let members: Result<_, String> = config.cluster_etcd.iter().map(member).collect();
        Ok(Self { members: members?, login })
    }
}

fn is_https(url: &str) -> bool {
    url.starts_with("https:")
}

fn read_tls(config: &Config) -> Result<Option<ClientTlsConfig>, String> {
    let files @ [authorities, chain, key] = [
        ("cluster-etcd-ca-cert-file", &config.cluster_etcd_ca_cert_file),
        ("cluster-etcd-cert-file", &config.cluster_etcd_cert_file),
        ("cluster-etcd-key-file", &config.cluster_etcd_key_file),
    ];
    if !config.cluster_etcd.iter().any(|url| is_https(url)) {
        return match files.iter().find(|(_, path)| !path.is_empty()) {
            Some((setting, _)) => Err(format!("{setting} needs an https URL in cluster-etcd")),
            None => Ok(None),
        };
    }
    let read = |(setting, path): (&str, &String), asker: &str| match path.is_empty() {
        true => Err(format!("{asker} needs {setting}")),
        false => tls::read(setting, Path::new(path)),
    };
    let certificates = |file: (&str, &String), asker| {
        let text = read(file, asker)?;
        tls::certificates(file.0, Path::new(file.1)).map(|_| text)
    };
    let authorities = certificates(authorities, "an https URL in cluster-etcd")?;
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authorities));
    if chain.1.is_empty() && key.1.is_empty() {
        return Ok(Some(tls));
    }
    Ok(Some(tls.identity(Identity::from_pem(certificates(chain, key.0)?, read(key, chain.0)?))))
}

fn endpoint(url: &str, tls: Option<&ClientTlsConfig>) -> Result<Endpoint, String> {
    let endpoint = Endpoint::from_shared(url.to_owned())
        .map_err(|error| format!("cannot use {url} in cluster-etcd: {error}"))?
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT);
    let Some(tls) = tls.filter(|_| is_https(url)) else { return Ok(endpoint) };
    let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    endpoint.tls_config(tls.clone().domain_name(host)).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        format!("cannot use cluster-etcd-cert-file and cluster-etcd-key-file for {url}: {cause}")
    })
}
