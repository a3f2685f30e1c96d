//! A certificate authority made for one test, and TLS clients that trust it.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use super::{Product, Server, Value, encode_request, free_port};

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

/// Its folder holds `ca.crt`, `server.crt`, `server.key` and whatever else it has issued.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

fn subject(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

impl Authority {
    pub fn new() -> Self {
        let mut params = subject("Test authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, folder: TempDir::new().unwrap() };
        fs::write(authority.path("ca.crt"), authority.issuer.pem()).unwrap();
        authority.issue("server");
        authority
    }

    pub fn path(&self, file: &str) -> String {
        self.folder.path().join(file).to_str().unwrap().into()
    }

    /// Writes `name.crt` and `name.key`, for localhost and with that common name.
    pub fn issue(&self, name: &str) -> (CertificateDer<'static>, PrivateKeyDer<'static>) {
        let key = KeyPair::generate().unwrap();
        let certificate = subject(name).signed_by(&key, &self.issuer).unwrap();
        fs::write(self.path(&format!("{name}.crt")), certificate.pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
        (certificate.into(), PrivateKeyDer::from_pem_slice(key.serialize_pem().as_bytes()).unwrap())
    }

    /// A server with these certificates, and its TLS port.
    pub fn server(&self, product: Product, flags: &[&str]) -> (Server, u16) {
        let port = free_port();
        let [certificate, key, own] =
            ["server.crt", "server.key", "ca.crt"].map(|file| self.path(file));
        let files =
            ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-ca-cert-file", &own];
        (
            Server::start(
                product,
                &[&["--tls-port", &port.to_string()], &files[..], flags].concat(),
            ),
            port,
        )
    }

    /// A client that trusts this authority, with a certificate that some authority gives a name.
    pub fn client(&self, identity: Option<(&Self, &str)>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        #[expect(deprecated, reason = "it is the server's provider too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        Arc::new(match identity.map(|(authority, name)| authority.issue(name)) {
            Some((certificate, key)) => {
                builder.with_client_auth_cert(vec![certificate], key).unwrap()
            }
            None => builder.with_no_client_auth(),
        })
    }
}

/// The handshake happens at the first read or write.
pub fn connect_tls(port: u16, config: &Arc<ClientConfig>) -> TlsStream {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let session = ClientConnection::new(config.clone(), "localhost".try_into().unwrap());
    StreamOwned::new(session.unwrap(), socket)
}

/// Sends a command, whose arguments are separated by spaces, over any stream, and reads its reply.
pub fn exchange(stream: &mut (impl Read + Write), line: &str) -> io::Result<Value> {
    stream.write_all(&encode_request(&Vec::from_iter(line.split(' '))))?;
    stream.flush()?;
    Value::read(&mut BufReader::new(stream), &mut Vec::new())
}
