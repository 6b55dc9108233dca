//! `to_dataframe`: what it computes, and when.

use std::collections::HashSet;
use std::num::ParseIntError;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;

use arrow::datatypes::{DataType, Field, Schema};
use charcloth::Error;
use charcloth::prelude::*;
use datafusion::error::DataFusionError;
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::{User, query, user};
use crate::support::{context, context_with, error, rows, rows_of};

/// The numbers below `end`, and how many have been computed.
fn counted(ctx: &Context, end: i64, partitions: usize) -> (Rdd<i64>, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let numbers = ctx.range(0..end, partitions).map(move |number| {
        counter.fetch_add(1, SeqCst);
        *number
    });
    (numbers, count)
}

fn register(ctx: &Context, name: &str, frame: charcloth::Result<DataFrame>) {
    ctx.register_table(name, frame.unwrap().into_view()).unwrap();
}

fn names(frame: charcloth::Result<DataFrame>) -> Vec<String> {
    frame.unwrap().schema().fields().iter().map(|field| field.name().clone()).collect()
}

#[tokio::test]
async fn columns_have_sparks_names() {
    let ctx = context().await;
    let numbers = ctx.range(0..1, 1);
    assert_eq!(names(numbers.to_dataframe(&ctx)), ["value"]);
    assert_eq!(names(numbers.map(|n| Some(user(*n))).to_dataframe(&ctx)), ["value"]);
    assert_eq!(names(numbers.map(|n| user(*n)).to_dataframe(&ctx)), ["id", "name", "age"]);
    register(&ctx, "t", numbers.map(|n| (n.to_string(), (1, true))).to_dataframe(&ctx));
    assert_eq!(rows(&ctx, "SELECT _2._2, _1 FROM t").await, ["true,0"]);
}

#[tokio::test]
async fn nothing_is_computed_until_the_frame_runs() {
    let ctx = context().await;
    let (numbers, computed) = counted(&ctx, 100, 4);
    let frame = numbers.repartition(3).to_dataframe(&ctx).unwrap();
    frame.clone().create_physical_plan().await.unwrap();
    assert_eq!(computed.load(SeqCst), 0);
    assert_eq!(frame.count().await.unwrap(), 100);
    assert_eq!(computed.load(SeqCst), 100);
}

