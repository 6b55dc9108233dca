//! What a process keeps on disk is private, and goes however the process ends.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Child;

use super::{CACHE_ON_DISK, Folder, first_line};

fn with_blocks(folder: &Folder) -> Child {
    let mut child = folder.start(&["--format", "csv"]);
    first_line(&mut child, &format!("{CACHE_ON_DISK} SELECT 1;"));
    child
}

fn inside(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_next_start_removes_a_killed_processs_folders_and_no_others() {
    let sparks = "blockmgr-0b7c6c0e-53a4-4c4b-9d0f-6f1f3c1f7a10/0c/rdd_0_0";
    let folder = Folder::with(&[(sparks, "Spark's")]);
    let mut live = with_blocks(&folder);
    let kept = inside(folder.0.path());
    let mut killed = with_blocks(&folder);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!((kept.len(), folder.scratch_folders()), (3, 5));

    folder.print("csv", &["-c", "SELECT 1"], "");
    assert_eq!(inside(folder.0.path()), kept);
    drop(live.stdin.take());
    assert!(live.wait().unwrap().success());
    assert_eq!(folder.scratch_folders(), 1);
    assert!(folder.0.path().join(sparks).exists());
}

#[test]
fn blocks_and_spills_are_out_of_other_users_reach() {
    let folder = Folder::with(&[]);
    let mut child = with_blocks(&folder);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let folders = inside(folder.0.path());
    assert_eq!(Vec::from_iter(folders.iter().map(|path| mode(path))), [0o700; 2]);
    let files = folders.iter().flat_map(|path| inside(path)).flat_map(|path| inside(&path));
    assert_eq!(BTreeSet::from_iter(files.map(|path| mode(&path))), [0o600].into());
    drop(child.stdin.take());
    child.wait().unwrap();
}
