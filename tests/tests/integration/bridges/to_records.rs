//! `collect_as` and `to_rdd`: which columns they take, and which they refuse.

use std::fmt::Debug;

use charcloth::prelude::*;
use charcloth::rdd::Portable;
use charcloth::{BridgeError, Error};
use serde::{Deserialize, Serialize};

use super::{User, query, records, user};
use crate::support::{context, context_with, rows};

/// The message with which both ways of reading refuse a query, before any job has run.
async fn refusal<T: Portable + Debug>(ctx: &Context, sql: &str) -> String {
    let frame = ctx.sql(sql).await.unwrap();
    let refusal = frame.clone().to_rdd::<T>(ctx).await.unwrap_err();
    assert!(matches!(refusal, Error::Bridge(_)), "{refusal:?}");
    assert_eq!(frame.collect_as::<T>().await.unwrap_err().to_string(), refusal.to_string());
    refusal.to_string()
}

#[tokio::test]
async fn a_struct_takes_its_columns_by_name_and_never_computes_the_others() {
    let ctx = context().await;
    let sql = "SELECT 1 AS age, 1 / (value - 1) AS fails, 'user number 1' AS name, value AS id
               FROM range(1, 2)";
    assert_eq!(query::<User>(&ctx, sql).await, [user(1)]);
}

#[tokio::test]
async fn a_tuple_takes_columns_by_position_even_if_they_share_a_name() {
    let ctx = context().await;
    let sql = "SELECT * FROM range(1, 2) a, range(5, 6) b";
    assert_eq!(query::<(u8, f64)>(&ctx, sql).await, [(1, 5.0)]);
    assert_eq!(query::<usize>(&ctx, "SELECT count(*) FROM range(9)").await, [9]);
    assert_eq!(query::<(String, String)>(&ctx, "EXPLAIN SELECT 1").await.len(), 2);
}

#[tokio::test]
async fn the_order_survives_many_partitions_and_a_dropped_sort_key() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Row {
        n: i64,
    }

    let ctx = context_with(&[("charcloth.memory", "64m")]).await;
    let sql = "SELECT value AS n, -value AS key FROM range(200000) ORDER BY key";
    let sorted = ctx.sql(sql).await.unwrap();
    for frame in [sorted.clone(), sorted.cache().await.unwrap()] {
        let frame = frame.with_column("pad", lit(0)).unwrap();
        let rows = records::<Row>(&ctx, frame).await;
        assert!(rows.iter().map(|row| row.n).eq((0..200_000).rev()));
    }
}

#[tokio::test]
async fn a_result_larger_than_the_budget_is_received_in_order() {
    let ctx = context_with(&[("charcloth.memory", "4m")]).await;
    let frame = ctx.sql("SELECT * FROM range(1000000)").await.unwrap();
    let numbers = frame.to_rdd::<i64>(&ctx).await.unwrap();
    assert!(numbers.num_partitions().await.unwrap() > 1);
    assert!(numbers.collect().await.unwrap().into_iter().eq(0..1_000_000));
}

#[tokio::test]
async fn the_query_runs_once_and_its_blocks_go_with_the_rdd() {
    let ctx = context().await;
    let frame = ctx.sql("SELECT random() FROM range(100)").await.unwrap();
    let random = frame.to_rdd::<f64>(&ctx).await.unwrap();
    assert_eq!(random.collect().await.unwrap(), random.collect().await.unwrap());
    assert!(ctx.block_manager().memory_used() > 0);
    drop(random);
    ctx.cleaner().idle().await;
    assert_eq!(ctx.block_manager().memory_used(), 0);
}

#[tokio::test]
async fn a_slice_of_a_large_batch_takes_only_its_own_memory() {
    let ctx = context().await;
    let text = "arrow_cast(repeat('x', 100) || value, 'Utf8View')";
    rows(&ctx, &format!("CREATE TABLE t AS SELECT {text} s, [{text}] l FROM range(8000)")).await;
    let frame = ctx.sql("SELECT * FROM t LIMIT 2 OFFSET 5").await.unwrap();
    let slice = frame.to_rdd::<(String, Vec<String>)>(&ctx).await.unwrap();
    assert!(ctx.block_manager().memory_used() < 4096, "{}", ctx.block_manager().memory_used());
    assert_eq!(slice.count().await.unwrap(), 2);
}

#[tokio::test]
async fn no_rows_are_no_records() {
    let ctx = context().await;
    assert_eq!(query::<i64>(&ctx, "SELECT * FROM range(9) WHERE value > 9").await, [0; 0]);
}

#[tokio::test]
async fn a_mismatch_names_its_column_even_when_there_are_no_rows() {
    let ctx = context().await;
    let empty = |columns| format!("SELECT {columns} FROM range(0)");
    assert_eq!(
        refusal::<User>(&ctx, &empty("1 id, 'a' name, 3 years")).await,
        r#"there is no column 'age' among ["id", "name", "years"]"#
    );
    assert_eq!(
        refusal::<User>(&ctx, &empty("1.5 id, 'a' name, 3 age")).await,
        "column 'id' is Float64, which cannot be read as an integer"
    );
    assert_eq!(
        refusal::<Vec<User>>(&ctx, &empty("[{id: 1, name: 2, age: 3}] users")).await,
        "column 'users.name' is Int64, which cannot be read as a string"
    );
    assert_eq!(
        refusal::<i64>(&ctx, &empty("1, 2")).await,
        "the number of values in a row is 2, and the type needs 1"
    );
    let twice = "SELECT * FROM range(0) a(id), range(0) b(id)";
    assert!(refusal::<User>(&ctx, twice).await.contains("several columns are named 'id'"));
}

#[tokio::test]
async fn a_null_outside_an_option_is_refused_and_never_read_as_empty() {
    let ctx = context().await;
    let second_is_null = |value| format!("SELECT * FROM (VALUES ({value}), (NULL)) t(c)");
    let expected = |column| BridgeError::Null(String::from(column)).to_string();
    assert_eq!(refusal::<i64>(&ctx, &second_is_null("1")).await, expected("c"));
    assert_eq!(refusal::<Vec<i64>>(&ctx, &second_is_null("[1]")).await, expected("c"));
    assert_eq!(refusal::<((i64,),)>(&ctx, &second_is_null("{a: 1}")).await, expected("c"));
    let nested = "SELECT [{id: 1, name: NULL, age: 1}] c";
    assert_eq!(refusal::<Vec<User>>(&ctx, nested).await, expected("c.name"));
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_refused_and_never_cut_short() {
    let ctx = context().await;
    let overflow = refusal::<u8>(&ctx, "SELECT 256 AS size").await;
    assert!(overflow.contains("$.size"), "{overflow}");
    assert_eq!(query::<([i64; 2],)>(&ctx, "SELECT [1, 2]").await, [([1, 2],)]);
    assert_eq!(
        refusal::<([i64; 2],)>(&ctx, "SELECT [1, 2, 3] AS c").await,
        "the number of values in column 'c' is 3, and the type needs 2"
    );
}

#[tokio::test]
async fn a_failed_query_is_reported_as_datafusions_error() {
    let ctx = context().await;
    let frame = ctx.sql("SELECT 1 / value FROM range(3)").await.unwrap();
    let failure = frame.to_rdd::<i64>(&ctx).await.unwrap_err();
    assert!(matches!(failure, Error::DataFusion(_)), "{failure:?}");
    assert!(failure.to_string().contains("Divide by zero"), "{failure}");
}
