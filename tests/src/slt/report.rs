//! What a run found.

use std::collections::BTreeMap;
use std::fmt;

/// How a record that plain DataFusion passes fared cached. Later ones are further from the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It gave what the file expects, with plain DataFusion's column types.
    Passes,
    /// It differs in what SQL leaves open: the order of ties, which rows a `LIMIT` keeps of them,
    /// or the rounding of floats.
    LeftOpen,
    /// It shows settings, or expects DataFusion to refuse a setting or a statement that it lacks.
    /// Charcloth has its own defaults, messages and statements, and finds a CSV's delimiter.
    OwnDialect,
    /// The file expects a fault of DataFusion's simplifier, and Charcloth gave what DataFusion
    /// does without it.
    Corrected,
    /// None of the above.
    Differs,
}

/// The counts of a run. They are of `query` records; `statement` records can only add differences.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The files that were run.
    pub files: usize,
    /// All their query records.
    pub queries: usize,
    /// Those that are an `EXPLAIN`, and are not run.
    pub plans: usize,
    /// For those that plain DataFusion passes, the worse of the verdicts in memory and on disk.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// Of these, the ones that read a cache both in memory and on disk.
    pub read_a_cache: usize,
    /// Each record whose text differs in a way that is allowed, with its verdict.
    pub excused: Vec<String>,
    /// Each record that differs, and each table that could be read but not cached.
    pub differences: Vec<String>,
}

impl Report {
    /// How many query records had this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.verdicts.get(&verdict).copied().unwrap_or_default()
    }

    /// How many query records plain DataFusion passes.
    pub fn pass_plain(&self) -> usize {
        self.verdicts.values().sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.excused.iter().chain(&self.differences).try_for_each(|line| writeln!(f, "{line}"))?;
        let counts = [
            (self.files, "files"),
            (self.queries, "query records"),
            (self.plans, "are plans"),
            (self.pass_plain(), "of the others pass in plain DataFusion, of which"),
            (self.read_a_cache, "read a cache"),
            (self.count(Verdict::Passes), "pass cached"),
            (self.count(Verdict::LeftOpen), "differ in what SQL leaves open"),
            (self.count(Verdict::OwnDialect), "show our own settings or statements"),
            (self.count(Verdict::Corrected), "expect a fault of DataFusion's simplifier"),
            (self.count(Verdict::Differs), "differ"),
        ];
        counts.iter().try_for_each(|(count, what)| writeln!(f, "{count:>6} {what}"))
    }
}
