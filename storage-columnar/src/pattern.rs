use std::cmp::Reverse;

use memchr::memmem::Finder;

use crate::Mask;
use crate::selection::empty_mask;
use crate::strings::Joined;

/// A `LIKE` pattern whose only wildcard is `%`.
#[derive(Debug, Clone)]
pub struct Pattern {
    prefix: Vec<u8>,
    middle: Vec<Finder<'static>>,
    suffix: Vec<u8>,
}

impl Pattern {
    /// The strings that begin with `prefix`, then hold each of `middle` in order, and end with
    /// `suffix`, none of which overlap.
    pub fn new(prefix: &str, middle: &[&str], suffix: &str) -> Self {
        let middle = middle.iter().filter(|part| !part.is_empty());
        let middle = middle.map(|part| Finder::new(part).into_owned()).collect();
        Self { prefix: prefix.into(), middle, suffix: suffix.into() }
    }

    pub(crate) fn matches(&self, text: &[u8]) -> bool {
        // Comparing with nothing would still cost a call.
        let rest =
            if self.prefix.is_empty() { Some(text) } else { text.strip_prefix(&self.prefix[..]) };
        let rest = rest.and_then(|rest| {
            if self.suffix.is_empty() { Some(rest) } else { rest.strip_suffix(&self.suffix[..]) }
        });
        let after = |rest, part: &Finder| -> Option<&[u8]> {
            let rest: &[u8] = rest;
            Some(&rest[part.find(rest)? + part.needle().len()..])
        };
        rest.and_then(|rest| self.middle.iter().try_fold(rest, after)).is_some()
    }

    /// The texts that every match holds, the longest first.
    pub(crate) fn parts(&self) -> Vec<&[u8]> {
        let middle = self.middle.iter().map(Finder::needle);
        let mut parts: Vec<_> = middle.chain([&self.prefix[..], &self.suffix]).collect();
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| Reverse(part.len()));
        parts
    }

    /// Whether a match need only hold its one part, anywhere.
    pub(crate) fn is_one_needle(&self) -> bool {
        self.prefix.is_empty() && self.middle.len() == 1 && self.suffix.is_empty()
    }

    /// Marks the matches. One search through all the strings costs far less than one in each.
    pub(crate) fn mark(&self, strings: &Joined) -> Mask {
        let mut mask = empty_mask(strings.len());
        let finder = Finder::new(self.parts().first().copied().unwrap_or_default());
        let mut row = 0;
        while row < strings.len() {
            let from = strings.starts[row] as usize;
            let Some(found) = finder.find(&strings.bytes[from..]) else { break };
            let end = from + found + finder.needle().len();
            row +=
                strings.starts[row + 1..].iter().take_while(|&&next| (next as usize) < end).count();
            mask[row / 64] |= u64::from(self.matches(strings.get(row))) << (row % 64);
            row += 1;
        }
        mask
    }
}
