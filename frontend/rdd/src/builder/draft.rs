//! Writing a recipe, on the driver.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use super::recipe::{Choices, Marks, Source, Step};
use super::scope::{self, Named, Scope};
use super::stand_in::{Content, StandIn};
use super::{Call, Origin, Recipe};
use crate::accumulator::AnyAccumulator;
use crate::context::Engine;
use crate::lineage::Parent;
use crate::{RddError, Result};

/// A recipe, and the accumulators that tasks which follow it may update.
pub(crate) struct Draft {
    pub recipe: Recipe,
    pub accumulators: BTreeMap<u32, Arc<dyn AnyAccumulator>>,
}

impl Draft {
    /// Describes a job's call, an RDD that a builder returned, or both, and what they are made
    /// from. It goes no further than an RDD for which `is_computed` is false, so that a stage at
    /// the end of a long lineage has a short recipe.
    pub async fn new(
        engine: &Engine,
        job: Option<&Call>,
        rdd: Option<&Parent>,
        is_computed: impl Fn(u32) -> bool,
    ) -> Result<Self> {
        let (rdds, shelved, marks) = Default::default();
        let recipe = Recipe { driver: engine.blocks.id().clone(), rdds, shelved, marks, job: None };
        let mut draft = Self { recipe, accumulators: BTreeMap::new() };
        let mut named = Vec::new();
        draft.recipe.job = job.map(|call| draft.step(call, &mut named)).transpose()?;
        if let Some(rdd) = rdd {
            draft.add(rdd, is_computed(rdd.node().id), &mut named)?;
        }
        while let Some(handle) = named.pop() {
            let rdd = handle.erased();
            let id = rdd.node().id;
            if draft.recipe.marks.contains_key(&id) {
                continue;
            }
            if let Some(Origin::Driver(shelf)) = &rdd.node().lineage().origin {
                let content = match is_computed(id) {
                    true => Content::Stream(handle.shelve(shelf).await?),
                    false => Content::Omitted,
                };
                draft.recipe.shelved.insert(id, StandIn::new(rdd.node(), content));
            }
            draft.add(&rdd, is_computed(id), &mut named)?;
        }
        Ok(draft)
    }

    fn add(&mut self, rdd: &Parent, is_computed: bool, named: &mut Vec<Named>) -> Result<()> {
        let (node, lineage) = (rdd.node(), rdd.node().lineage());
        let mut marks =
            Marks { name: node.name.read().clone(), level: rdd.level(), checkpoint: None };
        let stand_in = |builder: &str, content| Step {
            builder: builder.to_owned(),
            source: Source::StandIn(StandIn::new(node, content)),
            choices: Choices { ids: [node.id].into(), ..Choices::default() },
        };
        let step = match lineage.origin.as_ref().ok_or_else(|| outside_builder(node))? {
            Origin::Call(call, checkpoint) if is_computed || lineage.has_custom_scheme() => {
                marks.checkpoint.clone_from(checkpoint);
                Some(self.step(call, named)?)
            }
            Origin::Call(call, _) => Some(stand_in(call.builder, Content::Omitted)),
            Origin::Checkpoint(builder, files) => {
                Some(stand_in(builder, Content::Checkpoint(files.clone())))
            }
            Origin::Driver(_) => None,
        };
        self.recipe.rdds.extend(step.map(|step| (node.id, step)));
        self.recipe.marks.insert(node.id, marks);
        Ok(())
    }

    /// Adds the RDDs that the call's argument holds to `named`.
    fn step(&mut self, call: &Call, named: &mut Vec<Named>) -> Result<Step> {
        let Call { builder, argument, notes } = call;
        let shipping = Scope::Shipping(Vec::new(), notes.accumulators.clone());
        let (argument, scope, refusal) = scope::enter(shipping, &**argument);
        if let Scope::Shipping(rdds, accumulators) = scope {
            named.extend(rdds);
            self.accumulators.extend(accumulators.into_iter().map(|sum| (sum.id(), sum)));
        }
        let argument = argument.map_err(|cause| {
            let cause = refusal.unwrap_or(cause.to_string());
            RddError::NotPortable(format!("the argument of {builder}: {cause}"))
        })?;
        let listed = notes.files.iter().filter_map(|(id, files)| Some((*id, files.listed()?)));
        let choices = Choices {
            parallelism: notes.parallelism,
            ids: notes.ids.clone().into(),
            accumulators: notes.accumulators.iter().map(|sum| sum.id()).collect(),
            splits: listed.map(|(id, splits)| (id, splits.to_vec())).collect(),
        };
        Ok(Step { builder: (*builder).to_owned(), source: Source::Argument(argument), choices })
    }
}

pub(crate) fn outside_builder(what: impl Display) -> RddError {
    RddError::NotPortable(format!(
        "{what} did not come from a registered builder. Closures cannot travel, so make it in a \
         function that is given to `register`, and call that through `call`"
    ))
}
