//! How far the running fills have come.

use std::sync::{Arc, Weak};

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use parking_lot::Mutex;

use crate::manager::CacheManager;

type Plan = Arc<dyn ExecutionPlan>;

/// What the running fills have read of their sources, all together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FillProgress {
    /// The rows that have been read in this process. Executors do not report theirs.
    pub rows_read: u64,
    /// The rows that the sources have, if each has an estimate. Fewer are read if some are skipped.
    pub rows_expected: Option<u64>,
}

#[derive(Default)]
pub(crate) struct RunningFills(Mutex<Vec<Weak<Plan>>>);

impl RunningFills {
    /// Counts the plan in until the result is dropped.
    pub fn begin(&self, plan: &Plan) -> Arc<Plan> {
        let (running, mut all) = (Arc::new(Arc::clone(plan)), self.0.lock());
        all.retain(|plan| plan.strong_count() > 0);
        all.push(Arc::downgrade(&running));
        running
    }
}

impl CacheManager {
    /// `None` while no entry is being filled.
    pub fn fill_progress(&self) -> Option<FillProgress> {
        let plans: Vec<_> = self.running.0.lock().iter().filter_map(Weak::upgrade).collect();
        plans.iter().map(|plan| FillProgress::of(plan)).reduce(FillProgress::plus)
    }
}

impl FillProgress {
    fn of(plan: &Plan) -> Self {
        plan.children().into_iter().map(Self::of).reduce(Self::plus).unwrap_or_else(|| {
            let read = plan.metrics().and_then(|metrics| metrics.output_rows());
            let statistics =
                StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new());
            let expected = statistics.ok().and_then(|known| known.num_rows.get_value().copied());
            Self {
                rows_read: read.unwrap_or_default() as u64,
                rows_expected: expected.map(|rows| rows as u64),
            }
        })
    }

    fn plus(self, other: Self) -> Self {
        let expected = self.rows_expected.zip(other.rows_expected);
        Self {
            rows_read: self.rows_read + other.rows_read,
            rows_expected: expected.map(|(one, other)| one.saturating_add(other)),
        }
    }
}
