//! One partition of a scan, chunk by chunk.

use std::sync::Arc;

use charcloth_storage_columnar::{EncodedBatch, Filter, Predicate, Selection};
use charcloth_storage_core::{BlockReader, BlockSource, RemoteChunks};
use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::RecordOutput;
use futures::StreamExt;

use super::chunks::{Recomputed, columns, read_chunk};
use super::hints::Follower;
use super::metrics::{Metrics, Reads};
use super::output::Output;
use super::request::Request;
use super::splits::Split;
use crate::error::{CacheError, columnar_error, storage_error};

/// A top-k is given this many rows first, so that its bound spares decoding the rest of their chunk.
const FIRST_ROWS: usize = 256;

pub(super) struct Scan {
    /// Dropped before `request`, so that no block is still locked when its snapshot goes.
    input: Option<Input>,
    request: Arc<Request>,
    context: Arc<TaskContext>,
    /// What is left to read, last first.
    splits: Vec<Split>,
    filter: Filter,
    hints: Follower,
    filter_sections: Vec<usize>,
    output: Box<dyn Output>,
    output_sections: Vec<usize>,
    /// What is left of the first chunk that had rows.
    rest: Option<(Arc<EncodedBatch>, Selection)>,
    /// How often it has advanced, by now and by its last batch.
    steps: usize,
    steps_at_batch: usize,
    metrics: Metrics,
}

enum Input {
    Block(BlockReader, Split),
    Peer(Box<RemoteChunks>, Split),
    Source(Box<Recomputed>),
}

impl Scan {
    pub fn new(
        request: Arc<Request>,
        splits: &[Split],
        (predicate, hints): (Predicate, Follower),
        output: Box<dyn Output>,
        context: Arc<TaskContext>,
        metrics: Metrics,
    ) -> Self {
        let filter = Filter::new(predicate);
        Self {
            context,
            splits: splits.iter().rev().filter(|split| !split.chunks.is_empty()).cloned().collect(),
            input: None,
            filter_sections: request.sections(filter.columns()),
            filter,
            hints,
            output_sections: request.sections(output.columns()),
            output,
            rest: None,
            steps: 0,
            steps_at_batch: 0,
            metrics,
            request,
        }
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(leaders) = self.hints.leaders.take() {
            let bound = leaders.bound(&self.request, &self.splits, &mut self.filter).await;
            // It is for the scan to report an error, or to recover from it.
            self.hints.bound = bound.unwrap_or_default();
        }
        while !self.output.is_full() {
            tokio::task::coop::consume_budget().await;
            if let Some(hint) = self.hints.changed(self.request.snapshot.format().schema())? {
                self.filter.set_hint(hint);
                self.filter_sections = self.request.sections(self.filter.columns());
            }
            // A top-k's bound tightens ever more slowly, so it is told of rows ever more seldom.
            let is_awaited = self.hints.awaits_rows() && 2 * self.steps >= 3 * self.steps_at_batch;
            if self.output.is_ready(is_awaited) || !self.advance().await? {
                break;
            }
            self.steps += 1;
        }
        self.steps_at_batch = self.steps;
        let _timer = self.metrics.baseline.elapsed_compute().timer();
        Ok(self.output.take()?.map(|batch| batch.record_output(&self.metrics.baseline)))
    }

    /// Reads one chunk or opens one split. False at the end.
    async fn advance(&mut self) -> Result<bool> {
        if let Some((chunk, mut selection)) = self.rest.take() {
            if chunk.has_sections(&self.filter_sections) {
                self.filter.retain(&chunk, &mut selection).map_err(columnar_error)?;
            }
            return self.emit(&chunk, &selection).map(|()| true);
        }
        self.input = match self.input.take() {
            None => match self.splits.pop() {
                Some(split) => self.open(split).await?,
                None => return Ok(false),
            },
            Some(Input::Block(_, split)) if split.chunks.is_empty() => None,
            Some(Input::Block(reader, mut split)) => match self.read(&reader, split.chunks.start) {
                Ok(()) => {
                    split.chunks.start += 1;
                    Some(Input::Block(reader, split))
                }
                Err(error) if is_storage(&error) => {
                    drop(reader);
                    self.open_elsewhere(split, Some(error)).await?
                }
                Err(error) => return Err(error),
            },
            Some(Input::Peer(mut chunks, mut split)) => match chunks.next().await.map(columns) {
                Some(Ok(chunk)) => {
                    self.take(&chunk, |metrics| &metrics.from_peers)?;
                    split.chunks.start += 1;
                    Some(Input::Peer(chunks, split))
                }
                Some(Err(error)) => self.recompute(&split, Some(error))?,
                None => None,
            },
            Some(Input::Source(mut chunks)) => match chunks.next().await? {
                Some(chunk) => {
                    self.take(&chunk, |metrics| &metrics.recomputed)?;
                    Some(Input::Source(chunks))
                }
                None => None,
            },
        };
        Ok(true)
    }

