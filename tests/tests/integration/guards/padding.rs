//! The nulls of an outer join, in types that have no null bitmap.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, Int32Array, ListArray, MapArray, RecordBatch,
    RunArray, StringArray, StructArray, UnionArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, UnionFields};
use charcloth_tests::arrays::{any_type, array};
use charcloth_tests::for_seeds;

use crate::support::{context, context_with, rows};

#[tokio::test]
async fn an_outer_join_pads_a_run_end_encoded_column_with_nulls() {
    let ctx = context().await;
    let runs = r#"'RunEndEncoded("run_ends": non-null Int32, "values": Utf8)'"#;
    let table = format!(
        "CREATE TABLE t AS SELECT column1 AS id, arrow_cast(column2, {runs}) AS s
         FROM (VALUES (1, 'a'), (2, 'b'))"
    );
    for statement in [&table, "CACHE TABLE t"] {
        rows(&ctx, statement).await;
        let query = "SELECT l.id, CAST(l.s AS VARCHAR), CAST(r.s AS VARCHAR)
                     FROM t l FULL JOIN t r ON l.id = r.id + 1 AND r.s <> 'x' ORDER BY 1";
        assert_eq!(rows(&ctx, query).await, ["1,a,NULL", "2,b,a", "NULL,NULL,b"]);
    }
}

fn field_of(values: &ArrayRef) -> FieldRef {
    let metadata = HashMap::from([("unit".to_owned(), "letter".to_owned())]);
    Arc::new(Field::new("x", values.data_type().clone(), true).with_metadata(metadata))
}

fn in_struct(values: &ArrayRef) -> ArrayRef {
    Arc::new(StructArray::from(vec![(field_of(values), Arc::clone(values))]))
}

fn in_union(values: &ArrayRef, offsets: Option<Vec<i32>>) -> ArrayRef {
    let members = UnionFields::from_iter([(0, field_of(values))]);
    let (ids, offsets) = (vec![0, 0].into(), offsets.map(Into::into));
    Arc::new(UnionArray::try_new(members, ids, offsets, vec![Arc::clone(values)]).unwrap())
}

/// Columns that hold `a` and `b`, each with the expression that reads them from `r.c`.
fn nested_columns() -> Vec<(ArrayRef, &'static str)> {
    let letters: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    let runs: ArrayRef =
        Arc::new(RunArray::try_new(&Int32Array::from(vec![1, 2]), &letters).unwrap());
    let offsets = OffsetBuffer::from_lengths([1, 1]);
    let list = ListArray::new(field_of(&runs), offsets, Arc::clone(&runs), None);
    let fixed = FixedSizeListArray::new(field_of(&runs), 1, Arc::clone(&runs), None);
    let map = MapArray::new_from_strings(["x", "x"].into_iter(), &runs, &[0, 1, 2]).unwrap();
    vec![
        (Arc::clone(&runs), "r.c"),
        (in_struct(&runs), "r.c['x']"),
        (in_struct(&in_struct(&runs)), "r.c['x']['x']"),
        (Arc::new(list), "r.c[1]"),
        (Arc::new(fixed), "r.c[1]"),
        (Arc::new(map), "r.c['x']"),
        (in_union(&runs, None), "union_extract(r.c, 'x')"),
        (in_union(&letters, Some(vec![0, 1])), "union_extract(r.c, 'x')"),
    ]
}

