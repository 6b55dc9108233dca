//! Waiting for a future from synchronous code.

use std::{io, panic, thread};

/// A value is decoded on this stack, so it is as deep as a main thread's.
const STACK_SIZE: usize = 8 << 20;

/// Runs `future` to its end on a thread of its own, because the caller may be inside an executor.
/// There `block_on` would panic, or hang once a tokio task had used up its budget of polls.
pub(crate) fn wait_for<T: Send>(future: impl Future<Output = T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("broadcast-read".into()).stack_size(STACK_SIZE);
        let thread = builder.spawn_scoped(scope, || futures::executor::block_on(future))?;
        // A panic in the user's `Deserialize` belongs to the task that asked for the value.
        Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
