//! The calls that run jobs.

mod gather;
mod reduce;
mod save;
mod stream;

use crate::run::{Attempt, run_tasks};
use crate::sink::Flow;
use crate::{Job, Rdd, Record, Result, StageKind};

impl<T: Record> Rdd<T> {
    /// A job that runs `work` on every partition, and gives the results in their order.
    #[track_caller]
    fn each_partition<R: Send + 'static>(
        &self,
        work: impl Fn(&Self, &Attempt, usize) -> Flow<R> + Send + Sync + 'static,
    ) -> Job<Vec<R>> {
        self.job(|rdd| async move { rdd.run(0..rdd.node().partitions(), work).await })
    }

    async fn run<R: Send + 'static>(
        &self,
        partitions: std::ops::Range<usize>,
        work: impl Fn(&Self, &Attempt, usize) -> Flow<R> + Send + Sync + 'static,
    ) -> Result<Vec<R>> {
        let rdd = self.clone();
        let work = move |attempt: &Attempt, partition| work(&rdd, attempt, partition);
        run_tasks(self.erased(), StageKind::Result, partitions, work).await
    }
}
