//! An LZ4 block, after its raw length as a little-endian `u32`.

use lz4_flex::block;

use crate::BoxError;

const SAMPLES: usize = 4;
const MIN_SAMPLE_SIZE: usize = 4 << 10;
/// As far back as LZ4 looks for a match.
const MAX_SAMPLE_SIZE: usize = 64 << 10;
/// One byte of LZ4 stands for at most this many.
const MAX_RATIO: usize = 255;

/// Compresses `raw`, if that saves an eighth of it and it is under 4 GiB.
///
/// A few samples of a long input are tried first, so incompressible input costs almost nothing.
pub fn compress(raw: &[u8]) -> Option<Vec<u8>> {
    if u32::try_from(raw.len()).is_err() || !looks_compressible(raw) {
        return None;
    }
    let packed = block::compress_prepend_size(raw);
    (packed.len() < raw.len() - raw.len() / 8).then_some(packed)
}

/// Reverses [`compress`].
pub fn decompress(packed: &[u8]) -> Result<Vec<u8>, BoxError> {
    let damaged = |cause: &dyn std::fmt::Display| format!("cannot decompress: {cause}");
    let (length, body) = block::uncompressed_size(packed).map_err(|cause| damaged(&cause))?;
    if length <= body.len().saturating_mul(MAX_RATIO) {
        let raw = block::decompress(body, length).map_err(|cause| damaged(&cause))?;
        if raw.len() == length {
            return Ok(raw);
        }
    }
    Err(damaged(&format_args!("the data does not hold the {length} bytes that it claims")).into())
}

fn looks_compressible(raw: &[u8]) -> bool {
    let stride = raw.len() / SAMPLES;
    // Samples of anything shorter would be a large share of the work that they are to save.
    if stride < 16 * MIN_SAMPLE_SIZE {
        return true;
    }
    let size = (stride / 16).min(MAX_SAMPLE_SIZE);
    let samples = raw.chunks_exact(stride).map(|part| &part[(stride - size) / 2..][..size]);
    let packed: usize = samples.map(|sample| block::compress(sample).len()).sum();
    // A sample has less history to match than the whole, so half the saving is enough.
    packed < SAMPLES * (size - size / 16)
}
