//! What a run did.

use std::fmt;
use std::ops::AddAssign;

/// What a run of [`check`](super::check) did, so that you can tell that it tested something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The queries whose answers were compared with the oracle's.
    pub cases: u64,
    /// The cases that read a cache.
    pub cached: u64,
    /// The cases whose answer had a row.
    pub with_rows: u64,
    /// The queries that failed in the oracle, and so are no cases.
    pub refused: u64,
    /// The statements that were run again because, as they ran, they lost a block that cannot be
    /// computed alone. Each spoilt file, and each loss in the middle of a query, excuses one.
    pub retried: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.cases += other.cases;
        self.cached += other.cached;
        self.with_rows += other.with_rows;
        self.refused += other.refused;
        self.retried += other.retried;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cases, cached, with_rows, refused, retried } = self;
        write!(
            f,
            "{cases} cases, of which {cached} read a cache and {with_rows} had rows; \
             {refused} queries refused by the oracle; {retried} retried after losing a block"
        )
    }
}
