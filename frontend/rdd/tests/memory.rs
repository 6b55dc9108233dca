//! RDDs against the allocator's count. That is the whole process's, so these tests have a binary of
//! their own, and take turns.

use std::num::NonZero;
use std::sync::Arc;

use charcloth_cleaner::{CleanerSettings, ContextCleaner};
use charcloth_rdd::{RddContext, RddSettings, Storable};
use charcloth_storage_core::{BlockManager, StorageLevel};
use futures::executor::block_on;
use get_size2::GetSize;
use parking_lot::Mutex;
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;
static TURN: Mutex<()> = Mutex::new(());

fn context(budget: usize) -> RddContext {
    let mut settings = RddSettings::default();
    settings.cores = NonZero::new(2).unwrap();
    let blocks = BlockManager::builder().memory(budget as u64).build().unwrap();
    let cleaner = ContextCleaner::start(CleanerSettings::default(), Vec::new()).unwrap();
    RddContext::builder().settings(settings).build(blocks, cleaner).unwrap()
}

/// The size that an RDD of these records reports, which must be what it has allocated.
fn checked_size<T: Storable>(
    rows: i64,
    level: StorageLevel,
    record: impl Fn(&i64) -> T + Send + Sync + 'static,
) -> usize {
    let ctx = context(256 << 20);
    let records = ctx.range(0..rows, 4).map(record).persist(level).unwrap();
    let before = ALLOCATOR.current_usage();
    block_on(records.count().into_future()).unwrap();
    let allocated = ALLOCATOR.current_usage() - before;
    let reported = block_on(records.storage_info()).unwrap().memory_bytes as usize;
    assert!(reported.abs_diff(allocated) <= allocated / 10, "{reported} of {allocated} at {level}");
    reported
}

#[test]
fn an_rdd_reports_what_it_has_allocated() {
    let _turn = TURN.lock();
    for level in [StorageLevel::MEMORY_ONLY, StorageLevel::MEMORY_ONLY_SER] {
        checked_size(200_000, level, |n| n.wrapping_mul(0x2545_F491_4F6C_DD1D));
        checked_size(100_000, level, |n| (*n, format!("user {}", n * 7919)));
        checked_size(50_000, level, |n| vec![Some(Box::new(n * 7919)); *n as usize % 9]);
    }
}

#[test]
fn a_million_records_that_share_a_thousand_long_strings_stay_small() {
    let _turn = TURN.lock();
    let texts: Vec<Arc<str>> = (0..1000).map(|n| format!("{n:200}").into()).collect();
    let pick = move |n: &i64| Arc::clone(&texts[*n as usize * 7919 % 1000]);
    assert!(checked_size(1_000_000, StorageLevel::MEMORY_ONLY, pick) < 20_000_000);
}

/// The most that is allocated at once to cache, group and sort ten budgets of pairs with this value.
fn peak<V: Storable>(
    budget: usize,
    level: StorageLevel,
    partitions: usize,
    value: fn() -> V,
) -> usize {
    let rows = (10 * budget / (0_i64, value()).get_size()) as i64;
    let ctx = context(budget);
    ALLOCATOR.reset_peak_usage();
    let before = ALLOCATOR.current_usage();

    let pairs = ctx.range(0..rows, partitions).map(move |n| (n * 7919 % rows, value()));
    let grouped = pairs.persist(level).unwrap().reduce_by_key(|first, _| first.clone());
    let places = grouped.sort_by(|pair| pair.0).zip_with_index();
    let in_place = places.filter(|(pair, place)| pair.0 == *place as i64).count();
    assert_eq!(block_on(in_place.into_future()).unwrap(), rows as u64);
    ALLOCATOR.peak_usage() - before
}

#[test]
fn an_rdd_of_ten_budgets_is_cached_shuffled_and_sorted_in_about_one() {
    const BUDGET: usize = 4 << 20;
    /// The buffers and indexes of open files, which do not grow with the budget.
    const FIXED: usize = 2 << 20;
    let _turn = TURN.lock();
    for (level, partitions) in [(StorageLevel::MEMORY_AND_DISK, 2), (StorageLevel::MEMORY_ONLY, 32)]
    {
        let peak = peak(BUDGET, level, partitions, || "x".repeat(480));
        assert!(peak < BUDGET * 13 / 10 + FIXED, "{peak} at {level}");
    }
}
