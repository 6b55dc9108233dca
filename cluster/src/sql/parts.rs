//! The parts of an operator as bytes, and back, for a codec of [`Operators`](super::Operators).

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Constraints;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{
    AcrossPartitions, ConstExpr, EquivalenceProperties, LexOrdering, PhysicalExpr, PhysicalSortExpr,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::{Partitioning, PlanProperties};
use datafusion_proto::generated::datafusion_common;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::Plan;

type Expr = Arc<dyn PhysicalExpr>;

/// Expressions on their way to an executor.
#[derive(Serialize, Deserialize)]
pub struct Exprs(Vec<Vec<u8>>);

/// What the planner knew of a leaf's rows. The operators above were chosen on the strength of it,
/// and work it out again from their inputs as they are decoded.
#[derive(Serialize, Deserialize)]
pub struct Properties {
    schema: Vec<u8>,
    constraints: Vec<u8>,
    partitions: usize,
    /// With whether each key descends, and whether its nulls come first.
    orderings: Vec<(Exprs, Vec<(bool, bool)>)>,
    equal: Vec<Exprs>,
    constants: Exprs,
}

/// Writes parts of the plan that is being encoded.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    codec: &'a dyn PhysicalExtensionCodec,
    converter: &'a dyn PhysicalProtoConverterExtension,
}

impl<'a> Writer<'a> {
    /// From the arguments of a codec's `try_encode`.
    pub fn new(
        codec: &'a dyn PhysicalExtensionCodec,
        converter: &'a dyn PhysicalProtoConverterExtension,
    ) -> Self {
        Self { codec, converter }
    }

    /// A schema.
    pub fn schema(self, schema: &Schema) -> Result<Vec<u8>> {
        Ok(datafusion_common::Schema::try_from(schema)?.encode_to_vec())
    }

    /// A plan that is no input of the operator.
    pub fn plan(self, plan: &Plan) -> Result<Vec<u8>> {
        Ok(self.converter.execution_plan_to_proto(plan, self.codec)?.encode_to_vec())
    }

    /// Expressions.
    pub fn exprs<'e>(self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Exprs> {
        let write =
            |expr| Ok(self.converter.physical_expr_to_proto(expr, self.codec)?.encode_to_vec());
        exprs.into_iter().map(write).collect::<Result<_>>().map(Exprs)
    }

    /// A leaf's schema, partition count, orderings, constants and equal columns.
    pub fn properties(self, properties: &PlanProperties) -> Result<Properties> {
        let known = &properties.eq_properties;
        let ordering = |keys: &LexOrdering| {
            let options = keys.iter().map(|key| (key.options.descending, key.options.nulls_first));
            Ok((self.exprs(keys.iter().map(|key| &key.expr))?, options.collect()))
        };
        Ok(Properties {
            schema: self.schema(known.schema())?,
            constraints: datafusion_common::Constraints::from(known.constraints().clone())
                .encode_to_vec(),
            partitions: properties.partitioning.partition_count(),
            orderings: known.oeq_class().iter().map(ordering).collect::<Result<_>>()?,
            equal: known
                .eq_group()
                .iter()
                .map(|class| self.exprs(class.iter()))
                .collect::<Result<_>>()?,
            constants: self.exprs(known.constants().iter().map(|one| &one.expr))?,
        })
    }
}

/// Reads what a [`Writer`] wrote.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    context: &'a TaskContext,
    codec: &'a dyn PhysicalExtensionCodec,
    converter: &'a dyn PhysicalProtoConverterExtension,
}

impl<'a> Reader<'a> {
    /// From the arguments of a codec's `try_decode`.
    pub fn new(
        context: &'a TaskContext,
        codec: &'a dyn PhysicalExtensionCodec,
        converter: &'a dyn PhysicalProtoConverterExtension,
    ) -> Self {
        Self { context, codec, converter }
    }

    /// A schema.
    pub fn schema(self, bytes: &[u8]) -> Result<SchemaRef> {
        Ok(Arc::new((&parse::<datafusion_common::Schema>(bytes)?).try_into()?))
    }

    /// A plan.
    pub fn plan(self, bytes: &[u8]) -> Result<Plan> {
        let context = PhysicalPlanDecodeContext::new(self.context, self.codec);
        self.converter.proto_to_execution_plan(&parse(bytes)?, &context)
    }

    /// Expressions on `schema`.
    pub fn exprs(self, exprs: &Exprs, schema: &Schema) -> Result<Vec<Expr>> {
        let context = PhysicalPlanDecodeContext::new(self.context, self.codec);
        let read = |bytes: &Vec<u8>| {
            self.converter.proto_to_physical_expr(&parse(bytes)?, schema, &context)
        };
        exprs.0.iter().map(read).collect()
    }

    /// The properties of a leaf that yields to the runtime by itself.
    pub fn properties(self, sent: &Properties) -> Result<Arc<PlanProperties>> {
        let schema = self.schema(&sent.schema)?;
        let constraints =
            Constraints::from(parse::<datafusion_common::Constraints>(&sent.constraints)?);
        let mut known = EquivalenceProperties::new(schema.clone()).with_constraints(constraints);
        for class in &sent.equal {
            for pair in self.exprs(class, &schema)?.windows(2) {
                known.add_equal_conditions(pair[0].clone(), pair[1].clone())?;
            }
        }
        let constant = |expr| ConstExpr::new(expr, AcrossPartitions::Heterogeneous);
        known.add_constants(self.exprs(&sent.constants, &schema)?.into_iter().map(constant))?;
        for (keys, options) in &sent.orderings {
            let key = |(key, &(descending, nulls_first))| {
                PhysicalSortExpr::new(key, SortOptions { descending, nulls_first })
            };
            known.add_ordering(self.exprs(keys, &schema)?.into_iter().zip(options).map(key));
        }
        let partitioning = Partitioning::UnknownPartitioning(sent.partitions);
        let properties = PlanProperties::new(
            known,
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)))
    }
}

pub(super) fn parse<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|cause| DataFusionError::External(cause.into()))
}
