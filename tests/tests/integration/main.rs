//! Integration tests, in one binary because each one links DataFusion.

mod bridges;
mod budget;
mod cleaner;
mod cluster;
mod conformance;
mod contexts;
mod dataframe;
mod encodings;
mod examples;
mod faults;
mod files;
mod freshness;
mod guards;
mod ignored;
mod letter_case;
mod limits;
mod parquet_nan;
mod plugins;
mod queries;
mod rdds;
mod s3;
mod scan;
mod settings;
mod slt;
mod statements;
mod support;
