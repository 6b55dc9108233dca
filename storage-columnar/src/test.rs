use std::sync::Arc;

use arrow::array::{Array, AsArray, StringViewArray};
use arrow::datatypes::DataType;
use num_traits::Bounded;

use crate::kernel::fold::map;
use crate::kernel::mask::{mark, mark_each, set_bits};
use crate::ordinal::{self, Ordinal, with_ordinal};
use crate::selection::empty_mask;
use crate::strings::Joined;
use crate::{Bounds, Mask, Pattern, Ranges, Result, Sieve, strings};

/// Up to this many edges are each compared with every value, faster than searching among them.
const FEW_EDGES: usize = 8;

/// A condition on one value that cannot fail, and that no null passes.
#[derive(Debug, Clone)]
pub enum Test {
    /// The value's [ordinal] is in the set.
    Ordinals(Ranges<i128>),
    /// The value's ordinal passes the sieve.
    Sifted(Arc<Sieve>),
    /// The text or binary value is in the set, ordered by its bytes.
    Strings(Ranges<Vec<u8>>),
    /// The text matches the pattern.
    Like(Box<Pattern>),
    /// The text does not match the pattern.
    NotLike(Box<Pattern>),
}

/// What a search for some texts tells of a test on strings.
#[derive(Default)]
pub(crate) struct Telltale<'a> {
    /// None is empty.
    pub(crate) texts: Vec<&'a [u8]>,
    /// The outcome for every string that lacks any of them.
    pub(crate) others_pass: bool,
    /// Whether there is one, and every string that holds it has the other outcome.
    pub(crate) decides: bool,
}

impl Test {
    /// The test that the other values pass, nulls aside. A sieve has none.
    pub fn negate(self) -> Option<Self> {
        Some(match self {
            Self::Ordinals(set) => Self::Ordinals(set.complement()),
            Self::Sifted(_) => return None,
            Self::Strings(set) => Self::Strings(set.complement()),
            Self::Like(pattern) => Self::NotLike(pattern),
            Self::NotLike(pattern) => Self::Like(pattern),
        })
    }

    /// Marks the values that pass. The bits of nulls mean nothing.
    pub fn evaluate(&self, array: &dyn Array) -> Result<Mask> {
        let data_type = array.data_type();
        let mut mask = empty_mask(array.len());
        let marked = match self {
            Self::Ordinals(set) => {
                with_ordinal!(data_type, T => mark_ordinals(&ordinal::natives::<T>(array), set, &mut mask))
            }
            Self::Sifted(sieve) => with_ordinal!(data_type, T => {
                sieve.lookup().mark(&ordinal::natives::<T>(array), &mut mask, |value| value.ordinal() as u64);
            }),
            Self::Strings(set) if *data_type == DataType::Utf8View => {
                mark_views(array.as_string_view(), set, &mut mask);
                Some(())
            }
            _ => {
                return self.evaluate_strings(
                    &strings::of(array).ok_or_else(|| strings::unsupported(data_type))?,
                );
            }
        };
        marked.map(|()| mask).ok_or_else(|| ordinal::unsupported(data_type))
    }

    fn evaluate_strings(&self, strings: &[&[u8]]) -> Result<Mask> {
        let mut mask = empty_mask(strings.len());
        match self {
            Self::Strings(set) => mark_each(strings, &mut mask, |value| set.contains(value)),
            Self::Like(pattern) => mark_each(strings, &mut mask, |value| pattern.matches(value)),
            Self::NotLike(pattern) => {
                mark_each(strings, &mut mask, |value| !pattern.matches(value))
            }
            Self::Ordinals(_) | Self::Sifted(_) => {
                return Err(ordinal::unsupported(&DataType::Binary));
            }
        }
        Ok(mask)
    }

    /// The bits past the last string mean nothing.
    pub(crate) fn evaluate_joined(&self, strings: &Joined) -> Result<Mask> {
        match self {
            Self::Like(pattern) => Ok(pattern.mark(strings)),
            Self::NotLike(pattern) => Ok(pattern.mark(strings).iter().map(|word| !word).collect()),
            _ => self
                .evaluate_strings(&Vec::from_iter((0..strings.len()).map(|row| strings.get(row)))),
        }
    }

