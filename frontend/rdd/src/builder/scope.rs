//! What the builder that is running on this thread may ask, and is asked.
//!
//! Builders and serde are synchronous and take no extra argument, hence a thread-local.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::RddContext;
use crate::lineage::Parent;
use crate::source::Split;

#[derive(Default)]
pub(super) enum Scope {
    #[default]
    Outside,
    /// The driver is calling a builder, which has been given these ids.
    Calling(Vec<u32>),
    /// An argument is being serialized, and has named these RDDs.
    Shipping(Vec<Parent>),
    Rebuilding(Box<Rebuild>),
}

pub(super) struct Rebuild {
    pub context: RddContext,
    pub parallelism: usize,
    pub splits: BTreeMap<u32, Vec<Split>>,
    /// Those that the driver gave out in this call, and that are not used yet.
    pub ids: VecDeque<u32>,
    /// The `Rdd`s of earlier steps.
    pub rdds: BTreeMap<u32, Box<dyn Any>>,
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

pub(crate) fn refuse(reason: String) -> String {
    REFUSAL.set(Some(reason.clone()));
    reason
}

/// The id for a new RDD, and whether this context is its driver.
pub(crate) fn next_id(context: &RddContext) -> (u32, bool) {
    let fresh = || context.block_manager().new_rdd_id();
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Calling(ids) => {
            ids.push(fresh());
            (ids[ids.len() - 1], true)
        }
        Scope::Rebuilding(rebuild) => {
            rebuild.ids.pop_front().map(|id| (id, false)).unwrap_or_else(|| {
                refuse("it made more RDDs than on the driver, so it is not deterministic".into());
                (fresh(), true)
            })
        }
        Scope::Outside | Scope::Shipping(_) => (fresh(), true),
    })
}

fn rebuilding<R>(ask: impl FnOnce(&Rebuild) -> Option<R>) -> Option<R> {
    SCOPE.with_borrow(|scope| match scope {
        Scope::Rebuilding(rebuild) => ask(rebuild),
        _ => None,
    })
}

pub(crate) fn drivers_parallelism() -> Option<usize> {
    rebuilding(|rebuild| Some(rebuild.parallelism))
}

pub(crate) fn drivers_splits(rdd: u32) -> Option<Vec<Split>> {
    rebuilding(|rebuild| rebuild.splits.get(&rdd).cloned())
}

const ONLY_ARGUMENTS: &str = "a handle is serialized only as part of a builder's argument";

pub(crate) fn rebuilding_context() -> Result<RddContext, String> {
    rebuilding(|rebuild| Some(rebuild.context.clone())).ok_or_else(|| ONLY_ARGUMENTS.into())
}

pub(super) fn rebuilt<R: Clone + 'static>(id: u32) -> Result<R, String> {
    let found = rebuilding(|rebuild| rebuild.rdds.get(&id)?.downcast_ref().cloned());
    found.ok_or_else(|| refuse(format!("RDD {id} is unknown here: {ONLY_ARGUMENTS}")))
}

pub(super) fn ship(rdd: Parent) -> Result<(), &'static str> {
    SCOPE.with_borrow_mut(|scope| match scope {
        Scope::Shipping(named) => {
            named.push(rdd);
            Ok(())
        }
        _ => Err(ONLY_ARGUMENTS),
    })
}
