//! The calls that run jobs.

mod gather;
mod reduce;
mod save;
mod stream;
mod tasks;

use crate::run::Attempt;
use crate::sink::Flow;
use crate::{Job, Portable, Rdd, Record};
pub(crate) use tasks::{Plain, Unbuilt, WireWork, decode, encode};

impl<T: Record> Rdd<T> {
    /// A job that runs `work` on every partition, and gives the results in their order.
    #[track_caller]
    fn each_partition<P: Portable, R: Portable>(
        &self,
        name: &'static str,
        unbuilt: Unbuilt,
        parameters: P,
        work: impl Fn(&Self, &Attempt, usize, &P) -> Flow<R> + Send + Sync + 'static,
    ) -> Job<Vec<R>> {
        self.action(name, unbuilt, work, |tasks| async move { tasks.run_all(parameters).await })
    }
}
