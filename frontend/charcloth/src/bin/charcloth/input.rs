//! Where statements come from: a script, or a person at a prompt.

use std::io::{self, BufRead};

use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use crate::failure::Failure;
use crate::script::Script;
use crate::shell::Shell;

/// Runs each statement as soon as its last line arrives, and stops at the first error.
pub fn run_script(
    shell: &Shell,
    name: &str,
    reader: io::Result<impl BufRead>,
) -> Result<(), Failure> {
    let unreadable = |source| Failure::Input { name: name.to_owned(), source };
    let mut reader = reader.map_err(unreadable)?;
    let mut script = Script::default();
    let mut line = String::new();
    while reader.read_line(&mut line).map_err(unreadable)? > 0 {
        shell.run_all(script.push(&line, shell.dialect().as_ref()))?;
        line.clear();
    }
    shell.run_all(script.finish(shell.dialect().as_ref()))
}

/// Runs what is typed until Ctrl-D. An error is shown, and the prompt returns.
pub fn run_prompt(shell: &Shell) -> Result<(), Failure> {
    let mut history = Vec::new();
    let mut script = Script::default();
    loop {
        let dialect = shell.dialect();
        let prompt = match script.is_blank(dialect.as_ref()) {
            true => "charcloth> ",
            false => "       ... ",
        };
        match read_line(prompt, &history) {
            Ok(line) => {
                match shell.run_all(script.push(&format!("{line}\n"), dialect.as_ref())) {
                    Ok(()) => {}
                    Err(Failure::ClosedPipe) => return Ok(()),
                    Err(failure) => failure.report(),
                }
                history.push(line);
            }
            Err(ReadlineError::Interrupted) => script = Script::default(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// An editor swallows Ctrl-C for as long as it lives, so none may outlive its line.
fn read_line(prompt: &str, history: &[String]) -> rustyline::Result<String> {
    let config = Config::builder().behavior(Behavior::PreferTerm).build();
    let mut editor = DefaultEditor::with_config(config)?;
    for line in history {
        editor.add_history_entry(line)?;
    }
    editor.readline(prompt)
}
