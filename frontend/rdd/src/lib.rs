//! Typed, lazy, partitioned collections with lineage, cached by Charcloth.
