use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use charcloth_storage_core::*;
use tempfile::TempDir;

use crate::support::*;

fn manager_in(dir: &Path) -> Arc<BlockManager> {
    BlockManager::builder().local_dirs(vec![dir.into()]).build().unwrap()
}

fn put_on_disk(manager: &BlockManager, id: BlockId) {
    assert!(manager.put(id, DISK_ONLY, codec(), &[chunk(0, 10)]).unwrap());
}

#[test]
fn a_block_is_one_file_in_a_hashed_folder() {
    let dir = TempDir::new().unwrap();
    let manager = manager_in(dir.path());
    put_on_disk(&manager, rdd(11, 0));
    let [file] = &files_under(dir.path())[..] else {
        panic!("expected one file");
    };
    assert!(file.ends_with("02/rdd_11_0"), "{file:?}");
    let root = file.strip_prefix(dir.path()).unwrap().ancestors().nth(2).unwrap();
    let uuid = root.to_str().unwrap().strip_prefix("blockmgr-").unwrap();
    assert!(uuid.parse::<uuid::Uuid>().is_ok());
    assert_eq!(manager.status(&rdd(11, 0)).unwrap().disk_size, file.metadata().unwrap().len());
}

#[test]
fn javas_string_hash_picks_the_directory_and_the_sub_directory() {
    let dir = TempDir::new().unwrap();
    let dirs = ["x", "y", "z"].map(|name| dir.path().join(name));
    let folders = DiskBlockManager::new(dirs.to_vec(), 20).unwrap();
    for (id, hash) in [(rdd(11, 0), -1674870402), (rdd(1, 2), 1054351959), (id("a"), -877169676)] {
        let (path, hash) = (folders.path(&id), i32::unsigned_abs(hash) as usize);
        assert!(path.starts_with(&dirs[hash % 3]), "{path:?}");
        assert!(path.ends_with(format!("{:02x}/{id}", hash / 3 % 20)), "{path:?}");
    }
}

#[test]
fn local_directories_follow_sparks_order_of_precedence() {
    let executor_dirs = std::env::join_paths(["e1", "e2"]).unwrap();
    let variables = [
        ("CONTAINER_ID", "container_1"),
        ("SPARK_EXECUTOR_DIRS", executor_dirs.to_str().unwrap()),
        ("SPARK_LOCAL_DIRS", "l1,l2"),
        ("LOCAL_DIRS", "y1,y2"),
    ];
    for (unset, expected) in
        [["y1", "y2"], ["e1", "e2"], ["l1", "l2"], ["c1", "c2"]].iter().enumerate()
    {
        let env = |key: &str| {
            variables[unset..]
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(_, dirs)| dirs.to_string())
        };
        assert_eq!(resolve_local_dirs(Some("c1, c2,"), env), expected.map(PathBuf::from));
    }
    assert_eq!(resolve_local_dirs(None, |_| Some(String::new())), [std::env::temp_dir()]);
}

#[test]
fn an_unusable_local_directory_is_an_error_that_names_it() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("not-a-folder");
    fs::write(&file, "").unwrap();
    let error =
        BlockManager::builder().local_dirs(vec![dir.path().into(), file]).build().unwrap_err();
    assert!(error.to_string().contains("not-a-folder"), "{error}");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[test]
fn there_must_be_a_directory_and_a_sub_directory() {
    for builder in
        [BlockManager::builder().sub_directories(0), BlockManager::builder().local_dirs(vec![])]
    {
        assert!(matches!(builder.build(), Err(StorageError::InvalidSettings(_))));
    }
}

#[test]
fn folders_come_on_first_need_and_go_with_the_manager() {
    let dir = TempDir::new().unwrap();
    let folders = || fs::read_dir(&dir).unwrap().count();
    let manager = manager_in(dir.path());
    assert_eq!(folders(), 0);
    put_on_disk(&manager, id("a"));
    assert_eq!(folders(), 1);
    let _reader = now(manager.get(&id("a"))).unwrap();
    drop(manager);
    assert_eq!(folders(), 0);
}

#[test]
fn a_stopped_manager_holds_nothing_and_accepts_nothing() {
    let node = Node::new(100);
    node.store(&id("a"), MEMORY_ONLY, &[10]);
    node.store(&id("b"), DISK_ONLY, &[10]);
    let [mut spilling, finishing] = ["c", "d"].map(|name| node.writer(&id(name), MEMORY_AND_DISK));
    node.stop();
    assert!(spilling.push(chunk(0, 200)).is_err());
    assert!(matches!(finishing.finish(), Err(StorageError::Stopped)));
    assert!(matches!(now(node.get(&id("a"))), Err(StorageError::Stopped)));
    assert!(matches!(node.put(id("e"), DISK_ONLY, codec(), &[]), Err(StorageError::Stopped)));
    node.assert_empty();
}

#[cfg(unix)]
#[test]
fn folders_and_files_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let node = Node::new(0);
    put_on_disk(&node, id("a"));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = node.files()[0].ancestors().take(3).map(mode).collect();
    assert_eq!(modes, [0o600, 0o700, 0o700]);
}

#[test]
fn only_the_wanted_sections_are_read_from_a_file_opened_once() {
    let [a, b, c] = ["a", "bb", "cccc"].map(|text| Some(Bytes::from(text)));
    let chunk: Arc<dyn Chunk> = Arc::new(Columns(vec![a.clone(), b, c.clone()]));
    for (level, bytes_read) in [(DISK_ONLY, 5), (StorageLevel::MEMORY_ONLY_SER, 0)] {
        let node = Node::new(100);
        node.put(id("a"), level, codec(), &[chunk.clone(), chunk.clone()]).unwrap();
        let reader = node.reader(&id("a"));
        node.probe.bytes_read.store(0, SeqCst);
        node.probe.opens.store(0, SeqCst);
        let read = reader.chunk_sections(1, &[2, 0, 2]).unwrap();
        assert_eq!(columns(&read), [a.clone(), None, c.clone()]);
        assert_eq!(node.probe.bytes_read.load(SeqCst), bytes_read);
        assert_eq!(node.probe.opens.load(SeqCst), 0);
    }
}
