//! The command line.

use std::env;
use std::path::PathBuf;

use charcloth::{Context, ContextBuilder};
use clap::{Args, Parser};

use crate::output::Format;

/// Apache Spark's storage system, on Arrow and DataFusion.
#[derive(Parser)]
#[command(name = "charcloth", version)]
pub enum Command {
    /// Run SQL: DataFusion's, plus Spark's cache statements
    #[command(after_help = "\
With neither -c nor -f, each statement of standard input runs as it arrives.

Example:
  charcloth sql --table sales=sales.parquet -c 'CACHE TABLE sales; SHOW CACHE'")]
    Sql(SqlArguments),
}

#[derive(Args)]
pub struct SqlArguments {
    /// Name a file, folder or glob of Parquet, CSV, TSV, JSON lines or Arrow
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = pair)]
    pub tables: Vec<(String, String)>,

    /// Run these statements and exit
    #[arg(short, value_name = "SQL", allow_hyphen_values = true)]
    pub command: Option<String>,

    /// Run this file's statements and exit
    #[arg(short, value_name = "FILE", conflicts_with = "command")]
    pub file: Option<PathBuf>,

    /// How to print results
    #[arg(long, default_value = "table")]
    pub format: Format,

    /// Print each statement's time on standard error
    #[arg(long)]
    pub timing: bool,

    /// Give a spark., charcloth. or datafusion. setting
    #[arg(long = "conf", value_name = "KEY=VALUE", value_parser = pair)]
    settings: Vec<(String, String)>,

    /// The one budget for cache and queries together, such as 512m or 4g
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
}

impl SqlArguments {
    pub fn context_builder(&self) -> ContextBuilder {
        let mut builder = Context::builder();
        if let Some(path) = defaults_file() {
            builder = builder.properties_file(path);
        }
        for (key, value) in &self.settings {
            builder = builder.set(key, value);
        }
        match &self.memory {
            Some(size) => builder.memory(size),
            None => builder,
        }
    }
}

/// `spark-defaults.conf`, where `spark-submit` would find it.
fn defaults_file() -> Option<PathBuf> {
    let folder = (env::var_os("SPARK_CONF_DIR").map(PathBuf::from))
        .or_else(|| Some(PathBuf::from(env::var_os("SPARK_HOME")?).join("conf")))?;
    Some(folder.join("spark-defaults.conf")).filter(|path| path.exists())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, `=` and a value"),
    }
}