    async fn open(&mut self, split: Split) -> Result<Option<Input>> {
        if let Some(summary) = &self.request.snapshot.partitions()[split.partition]
            && self.filter.skips(summary).map_err(columnar_error)?
        {
            self.metrics.skipped.add(split.chunks.len());
            return Ok(None);
        }
        match self.request.snapshot.read(split.partition, split.chunks.start).await {
            Ok(Some(reader)) => Ok(Some(Input::Block(reader, split))),
            Ok(None) => self.open_elsewhere(split, None).await,
            Err(error) => self.open_elsewhere(split, Some(error)).await,
        }
    }

    async fn open_elsewhere(
        &mut self,
        split: Split,
        cause: Option<DataFusionError>,
    ) -> Result<Option<Input>> {
        // Hints may yet come to filter on any column of the projection.
        let projected = self.request.projection.iter().copied();
        let sections = self
            .request
            .sections(projected.chain(self.filter.columns()).chain(self.output.columns()));
        let store = &self.request.snapshot.store;
        match store.fetch(split.partition, split.chunks.clone().collect(), Some(sections)).await {
            Ok(Some(chunks)) => Ok(Some(Input::Peer(Box::new(chunks), split))),
            Ok(None) => self.recompute(&split, cause),
            Err(error) => self.recompute(&split, Some(storage_error(error))),
        }
    }

    fn recompute(&self, split: &Split, cause: Option<DataFusionError>) -> Result<Option<Input>> {
        let chunks = Recomputed::new(&self.request, split, Arc::clone(&self.context), cause)?;
        Ok(Some(Input::Source(Box::new(chunks))))
    }

    fn read(&mut self, reader: &BlockReader, index: usize) -> Result<()> {
        let elapsed = self.metrics.baseline.elapsed_compute().clone();
        let _timer = elapsed.timer();
        let mut chunk = read_chunk(reader, index, &self.filter_sections)?;
        if self.filter.skips(chunk.as_ref()).map_err(columnar_error)? {
            self.metrics.skipped.add(1);
            return Ok(());
        }
        let mut selection = self.filter.select(&chunk).map_err(columnar_error)?;
        let mut bytes = chunk.size_of_sections(&self.filter_sections);
        if !selection.is_empty() && !chunk.has_sections(&self.output_sections) {
            chunk = read_chunk(reader, index, &self.output_sections)?;
        }
        bytes += self.output_bytes(&chunk, &selection);
        match reader.source() {
            BlockSource::Memory => self.metrics.from_memory.add(bytes),
            _ => self.metrics.from_disk.add(bytes),
        }
        if self.steps_at_batch > 0 || selection.count() <= FIRST_ROWS || !self.hints.awaits_rows() {
            return self.emit(&chunk, &selection);
        }
        let first = selection.first(FIRST_ROWS).into_owned();
        selection.remove(first.mask());
        self.emit(&chunk, &first)?;
        self.rest = Some((chunk, selection));
        Ok(())
    }

    /// Filters and emits a chunk that has all the sections needed.
    fn take(&mut self, chunk: &EncodedBatch, reads: fn(&Metrics) -> &Reads) -> Result<()> {
        let selection = self.filter.select(chunk).map_err(columnar_error)?;
        let bytes = chunk.size_of_sections(&self.filter_sections);
        reads(&self.metrics).add(bytes + self.output_bytes(chunk, &selection));
        self.emit(chunk, &selection)
    }

    /// The bytes of the columns that only the output needs, if it needs any.
    fn output_bytes(&self, chunk: &EncodedBatch, selection: &Selection) -> usize {
        let others = self.output_sections.iter().filter(|s| !self.filter_sections.contains(s));
        if selection.is_empty() { 0 } else { chunk.size_of_sections(others) }
    }

    fn emit(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        if selection.is_empty() { Ok(()) } else { self.output.push(chunk, selection) }
    }
}

/// Whether it was the block that failed, and not an expression.
fn is_storage(error: &DataFusionError) -> bool {
    matches!(CacheError::of(error), Some(CacheError::Storage(_)))
}
