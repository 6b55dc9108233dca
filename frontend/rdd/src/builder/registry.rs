//! The builders that a program has registered, and calling them.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use charcloth_storage_core::{BoxError, serial};

use super::product::AnyProduct;
use super::recipe::Source;
use super::scope::{self, Scope};
use super::{Call, Notes, Product};
use crate::cluster::RecentLineages;
use crate::{Portable, RddContext, RddError, Result};

/// The functions by which another context makes the same RDDs and jobs, each given a context `C`.
///
/// A builder is a `fn(&C, A) -> Rdd<T>` or `-> Job<R>` that is deterministic and does no I/O. Its
/// argument may hold broadcasts, accumulators, and RDDs that builders returned or that are the
/// [driver's](crate::Rdd::on_driver).
pub struct Builders<C> {
    by_name: Arc<HashMap<&'static str, Vec<Arc<Entry<C>>>>>,
    pub(crate) recent: Arc<RecentLineages>,
}

pub(super) struct Entry<C> {
    function: TypeId,
    pub build: Box<Build<C>>,
}

type Build<C> = dyn Fn(&C, &Source) -> Result<AnyProduct, BoxError> + Send + Sync;

impl<C> Default for Builders<C> {
    fn default() -> Self {
        Self { by_name: Arc::default(), recent: Arc::default() }
    }
}

impl<C> Clone for Builders<C> {
    fn clone(&self) -> Self {
        Self { by_name: self.by_name.clone(), recent: self.recent.clone() }
    }
}

impl<C: AsRef<RddContext>> Builders<C> {
    /// Adds a builder, under the path of its function.
    pub fn register<F, A, P>(&mut self, builder: F)
    where
        F: Fn(&C, A) -> P + Send + Sync + 'static,
        A: Portable,
        P: Product,
    {
        const { assert!(size_of::<F>() == 0, "a builder is a function, and captures nothing") };
        let build = move |context: &C, source: &Source| -> Result<AnyProduct, BoxError> {
            let product = match source {
                Source::Argument(bytes) => builder(context, serial::from_bytes(bytes)?),
                Source::StandIn(rdd) => P::restore(context.as_ref(), rdd).ok_or("it is no RDD")?,
            };
            Ok(product.erase())
        };
        let entries = Arc::make_mut(&mut self.by_name).entry(type_name::<F>()).or_default();
        if entries.iter().all(|entry| entry.function != TypeId::of::<F>()) {
            entries.push(Arc::new(Entry { function: TypeId::of::<F>(), build: Box::new(build) }));
        }
    }

    /// Calls a builder, and notes the call in what it returns, if the builder is registered.
    pub fn call<F, A, P>(&self, context: &C, builder: F, argument: A) -> P
    where
        F: Fn(&C, A) -> P + 'static,
        A: Portable,
        P: Product,
    {
        let name = type_name::<F>();
        let is_registered = self.entry(name).is_ok_and(|entry| entry.function == TypeId::of::<F>());
        // One builder's call of another is repeated with it.
        if !is_registered || !scope::is_outside() {
            return builder(context, argument);
        }
        let kept = argument.clone();
        let notes = Notes { parallelism: context.as_ref().0.parallelism(), ..Notes::default() };
        let (product, scope, _) =
            scope::enter(Scope::Calling(notes), || builder(context, argument));
        let Scope::Calling(notes) = scope else { return product };
        let argument = Arc::new(move || serial::to_bytes(&kept));
        product.made_by(Call { builder: name, argument, notes: Arc::new(notes) })
    }

    pub(super) fn entry(&self, name: &str) -> Result<&Entry<C>> {
        match self.by_name.get(name).map(Vec::as_slice) {
            Some([entry]) => Ok(entry),
            Some(_) => Err(failed(name, "several builders have that name")),
            None => Err(failed(name, "it is not registered")),
        }
    }
}

pub(super) fn failed(builder: &str, cause: impl fmt::Display) -> RddError {
    RddError::NotPortable(format!("builder {builder}: {cause}"))
}

impl<C> fmt::Debug for Builders<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).finish()
    }
}
