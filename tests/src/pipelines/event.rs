//! What happens between two steps, and must change no answer.

use charcloth_rdd::{Rdd, RddContext, RddError};
use charcloth_storage_core::StorageLevel;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::Pair;
use crate::blocks::level;
use crate::pick;
use crate::rule::wait;

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Persist(StorageLevel),
    Unpersist,
    Checkpoint,
    Count,
    First,
    Evict,
    Lose,
}

impl Event {
    pub fn random(rng: &mut TestRng) -> Self {
        match rng.random_range(0..11) {
            0..3 => Self::Persist(level(rng)),
            3..6 => Self::Lose,
            6 => Self::Unpersist,
            _ => pick(rng, &[Self::Checkpoint, Self::Count, Self::Count, Self::First, Self::Evict]),
        }
    }

    /// `expected` is the records of the last RDD.
    pub fn happen(
        self,
        ctx: &RddContext,
        rdds: &[Rdd<Pair>],
        expected: &[Pair],
        rng: &mut TestRng,
    ) {
        let (rdd, node) = (&rdds[rdds.len() - 1], ctx.block_manager());
        match self {
            Self::Persist(level) => {
                rdd.unpersist();
                drop(rdd.persist(level).unwrap());
            }
            Self::Unpersist => pick(rng, rdds).unpersist(),
            Self::Checkpoint => match wait(rdd.checkpoint()) {
                Err(RddError::NoCheckpointFolder) => {}
                outcome => outcome.unwrap(),
            },
            Self::Count => assert_eq!(wait(rdd.count()).unwrap(), expected.len() as u64),
            Self::First => match wait(rdd.first()).unwrap() {
                Some(first) => assert!(expected.contains(&first)),
                None => assert_eq!(expected, []),
            },
            Self::Evict => {
                let memory = node.execution_memory();
                assert!(memory.try_acquire(memory.budget(), 0), "a block is still locked");
            }
            Self::Lose => {
                // Drawn first, so that later draws do not depend on which blocks there are.
                let choice = rng.random::<u32>() as usize;
                let blocks = wait(node.master().matching_blocks(&|_| true, true)).unwrap();
                if let Some(id) = blocks.iter().nth(choice % blocks.len().max(1)) {
                    wait(node.remove_block(id));
                }
            }
        }
    }
}
