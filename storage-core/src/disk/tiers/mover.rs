//! The thread that brings an overdrawn disk back within its limit.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use super::{Place, Slot, Tiers};

/// How soon blocks that could not be moved are tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// The thread works when it is called through the sender, and ends when the last one is dropped.
pub(super) fn start(tiers: Arc<Tiers>) -> io::Result<SyncSender<()>> {
    let (call, calls) = mpsc::sync_channel(1);
    thread::Builder::new().name("charcloth-mover".into()).spawn(move || {
        while calls.recv_timeout(RETRY_INTERVAL) != Err(RecvTimeoutError::Disconnected) {
            move_oldest(&tiers);
        }
    })?;
    Ok(call)
}

fn move_oldest(tiers: &Tiers) {
    if !tiers.disk.is_overdrawn() {
        return;
    }
    let mut slots = Vec::from_iter(tiers.slots.lock().values().cloned());
    slots.sort_by_key(|slot| slot.created);
    // A block that cannot be moved must not hold up those behind it.
    let overdrawing = slots.iter().take_while(|_| tiers.disk.is_overdrawn());
    let failures = Vec::from_iter(overdrawing.filter_map(|slot| move_down(tiers, slot).err()));
    if let Some(error) = failures.first().filter(|_| tiers.disk.is_overdrawn()) {
        tracing::warn!("the disk stays over its limit, as blocks cannot be moved down: {error}");
    }
}

fn move_down(tiers: &Tiers, slot: &Slot) -> io::Result<()> {
    let Place::Disk(Some(size)) = *slot.place.lock() else {
        return Ok(());
    };
    let (mut copy, entry) = tiers.copy_down(slot, size)?;
    copy.flush()?;
    tiers.replace_file(slot, entry);
    Ok(())
}
