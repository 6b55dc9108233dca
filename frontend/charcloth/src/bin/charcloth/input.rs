//! Runs the statements of a script.

use std::io::{self, BufRead};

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
