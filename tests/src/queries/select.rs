//! One `SELECT` from one relation: a filter, and then a projection or a grouping.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, Expr};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::answer::ROUNDED;
use super::expression::{aggregate, computed, fallible};
use super::nearby::nearby;
use super::predicate::{self, predicate};
use super::relation::{Column, FALLIBLE, Relation};
use crate::pick;

#[derive(Clone)]
pub(super) struct Select {
    pub from: Relation,
    alias: Option<&'static str>,
    filter: Option<Expr>,
    /// None for `*`.
    outputs: Vec<Output>,
    form: Form,
}

#[derive(Clone)]
struct Output {
    sql: String,
    name: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Rows,
    Distinct,
    /// By this many of the first outputs.
    Grouped(usize),
}

impl Select {
    pub fn all(from: Relation) -> Self {
        Self { from, alias: None, filter: None, outputs: Vec::new(), form: Form::Rows }
    }

    /// Every column, of the rows that pass a random filter as often as `share` says.
    pub fn filtered(rng: &mut TestRng, from: Relation, share: f64) -> Self {
        let filter = rng.random_bool(share).then(|| predicate(rng, &from.columns));
        Self { filter, alias: pick(rng, &[None, None, Some("u")]), ..Self::all(from) }
    }

    /// Reads about the rows and columns that this one does, under other names.
    pub fn nearby(&self, rng: &mut TestRng) -> Self {
        let mut from = self.from.clone();
        let is_kept = |column: &Column| self.outputs.iter().any(|output| output.sql == column.name);
        if from.columns.iter().any(is_kept) && rng.random_bool(0.85) {
            from.columns.retain(is_kept);
        }
        let mut near = Self::filtered(rng, from, 0.7);
        if let Some(filter) = &self.filter {
            near.filter = Some(nearby(rng, filter, &self.from.columns));
        }
        if self.form == Form::Rows {
            near.outputs.clone_from(&self.outputs);
        }
        near
    }

    /// The same outputs, of fewer rows.
    pub fn refiltered(&self, rng: &mut TestRng) -> Self {
        let filter = self.filter.iter().cloned().chain([predicate(rng, &self.from.columns)]);
        Self { filter: filter.reduce(Expr::and), ..self.clone() }
    }

    /// Outputs some columns, often under each other's names, and some expressions.
    pub fn project(mut self, rng: &mut TestRng) -> Self {
        let columns = &self.from.columns;
        let mut names = some_of(rng, columns, 4).into_iter().map(|c| c.name).collect::<Vec<_>>();
        let mut sources = names.clone();
        if rng.random_bool(0.2) {
            names.reverse();
        }
        for _ in 0..pick(rng, &[0, 0, 1, 2]) {
            sources.push(computed(rng, columns));
            // Never a name that it reads: the oracle applies `x + 1 AS x` once when it is asked twice.
            let is_free = |name: &String| {
                !names.contains(name) && columns.iter().all(|column| column.name != *name)
            };
            names.extend((0..).map(|n| format!("e{n}")).find(is_free));
        }
        self.outputs =
            sources.into_iter().zip(names).map(|(sql, name)| Output { sql, name }).collect();
        self
    }

    /// Outputs exactly these columns, under these names.
    pub fn renaming(mut self, columns: &[Column], names: &[Column]) -> Self {
        let output = |(from, to): (&Column, &Column)| Output {
            sql: from.name.clone(),
            name: to.name.clone(),
        };
        self.outputs = columns.iter().zip(names).map(output).collect();
        self
    }

    /// Adds an output that fails on some rows, if there is one to be had.
    pub fn with_fallible(mut self, rng: &mut TestRng) -> Self {
        self = self.project(rng);
        let inherited = self.from.has_fallible.then(|| FALLIBLE.to_owned());
        let sql = inherited.or_else(|| fallible(rng, &self.from.columns));
        self.outputs.extend(sql.map(|sql| Output { sql, name: FALLIBLE.to_owned() }));
        self
    }

    pub fn distinct(self, rng: &mut TestRng) -> Self {
        let columns = some_of(rng, &self.from.flat_columns(), 2);
        let form = if columns.is_empty() { Form::Rows } else { Form::Distinct };
        Self { form, ..self.renaming(&columns, &columns) }
    }

