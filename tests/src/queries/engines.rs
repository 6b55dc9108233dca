//! The context under test and the oracle, kept in step.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use charcloth::dataset::CacheError;
use charcloth::{Context, DataFrameCacheExt, StorageLevel};
use datafusion::common::exec_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::{DataFrame, SessionContext};
use futures::FutureExt;

use super::answer::Answer;
use super::query::{Cut, Query};
use super::relation::{FALLIBLE, Relation};
use super::{Counts, blocks, oracle};

pub(super) struct Engines<'a> {
    pub subject: Context,
    oracle: SessionContext,
    /// Cached DataFrames, by the names under which queries read them.
    frames: HashMap<String, Frames>,
    steps: &'a mut Vec<String>,
    pub counts: Counts,
    /// How many statements may yet fail for a block that went bad without the cache's knowledge.
    pub excuses: u64,
}

/// One query, planned in each engine. The oracle's has no limit.
#[derive(Clone)]
struct Frames {
    subject: DataFrame,
    oracle: DataFrame,
    cut: Cut,
}

impl<'a> Engines<'a> {
    pub fn new(subject: Context, steps: &'a mut Vec<String>) -> Self {
        let (frames, counts) = Default::default();
        Self { subject, oracle: oracle(), frames, steps, counts, excuses: 0 }
    }

    pub fn note(&mut self, step: String) {
        self.steps.push(step);
    }

    pub fn sessions(&self) -> [&SessionContext; 2] {
        [&self.subject, &self.oracle]
    }

    /// Runs a statement that must succeed, in the subject alone.
    pub async fn run(&mut self, sql: &str) {
        self.try_run(sql).await.unwrap_or_else(|error| panic!("{error}"));
    }

    pub async fn try_run(&mut self, sql: &str) -> Result<()> {
        self.note(sql.to_owned());
        let subject = self.subject.clone();
        self.retrying(async || subject.sql(sql).await?.collect().await.map(drop)).await
    }

    /// Runs a statement in the oracle, and in the subject too unless the oracle refuses it.
    pub async fn run_in_both(&mut self, sql: &str) -> bool {
        let is_accepted = self.oracle_runs(sql).await;
        if is_accepted {
            self.run(sql).await;
        }
        is_accepted
    }

    pub async fn oracle_runs(&self, sql: &str) -> bool {
        caught(async { self.oracle.sql(sql).await?.collect().await }).await.is_ok()
    }

    /// Starts a query in the subject, and drops it after some polls.
    pub async fn cancel(&mut self, sql: &str, polls: usize) {
        self.note(format!("cancel after {polls} polls: {sql}"));
        let mut query = pin!(async { self.subject.sql(sql).await?.collect().await });
        for _ in 0..polls {
            if futures::poll!(&mut query).is_ready() {
                return;
            }
            tokio::task::yield_now().await;
        }
    }

    /// Compares the answers to a query.
    pub async fn ask(&mut self, query: &Query) {
        if let Some(frames) = self.plan("ask", query).await {
            self.compare(frames, None).await;
        }
    }

    /// The same, with every other block removed between the query's planning and its run.
    pub async fn ask_while_losing(&mut self, query: &Query, parity: u32) {
        if let Some(frames) = self.plan("plan, remove every other block, and run", query).await {
            let before = self.excuses;
            self.excuses += 1;
            self.compare(frames, Some(parity)).await;
            self.excuses = self.excuses.min(before);
        }
    }

    /// Compares the rows of a cached DataFrame, which was planned some steps ago.
    pub async fn collect(&mut self, name: &str) {
        self.note(format!("collect {name}"));
        self.compare(self.frames[name].clone(), None).await;
    }

    /// Caches the query's DataFrame, unless the oracle refuses it.
    pub async fn persist(&mut self, name: &str, query: &Query, level: StorageLevel) -> bool {
        let step = format!("persist as {name} at {level:?}");
        let Some(mut frames) = self.plan(&step, query).await else { return false };
        frames.subject = frames.subject.persist(level).expect("persisting");
        self.frames.insert(name.to_owned(), frames);
        true
    }

    pub fn unpersist(&mut self, name: &str) {
        self.note(format!("unpersist {name}"));
        self.frames[name].subject.unpersist();
    }

    pub fn is_frame(&self, name: &str) -> bool {
        self.frames.contains_key(name)
    }

