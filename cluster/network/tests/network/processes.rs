//! Executors in processes of their own, which are this test binary run again.
#![cfg(target_os = "linux")]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use charcloth_network::*;
use charcloth_storage_core::{BlockManager, StorageLevel, serial};
use futures::FutureExt;
use futures::future::pending;
use tempfile::TempDir;

use crate::support::*;

const DRIVER: &str = "CHARCLOTH_TEST_DRIVER";

/// Runs a test of this module again. It finds [`DRIVER`] set, and so becomes an executor.
fn spawn(program: &Path, test: &str, cluster: &Cluster) -> Child {
    let mut command = Command::new(program);
    command.args(["--exact", &format!("processes::{test}"), "--nocapture"]);
    command.env(DRIVER, cluster.driver.address());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A child connects once it has been given the secret.
fn release(child: &mut Child, cluster: &Cluster) {
    child.stdin.take().unwrap().write_all(cluster.settings.secret.expose().as_bytes()).unwrap();
}

fn serve_if_spawned(handler: impl FnOnce(Arc<BlockManager>) -> Arc<Handler>) {
    if let Ok(driver) = env::var(DRIVER) {
        let secret = Secret::new(io::read_to_string(io::stdin()).unwrap()).unwrap();
        let executor = block_on(Executor::connect(&driver, NetworkSettings::new(secret))).unwrap();
        let blocks = executor.attach(BlockManager::builder()).build().unwrap();
        let handler = handler(blocks.clone());
        block_on(executor.serve(blocks, 1, handler, pending())).unwrap();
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
    serve_if_spawned(|_| handler(|_| pending()));
    // Only the closed connection can give it away.
    let (cluster, []) = Cluster::with(|settings| settings.timeout = Duration::MAX);
    let folder = TempDir::new().unwrap();
    let program = copy_of_this_binary(&folder, |_| ());
    let test = "an_executor_joins_after_its_file_is_replaced_and_is_lost_when_it_is_killed";
    let mut child = spawn(&program, test, &cluster);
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
    serve_if_spawned(echo);
    let (cluster, []) = Cluster::of();
    let folder = TempDir::new().unwrap();
    let program = copy_of_this_binary(&folder, |bytes| {
        let note = [3_u32.to_ne_bytes(), *b"GNU\0"].concat();
        match bytes[..4096].windows(8).position(|window| window == note) {
            Some(before_build_id) => bytes[before_build_id + 8] ^= 1,
            None => bytes.push(0),
        }
    });
    let mut child = spawn(&program, "a_different_binary_is_refused", &cluster);
    release(&mut child, &cluster);
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("DifferentBinary"), "{said}");
}

#[test]
fn a_corrupt_broadcast_piece_is_fetched_from_another_holder() {
    // An executor replies with the broadcast's value, and then spoils its own copy of one piece.
    serve_if_spawned(|blocks| {
        handler(move |request| {
            let shared =
                broadcasts(&blocks).attach::<Vec<u8>>(serial::from_bytes(&request).unwrap());
            let (blocks, value) = (blocks.clone(), shared.value().unwrap().to_vec());
            async move {
                let piece = format!("broadcast_{}_piece3", shared.id());
                blocks.remove_block(&id(&piece)).await;
                put(&blocks, &piece, StorageLevel::MEMORY_ONLY, &content(&[PIECE_SIZE]));
                value.into()
            }
        })
    });
    let (cluster, []) = Cluster::of();
    let test = "a_corrupt_broadcast_piece_is_fetched_from_another_holder";
    let mut children = [(); 2].map(|()| spawn(&env::current_exe().unwrap(), test, &cluster));
    children.iter_mut().for_each(|child| release(child, &cluster));
    let executors = cluster.wait_for(|all| all.len() == 2);

    let (driver, value) = (cluster.driver.blocks(), noise(25 * PIECE_SIZE));
    let shared = block_on(broadcasts(driver).broadcast(Arc::new(value.to_vec()))).unwrap();
    let request = serial::to_bytes(&shared.descriptor().unwrap()).unwrap();
    let [first, second] = [&executors[0], &executors[1]].map(|executor| {
        assert!(
            block_on(cluster.driver.call(&executor.id, request.clone().into())).unwrap() == value
        );
        driver.bytes_served()
    });
    assert_eq!(second - first, PIECE_SIZE as u64, "the driver sends only the spoilt piece again");
    assert_eq!(cluster.holders(&format!("broadcast_{}_piece3", shared.id())).len(), 3);
    cluster.driver.stop();
    assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
}