    pub fn group(self, rng: &mut TestRng) -> Self {
        let mut keys = some_of(rng, &self.from.flat_columns(), 2);
        keys.truncate(pick(rng, &[0, 1, 2]));
        let mut grouped = Self { form: Form::Grouped(keys.len()), ..self.renaming(&keys, &keys) };
        for _ in 0..rng.random_range(1..=3) {
            let found = aggregate(rng, &grouped.from.columns, !keys.is_empty());
            if grouped.outputs.iter().any(|output| output.sql == found.sql) {
                continue;
            }
            let stem = if found.rounding_guard.is_some() { ROUNDED } else { "g" };
            let name = format!("{stem}{}", rng.random_range(0..1_000_000));
            grouped.outputs.push(Output { sql: found.sql, name });
            grouped.filter =
                grouped.filter.into_iter().chain(found.rounding_guard).reduce(Expr::and);
        }
        grouped
    }

    /// Whether it keeps some rows of a table or view, as they are or projected.
    pub fn is_filter(&self) -> bool {
        self.filter.is_some() && self.form == Form::Rows && self.from.is_named()
    }

    pub fn has_fallible(&self) -> bool {
        self.outputs.is_empty() && self.from.has_fallible || self.outputs_one_named(FALLIBLE)
    }

    pub fn is_grand_total(&self) -> bool {
        self.form == Form::Grouped(0)
    }

    pub fn is_rounded(&self) -> bool {
        self.outputs_one_named(ROUNDED)
    }

    fn outputs_one_named(&self, stem: &str) -> bool {
        self.outputs.iter().any(|output| output.name.starts_with(stem))
    }

    /// The first outputs, for as long as they are flat columns of the relation.
    pub fn sortable(&self) -> Vec<String> {
        let flat = self.from.flat_columns();
        let is_flat = |output: &&Output| flat.iter().any(|column| column.name == output.sql);
        self.outputs.iter().take_while(is_flat).map(|output| output.name.clone()).collect()
    }

    /// The same, with an alias for its relation if it outputs another column under any of `names`.
    pub fn qualified_if_renamed(&self, names: &[&String]) -> Self {
        let is_renamed =
            |output: &Output| output.sql != output.name && names.contains(&&output.name);
        let alias = self.alias.or(self.outputs.iter().any(is_renamed).then_some("u"));
        Self { alias, ..self.clone() }
    }

    pub fn sql(&self) -> String {
        let named = |output: &Output| match output.sql == output.name {
            true => output.sql.clone(),
            false => format!("{} AS {}", output.sql, output.name),
        };
        let outputs: Vec<_> = self.outputs.iter().map(named).collect();
        let outputs = if outputs.is_empty() { "*".to_owned() } else { outputs.join(", ") };
        let distinct = if self.form == Form::Distinct { "DISTINCT " } else { "" };
        let mut sql = format!("SELECT {distinct}{outputs} FROM {}", self.from.source);
        sql.extend(self.alias.map(|alias| format!(" AS {alias}")));
        sql.extend(self.filter.iter().map(|filter| format!(" WHERE {}", predicate::sql(filter))));
        if let Form::Grouped(keys @ 1..) = self.form {
            let keys: Vec<_> = self.outputs[..keys].iter().map(|key| key.sql.as_str()).collect();
            sql += &format!(" GROUP BY {}", keys.join(", "));
        }
        sql
    }

    /// The same through the DataFrame API, on a frame with the relation's rows.
    pub fn apply(&self, mut frame: DataFrame) -> Result<DataFrame> {
        if let Some(alias) = self.alias {
            frame = frame.alias(alias)?;
        }
        if let Some(filter) = &self.filter {
            frame = frame.filter(filter.clone())?;
        }
        let parse = |output: &Output| {
            let expr = frame.parse_sql_expr(&output.sql)?;
            Ok(if output.sql == output.name { expr } else { expr.alias(&output.name) })
        };
        let outputs = self.outputs.iter().map(parse).collect::<Result<Vec<_>>>()?;
        match self.form {
            Form::Rows if outputs.is_empty() => Ok(frame),
            Form::Rows => frame.select(outputs),
            Form::Distinct => frame.select(outputs)?.distinct(),
            Form::Grouped(keys) => {
                frame.aggregate(outputs[..keys].to_vec(), outputs[keys..].to_vec())
            }
        }
    }
}

/// From one to `most` different columns, in any order.
pub(super) fn some_of(rng: &mut TestRng, columns: &[Column], most: usize) -> Vec<Column> {
    let mut rest = columns.to_vec();
    let count = rng.random_range(1..=most).min(rest.len());
    (0..count).map(|_| rest.swap_remove(rng.random_range(0..rest.len()))).collect()
}
