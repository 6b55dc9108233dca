//! The `charcloth` command.

mod allocator;
mod arguments;
mod failure;
mod input;
mod mistake;
mod output;
mod progress;
mod prompt;
mod script;
mod shell;
mod signals;
mod tables;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use tokio::runtime;
use tracing::Level;

use arguments::{Command, ExecutorArguments, SqlArguments};
use failure::Failure;
use shell::Shell;
use signals::Signals;

/// Planning recurses, and happens on the workers: give them as much stack as a main thread.
const WORKER_STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(Level::WARN)
        .with_target(false)
        .without_time()
        .init();
    let outcome = match command {
        Command::Sql(arguments) => sql(&arguments),
        Command::Executor(arguments) => executor(&arguments),
    };
    match outcome {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            ExitCode::FAILURE
        }
    }
}

fn sql(arguments: &SqlArguments) -> Result<(), Failure> {
    let runtime = allocator::trim_after_threads(&mut runtime::Builder::new_multi_thread())
        .thread_stack_size(WORKER_STACK_BYTES)
        .enable_all()
        .build()?;
    let signals = Signals::catch()?;
    let ctx = runtime.block_on(arguments.context_builder().build())?;
    allocator::trim_beyond_budget(&ctx)?;
    let interrupts = signals.stop_on_arrival(ctx.clone());
    ctx.ui_url().inspect(|url| tell(format!("status page: {url}")));

    let shell = Shell::new(ctx.clone(), runtime.handle().clone(), interrupts, arguments);
    let outcome = runtime.block_on(arguments.tables.register(&ctx)).and_then(|()| {
        allocator::trim();
        run_input(&shell, arguments)
    });
    ctx.stop();
    runtime.shutdown_background();
    outcome
}

fn executor(arguments: &ExecutorArguments) -> Result<(), Failure> {
    let builder = arguments.context_builder();
    let served = builder.serve_with(&arguments.driver, allocator::trim_beyond_budget);
    Ok(futures::executor::block_on(served)?)
}

fn run_input(shell: &Shell, arguments: &SqlArguments) -> Result<(), Failure> {
    match (&arguments.command, &arguments.file) {
        (Some(sql), _) => input::run_script(shell, "-c", Ok(sql.as_bytes())),
        (_, Some(path)) => {
            let file = std::fs::File::open(path).map(io::BufReader::new);
            input::run_script(shell, &path.to_string_lossy(), file)
        }
        _ if io::stdin().is_terminal() => prompt::run(shell),
        _ => input::run_script(shell, "standard input", Ok(io::stdin().lock())),
    }
}

/// Writes a line to standard error in one call. If that fails, there is nowhere left to say so.
fn tell(mut line: String) {
    line.push('\n');
    let _ = io::stderr().write_all(line.as_bytes());
}
