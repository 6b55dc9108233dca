//! Keeps the files that a script names inside a temporary folder. The working directory will not do,
//! because all of a process's tests share it.

use std::fs;
use std::path::{Component, Path};

use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use tempfile::TempDir;

use super::files_beneath;
use super::record::parse;

pub(super) struct Sandbox(TempDir);

impl Sandbox {
    /// One with a copy of the folder `data`.
    pub fn new(data: &Path) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder is made");
        for file in files_beneath(data) {
            let copy = folder.path().join("data").join(&file);
            let parent = copy.parent().expect("it is in the folder");
            let copied = fs::create_dir_all(parent).and_then(|()| fs::copy(data.join(file), &copy));
            copied.expect("the data is copied");
        }
        Self(folder)
    }

    /// `sql` with its paths moved into the folder, or `None` if it would reach outside all the same.
    pub fn confine(&self, sql: &str, session: &SessionContext) -> Option<String> {
        let paths = paths_in(sql, session);
        let sets_spill_folder = sql.to_lowercase().contains("runtime.temp_directory");
        if sets_spill_folder || paths.iter().any(|path| path.contains("://")) {
            return None;
        }
        let confined = paths.iter().fold(sql.to_owned(), |sql, path| {
            let inside = format!("'{}/{}'", self.root(), path.replace("..", "up"));
            sql.replace(&format!("'{path}'"), &inside)
        });
        paths_in(&confined, session)
            .iter()
            .all(|path| self.holds(path.as_ref()))
            .then_some(confined)
    }

    /// `text` with the folder named as DataFusion's files name their working directory.
    pub fn disguise(&self, text: &str) -> String {
        text.replace(self.root().trim_start_matches('/'), "WORKSPACE_ROOT/datafusion/sqllogictest")
    }

    fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.0) && path.components().all(|part| part != Component::ParentDir)
    }

    fn root(&self) -> &str {
        self.0.path().to_str().expect("the temporary folder's path is UTF-8")
    }
}

fn paths_in(sql: &str, session: &SessionContext) -> Vec<String> {
    match parse(sql, session) {
        Some(Statement::CreateExternalTable(table)) => table.locations,
        Some(Statement::CopyTo(copy)) => vec![copy.target],
        _ => Vec::new(),
    }
}
