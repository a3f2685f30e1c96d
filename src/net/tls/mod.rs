//! TLS on rustls: the settings and files that make a server's configuration, and its sessions.

mod ciphers;
mod dialing;
mod keys;
mod resumption;
mod session;

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion, version};

pub use dialing::{client, dial};
pub use session::Session;

use crate::config::{ClientCertificates, Config};

/// An error is one line that names the setting at fault.
type Result<T> = std::result::Result<T, String>;

/// Reads the certificates and the key anew. `None` if TLS is off.
pub fn load(config: &Config) -> Result<Option<Arc<ServerConfig>>> {
    if config.tls_port == 0 {
        return Ok(None);
    }
    let versions = versions(&config.tls_protocols)?;
    let provider = provider(config, &versions)?;
    let chain = certificates("tls-cert-file", &config.tls_cert_file)?;
    let key = keys::private_key("tls-key-file", &config.tls_key_file, &config.tls_key_file_pass)?;
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .map_err(|error| error.to_string())?
        .with_client_cert_verifier(client_verifier(config, provider)?)
        .with_single_cert(chain, key)
        .map_err(|error| format!("cannot use tls-cert-file with tls-key-file: {error}"))?;
    server.ignore_client_order = config.tls_prefer_server_ciphers;
    resumption::configure(&mut server, config);
    Ok(Some(Arc::new(server)))
}

fn provider(
    config: &Config,
    versions: &[&SupportedProtocolVersion],
) -> Result<Arc<CryptoProvider>> {
    let cipher_suites = ciphers::chosen(config, versions)?;
    #[expect(deprecated, reason = "it has no post-quantum key exchange, but builds with only cc")]
    Ok(Arc::new(CryptoProvider { cipher_suites, ..ring::default_provider() }))
}

fn versions(names: &[String]) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let mut versions = Vec::new();
    for name in names {
        match name.to_ascii_lowercase().as_str() {
            "tlsv1.2" => versions.push(&version::TLS12),
            "tlsv1.3" => versions.push(&version::TLS13),
            "tlsv1" | "tlsv1.1" => tracing::warn!("tls-protocols: {name} is not offered"),
            _ => return Err(format!("tls-protocols: there is no protocol {name:?}")),
        }
    }
    match (names, &versions[..]) {
        ([], _) => Ok(rustls::ALL_VERSIONS.to_vec()),
        (_, []) => Err("tls-protocols must include TLSv1.2 or TLSv1.3".into()),
        _ => Ok(versions),
    }
}

fn unusable(setting: &str, path: &Path, cause: impl Display) -> String {
    format!("cannot use {setting} {path:?}: {cause}")
}

/// The file at `path`, which `setting` gave.
pub fn read(setting: &str, path: &Path) -> Result<Vec<u8>> {
    match fs::metadata(path) {
        _ if path.as_os_str().is_empty() => Err(format!("tls-port needs {setting}")),
        // Reading a pipe or a device might never end.
        Ok(file) if !file.is_file() => Err(unusable(setting, path, "it is not a regular file")),
        _ => fs::read(path).map_err(|error| unusable(setting, path, error)),
    }
}

pub fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = read(setting, path)?;
    match CertificateDer::pem_slice_iter(&text).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable(setting, path, "it has no PEM certificate")),
        found => found.map_err(|error| unusable(setting, path, error)),
    }
}

fn client_verifier(
    config: &Config,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>> {
    let authorities = Arc::new(authorities(config)?);
    let verifier = WebPkiClientVerifier::builder_with_provider(authorities, provider);
    match config.tls_auth_clients {
        ClientCertificates::No => return Ok(WebPkiClientVerifier::no_client_auth()),
        ClientCertificates::Optional => verifier.allow_unauthenticated(),
        ClientCertificates::Yes => verifier,
    }
    .build()
    .map_err(|_| {
        "tls-auth-clients needs a certificate in tls-ca-cert-file or tls-ca-cert-dir".into()
    })
}

fn authorities(config: &Config) -> Result<RootCertStore> {
    let (file, folder) = (&config.tls_ca_cert_file, &config.tls_ca_cert_dir);
    let mut store = RootCertStore::empty();
    if !file.as_os_str().is_empty() {
        for certificate in certificates("tls-ca-cert-file", file)? {
            store.add(certificate).map_err(|error| unusable("tls-ca-cert-file", file, error))?;
        }
    }
    if !folder.as_os_str().is_empty() {
        let entries =
            fs::read_dir(folder).map_err(|error| unusable("tls-ca-cert-dir", folder, error))?;
        for path in entries.flatten().map(|entry| entry.path()).filter(|path| is_hashed(path)) {
            store.add_parsable_certificates(certificates("tls-ca-cert-dir", &path)?);
        }
    }
    Ok(store)
}

/// OpenSSL trusts only the files of a folder that `openssl rehash` has named, as in `9d66eef0.0`.
fn is_hashed(path: &Path) -> bool {
    let parts = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
    parts.is_some_and(|(hash, number)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}
