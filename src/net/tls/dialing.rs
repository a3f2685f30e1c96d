//! The client's end of a session, with which one server reaches another.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use super::keys::private_key;
use super::{Result, authorities, certificates, provider, versions};
use crate::config::Config;

type Verdict<T> = std::result::Result<T, rustls::Error>;

/// Trusts any certificate that an authority has signed. As in Redis its names are not checked, for
/// Sentinel gives a replica only the address of its new primary.
#[derive(Debug)]
struct SignedByAuthority(RootCertStore, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for SignedByAuthority {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let own = ParsedCertificate::try_from(own)?;
        verify_server_cert_signed_by_trust_anchor(&own, &self.0, intermediates, now, self.1.all)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}

pub fn dial(config: &Config, host: &str) -> Result<ClientConnection> {
    let (settings, name) = client(config, host)?;
    ClientConnection::new(settings, name).map_err(|error| error.to_string())
}

/// Reads the certificates and the key anew.
pub fn client(config: &Config, host: &str) -> Result<(Arc<ClientConfig>, ServerName<'static>)> {
    let (versions, authorities) = (versions(&config.tls_protocols)?, authorities(config)?);
    if authorities.is_empty() {
        return Err("TLS to another server needs tls-ca-cert-file or tls-ca-cert-dir".into());
    }
    let provider = provider(config, &versions)?;
    let verifier = SignedByAuthority(authorities, provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let identities = [
        (
            "tls-client-cert-file",
            &config.tls_client_cert_file,
            "tls-client-key-file",
            &config.tls_client_key_file,
            &config.tls_client_key_file_pass,
        ),
        (
            "tls-cert-file",
            &config.tls_cert_file,
            "tls-key-file",
            &config.tls_key_file,
            &config.tls_key_file_pass,
        ),
    ];
    let client = match identities.into_iter().find(|identity| !identity.1.as_os_str().is_empty()) {
        None => builder.with_no_client_auth(),
        Some((chain_setting, chain, key_setting, key, passphrase)) => builder
            .with_client_auth_cert(
                certificates(chain_setting, chain)?,
                private_key(key_setting, key, passphrase)?,
            )
            .map_err(|error| format!("cannot use {chain_setting} with {key_setting}: {error}"))?,
    };
    let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
    Ok((Arc::new(client), name))
}
