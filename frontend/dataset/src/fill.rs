//! Gives a query an entry's current rows, and fills the entry when it has none.

use std::sync::Arc;
use std::time::Instant;

use charcloth_journal::Cause;
use charcloth_storage_core::StorageLevel;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use futures::FutureExt;
use parking_lot::Mutex;

use crate::entry::Entry;
use crate::error::CacheError;
use crate::manager::CacheManager;
use crate::plan::Lineage;
use crate::record::Job;
use crate::session::Purpose;
use crate::settings::Semantics;
use crate::snapshot::{FillOptions, Holders, Snapshot};
use crate::sort_by::SortBy;
use crate::version::{Version, disable_listing_cache};

/// In one process, a query or a fill that keeps losing blocks is run this often.
const MOST_ATTEMPTS: usize = 3;

/// The rows of one fill, and what they were computed from.
pub(crate) struct Filled {
    pub snapshot: Arc<Snapshot>,
    /// The level that was asked for, to which the snapshot may have added disk.
    level: StorageLevel,
    origin: Arc<Origin>,
}

struct Origin {
    /// Taken before the fill, so that a change during it is noticed afterwards.
    files: Version,
    /// When they were last found unchanged, and in which of the entry's epochs.
    checked: Mutex<(Instant, u64)>,
    semantics: Semantics,
    sort_by: SortBy,
}

impl Origin {
    /// Whether nothing has happened since but that files were added.
    fn is_part_of(&self, later: &Self) -> bool {
        self.semantics == later.semantics
            && self.sort_by == later.sort_by
            && self.files.is_part_of(&later.files)
    }
}

impl CacheManager {
    /// The entry's rows as its sources are now, whole and at `level`.
    pub(crate) async fn snapshot(
        &self,
        entry: &Entry,
        level: StorageLevel,
        state: &SessionState,
    ) -> Result<Arc<Snapshot>> {
        entry.mark_used();
        match self.current(entry, state).await? {
            Some(filled) if filled.level == level => Ok(Arc::clone(&filled.snapshot)),
            // Boxed, so that a hit does not carry a fill's large future.
            _ => self.renew(entry, level, state).boxed().await,
        }
    }

    async fn renew(
        &self,
        entry: &Entry,
        level: StorageLevel,
        state: &SessionState,
    ) -> Result<Arc<Snapshot>> {
        // Queries that arrive together wait here, and then find the first one's fill.
        let _turn = entry.filling.lock().await;
        let epoch = entry.epoch();
        let moved = match self.current(entry, state).await? {
            Some(filled) if filled.level == level => return Ok(Arc::clone(&filled.snapshot)),
            Some(filled) => move_to(level, &filled, entry, state).await?,
            None => None,
        };
        let filled = match moved {
            Some(moved) => moved,
            None => self.fill(entry, level, state).await?,
        };
        let snapshot = Arc::clone(&filled.snapshot);
        snapshot.holders().note_in(&entry.history);
        entry.store(filled, epoch);
        Ok(snapshot)
    }

    /// What the entry holds, with evicted blocks restored, unless it must be filled anew.
    pub(crate) async fn current(
        &self,
        entry: &Entry,
        state: &SessionState,
    ) -> Result<Option<Arc<Filled>>> {
        let Some(filled) = entry.filled() else {
            return Ok(None);
        };
        let holders = filled.snapshot.holders();
        if let Some(cause) = self.why_stale(entry, &filled, &holders, state).await? {
            entry.outdate(cause);
            return Ok(None);
        }
        if !entry.key.is_volatile {
            return Ok(restore(entry, &filled.snapshot, &holders, state).await?.then_some(filled));
        }
        if holders.is_partial() {
            return Err(CacheError::SnapshotLost(entry.name()).into());
        }
        Ok(Some(filled))
    }

    async fn why_stale(
        &self,
        entry: &Entry,
        filled: &Filled,
        holders: &Holders,
        state: &SessionState,
    ) -> Result<Option<Cause>> {
        let (key, origin) = (&entry.key, &filled.origin);
        let follows_settings = key.table().is_none() && !key.is_volatile;
        let means_other_rows = follows_settings && origin.semantics != Semantics::of(state);
        if means_other_rows || origin.sort_by != *entry.sort_by.lock() {
            return Ok(Some(Cause::SettingsChanged));
        }
        // However relaxed the setting, old rows must not be mixed with new ones: neither by
        // recomputing some blocks, nor by filling another entry that then records new files.
        let (now, (checked, epoch)) = ((Instant::now(), entry.epoch()), *origin.checked.lock());
        let is_due = self.settings().revalidate.is_due(now.0.saturating_duration_since(checked))
            || now.1 != epoch
            || Purpose::of(state.config()).is_lineage
            || holders.is_partial();
        if is_due {
            if !self.is_current(&origin.files, &key.sources, state).await? {
                return Ok(Some(Cause::SourceChanged));
            }
            *origin.checked.lock() = now;
        }
        Ok(None)
    }

