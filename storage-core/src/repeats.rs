//! Large sections that consecutive chunks of a block have in common, which are kept once.

use bytes::Bytes;

/// Smaller sections are not worth comparing, or remembering while a file is read.
const SMALLEST: usize = 16 << 10;

/// Whether a section repeats the one at its place in the chunk before.
pub(crate) fn is_repeat(section: &Bytes, before: &Bytes) -> bool {
    section.len() >= SMALLEST && (is_same(section, before) || section == before)
}

/// Whether both are the same memory.
pub(crate) fn is_same(a: &Bytes, b: &Bytes) -> bool {
    std::ptr::eq::<[u8]>(&**a, &**b)
}

/// The sections to compare the next chunk's with. Those that cannot be repeated are left empty.
pub(crate) fn repeatable(sections: &[Bytes]) -> Vec<Bytes> {
    let keep = |bytes: &Bytes| if bytes.len() >= SMALLEST { bytes.clone() } else { Bytes::new() };
    sections.iter().map(keep).collect()
}
