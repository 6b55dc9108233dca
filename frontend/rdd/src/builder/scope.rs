//! What the builder that is running on this thread may ask, and is asked.
//!
//! Builders and serde are synchronous and take no extra argument, hence a thread-local.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::handle::Handle;
use super::recipe::Choices;
use super::stand_in::StandIn;
use super::{Notes, Rebuilt};
use crate::accumulator::AnyAccumulator;
use crate::lineage::{Maker, Parent};
use crate::source::{Split, TextFiles};
use crate::{Rdd, RddContext, Storable};

pub(crate) type Named = Arc<dyn Handle>;

#[derive(Default)]
pub(super) enum Scope {
    #[default]
    Outside,
    /// The driver is calling a builder.
    Calling(Notes),
    /// An argument is being serialized, and has named these.
    Shipping(Vec<Named>, Vec<Arc<dyn AnyAccumulator>>),
    Rebuilding(Box<Rebuild>),
}

pub(super) struct Rebuild {
    pub context: RddContext,
    /// Whether accumulators' updates go to the driver in replies, and not through memory.
    pub sends_updates: bool,
    /// The driver's own RDDs that no argument has named yet.
    pub shelved: BTreeMap<u32, StandIn>,
    /// Those of this step that are not used yet.
    pub choices: Choices,
    pub made: Rebuilt,
}

thread_local! {
    static SCOPE: RefCell<Scope> = RefCell::default();
    /// Why the last handle or call was refused. Postcard keeps no message of serde's.
    static REFUSAL: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work` in `scope`, and gives back what the scope has become and any refusal.
pub(super) fn enter<R>(scope: Scope, work: impl FnOnce() -> R) -> (R, Scope, Option<String>) {
    struct Restore(Scope);
    impl Drop for Restore {
        fn drop(&mut self) {
            SCOPE.replace(mem::take(&mut self.0));
        }
    }
    let _restore = Restore(SCOPE.replace(scope));
    REFUSAL.take();
    let result = work();
    (result, SCOPE.take(), REFUSAL.take())
}

pub(super) fn is_outside() -> bool {
    SCOPE.with_borrow(|scope| matches!(scope, Scope::Outside))
}

pub(crate) fn is_rebuilding() -> bool {
    rebuilding(|_| Some(())).is_some()
}

pub(crate) fn refuse(reason: String) -> String {
    REFUSAL.set(Some(reason.clone()));
    reason
}

/// The id for a new RDD, and who is making it.
pub(crate) fn next_id(context: &RddContext) -> (u32, Maker) {
    let fresh = || context.block_manager().new_rdd_id();
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Calling(notes) => {
            let id = fresh();
            notes.ids.push(id);
            (id, Maker::Builder)
        }
        Scope::Rebuilding(rebuild) => {
            let id = rebuild.choices.ids.pop_front().unwrap_or_else(|| {
                refuse("it made more RDDs than on the driver, so it is not deterministic".into());
                u32::MAX
            });
            (id, Maker::Recipe)
        }
        Scope::Outside | Scope::Shipping(..) => (fresh(), Maker::Program),
    })
}

fn rebuilding<R>(ask: impl FnOnce(&mut Rebuild) -> Option<R>) -> Option<R> {
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Rebuilding(rebuild) => ask(rebuild),
        _ => None,
    })
}

/// It is fixed for a call, because executors come and go.
pub(crate) fn parallelism() -> Option<usize> {
    SCOPE.with_borrow(|scope| match scope {
        Scope::Calling(notes) => Some(notes.parallelism),
        Scope::Rebuilding(rebuild) => Some(rebuild.choices.parallelism),
        Scope::Outside | Scope::Shipping(..) => None,
    })
}

/// Notes a new RDD's files on the driver. Elsewhere it gives the splits that the driver listed.
pub(crate) fn note_files(rdd: u32, files: &Arc<TextFiles>) -> Option<Vec<Split>> {
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Calling(notes) => {
            notes.files.push((rdd, files.clone()));
            None
        }
        Scope::Rebuilding(rebuild) => rebuild.choices.splits.remove(&rdd),
        Scope::Outside | Scope::Shipping(..) => None,
    })
}

pub(crate) fn note_shuffle(rdd: Parent) {
    rebuilding(|rebuild| rebuild.made.shuffles.insert(rdd.node().id, rdd));
}

/// Notes an accumulator that a builder has made, or that an argument holds.
pub(crate) fn note_accumulator(accumulator: Arc<dyn AnyAccumulator>) {
    SCOPE.with_borrow_mut(|scope| {
        if let Scope::Calling(Notes { accumulators, .. }) | Scope::Shipping(_, accumulators) = scope
        {
            accumulators.push(accumulator);
        }
    });
}

pub(crate) fn sends_updates() -> bool {
    rebuilding(|rebuild| Some(rebuild.sends_updates)) == Some(true)
}

/// On an executor, the id that the driver gave to the accumulator that a builder is making.
pub(crate) fn drivers_accumulator() -> Option<u32> {
    rebuilding(|rebuild| rebuild.choices.accumulators.pop_front()).filter(|_| sends_updates())
}

const ONLY_ARGUMENTS: &str = "a handle is serialized only as part of a builder's argument";

pub(crate) fn rebuilding_context() -> Result<RddContext, String> {
    rebuilding(|rebuild| Some(rebuild.context.clone())).ok_or_else(|| ONLY_ARGUMENTS.into())
}

pub(super) fn rebuilt<T: Storable>(id: u32) -> Result<Rdd<T>, String> {
    if let Some(stand_in) = rebuilding(|rebuild| {
        rebuild.shelved.remove(&id).inspect(|_| rebuild.choices.ids.push_front(id))
    }) {
        let rdd: Rdd<T> = stand_in.make(&rebuilding_context()?);
        rebuilding(|rebuild| rebuild.made.rdds.insert(id, Arc::new(rdd)));
    }
    let found = rebuilding(|rebuild| rebuild.made.rdds.get(&id).cloned());
    let found = found.and_then(|rdd| (&*rdd as &dyn Any).downcast_ref().cloned());
    found.ok_or_else(|| refuse(format!("RDD {id} is unknown here: {ONLY_ARGUMENTS}")))
}

pub(super) fn ship(rdd: Named) -> Result<(), &'static str> {
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Shipping(named, _) => {
            named.push(rdd);
            Ok(())
        }
        _ => Err(ONLY_ARGUMENTS),
    })
}
