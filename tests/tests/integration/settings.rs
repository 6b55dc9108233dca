//! Settings, and attaching to a session.

use std::fs;

use charcloth::{Context, StorageLevel};
use datafusion::prelude::{SessionConfig, SessionContext};
use tempfile::TempDir;

use crate::support::{context, context_with, error, rows, rows_of};

const LEVEL: &str = "spark.sql.defaultCacheStorageLevel";
const BATCH_SIZE: &str = "spark.sql.inMemoryColumnarStorage.batchSize";
const REVALIDATE: &str = "charcloth.cache.revalidate";
const SWEEP_INTERVAL: &str = "spark.cleaner.periodicGC.interval";

async fn value(ctx: &Context, key: &str) -> String {
    let row = rows(ctx, &format!("SET {key}")).await.concat();
    row.strip_prefix(&format!("{key},")).unwrap().to_owned()
}

#[tokio::test]
async fn set_takes_bare_and_quoted_values() {
    let ctx = context().await;
    for (assignment, expected) in [
        ("=30s", "30s"),
        (" = 5min ;", "5m"),
        ("='NEVER'", "never"),
        (" = \"100ms\" -- why; not", "100ms"),
        (" TO always /* the default */;", "always"),
    ] {
        let sql = format!("/* first */ -- second\n set {REVALIDATE}{assignment}");
        assert_eq!(rows(&ctx, &sql).await, [""; 0]);
        assert_eq!(value(&ctx, REVALIDATE).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn set_reaches_the_cache() {
    let ctx = context().await;
    for assignment in [
        "defaultCacheStorageLevel=disk_only",
        "inMemoryColumnarStorage.batchSize=7",
        "inMemoryColumnarStorage.compressed=FALSE",
        "inMemoryColumnarStorage.partitionPruning=false",
    ] {
        rows(&ctx, &format!("SET spark.sql.{assignment}")).await;
    }
    let settings = ctx.cache_manager().settings();
    assert_eq!(settings.default_level, StorageLevel::DISK_ONLY);
    assert_eq!(settings.batch_size, 7);
    assert!(!settings.compressed && !settings.partition_pruning);
}

#[tokio::test]
async fn reset_returns_to_the_value_at_start_up() {
    let ctx = context_with(&[(BATCH_SIZE, "500")]).await;
    ctx.set(BATCH_SIZE, "7").await.unwrap();
    ctx.set(LEVEL, "OFF_HEAP").await.unwrap();
    rows(&ctx, &format!("RESET {BATCH_SIZE}")).await;
    assert_eq!(value(&ctx, BATCH_SIZE).await, "500");
    assert_eq!(value(&ctx, LEVEL).await, "OFF_HEAP");
    rows(&ctx, "RESET;").await;
    assert_eq!(value(&ctx, LEVEL).await, "MEMORY_AND_DISK");
}

#[tokio::test]
async fn a_bad_value_is_an_error_that_says_what_is_accepted() {
    for (key, value, accepted) in [
        (LEVEL, "MEMORY", "MEMORY_ONLY_SER"),
        (BATCH_SIZE, "0", "from 1"),
        (BATCH_SIZE, "99999999999", "from 1"),
        (REVALIDATE, "30", "always, never"),
        ("spark.sql.inMemoryColumnarStorage.compressed", "1", "true"),
        ("charcloth.memory", "1.5g", "512m"),
        ("charcloth.memory", "-1", "512m"),
        ("charcloth.memory", "99999999p", "512m"),
        ("spark.memory.storageFraction", "NaN", "from 0 to 1"),
        ("spark.diskStore.subDirectories", "-4", "from 1"),
        ("spark.executor.cores", "0", "from 1"),
        ("spark.task.maxFailures", "-1", "from 1"),
        ("spark.files.maxPartitionBytes", "0", "above zero"),
        ("spark.broadcast.blockSize", "100b", "at least 1k"),
        ("spark.broadcast.blockSize", "1.5m", "KiB"),
        (SWEEP_INTERVAL, "0", "longer than zero"),
        (SWEEP_INTERVAL, "-5s", "30min"),
        (SWEEP_INTERVAL, "often", "30min"),
        ("charcloth.memroy", "1g", "charcloth.memory"),
        ("datafusion.execution.batch_size", "many", "many"),
    ] {
        let refusal = Context::builder().set(key, value).build().await;
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(key) && message.contains(accepted), "{message}");
    }
}

#[tokio::test]
async fn a_refused_set_names_its_key_and_changes_nothing() {
    let ctx = context().await;
    let before = rows(&ctx, "SET").await;
    for (sql, cause) in [
        (format!("SET {LEVEL}=FAST"), LEVEL),
        (format!("SET {LEVEL}="), LEVEL),
        (format!("SET {LEVEL}=NONE; SELECT 1"), "single SQL statement"),
        ("SET charcloth.memory=2g".into(), "charcloth.memory is fixed"),
        (format!("SET {SWEEP_INTERVAL}=1s"), "interval is fixed"),
        ("SET spark.cleaner.referenceTracking=false".into(), "referenceTracking is fixed"),
        ("RESET spark.local.dir".into(), "spark.local.dir is fixed"),
        ("SET charcloth.Other=1".into(), "no setting charcloth.Other"),
        ("SET datafusion.other".into(), "no setting datafusion.other"),
    ] {
        let message = error(&ctx, &sql).await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(rows(&ctx, "SET").await, before);
}

#[tokio::test]
async fn sizes_follow_sparks_syntax() {
    for (given, shown) in [("2048", "2k"), ("1000b", "1000"), ("1536MB", "1536m"), ("1T", "1t")] {
        let ctx = context_with(&[("charcloth.memory", given)]).await;
        assert_eq!(value(&ctx, "charcloth.memory").await, shown);
    }
}

#[tokio::test]
async fn times_follow_sparks_syntax() {
    for (given, millis) in
        [("45", 45_000), ("250ms", 250), ("5MIN", 300_000), ("5m", 300_000), ("1d", 86_400_000)]
    {
        let ctx = context_with(&[(SWEEP_INTERVAL, given)]).await;
        assert_eq!(ctx.cleaner().settings().periodic_interval.as_millis(), millis, "{given}");
    }
}

#[tokio::test]
async fn datafusions_settings_go_to_datafusion() {
    let zone = "datafusion.execution.time_zone";
    let ctx = context_with(&[(zone, "+01:00")]).await;
    assert_eq!(value(&ctx, zone).await, "+01:00");
    rows(&ctx, &format!("SET {zone}=Europe/Paris")).await;
    assert_eq!(rows(&ctx, "SHOW TIMEZONE").await, [format!("{zone},Europe/Paris")]);
    rows(&ctx, &format!("SET {zone}='it''s; \"quoted\"'")).await;
    assert_eq!(value(&ctx, zone).await, "it's; \"quoted\"");
    rows(&ctx, "SET timezone = '+02:00'").await;
    assert_eq!(value(&ctx, zone).await, "+02:00");
    rows(&ctx, &format!("RESET {zone}")).await;
    assert_eq!(value(&ctx, zone).await, "NULL");
}

#[tokio::test]
async fn a_properties_file_yields_to_settings_in_code() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("spark-defaults.conf");
    let builder = || Context::builder().memory("3m").properties_file(&path);
    let message = builder().build().await.unwrap_err().to_string();
    assert!(message.contains("spark-defaults.conf"), "{message}");

    let text = format!(
        "\u{feff}# comment\r\n\r\n{LEVEL}\t DISK_\\\r\n  ONLY \r\n{BATCH_SIZE} = 12\n\
         {REVALIDATE}:never\ncharcloth.memory 1g\nspark.master local[4]"
    );
    fs::write(&path, text).unwrap();
    let ctx = builder().build().await.unwrap();
    assert_eq!(value(&ctx, LEVEL).await, "DISK_ONLY");
    assert_eq!(value(&ctx, BATCH_SIZE).await, "12");
    assert_eq!(value(&ctx, REVALIDATE).await, "never");
    assert_eq!(value(&ctx, "charcloth.memory").await, "3m");
}

#[tokio::test]
async fn the_manual_lists_every_setting_with_its_default() {
    let manual = include_str!("../../../docs/settings.md");
    let documented: Vec<Vec<_>> = (manual.lines())
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').skip(1).map(str::trim).collect())
        .collect();
    let actual = rows(&Context::builder().build().await.unwrap(), "SET").await;
    assert_eq!(documented.len(), actual.len());
    for (cells, row) in documented.iter().zip(&actual) {
        let (key, default) = row.split_once(',').unwrap();
        assert_eq!(cells[0], format!("`{key}`"));
        if cells[1].starts_with('`') {
            assert_eq!(cells[1], format!("`{default}`"));
        }
    }
}

#[tokio::test]
async fn a_file_added_to_a_folder_is_seen() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_str().unwrap();
    fs::write(folder.path().join("1.csv"), "a\n1\n").unwrap();
    let attached = Context::attach(SessionContext::new()).await.unwrap();
    let contexts = [context().await, attached];
    for ctx in &contexts {
        ctx.register_csv("t", path, Default::default()).await.unwrap();
        assert_eq!(rows(ctx, "SELECT sum(a) FROM t").await, ["1"]);
    }
    fs::write(folder.path().join("2.csv"), "a\n2\n").unwrap();
    for ctx in &contexts {
        assert_eq!(rows(ctx, "SELECT sum(a) FROM t").await, ["3"]);
    }
}

#[tokio::test]
async fn show_tables_lists_a_table() {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t AS VALUES (1)").await;
    let tables = rows(&ctx, "SHOW TABLES").await;
    assert!(tables.contains(&"datafusion,public,t,BASE TABLE".to_owned()));
}

#[tokio::test]
async fn an_attached_session_keeps_what_it_had_and_gains_the_cache() {
    let session = SessionContext::new_with_config(SessionConfig::new().with_batch_size(77));
    session.sql("CREATE TABLE t AS VALUES (1)").await.unwrap();
    let ctx = Context::attach(session.clone()).await.unwrap();
    assert_eq!(value(&ctx, "datafusion.execution.batch_size").await, "77");
    assert_eq!(ctx.runtime_env().memory_pool.name(), "unbounded");

    let frame = session.table("t").await.unwrap().cache().await.unwrap();
    assert_eq!(rows_of(frame.clone()).await, ["1"]);
    assert!(ctx.is_cached("t").await.unwrap());

    let rules = session.state().physical_optimizers().len();
    let successor = Context::attach(session.clone()).await.unwrap();
    assert!(!successor.is_cached("t").await.unwrap());
    assert_eq!(session.state().physical_optimizers().len(), rules);
}
