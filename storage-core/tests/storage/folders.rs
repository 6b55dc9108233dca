//! Local directories that fail, and folders that are left behind.

use std::fs;
use std::path::{Path, PathBuf};

use charcloth_storage_core::*;
use tempfile::TempDir;
use uuid::Uuid;

use crate::support::*;

fn put_ten(manager: &BlockManager, of: u32) {
    for partition in 0..10 {
        assert!(manager.put(rdd(of, partition), DISK_ONLY, codec(), &[chunk(7, 10)]).unwrap());
    }
}

fn readable(manager: &BlockManager, of: u32) -> usize {
    let opened = (0..10).filter_map(|partition| now(manager.get(&rdd(of, partition))).ok()?);
    opened.filter(|reader| tags(reader) == [7]).count()
}

fn block_up(dir: &Path) {
    fs::remove_dir_all(dir).unwrap();
    fs::write(dir, "no longer a directory").unwrap();
}

#[test]
fn the_other_local_directories_take_over_from_one_that_is_gone() {
    let dir = TempDir::new().unwrap();
    let dirs = ["x", "y"].map(|name| dir.path().join(name));
    let manager = BlockManager::builder().local_dirs(dirs.to_vec()).build().unwrap();
    put_ten(&manager, 0);
    block_up(&dirs[0]);
    put_ten(&manager, 1);
    assert_eq!([0, 1].map(|of| readable(&manager, of)), [5, 10]);
    manager.discard_rdd(1);
    assert_eq!(files_under(&dirs[1]).len(), 5);

    block_up(&dirs[1]);
    let error = manager.put(id("a"), DISK_ONLY, codec(), &[]).unwrap_err().to_string();
    assert!(error.contains(dir.path().to_str().unwrap()), "{error}");
    fs::remove_file(&dirs[0]).unwrap();
    put_ten(&manager, 2);
    assert_eq!(readable(&manager, 2), 10);
}

#[test]
fn a_live_folder_is_kept_even_after_it_has_been_made_again() {
    let dir = TempDir::new().unwrap();
    let start = || BlockManager::builder().local_dirs(vec![dir.path().into()]).build().unwrap();
    let manager = start();
    for of in 0..2 {
        put_ten(&manager, of);
        drop(start());
        assert_eq!(readable(&manager, of), 10);
        fs::remove_dir_all(&dir).unwrap();
    }
}

/// A folder as a killed process leaves it.
fn abandon(dir: &Path, name: &str) -> PathBuf {
    let folder = dir.join(name);
    fs::create_dir_all(folder.join("0a")).unwrap();
    fs::write(folder.join("charcloth.lock"), "").unwrap();
    folder
}

fn new_name() -> String {
    format!("blockmgr-{}", Uuid::new_v4())
}

#[test]
fn only_abandoned_folders_of_ours_are_removed_at_the_start() {
    let dir = TempDir::new().unwrap();
    let [ours, sparks] = [(); 2].map(|()| abandon(dir.path(), &new_name()));
    fs::remove_file(sparks.join("charcloth.lock")).unwrap();
    let renamed = abandon(dir.path(), "blockmgr-kept-for-a-look");
    PrivateFolder::new(dir.path(), "blockmgr").unwrap();
    assert_eq!([ours, sparks, renamed].map(|folder| folder.exists()), [false, true, true]);
}

#[cfg(unix)]
#[test]
fn a_link_or_another_users_folder_is_left_alone() {
    use std::os::unix::fs::{MetadataExt, chown, symlink};

    let dir = TempDir::new().unwrap();
    let (link, foreign) = (dir.path().join(new_name()), abandon(dir.path(), &new_name()));
    symlink(abandon(dir.path(), "elsewhere"), &link).unwrap();
    // Only root can give a folder away.
    let is_foreign = chown(&foreign, Some(foreign.metadata().unwrap().uid() + 1), None).is_ok();
    PrivateFolder::new(dir.path(), "blockmgr").unwrap();
    assert_eq!((link.join("0a").exists(), foreign.exists()), (true, is_foreign));
}
