use crate::kernel::mask::Lookup;

/// A sieve is exact if its keys lie no further apart than this, or than 64 for each key.
const EXACT_SPAN: u64 = 1 << 24;
/// Bounds this close are checked key by key, to see if any between them passes.
const SEARCHED_SPAN: i128 = 1 << 15;
/// A coarse table has this many bits for each key, so that few other values pass it.
const COARSE_BITS: usize = 32;

/// A set of [ordinals](crate::ordinal) that is quick to build and to ask, for the keys of a join.
/// Every key passes it, and so may others.
pub struct Sieve {
    /// A bit for each key, at the place of its low bits. A power of two long.
    words: Vec<u64>,
    /// The same in fewer bits, if that is much quicker to ask and stops most of what this does.
    coarse: Option<Vec<u64>>,
}

impl Sieve {
    /// A sieve for `keys`, each cut to 64 bits.
    pub fn new(keys: &[i64]) -> Self {
        let extremes = crate::ordinal::extremes(keys);
        let span = extremes.map_or(0, |(min, max)| (max - min) as u64);
        let bits = span.min((64 * keys.len() as u64).clamp(EXACT_SPAN, u32::MAX.into()));
        let table = |bits: usize| {
            let mut words = vec![0; (bits / 64 + 1).next_power_of_two()];
            let last = words.len() - 1;
            keys.iter()
                .for_each(|&key| words[(key as u64 / 64) as usize & last] |= 1 << (key & 63));
            words
        };
        let (bits, coarse_bits) = (bits as usize, COARSE_BITS * keys.len());
        let pays = Lookup::is_quick(coarse_bits + 1) && !Lookup::is_quick(bits + 1);
        Self { words: table(bits), coarse: pays.then(|| table(coarse_bits)) }
    }

    /// The bytes of memory that it holds.
    pub fn memory_size(&self) -> usize {
        self.lookups().map(|lookup| size_of_val(lookup.table)).sum()
    }

    pub(crate) fn lookup(&self) -> Lookup<'_> {
        Lookup::new(&self.words)
    }

    /// Tests that together pass what [`Self::lookup`] does, the quickest first.
    pub(crate) fn lookups(&self) -> impl Iterator<Item = Lookup<'_>> {
        self.coarse.as_deref().map(Lookup::new).into_iter().chain([self.lookup()])
    }

    /// Whether it is quick to see that no key from `min` to `max` passes.
    pub(crate) fn stops_all(&self, min: i128, max: i128) -> bool {
        let word = |index: i128| self.words[index as usize & (self.words.len() - 1)];
        max.checked_sub(min).is_some_and(|span| span <= SEARCHED_SPAN)
            && (min >> 6..=max >> 6).all(|index| word(index) == 0)
    }
}

impl std::fmt::Debug for Sieve {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sieve of {} bits", 64 * self.words.len())
    }
}
