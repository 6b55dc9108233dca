//! The list of a context's persisted RDDs.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::{Arc, Weak};

use charcloth_journal::Recomputations;
use parking_lot::Mutex;

use super::describe::info;
use super::{AnyRdd, Parent, RddInfo};
use crate::{RddContext, Result};

/// An RDD that is persisted now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PersistedRdd {
    /// The number in its blocks' names.
    pub id: u32,
    /// The name that it was given, or the path that it reads.
    pub name: Option<String>,
    /// The call that made it, such as `map`.
    pub operation: &'static str,
    /// Where that call is.
    pub location: &'static Location<'static>,
    /// How much of it is stored.
    pub info: RddInfo,
    /// How many times a task has read a partition without computing it.
    pub hits: u64,
    /// Why partitions were computed more than once.
    pub recomputations: Recomputations,
}

/// Every RDD that has been persisted and may still live.
#[derive(Default)]
pub(crate) struct Persisted(Mutex<HashMap<u32, Weak<dyn AnyRdd>>>);

impl Persisted {
    pub fn add(&self, rdd: &Parent) {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, rdd| rdd.strong_count() > 0);
            // So that the next sweep is as far off as this one was long.
            let living = all.len();
            all.reserve(living);
        }
        all.insert(rdd.node().id, Arc::downgrade(rdd));
    }
}

impl RddContext {
    /// Describes every persisted RDD, oldest first.
    pub async fn persisted(&self) -> Result<Vec<PersistedRdd>> {
        let mut rdds: Vec<_> =
            self.0.persisted.0.lock().values().filter_map(Weak::upgrade).collect();
        rdds.sort_by_key(|rdd| rdd.node().id);
        let mut described = Vec::new();
        for rdd in rdds {
            let (node, Some(tally)) = (rdd.node(), rdd.tally()) else { continue };
            let info = info(&rdd).await?;
            described.push(PersistedRdd {
                id: node.id,
                name: node.name.read().clone(),
                operation: node.lineage().operation,
                location: node.location,
                info,
                hits: tally.hits(),
                recomputations: tally.history.recomputations(),
            });
        }
        Ok(described)
    }
}
