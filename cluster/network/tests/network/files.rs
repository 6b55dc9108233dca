//! Blocks on disk, read from their files by the other nodes of their host.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use charcloth_storage_core::{BlockManager, BlockPart, Master, StorageLevel};
use futures::TryStreamExt;
use tempfile::TempDir;

use crate::support::*;

const BLOCK: &str = "rdd_0_0";

/// A driver that has [`BLOCK`] in a file, and two executors that may have copies.
fn holding(level: StorageLevel, content: &Content) -> (Cluster, [Node; 2], PathBuf, TempDir) {
    let folder = TempDir::new().unwrap();
    let cluster =
        Cluster::around(BlockManager::builder().local_dirs(vec![folder.path().into()]), |_| ());
    let nodes = [(); 2].map(|()| cluster.join(echo));
    store(cluster.driver.blocks(), BLOCK, level, content);
    let inside = |folder: &Path| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    (cluster, nodes, inside(&inside(&inside(folder.path()))), folder)
}

#[test]
fn a_file_is_read_directly_on_its_host_and_sent_to_any_other() {
    let chunk = |n| vec![Some(noise(n)), Some(noise(n + 1))];
    let (mut cluster, [near, _], _, _folder) =
        holding(StorageLevel::DISK_ONLY, &vec![chunk(10), chunk(20), chunk(30)]);
    cluster.settings.advertised_host = Some("localhost".into());
    let far = cluster.join(echo);
    let part = BlockPart { id: id(BLOCK), chunks: Some(vec![2, 0]), sections: Some(vec![1]) };
    let expected = vec![vec![None, Some(noise(31))], vec![None, Some(noise(11))]];
    for (reader, sent) in [(near, 0), (far, 42)] {
        assert_eq!(read_part(&reader, part.clone()).unwrap(), expected);
        assert_eq!(cluster.driver.blocks().bytes_served(), sent);
    }
}

#[test]
fn removing_a_block_neither_waits_for_the_reader_of_its_file_nor_harms_it() {
    let (cluster, [reader, _], file, _folder) =
        holding(StorageLevel::DISK_ONLY, &content(&[10; 3]));
    let chunks = reader.get_remote(BlockPart::whole(id(BLOCK)), Arc::new(Verbatim), None);
    let chunks = block_on(chunks).unwrap().unwrap();
    block_on(cluster.driver.master().remove_rdd(0)).unwrap();
    assert!(!file.exists());
    assert_eq!(block_on(chunks.try_collect::<Vec<_>>()).unwrap().len(), 3);
}

#[cfg(unix)]
#[test]
fn a_file_that_the_reader_will_not_open_is_sent() {
    let (cluster, [reader, _], file, folder) = holding(StorageLevel::DISK_ONLY, &content(&[10; 3]));
    let elsewhere = folder.path().join("elsewhere");
    fs::rename(&file, &elsewhere).unwrap();
    std::os::unix::fs::symlink(elsewhere, file).unwrap();
    assert_eq!(read(&reader, BLOCK), Some(content(&[10; 3])));
    assert_eq!(cluster.driver.blocks().bytes_served(), 30);
}

#[test]
fn a_damaged_file_is_forgotten_by_its_holder_and_the_rest_comes_from_a_replica() {
    let expected = content(&[10, 11, 12]);
    for damaged_byte in [0, 15, 40] {
        let (cluster, nodes, file, _folder) = holding(StorageLevel::DISK_ONLY_2, &expected);
        let mut bytes = fs::read(&file).unwrap();
        bytes[damaged_byte] ^= 1;
        fs::write(file, bytes).unwrap();
        let holder = cluster.driver.blocks();
        let chunks =
            nodes[0].get_remote(BlockPart::whole(id(BLOCK)), Arc::new(Verbatim), Some(holder.id()));
        assert_eq!(gather(block_on(chunks).unwrap().unwrap()), expected);
        assert_eq!(holder.status(&id(BLOCK)), None);
    }
}
