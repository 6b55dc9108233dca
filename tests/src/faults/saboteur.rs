//! Decides which calls fail, and records those that did.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::pick;

/// Something that goes wrong beneath the block manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Every write finds no space, until the step ends.
    FullDisk,
    /// A file cannot be created.
    CreateError,
    /// A write fails.
    WriteError,
    /// A file cannot be completed.
    FlushError,
    /// A file cannot be opened.
    OpenError,
    /// A read fails.
    ReadError,
    /// A file cannot be removed.
    RemoveError,
    /// A file is deleted, just before it is opened.
    Deleted,
    /// A file is cut short, within the bytes that are about to be read.
    Truncated,
    /// A bit of a file is flipped, within the bytes that are about to be read.
    BitFlipped,
    /// A local directory goes with all its files, and cannot be made again until the step ends.
    DirectoryGone,
    /// One call of the object store fails.
    ObjectStoreError,
    /// Every call of the object store fails, until the step ends.
    ObjectStoreDown,
}

impl Fault {
    /// Every kind.
    pub const ALL: [Self; 13] = [
        Self::FullDisk,
        Self::CreateError,
        Self::WriteError,
        Self::FlushError,
        Self::OpenError,
        Self::ReadError,
        Self::RemoveError,
        Self::Deleted,
        Self::Truncated,
        Self::BitFlipped,
        Self::DirectoryGone,
        Self::ObjectStoreError,
        Self::ObjectStoreDown,
    ];
}

#[derive(Default)]
pub(super) struct Saboteur(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each with the number of chances that it lets pass.
    armed: Vec<(Fault, u32)>,
    lasting: Vec<Fault>,
    gone: Vec<PathBuf>,
    fired: Vec<Fault>,
}

impl Saboteur {
    pub fn arm(&self, rng: &mut TestRng) -> Vec<(Fault, u32)> {
        let chances = [0, 0, 0, 1, 1, 2, 3, 6, 15];
        let count = rng.random_range(2..=3);
        let armed =
            Vec::from_iter((0..count).map(|_| (pick(rng, &Fault::ALL), pick(rng, &chances))));
        self.0.lock().armed = armed.clone();
        armed
    }

    /// Ends the faults that last, and calls off the rest. The damage stays.
    pub fn relent(&self) {
        let mut state = self.0.lock();
        state.armed.clear();
        state.lasting.clear();
        for dir in state.gone.drain(..) {
            fs::remove_file(dir).ok();
        }
    }

    /// Whether `fault` strikes the call that asks.
    pub fn strikes(&self, fault: Fault) -> bool {
        let mut state = self.0.lock();
        if state.lasting.contains(&fault) {
            return true;
        }
        let Some(place) = state.armed.iter().position(|armed| armed.0 == fault) else {
            return false;
        };
        if let Some(fewer) = state.armed[place].1.checked_sub(1) {
            state.armed[place].1 = fewer;
            return false;
        }
        state.armed.retain(|armed| armed.0 != fault);
        state
            .lasting
            .extend([Fault::FullDisk, Fault::ObjectStoreDown].iter().find(|&&f| f == fault));
        state.fired.push(fault);
        true
    }

    /// Leaves a file in its place, unless a writer makes it again first.
    pub fn take_away(&self, dir: &Path) {
        let (mut state, aside) = (self.0.lock(), dir.with_extension("gone"));
        fs::rename(dir, &aside).expect("moving a local directory");
        fs::write(dir, "").ok();
        fs::remove_dir_all(aside).ok();
        state.gone.push(dir.into());
    }

    pub fn has_lasting_fault(&self) -> bool {
        !self.0.lock().lasting.is_empty()
    }

    pub fn fired(&self) -> Vec<Fault> {
        self.0.lock().fired.clone()
    }
}
