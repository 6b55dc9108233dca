//! Makes sure that a partition is computed again from the files that it first came from.

use std::sync::Arc;

use datafusion::datasource::physical_plan::FileGroup;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStoreExt};

use super::files_of;
use crate::error::CacheError;

/// One partition of a repeatable plan, with its files checked before and after.
pub(crate) fn check_files(
    plan: &Arc<dyn ExecutionPlan>,
    partition: usize,
    context: &Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let check = || {
        let checked = stream::once(compare_files(Arc::clone(plan), partition, Arc::clone(context)));
        checked.try_filter_map(async |()| Ok(None))
    };
    let batches = check().chain(plan.execute(partition, Arc::clone(context))?).chain(check());
    Ok(Box::pin(RecordBatchStreamAdapter::new(plan.schema(), batches)))
}

async fn compare_files(
    plan: Arc<dyn ExecutionPlan>,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<()> {
    let Some(files) = files_of(&plan) else { return Ok(()) };
    let store = context.runtime_env().object_store(&files.object_store_url)?;
    for then in files.file_groups.get(partition).map_or(&[][..], FileGroup::files) {
        let then = &then.object_meta;
        if !is_unchanged(then, &store.head(&then.location).await?) {
            return Err(CacheError::SourceChanged(then.location.to_string()).into());
        }
    }
    Ok(())
}

/// A plan loses its tags on the way to an executor, and a store may give whole seconds in one reply
/// and not in another.
fn is_unchanged(then: &ObjectMeta, now: &ObjectMeta) -> bool {
    let times = [then.last_modified, now.last_modified];
    let is_rounded = times.iter().any(|time| time.timestamp_subsec_nanos() == 0);
    now.size == then.size
        && (then.e_tag.is_none() || then.e_tag == now.e_tag)
        && (times[0] == times[1] || (is_rounded && times[0].timestamp() == times[1].timestamp()))
}
