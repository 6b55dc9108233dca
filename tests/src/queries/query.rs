//! A whole query: a selection, and the order and limit of its rows.

use arrow::compute::SortOptions;
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, ident};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::select::Select;
use crate::pick;

#[derive(Clone)]
pub(super) struct Query {
    pub select: Select,
    pub cut: Cut,
    /// Whether it is built with the DataFrame API, and not written in SQL.
    pub is_built: bool,
}

/// `ORDER BY`, `OFFSET` and `LIMIT`. The sort keys are the first columns.
#[derive(Clone, Default)]
pub(super) struct Cut {
    pub order: Vec<SortKey>,
    pub skip: usize,
    pub fetch: Option<usize>,
}

#[derive(Clone)]
pub(super) struct SortKey {
    name: String,
    ascending: bool,
    nulls_first: bool,
}

impl SortKey {
    pub fn options(&self) -> SortOptions {
        SortOptions { descending: !self.ascending, nulls_first: self.nulls_first }
    }
}

impl Query {
    pub fn plain(select: Select) -> Self {
        Self { select, cut: Cut::default(), is_built: false }
    }

    /// Some query on the rows that `select` keeps.
    pub fn random(rng: &mut TestRng, select: Select) -> Self {
        let select = match rng.random_range(0..20) {
            0..=5 => select,
            6..=11 => select.project(rng),
            12 => select.with_fallible(rng),
            13 => select.distinct(rng),
            _ => select.group(rng),
        };
        let mut cut = Cut::default();
        if rng.random_bool(0.35) {
            let names = select.sortable().into_iter().take(rng.random_range(1..=2));
            let key = |name| SortKey { name, ascending: rng.random(), nulls_first: rng.random() };
            cut.order = names.map(key).collect();
        }
        if !select.has_fallible() && rng.random_bool(if cut.order.is_empty() { 0.08 } else { 0.5 })
        {
            (cut.skip, cut.fetch) = (pick(rng, &[0, 0, 0, 3]), Some(pick(rng, &[1, 5, 30])));
        }
        let is_built = select.from.is_named() && rng.random_bool(0.25);
        Self { select, cut, is_built }
    }

    /// Whether queries on its rows have one right answer, and the oracle finds it. The oracle moves
    /// a constant condition beneath a grand total, and so keeps a row that it should drop.
    pub fn can_be_built_on(&self) -> bool {
        self.cut.fetch.is_none() && !self.select.is_rounded() && !self.select.is_grand_total()
    }

    /// Without its limit. The oracle answers this, since any rows that tie may be the ones to stay.
    pub fn unlimited(&self) -> Self {
        let cut = Cut { order: self.cut.order.clone(), ..Cut::default() };
        Self { select: self.unambiguous_select(), cut, ..*self }
    }

    /// The oracle and the DataFrame API sort `a AS b, b AS a` by the wrong one if they have no table.
    fn unambiguous_select(&self) -> Select {
        let keys: Vec<_> = self.cut.order.iter().map(|key| &key.name).collect();
        self.select.qualified_if_renamed(&keys)
    }

    pub fn sql(&self) -> String {
        let mut sql = self.select.sql();
        for (place, key) in self.cut.order.iter().enumerate() {
            let before = if place == 0 { " ORDER BY" } else { "," };
            let direction = if key.ascending { "ASC" } else { "DESC" };
            let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
            sql += &format!("{before} {} {direction} NULLS {nulls}", key.name);
        }
        sql.extend(self.cut.fetch.map(|fetch| format!(" LIMIT {fetch} OFFSET {}", self.cut.skip)));
        sql
    }

    /// The same through the DataFrame API, on a frame with the rows of the relation that it reads.
    pub fn apply(&self, frame: DataFrame) -> Result<DataFrame> {
        let mut frame = self.unambiguous_select().apply(frame)?;
        if !self.cut.order.is_empty() {
            let key = |key: &SortKey| ident(&key.name).sort(key.ascending, key.nulls_first);
            frame = frame.sort(self.cut.order.iter().map(key).collect())?;
        }
        if self.cut.fetch.is_some() {
            frame.limit(self.cut.skip, self.cut.fetch)
        } else {
            Ok(frame)
        }
    }
}
