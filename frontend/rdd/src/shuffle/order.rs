//! What a sort is by.

use std::cmp::Ordering;
use std::mem;

/// A total order. A comparison is one, and so is [`ByKey`].
pub(crate) trait Order<T> {
    fn compare(&self, a: &T, b: &T) -> Ordering;

    /// Keeps equal records in their order.
    fn sort(&self, records: &mut [T]) {
        records.sort_by(|a, b| self.compare(a, b));
    }
}

impl<T, F: Fn(&T, &T) -> Ordering> Order<T> for F {
    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        self(a, b)
    }
}

pub(crate) struct ByKey<F>(pub F);

impl<T, K: Ord, F: Fn(&T) -> K> Order<T> for ByKey<F> {
    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        self.0(a).cmp(&self.0(b))
    }

    fn sort(&self, records: &mut [T]) {
        // A key that allocates is made once for each record, and not for each comparison.
        if mem::needs_drop::<K>() {
            records.sort_by_cached_key(&self.0);
        } else {
            records.sort_by_key(&self.0);
        }
    }
}
