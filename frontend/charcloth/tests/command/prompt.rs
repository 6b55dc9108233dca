//! The prompt, through the pseudo-terminal that util-linux's `script` makes.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use super::{Folder, text};

const PROMPT: &str = "charcloth> ";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

/// It stores one row, and so can run for as long as it takes.
const ENDLESS_FILL: &str =
    "CACHE TABLE endless AS SELECT max(value % 7) FROM range(1000000000000);";

struct Terminal {
    script: Child,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &str) -> Self {
        let mut script = folder
            .program("script")
            .args([
                "-qec",
                &format!("exec \"$CHARCLOTH\" sql --format csv {arguments}"),
                "/dev/null",
            ])
            .envs([
                ("CHARCLOTH", env!("CARGO_BIN_EXE_charcloth")),
                ("TERM", "xterm"),
                ("SHELL", "/bin/sh"),
            ])
            .env("HOME", folder.0.path())
            .env_remove("CHARCLOTH_HISTORY")
            .spawn()
            .expect("util-linux's script is installed");
        let (mut screen, (sender, output)) = (script.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let mut terminal = Self { script, output, unread: Vec::new() };
        terminal.wait_for(PROMPT);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.script.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Gives what was shown before it. The limit only turns a hang into a failure.
    #[track_caller]
    fn wait_for(&mut self, wanted: &str) -> String {
        loop {
            if let Some(at) = self.unread.windows(wanted.len()).position(|w| w == wanted.as_bytes())
            {
                return text(&self.unread.drain(..at + wanted.len()).as_slice()[..at]);
            }
            match self.output.recv_timeout(Duration::from_secs(120)) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {wanted:?} in {:?}", text(&self.unread)),
            }
        }
    }

    /// Presses the keys, and waits for a reply and then for the next prompt.
    #[track_caller]
    fn expect(&mut self, keys: &str, reply: &str) {
        self.press(keys);
        self.wait_for(&reply.replace('\n', "\r\n"));
        self.wait_for(PROMPT);
    }

    fn leave(mut self) {
        self.press(CTRL_D);
        assert!(self.script.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    /// Without its terminal, the command ends too.
    fn drop(&mut self) {
        let _ = self.script.kill().and_then(|()| self.script.wait());
    }
}

#[test]
fn a_statement_takes_any_number_of_lines_and_an_error_or_ctrl_c_ends_only_itself() {
    let folder = Folder::with(&[]);
    let mut terminal = Terminal::open(&folder, "");
    terminal.expect("SELECT 'a;\rb' AS\rc; SELECT\r6 * 7 AS d;\r", "c\n\"a;\nb\"\nd\n42\n");
    terminal.expect("SELECT\rnope;\r", "line 2: nope\n        ^^^^\n");
    terminal.expect(&format!("SELECT 'unfinished\r{CTRL_C}"), "\x1b[?2004l");
    terminal.expect("SELECT 1 AS e;\r", "e\n1\n");
    terminal.leave();
}

#[test]
fn history_keeps_whole_statements_between_runs_in_a_private_file() {
    let folder = Folder::with(&[]);
    let mut terminal = Terminal::open(&folder, "");
    terminal.expect("SELECT\r6 * 7 AS a;\r", "a\n42\n");
    terminal.expect(" SELECT 'secret' AS b;\r", "b\nsecret\n");
    terminal.expect(&format!("{UP}\r"), "a\n42\n");
    terminal.leave();

    let file = folder.0.path().join(".charcloth_history");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(file).unwrap().contains("secret"));
    Terminal::open(&folder, "").expect(&format!("{UP}\r"), "a\n42\n");
}

#[test]
fn tab_completes_keywords_functions_tables_and_columns() {
    let folder =
        Folder::with(&[("f.csv", "origin,Dep Delay\nJFK,7\n"), ("o.csv", "original\n1\n")]);
    let mut terminal = Terminal::open(&folder, "--table flights=f.csv --table others=o.csv");
    terminal.expect("SEL\t dep\t FRO\t fl\t;\r", "Dep Delay\n7\n");
    terminal
        .expect("select lowe\t(f.origin) AS a FROM fl\t f WHERE f.ori\t = 'JFK';\r", "a\njfk\n");
    terminal.press("SELECT origi\t\t");
    terminal.wait_for("origin    original");
}

#[test]
fn a_long_fill_shows_its_progress_and_ctrl_c_cancels_it_and_keeps_the_cache() {
    for master in ["local", "local-cluster[1]"] {
        let folder = Folder::with(&[("t.csv", "a\n1\n2\n")]);
        let mut terminal = Terminal::open(&folder, &format!("--table t=t.csv --master '{master}'"));
        terminal.expect("CACHE TABLE t; SELECT 1 AS done;\r", "done\n1\n");
        terminal.press(&format!("{ENDLESS_FILL} CLEAR CACHE;\r"));
        terminal.wait_for("caching ");
        terminal.wait_for(" rows");
        terminal.expect(CTRL_C, "the statement was cancelled");

        terminal.press("SELECT value FROM range(1000000000000);\r");
        terminal.wait_for("\r\n123\r\n");
        terminal.expect(CTRL_C, "the statement was cancelled");

        terminal.expect("SELECT sum(a) AS total FROM t;\r", "total\n3\n");
        terminal.press("SHOW CACHE;\r");
        terminal.wait_for("hits\r\nt,MEMORY_AND_DISK,1,1,2,");
        let rest = terminal.wait_for(PROMPT);
        assert!(rest.contains(",0,1\r\n") && rest.matches('\n').count() == 1, "{rest:?}");
        terminal.leave();
        assert_eq!(folder.scratch_folders(), 0);
    }
}
