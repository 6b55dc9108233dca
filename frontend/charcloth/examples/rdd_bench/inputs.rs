//! The inputs of `rdd.scala`.

use std::array;
use std::borrow::Cow;
use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::kmeans::Point;

pub const PAGES: i64 = 200_000;

const CITIES: [&str; 5] = ["Beijing", "Shanghai", "Guangzhou", "Shenzhen", "Hangzhou"];

#[derive(Clone, Serialize, Deserialize, GetSize)]
pub struct User<Name, City> {
    id: i64,
    pub name: Name,
    pub city: City,
}

/// SplitMix64's finaliser: the same inputs in any language.
pub fn mix(i: i64) -> i64 {
    let z = (i as u64).wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    ((z ^ (z >> 31)) >> 1) as i64
}

/// As on the JVM, new users share five cities, and each user that is decoded has its own.
pub fn user(&id: &i64) -> User<String, Cow<'static, str>> {
    User { id, name: format!("user_{id}"), city: CITIES[id as usize % 5].into() }
}

/// The same in strings that hold short text in place, and so allocate nothing.
pub fn compact_user(&id: &i64) -> User<CompactString, CompactString> {
    User { id, name: format_compact!("user_{id}"), city: CITIES[id as usize % 5].into() }
}

pub fn line(&i: &i64) -> String {
    (0..10).map(|j| format!("w{}", mix(i * 10 + j) % 50_000)).collect::<Vec<_>>().join(" ")
}

pub fn point(&i: &i64) -> Point {
    array::from_fn(|j| (mix(i * 10 + j as i64) % 1000) as f64 / 1000.0)
}

pub fn links(&page: &i64) -> (i64, Arc<[i64]>) {
    (page, (0..10).map(|j| mix(page * 10 + j) % PAGES).collect())
}

pub fn bytes() -> Vec<u8> {
    (0..100 << 20).map(|i| mix(i) as u8).collect()
}
