//! Runs statements and prints their results.

use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::{Duration, Instant};

use charcloth::Context;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use futures::TryStreamExt;
use tokio::runtime::Handle;

use crate::arguments::SqlArguments;
use crate::failure::Failure;
use crate::mistake;
use crate::output::{self, Format};
use crate::progress::Progress;
use crate::script::Statement;
use crate::signals::Interrupts;

/// How often a running statement is looked in on.
const TICK: Duration = Duration::from_millis(50);
/// How long a statement runs before its fills are shown.
const PATIENCE: Duration = Duration::from_millis(500);
/// Counting a fill's rows takes longer with each file, so it is left for this many times as long.
const REST: u32 = 100;
/// How long a cancelled statement is waited for. One that is being planned cannot stop at once.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Shell {
    pub ctx: Context,
    pub workers: Handle,
    pub interrupts: Interrupts,
    format: Format,
    timing: bool,
}

impl Shell {
    pub fn new(
        ctx: Context,
        workers: Handle,
        interrupts: Interrupts,
        arguments: &SqlArguments,
    ) -> Self {
        Self { ctx, workers, interrupts, format: arguments.format, timing: arguments.timing }
    }

    /// The dialect that the next statement will be parsed in.
    pub fn dialect(&self) -> Box<dyn Dialect> {
        let state = self.ctx.state_ref();
        let dialect = dialect_from_str(state.read().config_options().sql_parser.dialect);
        dialect.unwrap_or_else(|| Box::new(GenericDialect))
    }

    /// Runs statements in order, up to the first that fails or is cancelled.
    pub fn run_all(&self, statements: impl IntoIterator<Item = Statement>) -> Result<(), Failure> {
        for statement in statements {
            let progress = Progress::hidden();
            let outcome = self.watch(statement.sql.clone(), &progress);
            progress.clear();
            outcome.map_err(|failure| match failure {
                Failure::Engine(error) => Failure::Statement(mistake::describe(&error, &statement)),
                other => other,
            })?;
        }
        Ok(())
    }

    /// Waits for a statement on this thread, since every worker may be busy with it.
    fn watch(&self, sql: String, progress: &Progress) -> Result<(), Failure> {
        let (mut next_look, (alive, end)) = (Instant::now() + PATIENCE, mpsc::channel::<()>());
        let run = self.clone().run(sql, progress.clone());
        // On a worker, the plan's tasks start and hand over their batches without waking
        // another thread.
        let task = self.workers.spawn(async move {
            let _alive = alive;
            run.await
        });
        while !self.interrupts.has_arrived() {
            if end.recv_timeout(TICK) != Err(Timeout) {
                return self.workers.block_on(task)?;
            }
            let now = Instant::now();
            if now > next_look
                && let Some(fill) = self.ctx.cache_manager().fill_progress()
            {
                next_look = now + now.elapsed() * REST;
                progress.show(fill);
            }
        }
        task.abort();
        match end.recv_timeout(GRACE) {
            Err(Timeout) => Err(Failure::StillStopping),
            _ => self.workers.block_on(task).unwrap_or(Err(Failure::Cancelled)),
        }
    }

    async fn run(self, sql: String, progress: Progress) -> Result<(), Failure> {
        let start = Instant::now();
        let frame = self.ctx.sql(&sql).await?;
        if frame.schema().fields().is_empty() {
            // Such statements fill and drop tables, which leaves much behind.
            crate::allocator::trim();
        }
        let columns = is_query(frame.logical_plan()).then(|| frame.schema().clone());
        // Caches are filled as the query is planned.
        let batches = frame.execute_stream().await?;
        progress.clear();
        match columns {
            Some(columns) => output::print(self.format, &columns, batches).await?,
            None => batches.try_for_each(|_| async { Ok(()) }).await?,
        }
        if self.timing {
            let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
            crate::tell(format!("time: {milliseconds:.3} ms"));
        }
        Ok(())
    }
}

fn is_query(plan: &LogicalPlan) -> bool {
    let writes = matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_));
    !writes && !plan.schema().fields().is_empty()
}
