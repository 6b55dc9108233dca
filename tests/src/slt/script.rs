//! Takes the engines through one file together, a record at a time.

use std::path::Path;

use charcloth::ContextBuilder;

use super::answer::{Answer, Outcome};
use super::engine::{Cached, Plain};
use super::freedom::{breaks_ties_otherwise, unsimplified};
use super::record::{Kind, Record};
use super::report::{Report, Verdict};

const LEVELS: [&str; 2] = ["MEMORY_ONLY", "DISK_ONLY"];

pub(super) struct Script {
    plain: Plain,
    cached: Vec<Cached>,
}

impl Script {
    pub async fn start(data: &Path, builder: impl Fn() -> ContextBuilder) -> Self {
        let mut cached = Vec::new();
        for level in LEVELS {
            cached.push(Cached::new(data, builder(), level).await);
        }
        Self { plain: Plain::new(data), cached }
    }

    pub async fn run(mut self, path: &Path, report: &mut Report) {
        report.files += 1;
        for record in Record::read_all(path) {
            let kind = record.kind(&self.plain.session);
            report.queries += usize::from(record.is_query());
            if kind == Kind::Plan {
                report.plans += usize::from(record.is_query());
                continue;
            }
            let Some(plain) = self.plain.run(&record.sql).await else { continue };
            if record.expects(&plain).await {
                self.compare(&record, kind, &plain, report).await;
            } else if kind != Kind::Read {
                for engine in &self.cached {
                    // Only so that the engines keep the same tables and settings.
                    drop(engine.run(&record.sql).await);
                }
            }
            if kind == Kind::Change {
                self.cache_new_tables(&record, report).await;
            }
        }
    }

    async fn compare(&self, record: &Record, kind: Kind, plain: &Outcome, report: &mut Report) {
        let (mut worst, mut all_hit) = (Verdict::Passes, true);
        for engine in &self.cached {
            let hits = engine.hits();
            let cached = engine.run(&record.sql).await;
            all_hit &= engine.hits() > hits;
            let verdict = self.judge(record, kind, plain, &cached).await;
            if verdict == Verdict::Differs {
                let (at, level, sql) = (&record.location, engine.level, &record.sql);
                let outcomes =
                    format!("plain: {:.600}\ncached: {:.600}", show(plain), show(&cached));
                report.differences.push(format!("{at} differs at {level}\n{sql}\n{outcomes}\n"));
            }
            worst = worst.max(verdict);
        }
        if !matches!(worst, Verdict::Passes | Verdict::Differs) {
            report.excused.push(format!("{worst:?}: {}", record.location));
        }
        if record.is_query() {
            *report.verdicts.entry(worst).or_default() += 1;
            report.read_a_cache += usize::from(all_hit);
        }
    }

    async fn judge(&self, record: &Record, kind: Kind, plain: &Outcome, ours: &Outcome) -> Verdict {
        let (session, sql) = (&self.plain.session, &record.sql);
        match (kind, plain, ours) {
            (Kind::Read, Ok(plain), Ok(ours)) if is_split(plain, ours) => Verdict::OwnDialect,
            (_, Ok(plain), Ok(ours)) if plain.types != ours.types => Verdict::Differs,
            _ if record.expects(ours).await => Verdict::Passes,
            (Kind::Setting, Err(_), _) | (Kind::Setting, _, Ok(_)) => Verdict::OwnDialect,
            (Kind::Change, Err(refusal), Ok(_)) if refusal.contains("is not implemented") => {
                Verdict::OwnDialect
            }
            (Kind::Read, Err(refusal), Ok(_)) if refusal.contains("names are case sensitive") => {
                Verdict::OwnDialect
            }
            (Kind::Read, Ok(plain), Ok(ours)) => {
                if plain.rows.len() == ours.rows.len()
                    && breaks_ties_otherwise(session, sql, ours).await.unwrap_or(false)
                {
                    Verdict::LeftOpen
                } else if unsimplified(session, sql).await.is_ok_and(|answer| answer == *ours) {
                    Verdict::Corrected
                } else {
                    Verdict::Differs
                }
            }
            _ => Verdict::Differs,
        }
    }

    async fn cache_new_tables(&mut self, record: &Record, report: &mut Report) {
        for engine in &mut self.cached {
            for error in engine.cache_new_tables().await {
                report
                    .differences
                    .push(format!("{} at {}: {error}\n", record.location, engine.level));
            }
        }
    }
}

fn show(outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(Clone::clone, |answer| format!("{answer:?}"))
}

/// Whether DataFusion read as one column a CSV whose semicolons Charcloth found.
fn is_split(plain: &Answer, ours: &Answer) -> bool {
    let joined = ours.rows.iter().map(|row| vec![row.join(";")]);
    plain.types.len() == 1 && ours.types.len() > 1 && joined.eq(plain.rows.iter().cloned())
}
