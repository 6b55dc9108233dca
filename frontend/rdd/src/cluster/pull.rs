//! Tasks on the driver that read what the executors compute.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{RemoteJob, Target};
use crate::action::{Plain, decode, encode};
use crate::builder::Origin;
use crate::lineage::Lineage;
use crate::run::{Attempt, Caller};
use crate::sink::{Flow, Sink};
use crate::{Rdd, RddError, Record, Storable};

/// How often a waiting task looks whether it has been cancelled.
const PATIENCE: Duration = Duration::from_millis(20);

impl<T: Record> Rdd<T> {
    /// The same records, computed on the driver even if it has executors. So the steps since the
    /// last builder may have closures, and read what builders returned a partition at a time.
    ///
    /// It may be a builder's argument. The driver then stores it once, and executors fetch it.
    #[track_caller]
    pub fn on_driver(&self) -> Self {
        let lineage = Lineage::narrow("on_driver", self).with(Origin::Driver(Arc::default()));
        self.derive(lineage, Self::read)
    }
}

impl<T: Storable> Rdd<T> {
    /// Has an executor collect a partition, and pushes that into `sink`.
    pub(crate) fn pull(&self, attempt: &Attempt, partition: usize, sink: &mut dyn Sink<T>) -> Flow {
        let rdd = self.erased();
        let executors = self.node().executors().ok_or(RddError::Abandoned)?;
        let target = Target::Plain(Plain::Take, encode(&usize::MAX)?.into());
        let caller = Caller { action: "read from executors", location: self.node().location };
        let job =
            RemoteJob::new(executors, &rdd, None).run(caller, target, partition..partition + 1);
        let results = attempt.engine.files.runtime().block_on(async {
            let mut job = pin!(job);
            loop {
                attempt.proceed()?;
                if let Ok(results) = timeout(PATIENCE, &mut job).await {
                    return results.map_err(|error| attempt.give_up(error));
                }
            }
        });
        results?.into_iter().try_for_each(|records| sink.give_all(decode(&records)?))
    }
}
