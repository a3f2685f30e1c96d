//! Private keys in PEM, plain or encrypted as PKCS#8.

use std::path::Path;

use pkcs8::{EncryptedPrivateKeyInfoRef, der::pem};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::{Result, read, unusable};

const BEGIN: &str = "-----BEGIN ENCRYPTED PRIVATE KEY-----";
const END: &str = "-----END ENCRYPTED PRIVATE KEY-----";
const OLD_FORM: &str = "it is encrypted in a form older than PKCS#8 with PBES2; \
    `openssl pkcs8 -topk8 -v2 aes256` converts it";

/// `setting` names the file, and with `-pass` after it the passphrase.
pub(super) fn private_key(
    setting: &str,
    path: &Path,
    passphrase: &[u8],
) -> Result<PrivateKeyDer<'static>> {
    let text = read(setting, path)?;
    let text = String::from_utf8_lossy(&text);
    // The file may hold certificates as well.
    let encrypted = text.find(BEGIN).zip(text.find(END));
    let key = match encrypted.and_then(|(start, end)| text.get(start..end + END.len())) {
        Some(_) if passphrase.is_empty() => {
            Err(format!("it is encrypted, and needs {setting}-pass"))
        }
        Some(section) => decrypt(section, passphrase),
        None if text.contains("Proc-Type: 4,ENCRYPTED") => Err(OLD_FORM.into()),
        None => PrivateKeyDer::from_pem_slice(text.as_bytes())
            .map_err(|_| "it has no PEM private key".into()),
    };
    key.map_err(|cause| unusable(setting, path, cause))
}

fn decrypt(section: &str, passphrase: &[u8]) -> Result<PrivateKeyDer<'static>> {
    let (_, der) = pem::decode_vec(section.as_bytes()).map_err(|error| error.to_string())?;
    let locked = EncryptedPrivateKeyInfoRef::try_from(&der[..]).ok();
    let locked = locked.filter(|key| key.encryption_algorithm.pbes2().is_some()).ok_or(OLD_FORM)?;
    let key = locked.decrypt(passphrase).map_err(|_| "the passphrase does not open it")?;
    Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
}
