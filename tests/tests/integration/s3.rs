//! A real S3 server on loopback, which `.ci/run` starts. Without one these tests say that they are
//! left out, and pass.

use std::io::{self, Write};
use std::sync::Arc;
use std::{env, thread};

use charcloth::ContextBuilder;
use charcloth::storage::{BlockId, BlockStore, ObjectBlockStore};
use charcloth_tests::block_store;
use datafusion::object_store::aws::{AmazonS3, AmazonS3Builder};
use datafusion::object_store::path::Path;
use datafusion::object_store::{ObjectStore, ObjectStoreExt};
use futures::TryStreamExt;

use crate::faults::{ON_DISK, TABLE, TOTAL};
use crate::support::{builder_with, rows};

const PORT_VARIABLE: &str = "CHARCLOTH_TEST_S3_PORT";
/// The bucket, the user and the password.
const NAME: &str = "charcloth-test";

/// A folder in the bucket that no other test uses.
struct Folder {
    port: u16,
    path: Path,
}

impl Folder {
    fn new() -> Option<Self> {
        let Ok(port) = env::var(PORT_VARIABLE) else {
            let test = thread::current().name().unwrap_or_default().to_owned();
            // Not `eprintln`, which the test runner would hide.
            writeln!(io::stderr(), "LEFT OUT, as {PORT_VARIABLE} is not set: {test}").ok();
            return None;
        };
        Some(Self { port: port.parse().unwrap(), path: fastrand::u64(..).to_string().into() })
    }

    fn client(&self, password: &str) -> Arc<AmazonS3> {
        let builder = AmazonS3Builder::new()
            .with_endpoint(format!("http://127.0.0.1:{}", self.port))
            .with_allow_http(true)
            .with_bucket_name(NAME)
            .with_access_key_id(NAME)
            .with_secret_access_key(password);
        Arc::new(builder.build().unwrap())
    }

    fn block_store(&self, password: &str) -> ObjectBlockStore {
        let timeout = ObjectBlockStore::DEFAULT_TIMEOUT;
        ObjectBlockStore::new(self.client(password), self.path.clone(), timeout).unwrap()
    }

    fn url(&self) -> String {
        format!("s3://{NAME}/{}", self.path)
    }

    /// With the bucket registered, so that nothing is taken from the environment.
    fn builder(&self) -> ContextBuilder {
        builder_with(&[]).object_store(self.url().parse().unwrap(), self.client(NAME))
    }

    async fn objects(&self) -> Vec<Path> {
        let listing = self.client(NAME).list(Some(&self.path));
        listing.map_ok(|object| object.location).try_collect().await.unwrap()
    }
}

#[test]
fn the_object_block_store_conforms_and_leaves_nothing() {
    let Some(folder) = Folder::new() else { return };
    block_store::check(|| folder.block_store(NAME));
    assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(folder.objects()), []);
}

#[tokio::test]
async fn a_block_of_several_parts_reads_back() {
    let Some(folder) = Folder::new() else { return };
    let (store, id) = (folder.block_store(NAME), BlockId::Test("100% of a/b".into()));
    let mut bytes = vec![0; 11 << 20];
    fastrand::fill(&mut bytes);
    let mut writer = store.create(&id).unwrap();
    writer.write_all(&bytes).and_then(|()| writer.flush()).unwrap();
    assert!(store.open(&id).unwrap().read(0..bytes.len() as u64).unwrap() == bytes);
    drop(store);
    assert_eq!(folder.objects().await, []);
}

#[tokio::test]
async fn a_table_overflows_and_outlives_lost_objects_and_a_store_that_refuses() {
    let Some(folder) = Folder::new() else { return };
    for (password, stored) in [(NAME, 2), ("not the password", 0)] {
        let store = Arc::new(folder.block_store(password));
        let ctx = builder_with(&[]).disk_limit("1k").overflow_store(store).build().await.unwrap();
        rows(&ctx, TABLE).await;
        let expected = rows(&ctx, TOTAL).await;
        rows(&ctx, &format!("CACHE TABLE t {ON_DISK}")).await;
        assert_eq!(rows(&ctx, TOTAL).await, expected);

        let objects = folder.objects().await;
        assert_eq!(objects.len(), stored);
        if let [deleted, spoilt] = &objects[..] {
            folder.client(NAME).delete(deleted).await.unwrap();
            folder.client(NAME).put(spoilt, vec![0; 1 << 20].into()).await.unwrap();
        }
        assert_eq!(rows(&ctx, TOTAL).await, expected);
        ctx.stop();
        assert_eq!(folder.objects().await, []);
    }
}

#[tokio::test]
async fn a_cached_source_follows_its_objects() {
    let Some(folder) = Folder::new() else { return };
    let (ctx, url) = (folder.builder().build().await.unwrap(), folder.url());
    let write = async |name: &str, count: u32| {
        rows(&ctx, &format!("COPY (SELECT * FROM range({count})) TO '{url}/{name}.parquet'")).await
    };
    write("a", 10).await;
    rows(&ctx, &format!("CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{url}/'")).await;
    rows(&ctx, "CACHE TABLE t").await;
    let total = "SELECT count(*), sum(value) FROM t";
    assert_eq!(rows(&ctx, total).await, ["10,45"]);
    write("b", 5).await;
    assert_eq!(rows(&ctx, total).await, ["15,55"]);
    folder.client(NAME).delete(&folder.objects().await[0]).await.unwrap();
    assert_eq!(rows(&ctx, total).await, ["5,10"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_rdd_is_saved_read_and_checkpointed_and_its_checkpoint_goes() {
    let Some(folder) = Folder::new() else { return };
    let builder = folder.builder().set("spark.checkpoint.dir", folder.url() + "/checkpoints");
    let (ctx, text) = (builder.build().await.unwrap(), folder.url() + "/text");
    ctx.range(0..1000, 2).save_as_text_file(&text).await.unwrap();
    let saved = folder.objects().await;

    let numbers = ctx.text_file(&text).map(|line| line.parse::<i64>().unwrap());
    numbers.checkpoint().await.unwrap();
    for object in &saved {
        folder.client(NAME).delete(object).await.unwrap();
    }
    assert_eq!(numbers.collect().await.unwrap(), Vec::from_iter(0..1000));
    assert_ne!(folder.objects().await, []);
    ctx.stop();
    assert_eq!(folder.objects().await, []);
}
