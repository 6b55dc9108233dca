//! Integration tests, in one binary because each one links DataFusion.

mod bridges;
mod budget;
mod cleaner;
mod cluster;
mod conformance;
mod dataframe;
mod encodings;
mod examples;
mod freshness;
mod guards;
mod parquet_nan;
mod plugins;
mod queries;
mod rdds;
mod scan;
mod settings;
mod slt;
mod statements;
mod support;
mod ui;
