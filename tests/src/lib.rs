//! Property-based tests that you can point at your own Charcloth plug-ins.
//!
//! Each plug-in trait has a module whose `check` tries an implementation on random input, and
//! panics if it breaks the trait's contract. Call it from a plain `#[test]`:
//!
//! ```
//! use charcloth_storage_core::{BlockId, EvictionPolicy};
//! use charcloth_tests::block_manager::{self, Plugins};
//! use charcloth_tests::eviction_policy;
//!
//! #[derive(Default)]
//! struct OldestFirst(Vec<BlockId>);
//!
//! impl EvictionPolicy for OldestFirst {
//!     fn stored(&mut self, id: &BlockId, _size: u64) {
//!         self.0.push(id.clone());
//!     }
//!
//!     fn used(&mut self, _id: &BlockId) {}
//!
//!     fn removed(&mut self, id: &BlockId) {
//!         self.0.retain(|other| other != id);
//!     }
//!
//!     fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
//!         Box::new(self.0.iter())
//!     }
//! }
//!
//! // The policy alone, and then inside a block manager that is short of memory.
//! eviction_policy::check(OldestFirst::default);
//! block_manager::check(|| Plugins { policy: Box::<OldestFirst>::default(), ..Plugins::default() });
//! ```
//!
//! A failure names the rule and the seed. Had `removed` done nothing, it would begin and end:
//!
//! ```text
//! broken rule: a removed block leaves the victims, and no other does
//! ...
//! replay with CHARCLOTH_TEST_SEED=0
//! ```
//!
//! # The suites
//!
//! | For | Use |
//! |---|---|
//! | Storage | [`block_store`], [`block_codec`], [`eviction_policy`], [`master`], [`block_transfer`], [`replication_policy`] |
//! | A store, a policy and a master at work in a node | [`block_manager`] |
//! | Columns | [`encoding`], on the awkward Arrow arrays of [`arrays`] |
//! | Broadcasts | [`broadcast_factory`] |
//! | RDDs | [`stage_runner`], [`partitioner`], [`record_codec`] |
//! | A whole context at work on RDDs | [`pipelines`] |
//! | A whole context at work on SQL | `queries` and `slt`, with the feature `sql` |
//! | A whole context on failing disks, or with many clients | `faults` and `soak`, with the feature `sql` |
//!
//! A `CleanerListener` only hears of what has happened, so it has no contract to check.
//!
//! `sql` is a default feature, and brings in DataFusion. The other suites build without it.
//!
//! # Your own values
//!
//! A codec or a partitioner is for a type of yours, so its suite asks how to make random values:
//!
//! ```
//! use charcloth_rdd::{Partitioner, Partitioning};
//! use charcloth_tests::{RngExt, partitioner, pick};
//!
//! #[derive(PartialEq)]
//! struct Remainder(usize);
//!
//! impl Partitioner<i64> for Remainder {
//!     fn partitions(&self) -> usize {
//!         self.0
//!     }
//!
//!     fn partition(&self, key: &i64) -> usize {
//!         key.rem_euclid(self.0 as i64) as usize
//!     }
//! }
//!
//! partitioner::check(
//!     |rng| Partitioning::by(Remainder(pick(rng, &[1, 2, 7]))),
//!     |rng| rng.random_range(-50..50),
//! );
//! ```
//!
//! # Seeds
//!
//! Every run tries the same cases. `CHARCLOTH_TEST_SCALE=100` tries a hundred times as many, and
//! `CHARCLOTH_TEST_SEED` only the one that it names. [`for_seeds`] gives your own tests the same.

pub mod arrays;
pub mod block_codec;
pub mod block_manager;
pub mod block_store;
pub mod block_transfer;
pub mod blocks;
pub mod broadcast_factory;
pub mod encoding;
pub mod eviction_policy;
#[cfg(feature = "sql")]
pub mod faults;
pub mod master;
pub mod partitioner;
pub mod pipelines;
#[cfg(feature = "sql")]
pub mod queries;
pub mod record_codec;
pub mod replication_policy;
mod rule;
mod seeds;
#[cfg(feature = "sql")]
pub mod slt;
#[cfg(feature = "sql")]
pub mod soak;
pub mod stage_runner;

pub use proptest::prelude::RngExt;
pub use proptest::test_runner::TestRng;
pub use seeds::{for_seeds, pick};

/// Compiles the examples in the manual that are whole programs.
#[cfg(all(doctest, feature = "sql"))]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/plugins.md")]
    struct Plugins;
}
