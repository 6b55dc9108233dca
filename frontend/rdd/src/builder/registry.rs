//! The builders that a program has registered, and calling them.

use std::any::{Any, TypeId, type_name};
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use charcloth_storage_core::{BoxError, serial};

use super::recipe::{Marks, Source, Step};
use super::scope::{self, Rebuild, Scope};
use super::{Call, Product, Recipe};
use crate::{Job, Portable, RddContext, RddError, Result};

/// The functions by which a job can be made again from a [`Recipe`], each given a context `C`.
///
/// A builder is a `fn(&C, A) -> Rdd<T>` or `-> Job<R>` that is deterministic and does no I/O. Its
/// argument may hold RDDs that builders returned, broadcasts and accumulators.
pub struct Builders<C> {
    by_name: HashMap<&'static str, Vec<Entry<C>>>,
}

struct Entry<C> {
    function: TypeId,
    build: Box<Build<C>>,
    apply: fn(&dyn Any, &Marks) -> Result<()>,
}

type Build<C> = dyn Fn(&C, &Step) -> Result<Box<dyn Any>, BoxError> + Send + Sync;

impl<C> Default for Builders<C> {
    fn default() -> Self {
        Self { by_name: HashMap::new() }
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
        let build = move |context: &C, step: &Step| -> Result<Box<dyn Any>, BoxError> {
            Ok(Box::new(match &step.source {
                Source::Argument(bytes) => builder(context, serial::from_bytes(bytes)?),
                _ => P::restore(context.as_ref(), step).ok_or("a job has no checkpoint")?,
            }))
        };
        let apply = |made: &dyn Any, marks: &Marks| {
            made.downcast_ref().map_or(Ok(()), |made| P::apply(made, marks))
        };
        let entries = self.by_name.entry(type_name::<F>()).or_default();
        if entries.iter().all(|entry| entry.function != TypeId::of::<F>()) {
            entries.push(Entry { function: TypeId::of::<F>(), build: Box::new(build), apply });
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
        let (product, scope, _) =
            scope::enter(Scope::Calling(Vec::new()), || builder(context, argument));
        let Scope::Calling(ids) = scope else { return product };
        let argument = Arc::new(move || serial::to_bytes(&kept));
        product.made_by(Call { builder: name, argument, ids: ids.into() })
    }

    /// Makes a driver's job in `context`, which must share the driver's master.
    pub async fn rebuild<R: 'static>(&self, context: &C, recipe: &Recipe) -> Result<Job<R>> {
        let nodes = context.as_ref().block_manager().master().memory_status().await?;
        if !nodes.contains_key(&recipe.driver) {
            return Err(RddError::NotPortable("this context has not joined its driver".into()));
        }
        self.replay(context, recipe)
    }

    fn replay<R: 'static>(&self, context: &C, recipe: &Recipe) -> Result<Job<R>> {
        let mut rebuild = Box::new(Rebuild {
            context: context.as_ref().clone(),
            parallelism: recipe.parallelism,
            splits: recipe.splits.clone(),
            ids: Default::default(),
            rdds: BTreeMap::new(),
        });
        for (id, (step, _)) in &recipe.rdds {
            let rdd;
            (rdd, rebuild) = self.build(context, step, rebuild)?;
            rebuild.rdds.insert(*id, rdd);
        }
        let (job, rebuild) = self.build(context, &recipe.job, rebuild)?;
        for (rdd, (step, marks)) in rebuild.rdds.values().zip(recipe.rdds.values()) {
            (self.entry(&step.builder)?.apply)(&**rdd, marks)?;
        }
        let other_type =
            |_| failed(&recipe.job.builder, format!("its result is no {}", type_name::<R>()));
        job.downcast().map(|job| *job).map_err(other_type)
    }

    fn build(
        &self,
        context: &C,
        step: &Step,
        mut rebuild: Box<Rebuild>,
    ) -> Result<(Box<dyn Any>, Box<Rebuild>)> {
        let entry = self.entry(&step.builder)?;
        rebuild.ids = step.ids.clone().into();
        match scope::enter(Scope::Rebuilding(rebuild), || (entry.build)(context, step)) {
            (_, _, Some(refusal)) => Err(failed(&step.builder, refusal)),
            (Err(cause), ..) => Err(failed(&step.builder, cause)),
            (Ok(made), Scope::Rebuilding(rebuild), _) if rebuild.ids.is_empty() => {
                Ok((made, rebuild))
            }
            _ => Err(failed(
                &step.builder,
                "it made fewer RDDs than on the driver, so it is not deterministic",
            )),
        }
    }

    fn entry(&self, name: &str) -> Result<&Entry<C>> {
        match self.by_name.get(name).map(Vec::as_slice) {
            Some([entry]) => Ok(entry),
            Some(_) => Err(failed(name, "several builders have that name")),
            None => Err(failed(name, "it is not registered")),
        }
    }
}

fn failed(builder: &str, cause: impl fmt::Display) -> RddError {
    RddError::NotPortable(format!("builder {builder}: {cause}"))
}

impl<C> fmt::Debug for Builders<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).finish()
    }
}
