//! DataFusion's expressions as functions of a chunk's columns.

use std::sync::Arc;

use charcloth_storage_columnar::{ColumnarError, Function, Memo, ordinal, strings};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, LambdaExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;

use super::granule::granule;

pub(super) type Expr = Arc<dyn PhysicalExpr>;

#[derive(Debug)]
pub(super) struct Expression {
    /// Its columns are places in `columns`.
    expr: Expr,
    columns: Vec<usize>,
    schema: SchemaRef,
    granule: Option<u64>,
}

impl Expression {
    /// `expr` reads the columns of `table`.
    pub fn new(expr: &Expr, table: &Schema) -> Result<Self> {
        let mut columns: Vec<_> = collect_columns(expr).iter().map(Column::index).collect();
        columns.sort_unstable();
        columns.dedup();
        let granule = if let [only] = columns[..] {
            granule(expr, table.field(only).data_type())
        } else {
            None
        };
        let expr = replace_columns(expr, |column| {
            Arc::new(Column::new(
                column.name(),
                columns.partition_point(|&place| place < column.index()),
            ))
        })?;
        Ok(Self { expr, schema: Arc::new(table.project(&columns)?), columns, granule })
    }

    pub fn is_column(&self) -> bool {
        self.expr.is::<Column>()
    }

    pub fn memoised(self) -> Memo {
        Memo::from(Arc::new(self) as Arc<dyn Function>)
    }
}

impl Function for Expression {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn granule(&self) -> Option<(u64, &DataType)> {
        Some((self.granule?, self.schema.field(0).data_type()))
    }

    fn evaluate(&self, arguments: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef, ColumnarError> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(Arc::clone(&self.schema), arguments, &options)?;
        let results = self.expr.evaluate(&batch).and_then(|results| results.into_array(rows));
        results.map_err(|error| ColumnarError::External(Box::new(error)))
    }
}

/// Whether an expression may run on other batches, and a different number of times. A lambda's
/// variables are numbered after the batch's columns.
pub(super) fn is_movable(expr: &Expr) -> bool {
    !is_volatile(expr) && expr.exists(|node| Ok(node.is::<LambdaExpr>())).is_ok_and(|found| !found)
}

/// Whether the values are numbers or strings, which every kernel takes.
pub(super) fn is_flat(expr: &Expr, table: &Schema) -> bool {
    expr.data_type(table)
        .is_ok_and(|data_type| ordinal::supports(&data_type) || strings::supports(&data_type))
}

pub(super) fn replace_columns(expr: &Expr, replacement: impl Fn(&Column) -> Expr) -> Result<Expr> {
    let replaced = Arc::clone(expr).transform_up(|node| {
        Ok(match node.downcast_ref() {
            Some(column) => Transformed::yes(replacement(column)),
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}
