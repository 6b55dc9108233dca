//! Finds DataFusion's tests. Depending on their crate would turn on features of DataFusion's.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const CRATE: &str = "datafusion-sqllogictest";
const VERSION: &str = "55.2.0";

pub(super) fn locate() -> PathBuf {
    unpacked().unwrap_or_else(|| {
        // This unpacks the one crate, and none of its dependencies.
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        let output = cargo.args(["info", &format!("{CRATE}@{VERSION}")]).output();
        let errors = output.expect("cargo runs").stderr;
        unpacked().unwrap_or_else(|| {
            panic!("cargo did not fetch {CRATE} {VERSION}: {}", String::from_utf8_lossy(&errors))
        })
    })
}

fn unpacked() -> Option<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")))?;
    let registries = fs::read_dir(home.join("registry/src")).ok()?.flatten();
    let mut folders = registries.map(|registry| registry.path().join(format!("{CRATE}-{VERSION}")));
    // Cargo writes this file last.
    folders.find(|folder| folder.join(".cargo-ok").exists())
}