    /// What the oracle finds in a table, view or cached DataFrame.
    pub async fn observe(&self, name: &str) -> Result<Relation> {
        caught(async {
            let frame = match self.frames.get(name) {
                Some(frames) => frames.oracle.clone(),
                None => self.oracle.table(name).await?,
            };
            let has_fallible = frame.schema().has_column_with_unqualified_name(FALLIBLE);
            let frame = frame.drop_columns(&[FALLIBLE])?;
            let schema = frame.schema().inner().clone();
            Ok(Relation::new(name, &schema, &frame.collect().await?, has_fallible))
        })
        .await
    }

    async fn plan(&mut self, step: &str, query: &Query) -> Option<Frames> {
        let source = &query.select.from.source;
        let held = self.frames.get(source).cloned();
        let is_built = query.is_built || held.is_some();
        self.note(format!(
            "{step}{}: {}",
            if is_built { ", as a DataFrame" } else { "" },
            query.sql()
        ));
        let build =
            async |session: &SessionContext, held: Option<&DataFrame>, query: &Query| match held {
                Some(frame) => query.apply(frame.clone()),
                None if is_built => query.apply(session.table(source).await?),
                None => session.sql(&query.sql()).await,
            };
        let (held, unlimited) = (held.as_ref(), query.unlimited());
        let oracle = caught(build(&self.oracle, held.map(|held| &held.oracle), &unlimited)).await;
        let oracle = self.unless_refused(oracle)?;
        let subject = match is_built {
            true => build(&self.subject, held.map(|held| &held.subject), query).await,
            // Not its session's `sql`, which has no guard on sort keys.
            false => self.subject.sql(&query.sql()).await,
        };
        let subject =
            subject.unwrap_or_else(|error| panic!("only the oracle can plan it: {error}"));
        Some(Frames { subject, oracle, cut: query.cut.clone() })
    }

    async fn compare(&mut self, Frames { subject, oracle, cut }: Frames, lost_parity: Option<u32>) {
        let whole = caught(Answer::of(oracle.clone())).await;
        let Some(whole) = self.unless_refused(whole) else { return };
        let before = self.hits();
        let (manager, lost_parity) =
            (Arc::clone(self.subject.block_manager()), Cell::new(lost_parity));
        let lose_once = async || {
            if let Some(parity) = lost_parity.take() {
                blocks::remove(&manager, parity).await;
            }
        };
        let found =
            self.retrying(async || Answer::interrupted(subject.clone(), lose_once()).await).await;
        if found.is_err() {
            // DataFusion cannot run some queries on several partitions, with or without a cache.
            let (mut state, plan) = oracle.into_parts();
            state.config_mut().options_mut().execution.target_partitions =
                self.subject.copied_config().target_partitions();
            let parallel = caught(Answer::of(DataFrame::new(state, plan))).await;
            if self.unless_refused(parallel).is_none() {
                return;
            }
        }
        let found = found.unwrap_or_else(|error| panic!("only the oracle has an answer: {error}"));
        found.assert_is_cut_of(&whole, &cut);
        self.counts.cases += 1;
        self.counts.with_rows += u64::from(found.len() > 0);
        let is_new = |(id, hits): (&u64, &u64)| hits > before.get(id).unwrap_or(&0);
        self.counts.cached += u64::from(self.hits().iter().any(is_new));
    }

    fn unless_refused<T>(&mut self, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome {
            self.counts.refused += 1;
            self.note(format!("  the oracle refuses: {}", error.strip_backtrace()));
        }
        outcome.ok()
    }

    /// A statement that meets a lost block which cannot be computed alone fails, and the next one
    /// fills the entry again.
    async fn retrying<T>(&mut self, work: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            let outcome = work().await;
            if !outcome.as_ref().is_err_and(is_lost_block) || self.excuses == 0 {
                return outcome;
            }
            self.excuses -= 1;
            self.counts.retried += 1;
        }
    }

    fn hits(&self) -> HashMap<u64, u64> {
        self.subject.cache_manager().entries().iter().map(|entry| (entry.id, entry.hits)).collect()
    }
}

fn is_lost_block(error: &DataFusionError) -> bool {
    match CacheError::of(error) {
        Some(CacheError::Fill { source, .. }) => is_lost_block(source),
        cause => matches!(cause, Some(CacheError::BlockLost { .. })),
    }
}

/// DataFusion panics on some of the rarer types, which is one more way to refuse them.
async fn caught<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| exec_err!("a panic"))
}
