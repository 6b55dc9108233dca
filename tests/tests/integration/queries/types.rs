//! The values and types that caches are known to get wrong.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, ListArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};

use super::Both;
use crate::support::rows;

/// Caches `t` at each kind of level, with a row in each chunk and with all in one.
async fn check(both: Both, queries: &[&str]) {
    for level in ["MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY"] {
        for chunk_rows in ["1", "10000"] {
            both.ctx.clear_cache();
            both.ctx.set("spark.sql.inMemoryColumnarStorage.batchSize", chunk_rows).await.unwrap();
            rows(&both.ctx, &format!("CACHE TABLE t OPTIONS ('storageLevel' '{level}')")).await;
            for sql in queries {
                both.assert_cached_rows(sql).await;
            }
        }
    }
}

#[tokio::test]
async fn nan_negative_zero_and_null_are_filtered_as_they_are_uncached() {
    let table = "CREATE TABLE t (x DOUBLE) AS VALUES ('NaN'::double), (1.0), (-0.0), (NULL)";
    let both = Both::new(&[], &[table]).await;
    assert_eq!(both.expected("SELECT x FROM t WHERE x > 5").await, ["NaN"]);
    let queries = [
        "SELECT x FROM t WHERE x > 5",
        "SELECT x FROM t WHERE x = 0",
        "SELECT x FROM t WHERE x IN (0, 'NaN'::double)",
        "SELECT x FROM t WHERE x IN (0, 2, 3, 4, 'NaN'::double, NULL)",
        "SELECT x FROM t WHERE x NOT IN (0, 2, 3, 4, 5)",
    ];
    check(both, &queries).await;
}

#[tokio::test]
async fn lists_and_binary_are_filtered_as_they_are_uncached() {
    let table = "CREATE TABLE t AS SELECT column1 AS l, column2 AS b FROM (VALUES
                 ([1, 2], X'00'), ([3], X'ff00'), ([NULL, 2], X''), (NULL, X'7f'), ([], NULL))";
    let queries = [
        "SELECT * FROM t WHERE l = [3]",
        "SELECT * FROM t WHERE l > [1, 2]",
        "SELECT * FROM t WHERE l IS NULL OR array_has(l, 2)",
        "SELECT * FROM t WHERE b = X'ff00'",
        "SELECT * FROM t WHERE b > X'7f'",
        "SELECT * FROM t WHERE b IN (X'', X'00', X'01', X'02') AND l IS NOT NULL",
    ];
    check(Both::new(&[], &[table]).await, &queries).await;
}

#[tokio::test]
async fn a_list_keeps_its_promise_of_no_null_items() {
    let item = Arc::new(Field::new("element", DataType::Int32, false));
    let (lengths, items) = (OffsetBuffer::from_lengths([2, 0, 1]), Int32Array::from(vec![1, 2, 3]));
    let lists: ArrayRef = Arc::new(ListArray::new(item, lengths, Arc::new(items), None));
    let batch = RecordBatch::try_from_iter([("l", lists)]).unwrap();
    let both = Both::new(&[], &[]).await;
    for session in [&both.ctx, &both.oracle] {
        session.register_batch("t", batch.clone()).unwrap();
    }
    check(both, &["SELECT l, arrow_typeof(l) FROM t", "SELECT unnest(l) FROM t"]).await;
}

#[tokio::test]
async fn two_dictionary_columns_each_keep_their_own_values() {
    let table = "CREATE TABLE t AS SELECT
                 arrow_cast('a' || (value % 3), 'Dictionary(Int32, Utf8)') AS a,
                 arrow_cast('b' || (value % 5), 'Dictionary(Int32, Utf8)') AS b FROM range(20)";
    let queries = [
        "SELECT a, b, arrow_typeof(a), arrow_typeof(b) FROM t",
        "SELECT b FROM t WHERE a = 'a1'",
        "SELECT b, a, count(*) FROM t GROUP BY b, a",
    ];
    check(Both::new(&[], &[table]).await, &queries).await;
}
