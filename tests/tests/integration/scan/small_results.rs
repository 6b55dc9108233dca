use std::sync::Arc;

use arrow::array::Int64Array;
use charcloth_tests::arrays::{array, flat_types};
use charcloth_tests::{for_seeds, pick};

use super::{BATCH_SIZE, block_on, cached_and_plain, metric, numbered, plan_text};
use crate::support::{rows, rows_of};

#[test]
fn a_top_k_that_is_bounded_beforehand_gives_the_same_rows() {
    for_seeds(120, |rng| {
        let key = pick(rng, &flat_types());
        let batch = numbered(vec![("x", array(rng, &key, 1500))]);
        let (order, nulls) = (pick(rng, &["ASC", "DESC"]), pick(rng, &["FIRST", "LAST"]));
        let filter = pick(rng, &["true", "id % 7 = 0", "id < 30", "x IS NOT NULL"]);
        let limit = pick(rng, &["1", "5", "5 OFFSET 20", "150", "2000"]);
        let sql = format!(
            "SELECT x AS y, id FROM t WHERE {filter} \
             ORDER BY y {order} NULLS {nulls}, id DESC LIMIT {limit}"
        );
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &[(BATCH_SIZE, "50")]).await;
            let expected = rows_of(plain.sql(&sql).await.unwrap()).await;
            let found = rows(&ctx, &sql).await;
            assert_eq!(found, expected, "{sql} on {key}");
        });
    });
}

#[tokio::test]
async fn the_last_rows_of_a_table_in_order_are_found_without_reading_the_others() {
    let x = Int64Array::from_iter_values(0..20_000);
    let (ctx, _) =
        cached_and_plain(&numbered(vec![("x", Arc::new(x))]), &[(BATCH_SIZE, "1000")]).await;
    let sql = "SELECT * FROM t WHERE id % 2 = 0 ORDER BY x DESC LIMIT 2";
    assert!(plan_text(&ctx, sql).await.contains("top=2 by x"));
    assert_eq!(rows(&ctx, sql).await, ["19998,19998", "19996,19996"]);
    assert_eq!(metric(&ctx, sql, "chunks_skipped").await, 19);
}

#[tokio::test]
async fn few_groups_are_merged_without_an_exchange() {
    let x = Int64Array::from_iter_values((0..100_000).map(|n| n % 3));
    let (ctx, _) = cached_and_plain(&numbered(vec![("x", Arc::new(x))]), &[]).await;
    let sql = "SELECT x + 1, count(*) * 2 FROM t GROUP BY x ORDER BY x";
    assert!(!plan_text(&ctx, sql).await.contains("RepartitionExec"));
    assert_eq!(rows(&ctx, sql).await, ["1,66668", "2,66666", "3,66666"]);
    let many = "SELECT count(*) FROM t GROUP BY CAST(id AS VARCHAR)";
    assert!(plan_text(&ctx, many).await.contains("FinalPartitioned"));
}
