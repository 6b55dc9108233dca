//! Random samples, which are the same whenever a partition is computed.

use std::borrow::Cow;

use fastrand::Rng;

use crate::lineage::Lineage;
use crate::partitioner::stable_hash;
use crate::{Rdd, Record};

impl<T: Record> Rdd<T> {
    /// Keeps each record with probability `fraction`, or with replacement `fraction` times on
    /// average. The same seed gives the same sample.
    #[track_caller]
    pub fn sample(&self, with_replacement: bool, fraction: f64, seed: u64) -> Self {
        let most = if with_replacement { f64::from(u32::MAX) } else { 1.0 };
        let lineage = Lineage::keeping_keys("sample", self)
            .requiring((0.0..=most).contains(&fraction), || {
                format!("its fraction is {fraction}, and must be from 0 to {most}")
            });
        self.derive(lineage, move |parent, attempt, partition, sink| {
            let mut random = Rng::with_seed(stable_hash(&(seed, partition as u64)));
            let mut pick = attempt.each(|record: Cow<T>| {
                if !with_replacement {
                    return if random.f64() < fraction { sink.push(record) } else { Ok(()) };
                }
                // The arrivals of a Poisson process, whose gaps are exponential.
                let mut time = 0.0;
                loop {
                    time -= (1.0 - random.f64()).ln();
                    if time >= fraction {
                        return Ok(());
                    }
                    sink.lend(&record)?;
                }
            });
            parent.read(attempt, partition, &mut pick)
        })
    }
}
