//! The lock of one block.

use std::mem;
use std::sync::Weak;

use super::Table;
use crate::BlockId;
use crate::sync::{Mutex, Notify};

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Entry<T> {
    pub(super) id: BlockId,
    pub(super) info: T,
    table: Weak<Table<T>>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    readers: usize,
    /// Stays set once removal has begun, so that a block is removed only once.
    writer: bool,
    discarded: bool,
    removed: bool,
}

impl State {
    fn try_lock(&mut self, access: Access) -> bool {
        match access {
            Access::Read if !self.writer => self.readers += 1,
            Access::Write if !self.writer && self.readers == 0 => self.writer = true,
            _ => return false,
        }
        true
    }
}

impl<T> Entry<T> {
    pub(super) fn write_locked(id: BlockId, info: T, table: Weak<Table<T>>) -> Self {
        let state = Mutex::new(State { writer: true, ..State::default() });
        Self { id, info, table, state, changed: Notify::new() }
    }

    pub(super) fn try_lock(&self, access: Access) -> bool {
        self.state.lock().try_lock(access)
    }

    /// Takes the write lock, or says what kind of lock is in the way.
    pub(super) fn try_write(&self) -> Result<(), Access> {
        let mut state = self.state.lock();
        let holder = if state.writer { Access::Write } else { Access::Read };
        if state.try_lock(Access::Write) { Ok(()) } else { Err(holder) }
    }

    /// Waits for the lock. False if the block is removed first.
    pub(super) async fn lock(&self, access: Access) -> bool {
        self.wait_until(|state| state.try_lock(access)).await
    }

    pub(super) async fn writer_gone(&self) {
        self.wait_until(|state| !state.writer).await;
    }

    pub(super) fn unlock(&self, access: Access) {
        self.change(|state| match access {
            Access::Read => state.readers -= 1,
            Access::Write => state.writer = false,
        });
    }

    pub(super) fn discard(&self) {
        self.change(|state| state.discarded = true);
    }

    pub(super) fn is_discarded(&self) -> bool {
        self.state.lock().discarded
    }

    /// Removes the block from under its readers.
    pub(super) fn forget(&self) {
        let already_going = mem::replace(&mut self.state.lock().writer, true);
        if !already_going {
            self.remove();
        }
    }

    /// Counts the writer as a reader too, so that its unlock leaves no gap.
    pub(super) fn add_reader(&self) {
        self.state.lock().readers += 1;
    }

    /// The caller has set `writer`.
    pub(super) fn remove(&self) {
        if let Some(table) = self.table.upgrade() {
            (table.on_remove)(&self.id, &self.info);
            table.entries.lock().remove(&self.id);
        }
        self.state.lock().removed = true;
        self.changed.notify_waiters();
    }

    /// False if the block is removed first.
    async fn wait_until(&self, is_ready: impl Fn(&mut State) -> bool) -> bool {
        loop {
            // Listen before looking, or a release between the two would be missed.
            let changed = self.changed.notified();
            if is_ready(&mut self.state.lock()) {
                return true;
            }
            if self.state.lock().removed {
                return false;
            }
            changed.await;
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let due_for_removal = {
            let mut state = self.state.lock();
            change(&mut state);
            state.discarded && state.try_lock(Access::Write)
        };
        if due_for_removal {
            self.remove();
        } else {
            self.changed.notify_waiters();
        }
    }
}
