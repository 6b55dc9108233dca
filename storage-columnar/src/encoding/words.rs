//! Text in a small vocabulary, such as messages, names and addresses, as a code for each word.
//!
//! Each row is given a space at its end, and is then cut after every space.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use foldhash::fast::RandomState;
use hashbrown::HashMap;
use memchr::memmem;

use super::text::{Compressed, TEXT_SIZES, is_worth_a_search};
use super::{ColumnEncoding, EncodedColumn};
use crate::codes::Codes;
use crate::distinct::Distinct;
use crate::kernel::fold::reduce;
use crate::kernel::mask::{Lookup, any_in_runs, count_ones, extract, mark, select, set_bits};
use crate::selection::empty_mask;
use crate::strings::Joined;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{Mask, Result, Selection, strings};

const SPACE: u8 = b' ';
/// A word of up to this many bytes is hashed and copied as one integer.
const SHORT: usize = size_of::<u128>();
/// A word must occur this often, on average.
const LEAST_REPEATS: usize = 4;

#[derive(Debug)]
pub(crate) struct Words;

impl ColumnEncoding for Words {
    fn id(&self) -> &'static str {
        "words"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        let sentences = strings::of(array).and_then(|strings| Sentences::new(&strings));
        Ok(sentences.map(|sentences| sentences.into_column(array.data_type())))
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let (vocabulary, lasts) = (get_vec::<u8>(&mut bytes)?, get_vec::<u64>(&mut bytes)?);
        ensure(count_ones(&lasts) == len && lasts.last() > Some(&0), "its words miss a row")?;
        let words = Codes::read(&mut bytes, word_count(&lasts))?;
        let is_whole = words.max() < count_ones(&spaces(&vocabulary)) as u64
            && vocabulary.ends_with(&[0; SHORT]);
        ensure(is_whole, "a word is outside its vocabulary")?;
        Ok(Sentences { vocabulary, words, lasts }.into_column(data_type))
    }
}

#[derive(Debug)]
struct Sentences {
    /// Each distinct word with its space, end to end, and then [`SHORT`] zeros.
    vocabulary: Vec<u8>,
    /// The words of all rows, by their places in the vocabulary.
    words: Codes,
    /// A bit for each of those, set if it ends its row.
    lasts: Mask,
}

fn spaces(text: &[u8]) -> Mask {
    let mut spaces = empty_mask(text.len());
    mark(text, &mut spaces, |byte| byte == SPACE);
    spaces
}

/// Where each run starts and the last ends, given a bit at the last item of each.
fn starts(lasts: &[u64]) -> Vec<u32> {
    let mut starts = set_bits(lasts);
    starts.iter_mut().for_each(|last| *last += 1);
    starts.insert(0, 0);
    starts
}

fn word_count(lasts: &[u64]) -> usize {
    64 * lasts.len() - lasts.last().map_or(0, |word| word.leading_zeros() as usize)
}

/// Writes `words` to `text` without the spaces that end rows, and replaces each with where it ends.
#[inline(never)]
fn spell(vocabulary: &[u8], starts: &[u32], words: &mut [u32], lasts: &[u64], text: &mut [u8]) {
    let mut end = 0;
    for (words, mut lasts) in words.chunks_mut(64).zip(lasts.iter().copied()) {
        for word in words {
            let span = &starts[*word as usize..*word as usize + 2];
            let (start, len) = (span[0] as usize, (span[1] - span[0]) as usize);
            // A copy of fixed size needs no call.
            text[end..end + SHORT].copy_from_slice(&vocabulary[start..start + SHORT]);
            if len > SHORT {
                text[end..end + len].copy_from_slice(&vocabulary[start..start + len]);
            }
            (end, lasts) = (end + len - (lasts & 1) as usize, lasts >> 1);
            *word = end as u32;
        }
    }
}

