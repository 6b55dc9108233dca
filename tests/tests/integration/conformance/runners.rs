use std::num::NonZero;

use charcloth_rdd::{Stage, StageRunner, Task, ThreadRunner};
use charcloth_tests::stage_runner;
use tokio::runtime::Runtime;

use super::assert_caught;

struct Runner<F>(F);

impl<F: Fn(Stage) + Send + Sync> StageRunner for Runner<F> {
    fn run(&self, stage: Stage) {
        self.0(stage);
    }
}

fn threads() -> ThreadRunner {
    ThreadRunner::new(NonZero::new(2).unwrap()).unwrap()
}

#[test]
fn the_thread_runner_conforms() {
    stage_runner::check(threads);
}

#[test]
fn a_runner_whose_queue_overflows_is_caught() {
    let bounded = |inner: ThreadRunner| {
        Runner(move |mut stage: Stage| {
            stage.tasks.truncate(64);
            inner.run(stage);
        })
    };
    assert_caught("every task is run", || stage_runner::check(|| bounded(threads())));
}

#[test]
fn a_runner_that_uses_its_callers_thread_is_caught() {
    let inline = || Runner(|stage: Stage| stage.tasks.into_iter().for_each(Task::run));
    assert_caught("run returns without waiting", || stage_runner::check(inline));
}

#[test]
fn a_runner_may_use_a_runtimes_blocking_threads_but_not_its_workers() {
    let runtime = Runtime::new().unwrap();
    let on_runtime = |spawn: fn(&tokio::runtime::Handle, Task)| {
        let runtime = runtime.handle().clone();
        Runner(move |stage: Stage| stage.tasks.into_iter().for_each(|task| spawn(&runtime, task)))
    };
    stage_runner::check(|| on_runtime(|runtime, task| drop(runtime.spawn_blocking(|| task.run()))));
    assert_caught("no task runs on a worker", || {
        stage_runner::check(|| {
            on_runtime(|runtime, task| drop(runtime.spawn(async { task.run() })))
        });
    });
}
