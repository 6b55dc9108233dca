//! Random programs, whose blocks are cached, evicted and lost at random.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::support::*;

#[derive(Clone, Debug)]
enum Step {
    Rekey(i64),
    Filter(i64),
    Repeat,
    Union(Index),
    Coalesce(usize),
    Repartition(usize),
    PartitionBy(usize),
    Sum,
    CountGroups,
    Distinct,
    Join(Index),
    Rank,
}

/// What happens between two steps, and must change no answer.
#[derive(Clone, Debug)]
enum Event {
    Persist(StorageLevel),
    Unpersist(Index),
    Checkpoint,
    Count,
    First,
    Evict,
    Lose(Index),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        (1..400_i64).prop_map(Step::Rekey),
        (1..4_i64).prop_map(Step::Filter),
        any::<Index>().prop_map(Step::Union),
        (1..4_usize).prop_map(Step::Coalesce),
        (1..4_usize).prop_map(Step::Repartition),
        (1..4_usize).prop_map(Step::PartitionBy),
        any::<Index>().prop_map(Step::Join),
        select(&[Step::Sum, Step::CountGroups]),
        select(&[Step::Repeat, Step::Distinct, Step::Rank]),
    ]
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => select(levels().collect_vec()).prop_map(Event::Persist),
        1 => any::<Index>().prop_map(Event::Unpersist),
        4 => select(&[Event::Checkpoint, Event::Count, Event::Count, Event::First, Event::Evict]),
        3 => any::<Index>().prop_map(Event::Lose),
    ]
}

impl Step {
    fn on_rdds(&self, earlier: &[Rdd<Pair>]) -> Rdd<Pair> {
        let rdd = earlier.last().unwrap();
        let sum = |rdd: &Rdd<Pair>| rdd.reduce_by_key(|a, b| a.wrapping_add(*b));
        match *self {
            Self::Rekey(keys) => rdd.map(move |&(key, value)| (value % keys, key)),
            Self::Filter(by) => rdd.filter(move |(_, value)| value % by != 0),
            Self::Repeat => rdd.flat_map(|&pair, out| out.extend((0..pair.1 % 3).map(|_| pair))),
            Self::Union(other) => rdd.union(other.get(earlier)),
            Self::Coalesce(partitions) => rdd.coalesce(partitions),
            Self::Repartition(partitions) => rdd.repartition(partitions),
            Self::PartitionBy(partitions) => rdd.partition_by(partitions),
            Self::Sum => sum(rdd),
            Self::CountGroups => rdd.group_by_key().map_values(|group| group.len() as i64),
            Self::Distinct => rdd.distinct(),
            Self::Join(other) => rdd
                .left_outer_join(&sum(other.get(earlier)))
                .map_values(|(value, sum)| value ^ sum.unwrap_or(1)),
            Self::Rank => {
                rdd.sort_by(|pair| *pair).zip_with_index().map(|(pair, at)| (pair.0, *at as i64))
            }
        }
    }

    fn on_vectors(&self, earlier: &[Vec<Pair>]) -> Vec<Pair> {
        let all = earlier.last().unwrap().iter().copied();
        let sum = |pairs: &[Pair]| {
            pairs.iter().copied().into_grouping_map().reduce(|a, _, b| a.wrapping_add(b))
        };
        match *self {
            Self::Rekey(keys) => all.map(|(key, value)| (value % keys, key)).collect(),
            Self::Filter(by) => all.filter(|(_, value)| value % by != 0).collect(),
            Self::Repeat => all.flat_map(|pair| (0..pair.1 % 3).map(move |_| pair)).collect(),
            Self::Union(other) => all.chain(other.get(earlier).clone()).collect(),
            Self::Coalesce(_) | Self::Repartition(_) | Self::PartitionBy(_) => all.collect(),
            Self::Sum => sum(&all.collect_vec()).into_iter().collect(),
            Self::CountGroups => {
                all.into_grouping_map().fold(0, |count, _, _| count + 1).into_iter().collect()
            }
            Self::Distinct => all.unique().collect(),
            Self::Join(other) => {
                let sums = sum(&other.get(earlier)[..]);
                all.map(|(key, value)| (key, value ^ sums.get(&key).unwrap_or(&1))).collect()
            }
            Self::Rank => all.sorted().map(|pair| pair.0).zip(0..).collect(),
        }
    }
}

impl Event {
    fn happen(&self, app: &App, rdds: &[Rdd<Pair>], expected: &[Pair]) {
        let rdd = rdds.last().unwrap();
        match self {
            Self::Persist(level) => {
                rdd.unpersist();
                drop(rdd.persist(*level).unwrap());
            }
            Self::Unpersist(which) => which.get(rdds).unpersist(),
            Self::Checkpoint => rdd.checkpoint().run(),
            Self::Count => assert_eq!(rdd.count().run(), expected.len() as u64),
            Self::First => match rdd.first().run() {
                Some(first) => assert!(expected.contains(&first)),
                None => assert_eq!(expected, []),
            },
            Self::Evict => {
                // The cleaner may be holding a block that it is about to remove.
                app.clean();
                app.evict_all();
            }
            Self::Lose(which) => {
                let blocks = app.blocks();
                if !blocks.is_empty() {
                    app.remove(which.get(&blocks));
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn storage_changes_neither_the_records_of_a_program_nor_their_places(
        count in prop_oneof![0..8_i64, 0..1500_i64],
        keys in 1..1000_i64,
        partitions in 1..4_usize,
        memory in select(&[NO_MEMORY, 8 << 10, 64 << 10, 64 << 20]),
        program in vec((step(), vec(event(), 0..4)), 1..7),
    ) {
        let (calm, app) = (App::new(), App::with_memory(memory));
        let mut vectors = vec![(0..count).map(|n| (n % keys, n)).collect_vec()];
        let mut plain = vec![calm.pairs(count, keys, partitions)];
        let mut rdds = vec![app.pairs(count, keys, partitions)];
        for (step, events) in &program {
            vectors.push(step.on_vectors(&vectors));
            plain.push(step.on_rdds(&plain));
            rdds.push(step.on_rdds(&rdds));
            events.iter().for_each(|event| event.happen(&app, &rdds, vectors.last().unwrap()));
        }

        let expected = plain.pop().unwrap().collect_partitions().run();
        let records = expected.concat().into_iter().sorted().collect_vec();
        prop_assert_eq!(records, vectors.pop().unwrap().into_iter().sorted().collect_vec());
        for _ in 0..2 {
            prop_assert_eq!(&rdds.last().unwrap().collect_partitions().run(), &expected);
        }
        drop(rdds);
        app.assert_empty();
    }
}
