//! The cache's operators and functions as bytes, and back.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use charcloth_cluster::sql::{
    PhysicalExtensionCodec, PhysicalProtoConverterExtension, Reader, Writer, from_bytes, to_bytes,
};
use charcloth_files::{CsvSource, Dialect};
use datafusion::common::{internal_err, plan_err};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Plan;
use super::write::WriteBlocksExec;
use crate::guard::{Extreme, Opaque};
use crate::join::{JoinKeys, KeyColumn};
use crate::scan::ScanDescription;
use crate::snapshot::{Attached, StoreDescription, source_as};
use crate::tap::{Role, TapExec};

/// A column, and the address that its join's keys have on the driver.
pub(crate) type KeyName = (usize, usize);

pub(crate) fn key_names(keys: &[KeyColumn]) -> Vec<KeyName> {
    keys.iter().map(|(column, keys)| (*column, Arc::as_ptr(keys).addr())).collect()
}

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(ScanDescription),
    Write(StoreDescription, Vec<usize>, bool),
    Unfilled(String),
    CollectKeys(Vec<KeyName>),
    Sift(Vec<KeyName>),
    CheckFiles,
    HideConstants,
    Csv(Dialect, Vec<u8>),
}

/// What marks a function as one of the guards'.
const OURS: u8 = 1;

#[derive(Debug)]
pub(crate) struct CacheCodec {
    pub attached: Arc<Attached>,
    /// A join and the scans of the same task share their keys again. Any others never learn them.
    keys: Mutex<HashMap<usize, Arc<JoinKeys>>>,
}

impl CacheCodec {
    pub fn new(attached: Arc<Attached>) -> Self {
        Self { attached, keys: Mutex::default() }
    }

    pub fn keys(&self, names: Vec<KeyName>) -> Vec<KeyColumn> {
        let mut known = self.keys.lock();
        names
            .into_iter()
            .map(|(column, name)| (column, Arc::clone(known.entry(name).or_default())))
            .collect()
    }
}

impl PhysicalExtensionCodec for CacheCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let writer = Writer::new(self, converter);
        let node = if let Some(scan) = node.downcast_ref() {
            Node::Scan(ScanDescription::of(scan, writer)?)
        } else if let Some(write) = node.downcast_ref::<WriteBlocksExec>() {
            Node::Write(
                write.store.describe(writer)?,
                write.partitions.clone(),
                write.is_repeatable,
            )
        } else if let Some(scan) = source_as(node.as_ref())
            && let Some((dialect, scan)) = CsvSource::take_apart(scan)?
        {
            Node::Csv(dialect, writer.plan(&(DataSourceExec::from_data_source(scan) as Plan))?)
        } else {
            match node.downcast_ref::<TapExec>().map(|tap| &tap.role) {
                Some(Role::Unfilled { name }) => Node::Unfilled(name.clone()),
                Some(Role::CollectKeys(keys)) => Node::CollectKeys(key_names(keys)),
                Some(Role::Sift(keys)) => Node::Sift(key_names(std::slice::from_ref(keys))),
                Some(Role::HideConstants) => Node::HideConstants,
                Some(Role::CheckFiles) => Node::CheckFiles,
                _ => return plan_err!("{} cannot be sent to an executor", node.name()),
            }
        };
        bytes.extend_from_slice(&to_bytes(&node)?);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let reader = Reader::new(context, self, converter);
        Ok(match (from_bytes(bytes)?, inputs.first().cloned()) {
            (Node::Scan(scan), _) => scan.read(self, reader)?,
            (Node::Csv(dialect, scan), _) => {
                match source_as::<FileScanConfig>(reader.plan(&scan)?.as_ref()) {
                    Some(scan) => DataSourceExec::from_data_source(CsvSource::put_together(
                        dialect,
                        scan.clone(),
                    )),
                    None => return internal_err!("a scan has lost its files"),
                }
            }
            (Node::Write(store, partitions, is_repeatable), Some(input)) => {
                let store = self.attached.store(store, reader)?;
                Arc::new(WriteBlocksExec::new(store, input, partitions, is_repeatable))
            }
            (Node::Unfilled(name), Some(input)) => Role::Unfilled { name }.over(input),
            (Node::CollectKeys(keys), Some(input)) => {
                Role::CollectKeys(self.keys(keys)).over(input)
            }
            (Node::Sift(keys), Some(input)) => {
                self.keys(keys).into_iter().fold(input, |input, keys| Role::Sift(keys).over(input))
            }
            (Node::HideConstants, Some(input)) => Role::HideConstants.over(input),
            (Node::CheckFiles, Some(input)) => Role::CheckFiles.over(input),
            (_, None) => return internal_err!("an operator has lost its input"),
        })
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend((function.inner().as_ref() as &dyn Any).is::<Opaque>().then_some(OURS));
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        ours(name, bytes).map(|()| Arc::new(Opaque::function()))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend((function.inner().as_ref() as &dyn Any).is::<Extreme>().then_some(OURS));
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        ours(name, bytes).map(|()| Arc::new(Extreme::named(name).into()))
    }
}

fn ours(name: &str, bytes: &[u8]) -> Result<()> {
    if bytes == [OURS] { Ok(()) } else { plan_err!("this executor has no function {name}") }
}
