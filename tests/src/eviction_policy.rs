//! The conformance suite for [`EvictionPolicy`].

use std::collections::BTreeSet;
use std::time::Duration;

use charcloth_storage_core::EvictionPolicy;
use proptest::prelude::RngExt;

use crate::blocks::block_id;
use crate::rule::rule;
use crate::{for_seeds, pick};

/// Tells each of several new policies of blocks that come, are read, go and come back, and panics
/// unless it always ranks just those in memory. Their order is the policy's own business.
pub fn check<P: EvictionPolicy>(new_policy: impl Fn() -> P) {
    for_seeds(24, |rng| {
        let (mut policy, mut in_memory) = (new_policy(), BTreeSet::new());
        for _ in 0..150 {
            let id = block_id(rng);
            if id.is_shuffle() {
                continue;
            }
            let name = rule("a policy takes blocks of any size, in any order", || {
                if in_memory.insert(id.clone()) {
                    let cost = Duration::from_millis(pick(rng, &[0, 1, 1, 1 << 30]));
                    policy.stored_at_cost(&id, pick(rng, &[0, 1, 1, 1000, 1 << 40]), cost);
                    "a stored block joins the victims, whatever its size"
                } else if rng.random_bool(0.6) {
                    policy.used(&id);
                    "a block that is used stays among the victims, once"
                } else {
                    in_memory.remove(&id);
                    policy.removed(&id);
                    "a removed block leaves the victims, and no other does"
                }
            });
            rule(name, || {
                // One more than there should be, so that an endless ranking fails too.
                let mut victims = Vec::from_iter(policy.victims().take(in_memory.len() + 1));
                victims.sort();
                assert_eq!(victims, Vec::from_iter(&in_memory), "after {id}");
            });
        }
    });
}
