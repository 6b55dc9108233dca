//! Jobs that are rebuilt from their recipes, as an executor would.

use charcloth_storage_core::serial;

use crate::support::*;

type Functions = Builders<RddContext>;

fn pairs(ctx: &RddContext, count: i64) -> Rdd<Pair> {
    ctx.range(0..count, ctx.default_parallelism()).key_by(|n| n % 5)
}

fn sums(_: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
    pairs.reduce_by_key(|a, b| a + b)
}

fn split_at(_: &RddContext, (pairs, bound): (Rdd<Pair>, i64)) -> Rdd<Pair> {
    pairs.partition_by(Partitioning::by(Below(bound)))
}

fn lengths(ctx: &RddContext, path: String) -> Rdd<Pair> {
    ctx.text_file(path).map(|line| (line.len() as i64, 1))
}

fn scaled(_: &RddContext, args: (Rdd<Pair>, Broadcast<i64>, Accumulator<u64>)) -> Rdd<Pair> {
    let (pairs, factor, seen) = args;
    counting(&pairs.values(), &seen).map_with(&factor, |factor, n| (*n, n * factor))
}

fn gather(_: &RddContext, rdds: Vec<Rdd<Pair>>) -> Job<Vec<Vec<Pair>>> {
    rdds.into_iter().reduce(|all, next| all.union(&next)).unwrap().collect_partitions()
}

fn functions() -> Functions {
    let mut functions = Functions::default();
    functions.register(pairs);
    functions.register(sums);
    functions.register(split_at);
    functions.register(lengths);
    functions.register(scaled);
    functions.register(gather);
    functions
}

/// A driver, and an executor with other settings that shares its master.
struct Cluster {
    functions: Functions,
    driver: App,
    executor: App,
}

impl Cluster {
    fn new() -> Self {
        let driver = App::with_settings(|settings| {
            settings.default_parallelism = 3.try_into().ok();
            settings.max_partition_bytes = 4.try_into().unwrap();
        });
        let peer = driver.block_manager();
        let executor = App::with(|setup| Setup { blocks: setup.blocks.peer_of(peer), ..setup });
        Self { functions: functions(), driver, executor }
    }

    fn call<A: Portable, P: Product>(&self, f: impl Fn(&RddContext, A) -> P + 'static, a: A) -> P {
        self.functions.call(&self.driver, f, a)
    }

    fn rebuild<R: 'static>(&self, job: &Job<R>) -> Result<Job<R>> {
        let bytes = serial::to_bytes(&block_on(job.recipe())?).unwrap();
        block_on(self.functions.rebuild(&self.executor, &serial::from_bytes(&bytes).unwrap()))
    }

    /// The partitions of `rdd`, as the executor computes them.
    #[track_caller]
    fn remotely(&self, rdd: &Rdd<Pair>) -> Vec<Vec<Pair>> {
        self.rebuild(&self.call(gather, vec![rdd.clone()])).unwrap().run()
    }

    #[track_caller]
    fn assert_refuses<R: 'static>(&self, job: &Job<R>, reason: &str) {
        let error = self.rebuild(job).unwrap_err();
        assert!(matches!(error, RddError::NotPortable(_)));
        assert_says(error, reason);
    }
}

#[test]
fn a_rebuilt_job_has_the_drivers_partitions_whatever_its_own_parallelism() {
    let cluster = Cluster::new();
    let source = cluster.call(pairs, 50);
    let job = cluster.call(gather, vec![cluster.call(sums, source.clone()), source]);
    let rebuilt = cluster.rebuild(&job).unwrap().run();
    assert_eq!((rebuilt.len(), cluster.driver.stages.take()), (6, vec![]));
    assert_eq!(rebuilt, job.run());
}

#[test]
fn broadcasts_and_accumulators_in_an_argument_are_the_drivers() {
    let cluster = Cluster::new();
    let (factor, seen) = (cluster.driver.broadcast(10).run(), cluster.driver.accumulator(0));
    let rdd = cluster.call(scaled, (cluster.call(pairs, 3), factor, seen.clone()));
    assert_eq!(cluster.remotely(&rdd), [[(0, 0)], [(1, 10)], [(2, 20)]]);
    assert_eq!(seen.value(), 3);
    drop((rdd, seen));
    cluster.driver.assert_empty();
}

