//! Executors in processes of their own, which are this test binary run again.
#![cfg(target_os = "linux")]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use charcloth_network::*;
use charcloth_storage_core::BlockManager;
use futures::FutureExt;
use futures::future::pending;
use tempfile::TempDir;

use crate::support::*;

const DRIVER: &str = "CHARCLOTH_TEST_DRIVER";

/// Runs the calling test again. It finds [`DRIVER`] set, and so becomes an executor.
fn spawn(program: &Path, cluster: &Cluster) -> Child {
    let mut command = Command::new(program);
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(DRIVER, cluster.driver.address());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A child connects once it has been given the secret.
fn release(child: &mut Child, cluster: &Cluster) {
    child.stdin.take().unwrap().write_all(cluster.settings.secret.expose().as_bytes()).unwrap();
}

fn serve_if_spawned() {
    if let Ok(driver) = env::var(DRIVER) {
        let secret = Secret::new(io::read_to_string(io::stdin()).unwrap()).unwrap();
        let executor = block_on(Executor::connect(&driver, NetworkSettings::new(secret))).unwrap();
        let blocks = executor.attach(BlockManager::builder()).build().unwrap();
        block_on(executor.serve(blocks, 1, handler(|_| pending()), pending())).unwrap();
        std::process::exit(0);
    }
}

/// Another process copies it, or a child forked meanwhile would inherit the open file, and the
/// copy could not be run.
fn copy_of_this_binary(folder: &TempDir, edit: impl FnOnce(&mut Vec<u8>)) -> PathBuf {
    let (draft, copy) = (folder.path().join("draft"), folder.path().join("copy"));
    let mut bytes = fs::read(env::current_exe().unwrap()).unwrap();
    edit(&mut bytes);
    fs::write(&draft, bytes).unwrap();
    assert!(Command::new("install").args([&draft, &copy]).status().unwrap().success());
    copy
}

#[test]
fn an_executor_joins_after_its_file_is_replaced_and_is_lost_when_it_is_killed() {
    serve_if_spawned();
    // Only the closed connection can give it away.
    let (cluster, []) = Cluster::with(|settings| settings.timeout = std::time::Duration::MAX);
    let folder = TempDir::new().unwrap();
    let program = copy_of_this_binary(&folder, |_| ());
    let mut child = spawn(&program, &cluster);
    fs::remove_file(&program).unwrap();
    fs::write(&program, "a later build").unwrap();
    release(&mut child, &cluster);
    let executor = cluster.wait_for(|all| !all.is_empty()).remove(0);
    assert_eq!(executor.pid, child.id());

    let mut call = cluster.driver.call(&executor.id, "".into()).boxed();
    assert!((&mut call).now_or_never().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(matches!(block_on(call), Err(NetworkError::ExecutorLost(_))));
}

#[test]
fn a_different_binary_is_refused() {
    serve_if_spawned();
    let (cluster, []) = Cluster::of();
    let folder = TempDir::new().unwrap();
    let program = copy_of_this_binary(&folder, |bytes| {
        let note = [3_u32.to_ne_bytes(), *b"GNU\0"].concat();
        match bytes[..4096].windows(8).position(|window| window == note) {
            Some(before_build_id) => bytes[before_build_id + 8] ^= 1,
            None => bytes.push(0),
        }
    });
    let mut child = spawn(&program, &cluster);
    release(&mut child, &cluster);
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("DifferentBinary"), "{said}");
}