    /// Whether what has failed so many times lost cached blocks, and may be planned anew.
    pub(crate) fn may_try_again(&self, error: &DataFusionError, attempts: usize) -> bool {
        let is_lost = matches!(CacheError::of(error), Some(CacheError::BlockLost { .. }));
        match self.executors.get() {
            Some(executors) => {
                (is_lost || executors.is_loss(error)) && attempts < executors.most_attempts()
            }
            None => is_lost && attempts < MOST_ATTEMPTS,
        }
    }

    async fn fill(
        &self,
        entry: &Entry,
        level: StorageLevel,
        state: &SessionState,
    ) -> Result<Filled> {
        // First make room: dropped tables will not be read again, nor stale rows unless added to.
        let stale = entry.discard();
        self.registry.sweep();
        // `SET` can have turned it on again.
        disable_listing_cache(state.runtime_env());

        let key = &entry.key;
        let origin = Arc::new(Origin {
            checked: Mutex::new((Instant::now(), entry.epoch())),
            files: self.version(&key.sources, state).await?,
            semantics: Semantics::of(state),
            sort_by: entry.sort_by.lock().clone(),
        });
        let earlier =
            stale.filter(|stale| stale.level == level && stale.origin.is_part_of(&origin));
        let settings = self.settings();
        let options = FillOptions {
            level: safe_level(level, entry),
            is_volatile: key.is_volatile,
            earlier: earlier.filter(|_| key.can_grow()).map(|stale| Arc::clone(&stale.snapshot)),
            sort_by: origin.sort_by.clone(),
            batch_size: settings.batch_size,
            compressed: settings.compressed,
            encodings: self.encodings.clone(),
            entry: entry.reference.clone(),
            executors: self.executors.get().cloned(),
            running: Arc::clone(&self.running),
        };
        let (mut state, plan) = (Purpose::lineage(state), Lineage::of(key));
        let job = Job::of_fill(entry, level, self, &mut state);
        let schema = Arc::clone(key.stored_schema.inner());
        let fill = || Snapshot::fill(&state, &plan, schema.clone(), &self.blocks, options.clone());
        let mut attempts = 1;
        let outcome = loop {
            match fill().await {
                Err(error) if self.may_try_again(&error, attempts) => attempts += 1,
                outcome => break outcome,
            }
        };
        job.recorder.end(&outcome);
        let snapshot = outcome?;
        entry.count_fill(snapshot.computed_beyond(options.earlier.as_deref()));
        Ok(Filled { snapshot, level, origin })
    }
}

/// [`Snapshot::restore_if_due`], which is recorded. A partition that it leaves out counts too, because
/// the query then reads that from the source.
async fn restore(
    entry: &Entry,
    snapshot: &Snapshot,
    holders: &Holders,
    state: &SessionState,
) -> Result<bool> {
    holders.note_in(&entry.history);
    let gaps = snapshot.gaps(holders, &entry.history);
    let is_kept = snapshot.restore_if_due(holders, state).await?;
    match gaps.first_key_value() {
        Some((&cause, _)) if !is_kept => entry.outdate(cause),
        Some(_) => {
            gaps.iter()
                .for_each(|(cause, count)| entry.history.record(entry.name(), *cause, *count));
            snapshot.holders().note_in(&entry.history);
        }
        None => {}
    }
    Ok(is_kept)
}

/// The same rows at another level, or `None` if some are missing and can be computed again.
async fn move_to(
    level: StorageLevel,
    filled: &Filled,
    entry: &Entry,
    state: &SessionState,
) -> Result<Option<Filled>> {
    match filled.snapshot.move_to(safe_level(level, entry), state).await? {
        None if entry.key.is_volatile => Err(CacheError::SnapshotLost(entry.name()).into()),
        moved => {
            Ok(moved.map(|snapshot| Filled { snapshot, level, origin: Arc::clone(&filled.origin) }))
        }
    }
}

/// Rows that cannot be computed again spill to disk rather than be evicted.
fn safe_level(level: StorageLevel, entry: &Entry) -> StorageLevel {
    if entry.key.is_volatile { level.with_disk() } else { level }
}
