use std::sync::Arc;

use crate::support::*;

#[test]
fn unpersist_clears_only_the_executors_which_then_fetch_again() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(2500));
    let (remote, on_driver) = (executor.attach(&shared), driver.blocks.memory_used());
    for handle in [&shared, &remote] {
        assert_eq!(*remote.value().unwrap(), noise(2500));
        assert_eq!(driver.wire.take_requests().len(), 3);
        block_on(handle.unpersist()).unwrap();
        executor.assert_empty();
        assert_eq!(driver.blocks.memory_used(), on_driver);
    }
}

#[test]
fn destroy_removes_every_copy_and_spares_other_broadcasts() {
    let (driver, [executor]) = cluster();
    let [doomed, other] = [(); 2].map(|()| driver.broadcast(noise(2500)));
    let remote = executor.attach(&doomed);
    remote.value().unwrap();
    driver.evict_everything();

    block_on(doomed.destroy()).unwrap();
    executor.assert_empty();
    assert!(remote.value().is_err());
    assert_eq!(*executor.read(&other), noise(2500));
    block_on(other.destroy()).unwrap();
    driver.assert_all_empty();
}

#[test]
fn any_use_after_destroy_says_where_it_was_destroyed() {
    let (driver, []) = cluster();
    let shared = driver.broadcast(1);
    let (clone, _still_held) = (shared.clone(), shared.value().unwrap());
    let (destroying, line) = (shared.destroy(), line!());
    block_on(destroying).unwrap();
    for error in [
        clone.value().unwrap_err(),
        clone.descriptor().unwrap_err(),
        block_on(clone.unpersist()).unwrap_err(),
        block_on(clone.destroy()).unwrap_err(),
    ] {
        let expected =
            format!("broadcast 0 was used after it was destroyed at {}:{line}:", file!());
        assert!(error.to_string().starts_with(&expected), "{error}");
    }
    block_on(clone.removal()).unwrap();
}

#[test]
fn a_removal_holds_no_node_and_does_nothing_until_it_is_awaited() {
    let (driver, [executor]) = cluster();
    let owners = || (Arc::strong_count(&driver.blocks), Arc::strong_count(&driver.manager));
    let before = owners();
    let shared = driver.broadcast(noise(2500));
    let removal = shared.removal();
    assert_eq!(*executor.read(&shared), noise(2500));
    drop(shared);
    assert_eq!(owners(), before);

    block_on(removal).unwrap();
    driver.assert_all_empty();
    executor.assert_empty();
}
