//! The one long call between an executor and the driver, which carries all but blocks.
//!
//! Its messages keep their order. So the master has heard an executor's block reports before it
//! hears the reply or question that followed them, at no cost in round trips. And its end is how
//! each side learns that the other has gone.

mod inbox;
mod link;
mod messages;

pub(crate) use inbox::{Answer, Responder};
pub(crate) use link::Link;
pub(crate) use messages::{Join, Order, Question, Removal, Report, Signal, Welcome, Whereabouts};

/// The driver's end.
pub(crate) type ToExecutor = Link<Order, Signal>;
/// An executor's end.
pub(crate) type ToDriver = Link<Question, Report>;
