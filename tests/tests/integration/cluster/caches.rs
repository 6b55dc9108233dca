//! Where a table's blocks are, and what becomes of them as executors come and go.

use std::collections::BTreeSet;

use charcloth::Context;
use charcloth::storage::{BlockId, BlockManagerId};

use super::{Tables, count, end, eventually, executors, three};
use crate::support::{count_private_files, error};

const SUMS: &str = "SELECT k, count(*), sum(id), max(s) FROM t GROUP BY k";

/// Those that executors hold, reported or not.
async fn blocks(ctx: &Context) -> BTreeSet<BlockId> {
    ctx.block_manager().master().matching_blocks(&|_| true, true).await.unwrap()
}

/// Each reported partition, and its holders.
async fn partitions(ctx: &Context) -> Vec<(BlockId, Vec<BlockManagerId>)> {
    let ids = ctx.block_manager().master().matching_blocks(&|id| id.rdd().is_some(), false).await;
    let holders = |id| ctx.cluster().unwrap().holders(id).into_keys().collect();
    ids.unwrap().iter().map(|id| (id.clone(), holders(id))).collect()
}

/// Spoils the files without a change that the cache could notice, so that none can be read again.
fn spoil_files(tables: &Tables) {
    for file in std::fs::read_dir(tables.folder.path().join("t")).unwrap() {
        let file = std::fs::File::options().write(true).open(file.unwrap().path()).unwrap();
        let before = file.metadata().unwrap();
        file.set_len(0).and_then(|()| file.set_len(before.len())).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    }
}

#[tokio::test]
async fn a_table_is_spread_over_the_executors_and_leaves_nothing() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let holders: BTreeSet<_> =
        partitions(&tables.ctx).await.into_iter().flat_map(|(_, all)| all).collect();
    assert_eq!(holders, executors(&tables.ctx).into_iter().map(|one| one.id).collect());
    assert!(tables.run("SHOW CACHE").await[0].contains(",6,6,120000,"));

    tables.check("SELECT a.*, b.s FROM t a JOIN t b ON a.scattered = b.id WHERE b.k > 0").await;
    tables.check("SELECT s, scattered, count(*) FROM t GROUP BY 1, 2").await;
    tables.run("UNCACHE TABLE t").await;
    eventually(async || blocks(&tables.ctx).await.is_empty()).await;
}

#[tokio::test]
async fn a_cache_follows_its_files_and_its_level() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let before = partitions(&tables.ctx).await;
    tables.write(6).await;
    tables.check(SUMS).await;
    let after = partitions(&tables.ctx).await;
    assert!(after.len() > before.len() && after.starts_with(&before), "only the new file is read");

    tables.run("CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY')").await;
    tables.check(SUMS).await;
    assert!(count(&tables.ctx, "chunks_from_disk") > 0);
}

#[tokio::test]
async fn a_table_that_only_the_driver_has_is_cached_on_the_executors() {
    let tables = Tables::new(three()).await;
    tables.run("CREATE TABLE m AS SELECT * FROM t").await;
    tables.run("CACHE TABLE m").await;
    tables.check_as("SELECT * FROM m", "SELECT * FROM t").await;
    assert!(count(&tables.ctx, "chunks_from_memory") > 0);
    tables.run("INSERT INTO m SELECT * FROM t").await;
    tables.check_as("SELECT sum(id) FROM m", "SELECT 2 * sum(id) FROM t").await;
}

#[tokio::test]
async fn a_task_that_does_not_wait_for_the_holder_reads_from_it() {
    let tables = Tables::new(three().set("spark.locality.wait", "0")).await;
    tables.run("CACHE TABLE one AS SELECT * FROM t ORDER BY id").await;
    let query = |table| {
        [0, 1, 2].map(|k| format!("SELECT id, s FROM {table} WHERE k = {k}")).join(" UNION ALL ")
    };
    tables.check_as(&query("one"), &query("t")).await;
    assert!(count(&tables.ctx, "chunks_from_peers") > 0);
}

