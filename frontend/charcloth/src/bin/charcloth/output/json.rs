//! JSON lines: one object a row.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::Array;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
    make_encoder,
};
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::arrow::util::display::ArrayFormatter;
use datafusion::common::{Column, DFSchema};

use super::{Printer, VALUE_FORMAT};

pub struct JsonLines {
    keys: Vec<String>,
}

impl JsonLines {
    /// A JSON reader keeps one value for each key, so a repeated name takes its qualifier.
    pub fn new(columns: &DFSchema) -> Self {
        let columns = columns.columns();
        let key = |column: &Column| {
            let namesakes = columns.iter().filter(|other| other.name == column.name);
            match namesakes.count() {
                1 => column.name.clone(),
                _ => column.flat_name(),
            }
        };
        Self { keys: columns.iter().map(key).collect() }
    }
}

impl Printer for JsonLines {
    fn batch(&mut self, batch: RecordBatch, text: &mut Vec<u8>) -> Result<(), ArrowError> {
        let batch = RecordBatch::try_from_iter(self.keys.iter().zip(batch.columns().to_vec()))?;
        WriterBuilder::new()
            .with_explicit_nulls(true)
            .with_encoder_factory(Arc::new(AwkwardTypes))
            .build::<_, LineDelimited>(text)
            .write(&batch)
    }
}

/// Covers what Arrow's writer refuses (unions, and maps whose keys are not text) or loses (NaN,
/// infinities, and nulls among a dictionary's values).
#[derive(Debug)]
struct AwkwardTypes;

impl EncoderFactory for AwkwardTypes {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static STOCK: LazyLock<EncoderOptions> =
            LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));

        let display = || ArrayFormatter::try_new(array, &VALUE_FORMAT);
        let encoder: Box<dyn Encoder> = match array.data_type() {
            float if float.is_floating() => Box::new(Float(display()?)),
            DataType::Union(..) => Box::new(Text(display()?)),
            DataType::Map(..) if !array.as_map().key_type().is_string() => {
                Box::new(Text(display()?))
            }
            DataType::Dictionary(..) if array.logical_null_count() > array.null_count() => {
                Box::new(make_encoder(field, array, &STOCK)?)
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.logical_nulls())))
    }
}

struct Float<'a>(ArrayFormatter<'a>);

impl Encoder for Float<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let value = self.0.value(row).to_string();
        match value.ends_with(|last: char| last.is_ascii_digit()) {
            true => out.extend(value.bytes()),
            false => write_string(&value, out),
        }
    }
}

struct Text<'a>(ArrayFormatter<'a>);

impl Encoder for Text<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        write_string(&self.0.value(row).to_string(), out);
    }
}

fn write_string(value: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in value.bytes() {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            ..b' ' => out.extend(format!("\\u{byte:04x}").bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
