//! RDDs of the same records: computed, shuffled and received.

use charcloth::rdd::{RddError, Result};
use charcloth::{Context, Rdd};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::{ROWS, Scenario, is_at_limit, y};
use crate::blocks::level;
use crate::pipelines::Pair;

pub(super) struct Rdds {
    computed: Rdd<Pair>,
    sorted: Rdd<Pair>,
    received: Option<Rdd<Pair>>,
}

impl Rdds {
    pub fn new(ctx: &Context) -> Self {
        let computed = ctx.range(0..ROWS, 3).map(|&x| (x, y(x)));
        Self { sorted: sorted(&computed), computed, received: None }
    }
}

fn sorted(rdd: &Rdd<Pair>) -> Rdd<Pair> {
    rdd.repartition(2).sort_by(|pair| pair.0)
}

fn records() -> impl Iterator<Item = Pair> {
    (0..ROWS).map(|x| (x, y(x)))
}

impl Scenario<'_> {
    pub(super) fn use_an_rdd(&mut self, rdds: &mut Rdds, rng: &mut TestRng) {
        match rng.random_range(0..5) {
            0 | 1 => {
                if rng.random_bool(0.5) {
                    persist_anew(&rdds.computed, rng);
                }
                self.collect(&rdds.computed).unwrap();
            }
            2 | 3 => {
                if rng.random_bool(0.3) {
                    rdds.sorted = sorted(&rdds.computed);
                    persist_anew(&rdds.sorted, rng);
                }
                self.use_a_shuffle(&rdds.sorted);
            }
            _ => rdds.received = self.use_a_stream(rdds.received.take()),
        }
    }

    /// A task outlives a few faults, but cannot do without a place for its output.
    fn use_a_shuffle(&mut self, rdd: &Rdd<Pair>) {
        let Err(error) = self.collect(rdd) else { return };
        let is_clear = matches!(cause(&error), RddError::Storage(_) | RddError::ShuffleLost { .. });
        let is_excused = self.saboteur.has_lasting_fault() || is_at_limit(&error);
        self.counts.errors += 1;
        self.saboteur.relent();
        // An error names only the last attempt's cause, and the limit may have ended the others.
        match self.collect(rdd) {
            Ok(()) => assert!(is_clear && is_excused, "{error}"),
            Err(again) => assert!(is_clear && is_at_limit(&again), "{error}, and then {again}"),
        }
    }

    /// The stream, unless it is lost.
    fn use_a_stream(&mut self, received: Option<Rdd<Pair>>) -> Option<Rdd<Pair>> {
        let ctx = self.ctx.clone();
        let receive = async move { ctx.receive(futures::stream::iter(records())).await };
        let rdd = received.map_or_else(|| self.finish(receive), Ok);
        let error = match rdd.and_then(|rdd| self.collect(&rdd).map(|()| rdd)) {
            Ok(rdd) => return Some(rdd),
            Err(error) => error,
        };
        let is_clear = matches!(cause(&error), RddError::Storage(_) | RddError::InputLost(_));
        assert!(is_clear && (!self.saboteur.fired().is_empty() || is_at_limit(&error)), "{error}");
        self.counts.errors += 1;
        None
    }

    fn collect(&mut self, rdd: &Rdd<Pair>) -> Result<()> {
        itertools::assert_equal(self.finish(rdd.collect())?, records());
        self.counts.answers += 1;
        Ok(())
    }
}

fn persist_anew(rdd: &Rdd<Pair>, rng: &mut TestRng) {
    rdd.unpersist();
    drop(rdd.persist(level(rng)).unwrap());
}

fn cause(error: &RddError) -> &RddError {
    match error {
        RddError::Task { cause: inner, .. } => cause(inner),
        error => error,
    }
}
