//! Files as tables: wherever they are, and however they were saved.

pub mod web;
