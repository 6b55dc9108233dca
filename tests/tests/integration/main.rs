//! Integration tests, in one binary because each one links DataFusion.

mod budget;
mod cleaner;
mod dataframe;
mod encodings;
mod freshness;
mod guards;
mod parquet_nan;
mod plugins;
mod scan;
mod settings;
mod statements;
mod support;
