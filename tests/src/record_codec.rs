//! The conformance suite for [`RecordCodec`].

use std::fmt::Debug;
use std::ops::ControlFlow;

use charcloth_rdd::RecordCodec;
use proptest::test_runner::TestRng;

use crate::blocks::misaligned;
use crate::rule::{on_threads, rule};
use crate::{for_seeds, pick};

/// Panics unless `codec` gives back short and long runs of the records that `new_record` makes.
pub fn check<T: PartialEq + Debug + Sync>(
    codec: &dyn RecordCodec<T>,
    new_record: impl Fn(&mut TestRng) -> T,
) {
    let decode = |bytes: &[u8], records: &[T]| {
        let found = codec.decode(bytes, records.len()).unwrap();
        let mut one_by_one = Vec::new();
        let mut take = |record| {
            one_by_one.push(record);
            ControlFlow::Continue(())
        };
        codec.decode_each(bytes, records.len(), &mut take).unwrap();
        assert_eq!(one_by_one, found, "the records of decode_each");
        assert_eq!(found.len(), records.len(), "the number of records");
        for (index, (found, expected)) in found.iter().zip(records).enumerate() {
            assert_eq!(found, expected, "record {index} of {}", records.len());
        }
    };
    let round_trip = |records: &[T]| decode(&codec.encode(records).unwrap(), records);
    for_seeds(24, |rng| {
        let runs = [(); 3].map(|()| {
            let count = pick(rng, &[0, 1, 2, 3, 127, 128, 256, 300]);
            Vec::from_iter((0..count).map(|_| new_record(rng)))
        });
        rule("records are decoded as they were encoded, in order", || {
            runs.iter().for_each(|run| round_trip(run));
        });
        rule("runs can be decoded in any order, and more than once", || {
            let encoded = runs.each_ref().map(|run| codec.encode(run).unwrap());
            [1, 0, 2, 0].into_iter().for_each(|index| decode(&encoded[index], &runs[index]));
        });
        rule("bytes may have any alignment", || {
            decode(&misaligned(&codec.encode(&runs[0]).unwrap()), &runs[0]);
        });
        rule("several threads may use a codec at once", || {
            on_threads(|thread| round_trip(&runs[thread % runs.len()]))
        });
    });
}
