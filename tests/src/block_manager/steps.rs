//! What can be done to a block manager, and what each step should answer.

use std::sync::Arc;

use charcloth_storage_core::{BlockId, Creation, StorageLevel};
use futures::FutureExt;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::model::{Demand, Expected, Machine};
use crate::blocks::{SectionCodec, Sections, chunks, content, level};
use crate::pick;
use crate::rule::{rule, wait};

const LARGEST_SECTION: usize = 50;

impl Machine {
    pub fn step(&mut self, rng: &mut TestRng) -> Demand {
        let id = pick(rng, &self.ids);
        let demand = match rng.random_range(0..20) {
            0..9 if self.writers.contains_key(&id) => self.write(id, rng),
            0..5 => self.put(id, rng),
            5..7 => self.create(id, rng),
            7..12 => self.read(id, rng),
            12 | 13 => self.compute(rng),
            other => {
                match other {
                    14 | 15 => self.unlock(rng),
                    16 => self.computation.release(self.computation.held()),
                    17 => self.lose_file(id),
                    _ => self.remove(id, rng),
                }
                Demand::Nothing
            }
        };
        self.settle();
        demand
    }

    fn put(&mut self, id: BlockId, rng: &mut TestRng) -> Demand {
        let level = level(rng);
        let block = Expected { level, content: content(rng, LARGEST_SECTION), is_reported: true };
        let demand = Demand::Block(id.clone(), level);
        let fits = level.use_memory() && block.size() <= self.room_for(&demand);
        let put = || {
            let (codec, chunks) = (Arc::new(SectionCodec), chunks(&block.content));
            self.node.put(id.clone(), level, codec, &chunks).unwrap()
        };
        if self.blocks.contains_key(&id) {
            rule("putting a block that exists succeeds", || assert!(put()));
            return Demand::Nothing;
        }
        let is_stored =
            rule("a put is kept in memory if room can be made, or else on disk", || {
                let is_stored = put();
                assert_eq!(
                    is_stored,
                    self.is_in_memory(&id) || level.use_disk(),
                    "{id} at {level:?}"
                );
                // A partition that has once outgrown the budget evicts nothing, and the model forgets it.
                let may_do_without =
                    !level.use_disk() && id.rdd().is_some() && !level.deserialized();
                assert!(self.is_in_memory(&id) == fits || may_do_without, "{id} at {level:?}");
                is_stored
            });
        self.blocks.extend(is_stored.then_some((id, block)));
        demand
    }

    fn create(&mut self, id: BlockId, rng: &mut TestRng) -> Demand {
        let (level, is_reported) = (level(rng), rng.random_bool(0.8));
        let codec = Arc::new(SectionCodec);
        rule("a creator reads a block that exists, and writes one that does not", || {
            let creation = match is_reported {
                true => wait(self.node.create(id.clone(), level, codec)),
                false => wait(self.node.create_unreported(id.clone(), level, codec)),
            };
            match (creation.unwrap(), self.blocks.get(&id)) {
                (Creation::Exists(reader), Some(block)) => {
                    block.assert_read_by(&reader);
                    Demand::Block(id, block.level)
                }
                (Creation::New(writer), None) => {
                    let block = Expected { level, content: Vec::new(), is_reported };
                    self.writers.insert(id, (writer, block));
                    Demand::Nothing
                }
                (creation, _) => panic!("{id} gave {creation:?}"),
            }
        })
    }

