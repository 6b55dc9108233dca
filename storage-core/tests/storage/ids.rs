use charcloth_storage_core::BlockId::{self, *};
use proptest::prelude::*;
use uuid::Uuid;

fn examples() -> Vec<(&'static str, BlockId)> {
    let (shuffle, map, reduce) = (1, 2, 3);
    let (stream, unique) = (4, 5);
    let [executor, session, worker, hash] = ["e", "s", "w", "h"].map(String::from);
    vec![
        ("rdd_1_2", Rdd { rdd: 1, partition: 2 }),
        ("shuffle_1_2_3", Shuffle { shuffle, map, reduce }),
        ("shuffle_1_2_3_4", ShuffleBatch { shuffle, map, start: 3, end: 4 }),
        ("shuffle_1_2_3.data", ShuffleData { shuffle, map, reduce }),
        ("shuffle_1_2_3.index", ShuffleIndex { shuffle, map, reduce }),
        ("shuffle_1_2_3.checksum", ShuffleChecksum { shuffle, map, reduce }),
        ("broadcast_7", Broadcast { broadcast: 7, field: String::new() }),
        ("broadcast_7_piece0", BlockId::broadcast_piece(7, 0)),
        ("taskresult_60", TaskResult { task: 60 }),
        ("input-4-5", Stream { stream, unique }),
        ("python-stream-4-5", PythonStream { stream, unique }),
        ("cache_s_h", Cache { session: session.clone(), hash }),
        ("python_worker_log_9_e_s_w", PythonWorkerLog { time: 9, executor, session, worker }),
        ("temp_local_00000000-0000-0000-0000-00000000000a", TempLocal(Uuid::from_u128(10))),
        ("temp_shuffle_00000000-0000-0000-0000-00000000000b", TempShuffle(Uuid::from_u128(11))),
        ("test_a_b", Test("a_b".into())),
    ]
}

#[test]
fn every_kind_prints_and_parses_as_in_spark() {
    for (name, id) in examples() {
        assert_eq!(id.to_string(), name);
        assert_eq!(name.parse::<BlockId>().unwrap(), id);
    }
}

#[test]
fn four_kinds_count_as_shuffle_blocks() {
    let shuffles = examples().into_iter().filter(|(_, id)| id.is_shuffle());
    assert_eq!(
        shuffles.map(|(name, _)| name).collect::<Vec<_>>(),
        ["shuffle_1_2_3", "shuffle_1_2_3_4", "shuffle_1_2_3.data", "shuffle_1_2_3.index"]
    );
}

#[test]
fn an_unknown_or_partly_matching_name_is_an_error_that_names_it() {
    let names = "myblock rdd_1 rdd_1_2_3 rdd_1_2x xrdd_1_2 shuffle_1_2_3. shuffle_1_2_3.zip \
                 broadcast_1_ temp_local_x test test_a/b test_%4 test_%FF input-1";
    for name in names.split(' ').chain([""]) {
        let error = name.parse::<BlockId>().unwrap_err();
        assert!(error.to_string().contains(&format!("'{name}'")), "{error}");
    }
}

#[test]
fn numbers_are_non_negative_decimals_of_their_own_width() {
    for name in ["rdd_4294967295_0", "shuffle_0_4294967296_0", "broadcast_4294967296"] {
        assert!(name.parse::<BlockId>().is_ok(), "{name}");
    }
    for name in ["rdd_4294967296_0", "rdd_-1_0", "rdd_+1_0", "taskresult_18446744073709551616"] {
        assert!(name.parse::<BlockId>().is_err(), "{name}");
    }
}

pub fn any_id() -> impl Strategy<Value = BlockId> {
    let text = || prop_oneof![".*", "[a_%/.0-]{0,6}"];
    let parts = (any::<(u32, u32, u32, u64, u128)>(), text(), text(), text());
    parts.prop_flat_map(|((a, b, c, long, uuid), x, y, z)| {
        prop::sample::select(vec![
            Rdd { rdd: a, partition: b },
            Shuffle { shuffle: a, map: long, reduce: b },
            ShuffleBatch { shuffle: a, map: long, start: b, end: c },
            ShuffleData { shuffle: a, map: long, reduce: b },
            ShuffleIndex { shuffle: a, map: long, reduce: b },
            ShuffleChecksum { shuffle: a, map: long, reduce: b },
            Broadcast { broadcast: long, field: x.clone() },
            TaskResult { task: long },
            Stream { stream: a, unique: long },
            PythonStream { stream: a, unique: long },
            Cache { session: x.clone(), hash: y.clone() },
            Test(x.clone()),
            PythonWorkerLog { time: long, executor: x, session: y, worker: z },
            TempLocal(Uuid::from_u128(uuid)),
            TempShuffle(Uuid::from_u128(uuid)),
        ])
    })
}

proptest! {
    #[test]
    fn every_id_parses_back_from_its_name(id in any_id()) {
        prop_assert_eq!(id.to_string().parse::<BlockId>().unwrap(), id);
    }

    #[test]
    fn no_name_reaches_outside_its_folder(id in any_id()) {
        let name = id.to_string();
        prop_assert!(!name.contains(['/', '\\', ':', '\0']) && !name.starts_with('.'));
    }

    #[test]
    fn whatever_parses_prints_the_same(
        name in "(rdd|shuffle|broadcast|test|cache|input)([_-][0-9a%é+.]{0,3}){0,4}",
    ) {
        if let Ok(id) = name.parse::<BlockId>() {
            prop_assert_eq!(id.to_string(), name);
        }
    }
}
