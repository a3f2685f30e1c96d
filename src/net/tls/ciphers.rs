//! Choosing among rustls's cipher suites by OpenSSL's names and list syntax.

use rustls::crypto::ring::cipher_suite::*;
use rustls::{SupportedCipherSuite, SupportedProtocolVersion, version};

use super::Result;
use crate::config::Config;

/// A suite, its name, and the groups that it is in beyond `GROUPS_OF_ALL`.
type Cipher = (SupportedCipherSuite, &'static str, &'static str);

const GROUPS_OF_ALL: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";

#[rustfmt::skip]
static FOR_TLS12: [Cipher; 6] = [
    (TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDSA aECDSA AES AESGCM AES256"),
    (TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", "aRSA AES AESGCM AES256"),
    (TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", "ECDSA aECDSA CHACHA20"),
    (TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", "aRSA CHACHA20"),
    (TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDSA aECDSA AES AESGCM AES128"),
    (TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", "aRSA AES AESGCM AES128"),
];

static FOR_TLS13: [Cipher; 3] = [
    (TLS13_AES_256_GCM_SHA384, "TLS_AES_256_GCM_SHA384", ""),
    (TLS13_CHACHA20_POLY1305_SHA256, "TLS_CHACHA20_POLY1305_SHA256", ""),
    (TLS13_AES_128_GCM_SHA256, "TLS_AES_128_GCM_SHA256", ""),
];

/// The suites that the settings allow for these versions, best first.
pub fn chosen(
    config: &Config,
    versions: &[&SupportedProtocolVersion],
) -> Result<Vec<SupportedCipherSuite>> {
    let mut suites = Vec::new();
    for (version, setting, list, known) in [
        (&version::TLS13, "tls-ciphersuites", &config.tls_ciphersuites, &FOR_TLS13[..]),
        (&version::TLS12, "tls-ciphers", &config.tls_ciphers, &FOR_TLS12[..]),
    ] {
        if versions.contains(&version) {
            let selected = select(&String::from_utf8_lossy(list), known);
            let selected = selected.map_err(|cause| format!("{setting} {cause}"))?;
            suites.extend(selected.iter().map(|cipher| cipher.0));
        }
    }
    Ok(suites)
}

/// Whether a cipher has the name, or is in every group of a term such as `ECDHE+AESGCM`.
fn is_meant(term: &str, (_, name, groups): &Cipher) -> bool {
    let groups = || GROUPS_OF_ALL.split(' ').chain(groups.split_whitespace());
    term == *name || term.split('+').all(|part| groups().any(|group| group == part))
}

/// As in OpenSSL, a name that is not known selects nothing, and only an empty result is an error.
fn select(list: &str, known: &'static [Cipher]) -> Result<Vec<&'static Cipher>> {
    let (mut allowed, mut selected) = (Vec::from_iter(known), Vec::<&Cipher>::new());
    if list.is_empty() {
        return Ok(allowed);
    }
    for word in list.split([':', ',', ' ', ';']) {
        let term = word.strip_prefix(['!', '-', '+']).unwrap_or(word);
        match word.as_bytes() {
            b"@STRENGTH" => selected.sort_by_key(|cipher| cipher.1.contains("128")),
            b"@SECLEVEL=0" | b"@SECLEVEL=1" | b"@SECLEVEL=2" => {}
            [b'@', ..] => return Err(format!("has {word}, which Ochre cannot honour")),
            [b'+', ..] => selected.sort_by_key(|cipher| is_meant(term, cipher)),
            [sign @ (b'!' | b'-'), ..] => {
                selected.retain(|cipher| !is_meant(term, cipher));
                allowed.retain(|cipher| *sign == b'-' || !is_meant(term, cipher));
            }
            _ => {
                for cipher in allowed.iter().filter(|cipher| is_meant(term, cipher)) {
                    if !selected.contains(cipher) {
                        selected.push(cipher);
                    }
                }
            }
        }
    }
    if selected.is_empty() {
        let names = Vec::from_iter(known.iter().map(|cipher| cipher.1)).join(":");
        return Err(format!("allows none of the ciphers that Ochre has: {names}"));
    }
    Ok(selected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_selects_and_orders_as_openssl_does() {
        let places = |list| {
            let place = |cipher| FOR_TLS12.iter().position(|known| known == cipher).unwrap();
            select(list, &FOR_TLS12).map(|selected| Vec::from_iter(selected.into_iter().map(place)))
        };
        for (list, expected) in [
            ("", &[0, 1, 2, 3, 4, 5][..]),
            ("DEFAULT:!MEDIUM", &[0, 1, 2, 3, 4, 5]),
            ("HIGH:!aNULL:!MD5:!AES128:AES128", &[0, 1, 2, 3]),
            ("ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-GCM-SHA256:CHACHA20", &[5, 2, 3]),
            ("EECDH+aRSA+AESGCM:-AES256:AES256", &[5, 0, 1]),
            ("aRSA:+AES256", &[3, 5, 1]),
            ("AES128+ECDSA:AES256+ECDSA:@STRENGTH", &[0, 4]),
        ] {
            assert_eq!(places(list).unwrap(), expected, "{list}");
        }
        assert!(places("AES128-SHA").unwrap_err().starts_with("allows none"));
        assert!(places("ALL:@SECLEVEL=4").unwrap_err().contains("cannot honour"));
    }
}
