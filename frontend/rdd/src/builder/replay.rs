//! Following a recipe, in another context than its driver's.

use std::any::{Any, type_name};
use std::collections::BTreeMap;

use super::product::AnyProduct;
use super::recipe::Step;
use super::registry::failed;
use super::scope::{self, Named, Rebuild, Scope};
use super::{Builders, Recipe};
use crate::lineage::Parent;
use crate::run::JobPlan;
use crate::{Job, RddContext, RddError, Result};

/// What a recipe has made. None of it frees a block, or keeps one.
#[derive(Default)]
pub(crate) struct Rebuilt {
    /// Those that builders returned, or were given.
    pub rdds: BTreeMap<u32, Named>,
    pub shuffles: BTreeMap<u32, Parent>,
    pub job: Option<JobPlan>,
}

impl<C: AsRef<RddContext>> Builders<C> {
    /// Makes a driver's job in `context`, which must share the driver's master.
    pub async fn rebuild<R: 'static>(&self, context: &C, recipe: &Recipe) -> Result<Job<R>> {
        let nodes = context.as_ref().block_manager().master().memory_status().await?;
        if !nodes.contains_key(&recipe.driver) {
            return Err(RddError::NotPortable("this context has not joined its driver".into()));
        }
        let (_, job) = self.replay(context, recipe, false)?;
        let builder = recipe.job.as_ref().map_or("", |step| &step.builder);
        let job = job.and_then(|job| job.downcast().ok()).map(|job| *job);
        job.ok_or_else(|| failed(builder, format!("its result is no {}", type_name::<R>())))
    }

    /// Makes what an executor's tasks need. Their accumulators' updates are sent to the driver.
    pub(crate) fn rebuild_for_tasks(&self, context: &C, recipe: &Recipe) -> Result<Rebuilt> {
        Ok(self.replay(context, recipe, true)?.0)
    }

    fn replay(
        &self,
        context: &C,
        recipe: &Recipe,
        sends_updates: bool,
    ) -> Result<(Rebuilt, Option<Box<dyn Any>>)> {
        let mut rebuild = Box::new(Rebuild {
            context: context.as_ref().clone(),
            sends_updates,
            shelved: recipe.shelved.clone(),
            choices: Default::default(),
            made: Rebuilt::default(),
        });
        for (id, step) in &recipe.rdds {
            let product;
            (product, rebuild) = self.build(context, step, rebuild)?;
            rebuild.made.rdds.extend(product.rdd.map(|rdd| (*id, rdd)));
        }
        let (last, rebuild) = match &recipe.job {
            Some(step) => self.build(context, step, rebuild)?,
            None => (AnyProduct::default(), rebuild),
        };
        for (id, marks) in &recipe.marks {
            rebuild.made.rdds.get(id).map_or(Ok(()), |rdd| rdd.apply(marks))?;
        }
        Ok((Rebuilt { job: last.plan, ..rebuild.made }, last.job))
    }

    fn build(
        &self,
        context: &C,
        step: &Step,
        mut rebuild: Box<Rebuild>,
    ) -> Result<(AnyProduct, Box<Rebuild>)> {
        let entry = self.entry(&step.builder)?;
        rebuild.choices = step.choices.clone();
        match scope::enter(Scope::Rebuilding(rebuild), || (entry.build)(context, &step.source)) {
            (_, _, Some(refusal)) => Err(failed(&step.builder, refusal)),
            (Err(cause), ..) => Err(failed(&step.builder, cause)),
            (Ok(made), Scope::Rebuilding(rebuild), _) if rebuild.choices.ids.is_empty() => {
                Ok((made, rebuild))
            }
            _ => Err(failed(
                &step.builder,
                "it made fewer RDDs than on the driver, so it is not deterministic",
            )),
        }
    }
}