    pub(crate) fn telltale(&self) -> Telltale<'_> {
        match self {
            Self::Like(pattern) | Self::NotLike(pattern) => Telltale {
                texts: pattern.parts(),
                others_pass: matches!(self, Self::NotLike(_)),
                decides: pattern.is_one_needle(),
            },
            Self::Strings(set) => match set.common_prefix() {
                Some((text @ [_, ..], others_pass)) => {
                    Telltale { texts: vec![text], others_pass, decides: false }
                }
                _ => Telltale::default(),
            },
            Self::Ordinals(_) | Self::Sifted(_) => Telltale::default(),
        }
    }

    /// The outcome for every value within `bounds`, if it is the same for all.
    pub(crate) fn outcome_within(&self, bounds: &Bounds) -> Option<bool> {
        fn uniform<K>((inside, edges): (bool, &[K])) -> Option<bool> {
            edges.is_empty().then_some(inside)
        }
        match (self, bounds) {
            (Self::Ordinals(set), Bounds::Ordinals { min, max, .. }) => {
                uniform(set.within(min, max))
            }
            (Self::Sifted(sieve), Bounds::Ordinals { min, max, .. }) => {
                sieve.stops_all(*min, *max).then_some(false)
            }
            (Self::Strings(set), Bounds::Strings { min, max }) => uniform(set.within(min, max)),
            _ => None,
        }
    }
}

fn mark_ordinals<T: Ordinal>(values: &[T], set: &Ranges<i128>, mask: &mut [u64]) {
    let (min, max) = (T::Narrow::min_value(), T::Narrow::max_value());
    let (inside, edges) = set.within(&min.into(), &max.into());
    if edges.len() > FEW_EDGES {
        return mark_each(values, mask, |value| set.contains(&value.ordinal()));
    }
    let narrow = |ordinal| T::from_ordinal(ordinal).narrow();
    let edges: Vec<i128> =
        inside.then_some(min.into()).into_iter().chain(edges.iter().copied()).collect();
    for range in edges.chunks(2) {
        let (first, last) = (narrow(range[0]), range.get(1).map_or(max, |end| narrow(end - 1)));
        mark(values, mask, move |value| (first <= value.narrow()) & (value.narrow() <= last));
    }
}

/// A view begins with its string's first four bytes, which most often settle the matter.
fn mark_views(array: &StringViewArray, set: &Ranges<Vec<u8>>, mask: &mut [u64]) {
    let head = |edge: &Vec<u8>| std::array::from_fn(|place| *edge.get(place).unwrap_or(&0));
    let edges = Vec::from_iter(set.edges().iter().map(head).map(u32::from_be_bytes));
    let heads = map(array.views(), |view| ((view >> 32) as u32).swap_bytes());
    let mut tied = empty_mask(heads.len());
    if edges.len() > FEW_EDGES {
        let passed = |head| edges.partition_point(|&edge| edge < head);
        mark_each(&heads, mask, |head| set.is_inside_after(passed(head)));
        mark_each(&heads, &mut tied, |head| edges.binary_search(&head).is_ok());
    } else {
        for passed in (0..=edges.len()).filter(|&passed| set.is_inside_after(passed)) {
            let first = passed.checked_sub(1).map_or(0, |edge| edges[edge]);
            let last = edges.get(passed).copied().unwrap_or(u32::MAX);
            mark(&heads, mask, move |head| (first <= head) & (head <= last));
        }
        edges.iter().for_each(|&edge| mark(&heads, &mut tied, move |head| head == edge));
    }
    for row in set_bits(&tied).into_iter().map(|row| row as usize) {
        let passes = set.contains(array.value(row).as_bytes());
        mask[row / 64] = mask[row / 64] & !(1 << (row % 64)) | u64::from(passes) << (row % 64);
    }
}
