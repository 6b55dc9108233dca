//! Arrow batches as blocks: encodings, statistics, and filters and aggregates that run on the
//! encoded values.
//!
//! A [`BatchEncoder`] cuts batches into [`EncodedBatch`]es, the chunks of a block, and a
//! [`ColumnarFormat`] is their codec. To read one, a [`Filter`] picks a [`Selection`] of its rows,
//! and only those are decoded or given to an [`Aggregator`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
//! use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat, Filter, Predicate, Ranges, Test};
//!
//! let id: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
//! let name: ArrayRef = Arc::new(StringArray::from(vec!["a", "b", "c"]));
//! let batch = RecordBatch::try_from_iter([("id", id), ("name", name)])?;
//! let mut encoder = BatchEncoder::new(Arc::new(ColumnarFormat::new(batch.schema())));
//! let mut chunks = encoder.push(&batch)?;
//! chunks.extend(encoder.flush()?);
//!
//! let id_from_3 = Predicate::Matches(0, Test::Ordinals(Ranges::at_least(3)));
//! let rows = Filter::new(id_from_3).select(&chunks[0])?;
//! assert_eq!(&chunks[0].column(1)?.decode(&rows)?, &batch.column(1).slice(2, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To add an encoding, implement [`ColumnEncoding`].

mod aggregate;
mod batch;
mod codes;
mod column;
mod compact;
mod distinct;
mod encoder;
mod encoding;
mod error;
mod filter;
mod format;
mod function;
mod granules;
mod kernel;
pub mod ordinal;
mod pattern;
mod predicate;
mod ranges;
mod ranks;
mod selection;
mod sieve;
mod statistics;
pub mod strings;
mod summary;
mod test;
mod wire;

pub use aggregate::{
    Aggregator, Arithmetic, Fold, Groups, Key, Measure, SlotKeys, Slots, SpanAggregator, Totals,
};
pub use batch::EncodedBatch;
pub use column::Column;
pub use encoder::{BatchEncoder, can_concat};
pub use encoding::{Coded, ColumnEncoding, EncodedColumn};
pub use error::{ColumnarError, Result};
pub use filter::Filter;
pub use format::ColumnarFormat;
pub use function::{Function, Memo};
pub use pattern::Pattern;
pub use predicate::{Predicate, Verdict};
pub use ranges::{Ranges, Successor};
pub use ranks::Ranks;
pub use selection::{Mask, Selection};
pub use sieve::Sieve;
pub use statistics::{Bounds, Described, Statistics};
pub use summary::{ColumnSummary, Summary};
pub use test::Test;
