//! `--table NAME=PATH [OPTION=VALUE]...`

use charcloth::datafusion::error::DataFusionError;
use charcloth::{Context, Files};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::arguments::pair;
use crate::failure::Failure;

/// For each `--table`, its name and path, and then its options. Clap cannot derive the grouping.
pub struct Tables(Vec<Vec<(String, String)>>);

impl Tables {
    pub async fn register(&self, ctx: &Context) -> Result<(), Failure> {
        for ((name, path), options) in self.0.iter().filter_map(|pairs| pairs.split_first()) {
            let files = options
                .iter()
                .fold(Files::at(path), |files, (key, value)| files.option(key, value));
            ctx.register_files(name, files).await.map_err(|source| Failure::Table {
                name: name.clone(),
                path: path.clone(),
                source: match source {
                    DataFusionError::External(cause) => cause,
                    other => other.into(),
                },
            })?;
        }
        Ok(())
    }
}

impl Args for Tables {
    fn augment_args(command: Command) -> Command {
        let help = "Name a file, folder, glob or URL of Parquet, CSV, TSV, JSON lines or Arrow, \
                    with any reader options, such as delimiter=';' or null_value=NA";
        let table = Arg::new("table").long("table").value_names(["NAME=PATH", "OPTION=VALUE"]);
        command.arg(table.num_args(1..).action(ArgAction::Append).value_parser(pair).help(help))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Tables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let tables = matches.get_occurrences("table").into_iter().flatten();
        Ok(Self(tables.map(|pairs| pairs.cloned().collect()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|tables| *self = tables)
    }
}
