//! Each job of the example programs gives the same answer when a second context rebuilds it.

#[expect(dead_code, reason = "its main is not run")]
#[path = "../../../frontend/charcloth/examples/kmeans.rs"]
pub mod kmeans;
#[expect(dead_code, reason = "its main is not run")]
#[path = "../../../frontend/charcloth/examples/pagerank.rs"]
pub mod pagerank;
#[expect(dead_code, reason = "its main is not run")]
#[path = "../../../frontend/charcloth/examples/word_count.rs"]
pub mod word_count;

use std::fmt::Debug;
use std::fs;

use charcloth::ContextBuilder;
use charcloth::prelude::*;
use charcloth::storage::serial;

/// A driver, and an executor that would choose other partitions if it were left to.
async fn contexts(builder: fn() -> ContextBuilder) -> (Context, Context) {
    let driver = builder().set("spark.default.parallelism", "3").build().await.unwrap();
    let executor = builder().set("spark.default.parallelism", "1").join(&driver);
    let executor = executor.build().await.unwrap();
    (driver, executor)
}

/// Runs the job from its recipe's bytes first, so that it finds nothing that the driver has made.
async fn run_on_both<R: PartialEq + Debug + 'static>(job: Job<R>, executor: &Context) -> R {
    let bytes = serial::to_bytes(&job.recipe().await.unwrap()).unwrap();
    let recipe = serial::from_bytes(&bytes).unwrap();
    let theirs: R = executor.rebuild(&recipe).await.unwrap().await.unwrap();
    assert!(executor.block_manager().memory_used() > 0, "the executor stored nothing");
    assert_eq!(job.await.unwrap(), theirs);
    theirs
}

#[tokio::test]
async fn word_count_is_rebuilt_with_the_drivers_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "flint and steel\nand  char\n").unwrap();
    fs::write(folder.path().join("b.txt"), "char and cloth").unwrap();
    let (driver, executor) = contexts(word_count::builder).await;

    let lines = driver.call(word_count::read_lines, folder.path().display().to_string());
    lines.num_partitions().await.unwrap();
    fs::write(folder.path().join("late.txt"), "char char char").unwrap();
    let counts = driver.call(word_count::count_words, lines);
    let commonest = run_on_both(driver.call(word_count::commonest, (counts, 2)), &executor).await;
    assert_eq!(commonest, [("and".to_owned(), 3), ("char".to_owned(), 2)]);
}

#[tokio::test]
async fn kmeans_is_rebuilt_with_its_cached_points_and_its_broadcasts() {
    let (driver, executor) = contexts(kmeans::builder).await;
    let points = driver.call(kmeans::make_points, 2000);
    let first = driver.call(kmeans::first_points, (points.clone(), 4));
    let mut centres = run_on_both(first, &executor).await;
    for _ in 0..3 {
        let shared = driver.broadcast(centres).await.unwrap();
        let round = driver.call(kmeans::move_centres, (points.clone(), shared));
        centres = run_on_both(round, &executor).await;
    }
    assert_eq!(centres, kmeans::cluster(&driver, &points, 4, 3).await.unwrap());
    for (place, centre) in centres.iter().enumerate() {
        assert!(centre.iter().all(|x| (x - place as f64).abs() < 0.05), "{centre:?}");
    }

    drop(points);
    driver.cleaner().idle().await;
    assert_eq!(executor.block_manager().memory_used(), 0);
}

#[tokio::test]
async fn pagerank_is_rebuilt_and_agrees_with_a_plain_loop() {
    let (driver, executor) = contexts(pagerank::builder).await;
    let links = driver.call(pagerank::make_links, 100);
    let ranks = driver.call(pagerank::rank, (links.clone(), 3));
    let highest = run_on_both(driver.call(pagerank::highest, (ranks, 1)), &executor).await;

    let (links, mut expected) = (links.collect().await.unwrap(), [1.0; 100]);
    for _ in 0..3 {
        let mut sums = [0.0; 100];
        for (page, targets) in &links {
            targets.iter().for_each(|&to| sums[to as usize] += expected[*page as usize] / 10.0);
        }
        expected = sums.map(|sum| if sum > 0.0 { 0.15 + 0.85 * sum } else { 0.0 });
    }
    let (page, rank) = highest[0];
    assert!((rank - expected[page as usize]).abs() < 1e-9);
    assert!(expected.iter().all(|other| *other < rank + 1e-9));
}
