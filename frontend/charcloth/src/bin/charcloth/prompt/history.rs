//! What has been typed, in this run and earlier ones.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use rustyline::Config;
use rustyline::history::{FileHistory, History as _};

pub const ENTRIES: usize = 1000;

pub struct History {
    pub entries: FileHistory,
    file: Option<PathBuf>,
}

impl History {
    pub fn load(config: &Config) -> Self {
        let file = match env::var_os("CHARCLOTH_HISTORY") {
            Some(path) => (!path.is_empty()).then(|| path.into()),
            None => env::home_dir().map(|home| home.join(".charcloth_history")),
        };
        // Saving would change the mode of a device such as /dev/null.
        let file = file.filter(|path| path.is_file() || !path.exists());
        let mut history = Self { entries: FileHistory::with_config(config), file };
        history.with_file(|entries, path| {
            // Statements can hold keys and passwords.
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.append(true).create(true).open(path)?;
            entries.load(path)
        });
        history
    }

    /// Saves it at once, so that it outlasts a crash.
    pub fn add(&mut self, entry: &str) {
        if self.entries.add(entry).is_ok_and(|is_new| is_new) {
            self.with_file(FileHistory::append);
        }
    }

    /// The prompt goes on without a file that fails.
    fn with_file(&mut self, step: impl FnOnce(&mut FileHistory, &Path) -> rustyline::Result<()>) {
        if let Some(path) = &self.file
            && let Err(error) = step(&mut self.entries, path)
        {
            tracing::warn!("cannot keep the history in {}: {error}", path.display());
            self.file = None;
        }
    }
}
