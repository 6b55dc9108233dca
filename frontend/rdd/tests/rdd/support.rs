//! A context that can be watched and broken, and ways to hold tasks still. No test needs a runtime.

use std::fmt::Debug;
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;
use std::{fs, mem, thread};

pub use charcloth_cleaner::Cleaned;
use charcloth_cleaner::{CleanerSettings, ContextCleaner};
pub use charcloth_rdd::*;
use charcloth_storage_core::{
    BlockFile, BlockManager, BlockManagerBuilder, BlockStore, DiskBlockManager, DiskStore,
};
pub use charcloth_storage_core::{BlockId, BoxError, StorageLevel};
use futures::FutureExt;
pub use futures::executor::block_on;
pub use itertools::Itertools;
use parking_lot::{Condvar, Mutex};
use tempfile::TempDir;

pub type Pair = (i64, i64);

/// Makes an RDD from another.
pub type Transform<T> = fn(&Rdd<T>) -> Rdd<T>;

/// A budget in which nothing fits, so that all that can go to disk does.
pub const NO_MEMORY: u64 = 8;

/// What a chunk of records takes in memory besides them: a vector and a size.
pub const CHUNK: u64 = size_of::<(Vec<u8>, usize)>() as u64;

pub struct Setup {
    pub blocks: BlockManagerBuilder,
    pub settings: RddSettings,
    pub cleaner: CleanerSettings,
    pub context: RddContextBuilder,
}

/// A context with two cores and a folder of its own.
pub struct App {
    pub ctx: RddContext,
    pub cleaned: Log<Cleaned>,
    /// Each stage that was run, with the partitions of its tasks.
    pub stages: Log<(StageKind, Vec<usize>)>,
    pub disk: Arc<Disk>,
    pub dir: TempDir,
}

impl App {
    pub fn new() -> Self {
        Self::with(|setup| setup)
    }

    pub fn with_memory(bytes: u64) -> Self {
        Self::with(|setup| Setup { blocks: setup.blocks.memory(bytes), ..setup })
    }

    pub fn with_settings(change: impl FnOnce(&mut RddSettings)) -> Self {
        Self::with(|mut setup| {
            change(&mut setup.settings);
            setup
        })
    }

    pub fn with(change: impl FnOnce(Setup) -> Setup) -> Self {
        let dir = TempDir::new().unwrap();
        let mut settings = RddSettings::default();
        settings.cores = NonZero::new(2).unwrap();
        settings.checkpoint_dir = Some(text_of(&dir.path().join("checkpoints")));
        let Setup { blocks, settings, cleaner, context } = change(Setup {
            blocks: BlockManager::builder().memory(64 << 20).off_heap_memory(1 << 20),
            settings,
            cleaner: CleanerSettings::default(),
            context: RddContext::builder(),
        });

        let disk = Arc::new(Disk {
            store: DiskStore::new(DiskBlockManager::new(vec![dir.path().into()], 4).unwrap()),
            is_full: AtomicBool::new(false),
            spills: Counter::default(),
        });
        let blocks = blocks.block_store(disk.clone()).build().unwrap();
        let (cleaned, stages) = (Log::default(), Log::default());
        let heard = cleaned.clone();
        let cleaner = ContextCleaner::start(cleaner, vec![Arc::new(move |what| heard.push(what))]);
        let runner = Recorder(ThreadRunner::new(settings.cores).unwrap(), stages.clone());
        let context = context.settings(settings).stage_runner(Arc::new(runner));
        Self { ctx: context.build(blocks, cleaner.unwrap()).unwrap(), cleaned, stages, disk, dir }
    }

