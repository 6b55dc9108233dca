//! The command line.

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use charcloth::{Context, ContextBuilder};
use clap::{Args, Parser};

use crate::output::Format;
use crate::tables::Tables;

/// Apache Spark's storage system, on Arrow and DataFusion.
#[derive(Parser)]
#[command(name = "charcloth", version)]
#[command(after_help = "\
Examples:
  charcloth sql --table sales=sales.parquet
  charcloth sql --help")]
pub enum Command {
    /// Run SQL: DataFusion's, plus Spark's cache statements
    #[command(after_help = "\
With neither -c nor -f, each statement of standard input runs as it arrives. On a terminal
there is a prompt: Tab completes, Ctrl-C cancels a statement, and Ctrl-D leaves.

Examples:
  Explore a file at the prompt
    charcloth sql --table sales=sales.parquet
  Cache it, and see what that takes
    charcloth sql --table sales=sales.parquet -c 'CACHE TABLE sales; SHOW CACHE'
  Run a script within 4 GiB, and save its results
    charcloth sql --table sales=sales/ -f report.sql --memory 4g --format csv > report.csv
  Spread the cache over three processes
    charcloth sql --table sales=sales/ --master 'local-cluster[3]'")]
    Sql(SqlArguments),

    /// Run a driver's tasks, and keep a share of its cache, until it stops
    #[command(after_help = "\
The cluster's secret comes from the variable CHARCLOTH_SECRET, or from the file that
spark.authenticate.secret.file names. SIGTERM moves the blocks to other executors first.

Example:
  charcloth executor --driver 10.0.0.1:7077 --bind 10.0.0.2 --cores 8 --memory 24g")]
    Executor(ExecutorArguments),
}

#[derive(Args)]
pub struct SqlArguments {
    #[command(flatten)]
    pub tables: Tables,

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

    /// Where tasks run: local[N], local-cluster[N], or the HOST:PORT at which executors join
    #[arg(long)]
    master: Option<String>,

    /// Serve the status page at this port or the next free one, as the prompt does [default: 4040]
    #[arg(long, value_name = "PORT")]
    ui: Option<Option<String>>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub struct ExecutorArguments {
    /// The driver to join
    #[arg(long, value_name = "HOST:PORT", env = "CHARCLOTH_DRIVER")]
    pub driver: String,

    /// How many tasks to run at once
    #[arg(long, value_name = "N")]
    cores: Option<String>,

    /// The address at which other machines reach this one [default: 127.0.0.1]
    #[arg(long, value_name = "HOST")]
    bind: Option<String>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Settings {
    /// Give a spark., charcloth. or datafusion. setting
    #[arg(long = "conf", value_name = "KEY=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,

    /// Each process's one budget for cache and queries together, such as 512m or 4g
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
}

impl SqlArguments {
    pub fn context_builder(&self) -> ContextBuilder {
        let is_prompt = self.command.is_none() && self.file.is_none() && io::stdin().is_terminal();
        let builder = self.settings.builder([
            ("charcloth.master", &self.master),
            ("spark.ui.enabled", &self.ui.as_ref().map(|_| "true".into())),
            ("spark.ui.port", &self.ui.clone().flatten()),
        ]);
        let builder = builder.set_default("spark.ui.enabled", is_prompt.to_string());
        // The executors are to read no script, and take their settings from this process.
        builder.executor_arguments(["executor"])
    }
}

impl ExecutorArguments {
    pub fn context_builder(&self) -> ContextBuilder {
        self.settings.builder([
            ("spark.executor.cores", &self.cores),
            ("charcloth.network.bindAddress", &self.bind),
        ])
    }
}

impl Settings {
    /// `flags` are the settings that have options of their own.
    fn builder<const N: usize>(&self, flags: [(&str, &Option<String>); N]) -> ContextBuilder {
        // So that errors can point at their place.
        let mut builder = Context::builder().set("datafusion.sql_parser.collect_spans", "true");
        if let Some(path) = defaults_file() {
            builder = builder.properties_file(path);
        }
        for (key, value) in &self.pairs {
            builder = builder.set(key, value);
        }
        for (key, value) in flags.into_iter().chain([("charcloth.memory", &self.memory)]) {
            builder = value.iter().fold(builder, |builder, value| builder.set(key, value));
        }
        builder
    }
}

/// `spark-defaults.conf`, where `spark-submit` would find it.
fn defaults_file() -> Option<PathBuf> {
    let folder = (env::var_os("SPARK_CONF_DIR").map(PathBuf::from))
        .or_else(|| Some(PathBuf::from(env::var_os("SPARK_HOME")?).join("conf")))?;
    Some(folder.join("spark-defaults.conf")).filter(|path| path.exists())
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, `=` and a value"),
    }
}
