//! Reading a file from a task's thread.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use object_store::GetOptions;

use super::{Files, Place};

const LARGEST_REQUEST: u64 = 4 << 20;
const SMALLEST_REQUEST: u64 = 64 << 10;

/// Reads on from an offset, a request at a time. Its errors hold the store's.
pub(crate) struct Download<'a> {
    files: &'a Files,
    file: &'a Place,
    /// The version that must be read.
    e_tag: Option<String>,
    /// What has not been fetched of the range that the reader expects to need.
    expected: Range<u64>,
    size: u64,
    fetched: Bytes,
}

impl<'a> Download<'a> {
    pub fn new(
        files: &'a Files,
        file: &'a Place,
        e_tag: Option<String>,
        expected: Range<u64>,
        size: u64,
    ) -> Self {
        Self { files, file, e_tag, expected, size, fetched: Bytes::new() }
    }
}

impl BufRead for Download<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let Range { start, end } = self.expected;
        if self.fetched.is_empty() && start < self.size {
            let length = (end.saturating_sub(start) + SMALLEST_REQUEST).min(LARGEST_REQUEST);
            let range = start..self.size.min(start + length);
            let options =
                GetOptions::new().with_if_match(self.e_tag.clone()).with_range(Some(range));
            let Place { store, path, .. } = self.file;
            let fetch = async { store.get_opts(path, options).await?.bytes().await };
            self.fetched = self.files.runtime().block_on(fetch).map_err(io::Error::other)?;
            self.expected.start += self.fetched.len() as u64;
        }
        Ok(&self.fetched)
    }

    fn consume(&mut self, amount: usize) {
        self.fetched.advance(amount);
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
