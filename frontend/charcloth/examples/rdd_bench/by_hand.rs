//! The three programs as loops over slices, with a thread for each core and a fast hasher.

use std::hash::Hash;
use std::ops::AddAssign;
use std::sync::Arc;
use std::thread;

use hashbrown::HashMap;

use crate::kmeans::{Point, nearest};

type Page = (i64, Arc<[i64]>);

/// The results of `work` on a part of `items` for each core.
fn on_all_cores<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a [T]) -> R + Sync,
) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(cores));
        let threads: Vec<_> = parts.map(|part| scope.spawn(|| work(part))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no loop panics")).collect()
    })
}

fn merged<K: Hash + Eq, V: AddAssign + Default>(mut maps: Vec<HashMap<K, V>>) -> HashMap<K, V> {
    let mut total = maps.pop().unwrap_or_default();
    for (key, value) in maps.into_iter().flatten() {
        *total.entry(key).or_default() += value;
    }
    total
}

pub fn count_words(lines: &[String]) -> u64 {
    let counts = merged(on_all_cores(lines, |lines| {
        let mut counts = HashMap::<&str, u64>::new();
        for word in lines.iter().flat_map(|line| line.split_ascii_whitespace()) {
            *counts.entry(word).or_default() += 1;
        }
        counts
    }));
    counts.iter().map(|(word, count)| word.len() as u64 * count * count).sum()
}

pub fn cluster(points: &[Point], k: usize, rounds: u32) -> Vec<Point> {
    let add = |total: &mut (Point, u64), sum: &Point, count| {
        total.0.iter_mut().zip(sum).for_each(|(total, x)| *total += x);
        total.1 += count;
    };
    let mut centres = points[..k].to_vec();
    for _ in 0..rounds {
        let parts = on_all_cores(points, |points| {
            let mut totals = vec![Default::default(); k];
            points.iter().for_each(|point| add(&mut totals[nearest(&centres, point)], point, 1));
            totals
        });
        for (index, centre) in centres.iter_mut().enumerate() {
            let mut total = Default::default();
            parts.iter().for_each(|part| add(&mut total, &part[index].0, part[index].1));
            *centre = total.0.map(|x| x / total.1 as f64);
        }
    }
    centres
}

/// The highest rank, for pages that may have any keys.
pub fn rank_by_key(links: &[Page], rounds: u32) -> f64 {
    let mut ranks: HashMap<i64, f64> = links.iter().map(|(page, _)| (*page, 1.0)).collect();
    for _ in 0..rounds {
        ranks = merged(on_all_cores(links, |links| {
            let mut sums = HashMap::with_capacity(ranks.len());
            for (page, targets) in links {
                let Some(rank) = ranks.get(page) else { continue };
                for target in targets.iter() {
                    *sums.entry(*target).or_default() += rank / targets.len() as f64;
                }
            }
            sums
        }));
        ranks.values_mut().for_each(|rank| *rank = 0.15 + 0.85 * *rank);
    }
    ranks.into_values().fold(0.0, f64::max)
}

/// The same, knowing that the pages are numbered from 0. A page with no rank has 0.
pub fn rank_by_index(links: &[Page], rounds: u32) -> f64 {
    let mut ranks = vec![1.0; links.len()];
    for _ in 0..rounds {
        let parts = on_all_cores(links, |links| {
            let mut sums = vec![0.0; ranks.len()];
            for (page, targets) in links {
                let share = ranks[*page as usize] / targets.len() as f64;
                targets.iter().for_each(|&target| sums[target as usize] += share);
            }
            sums
        });
        for (page, rank) in ranks.iter_mut().enumerate() {
            let sum: f64 = parts.iter().map(|sums| sums[page]).sum();
            *rank = if sum > 0.0 { 0.15 + 0.85 * sum } else { 0.0 };
        }
    }
    ranks.into_iter().fold(0.0, f64::max)
}
