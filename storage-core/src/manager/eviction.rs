//! Making room in memory.

use std::sync::atomic::Ordering::Relaxed;

use super::block::Block;
use super::node::Node;
use crate::memory::Reservation;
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
        // Another thread may take the room that was made, hence the loop.
        while let Err(shortfall) = reservation.grow_to(size) {
            let pool = reservation.pool();
            if size > pool.capacity || matches!(evict, Evict::Nothing) || id.is_shuffle() {
                return false;
            }
            let claim = |victim: &BlockId| self.claim(victim, evict);
            // Partitions that evicted each other would all be gone by the time a scan came round.
            let Some(victims) =
                self.stores.memory.claim_victims(pool.mode, shortfall, id.rdd(), claim)
            else {
                return reservation.grow_to(size).is_ok();
            };
            // The victim keeps its only copy, and the newcomer does without.
            if let Err(error) = victims.into_iter().try_for_each(drop_from_memory) {
                tracing::warn!("cannot make room for block {id}: {error}");
                return false;
            }
        }
        true
    }

    fn claim(&self, victim: &BlockId, evict: Evict) -> Option<WriteGuard<Block>> {
        if let Evict::UnreadSince(time) = evict
            && self.blocks.inspect(victim, |block| block.last_read.load(Relaxed))? > time
        {
            return None;
        }
        self.blocks.try_write(victim)
    }
}

pub(super) fn drop_from_memory(victim: WriteGuard<Block>) -> Result<()> {
    if victim.level.use_disk() {
        return victim.move_to_disk();
    }
    victim.remove();
    Ok(())
}
