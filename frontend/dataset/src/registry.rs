//! The set of entries.

use std::sync::{Arc, Weak};

use charcloth_journal::Cause;
use datafusion::error::Result;
use parking_lot::Mutex;

use crate::claim::Claim;
use crate::entry::Entry;

/// Every entry, oldest first. Rows are never freed under its lock, which each query takes.
#[derive(Default)]
pub(crate) struct Registry {
    records: Mutex<Vec<Record>>,
    /// Held from looking for a plan until adding it, so that no plan is added twice.
    adding: Mutex<()>,
}

struct Record {
    entry: Weak<Entry>,
    /// Set while a claim holds the entry beyond its plans.
    kept: Option<Arc<Entry>>,
}

impl Registry {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        live(&self.records.lock())
    }

    /// The entry that `find` picks, or else the one that `make` gives, which is added weakly.
    pub fn find_or_add(
        &self,
        find: impl FnOnce(Vec<Arc<Entry>>) -> Option<Arc<Entry>>,
        make: impl FnOnce() -> Result<Entry>,
    ) -> Result<Arc<Entry>> {
        let _adding = self.adding.lock();
        if let Some(entry) = find(self.entries()) {
            return Ok(entry);
        }
        let entry = Arc::new(make()?);
        let mut records = self.records.lock();
        records.retain(|record| record.entry.strong_count() > 0);
        records.push(Record { entry: Arc::downgrade(&entry), kept: None });
        Ok(entry)
    }

    pub fn claim(&self, entry: &Arc<Entry>, claim: Claim) {
        entry.claims.add(claim);
        self.hold_as_claimed(|record| record.is(entry));
    }

    pub fn remove(&self, entry: &Arc<Entry>) {
        self.records.lock().retain(|record| !record.is(entry));
        entry.remove();
    }

    pub fn clear(&self) {
        let records = std::mem::take(&mut *self.records.lock());
        live(&records).iter().for_each(|entry| entry.remove());
    }

    /// Empties the entries that `is_stale` picks, and returns how many it picked.
    ///
    /// It is one step to a fill, which must list the entries to read any: so none refills from
    /// an ancestor that is about to be reset.
    pub fn reset(&self, cause: Cause, is_stale: impl Fn(&Entry) -> bool) -> usize {
        let records = self.records.lock();
        let entries = live(&records);
        let stale = entries.iter().filter(|entry| is_stale(entry));
        let rows: Vec<_> = stale.map(|entry| entry.reset(cause)).collect();
        drop(records);
        rows.len()
    }

    /// Removes the entries over tables and views that were dropped or replaced.
    pub fn sweep(&self) {
        let entries = self.entries();
        for entry in entries.iter().filter(|entry| entry.claims.lapse()) {
            self.remove(entry);
        }
        self.hold_as_claimed(|_| true);
    }

    fn hold_as_claimed(&self, is_affected: impl Fn(&Record) -> bool) {
        let mut records = self.records.lock();
        let entries = live(&records);
        for record in records.iter_mut().filter(|record| is_affected(record)) {
            record.kept = record.entry.upgrade().filter(|entry| entry.claims.outlive_plans());
        }
        drop(records);
        drop(entries);
    }
}

impl Record {
    fn is(&self, entry: &Arc<Entry>) -> bool {
        self.entry.as_ptr() == Arc::as_ptr(entry)
    }
}

fn live(records: &[Record]) -> Vec<Arc<Entry>> {
    records.iter().filter_map(|record| record.entry.upgrade()).collect()
}
