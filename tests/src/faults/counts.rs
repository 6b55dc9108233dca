//! What a run did.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::Fault;

/// What a run of [`check`](super::check) did, so that you can tell that it tested something.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Counts {
    /// The faults that struck a call. One that lasts, such as a full disk, counts once.
    pub faults: BTreeMap<Fault, u64>,
    /// The answers that were checked.
    pub answers: u64,
    /// The errors that named their cause, of rows that could not be computed again or stored.
    pub errors: u64,
}

impl Counts {
    pub(super) fn add_faults(&mut self, fired: Vec<Fault>) {
        fired.into_iter().for_each(|fault| *self.faults.entry(fault).or_default() += 1);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { faults, answers, errors } = self;
        let total: u64 = faults.values().sum();
        let kinds = faults.iter().map(|(fault, count)| format!("{count} {fault:?}")).join(", ");
        write!(f, "{total} faults, {answers} right answers, {errors} clear errors ({kinds})")
    }
}