    /// Pairs of each number's remainder by `keys`, and the number.
    pub fn pairs(&self, count: i64, keys: i64, partitions: usize) -> Rdd<Pair> {
        self.range(0..count, partitions).key_by(move |number| number % keys)
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> String {
        text_of(&self.dir.path().join(name))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        text_of(&path)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        files_under(self.dir.path())
    }

    #[track_caller]
    pub fn file_of(&self, block: &BlockId) -> PathBuf {
        self.files().into_iter().find(|file| file.ends_with(block.to_string())).unwrap()
    }

    /// The blocks on every node, reported or not.
    pub fn blocks(&self) -> Vec<BlockId> {
        Vec::from_iter(self.block_manager().master().matching_blocks(&|_| true, true).run())
    }

    pub fn block_names(&self) -> Vec<String> {
        self.blocks().iter().map(BlockId::to_string).sorted().collect()
    }

    /// The partitions of `rdd` that this node holds.
    pub fn cached<T: Record>(&self, rdd: &Rdd<T>) -> Vec<usize> {
        let is_held = |at: &usize| self.block_manager().status(&block(rdd, *at)).is_some();
        (0..rdd.num_partitions().run()).filter(is_held).collect()
    }

    pub fn remove(&self, block: &BlockId) {
        block_on(self.block_manager().remove_block(block));
    }

    /// Takes the whole budget for a moment, as a large query would.
    pub fn evict_all(&self) {
        let memory = self.block_manager().execution_memory();
        assert!(memory.try_acquire(memory.budget(), 0));
    }

    /// What the listener has heard since it was last asked, once the cleaner is idle.
    pub fn clean(&self) -> Vec<Cleaned> {
        block_on(self.cleaner().idle());
        self.cleaned.take()
    }

    /// The shuffle map tasks that have run since this was last called, a list for each stage.
    pub fn map_tasks(&self) -> Vec<Vec<usize>> {
        let stages = self.stages.take().into_iter();
        stages.filter(|(kind, _)| matches!(kind, StageKind::ShuffleMap(_))).map(|s| s.1).collect()
    }

    #[track_caller]
    pub fn assert_no_task_holds_anything(&self) {
        let memory = self.block_manager().execution_memory();
        let unheld = self.block_manager().free_memory() + memory.held_by_blocks();
        assert_eq!(unheld, memory.budget(), "execution memory is held");
        let files = self.files().into_iter().map(|file| text_of(&file));
        let names = self.block_names().into_iter().chain(files);
        assert_eq!(names.filter(|name| name.contains("temp_shuffle")).collect_vec(), [""; 0]);
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        block_on(self.cleaner().idle());
        self.assert_no_task_holds_anything();
        assert_eq!(self.blocks(), []);
        assert!(self.block_manager().master().matching_blocks(&|_| true, false).run().is_empty());
        assert_eq!(self.block_manager().memory_used(), 0);
        assert_eq!(self.files(), Vec::<PathBuf>::new());
        assert_eq!(self.cleaner().tracked(), 0);
    }
}

impl Deref for App {
    type Target = RddContext;

    fn deref(&self) -> &RddContext {
        &self.ctx
    }
}

struct Recorder(ThreadRunner, Log<(StageKind, Vec<usize>)>);

impl StageRunner for Recorder {
    fn run(&self, stage: Stage) {
        self.1.push((stage.kind, stage.tasks.iter().map(Task::partition).collect()));
        self.0.run(stage);
    }
}

pub struct Disk {
    store: DiskStore,
    pub is_full: AtomicBool,
    pub spills: Counter,
}

impl BlockStore for Disk {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        if matches!(id, BlockId::TempShuffle(_)) {
            self.spills.next();
        }
        match self.is_full.load(SeqCst) {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => self.store.create(id),
        }
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        self.store.open(id)
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.store.remove(id)
    }

    fn stop(&self) {
        self.store.stop();
    }
}

/// Waits for a future that can fail.
pub trait Run<T, E: Debug>: Future<Output = Result<T, E>> + Sized {
    #[track_caller]
    fn run(self) -> T {
        block_on(self).unwrap()
    }

    #[track_caller]
    fn error(self) -> E {
        block_on(self).err().expect("it succeeded")
    }
}

impl<T, E: Debug, F: Future<Output = Result<T, E>>> Run<T, E> for F {}

/// Hands a job's first stage to the runner, and does not wait for it.
#[track_caller]
pub fn start<R>(mut job: Job<R>) -> Job<R> {
    assert!((&mut job).now_or_never().is_none(), "it did not have to wait");
    job
}

