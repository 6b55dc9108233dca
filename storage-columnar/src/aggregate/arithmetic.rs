use std::rc::Rc;

use arrow::buffer::NullBuffer;

use crate::kernel::fold::{map, zip_map};
use crate::{EncodedBatch, Result, Selection};

/// A sum of products of [ordinals](crate::ordinal), in 64 bits. The caller shows from the columns'
/// bounds that nothing overflows, and scales decimals by multiplying.
#[derive(Debug, Clone, PartialEq)]
pub enum Arithmetic {
    /// A column's ordinal.
    Column(usize),
    /// The same for every row.
    Constant(i64),
    /// The sum of two.
    Add(Box<[Self; 2]>),
    /// The first less the second.
    Subtract(Box<[Self; 2]>),
    /// The product of two.
    Multiply(Box<[Self; 2]>),
}

impl Arithmetic {
    /// The columns that it reads, perhaps more than once.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Column(column) => vec![*column],
            Self::Constant(_) => Vec::new(),
            Self::Add(sides) | Self::Subtract(sides) | Self::Multiply(sides) => {
                sides.iter().flat_map(Self::columns).collect()
            }
        }
    }
}

/// Evaluates expressions on the selected rows of one chunk, each shared part once.
pub(super) struct Evaluator<'a> {
    chunk: &'a EncodedBatch,
    selection: &'a Selection,
    known: Vec<(&'a Arithmetic, Rc<Vec<i64>>)>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(chunk: &'a EncodedBatch, selection: &'a Selection) -> Self {
        Self { chunk, selection, known: Vec::new() }
    }

    pub(super) fn nulls(&self, expression: &Arithmetic) -> Result<Option<NullBuffer>> {
        expression.columns().into_iter().try_fold(None, |nulls: Option<NullBuffer>, column| {
            let more = self.chunk.column(column)?.selected_nulls(self.selection);
            Ok(NullBuffer::union(nulls.as_ref(), more.as_ref()))
        })
    }

    pub(super) fn values(&mut self, expression: &'a Arithmetic) -> Result<Rc<Vec<i64>>> {
        if let Some((_, values)) = self.known.iter().find(|(known, _)| *known == expression) {
            return Ok(Rc::clone(values));
        }
        let values = Rc::new(match expression {
            Arithmetic::Column(column) => self.chunk.column(*column)?.integers(self.selection)?,
            Arithmetic::Constant(constant) => vec![*constant; self.selection.count()],
            Arithmetic::Add(sides) => self.apply(sides, i64::wrapping_add)?,
            Arithmetic::Subtract(sides) => self.apply(sides, i64::wrapping_sub)?,
            Arithmetic::Multiply(sides) => self.apply(sides, i64::wrapping_mul)?,
        });
        self.known.push((expression, Rc::clone(&values)));
        Ok(values)
    }

    fn apply(
        &mut self,
        sides: &'a [Arithmetic; 2],
        op: impl Fn(i64, i64) -> i64,
    ) -> Result<Vec<i64>> {
        Ok(match sides {
            [Arithmetic::Constant(left), right] => {
                let left = *left;
                map(&self.values(right)?, move |right| op(left, right))
            }
            [left, Arithmetic::Constant(right)] => {
                let right = *right;
                map(&self.values(left)?, move |left| op(left, right))
            }
            [left, right] => zip_map(&self.values(left)?, &self.values(right)?, op),
        })
    }
}
