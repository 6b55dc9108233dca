//! A stage's operators as bytes, and back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{ScalarValue, internal_err, plan_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::expressions::{CastExpr, Literal};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalExtensionNode, PhysicalPlanNode};
use parking_lot::Mutex;
use prost::Message;

use super::input::InputExec;
use super::parts::parse;
use super::{Operators, Plan, Reader, Writer};
use crate::protocol::{from_bytes, to_bytes};

/// Serves for one plan.
pub(super) struct Codec {
    theirs: Arc<dyn PhysicalExtensionCodec>,
    /// Has the functions that every executor has.
    known: Arc<TaskContext>,
    /// The dynamic filters that have been read, by id.
    filters: Mutex<HashMap<u64, Arc<dyn PhysicalExpr>>>,
}

impl Codec {
    pub fn new(operators: &dyn Operators, known: &Arc<TaskContext>) -> Self {
        Self { theirs: operators.codec(), known: known.clone(), filters: Mutex::default() }
    }

    pub fn write(&self, plan: &Plan) -> Result<Vec<u8>> {
        Writer::new(self, self).plan(plan)
    }

    pub fn read(&self, bytes: &[u8]) -> Result<Plan> {
        Reader::new(&self.known, self, self).plan(bytes)
    }
}

/// The first byte of a node of our own.
const INPUT: u8 = 0;
const THEIRS: u8 = 1;
/// Any operator, as a message of its own. Protobuf's reader allows only a hundred levels in one.
const WRAPPED: u8 = 2;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match bytes {
            [INPUT, bytes @ ..] => {
                let (place, properties) = from_bytes(bytes)?;
                let properties = Reader::new(context, self, converter).properties(&properties)?;
                Ok(Arc::new(InputExec { place, properties }))
            }
            [THEIRS, bytes @ ..] => self.theirs.try_decode(bytes, inputs, context, converter),
            [WRAPPED, bytes @ ..] => {
                let context = PhysicalPlanDecodeContext::new(context, self);
                self.default_proto_to_execution_plan(&parse(bytes)?, &context)
            }
            _ => internal_err!("a stage has an unknown operator"),
        }
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(input) = node.downcast_ref::<InputExec>() else {
            bytes.push(THEIRS);
            return self.theirs.try_encode(node, bytes, converter);
        };
        bytes.push(INPUT);
        bytes.extend(to_bytes(&(
            input.place,
            Writer::new(self, converter).properties(&input.properties)?,
        ))?);
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.theirs.try_decode_udf(name, bytes)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.theirs.try_encode_udf(function, bytes)?;
        by_name(function, self.known.scalar_functions().get(function.name()), bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.theirs.try_decode_udaf(name, bytes)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.theirs.try_encode_udaf(function, bytes)?;
        by_name(function, self.known.aggregate_functions().get(function.name()), bytes)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        by_name(function, self.known.window_functions().get(function.name()), bytes)
    }

    fn try_encode_higher_order_function(
        &self,
        function: &HigherOrderUDF,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        by_name(function, self.known.higher_order_functions().get(function.name()), bytes)
    }
}

/// A function without bytes of its own goes by its name, which must mean the same to an executor.
fn by_name<F: PartialEq>(function: &F, known: Option<&Arc<F>>, bytes: &[u8]) -> Result<()> {
    if bytes.is_empty() && known.is_none_or(|known| **known != *function) {
        return plan_err!("the executors lack one of its functions");
    }
    Ok(())
}

/// Whether an expression gives its value metadata, which is not encoded.
fn has_metadata(expr: &Arc<dyn PhysicalExpr>) -> bool {
    let field = match expr.downcast_ref::<CastExpr>() {
        Some(cast) => Some(cast.target_field().clone()),
        None if expr.is::<ScalarFunctionExpr>() || expr.is::<Literal>() => {
            expr.return_field(&Schema::empty()).ok()
        }
        None => None,
    };
    field.is_some_and(|field| !field.metadata().is_empty())
}

/// It uses itself whatever codec it is given, so that plans inside an operator are treated alike.
impl PhysicalProtoConverterExtension for Codec {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        let plain =
            PhysicalPlanNode::try_from_physical_plan_with_converter(plan.clone(), self, self)?;
        let wrapped = PhysicalExtensionNode {
            node: [&[WRAPPED], &plain.encode_to_vec()[..]].concat(),
            inputs: Vec::new(),
        };
        Ok(PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(wrapped)) })
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if has_metadata(expr) {
            return plan_err!("the metadata of {expr} would be lost");
        }
        if !expr.is::<ScalarSubqueryExpr>() {
            return serialize_physical_expr_with_converter(expr, self, self);
        }
        let nothing = RecordBatch::new_empty(Arc::new(Schema::empty()));
        // The driver runs a subquery before any stage that uses it. Until then, a null stands in.
        let value = match expr.evaluate(&nothing) {
            Ok(ColumnarValue::Scalar(value)) => value,
            _ => ScalarValue::try_from(expr.data_type(nothing.schema_ref())?)?,
        };
        serialize_physical_expr_with_converter(&(Arc::new(Literal::new(value)) as _), self, self)
    }

    fn proto_to_execution_plan(
        &self,
        plan: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        self.default_proto_to_execution_plan(
            plan,
            &PhysicalPlanDecodeContext::new(context.task_ctx(), self),
        )
    }

    fn proto_to_physical_expr(
        &self,
        expr: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        let read = self.default_proto_to_physical_expr(expr, schema, context)?;
        let Some(id) = expr.expr_id else { return Ok(read) };
        // A sort and the scan beneath it share their filter again, each on its own columns.
        match self.filters.lock().entry(id) {
            Entry::Vacant(entry) => Ok(entry.insert(read).clone()),
            Entry::Occupied(first) => first
                .get()
                .clone()
                .with_new_children(read.children().into_iter().cloned().collect()),
        }
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Codec").field(&self.theirs).finish()
    }
}
