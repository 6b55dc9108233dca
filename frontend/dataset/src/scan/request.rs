//! What a query asks of a snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use charcloth_storage_columnar::{Predicate, Summary};
use datafusion::error::Result;
use datafusion::physical_expr::utils::collect_columns;

use super::expression::Expr;
use super::predicate;
use crate::snapshot::Snapshot;

/// Columns are places in the stored schema.
#[derive(Debug)]
pub(super) struct Request {
    pub name: String,
    pub snapshot: Arc<Snapshot>,
    /// The partitions that the query reads from the source instead.
    pub left_out: Vec<usize>,
    pub projection: Vec<usize>,
    pub filters: Vec<Expr>,
    pub pruning: bool,
}

impl Request {
    pub fn predicate(&self) -> Result<Predicate> {
        let translate = if self.pruning { predicate::exact } else { predicate::computed };
        let table = self.snapshot.format().schema();
        let parts = self.filters.iter().map(|filter| translate(filter, table));
        Ok(Predicate::all(parts.collect::<Result<Vec<_>>>()?))
    }

    /// The columns that it gives or filters on, ascending.
    pub fn columns(&self) -> Vec<usize> {
        let filtered = self.filters.iter().flat_map(collect_columns).map(|column| column.index());
        Vec::from_iter(BTreeSet::from_iter(filtered.chain(self.projection.iter().copied())))
    }

    /// The sections of a chunk that hold these columns.
    pub fn sections(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.snapshot.format().sections(columns)
    }

    /// The partitions to read.
    pub fn blocks(&self) -> Vec<(usize, &Summary)> {
        let partitions = self.snapshot.partitions().iter().enumerate();
        let partitions = partitions.filter(|(partition, _)| !self.left_out.contains(partition));
        partitions.filter_map(|(partition, summary)| Some((partition, summary.as_ref()?))).collect()
    }
}
