//! Makes text ready for the parser: it drops skipped lines, comments and padding, ends every line
//! alike, and refuses broken quoting, from which the parser would make some value without a word.

use std::io::{self, Read};

use csv::{Reader, ReaderBuilder, Terminator};

use super::Dialect;
use crate::CsvFault;

/// How one file's text is punctuated.
#[derive(Clone, Copy)]
pub(super) struct Punctuation {
    pub delimiter: u8,
    pub skip_rows: usize,
    pub trim: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    LineStart,
    FieldStart,
    Unquoted,
    Quoted,
    Escaped,
    /// After a quote that ends a value, unless another follows.
    Closed,
    /// In the spaces after that.
    Padding,
    Dropped,
}

pub(super) struct Tidy<R> {
    text: R,
    marks: Punctuation,
    quote: Option<u8>,
    escape: Option<u8>,
    comment: Option<u8>,
    terminator: Option<u8>,
    place: Place,
    follows_return: bool,
    /// It waits until the rows before it have been parsed, so that its line is known.
    fault: Option<CsvFault>,
    pub has_quoted_breaks: bool,
}

/// It tidies `step` bytes at a time, however few rows are asked for.
pub(super) fn parser<R: Read>(
    text: R,
    step: usize,
    marks: Punctuation,
    dialect: &Dialect,
) -> Reader<Tidy<R>> {
    let &Dialect { quote, escape, comment, terminator, .. } = dialect;
    let tidy = Tidy {
        text,
        marks,
        quote,
        escape,
        comment,
        terminator,
        place: Place::LineStart,
        follows_return: false,
        fault: None,
        has_quoted_breaks: false,
    };
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(step)
        .delimiter(marks.delimiter)
        .quoting(quote.is_some())
        .quote(quote.unwrap_or(b'"'))
        .escape(escape)
        .terminator(Terminator::Any(tidy.line_end()))
        .from_reader(tidy)
}

impl<R> Tidy<R> {
    fn line_end(&self) -> u8 {
        self.terminator.unwrap_or(b'\n')
    }

    /// Tidies bytes in place, up to any fault, and gives their new length.
    fn tidy(&mut self, bytes: &mut [u8]) -> usize {
        if self.is_plain(bytes) {
            self.place = match bytes[bytes.len() - 1] {
                last if last == self.line_end() => Place::LineStart,
                last if last == self.marks.delimiter => Place::FieldStart,
                _ => Place::Unquoted,
            };
            return bytes.len();
        }
        let mut kept = 0;
        for index in 0..bytes.len() {
            match self.step(bytes[index]) {
                Ok(Some(byte)) => (bytes[kept], kept) = (byte, kept + 1),
                Ok(None) => {}
                Err(fault) => {
                    self.fault = Some(fault);
                    break;
                }
            }
        }
        kept
    }

    fn is_plain(&self, bytes: &[u8]) -> bool {
        matches!(self.place, Place::LineStart | Place::FieldStart | Place::Unquoted)
            && !(self.follows_return || self.marks.trim || self.marks.skip_rows > 0)
            && self.comment.is_none()
            && memchr::memchr2(self.quote.unwrap_or(b'\r'), b'\r', bytes).is_none()
    }

    /// What takes the place of the next byte.
    fn step(&mut self, byte: u8) -> Result<Option<u8>, CsvFault> {
        use Place::*;
        let is_quote = Some(byte) == self.quote;
        let is_break = self.terminator.map_or(matches!(byte, b'\n' | b'\r'), |end| byte == end);
        if std::mem::take(&mut self.follows_return) && byte == b'\n' {
            return Ok(None);
        }
        let (place, kept) = match self.place {
            Quoted if is_quote => (Closed, Some(byte)),
            Quoted if Some(byte) == self.escape => (Escaped, Some(byte)),
            Quoted | Escaped => {
                self.has_quoted_breaks |= is_break;
                (Quoted, Some(byte))
            }
            _ if is_break => {
                self.follows_return = byte == b'\r';
                self.marks.skip_rows = self.marks.skip_rows.saturating_sub(1);
                (LineStart, Some(self.line_end()))
            }
            Dropped => (Dropped, None),
            LineStart if self.marks.skip_rows > 0 || Some(byte) == self.comment => (Dropped, None),
            _ if byte == self.marks.delimiter => (FieldStart, Some(byte)),
            LineStart | FieldStart | Closed if is_quote => (Quoted, Some(byte)),
            LineStart | FieldStart if self.marks.trim && byte == b' ' => (FieldStart, None),
            Closed | Padding if byte == b' ' => (Padding, None),
            Closed | Padding => return Err(CsvFault::AfterQuote),
            LineStart | FieldStart | Unquoted => (Unquoted, Some(byte)),
        };
        self.place = place;
        Ok(kept)
    }
}

impl<R: Read> Read for Tidy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(fault) = self.fault.take() {
                return Err(io::Error::other(fault));
            }
            let count = self.text.read(buffer)?;
            let kept = match (count, self.place) {
                (0, Place::LineStart) => return Ok(0),
                (0, Place::Quoted | Place::Escaped) => {
                    return Err(io::Error::other(CsvFault::OpenQuote));
                }
                (0, _) => {
                    buffer[0] = self.line_end();
                    self.tidy(&mut buffer[..1])
                }
                _ => self.tidy(&mut buffer[..count]),
            };
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}
