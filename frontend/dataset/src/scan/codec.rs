//! A scan as executors are told of it.

use std::sync::Arc;

use charcloth_cluster::sql::{Exprs, Properties, Reader, Writer};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use super::aggregate::into_scan;
use super::estimate;
use super::exec::CacheScanExec;
use super::hints::Hints;
use super::leaders::Leaders;
use super::request::Request;
use super::splits::Split;
use crate::remote::{CacheCodec, KeyName, key_names};
use crate::snapshot::SnapshotDescription;

#[derive(Serialize, Deserialize)]
pub(crate) enum ScanDescription {
    Rows(Box<Rows>),
    /// The aggregate and the scan that it was moved into, to be moved there again.
    Aggregated(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Rows {
    name: String,
    snapshot: SnapshotDescription,
    projection: Vec<usize>,
    filters: Exprs,
    pruning: bool,
    dynamic_filters: Exprs,
    keys: Vec<KeyName>,
    leaders: Option<Leaders>,
    fetch: Option<usize>,
    splits: Vec<Vec<Split>>,
    rows: usize,
    properties: Properties,
}

impl ScanDescription {
    pub fn of(scan: &CacheScanExec, writer: Writer) -> Result<Self> {
        if let Some(aggregation) = &scan.aggregation {
            return writer.plan(&aggregation.origin).map(Self::Aggregated);
        }
        let request = &scan.request;
        Ok(Self::Rows(Box::new(Rows {
            name: request.name.clone(),
            snapshot: request.snapshot.describe(writer)?,
            projection: request.projection.clone(),
            filters: writer.exprs(&request.filters)?,
            pruning: request.pruning,
            dynamic_filters: writer.exprs(&scan.hints.filters)?,
            keys: key_names(&scan.hints.keys),
            leaders: scan.hints.leaders,
            fetch: scan.fetch,
            splits: scan.splits.to_vec(),
            rows: scan.statistics.num_rows.get_value().copied().unwrap_or_default(),
            properties: writer.properties(scan.properties())?,
        })))
    }

    pub fn read(self, codec: &CacheCodec, reader: Reader) -> Result<Arc<dyn ExecutionPlan>> {
        let scan = match self {
            Self::Rows(scan) => *scan,
            Self::Aggregated(origin) => {
                let origin = reader.plan(&origin)?;
                let scan = origin.downcast_ref().and_then(into_scan);
                return Ok(scan.map_or(origin, |scan| Arc::new(scan)));
            }
        };
        let snapshot = codec.attached.snapshot(&scan.snapshot, reader)?;
        let table = Arc::clone(snapshot.format().schema());
        let request = Request {
            name: scan.name,
            snapshot,
            left_out: Vec::new(),
            projection: scan.projection,
            filters: reader.exprs(&scan.filters, &table)?,
            pruning: scan.pruning,
        };
        let predicate = request.predicate()?;
        let statistics = estimate::reduced(estimate::statistics(&request), scan.rows);
        let properties = reader.properties(&scan.properties)?;
        let mut read = CacheScanExec::new(request, predicate, scan.splits, statistics, properties);
        read.fetch = scan.fetch;
        read.hints = Hints {
            filters: reader.exprs(&scan.dynamic_filters, &table)?,
            keys: codec.keys(scan.keys),
            leaders: scan.leaders,
        };
        Ok(Arc::new(read))
    }
}
