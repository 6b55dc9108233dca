//! What a call must show.

use std::fs;
use std::path::PathBuf;

use subtle::ConstantTimeEq;
use tonic::codegen::http::{HeaderMap, HeaderValue};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::fingerprint::fingerprint;
use crate::{NetworkError, NetworkSettings, Result, Tls};

const SECRET: &str = "charcloth-secret";
const BINARY: &str = "charcloth-binary";

#[derive(Clone)]
pub(crate) struct Credentials {
    /// A hash, so that any secret fits in a header and all have one length.
    secret: HeaderValue,
    binary: HeaderValue,
    tls: Option<(Identity, Certificate)>,
}

impl Credentials {
    pub(crate) fn load(settings: &NetworkSettings) -> Result<Self> {
        let secret = blake3::derive_key("charcloth call", settings.secret.expose().as_bytes());
        let tls = settings.tls.as_ref().map(read_tls).transpose()?;
        let mut secret = header(secret.into())?;
        secret.set_sensitive(true);
        Ok(Self { secret, binary: header(fingerprint()?)?, tls })
    }

    pub(super) fn present(&self, headers: &mut HeaderMap) {
        headers.insert(SECRET, self.secret.clone());
        headers.insert(BINARY, self.binary.clone());
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<()> {
        let shown = headers.get(SECRET).map_or(&[][..], HeaderValue::as_bytes);
        if !bool::from(shown.ct_eq(self.secret.as_bytes())) {
            return Err(NetworkError::WrongSecret);
        }
        if headers.get(BINARY) != Some(&self.binary) {
            return Err(NetworkError::DifferentBinary);
        }
        Ok(())
    }

    pub(super) fn client_tls(&self) -> Option<ClientTlsConfig> {
        let (identity, authority) = self.tls.clone()?;
        Some(ClientTlsConfig::new().identity(identity).ca_certificate(authority))
    }

    pub(super) fn server_tls(&self) -> Option<ServerTlsConfig> {
        let (identity, authority) = self.tls.clone()?;
        Some(ServerTlsConfig::new().identity(identity).client_ca_root(authority))
    }
}

fn header(hash: blake3::Hash) -> Result<HeaderValue> {
    HeaderValue::from_str(&hash.to_hex())
        .map_err(|cause| NetworkError::Malformed(cause.to_string()))
}

fn read_tls(tls: &Tls) -> Result<(Identity, Certificate)> {
    let read =
        |path: &PathBuf| fs::read(path).map_err(|cause| NetworkError::File(path.clone(), cause));
    let identity = Identity::from_pem(read(&tls.certificate)?, read(&tls.key)?);
    Ok((identity, Certificate::from_pem(read(&tls.authority)?)))
}
