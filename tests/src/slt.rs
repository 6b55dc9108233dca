//! Runs sqllogictest files in plain DataFusion, and in Charcloth with every table and view cached.
//!
//! ```no_run
//! use charcloth::Context;
//! use charcloth_tests::slt::Suite;
//!
//! let suite = Suite::of_datafusion();
//! let report = suite.run(&suite.files(), || Context::builder().memory("1g"));
//! assert!(report.differences.is_empty(), "{report}");
//! ```

mod answer;
mod engine;
mod freedom;
mod record;
mod report;
mod sandbox;
mod script;
mod source;

use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

use charcloth::ContextBuilder;

pub use self::report::{Report, Verdict};
use self::script::Script;

/// DataFusion plans by recursion, and an unoptimized build has large frames.
const STACK_BYTES: usize = 64 << 20;

/// A folder with `.slt` files, which is only ever read.
#[derive(Debug)]
pub struct Suite {
    folder: PathBuf,
}

impl Suite {
    /// DataFusion's own tests, from cargo's registry. Cargo fetches them the first time.
    pub fn of_datafusion() -> Self {
        Self::new(source::locate())
    }

    /// The files beneath `folder/test_files`, which may read those in `folder/data` as `data/...`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The name of each file within `test_files`, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = files_beneath(&self.scripts());
        files.retain(|file| file.extension().is_some_and(|extension| extension == "slt"));
        files.sort();
        files
    }

    /// Runs each of `files` in new contexts from `builder`, one for each storage level.
    pub fn run(
        &self,
        files: &[impl AsRef<Path> + Sync],
        builder: impl Fn() -> ContextBuilder + Sync,
    ) -> Report {
        let run_all = || {
            // On one thread, partitions finish in much the same order on every run.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.expect("a runtime starts");
            let mut report = Report::default();
            for file in files {
                let script = runtime.block_on(Script::start(&self.folder.join("data"), &builder));
                runtime.block_on(script.run(&self.scripts().join(file), &mut report));
            }
            report
        };
        thread::scope(|scope| {
            let runner = thread::Builder::new().stack_size(STACK_BYTES);
            let runner = runner.spawn_scoped(scope, run_all).expect("a thread starts");
            runner.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    fn scripts(&self) -> PathBuf {
        self.folder.join("test_files")
    }
}

/// Paths from `folder`, which need not exist.
fn files_beneath(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.flat_map(|entry| {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files_beneath(&entry.path()).iter().map(|file| name.join(file)).collect()
        } else {
            vec![name]
        }
    });
    files.collect()
}