#[test]
fn an_executors_blocks_outlive_its_job_and_go_with_the_drivers_handle() {
    let cluster = Cluster::new();
    let Cluster { driver, executor, .. } = &cluster;
    let source = cluster.call(pairs, 50).persist(StorageLevel::DISK_ONLY).unwrap();
    let rdd = cluster.call(sums, source.clone());
    let expected = cluster.remotely(&rdd);
    assert_eq!((executor.cached(&source), driver.cached(&source)), (vec![0, 1, 2], vec![]));
    assert_eq!((source.storage_info().run().cached_partitions, executor.files().len()), (3, 3));
    assert_eq!((executor.clean(), executor.map_tasks().len()), (vec![], 1));
    assert_eq!((cluster.remotely(&rdd), executor.map_tasks().len()), (expected, 0));

    drop((source, rdd));
    driver.assert_empty();
    executor.assert_empty();
}

#[test]
fn unpersist_reaches_executors_and_outlasts_the_builders_own_mark() {
    fn cached(ctx: &RddContext, count: i64) -> Rdd<Pair> {
        pairs(ctx, count).cache()
    }

    let mut cluster = Cluster::new();
    cluster.functions.register(cached);
    let rdd = cluster.call(cached, 9);
    cluster.remotely(&rdd);
    assert_eq!(cluster.driver.blocks().len(), 3);
    rdd.unpersist();
    cluster.remotely(&rdd);
    assert_eq!(cluster.driver.blocks(), []);
}

#[test]
fn an_executor_reads_the_splits_that_the_driver_listed() {
    let cluster = Cluster::new();
    cluster.driver.write("in/first", "a\nbb\nccc\nbb\n");
    let lines = cluster.call(lengths, cluster.driver.path("in"));
    let rdds = [cluster.call(sums, lines.clone()), lines];
    let expected = rdds.each_ref().map(|rdd| rdd.collect_partitions().run());
    cluster.driver.write("in/second", "late");
    assert_eq!(rdds.map(|rdd| cluster.remotely(&rdd)), expected);
}

#[test]
fn a_checkpointed_argument_is_read_from_its_files_and_keeps_its_partitioner() {
    let cluster = Cluster::new();
    let path = cluster.driver.write("in", "a\nbb\nccc\nbb\n");
    let saved = cluster.call(sums, cluster.call(lengths, path.clone()));
    let rdd = cluster.call(sums, saved.clone());
    saved.checkpoint().run();
    std::fs::remove_file(path).unwrap();
    assert_eq!(cluster.remotely(&rdd), rdd.collect_partitions().run());
    assert!(cluster.executor.map_tasks().is_empty());
    cluster.driver.clean();
    assert_eq!(cluster.driver.blocks(), []);
}

#[test]
fn a_checkpointed_argument_keeps_a_partitioner_of_the_users() {
    let cluster = Cluster::new();
    let path = cluster.driver.write("in", "a\nbb\nccc\nbb\n");
    let saved = cluster.call(split_at, (cluster.call(lengths, path.clone()), 2));
    let rdd = cluster.call(sums, saved.clone());
    saved.checkpoint().run();
    std::fs::remove_file(path).unwrap();
    assert_eq!(cluster.remotely(&rdd), [vec![(1, 1)], vec![(2, 2), (3, 1)]]);
    drop((saved, rdd));
    cluster.driver.assert_empty();
}

#[test]
fn a_builder_may_call_another_or_hand_back_its_argument() {
    fn nested(ctx: &RddContext, count: i64) -> Rdd<Pair> {
        let functions = functions();
        functions.call(ctx, sums, functions.call(ctx, pairs, count))
    }

    let mut cluster = Cluster::new();
    cluster.functions.register(nested);
    let placed = cluster.call(split_at, (cluster.call(nested, 20), 2));
    let same = cluster.call(split_at, (placed.clone(), 2));
    assert_eq!(same.id(), placed.id());
    assert_eq!(cluster.remotely(&same), placed.collect_partitions().run());
}

