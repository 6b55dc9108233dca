//! RDDs as DataFrames, and DataFrames as records.

mod from_rdds;
mod to_records;
mod types;

use std::fmt::Debug;

use charcloth::prelude::*;
use charcloth::rdd::Portable;
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
struct User {
    id: i64,
    name: String,
    age: Option<u8>,
}

fn user(id: i64) -> User {
    User { id, name: format!("user number {id}"), age: (id % 3 > 0).then_some((id % 90) as u8) }
}

/// A frame's records, which `collect_as` and `to_rdd` must agree on.
async fn records<T: Portable + Debug>(ctx: &Context, frame: DataFrame) -> Vec<T> {
    let collected: Vec<T> = frame.clone().collect_as().await.unwrap();
    let received = frame.to_rdd::<T>(ctx).await.unwrap().collect().await.unwrap();
    // As text, so that NaN equals itself.
    assert_eq!(format!("{received:?}"), format!("{collected:?}"));
    collected
}

async fn query<T: Portable + Debug>(ctx: &Context, sql: &str) -> Vec<T> {
    records(ctx, ctx.sql(sql).await.unwrap()).await
}
