//! Picks a built-in encoding for each chunk of one column.

use arrow::array::{Array, ArrayRef};

use super::{
    ColumnEncoding, DecimalFloat, Dictionary, FrameOfReference, Fsst, Nested, Plain, Words,
};
use crate::{Column, EncodedColumn, Result, ordinal, strings};

/// Numbers packed into more bits than this may do better in a dictionary.
const WIDE_BITS: usize = 16;
/// Text is tried in every encoding once in this many chunks. The others take the winner.
const TRIAL_PERIOD: usize = 32;

pub(crate) type Chosen = (&'static str, Box<dyn EncodedColumn>);

#[derive(Debug, Default)]
pub(crate) struct Chooser {
    fsst: Fsst,
    /// The id of the encoding that won the last trial, and how many more chunks it is offered first.
    winner: (&'static str, usize),
    children: Vec<Chooser>,
}

impl Chooser {
    pub(crate) fn column(&mut self, array: &ArrayRef) -> Result<Column> {
        let chosen = if ordinal::supports(array.data_type()) {
            for_numbers(array)?
        } else if strings::supports(array.data_type()) {
            self.for_text(array)?
        } else {
            Nested::encode_by(array, &mut self.children)?.map(|values| (Nested.id(), values))
        };
        Column::new(array, chosen.map_or_else(|| Plain::keep(array), Ok)?)
    }

    fn for_text(&mut self, array: &ArrayRef) -> Result<Option<Chosen>> {
        if let (winner, left @ 1..) = &mut self.winner {
            *left -= 1;
            let all = [&Dictionary as &dyn ColumnEncoding, &Words, &self.fsst];
            if let Some(chosen) =
                first_to_take(array, all.into_iter().filter(|e| e.id() == *winner))?
            {
                return Ok(Some(chosen));
            }
        }
        let take = |encoding: &dyn ColumnEncoding| first_to_take(array, [encoding]);
        let chosen = match take(&Dictionary)? {
            Some(dictionary) => Some(dictionary),
            None => [take(&Words)?, take(&self.fsst)?]
                .into_iter()
                .flatten()
                .min_by_key(|(_, values)| values.heap_size()),
        };
        self.winner = chosen.as_ref().map_or(("", 0), |(id, _)| (id, TRIAL_PERIOD - 1));
        Ok(chosen)
    }
}

pub(crate) fn first_to_take<'a>(
    array: &ArrayRef,
    encodings: impl IntoIterator<Item = &'a dyn ColumnEncoding>,
) -> Result<Option<Chosen>> {
    for encoding in encodings {
        if let Some(values) = encoding.encode(array)? {
            return Ok(Some((encoding.id(), values)));
        }
    }
    Ok(None)
}

fn for_numbers(array: &ArrayRef) -> Result<Option<Chosen>> {
    let packed = first_to_take(array, [&DecimalFloat as &dyn ColumnEncoding, &FrameOfReference])?;
    let bits =
        packed.as_ref().map_or(usize::MAX, |(_, values)| values.heap_size() * 8 / array.len());
    if bits > WIDE_BITS
        && let Some(dictionary) = first_to_take(array, [&Dictionary as &dyn ColumnEncoding])?
    {
        return Ok(Some(dictionary));
    }
    // A plain array is read for nothing, so packing has to save an eighth.
    Ok(packed.filter(|_| bits <= 7 * array.data_type().primitive_width().unwrap_or(1)))
}