#[test]
fn a_chain_of_ten_thousand_calls_is_rebuilt() {
    fn add_one(_: &RddContext, pairs: Rdd<Pair>) -> Rdd<Pair> {
        pairs.map_values(|n| n + 1)
    }

    on_a_small_stack(|| {
        let mut cluster = Cluster::new();
        cluster.functions.register(add_one);
        let rdd = (0..10_000).fold(cluster.call(pairs, 1), |rdd, _| cluster.call(add_one, rdd));
        assert_eq!(cluster.remotely(&rdd).concat(), [(0, 10_000)]);
    });
}

#[test]
fn what_no_registered_builder_made_has_no_recipe() {
    let cluster = Cluster::new();
    let rdd = cluster.call(pairs, 9);
    cluster.assert_refuses(&rdd.count(), &format!("the action at {}", file!()));
    cluster
        .assert_refuses(&cluster.call(|_, rdd: Rdd<Pair>| rdd.count(), rdd.clone()), "registered");
    let stray = rdd.filter(|_| true);
    cluster.assert_refuses(&cluster.call(gather, vec![stray]), &format!("(filter at {}", file!()));

    let mut job = cluster.call(gather, vec![rdd]);
    (&mut job).run();
    cluster.assert_refuses(&job, "it has finished");
}

#[test]
fn a_recipe_needs_its_builders_its_driver_and_its_result_type() {
    let Cluster { functions, driver, executor } = &Cluster::new();
    let job = functions.call(driver, gather, vec![functions.call(driver, pairs, 9)]);
    let recipe = job.recipe().run();
    let error = Functions::default().rebuild::<u64>(executor, &recipe).error();
    assert_says(error, "builders::pairs: it is not registered");
    assert_says(functions.rebuild::<u64>(&App::new(), &recipe).error(), "has not joined");
    assert_says(functions.rebuild::<u64>(executor, &recipe).error(), "its result is no u64");
}

#[test]
fn builders_that_share_a_name_are_refused() {
    let mut cluster = Cluster::new();
    let (one, two) = (
        |ctx: &RddContext, (): ()| ctx.range(0..1, 1).count(),
        |ctx: &RddContext, (): ()| ctx.range(0..2, 1).count(),
    );
    cluster.functions.register(one);
    cluster.functions.register(one);
    let job = cluster.call(one, ());
    assert_eq!(cluster.rebuild(&job).unwrap().run(), 1);
    cluster.functions.register(two);
    cluster.assert_refuses(&job, "several builders have that name");
}

#[test]
fn a_builder_that_is_not_deterministic_is_refused() {
    fn fickle(ctx: &RddContext, more_on_driver: bool) -> Job<u64> {
        let is_driver = format!("{ctx:?}").contains("default_parallelism: Some");
        let rdd = ctx.range(0..9, 1);
        if is_driver == more_on_driver { rdd.coalesce(1).count() } else { rdd.count() }
    }

    let mut cluster = Cluster::new();
    cluster.functions.register(fickle);
    cluster.assert_refuses(&cluster.call(fickle, true), "fewer RDDs");
    cluster.assert_refuses(&cluster.call(fickle, false), "more RDDs");
}

#[test]
fn a_handle_that_is_gone_is_named() {
    let cluster = Cluster::new();
    let Cluster { functions, driver, executor } = &cluster;
    let (factor, seen) = (driver.broadcast(10).run(), driver.accumulator(0));
    let rdd = cluster.call(scaled, (cluster.call(pairs, 3), factor.clone(), seen));
    let job = cluster.call(gather, vec![rdd]);
    let recipe = job.recipe().run();
    factor.destroy().run();
    cluster.assert_refuses(&job, "destroyed");
    drop(job);
    assert_says(functions.rebuild::<u64>(executor, &recipe).error(), "has been dropped");
}

#[test]
fn handles_travel_only_in_a_builders_argument() {
    let app = App::new();
    assert!(serial::to_bytes(&app.range(0..1, 1)).is_err());
    assert!(serial::from_bytes::<Rdd<i64>>(&[0]).is_err());
    let bytes = serial::to_bytes(&app.broadcast(1_i64).run()).unwrap();
    assert!(serial::from_bytes::<Broadcast<i64>>(&bytes).is_err());
}
