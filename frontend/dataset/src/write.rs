//! Resets the entries that a write through the engine makes stale.

use std::fmt;
use std::sync::{Arc, Weak};
use std::task::{Poll, ready};

use charcloth_journal::Cause;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{LogicalPlan, WriteOp};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};

use crate::manager::CacheManager;
use crate::source::{Source, lies_within};

/// The tables and paths that one plan writes.
pub(crate) struct Writes {
    manager: Weak<CacheManager>,
    tables: Vec<Source>,
    paths: Vec<ListingTableUrl>,
    /// A provider may delete or update as it is planned, even under `EXPLAIN`. `MemTable` does.
    may_act_in_planning: bool,
    /// Whether it may change or remove rows, and not only add them.
    may_rewrite: bool,
}

/// Resets when dropped, because a write that fails or is cancelled may have done part of its work.
pub(crate) struct ResetGuard(Arc<Writes>);

impl Writes {
    pub fn new(manager: Weak<CacheManager>) -> Self {
        let (tables, paths) = Default::default();
        Self { manager, tables, paths, may_act_in_planning: false, may_rewrite: false }
    }

    /// Records what `node` writes, if anything.
    pub fn note(&mut self, node: &LogicalPlan) -> Result<()> {
        match node {
            LogicalPlan::Dml(dml) => {
                let table = Source::new(&dml.target);
                self.paths.extend_from_slice(table.paths());
                self.tables.push(table);
                self.may_act_in_planning |= !matches!(dml.op, WriteOp::Insert(_));
                self.may_rewrite |= dml.op != WriteOp::Insert(InsertOp::Append);
            }
            LogicalPlan::Copy(copy) => {
                self.paths.push(ListingTableUrl::parse(&copy.output_url)?);
                self.may_rewrite = true;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.paths.is_empty()
    }

    pub fn guard_planning(self: &Arc<Self>) -> Option<ResetGuard> {
        self.may_act_in_planning.then(|| ResetGuard(Arc::clone(self)))
    }

    /// Starts a write, and resets before its caller can learn that it is done.
    pub fn watch(
        self: &Arc<Self>,
        start: impl FnOnce() -> Result<SendableRecordBatchStream>,
    ) -> Result<SendableRecordBatchStream> {
        let guard = ResetGuard(Arc::clone(self));
        let write = start()?;
        let schema = write.schema();
        // A tuple drops in order: the write stops before the guard resets.
        let mut running = Some((write, guard));
        let batches = stream::poll_fn(move |context| {
            let Some((write, guard)) = &mut running else {
                return Poll::Ready(None);
            };
            let batch = ready!(write.poll_next_unpin(context));
            match batch {
                Some(_) => guard.0.reset_dependents(),
                None => running = None,
            }
            Poll::Ready(batch)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }

    fn reset_dependents(&self) {
        if let Some(manager) = self.manager.upgrade() {
            manager.registry.reset(Cause::SourceChanged, |entry| {
                let is_changed = entry.key.sources.iter().any(|source| self.changes(source));
                let only_grows = is_changed && !self.may_rewrite && entry.key.can_grow();
                if only_grows {
                    entry.doubt();
                }
                is_changed && !only_grows
            });
        }
    }

    fn changes(&self, source: &Source) -> bool {
        let is_written = |read| {
            let overlaps = |written| lies_within(read, written) || lies_within(written, read);
            self.paths.iter().any(overlaps)
        };
        self.tables.contains(source) || source.paths().iter().any(is_written)
    }
}

impl Drop for ResetGuard {
    fn drop(&mut self) {
        self.0.reset_dependents();
    }
}

impl fmt::Debug for Writes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Writes").field("paths", &self.paths).finish_non_exhaustive()
    }
}