/// Why a job's task failed.
#[track_caller]
pub fn cause<R>(job: Job<R>) -> RddError {
    match job.error() {
        RddError::Task { cause, .. } => *cause,
        other => panic!("no task failed: {other}"),
    }
}

#[track_caller]
pub fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "'{part}' is not in: {message}");
}

#[track_caller]
pub fn sorted<T: Portable + Ord>(rdd: &Rdd<T>) -> Vec<T> {
    rdd.collect().run().into_iter().sorted().collect()
}

pub fn numbers(range: Range<i64>) -> Vec<i64> {
    range.collect()
}

pub fn levels() -> impl Iterator<Item = StorageLevel> + Clone {
    StorageLevel::NAMED.into_iter().map(|(_, level)| level).filter(StorageLevel::is_valid)
}

pub fn block<T: Record>(rdd: &Rdd<T>, partition: usize) -> BlockId {
    BlockId::Rdd { rdd: rdd.id(), partition: partition as u32 }
}

/// The data block and the index block of a map task of the shuffle that made `rdd`.
pub fn map_output<T: Record>(rdd: &Rdd<T>, map: usize) -> [BlockId; 2] {
    ["data", "index"].map(|kind| format!("shuffle_{}_{map}_0.{kind}", rdd.id()).parse().unwrap())
}

/// The same records, and a log of the partitions that are computed.
pub fn watch<T: Record>(rdd: &Rdd<T>) -> (Rdd<T>, Log<usize>) {
    let computed = Log::default();
    let log = computed.clone();
    let watched = rdd.map_partitions(move |partition, out| {
        log.push(partition.index());
        partition.for_each(|record| out.lend(record));
    });
    (watched, computed)
}

/// The same numbers, but a task fails at `number` the first `times` that one comes to it.
pub fn failing_at(rdd: &Rdd<i64>, number: i64, times: usize) -> Rdd<i64> {
    let arrivals = Counter::default();
    rdd.try_map(move |&n| if n == number && arrivals.next() < times { Err("flaky") } else { Ok(n) })
}

/// The same numbers, each of which adds one to `seen` when it is computed.
pub fn counting(rdd: &Rdd<i64>, seen: &Accumulator<u64>) -> Rdd<i64> {
    let seen = seen.clone();
    rdd.filter(move |_| {
        seen.add(1);
        true
    })
}

/// Places keys below the bound in one partition, and the rest in another.
#[derive(PartialEq)]
pub struct Below(pub i64);

impl Partitioner<i64> for Below {
    fn partitions(&self) -> usize {
        2
    }

    fn partition(&self, key: &i64) -> usize {
        usize::from(*key >= self.0)
    }
}

pub fn on_a_small_stack<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> R {
    thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap()
}

pub fn flip_a_bit(file: &Path, at: impl FnOnce(usize) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut waiting) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = waiting.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => waiting.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(path.exists().then_some(path)),
        }
    }
    files.into_iter().filter(|file| !file.ends_with("charcloth.lock")).sorted().collect()
}

fn text_of(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.0.lock())
    }

    pub fn take_sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        self.take().into_iter().sorted().collect()
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Counts one, and says how many came before.
    pub fn next(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Holds tasks until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    arrivals: usize,
    is_open: bool,
}

impl Gate {
    /// The same records, each of which waits here.
    pub fn before<T: Record>(&self, rdd: &Rdd<T>) -> Rdd<T> {
        let gate = self.clone();
        rdd.filter(move |_| {
            gate.pass();
            true
        })
    }

    pub fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        self.wait(|state| state.is_open);
    }

    pub fn wait_for(&self, arrivals: usize) {
        self.wait(|state| state.arrivals >= arrivals);
    }

    pub fn open(&self) {
        self.change(|state| state.is_open = true);
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock());
        self.0.1.notify_all();
    }

    /// The limit only turns a deadlock into a failure.
    fn wait(&self, until: impl Fn(&GateState) -> bool) {
        let (state, changed) = &*self.0;
        let limit = Duration::from_mins(1);
        assert!(!changed.wait_while_for(&mut state.lock(), |now| !until(now), limit).timed_out());
    }
}
