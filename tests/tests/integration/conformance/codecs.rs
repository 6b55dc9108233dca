use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use charcloth_rdd::RecordCodec;
use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat, EncodedBatch, Selection};
use charcloth_storage_core::{BlockCodec, BoxError, Chunk, serial};
use charcloth_tests::arrays::array;
use charcloth_tests::blocks::{SectionCodec, Sections};
use charcloth_tests::{RngExt, TestRng, block_codec, pick, record_codec};

use super::assert_caught;

#[test]
fn the_columnar_format_conforms() {
    let types = [DataType::Int64, DataType::Utf8, DataType::new_list(DataType::Int32, true)];
    let fields = types.each_ref().map(|of| Field::new(of.to_string(), of.clone(), true));
    let format = Arc::new(ColumnarFormat::new(Arc::new(Schema::new(fields.to_vec()))));
    let new_chunk = |rng: &mut TestRng| {
        let rows = rng.random_range(1..200);
        let columns = types.iter().map(|of| array(rng, of, rows)).collect();
        let mut encoder = BatchEncoder::new(format.clone());
        encoder.push(&RecordBatch::try_new(format.schema().clone(), columns).unwrap()).unwrap();
        encoder.flush().unwrap().into_iter().next().unwrap()
    };
    let columns = |batch: &EncodedBatch| {
        [0, 1, 2].map(|at| batch.column(at).unwrap().decode(&Selection::all(batch.rows())).unwrap())
    };
    block_codec::check(&*format, new_chunk, columns);
}

/// Changes what [`SectionCodec`] is given to decode.
struct Preprocessed(fn(Option<Bytes>) -> Option<Option<Bytes>>);

impl BlockCodec for Preprocessed {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        SectionCodec.encode(chunk)
    }

    fn decode(&self, sections: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        SectionCodec.decode(sections.into_iter().filter_map(self.0).collect())
    }
}

#[test]
fn a_flawed_block_codec_is_caught() {
    let drops_empty_sections = Preprocessed(|bytes| (bytes != Some(Bytes::new())).then_some(bytes));
    let expects_every_section = Preprocessed(|bytes| Some(Some(bytes.expect("a section"))));
    for (codec, rule) in [
        (drops_empty_sections, "a chunk is decoded as it was encoded"),
        (expects_every_section, "sections that were not asked for"),
    ] {
        let new_chunk = |rng: &mut TestRng| Sections::random(rng, 20);
        assert_caught(rule, || block_codec::check(&codec, new_chunk, Clone::clone));
    }
}

/// What RDDs use by default.
struct Postcard;

impl RecordCodec<String> for Postcard {
    fn encode(&self, records: &[String]) -> Result<Vec<u8>, BoxError> {
        serial::to_bytes(records)
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<String>, BoxError> {
        serial::from_bytes(bytes)
    }
}

/// Loses an empty line at the end.
struct Lines;

impl RecordCodec<String> for Lines {
    fn encode(&self, records: &[String]) -> Result<Vec<u8>, BoxError> {
        Ok(records.join("\n").into())
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<String>, BoxError> {
        Ok(str::from_utf8(bytes)?.lines().map(String::from).collect())
    }
}

fn word(rng: &mut TestRng) -> String {
    pick(rng, &["", "tinder", "é", "flint and steel"]).to_owned()
}

#[test]
fn postcard_conforms() {
    record_codec::check(&Postcard, word);
}

#[test]
fn a_record_codec_that_loses_an_empty_last_record_is_caught() {
    assert_caught("records are decoded as they were encoded", || record_codec::check(&Lines, word));
}
