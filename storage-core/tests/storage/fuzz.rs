//! Random and mutated bytes, as block files and as block names.

use std::fs;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::ids::any_id;
use crate::support::*;

#[derive(Clone, Debug)]
enum Mutation {
    Flip(Index, u8),
    Insert(Index, Vec<u8>),
    Delete(Index),
    Swap(Index, Index),
    Truncate(Index),
    Replace(Vec<u8>),
}

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let at = any::<Index>;
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"_-.%+09aF\xff"[..])];
    let mutation = prop_oneof![
        (at(), 0..8u8).prop_map(|(at, bit)| Mutation::Flip(at, bit)),
        (at(), vec(byte, 1..9)).prop_map(|(at, bytes)| Mutation::Insert(at, bytes)),
        at().prop_map(Mutation::Delete),
        (at(), at()).prop_map(|(a, b)| Mutation::Swap(a, b)),
        at().prop_map(Mutation::Truncate),
        vec(any::<u8>(), 0..300).prop_map(Mutation::Replace),
    ];
    vec(mutation, 1..4)
}

fn mutate(mut bytes: Vec<u8>, mutations: Vec<Mutation>) -> Vec<u8> {
    for mutation in mutations {
        let len = bytes.len();
        match mutation {
            Mutation::Replace(other) => bytes = other,
            Mutation::Insert(at, more) => {
                let at = at.index(len + 1);
                bytes.splice(at..at, more);
            }
            _ if len == 0 => {}
            Mutation::Flip(at, bit) => bytes[at.index(len)] ^= 1 << bit,
            Mutation::Delete(at) => drop(bytes.remove(at.index(len))),
            Mutation::Swap(a, b) => bytes.swap(a.index(len), b.index(len)),
            Mutation::Truncate(at) => bytes.truncate(at.index(len)),
        }
    }
    bytes
}

fn content() -> impl Strategy<Value = Vec<Vec<Option<Bytes>>>> {
    let section = vec(any::<u8>(), 0..40).prop_map(|bytes| Some(bytes.into()));
    vec(vec(section, 0..4), 0..4)
}

proptest! {
    #[test]
    fn a_file_gives_what_was_written_or_is_lost(content in content(), mutations in mutations()) {
        let node = Node::new(0);
        let chunks = content.iter().map(|sections| Arc::new(Columns(sections.clone())) as _);
        node.put(id("a"), DISK_ONLY, codec(), &Vec::from_iter(chunks)).unwrap();
        let file = node.files().remove(0);
        let written = fs::read(&file).unwrap();
        let mutated = mutate(written.clone(), mutations);
        fs::write(&file, &mutated).unwrap();

        let read = now(node.get(&id("a"))).and_then(|reader| {
            let reader = reader.unwrap();
            (0..reader.len()).map(|at| Ok(columns(&reader.chunk(at)?).to_vec())).collect()
        });
        if mutated.starts_with(&written) {
            prop_assert_eq!(read.ok(), Some(content));
        } else {
            prop_assert!(read.is_err_and(|error| error.is_block_lost()));
            node.assert_empty();
        }
    }

    #[test]
    fn a_mutated_name_is_refused_or_is_its_ids_only_name(id in any_id(), changes in mutations()) {
        let name = mutate(id.to_string().into(), changes);
        let name = String::from_utf8_lossy(&name);
        match name.parse::<BlockId>() {
            Ok(id) => prop_assert_eq!(id.to_string(), name),
            Err(error) => prop_assert!(matches!(error, StorageError::UnknownBlockName(_))),
        }
    }
}
