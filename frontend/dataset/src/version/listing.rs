//! The files that one path had, and whether it has them still.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::error::Result;
use parking_lot::Mutex;

use super::files::{FileVersion, Place};
use super::watch::{FolderWatches, Watch};

/// A folder of fewer files is listed in a small part of the time that planning takes.
const FEWEST_WATCHED: usize = 64;
/// A watch costs a few listings to begin, which a busy folder must not pay for every query.
const LISTINGS_A_WATCH: usize = 8;

pub(super) struct Listing {
    files: Vec<FileVersion>,
    is_flat: bool,
    /// It began before a listing that found `files`, so they stand for as long as it is quiet.
    watch: Mutex<Option<Watch>>,
    relistings: AtomicUsize,
}

impl Listing {
    pub async fn of(place: Place<'_>) -> Result<Self> {
        let is_flat = place.is_flat;
        let files = place.list().await?;
        Ok(Self { files, is_flat, watch: Mutex::default(), relistings: AtomicUsize::new(0) })
    }

    /// Whether `later` has all of these files unchanged.
    pub fn is_part_of(&self, later: &Self) -> bool {
        set_of(&self.files).is_subset(&set_of(&later.files))
    }

    async fn is_found_in(&self, place: Place<'_>) -> Result<bool> {
        let found = place.list().await?;
        Ok(found == self.files || set_of(&found) == set_of(&self.files))
    }

    /// Whether listing `place` again would find the same.
    pub async fn is_current(
        &self,
        mut place: Place<'_>,
        watches: Option<&FolderWatches>,
    ) -> Result<bool> {
        let suits_watch = self.files.len() >= FEWEST_WATCHED && place.is_flat == self.is_flat;
        if let Some((folder, watches)) = place.local.as_ref().zip(watches).filter(|_| suits_watch) {
            if self.is_quiet(folder) {
                return Ok(true);
            }
            if self.relistings.fetch_add(1, Relaxed).is_multiple_of(LISTINGS_A_WATCH) {
                match watches.begin(folder) {
                    Ok((watch, open)) => {
                        place.local = Some(open.path());
                        let is_current = self.is_found_in(place).await?;
                        *self.watch.lock() = is_current.then_some(watch);
                        return Ok(is_current);
                    }
                    Err(error) => tracing::debug!("{} is not watched: {error}", folder.display()),
                }
            }
        }
        self.is_found_in(place).await
    }

    fn is_quiet(&self, folder: &Path) -> bool {
        let mut watch = self.watch.lock();
        watch.take_if(|watch| !watch.is_quiet(folder));
        watch.is_some()
    }
}

fn set_of(files: &[FileVersion]) -> HashSet<&FileVersion> {
    files.iter().collect()
}
