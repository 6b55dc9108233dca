//! Which nodes hold each block, packed so that finding them reads four bytes a copy.
//!
//! A map with an entry for each of a million blocks would miss the CPU's caches on every look-up.
//! But blocks are numbered in runs, so those whose numbers differ only in the last few bits share
//! a *page*, and a copy is those bits beside its node's *seat*.

use std::collections::BTreeSet;
use std::mem;

use crate::group::BlockMap;
use crate::{BlockGroup, BlockId, BlockStatus};

/// A small number that stands for a registered node.
pub(super) type Seat = u32;

const BLOCKS_IN_PAGE: u32 = 1024;
const SEATS: u32 = 1 << (u32::BITS - BLOCKS_IN_PAGE.ilog2());

#[derive(Default)]
pub(super) struct Index {
    /// Each page is named for its first block.
    pages: BlockMap<Page>,
}

#[derive(Default)]
struct Page {
    /// `slot * SEATS + seat`, sorted.
    copies: Vec<u32>,
    /// In the same order, and apart because most look-ups do not read them.
    statuses: Vec<BlockStatus>,
}

impl Page {
    fn copies_of(&self, slot: u32) -> impl Iterator<Item = (Seat, &BlockStatus)> {
        let copies = self.copies.iter().zip(&self.statuses).skip(self.start_of(slot));
        let copies = copies.take_while(move |(copy, _)| *copy / SEATS == slot);
        copies.map(|(copy, status)| (copy % SEATS, status))
    }

    fn start_of(&self, slot: u32) -> usize {
        let is_earlier = |copy: &u32| copy / SEATS < slot;
        // With one copy of each block before it, there is no need to search.
        let guess = slot as usize;
        match self.copies.get(guess.saturating_sub(1)..=guess) {
            Some([before, here]) if is_earlier(before) && !is_earlier(here) => guess,
            _ => self.copies.partition_point(is_earlier),
        }
    }
}

impl Index {
    pub(super) fn copies(
        &self,
        id: &BlockId,
    ) -> impl Iterator<Item = (Seat, &BlockStatus)> + use<'_> {
        let (page, slot) = place(id);
        self.pages.get(&page).into_iter().flat_map(move |page| page.copies_of(slot))
    }

    pub(super) fn seats_in(&self, group: BlockGroup) -> BTreeSet<Seat> {
        let pages = self.pages.ids_in(group).filter_map(|page| self.pages.get(page));
        pages.flat_map(|page| &page.copies).map(|copy| copy % SEATS).collect()
    }

    /// Gives the status that this one replaces.
    pub(super) fn insert(
        &mut self,
        id: &BlockId,
        seat: Seat,
        status: BlockStatus,
    ) -> Option<BlockStatus> {
        let (page, slot) = place(id);
        let (page, copy) = (self.pages.get_or_default(&page), slot * SEATS + seat);
        match page.copies.binary_search(&copy) {
            Ok(position) => Some(mem::replace(&mut page.statuses[position], status)),
            Err(position) => {
                page.copies.insert(position, copy);
                page.statuses.insert(position, status);
                None
            }
        }
    }

    pub(super) fn remove(&mut self, id: &BlockId, seat: Seat) -> Option<BlockStatus> {
        let (name, slot) = place(id);
        let page = self.pages.get_mut(&name)?;
        let position = page.copies.binary_search(&(slot * SEATS + seat)).ok()?;
        page.copies.remove(position);
        let status = page.statuses.remove(position);
        if page.copies.is_empty() {
            self.pages.remove(&name);
        }
        Some(status)
    }
}

/// A block's page, and its slot there. A kind of block that is never numerous has a page to itself.
fn place(id: &BlockId) -> (BlockId, u32) {
    let mut page = id.clone();
    let slot = match &mut page {
        BlockId::Rdd { partition, .. } => {
            let slot = *partition % BLOCKS_IN_PAGE;
            *partition -= slot;
            slot
        }
        BlockId::Shuffle { map: number, .. }
        | BlockId::ShuffleData { map: number, .. }
        | BlockId::ShuffleIndex { map: number, .. }
        | BlockId::Stream { unique: number, .. } => {
            let slot = *number % u64::from(BLOCKS_IN_PAGE);
            *number -= slot;
            slot as u32
        }
        _ => 0,
    };
    (page, slot)
}
