use std::borrow::Borrow;

/// A key that has a next one, so that every range can be half-open.
pub trait Successor: Ord + Clone {
    /// The least key above this one, if there is any.
    fn successor(&self) -> Option<Self>;
}

impl Successor for i128 {
    fn successor(&self) -> Option<Self> {
        self.checked_add(1)
    }
}

impl Successor for Vec<u8> {
    fn successor(&self) -> Option<Self> {
        Some([self, &[0][..]].concat())
    }
}

/// A set of keys, as ranges. Comparisons, `IN` lists, prefixes, and any `AND`, `OR` or `NOT` of them
/// on one column all come to this.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranges<K> {
    /// Whether the keys below the first edge are in the set.
    starts_inside: bool,
    /// The keys at which membership flips, strictly ascending.
    edges: Vec<K>,
}

impl<K: Successor> Ranges<K> {
    /// No key.
    pub fn empty() -> Self {
        Self { starts_inside: false, edges: Vec::new() }
    }

    /// `key` and all above it.
    pub fn at_least(key: K) -> Self {
        Self { starts_inside: false, edges: vec![key] }
    }

    /// All above `key`.
    pub fn above(key: &K) -> Self {
        key.successor().map_or_else(Self::empty, Self::at_least)
    }

    /// Just these keys.
    pub fn of(mut keys: Vec<K>) -> Self {
        keys.sort_unstable();
        keys.dedup();
        let mut edges = Vec::with_capacity(2 * keys.len());
        for key in keys {
            let end = key.successor();
            if edges.pop_if(|edge| *edge == key).is_none() {
                edges.push(key);
            }
            edges.extend(end);
        }
        Self { starts_inside: false, edges }
    }

    /// The keys that are not in this set.
    #[must_use]
    pub fn complement(self) -> Self {
        Self { starts_inside: !self.starts_inside, ..self }
    }

    /// The keys in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.merge(other, |a, b| a && b)
    }

    /// The keys in either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.merge(other, |a, b| a || b)
    }

    fn merge(&self, other: &Self, keep: impl Fn(bool, bool) -> bool) -> Self {
        let starts_inside = keep(self.starts_inside, other.starts_inside);
        let mut edges = [&self.edges[..], &other.edges[..]].concat();
        edges.sort();
        let mut inside = starts_inside;
        edges.retain(|edge| {
            let was_inside =
                std::mem::replace(&mut inside, keep(self.contains(edge), other.contains(edge)));
            was_inside != inside
        });
        Self { starts_inside, edges }
    }

    /// Whether `key` is in the set.
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.is_inside_after(self.edges_up_to(key))
    }

    /// Whether `min` is in the set, and the keys above it, up to `max`, at which that flips.
    pub(crate) fn within(&self, min: &K, max: &K) -> (bool, &[K]) {
        let passed = self.edges_up_to(min);
        let edges = self.edges.get(passed..self.edges_up_to(max));
        (self.is_inside_after(passed), edges.unwrap_or_default())
    }

    fn edges_up_to<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.edges.partition_point(|edge| edge.borrow() <= key)
    }

    pub(crate) fn edges(&self) -> &[K] {
        &self.edges
    }

    /// Whether the keys that are above just this many edges are in the set.
    pub(crate) fn is_inside_after(&self, edges: usize) -> bool {
        self.starts_inside ^ (edges % 2 == 1)
    }
}

impl Ranges<i128> {
    /// The set as ranges of the codes `0..=max`, which stand for ascending keys from `key(0)` on.
    /// `first_code` gives the least code that stands for a key or more.
    pub(crate) fn to_codes(
        &self,
        max: u64,
        key: impl Fn(u64) -> i128,
        first_code: impl Fn(i128) -> u64,
    ) -> Vec<std::ops::RangeInclusive<u64>> {
        let (inside, edges) = self.within(&key(0), &key(max));
        let mut start = inside.then_some(0);
        let mut ranges = Vec::with_capacity(edges.len() / 2 + 1);
        for &edge in edges {
            let code = first_code(edge);
            match start.take() {
                Some(start) if start < code => ranges.push(start..=code - 1),
                Some(_) => {}
                None => start = Some(code),
            }
        }
        ranges.extend(start.map(|start| start..=max));
        ranges
    }
}

impl Ranges<Vec<u8>> {
    /// The strings that begin with `prefix`.
    pub fn starting_with(prefix: &[u8]) -> Self {
        let edges = std::iter::once(prefix.to_vec()).chain(past_prefix(prefix));
        Self { starts_inside: false, edges: edges.collect() }
    }

    /// What all strings between the first edge and the last begin with, and whether the others are in
    /// the set, if they all are or none is.
    pub(crate) fn common_prefix(&self) -> Option<(&[u8], bool)> {
        let (first, last) = (self.edges.first()?, self.edges.last()?);
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        self.edges.len().is_multiple_of(2).then_some((&first[..shared], self.starts_inside))
    }
}

/// The least string above all that begin with `prefix`, if there is one.
pub(crate) fn past_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
