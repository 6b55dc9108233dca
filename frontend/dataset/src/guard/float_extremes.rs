//! DataFusion's grouped `min` and `max` of floats forget what came before a NaN, so their result
//! depends on the order of the rows. These follow the total order, as its ungrouped ones do.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{ArrowNativeTypeOp, ArrowPrimitiveType};
use datafusion::arrow::datatypes::{DataType, FieldRef, Float16Type, Float32Type, Float64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

use super::Plan;

#[derive(Debug)]
pub(super) struct OrderFloatExtremes;

impl PhysicalOptimizerRule for OrderFloatExtremes {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let optimized = plan.transform_up(|node| {
            let is_affected = |aggregate: &&AggregateExec| {
                let mut functions = aggregate.aggr_expr().iter();
                !aggregate.group_expr().is_true_no_grouping()
                    && functions.any(|function| Extreme::of(function).is_some())
            };
            let Some(aggregate) = node.downcast_ref().filter(is_affected) else {
                return Ok(Transformed::no(node));
            };
            let ordered = |function: &Arc<AggregateFunctionExpr>| {
                let Some(extreme) = Extreme::of(function) else { return Ok(Arc::clone(function)) };
                let builder =
                    AggregateExprBuilder::new(Arc::new(extreme.into()), function.expressions());
                builder
                    .schema(aggregate.input_schema())
                    .alias(function.name())
                    .build()
                    .map(Arc::new)
            };
            let functions =
                aggregate.aggr_expr().iter().map(ordered).collect::<Result<Vec<_>>>()?;
            Ok(Transformed::yes(Arc::new(aggregate.with_new_aggr_exprs(functions))))
        });
        Ok(optimized?.data)
    }

    fn name(&self) -> &str {
        "order_float_extremes"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// DataFusion's function, but for its groups accumulator.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extreme {
    inner: AggregateUDF,
    /// How a value compares with the one that it replaces.
    better: Ordering,
}

impl Extreme {
    /// `max`, or else `min`.
    #[cfg(feature = "cluster")]
    pub fn named(name: &str) -> Self {
        match name {
            "max" => Self { inner: Max::new().into(), better: Ordering::Greater },
            _ => Self { inner: Min::new().into(), better: Ordering::Less },
        }
    }

    fn of(function: &AggregateFunctionExpr) -> Option<Self> {
        let udf: &dyn Any = function.fun().inner().as_ref();
        let better = udf
            .is::<Max>()
            .then_some(Ordering::Greater)
            .or(udf.is::<Min>().then_some(Ordering::Less))?;
        function
            .field()
            .data_type()
            .is_floating()
            .then(|| Self { inner: function.fun().clone(), better })
    }

    fn accumulator_of<T: ArrowPrimitiveType + Send>(&self) -> Box<dyn GroupsAccumulator> {
        let better = self.better;
        let keep_better = move |best: &mut T::Native, value: T::Native| {
            *best = if value.compare(*best) == better { value } else { *best };
        };
        let worst =
            if better.is_gt() { T::Native::MIN_TOTAL_ORDER } else { T::Native::MAX_TOTAL_ORDER };
        Box::new(
            PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep_better)
                .with_starting_value(worst),
        )
    }
}

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.inner.state_fields(arguments)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.inner.accumulator(arguments)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match arguments.return_type() {
            DataType::Float16 => self.accumulator_of::<Float16Type>(),
            DataType::Float32 => self.accumulator_of::<Float32Type>(),
            _ => self.accumulator_of::<Float64Type>(),
        })
    }
}
