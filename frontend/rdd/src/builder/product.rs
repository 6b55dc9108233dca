//! What a builder returns.

use std::any::Any;
use std::sync::Arc;

use super::scope::Named;
use super::stand_in::StandIn;
use super::{Call, Origin};
use crate::lineage::Lineage;
use crate::run::JobPlan;
use crate::{Job, Rdd, RddContext, Storable};

/// What a builder may return: a [`Job`], or an [`Rdd`] whose records can be stored.
pub trait Product: Sized + 'static {
    /// Notes the call that made it.
    #[doc(hidden)]
    fn made_by(self, call: Call) -> Self;

    /// Makes it without its builder, if it is an RDD.
    #[doc(hidden)]
    fn restore(_context: &RddContext, _stand_in: &StandIn) -> Option<Self> {
        None
    }

    #[doc(hidden)]
    fn erase(self) -> AnyProduct;
}

/// A product, whatever its type.
#[derive(Default)]
pub struct AnyProduct {
    pub(super) rdd: Option<Named>,
    pub(super) job: Option<Box<dyn Any>>,
    pub(super) plan: Option<JobPlan>,
}

impl<R: 'static> Product for Job<R> {
    fn made_by(self, call: Call) -> Self {
        if let Some(plan) = &self.plan {
            plan.call.get_or_init(|| call);
        }
        self
    }

    fn erase(self) -> AnyProduct {
        AnyProduct { plan: self.plan.clone(), job: Some(Box::new(self)), rdd: None }
    }
}

impl<T: Storable> Product for Rdd<T> {
    fn made_by(self, call: Call) -> Self {
        // A builder may hand back an RDD of its argument, which has its own origin.
        if call.made(self.id()) {
            let mut lineage = Lineage::clone(&self.node().lineage());
            lineage.origin = Some(Origin::Call(call, None));
            self.node().set_lineage(lineage);
            if self.node().executors().is_some() {
                self.0.pull.get_or_init(|| Self::pull);
            }
        }
        self
    }

    fn restore(context: &RddContext, stand_in: &StandIn) -> Option<Self> {
        Some(stand_in.make(context))
    }

    fn erase(self) -> AnyProduct {
        AnyProduct { rdd: Some(Arc::new(self)), ..AnyProduct::default() }
    }
}
