//! Telling one binary from another.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::OnceLock;

use blake3::{Hash, Hasher};

use crate::{NetworkError, Result};

/// Linkers put the build id within the first page, where even a core dump keeps it.
const HEAD_SIZE: u64 = 4 << 10;

/// Names the running executable: by its build id, or else by all of its bytes.
pub(crate) fn fingerprint() -> Result<Hash> {
    static KNOWN: OnceLock<Hash> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Ok(*known);
    }
    // Linux's link leads to the file that is running, even after another has taken its name.
    let running = PathBuf::from("/proc/self/exe");
    let path = if running.exists() { running } else { std::env::current_exe().unwrap_or(running) };
    let hash = File::open(&path).and_then(hash).map_err(|cause| NetworkError::File(path, cause))?;
    Ok(*KNOWN.get_or_init(|| hash))
}

fn hash(mut file: File) -> io::Result<Hash> {
    let mut head = Vec::new();
    file.by_ref().take(HEAD_SIZE).read_to_end(&mut head)?;
    Ok(match build_id(&head) {
        Some(id) => blake3::hash(id),
        None => Hasher::new().update(&head).update_reader(file)?.finalize(),
    })
}

/// An ELF note is its name's length, its content's length, its type, its name and its content.
fn build_id(head: &[u8]) -> Option<&[u8]> {
    const GNU_BUILD_ID: u32 = 3;
    let (words, _) = head.strip_prefix(b"\x7fELF")?.as_chunks::<4>();
    let start = words.windows(4).position(|note| {
        [note[0], note[2], note[3]] == [4_u32.to_ne_bytes(), GNU_BUILD_ID.to_ne_bytes(), *b"GNU\0"]
    })?;
    let len = u32::from_ne_bytes(words[start + 1]) as usize;
    words[start + 4..].as_flattened().get(..len).filter(|id| !id.is_empty())
}
