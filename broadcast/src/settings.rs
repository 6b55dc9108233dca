//! How a value becomes pieces.

/// The `spark.broadcast` settings. Only the driver's matter: readers follow the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BroadcastSettings {
    /// The most bytes in one piece. The default is 4 MiB.
    pub block_size: u64,
    /// Whether the value is compressed, where that pays, before it is cut. On by default.
    pub compress: bool,
    /// Whether a reader checks each piece that it fetches. On by default.
    pub checksum: bool,
}

impl Default for BroadcastSettings {
    fn default() -> Self {
        Self { block_size: 4 << 20, compress: true, checksum: true }
    }
}
