//! The prompt, for a person at a terminal.

mod completion;
mod history;

use std::mem;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Editor, Helper};

use self::history::History;
use crate::failure::Failure;
use crate::script::{Script, Statement};
use crate::shell::Shell;

/// Runs what is typed until Ctrl-D. An error is shown, and the prompt returns.
pub fn run(shell: &Shell) -> Result<(), Failure> {
    crate::tell(
        "A semicolon ends a statement. Tab completes, Ctrl-C cancels, Ctrl-D leaves.".into(),
    );
    shell.interrupts.cancel_statements();
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .history_ignore_space(true)
        .max_history_size(history::ENTRIES)?
        .build();
    let mut history = History::load(&config);
    loop {
        match read_entry(shell, &config, &mut history) {
            Ok(entry) => {
                shell.interrupts.forget();
                history.add(&entry);
                match shell.run_all(statements(shell, &entry).unwrap_or_default()) {
                    Ok(()) => {}
                    Err(Failure::ClosedPipe) => return Ok(()),
                    Err(failure) => failure.report(),
                }
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// An editor swallows Ctrl-C for as long as it lives, so none may outlive its entry.
fn read_entry(shell: &Shell, config: &Config, history: &mut History) -> rustyline::Result<String> {
    let mut editor = Editor::with_history(config.clone(), mem::take(&mut history.entries))?;
    editor.set_helper(Some(Assistant(shell)));
    let entry = editor.readline("charcloth> ");
    history.entries = mem::take(editor.history_mut());
    entry
}

/// `None` if the last statement lacks its semicolon.
fn statements(shell: &Shell, entry: &str) -> Option<Vec<Statement>> {
    let (mut script, dialect) = (Script::default(), shell.dialect());
    let statements = script.push(&format!("{entry}\n"), dialect.as_ref());
    script.finish(dialect.as_ref()).is_none().then_some(statements)
}

struct Assistant<'a>(&'a Shell);

impl Validator for Assistant<'_> {
    fn validate(&self, entry: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(match statements(self.0, entry.input()) {
            Some(_) => ValidationResult::Valid(None),
            None => ValidationResult::Incomplete,
        })
    }
}

impl Completer for Assistant<'_> {
    type Candidate = String;

    fn complete(
        &self,
        entry: &str,
        cursor: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.workers.block_on(completion::complete(&self.0.ctx, entry, cursor)))
    }
}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Highlighter for Assistant<'_> {}

impl Helper for Assistant<'_> {}
