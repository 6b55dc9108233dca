//! Sorted runs of records on disk, and their stable merge.

use std::sync::Arc;

use charcloth_storage_core::{BlockId, BlockManager, BlockReader, Creation, StorageError};
use futures::executor::block_on;
use itertools::Itertools;
use uuid::Uuid;

use super::Order;
use crate::run::Attempt;
use crate::sink::Flow;
use crate::store::{Chunker, Packer, Records};
use crate::{Storable, StorageLevel};

/// This many runs of one size are merged into one, which bounds the open files and their chunks.
const MERGE_WIDTH: usize = 32;

pub(super) struct Runs<'a, T, O> {
    pub order: &'a O,
    attempt: &'a Attempt<'a>,
    /// Oldest first, each with the number of merges that made it.
    runs: Vec<(u32, Run<T>)>,
}

/// A `temp_shuffle` block, which is discarded already and so goes with its reader.
struct Run<T> {
    block: BlockReader,
    records: std::marker::PhantomData<T>,
}

impl<'a, T: Storable, O: Order<T>> Runs<'a, T, O> {
    pub fn new(attempt: &'a Attempt<'a>, order: &'a O) -> Self {
        Self { order, attempt, runs: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn add(&mut self, sorted: Vec<T>) -> Flow {
        let mut run = self.write(|take| sorted.into_iter().try_for_each(take))?;
        let mut merges = 0;
        while self.runs.iter().rev().take_while(|(made_by, _)| *made_by == merges).count() + 1
            == MERGE_WIDTH
        {
            self.runs.push((merges, run));
            let merged = self.runs.split_off(self.runs.len() - MERGE_WIDTH);
            run = self.write(|take| self.merge_these(&merged, take))?;
            merges += 1;
        }
        self.runs.push((merges, run));
        Ok(())
    }

    /// Takes every record in order. Of equal ones, the earlier run's come first.
    pub fn merge(self, take: impl FnMut(T) -> Flow) -> Flow {
        self.merge_these(&self.runs, take)
    }

    fn merge_these(&self, runs: &[(u32, Run<T>)], mut take: impl FnMut(T) -> Flow) -> Flow {
        let failure = std::cell::Cell::new(None);
        let sources = runs.iter().enumerate().map(|(age, (_, run))| {
            let chunks =
                run.chunks().map_while(|chunk| chunk.map_err(|e| failure.set(Some(e))).ok());
            chunks.flatten().map(move |record| (age, record))
        });
        let is_before = |a: &(usize, T), b: &(usize, T)| {
            self.order.compare(&a.1, &b.1).then(a.0.cmp(&b.0)).is_lt()
        };
        let check = || failure.take().map_or(Ok(()), Err);
        for (_, record) in sources.kmerge_by(is_before) {
            check()?;
            self.attempt.proceed()?;
            take(record)?;
        }
        Ok(check()?)
    }

    fn write(&self, fill: impl FnOnce(&mut dyn FnMut(T) -> Flow) -> Flow) -> Flow<Run<T>> {
        let engine = self.attempt.engine;
        let (blocks, id): (&BlockManager, _) =
            (&engine.blocks, BlockId::TempShuffle(Uuid::new_v4()));
        let level = StorageLevel::DISK_ONLY;
        let created =
            block_on(blocks.create_unreported(id.clone(), level, Packer::<T>::standard()))?;
        let Creation::New(mut writer) = created else {
            return Err(StorageError::Abandoned(id).into());
        };
        let mut chunker = Chunker::new(engine.budget.chunk_bytes);
        fill(&mut |record| {
            if chunker.push(record) {
                writer.push(Arc::new(chunker.take_alone()))?;
            }
            Ok(())
        })?;
        if let Some(last) = chunker.finish() {
            writer.push(Arc::new(last))?;
        }
        let block = writer.finish()?.ok_or_else(|| StorageError::Abandoned(id.clone()))?;
        blocks.discard_block(&id);
        Ok(Run { block, records: std::marker::PhantomData })
    }
}

impl<T: Storable> Run<T> {
    fn chunks(&self) -> impl Iterator<Item = Result<Vec<T>, StorageError>> {
        (0..self.block.len()).map(|index| {
            let chunk = Records::<T>::of(self.block.chunk(index)?);
            let chunk =
                chunk.map_err(|cause| StorageError::Decode(self.block.id().clone(), cause))?;
            Ok(Arc::try_unwrap(chunk)
                .map_or_else(|shared| shared.records.clone(), |own| own.records))
        })
    }
}
