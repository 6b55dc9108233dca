//! Finds how good a row must be to come among the first of a sort, before any row is decoded.
//!
//! A top-k's own filter tightens only as rows reach it, so until then whole rows are decoded for
//! nothing: every one, if the table is in the opposite order.

use std::sync::Arc;

use charcloth_storage_columnar::{
    Bounds, Described, EncodedBatch, Filter, Predicate, Ranges, Test, ordinal,
};
use charcloth_storage_core::BlockSource;
use datafusion::error::Result;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::chunks::read_chunk;
use super::exec::CacheScanExec;
use super::predicate::column;
use super::request::Request;
use super::splits::Split;
use crate::error::{columnar_error, storage_error};

type Plan = Arc<dyn ExecutionPlan>;

const MOST_ROWS: usize = 10_000;
/// The chunks that are searched are filtered again by the scan, so they are this few, or else at
/// most one in this many.
const SEARCHED: usize = 8;

/// Only the first `rows` in the order of a stored column are wanted, and those that tie with them.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Leaders {
    pub column: usize,
    pub rows: usize,
    descending: bool,
    nulls_first: bool,
}

/// `plan`, if it is a top-k, with the scan beneath told of it.
pub(crate) fn tell_of_top_k(plan: &Plan) -> Option<Plan> {
    let sort = plan.downcast_ref::<SortExec>()?;
    let key = sort.expr().first();
    // The scan of a table in that order stops early by itself.
    if sort.input().output_ordering().is_some_and(|order| order.first() == key) {
        return None;
    }
    let leaders = Leaders {
        column: column(&key.expr)?,
        rows: sort.fetch().filter(|rows| (1..=MOST_ROWS).contains(rows))?,
        descending: key.options.descending,
        nulls_first: key.options.nulls_first,
    };
    replace_children_if_necessary(Arc::clone(plan), vec![leaders.pass_to(sort.input())?]).ok()
}

impl Leaders {
    /// Its column is still a place in the output of `plan`.
    fn pass_to(self, plan: &Plan) -> Option<Plan> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let column = column(&projection.expr()[self.column].expr)?;
            let input = Self { column, ..self }.pass_to(projection.input())?;
            return replace_children_if_necessary(Arc::clone(plan), vec![input]).ok();
        }
        let has_ordinals = ordinal::supports(plan.schema().field(self.column).data_type());
        let scan = plan.downcast_ref::<CacheScanExec>().filter(|_| has_ordinals)?;
        let column = scan.request.projection[self.column];
        Some(Arc::new(scan.hinted(|hints| hints.leaders = Some(Self { column, ..self }))?))
    }

    /// What they all pass, if the most promising chunks have that many rows which pass `filter`.
    /// It replaces the filter's hint as it goes.
    pub async fn bound(
        self,
        request: &Request,
        splits: &[Split],
        filter: &mut Filter,
    ) -> Result<Option<Predicate>> {
        let (mut ranks, mut worst) = (Vec::new(), None);
        for (best, chunk) in self.promising_chunks(request, splits, filter).await? {
            if worst.is_some_and(|worst| worst <= best) {
                break;
            }
            let selection = filter.select(&chunk).map_err(columnar_error)?;
            let keys = chunk.column(self.column).and_then(|keys| keys.decode(&selection));
            let keys = keys.map_err(columnar_error)?;
            let ordinals = ordinal::of(&keys).into_iter().flatten().enumerate();
            ranks
                .extend(ordinals.filter(|(row, _)| keys.is_valid(*row)).map(|(_, o)| self.rank(o)));
            if ranks.len() >= self.rows {
                let rank = *worst.insert(*ranks.select_nth_unstable(self.rows - 1).1);
                ranks.truncate(self.rows);
                filter.set_hint(self.as_good_as(rank));
            }
        }
        let nulls = self.nulls_first.then_some(Predicate::IsNull(self.column));
        Ok(worst.map(|rank| Predicate::any(nulls.into_iter().chain([self.as_good_as(rank)]))))
    }

    /// The chunks with the best ranks, in that order, of those that cost nothing to open.
    async fn promising_chunks(
        self,
        request: &Request,
        splits: &[Split],
        filter: &Filter,
    ) -> Result<Vec<(i128, Arc<EncodedBatch>)>> {
        let store = &request.snapshot.store;
        let sections = request.sections(filter.columns().chain([self.column]));
        let mut chunks = Vec::new();
        for split in splits.iter().filter(|_| store.level().keeps_values()) {
            let found = store.peek(split.partition).await.map_err(storage_error)?;
            let Some(reader) = found.filter(|reader| reader.source() == BlockSource::Memory) else {
                continue;
            };
            for index in split.chunks.clone() {
                let chunk = read_chunk(&reader, index, &sections)?;
                if let Bounds::Ordinals { min, max, .. } =
                    chunk.statistics(self.column).map_err(columnar_error)?.bounds
                    && !filter.skips(chunk.as_ref()).map_err(columnar_error)?
                {
                    chunks.push((self.rank(min).min(self.rank(max)), chunk));
                }
            }
        }
        chunks.sort_unstable_by_key(|(best, _)| *best);
        chunks.truncate((chunks.len() / SEARCHED).max(SEARCHED));
        Ok(chunks)
    }

    /// The lower, the earlier. It is its own inverse.
    fn rank(self, ordinal: i128) -> i128 {
        if self.descending { !ordinal } else { ordinal }
    }

    fn as_good_as(self, rank: i128) -> Predicate {
        let ordinals = match self.descending {
            true => Ranges::at_least(self.rank(rank)),
            false => Ranges::above(&rank).complement(),
        };
        Predicate::Matches(self.column, Test::Ordinals(ordinals))
    }
}
