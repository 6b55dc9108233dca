//! What `CACHE TABLE` changes in an entry before it knows that it will succeed.

use std::mem;

use datafusion::common::TableReference;

use crate::entry::Entry;
use crate::sort_by::SortBy;

/// Lends an entry a name and an order. Unless it is confirmed, the entry gets its own order back,
/// after a cancellation too.
pub(crate) struct Pending<'a> {
    entry: &'a Entry,
    /// The order that was asked for, and the one before it.
    orders: Option<(SortBy, SortBy)>,
}

impl<'a> Pending<'a> {
    pub fn begin(entry: &'a Entry, name: &TableReference, sort_by: Option<SortBy>) -> Self {
        *entry.coming_name.lock() = Some(name.to_string());
        let orders =
            sort_by.map(|new| (new.clone(), mem::replace(&mut *entry.sort_by.lock(), new)));
        Self { entry, orders }
    }

    pub fn confirm(mut self) {
        self.orders = None;
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        *self.entry.coming_name.lock() = None;
        let mut order = self.entry.sort_by.lock();
        // Another statement may have asked for another since.
        if let Some((_, before)) = self.orders.take().filter(|(asked, _)| *asked == *order) {
            *order = before;
        }
    }
}