#[tokio::test]
async fn an_outer_join_pads_nested_runs_and_dense_unions_with_nulls() {
    for (column, read) in nested_columns() {
        let ctx = context_with(&[("datafusion.optimizer.join_reordering", "false")]).await;
        let (ids, data_type) = (Arc::new(Int32Array::from(vec![1, 2])), column.data_type().clone());
        let batch = RecordBatch::try_from_iter([("id", ids as ArrayRef), ("c", column)]).unwrap();
        ctx.register_batch("t", batch).unwrap();
        for step in ["CLEAR CACHE", "CACHE TABLE t"] {
            rows(&ctx, step).await;
            for join in ["t l LEFT JOIN t r", "t r RIGHT JOIN t l"] {
                let from = format!("FROM {join} ON l.id = r.id + 1");
                // An access may be moved beneath the join, but not once its rows are stored.
                rows(&ctx, &format!("CREATE OR REPLACE TABLE j AS SELECT l.id, r.c {from}")).await;
                for sql in [
                    format!("SELECT l.id, {read} {from} ORDER BY 1"),
                    format!("SELECT id, {read} FROM j r ORDER BY 1"),
                ] {
                    let found = rows(&ctx, &sql).await;
                    assert_eq!(found, ["1,NULL", "2,a"], "{data_type}: {sql}, after {step}");
                }
            }
        }
    }
}

#[test]
fn runs_are_padded_whatever_shares_their_struct() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let runs = r#"RunEndEncoded("run_ends": non-null Int32, "values": Utf8)"#.parse().unwrap();
    let runs = Field::new("runs", runs, true);
    for_seeds(60, |rng| {
        let fields = vec![runs.clone(), Field::new("other", any_type(rng, 2), true)];
        let column = array(rng, &DataType::Struct(fields.into()), 1);
        let ids = Arc::new(Int32Array::from(vec![1])) as ArrayRef;
        let batch = RecordBatch::try_from_iter([("id", ids), ("c", Arc::clone(&column))]).unwrap();
        let joined = runtime.block_on(async {
            let ctx = context_with(&[("datafusion.optimizer.join_reordering", "false")]).await;
            ctx.register_batch("t", batch).unwrap();
            let sql = "SELECT c FROM t RIGHT JOIN (VALUES (1), (2)) ON id = column1";
            ctx.sql(sql).await.unwrap().collect().await.unwrap()
        });
        let [joined] = &joined[..] else { panic!("two rows make one batch") };
        let (matched, padded) = (joined["c"].slice(0, 1), joined["c"].slice(1, 1));
        assert_eq!(matched.data_type(), column.data_type());
        assert_eq!(shown(&matched), shown(&column));
        assert!(padded.is_null(0));
        assert_eq!(padded.as_struct().column(0).logical_null_count(), 1);
    });
}

fn shown(row: &ArrayRef) -> String {
    arrow::util::display::array_value_to_string(row, 0).unwrap()
}

#[tokio::test]
async fn a_constant_that_an_outer_join_pads_is_constant_no_more() {
    let ctx = crate::support::context().await;
    let run = async |sql: &str| crate::support::rows(&ctx, sql).await;
    run("CREATE TABLE t (id INT, k INT) AS VALUES (1, 7), (2, 8), (3, 7), (4, 8)").await;
    for statement in
        ["SELECT 1", "CACHE TABLE t", "SET datafusion.optimizer.prefer_hash_join = false"]
    {
        run(statement).await;
        for side in ["(SELECT * FROM t WHERE k = 8) c", "(SELECT id, 8 AS k FROM t WHERE k > 7) c"]
        {
            for join in [
                format!("t LEFT JOIN {side} ON t.id = c.id"),
                format!("{side} RIGHT JOIN t ON t.id = c.id"),
                format!("t FULL JOIN {side} ON t.id = c.id"),
                format!("t LEFT JOIN {side} ON t.id * c.id = c.id * c.id"),
            ] {
                let sorted = run(&format!("SELECT t.id FROM {join} ORDER BY c.k, t.id")).await;
                assert_eq!(sorted, ["2", "4", "1", "3"], "{join}");
                let numbered = format!(
                    "SELECT row_number() OVER (PARTITION BY c.k ORDER BY t.id) FROM {join} ORDER BY t.id"
                );
                assert_eq!(run(&numbered).await, ["1", "1", "2", "2"], "{join}");
            }
        }
    }
}
