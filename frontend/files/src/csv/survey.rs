//! A pass over a file, to see what its columns hold and whether it can be read in parts.

use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use futures::future::try_join_all;

use super::bytes::{File, blocking};
use super::rows::Rows;
use super::values::{Kinds, Spelling, is_code};
use crate::FileError;

const STEP_ROWS: usize = 16 << 10;
/// After so many words, a column that has fewer other values is looked at no more.
const PATIENCE: usize = 20;

/// What some rows held.
#[derive(Default)]
pub(super) struct Survey {
    pub columns: Vec<Column>,
    pub has_empty_rows: bool,
    pub has_totals: bool,
    has_quoted_breaks: bool,
}

#[derive(Clone)]
pub(super) struct Column {
    /// The types that all of its values can have.
    pub kinds: Kinds,
    /// How many values were of some type, and how many were only text.
    pub typed: usize,
    pub words: usize,
    pub first_word: Option<String>,
    /// A marker such as `NA` that it holds.
    pub missing: Option<&'static str>,
}

/// A file's survey, with its opened rows for their layout.
pub(super) struct Surveyed {
    pub survey: Survey,
    pub rows: Rows,
    pub allows_parts: bool,
}

impl Survey {
    /// Looks at the values of the first `limit` rows, or at the end of every row if that is `None`.
    pub async fn of(file: File, limit: Option<usize>, config: &ConfigOptions) -> Result<Surveyed> {
        let rows = Rows::open(file.clone(), None, None).await?;
        let (size, is_whole) = (file.meta.size, limit.is_none_or(|rows| rows == usize::MAX));
        let may_split = is_whole && file.dialect.allows_parts() && !rows.is_transcoded;
        let parts = config.execution.target_partitions as u64;
        let is_large = parts > 1 && size >= config.optimizer.repartition_file_min_size as u64;
        if may_split && is_large {
            // If each part ends outside quotes, the next began at a row. If not, a part fails.
            let read = async |part: u64| {
                let range = size * part / parts..size * (part + 1) / parts;
                let rows = Rows::open(file.clone(), Some(range), None).await?;
                Self::read(rows, limit).await.map(|(survey, _)| survey)
            };
            if let Ok(surveys) = try_join_all((0..parts).map(read)).await {
                let survey = surveys.into_iter().fold(Self::default(), Self::merge);
                return Ok(Surveyed { allows_parts: !survey.has_quoted_breaks, survey, rows });
            }
        }
        let (survey, rows) = Self::read(rows, limit).await?;
        let allows_parts = may_split && !is_large && !survey.has_quoted_breaks;
        Ok(Surveyed { survey, rows, allows_parts })
    }

    async fn read(mut rows: Rows, limit: Option<usize>) -> Result<(Self, Rows)> {
        let columns = vec![Column::default(); limit.map_or(0, |_| rows.columns)];
        let (mut survey, mut left) =
            (Self { columns, ..Self::default() }, limit.unwrap_or(usize::MAX));
        while left > 0 {
            (survey, rows, left) = blocking(move || {
                let step = left.min(STEP_ROWS);
                let left = if survey.add(&mut rows, step)? { left - step } else { 0 };
                Ok::<_, FileError>((survey, rows, left))
            })
            .await?;
        }
        survey.has_quoted_breaks = !rows.are_lines();
        Ok((survey, rows))
    }

    /// Takes in so many rows, and tells whether there were as many.
    fn add(&mut self, rows: &mut Rows, count: usize) -> Result<bool, FileError> {
        let (spelling, mut plain) = (Spelling::of(&rows.file.dialect), String::new());
        for _ in 0..count {
            if !rows.advance()? {
                return Ok(false);
            }
            self.has_empty_rows |= rows.row.len() > 1 && rows.is_empty();
            let is_label = |label: &str| label.eq_ignore_ascii_case(&rows.row[0]);
            self.has_totals |= ["total", "totals", "grand total"].into_iter().any(is_label);
            for (column, text) in self.columns.iter_mut().zip(&rows.row) {
                column.add(text.trim_ascii(), &spelling, &mut plain);
            }
        }
        Ok(true)
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.columns.resize(self.columns.len().max(other.columns.len()), Column::default());
        for (ours, theirs) in self.columns.iter_mut().zip(other.columns) {
            ours.kinds = ours.kinds & theirs.kinds;
            ours.typed += theirs.typed;
            ours.words += theirs.words;
            ours.first_word = ours.first_word.take().or(theirs.first_word);
            ours.missing = ours.missing.or(theirs.missing);
        }
        self.has_empty_rows |= other.has_empty_rows;
        self.has_totals |= other.has_totals;
        self.has_quoted_breaks |= other.has_quoted_breaks;
        self
    }
}

impl Column {
    fn add(&mut self, text: &str, spelling: &Spelling, plain: &mut String) {
        if spelling.is_null(text) {
            return;
        }
        if let Some(marker) = spelling.missing(text) {
            self.missing = Some(marker);
            return;
        }
        if self.words > self.typed + PATIENCE {
            self.words += 1;
            return;
        }
        let iso = spelling.iso_time(text);
        let kinds = Kinds::of(iso.as_deref().unwrap_or(text), self.kinds, plain);
        self.kinds = self.kinds & kinds;
        if kinds == Kinds::TEXT {
            self.words += 1;
            if self.first_word.is_none() && !is_digits_code(text) {
                self.first_word = Some(text.chars().take(40).collect());
            }
        } else {
            self.typed += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.typed + self.words == 0 && self.missing.is_none()
    }
}

fn is_digits_code(text: &str) -> bool {
    is_code(text) && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Default for Column {
    fn default() -> Self {
        Self { kinds: Kinds::ANY, typed: 0, words: 0, first_word: None, missing: None }
    }
}
