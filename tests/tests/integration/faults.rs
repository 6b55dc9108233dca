//! Disks that are full, limited or failing, and many clients at once.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use charcloth::Context;
use charcloth::storage::BlockId;
use charcloth_tests::faults::{self, Fault};
use charcloth_tests::soak;
use tempfile::TempDir;

use crate::support::{builder_with, context_with, count_private_files, error, rows};

pub const TABLE: &str = "CREATE TABLE t AS SELECT value * value % 1000003 x FROM range(50000)";
pub const TOTAL: &str = "SELECT count(x), sum(x % 1000) FROM t";
pub const ON_DISK: &str = "OPTIONS ('storageLevel' 'DISK_ONLY')";

#[test]
fn injected_faults_cost_no_answer_that_has_lineage() {
    let counts = faults::check(8, Context::builder);
    println!("{counts}");
    if std::env::var_os("CHARCLOTH_TEST_SEED").is_none() {
        assert!(Fault::ALL.iter().all(|fault| counts.faults.contains_key(fault)), "{counts}");
        assert!(counts.answers > 3 * counts.errors, "{counts}");
    }
}

#[test]
fn soak_of_32_clients_gives_only_right_answers() {
    assert!(soak::check(32, builder_with(&[]).memory("64m")) > 100);
}

#[tokio::test]
async fn past_the_disk_limit_a_table_is_read_from_its_source_and_random_rows_are_an_error() {
    let ctx = context_with(&[("charcloth.disk.limit", "1k")]).await;
    rows(&ctx, TABLE).await;
    let expected = rows(&ctx, TOTAL).await;
    rows(&ctx, &format!("CACHE TABLE t {ON_DISK}")).await;
    assert!(rows(&ctx, "SHOW CACHE").await[0].starts_with("t,DISK_ONLY,0,2,"));
    assert_eq!(rows(&ctx, TOTAL).await, expected);

    for value in ["random()", "now()"] {
        let sql = format!("CACHE TABLE r {ON_DISK} AS SELECT x, {value} FROM t");
        let message = error(&ctx, &sql).await;
        assert!(message.contains("the disk limit of 1024 bytes is reached"), "{message}");
    }
}

#[tokio::test]
async fn a_shuffle_takes_the_disk_from_caches() {
    let builder = builder_with(&[("spark.rdd.compress", "false")]).memory("8k").disk_limit("200k");
    let ctx = builder.set("datafusion.runtime.memory_limit", "1G").build().await.unwrap();
    rows(&ctx, TABLE).await;
    let expected = rows(&ctx, TOTAL).await;
    rows(&ctx, &format!("CACHE TABLE t {ON_DISK}")).await;
    assert!(rows(&ctx, "SHOW CACHE").await[0].starts_with("t,DISK_ONLY,2,2,"));

    // The table takes about 125 KB, and the shuffle 115 KB.
    let records = ctx.range(0..12_000, 2).map(|n| n.wrapping_mul(0x1E37_79B9_7F4A_7C15));
    assert_eq!(records.repartition(2).count().await.unwrap(), 12_000);
    assert!(!rows(&ctx, "SHOW CACHE").await[0].starts_with("t,DISK_ONLY,2,2,"));
    assert_eq!(rows(&ctx, TOTAL).await, expected);
}

#[tokio::test]
async fn blocks_overflow_to_a_folder_which_goes_with_the_context() {
    let folder = TempDir::new().unwrap();
    let overflow = [("charcloth.disk.overflow.path", folder.path().to_str().unwrap())];
    let unlimited = builder_with(&overflow).build().await.unwrap_err().to_string();
    assert!(unlimited.contains("charcloth.disk.limit"), "{unlimited}");

    let ctx = builder_with(&overflow).disk_limit("1k").build().await.unwrap();
    rows(&ctx, TABLE).await;
    let expected = rows(&ctx, TOTAL).await;
    rows(&ctx, &format!("CACHE TABLE t {ON_DISK}")).await;
    assert!(rows(&ctx, "SHOW CACHE").await[0].starts_with("t,DISK_ONLY,2,2,"));
    assert_eq!(rows(&ctx, TOTAL).await, expected);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert!(count_private_files(folder.path()) >= 2);
    ctx.stop();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_cost_policy_keeps_the_partition_that_took_longer_where_lru_does_not() {
    for (policy, expected) in [("lru", [false, true]), ("cost", [true, false])] {
        let ctx = context_with(&[("charcloth.evictionPolicy", policy)]).await;
        // Small as well as slow, so that no load on the machine can turn the order round.
        let slow = ctx.range(0..1, 1).map(|_| std::thread::sleep(Duration::from_millis(500)));
        let (slow, bulky) = (slow.cache(), ctx.range(0..100_000, 1).cache());
        slow.count().await.unwrap();
        bulky.count().await.unwrap();
        let blocks = ctx.block_manager();
        blocks.execution_memory().acquire(blocks.free_memory() + 1, 0);
        let is_kept = |rdd| blocks.status(&BlockId::Rdd { rdd, partition: 0 }).is_some();
        assert_eq!([slow.id(), bulky.id()].map(is_kept), expected, "{policy}");
    }
}

/// The local directories that twenty spill files go to.
fn spill_dirs(ctx: &Context) -> HashSet<PathBuf> {
    let dir = |_| {
        let file = ctx.runtime_env().disk_manager.create_tmp_file("a test").unwrap();
        file.path().unwrap().ancestors().nth(3).map(Path::to_owned).unwrap()
    };
    (0..20).map(dir).collect()
}

#[tokio::test]
async fn queries_spill_to_the_local_directories_that_are_left_and_keep_to_their_limit() {
    let folder = TempDir::new().unwrap();
    let [gone, left] = ["a", "b"].map(|name| folder.path().join(name));
    let dirs = format!("{},{}", gone.display(), left.display());
    let ctx = context_with(&[("spark.local.dir", &dirs)]).await;
    fs::remove_dir_all(&gone).unwrap();
    fs::write(&gone, "").unwrap();
    rows(&ctx, "SET datafusion.runtime.max_temp_directory_size = '1K'").await;
    assert_eq!(spill_dirs(&ctx), [left].into());

    let file = ctx.runtime_env().disk_manager.create_tmp_file("a test").unwrap();
    let refusal = file.open_writer().unwrap().write_all(&[0; 2000]).unwrap_err().to_string();
    assert!(refusal.contains("max_temp_directory_size"), "{refusal}");
}
