use memchr::memmem::Finder;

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

    /// The longest text that every match holds.
    pub(crate) fn longest_part(&self) -> &[u8] {
        let parts = self.middle.iter().map(Finder::needle).chain([&self.suffix[..]]);
        parts.fold(
            &self.prefix[..],
            |longest, part| if part.len() > longest.len() { part } else { longest },
        )
    }
}
