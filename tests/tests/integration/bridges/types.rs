//! The types of records and of columns that cross the bridges.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::Ipv4Addr;

use arrow::datatypes::{DataType, Field, Schema};
use charcloth::prelude::*;
use charcloth::rdd::Portable;
use serde::{Deserialize, Serialize};

use super::{User, query, records, user};
use crate::support::{context, rows};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Colour {
    Red,
    Green,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Figure {
    Point,
    Circle(f64),
    Line(i32, i32),
    Label { text: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pair(i8, char);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Wrapped(User);

/// Checks that `values` come back from a frame: whole, sliced, and from a cache.
async fn round_trip<T: Portable + Debug>(ctx: &Context, values: Vec<T>) {
    let frame = ctx.parallelize(values.clone(), 1).to_dataframe(ctx).unwrap();
    let cached = frame.clone().cache().await.unwrap();
    for (frame, skipped) in [(frame.clone(), 0), (frame, 1), (cached, 0)] {
        let read = records::<T>(ctx, frame.limit(skipped, None).unwrap()).await;
        assert_eq!(format!("{read:?}"), format!("{:?}", &values[skipped..]));
    }
}

#[tokio::test]
async fn plain_values_come_back_the_same() {
    let ctx = context().await;
    round_trip(&ctx, vec![0, u64::MAX]).await;
    round_trip(&ctx, vec![1.5, f64::NAN, -0.0, f64::NEG_INFINITY]).await;
    round_trip(&ctx, vec![0.1, f32::NAN, f32::MIN_POSITIVE]).await;
    round_trip(&ctx, vec![Some(true), None, Some(false)]).await;
    round_trip(&ctx, ["", "é", "longer than a view holds inline"].map(String::from).to_vec()).await;
    round_trip(&ctx, vec![bytes::Bytes::from_static(b"\xff"), bytes::Bytes::new()]).await;
}

#[tokio::test]
async fn structs_and_tuples_come_back_the_same() {
    let ctx = context().await;
    round_trip(&ctx, (0..20).map(user).collect()).await;
    round_trip(&ctx, (0..3).map(user).map(Wrapped).collect()).await;
    round_trip(&ctx, vec![Pair(-1, 'a'), Pair(1, '字')]).await;
    round_trip(&ctx, vec![(1, [0.5, 1.5], Pair(0, 'x')), (2, [2.5, 3.5], Pair(1, 'y'))]).await;
    round_trip(&ctx, vec![Some(user(1)), None, Some(user(3))]).await;
}

#[tokio::test]
async fn nested_lists_and_maps_come_back_the_same() {
    let ctx = context().await;
    round_trip(&ctx, vec![vec![vec![1], vec![]], vec![], vec![vec![2, 3]]]).await;
    round_trip(&ctx, vec![Some(vec![Some(user(1)), None]), None, Some(vec![Some(user(3))])]).await;
    let map = |id: i64| BTreeMap::from([(id.to_string(), vec![user(id)])]);
    round_trip(&ctx, vec![map(1), BTreeMap::new(), map(2)]).await;
}

#[tokio::test]
async fn enums_come_back_the_same() {
    let ctx = context().await;
    round_trip(&ctx, vec![Some(Colour::Red), None, Some(Colour::Green)]).await;
    let label = Figure::Label { text: "a".into() };
    round_trip(&ctx, vec![Figure::Circle(1.0), Figure::Point, Figure::Line(1, 2), label]).await;
    assert_eq!(query::<Colour>(&ctx, "SELECT 'Green'").await, [Colour::Green]);
}

#[tokio::test]
async fn strings_are_read_in_all_of_arrows_forms() {
    let ctx = context().await;
    let long = "longer than a view holds inline";
    rows(&ctx, &format!("CREATE TABLE t(s TEXT) AS VALUES ('a'), (NULL), ('{long}')")).await;
    let expected = [None, Some(long.to_owned())];
    for form in [
        "Utf8",
        "LargeUtf8",
        "Utf8View",
        "Dictionary(Int8, Utf8)",
        "Dictionary(UInt32, LargeUtf8)",
        "Dictionary(Int32, Utf8View)",
        r#"RunEndEncoded("run_ends": non-null Int32, "values": Utf8)"#,
    ] {
        let sql = format!("SELECT arrow_cast(s, '{form}') FROM t OFFSET 1");
        assert_eq!(query::<Option<String>>(&ctx, &sql).await, expected, "{form}");
    }
}

#[tokio::test]
async fn lists_are_read_in_all_of_arrows_forms() {
    let ctx = context().await;
    for form in ["List(Int8)", "LargeList(Int32)", "FixedSizeList(2, Int64)", "ListView(Int64)"] {
        let sql = format!("SELECT arrow_cast([value, 9], '{form}') FROM range(3) OFFSET 1");
        assert_eq!(query::<Vec<i64>>(&ctx, &sql).await, [[1, 9], [2, 9]], "{form}");
    }
}

#[tokio::test]
async fn decimals_and_dates_are_read_as_numbers_or_text() {
    let ctx = context().await;
    let sql = "SELECT d, d AS e, day, day AS number, NULL
               FROM (SELECT 1.25::DECIMAL(9, 2) d, DATE '1970-01-03' AS day)";
    let read = query::<(f64, String, String, i32, Option<bool>)>(&ctx, sql).await;
    assert_eq!(read, [(1.25, "1.25".into(), "1970-01-03".into(), 2, None)]);
}

#[tokio::test]
async fn a_type_that_cannot_be_traced_crosses_with_a_given_schema() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Host {
        #[serde(alias = "ip")]
        address: Ipv4Addr,
    }

    let ctx = context().await;
    let hosts = [Host { address: Ipv4Addr::LOCALHOST }];
    let rdd = ctx.parallelize(hosts.clone(), 1);
    let untraced = rdd.to_dataframe(&ctx).unwrap_err().to_string();
    assert!(untraced.contains("Host; give them to to_dataframe_with_schema"), "{untraced}");

    let schema = Schema::new(vec![Field::new("address", DataType::Utf8, false)]);
    let frame = rdd.to_dataframe_with_schema(&ctx, schema).unwrap();
    assert_eq!(records::<Host>(&ctx, frame).await, hosts);
    assert_eq!(query::<Host>(&ctx, "SELECT 1 AS extra, '127.0.0.1' AS ip").await, hosts);
    for sql in ["SELECT 1 AS address", "SELECT 1 AS extra"] {
        let refusal = ctx.sql(sql).await.unwrap().to_rdd::<Host>(&ctx).await.unwrap_err();
        assert!(refusal.to_string().contains("address"), "{refusal}");
    }
}

#[tokio::test]
async fn a_map_takes_every_column_by_name() {
    let ctx = context().await;
    let read = query::<BTreeMap<String, i64>>(&ctx, "SELECT 1 AS a, 2 AS b").await;
    assert_eq!(read, [BTreeMap::from([("a".into(), 1), ("b".into(), 2)])]);
}
