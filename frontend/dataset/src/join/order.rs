//! Puts a tree of inner joins in a better order: of the pairs of inputs that share a key, the one
//! with the smallest result is joined first, and so on.

use std::sync::Arc;

use datafusion::common::{JoinSide, JoinType, NullEquality, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;

use super::size::Size;
use super::{Plan, arrange, column_origins, mode_for, passed_columns};
use crate::scan::column;

/// Numbers the columns of all the inputs, one input after another.
type ColumnId = usize;

/// Inner joins on equal columns and nothing else. No expression is evaluated in them, so no order can
/// meet an error that another would not.
pub(super) struct InnerJoins {
    root: Plan,
    inputs: Vec<Input>,
    /// For each column, the one that stands for all that must equal it.
    classes: Vec<ColumnId>,
    output: Vec<ColumnId>,
}

struct Input {
    plan: Plan,
    size: Size,
    columns: Vec<ColumnId>,
}

impl InnerJoins {
    pub fn of(root: &Plan) -> Option<Self> {
        plain_join(root)?;
        let mut joins = Self {
            root: Arc::clone(root),
            inputs: Vec::new(),
            classes: Vec::new(),
            output: Vec::new(),
        };
        joins.output = joins.collect(root)?;
        Some(joins)
    }

    /// Takes in the joins at the top of `plan`, and returns its columns.
    fn collect(&mut self, plan: &Plan) -> Option<Vec<ColumnId>> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
            && let Some(passed) = passed_columns(projection).collect::<Option<Vec<_>>>()
        {
            let columns = self.collect(projection.input())?;
            return Some(passed.into_iter().map(|place| columns[place]).collect());
        }
        let Some(join) = plain_join(plan) else {
            let size = Size::of(plan)?;
            let columns: Vec<_> = (self.classes.len()..).take(size.domains.len()).collect();
            self.classes.extend(&columns);
            self.inputs.push(Input { plan: Arc::clone(plan), size, columns: columns.clone() });
            return Some(columns);
        };
        let (left, right) = (self.collect(join.left())?, self.collect(join.right())?);
        for (l, r) in join.on() {
            let (kept, merged) = (self.classes[left[column(l)?]], self.classes[right[column(r)?]]);
            self.classes
                .iter_mut()
                .filter(|class| **class == merged)
                .for_each(|class| *class = kept);
        }
        let origins = column_origins(join).into_iter();
        Some(
            origins
                .map(|origin| {
                    (if origin.side == JoinSide::Left { &left } else { &right })[origin.index]
                })
                .collect(),
        )
    }

    pub fn reorder(mut self, config: &ConfigOptions) -> Result<Plan> {
        for input in &mut self.inputs {
            input.plan = arrange(Arc::clone(&input.plan), config)?;
        }
        while let Some((rows, a, b)) = self.smallest_join() {
            let (b, a) = (self.inputs.remove(b), self.inputs.remove(a));
            let (build, probe) =
                if a.size.bytes(&a.plan) <= b.size.bytes(&b.plan) { (a, b) } else { (b, a) };
            let joined = self.join(&build, &probe, rows, config)?;
            self.inputs.push(joined);
        }
        let [all] = &self.inputs[..] else { return Ok(self.root) };
        let schema = self.root.schema();
        let columns = self.output.iter().zip(schema.fields()).map(|(id, field)| {
            let place = all.columns.iter().position(|column| column == id);
            let place =
                place.ok_or_else(|| internal_datafusion_err!("a join has lost a column"))?;
            Ok((all.column(place), field.name().clone()))
        });
        let projection =
            ProjectionExec::try_new(columns.collect::<Result<Vec<_>>>()?, Arc::clone(&all.plan))?;
        // The order of the inputs decides whose metadata a join's schema has.
        let projection: Plan = Arc::new(projection);
        Ok(if projection.schema() == schema { projection } else { self.root })
    }

    /// The pairs of columns, by place, that a join of `a` and `b` must find equal.
    fn keys<'a>(&'a self, a: &'a Input, b: &'a Input) -> impl Iterator<Item = (usize, usize)> {
        let pairs = (0..a.columns.len()).flat_map(|i| (0..b.columns.len()).map(move |j| (i, j)));
        pairs.filter(|&(i, j)| self.classes[a.columns[i]] == self.classes[b.columns[j]])
    }

    /// The rows, and the places of the two inputs, in order.
    fn smallest_join(&self) -> Option<(f64, usize, usize)> {
        let pairs = (0..self.inputs.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let joins = pairs.filter_map(|(i, j)| {
            let (a, b) = (&self.inputs[i], &self.inputs[j]);
            let mut keys = self.keys(a, b).collect::<Vec<_>>();
            keys.sort_by_key(|&(i, _)| self.classes[a.columns[i]]);
            keys.dedup_by_key(|&mut (i, _)| self.classes[a.columns[i]]);
            let domains = keys.iter().map(|&(i, j)| (a.size.domains[i], b.size.domains[j]));
            (!keys.is_empty()).then(|| (a.size.matches(&b.size, domains), i, j))
        });
        joins.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The join keeps the columns that the output needs, and one of each class that other inputs have.
    fn join(
        &self,
        build: &Input,
        probe: &Input,
        rows: f64,
        config: &ConfigOptions,
    ) -> Result<Input> {
        let on = self.keys(build, probe).map(|(i, j)| (build.column(i), probe.column(j))).collect();
        let all = [&build.columns[..], &probe.columns].concat();
        let all_domains = [&build.size.domains[..], &probe.size.domains].concat();
        let same_class = |a: ColumnId, b: ColumnId| self.classes[a] == self.classes[b];
        let is_awaited = |id| {
            self.inputs.iter().flat_map(|input| &input.columns).any(|&other| same_class(id, other))
        };
        let mut kept: Vec<_> =
            (0..all.len()).filter(|&place| self.output.contains(&all[place])).collect();
        for (place, &id) in all.iter().enumerate().rev() {
            if is_awaited(id) && !kept.iter().any(|&other| same_class(id, all[other])) {
                kept.push(place);
            }
        }
        kept.sort_unstable();

        let size = Size {
            rows,
            table_rows: build.size.table_rows.max(probe.size.table_rows),
            domains: kept.iter().map(|&place| all_domains[place]).collect(),
        };
        let columns = kept.iter().map(|&place| all[place]).collect();
        let join = HashJoinExecBuilder::new(
            Arc::clone(&build.plan),
            Arc::clone(&probe.plan),
            on,
            JoinType::Inner,
        );
        let plan = join
            .with_partition_mode(mode_for((&build.plan, &build.size), &probe.size, config))
            .with_projection(Some(kept))
            .build_exec()?;
        Ok(Input { plan, size, columns })
    }
}

impl Input {
    fn column(&self, place: usize) -> Arc<dyn PhysicalExpr> {
        Arc::new(Column::new(self.plan.schema().field(place).name(), place))
    }
}

fn plain_join(plan: &Plan) -> Option<&HashJoinExec> {
    plan.downcast_ref::<HashJoinExec>().filter(|join| {
        *join.join_type() == JoinType::Inner
            && join.filter().is_none()
            && join.null_equality() == NullEquality::NullEqualsNothing
            && plan.fetch().is_none()
            && join.on().iter().all(|(left, right)| column(left).and(column(right)).is_some())
    })
}
