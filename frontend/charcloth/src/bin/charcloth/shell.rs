//! Runs statements and prints their results.

use std::time::Instant;

use charcloth::Context;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use futures::TryStreamExt;
use tokio::runtime::Handle;

use crate::arguments::SqlArguments;
use crate::failure::Failure;
use crate::output::{self, Format};

#[derive(Clone)]
pub struct Shell {
    ctx: Context,
    workers: Handle,
    format: Format,
    timing: bool,
}

impl Shell {
    pub fn new(ctx: Context, workers: Handle, arguments: &SqlArguments) -> Self {
        Self { ctx, workers, format: arguments.format, timing: arguments.timing }
    }

    /// The dialect that the next statement will be parsed in.
    pub fn dialect(&self) -> Box<dyn Dialect> {
        let state = self.ctx.state_ref();
        let dialect = dialect_from_str(state.read().config_options().sql_parser.dialect);
        dialect.unwrap_or_else(|| Box::new(GenericDialect))
    }

    /// Runs statements in order, up to the first that fails.
    pub fn run_all(&self, statements: impl IntoIterator<Item = String>) -> Result<(), Failure> {
        for sql in statements {
            // On a worker, the plan's tasks start and hand over their batches without waking
            // another thread.
            let task = self.workers.spawn(self.clone().run(sql));
            self.workers.block_on(task)??;
        }
        Ok(())
    }

    async fn run(self, sql: String) -> Result<(), Failure> {
        let start = Instant::now();
        let frame = self.ctx.sql(&sql).await?;
        if is_query(frame.logical_plan()) {
            let columns = frame.schema().clone();
            output::print(self.format, &columns, frame.execute_stream().await?).await?;
        } else {
            let batches = frame.execute_stream().await?;
            batches.try_for_each(|_| async { Ok(()) }).await?;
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