impl Sentences {
    fn new(strings: &[&[u8]]) -> Option<Self> {
        let size: usize = strings.iter().map(|string| string.len() + 1).sum();
        TEXT_SIZES.contains(&size).then_some(())?;
        let (mut text, mut row_ends) = (Vec::with_capacity(size + SHORT), empty_mask(size));
        for string in strings {
            text.extend_from_slice(string);
            row_ends[text.len() / 64] |= 1 << (text.len() % 64);
            text.push(SPACE);
        }
        let spaces = spaces(&text);
        let starts = starts(&spaces);
        text.extend([0; SHORT]);

        let word = |place: usize| &text[starts[place] as usize..starts[place + 1] as usize];
        let mut long_words = HashMap::with_hasher(RandomState::default());
        let keys = starts.windows(2).enumerate().map(|(place, span)| {
            let (start, len) = (span[0] as usize, (span[1] - span[0]) as usize);
            let key = match text[start..].first_chunk() {
                Some(&bytes) if len <= SHORT => {
                    u128::from_le_bytes(bytes) & u128::MAX >> (8 * (SHORT - len))
                }
                // The last byte of a short word's key is zero or its space.
                _ => !(*long_words.entry(word(place)).or_insert(place) as u128),
            };
            [key as u64, (key >> 64) as u64]
        });
        let distinct = Distinct::number(keys, None, starts.len() / LEAST_REPEATS)?;
        let words = distinct.firsts.iter().map(|&place| word(place as usize));
        Some(Self {
            vocabulary: Vec::from_iter(words.chain([&[0; SHORT][..]])).concat(),
            words: Codes::new(&distinct.codes),
            lasts: extract(&row_ends, &spaces).as_slice().to_vec(),
        })
    }

    /// The rows that have a word which holds `needle`.
    fn rows_with(&self, needle: &[u8], word_starts: &[u32]) -> Mask {
        let mut table = empty_mask(word_starts.len().next_power_of_two());
        for at in memmem::find_iter(&self.vocabulary, needle) {
            let word = word_starts.partition_point(|&start| start as usize <= at) - 1;
            table[word / 64] |= 1 << (word % 64);
        }
        let mut found = Selection::all(word_count(&self.lasts));
        self.words.retain_looked_up(Lookup::new(&table), &mut found);
        any_in_runs(found.mask(), &self.lasts)
    }
}

impl Compressed for Sentences {
    fn heap_size(&self) -> usize {
        self.vocabulary.capacity() + self.words.memory_size() + size_of_val(&self.lasts[..])
    }

    fn write(&self, out: &mut Vec<u8>) {
        put_slice(out, &self.vocabulary);
        put_slice(out, &self.lasts);
        self.words.write(out);
    }

    fn decompress(&self, selection: &Selection) -> Result<Joined> {
        let wanted = match selection.is_all() {
            true => Selection::all(word_count(&self.lasts)),
            false => selection.of_items(&starts(&self.lasts)),
        };
        let (starts, lasts) =
            (starts(&spaces(&self.vocabulary)), extract(&self.lasts, wanted.mask()));
        let mut words = self.words.gather(&wanted, |word| word as u32);
        let lengths = Vec::from_iter(starts.windows(2).map(|span| span[1] - span[0]));
        let size = reduce(&words, 0, |size, word| size + lengths[word as usize] as usize);
        ensure(size <= TEXT_SIZES.end, "its text is too large")?;
        let mut bytes = vec![0; size + SHORT];
        spell(&self.vocabulary, &starts, &mut words, &lasts, &mut bytes);
        bytes.truncate(size - selection.count());
        Ok(Joined { starts: [&[0][..], &select(&words, &lasts)].concat(), bytes })
    }

    fn search(&self, needle: &[u8], selection: &mut Selection) -> Result<bool> {
        let word_starts = starts(&spaces(&self.vocabulary));
        for piece in needle.split(|&byte| byte == SPACE).filter(|piece| !piece.is_empty()) {
            if is_worth_a_search(selection) {
                selection.retain(&self.rows_with(piece, &word_starts));
            }
        }
        Ok(!needle.contains(&SPACE))
    }
}
