//! Locks that free themselves.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;

use super::entry::{Access, Entry};
use crate::BlockId;

/// A read lock on a block, which derefs to the block's `T`.
pub struct ReadGuard<T> {
    entry: Arc<Entry<T>>,
    is_locked: bool,
}

impl<T> ReadGuard<T> {
    pub(super) fn new(entry: Arc<Entry<T>>) -> Self {
        Self { entry, is_locked: true }
    }

    /// The block that is locked.
    pub fn id(&self) -> &BlockId {
        &self.entry.id
    }

    /// Whether the block goes when its last guard does.
    pub(crate) fn is_discarded(&self) -> bool {
        self.entry.is_discarded()
    }

    /// Removes a damaged block without waiting for its readers, so that one of them can create
    /// it again without waiting for itself.
    pub(crate) fn forget_block(&self) {
        self.entry.forget();
    }

    /// Gives up the lock, and keeps the `T` of a block that may now be changed or removed.
    pub(crate) fn unlock(&mut self) {
        if mem::take(&mut self.is_locked) {
            self.entry.unlock(Access::Read);
        }
    }
}

impl<T> Deref for ReadGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.entry.info
    }
}

impl<T> Drop for ReadGuard<T> {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// The write lock on a block, which derefs to the block's `T`.
pub struct WriteGuard<T> {
    entry: Arc<Entry<T>>,
    remove_on_drop: bool,
}

impl<T> WriteGuard<T> {
    pub(super) fn existing(entry: Arc<Entry<T>>) -> Self {
        Self { entry, remove_on_drop: false }
    }

    pub(super) fn creating(entry: Arc<Entry<T>>) -> Self {
        Self { entry, remove_on_drop: true }
    }

    /// The block that is locked.
    pub fn id(&self) -> &BlockId {
        &self.entry.id
    }

    /// Turns this into a read lock with no gap, and admits the waiting readers. A new block
    /// exists from here on.
    pub fn downgrade(mut self) -> ReadGuard<T> {
        self.remove_on_drop = false;
        self.entry.add_reader();
        ReadGuard::new(self.entry.clone())
    }

    /// Removes the block. Everyone waiting for it is told that it is absent.
    pub fn remove(mut self) {
        self.remove_on_drop = true;
    }
}

impl<T> Deref for WriteGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.entry.info
    }
}

impl<T> Drop for WriteGuard<T> {
    fn drop(&mut self) {
        if self.remove_on_drop {
            self.entry.remove();
        } else {
            self.entry.unlock(Access::Write);
        }
    }
}
