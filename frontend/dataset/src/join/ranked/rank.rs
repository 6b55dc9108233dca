//! A key's rank, as an expression of DataFusion's.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::cast::as_int64_array;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;

use super::build::SharedRanks;

type Expr = Arc<dyn PhysicalExpr>;

/// Null for null, and the key itself if the build side was not ranked.
#[derive(Debug)]
pub(super) struct Rank {
    key: Expr,
    ranks: SharedRanks,
}

impl Rank {
    pub fn of(key: Expr, ranks: SharedRanks) -> Expr {
        Arc::new(Self { key, ranks })
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.key.eq(&other.key) && Arc::ptr_eq(&self.ranks, &other.ranks)
    }
}

impl Eq for Rank {}

impl Hash for Rank {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank({})", self.key)
    }
}

impl PhysicalExpr for Rank {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.key.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys =
            cast(&self.key.evaluate(batch)?.into_array(batch.num_rows())?, &DataType::Int64)?;
        let Some((ranks, _)) = self.ranks.get() else { return Ok(ColumnarValue::Array(keys)) };
        let ranks = ranks.of(as_int64_array(&keys)?.values());
        Ok(ColumnarValue::Array(Arc::new(Int64Array::new(ranks.into(), keys.nulls().cloned()))))
    }

    fn children(&self) -> Vec<&Expr> {
        vec![&self.key]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Expr>) -> Result<Expr> {
        let Ok([key]) = <[_; 1]>::try_from(children) else {
            return internal_err!("a rank has exactly one key");
        };
        Ok(Self::of(key, Arc::clone(&self.ranks)))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
