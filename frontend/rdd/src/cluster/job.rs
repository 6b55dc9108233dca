//! Running a job's stages on the executors, again and again while their inputs are being lost.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_journal::Recorder;

use super::{Executors, Target};
use crate::builder::{Call, Origin, outside_builder};
use crate::lineage::Parent;
use crate::run::{Caller, Losses, needed_rdds};
use crate::{RddError, Result};

pub(crate) struct RemoteJob<'a> {
    pub(super) executors: &'a Arc<dyn Executors>,
    last: &'a Parent,
    /// The call that made the job, unless its action is a plain one.
    call: Option<&'a Call>,
    /// False once a partition that was counted on has turned out to be gone.
    pub(super) trusts_caches: bool,
    pub(super) recorder: Recorder,
}

/// The builder's call that made a stage.
pub(super) enum Root<'a> {
    Job(&'a Call),
    /// That which returned this RDD.
    Rdd(&'a Parent),
}

impl<'a> RemoteJob<'a> {
    pub fn new(
        executors: &'a Arc<dyn Executors>,
        last: &'a Parent,
        call: Option<&'a Call>,
    ) -> Self {
        Self { executors, last, call, trusts_caches: true, recorder: Recorder::default() }
    }

    /// Gives the serialized result of each of these partitions, in order.
    pub async fn run(
        self,
        caller: Caller,
        target: Target,
        partitions: Range<usize>,
    ) -> Result<Vec<Bytes>> {
        let last = self.last;
        let run = |recorder| Self { recorder, ..self }.run_despite_losses(target, partitions);
        caller.record(last, true, run).await
    }

    async fn run_despite_losses(
        mut self,
        target: Target,
        partitions: Range<usize>,
    ) -> Result<Vec<Bytes>> {
        let mut results: Vec<_> = partitions.map(|partition| (partition, None)).collect();
        let mut losses = Losses::new(self.last.node().engine());
        while let Err(error) = self.run_stages(&target, &mut results).await {
            // A kill should not cost the work beneath a cache that has survived it.
            self.trusts_caches &= matches!(error, RddError::ShuffleLost { shuffle, .. }
                if self.needed().iter().any(|(rdd, _)| rdd.node().id == shuffle));
            losses.tolerate(error)?;
        }
        Ok(results.into_iter().filter_map(|(_, result)| result).collect())
    }

    async fn run_stages(
        &self,
        target: &Target,
        results: &mut [(usize, Option<Bytes>)],
    ) -> Result<()> {
        let needed = self.needed();
        for (at, (rdd, missing)) in needed.iter().enumerate() {
            if !missing.is_empty() {
                let (root, target) = (self.root(rdd, &needed[at..])?, rdd.node().id);
                let launch = self.prepare(root, rdd, Target::ShuffleMap(target), missing).await?;
                launch.run(rdd.node().engine()).await?.1?;
            }
        }

        let mut missing: Vec<_> = results.iter_mut().filter(|(_, slot)| slot.is_none()).collect();
        let partitions: Vec<_> = missing.iter().map(|(partition, _)| *partition).collect();
        let root = self.call.map_or(Root::Rdd(self.last), Root::Job);
        let launch = self.prepare(root, self.last, target.clone(), &partitions).await?;
        let (mut found, outcome) = launch.run(self.last.node().engine()).await?;
        missing.iter_mut().for_each(|(partition, slot)| *slot = found.remove(partition));
        outcome
    }

    fn needed(&self) -> Vec<(Parent, Vec<usize>)> {
        needed_rdds(self.last, self.trusts_caches, |rdd| rdd.node().executors().is_some())
    }

    /// An RDD is reached only through what its own call returned, so that is among the `later`.
    fn root(&self, rdd: &Parent, later: &'a [(Parent, Vec<usize>)]) -> Result<Root<'a>> {
        let id = rdd.node().id;
        if let Some(call) = self.call.filter(|call| call.made(id)) {
            return Ok(Root::Job(call));
        }
        let has_made_it = |rdd: &&Parent| match &rdd.node().lineage().origin {
            Some(Origin::Call(call, _)) => call.made(id),
            _ => false,
        };
        let returned = later.iter().map(|(rdd, _)| rdd).find(has_made_it);
        returned.map(Root::Rdd).ok_or_else(|| outside_builder(rdd.node()))
    }
}
