//! The allocator, which keeps freed memory for a second, and so can take a process far past its budget.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, process, thread};

use charcloth::Context;
use mimalloc::MiMalloc;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::Builder;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// The program itself, and buffers that no budget counts.
const UNCOUNTED_BYTES: u64 = 150 << 20;
/// A process grows by a few megabytes at most in this time.
const BUSY_PERIOD: Duration = Duration::from_millis(4);
const CALM_PERIOD: Duration = Duration::from_millis(100);
/// Reading a folder can start a hundred threads, and each keeps its freed memory for as long as it lives.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(50);

static HAS_THREAD_ENDED: AtomicBool = AtomicBool::new(false);

/// Has the threads for blocking work end soon, and their memory returned when they do.
pub fn trim_after_threads(runtime: &mut Builder) -> &mut Builder {
    runtime
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .on_thread_stop(|| HAS_THREAD_ENDED.store(true, Relaxed))
}

/// Returns freed memory to the system now.
pub fn trim() {
    MiMalloc::collect(true);
}

/// Has freed memory returned to the system at once while the process is larger than its budget allows.
/// Doing so always would slow queries by a third.
pub fn trim_beyond_budget(ctx: &Context) -> io::Result<()> {
    let limit = ctx.block_manager().max_memory().saturating_add(UNCOUNTED_BYTES);
    let watch = move || {
        let (mut system, id) = (System::new(), Pid::from_u32(process::id()));
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        loop {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
            let resident = system.process(id).map_or(0, Process::memory);
            // Unforced, it returns what has waited long enough, which an idle process would keep.
            MiMalloc::collect(HAS_THREAD_ENDED.swap(false, Relaxed) || resident > limit);
            thread::sleep(if resident > limit / 2 { BUSY_PERIOD } else { CALM_PERIOD });
        }
    };
    thread::Builder::new().name("charcloth-trimmer".into()).spawn(watch).map(drop)
}
