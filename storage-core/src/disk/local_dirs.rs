//! Where block files go.

use std::env;
use std::path::PathBuf;

/// The local directories, from the first of these that names any:
///
/// 1. `LOCAL_DIRS`, inside a YARN container (where `CONTAINER_ID` is set)
/// 2. `SPARK_EXECUTOR_DIRS`, separated as `PATH` is
/// 3. `SPARK_LOCAL_DIRS`
/// 4. `configured`, the value of `spark.local.dir`
/// 5. the system's temporary directory
///
/// `env` looks up an environment variable. Lists are comma-separated unless stated.
pub fn resolve_local_dirs(
    configured: Option<&str>,
    env: impl Fn(&str) -> Option<String>,
) -> Vec<PathBuf> {
    let path_separator = if cfg!(windows) { ';' } else { ':' };
    let sources = [
        (env("CONTAINER_ID").and(env("LOCAL_DIRS")), ','),
        (env("SPARK_EXECUTOR_DIRS"), path_separator),
        (env("SPARK_LOCAL_DIRS"), ','),
        (configured.map(str::to_owned), ','),
    ];
    sources
        .into_iter()
        .filter_map(|(list, separator)| Some(split(&list?, separator)))
        .find(|dirs| !dirs.is_empty())
        .unwrap_or_else(|| vec![env::temp_dir()])
}

fn split(list: &str, separator: char) -> Vec<PathBuf> {
    list.split(separator).map(str::trim).filter(|dir| !dir.is_empty()).map(PathBuf::from).collect()
}
