//! A context as a member of a cluster: its driver, or one of its executors.

mod driver;
mod executor;

use std::{env, fs};

pub(crate) use self::driver::Driver;
use crate::cluster::ClusterError;
use crate::cluster::network::{NetworkSettings, Secret, Tls};
use crate::settings::cluster::{SECRET_FILE, Settings, TLS};
use crate::{Error, Result};

/// The master of a program that names none.
const MASTER_VARIABLE: &str = "CHARCLOTH_MASTER";
/// Makes a program an executor of the driver at this address.
const DRIVER_VARIABLE: &str = "CHARCLOTH_DRIVER";
/// An executor's own settings, a `KEY=VALUE` on each line.
const SETTINGS_VARIABLE: &str = "CHARCLOTH_CONF";
const SECRET_VARIABLE: &str = "CHARCLOTH_SECRET";

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// With the secret that was given. Only a driver that starts its own executors may make one up.
fn network(settings: &Settings, may_make_secret: bool) -> Result<NetworkSettings> {
    let mut network = settings.network.clone();
    let read = |path: &String| {
        fs::read_to_string(path).map_err(|source| Error::SecretFile { path: path.into(), source })
    };
    match settings.secret_file.as_ref().map(read).transpose()?.or(variable(SECRET_VARIABLE)) {
        Some(text) => {
            network.secret = Secret::new(text.trim().into()).map_err(ClusterError::from)?
        }
        None if may_make_secret => {}
        None => return Err(Error::NoSecret { variable: SECRET_VARIABLE, key: SECRET_FILE }),
    }
    network.tls = match settings.tls.clone() {
        [None, None, None] => None,
        [Some(certificate), Some(key), Some(authority)] => Some(Tls {
            certificate: certificate.into(),
            key: key.into(),
            authority: authority.into(),
        }),
        some => {
            let key = TLS[some.iter().position(Option::is_none).unwrap_or_default()];
            let accepted =
                "a PEM file, since another of the three charcloth.tls settings is given".into();
            return Err(Error::InvalidSetting { key, value: String::new(), accepted });
        }
    };
    Ok(network)
}
