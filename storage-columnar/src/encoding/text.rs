//! What the encodings that compress strings share: a test reads only the rows that a search of the
//! compressed form leaves in doubt.

use std::fmt::Debug;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::{EncodedColumn, boxed};
use crate::strings::Joined;
use crate::{Result, Selection, Test};

/// Less text does not pay for its table of symbols or words, and more would overflow 32-bit offsets.
pub(super) const TEXT_SIZES: std::ops::Range<usize> = 4096..1 << 30;
/// Searching all the rows beats decoding the selected ones if at least one in this many is.
const SEARCHED_SHARE: usize = 16;

pub(super) trait Compressed: Debug + Send + Sync + Sized + 'static {
    fn heap_size(&self) -> usize;

    fn write(&self, out: &mut Vec<u8>);

    fn decompress(&self, selection: &Selection) -> Result<Joined>;

    /// Drops rows that do not hold `needle`, which is not empty. True if it drops all such.
    fn search(&self, needle: &[u8], selection: &mut Selection) -> Result<bool>;

    fn into_column(self, data_type: &DataType) -> Box<dyn EncodedColumn> {
        boxed(Text { data_type: data_type.clone(), strings: self })
    }
}

pub(super) fn is_worth_a_search(selection: &Selection) -> bool {
    selection.count() * SEARCHED_SHARE >= selection.chunk_len()
}

#[derive(Debug)]
struct Text<C> {
    data_type: DataType,
    strings: C,
}

impl<C: Compressed> EncodedColumn for Text<C> {
    fn heap_size(&self) -> usize {
        self.strings.heap_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.strings.write(out);
        Ok(())
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        self.strings.decompress(selection)?.into_array(&self.data_type, nulls)
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        let telltale = test.telltale();
        let (mut doubtful, mut is_sure) = (selection.clone(), false);
        for text in &telltale.texts {
            if is_worth_a_search(&doubtful) {
                is_sure = self.strings.search(text, &mut doubtful)? && telltale.decides;
            }
        }
        if !is_sure && !doubtful.is_empty() {
            let mut verdicts = test.evaluate_joined(&self.strings.decompress(&doubtful)?)?;
            if telltale.others_pass {
                verdicts.iter_mut().for_each(|word| *word = !*word);
            }
            doubtful.retain_selected(&verdicts);
        }
        // Those that are left do not fare as the others do.
        match telltale.others_pass {
            true => selection.remove(doubtful.mask()),
            false => *selection = doubtful,
        }
        Ok(())
    }
}