#[tokio::test]
async fn any_choice_of_columns_can_be_read() {
    let ctx = context_with(&[("datafusion.execution.batch_size", "7")]).await;
    register(&ctx, "users", ctx.range(0..100, 5).map(|id| user(*id)).to_dataframe(&ctx));
    assert_eq!(rows(&ctx, "SELECT count(*) FROM users").await, ["100"]);
    assert_eq!(rows(&ctx, "SELECT count(age) FROM users").await, ["66"]);
    assert_eq!(rows(&ctx, "SELECT age, id FROM users WHERE id = 92").await, ["2,92"]);
    let all: Vec<User> = query(&ctx, "SELECT * FROM users ORDER BY id").await;
    assert_eq!(all, (0..100).map(user).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_cached_rdd_is_read_without_cloning_a_record() {
    #[derive(Serialize, Deserialize, GetSize)]
    struct Unique(i64);

    impl Clone for Unique {
        fn clone(&self) -> Self {
            panic!("a record was cloned")
        }
    }

    let ctx = context().await;
    let cached = ctx.range(0..1000, 4).map(|n| Unique(*n)).cache();
    register(&ctx, "t", cached.to_dataframe(&ctx));
    for _ in 0..2 {
        assert_eq!(rows(&ctx, "SELECT sum(value) FROM t").await, ["499500"]);
        assert_eq!(cached.storage_info().await.unwrap().cached_partitions, 4);
    }
}

#[tokio::test]
async fn many_partitions_take_only_as_many_threads_as_the_query_has_partitions() {
    let ctx = context().await;
    let threads = Arc::new(Mutex::new(HashSet::new()));
    let seen = threads.clone();
    let numbers = ctx.range(0..500, 500).map(move |number| {
        seen.lock().unwrap().insert(thread::current().id());
        *number
    });
    assert_eq!(numbers.to_dataframe(&ctx).unwrap().count().await.unwrap(), 500);
    assert_eq!(threads.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn a_limit_stops_an_endless_rdd() {
    let ctx = context().await;
    let (numbers, computed) = counted(&ctx, i64::MAX, 8);
    register(&ctx, "t", numbers.to_dataframe(&ctx));
    assert_eq!(rows(&ctx, "SELECT * FROM t LIMIT 5").await.len(), 5);
    assert!(computed.load(SeqCst) <= 2 * 5, "{computed:?}");
    assert_eq!(rows(&ctx, "SELECT * FROM t WHERE value % 2 = 1 LIMIT 5").await.len(), 5);
}

#[tokio::test]
async fn a_failed_task_fails_the_query_with_its_cause() {
    let ctx = context().await;
    let numbers = ctx.parallelize(["1", "two"], 2).try_map(|text| text.parse::<i64>());
    let failure = numbers.to_dataframe(&ctx).unwrap().collect().await.unwrap_err();
    let DataFusionError::External(cause) = failure.find_root() else { panic!("{failure:?}") };
    let Some(Error::Rdd(cause)) = cause.downcast_ref() else { panic!("{cause:?}") };
    assert!(cause.user_error::<ParseIntError>().is_some(), "{cause}");
}

#[tokio::test]
async fn a_shuffled_rdd_joins_itself_on_one_core() {
    let ctx = context_with(&[("spark.executor.cores", "1")]).await;
    let counts = ctx.range(0..100_000, 4).map(|n| (n % 50_000, 1)).reduce_by_key(|a, b| a + b);
    register(&ctx, "t", counts.to_dataframe(&ctx));
    let join = "SELECT count(*), sum(a._2 + b._2) FROM t a JOIN t b ON a._1 = b._1 + 1";
    assert_eq!(rows(&ctx, join).await, ["49999,199996"]);
}

#[tokio::test]
async fn a_cached_frame_is_computed_once_and_stands_for_no_other_rdd() {
    let ctx = context().await;
    let (numbers, computed) = counted(&ctx, 3, 1);
    let cached = numbers.to_dataframe(&ctx).unwrap().cache().await.unwrap();
    for _ in 0..2 {
        assert_eq!(rows_of(cached.clone()).await, ["0", "1", "2"]);
    }
    assert_eq!(computed.load(SeqCst), 3);
    assert_eq!(rows_of(ctx.range(7..9, 1).to_dataframe(&ctx).unwrap()).await, ["7", "8"]);
}

#[tokio::test]
async fn cache_table_serves_a_self_join_without_the_rdd() {
    let ctx = context().await;
    let (numbers, computed) = counted(&ctx, 1000, 7);
    register(&ctx, "t", numbers.to_dataframe(&ctx));
    rows(&ctx, "CACHE TABLE t").await;
    let join = "SELECT count(*) FROM t a JOIN t b ON a.value = b.value * 2";
    assert_eq!(rows(&ctx, join).await, ["500"]);
    assert_eq!(computed.load(SeqCst), 1000);
}

#[tokio::test]
async fn an_rdd_without_records_or_partitions_is_an_empty_table() {
    let ctx = context().await;
    let received = ctx.receive(futures::stream::empty::<i64>()).await.unwrap();
    for (name, rdd) in [("no_records", ctx.range(0..0, 3)), ("no_partitions", received)] {
        register(&ctx, name, rdd.to_dataframe(&ctx));
        rows(&ctx, &format!("CACHE TABLE {name}")).await;
        let sql = format!("SELECT count(*), max(value) FROM {name}");
        assert_eq!(rows(&ctx, &sql).await, ["0,NULL"]);
    }
}

#[tokio::test]
async fn a_given_schema_names_and_types_the_columns() {
    let ctx = context().await;
    let events = ctx.parallelize([("2024-02-29".to_owned(), 300)], 1);
    let day = Field::new("day", DataType::Date32, false);
    let with = |size| Schema::new(vec![day.clone(), Field::new("size", size, false)]);
    register(&ctx, "wide", events.to_dataframe_with_schema(&ctx, with(DataType::Int64)));
    assert_eq!(rows(&ctx, "SELECT day + 1, size FROM wide").await, ["2024-03-01,300"]);

    register(&ctx, "narrow", events.to_dataframe_with_schema(&ctx, with(DataType::Int8)));
    let overflow = error(&ctx, "SELECT * FROM narrow").await;
    assert!(overflow.contains("$.size"), "{overflow}");
    let too_few = events.to_dataframe_with_schema(&ctx, Schema::new(vec![day])).unwrap_err();
    assert_eq!(too_few.to_string(), "the number of values in a row is 1, and the type needs 2");
}