#[tokio::test]
async fn a_second_copy_survives_a_kill_and_is_made_again() {
    let tables = Tables::new(three()).await;
    let expected = tables.run(&format!("{SUMS} ORDER BY k")).await;
    tables.run("CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY_2')").await;
    let has_two_copies = async || {
        let partitions = partitions(&tables.ctx).await;
        partitions.len() == 6 && partitions.iter().all(|(_, holders)| holders.len() == 2)
    };
    assert!(has_two_copies().await);
    spoil_files(&tables);

    end(&tables.ctx, &executors(&tables.ctx)[0], "KILL").await;
    assert_eq!(tables.run(&format!("{SUMS} ORDER BY k")).await, expected);
    eventually(has_two_copies).await;
    end(&tables.ctx, &executors(&tables.ctx)[0], "KILL").await;
    assert_eq!(tables.run(&format!("{SUMS} ORDER BY k")).await, expected);
}

#[tokio::test]
async fn a_corrupt_block_is_read_from_its_other_holder() {
    let disks = tempfile::TempDir::new_in(super::SCRATCH).unwrap();
    let two = super::on_cluster(Context::builder(), 2);
    let tables = Tables::new(two.set("spark.local.dir", disks.path().display().to_string())).await;
    let expected = tables.run(&format!("{SUMS} ORDER BY k")).await;
    tables.run("CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY_2')").await;
    spoil_files(&tables);

    let inside =
        |folder| std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let blocks = inside(disks.path().to_owned())
        .map(|disk| inside(disk).flat_map(inside).collect::<Vec<_>>());
    // Each executor has every block, and gets one of the scan's tasks.
    for file in blocks.max_by_key(Vec::len).unwrap() {
        let flipped: Vec<_> = std::fs::read(&file).unwrap().iter().map(|byte| !byte).collect();
        std::fs::write(file, flipped).unwrap();
    }
    assert_eq!(tables.run(&format!("{SUMS} ORDER BY k")).await, expected);
    assert!(count(&tables.ctx, "chunks_from_peers") > 0);
}

#[tokio::test]
async fn leaving_executors_hand_their_blocks_on_and_the_last_to_the_fallback() {
    let fallback = format!("{}/fallback-{}/", super::SCRATCH, std::process::id());
    let builder = three().set("spark.storage.decommission.fallbackStorage.path", &fallback);
    let tables = Tables::new(builder).await;
    let expected = tables.run(&format!("{SUMS} ORDER BY k")).await;
    tables.run("CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY')").await;
    spoil_files(&tables);

    let (cluster, all) = (tables.ctx.cluster().unwrap(), executors(&tables.ctx));
    let report = cluster.decommission(&all[0].id).await.unwrap();
    assert!(!report.moved.is_empty() && report.lost.is_empty(), "{report:?}");
    assert_eq!(tables.run(&format!("{SUMS} ORDER BY k")).await, expected);
    end(&tables.ctx, &all[1], "TERM").await;
    assert_eq!(tables.run(&format!("{SUMS} ORDER BY k")).await, expected);

    let report = cluster.decommission(&all[2].id).await.unwrap();
    assert_eq!((report.moved.len(), report.lost.len()), (6, 0));
    assert_eq!(partitions(&tables.ctx).await.len(), 6);
    assert!(count_private_files(fallback.as_ref()) >= 6);
}

#[tokio::test]
async fn lost_rows_are_computed_again_or_said_to_be_lost() {
    let tables = Tables::new(three()).await;
    let grouped = "SELECT s, scattered, count(*) AS n FROM t GROUP BY 1, 2";
    tables.run("CACHE TABLE t").await;
    tables.run(&format!("CACHE TABLE g AS {grouped}")).await;
    tables.run("CACHE TABLE r AS SELECT id, random() AS x FROM t").await;
    end(&tables.ctx, &executors(&tables.ctx)[0], "KILL").await;

    tables.check(SUMS).await;
    tables.check_as("SELECT * FROM g", grouped).await;
    assert!(tables.run("SHOW CACHE").await[0].contains(",6,6,120000,"));
    let message = error(&tables.ctx, "SELECT sum(x) FROM r").await;
    assert!(message.contains("cached rows of 'r' are lost"), "{message}");
}
