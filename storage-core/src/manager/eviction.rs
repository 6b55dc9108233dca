//! Making room in memory.

use std::sync::atomic::Ordering::Relaxed;

use super::block::Block;
use super::node::Node;
use crate::lock::Claim;
use crate::memory::{MemoryMode, Reservation};
use crate::{BlockId, Result, WriteGuard};

/// Which blocks a request for memory may evict.
#[derive(Clone, Copy)]
pub(super) enum Evict {
    Nothing,
    /// Those that have not been read since the node's read count was this.
    UnreadSince(u64),
    Anything,
}

impl Node {
    /// Grows `reservation` to `size` for block `id`. If the blocks that may go cannot cover the
    /// shortfall, none of them goes. A shuffle block gets free memory only.
    pub(super) fn reserve(
        &self,
        id: &BlockId,
        reservation: &mut Reservation,
        size: u64,
        evict: Evict,
    ) -> bool {
        let (mode, capacity) = (reservation.pool().mode, reservation.pool().capacity);
        let may_evict = size <= capacity && !matches!(evict, Evict::Nothing) && !id.is_shuffle();
        take_making_room(
            || reservation.grow_to(size),
            // Partitions that evicted each other would all be gone by the time a scan came round.
            |shortfall| may_evict && self.evict(mode, shortfall, id.rdd(), evict),
        )
    }

    /// Frees `shortfall` bytes, waiting for the blocks that other threads are moving out.
    pub(super) fn evict(
        &self,
        mode: MemoryMode,
        shortfall: u64,
        spared_rdd: Option<u32>,
        evict: Evict,
    ) -> bool {
        let evict_among = |may_go: fn(&Block) -> bool| {
            let claim = |id: &_| self.blocks.inspect(id, may_go)?.then(|| self.claim(id, evict))?;
            let victims = self.stores.memory.claim_victims(mode, shortfall, spared_rdd, claim);
            victims.map(drop_all).transpose()
        };
        // A victim that the disk refuses keeps its only copy, and those that need no disk go instead.
        let evicted = evict_among(|_| true).or_else(|error| {
            tracing::warn!("{error}; it stays in memory");
            evict_among(|block| !block.level.use_disk() || block.is_recomputable())
        });
        matches!(evicted, Ok(Some(())))
    }

    fn claim(&self, victim: &BlockId, evict: Evict) -> Option<Claim<Block>> {
        if let Evict::UnreadSince(time) = evict
            && self.blocks.inspect(victim, |block| block.last_read.load(Relaxed))? > time
        {
            return None;
        }
        self.blocks.claim(victim)
    }
}

/// Calls `take` until it succeeds, or until `make_room` cannot cover the shortfall that it reports.
pub(super) fn take_making_room(
    mut take: impl FnMut() -> Result<(), u64>,
    make_room: impl Fn(u64) -> bool,
) -> bool {
    // Another thread may take the room that was made, or make the room that was missing.
    let mut uncovered = None;
    while let Err(shortfall) = take() {
        if uncovered.is_some_and(|uncovered| shortfall >= uncovered) {
            return false;
        }
        uncovered = (!make_room(shortfall)).then_some(shortfall);
    }
    true
}

fn drop_all(victims: Vec<Claim<Block>>) -> Result<()> {
    // A block in memory is write-locked only for as long as a thread is moving it.
    let mut leaving = Vec::new();
    for victim in victims {
        match victim {
            Claim::Lost(writer) => leaving.push(writer),
            Claim::Won(block) => drop_from_memory(block)?,
        }
    }
    leaving.into_iter().for_each(|writer| writer.wait());
    Ok(())
}

fn drop_from_memory(victim: WriteGuard<Block>) -> Result<()> {
    if victim.level.use_disk() {
        match victim.move_to_disk() {
            Err(error) if victim.is_recomputable() => tracing::warn!("{error}; it is dropped"),
            outcome => return outcome,
        }
    }
    victim.remove();
    Ok(())
}