    /// Abandons the block, or adds chunks and then perhaps finishes it.
    fn write(&mut self, id: BlockId, rng: &mut TestRng) -> Demand {
        let (mut writer, mut block) = self.writers.remove(&id).expect("a writer");
        if rng.random_bool(0.2) {
            return Demand::Nothing;
        }
        let demand = Demand::Block(id.clone(), block.level);
        rule("a writer stores its chunks, or if it has no disk may give them all back", || {
            for chunk in content(rng, LARGEST_SECTION) {
                block.content.push(chunk.clone());
                if !writer.push(Arc::new(chunk)).unwrap() {
                    assert!(!block.level.use_disk(), "{id} was refused");
                    let returned = writer.into_chunks().unwrap();
                    let returned = returned.map(|chunk| chunk.unwrap().downcast_ref().cloned());
                    assert_eq!(returned.collect::<Option<Vec<Sections>>>(), Some(block.content));
                    return;
                }
            }
            if rng.random_bool(0.4) {
                self.writers.insert(id, (writer, block));
            } else {
                block.assert_read_by(&writer.finish().unwrap().unwrap());
                self.blocks.insert(id, block);
            }
        });
        demand
    }

    fn read(&mut self, id: BlockId, rng: &mut TestRng) -> Demand {
        rule("a read waits for the writer, and finds the block as it was written", || {
            let found = self.node.get(&id).now_or_never().map(Result::unwrap);
            assert_eq!(found.is_none(), self.writers.contains_key(&id), "whether {id} waits");
            match (found.flatten(), self.blocks.get(&id)) {
                (None, None) => Demand::Nothing,
                (Some(reader), Some(block)) => {
                    block.assert_read_by(&reader);
                    self.readers.extend(rng.random_bool(0.5).then_some(reader));
                    Demand::Block(id, block.level)
                }
                (reader, _) => panic!("{id} gave {reader:?}"),
            }
        })
    }

    fn unlock(&mut self, rng: &mut TestRng) {
        if !self.readers.is_empty() {
            let reader = self.readers.swap_remove(rng.random_range(0..self.readers.len()));
            rule("a block stays readable while it is locked", || {
                self.blocks[reader.id()].assert_read_by(&reader);
            });
        }
    }

    fn compute(&mut self, rng: &mut TestRng) -> Demand {
        let (bytes, protected) = (rng.random_range(0..200), pick(rng, &[0, 0, 75]));
        let spare = self.node.spare_memory(StorageLevel::MEMORY_ONLY);
        let unprotected = self.computation.held_by_blocks().saturating_sub(protected).max(spare);
        let room = self.room_for(&Demand::Computation).min(self.node.free_memory() + unprotected);
        rule("a computation gets what is free or unlocked, short of the protected bytes", || {
            let is_granted = self.computation.try_acquire(bytes, protected);
            assert_eq!(is_granted, bytes <= room, "{bytes} bytes, with room for {room}");
            if is_granted { Demand::Computation } else { Demand::Nothing }
        })
    }

    fn lose_file(&mut self, id: BlockId) {
        if !self.is_locked(&id) && !self.is_in_memory(&id) && self.blocks.remove(&id).is_some() {
            rule("a block whose file is gone fails one read", || {
                self.store.remove(&id).unwrap();
                assert!(wait(self.node.get(&id)).is_err_and(|error| error.is_block_lost()), "{id}");
            });
        }
    }

    /// Removes or discards a block or its group. A removal that has to wait is cancelled.
    fn remove(&mut self, id: BlockId, rng: &mut TestRng) {
        let is_member = |other: &&BlockId| other.group() == id.group();
        let group = Vec::from_iter(self.ids.iter().filter(is_member).cloned());
        let doomed = rule("a removal waits for locks, and for nothing else", || {
            match (rng.random_range(0..5), id.group(), id.rdd()) {
                (0, Some(owner), _) => {
                    wait(self.node.master().discard_group(owner)).unwrap();
                    group
                }
                (1, _, Some(rdd)) => {
                    let waits = self.node.remove_rdd(rdd).now_or_never().is_none();
                    assert_eq!(waits, group.iter().any(|id| self.is_locked(id)), "RDD {rdd}");
                    group
                }
                (2, ..) => {
                    let waits = self.node.remove_block(&id).now_or_never().is_none();
                    assert_eq!(waits, self.is_locked(&id), "{id}");
                    if waits { vec![] } else { vec![id] }
                }
                _ => {
                    self.node.discard_block(&id);
                    vec![id]
                }
            }
        });
        self.discarded.extend(doomed);
    }
}
