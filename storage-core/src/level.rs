//! Where a block may be kept, in what form, and in how many copies.

use std::fmt;
use std::str::FromStr;

use crate::{Result, StorageError};

const DISK: u8 = 8;
const MEMORY: u8 = 4;
const OFF_HEAP: u8 = 2;
const DESERIALIZED: u8 = 1;

/// Spark's storage level: four flags and a number of copies.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct StorageLevel {
    flags: u8,
    replication: u8,
}

macro_rules! named_levels {
    ($($(#[$doc:meta])* $name:ident = ($flags:expr, $replication:expr);)*) => {
        impl StorageLevel {
            $($(#[$doc])* pub const $name: Self = Self { flags: $flags, replication: $replication };)*

            /// Every level that has a name.
            pub const NAMED: [(&'static str, Self); 13] = [$((stringify!($name), Self::$name)),*];
        }
    };
}

named_levels! {
    /// Not stored.
    NONE = (0, 1);
    /// Bytes on disk.
    DISK_ONLY = (DISK, 1);
    /// Bytes on disk, on two nodes.
    DISK_ONLY_2 = (DISK, 2);
    /// Bytes on disk, on three nodes.
    DISK_ONLY_3 = (DISK, 3);
    /// Values in memory.
    MEMORY_ONLY = (MEMORY | DESERIALIZED, 1);
    /// Values in memory, on two nodes.
    MEMORY_ONLY_2 = (MEMORY | DESERIALIZED, 2);
    /// Bytes in memory.
    MEMORY_ONLY_SER = (MEMORY, 1);
    /// Bytes in memory, on two nodes.
    MEMORY_ONLY_SER_2 = (MEMORY, 2);
    /// Values in memory, or else bytes on disk.
    MEMORY_AND_DISK = (DISK | MEMORY | DESERIALIZED, 1);
    /// Values in memory, or else bytes on disk, on two nodes.
    MEMORY_AND_DISK_2 = (DISK | MEMORY | DESERIALIZED, 2);
    /// Bytes in memory, or else on disk.
    MEMORY_AND_DISK_SER = (DISK | MEMORY, 1);
    /// Bytes in memory, or else on disk, on two nodes.
    MEMORY_AND_DISK_SER_2 = (DISK | MEMORY, 2);
    /// Bytes in the off-heap budget, or else on disk.
    OFF_HEAP = (DISK | MEMORY | OFF_HEAP, 1);
}

impl StorageLevel {
    /// The most copies that a level may ask for.
    pub const MAX_REPLICATION: u8 = 39;

    /// A custom level, with the arguments in Spark's order.
    pub fn new(
        use_disk: bool,
        use_memory: bool,
        use_off_heap: bool,
        deserialized: bool,
        replication: u8,
    ) -> Result<Self> {
        if replication > Self::MAX_REPLICATION {
            return Err(StorageError::TooManyCopies(replication));
        }
        let flags = (DISK * u8::from(use_disk))
            | (MEMORY * u8::from(use_memory))
            | (OFF_HEAP * u8::from(use_off_heap))
            | (DESERIALIZED * u8::from(deserialized));
        Ok(Self { flags, replication })
    }

    /// The flags as Spark numbers them: disk 8, memory 4, off-heap 2, deserialized 1.
    pub const fn flags(&self) -> u8 {
        self.flags
    }

    /// Whether a block may be kept on disk.
    pub const fn use_disk(&self) -> bool {
        self.flags & DISK != 0
    }

    /// Whether a block may be kept in memory.
    pub const fn use_memory(&self) -> bool {
        self.flags & MEMORY != 0
    }

    /// Whether its memory comes from the off-heap budget, which always holds bytes.
    pub const fn use_off_heap(&self) -> bool {
        self.flags & OFF_HEAP != 0
    }

    /// Whether memory holds the chunks themselves rather than their bytes.
    pub const fn deserialized(&self) -> bool {
        self.flags & DESERIALIZED != 0
    }

    /// The number of copies asked for.
    pub const fn replication(&self) -> u8 {
        self.replication
    }

    /// Whether a block can be stored at this level.
    pub const fn is_valid(&self) -> bool {
        (self.use_memory() || self.use_disk()) && self.replication > 0
    }

    /// The same level with the disk flag set.
    pub const fn with_disk(self) -> Self {
        Self { flags: self.flags | DISK, ..self }
    }

    /// The level's name, such as `MEMORY_AND_DISK`. Custom levels have none.
    pub fn name(&self) -> Option<&'static str> {
        Self::NAMED.into_iter().find_map(|(name, level)| (level == *self).then_some(name))
    }

    /// The form that Spark's UI shows, such as `Disk Memory Deserialized 1x Replicated`.
    pub fn description(&self) -> String {
        let disk = if self.use_disk() { "Disk " } else { "" };
        let memory = match (self.use_memory(), self.use_off_heap()) {
            (true, true) => "Memory (off heap) ",
            (true, false) => "Memory ",
            (false, _) => "",
        };
        let form = if self.deserialized() { "Deserialized" } else { "Serialized" };
        format!("{disk}{memory}{form} {}x Replicated", self.replication)
    }

    /// Whether a block in memory is kept as its chunks, so that reading one decodes nothing.
    pub const fn keeps_values(&self) -> bool {
        self.use_memory() && self.deserialized() && !self.use_off_heap()
    }

    /// This level, narrowed to the places that hold a block now.
    pub(crate) const fn narrowed(self, in_memory: bool, on_disk: bool) -> Self {
        let memory = if in_memory { self.flags & !DISK } else { 0 };
        let disk = if on_disk { DISK } else { 0 };
        Self { flags: memory | disk, ..self }
    }
}

impl FromStr for StorageLevel {
    type Err = StorageError;

    fn from_str(text: &str) -> Result<Self> {
        Self::NAMED
            .into_iter()
            .find_map(|(name, level)| name.eq_ignore_ascii_case(text).then_some(level))
            .ok_or_else(|| StorageError::UnknownLevel(text.to_owned()))
    }
}

impl fmt::Display for StorageLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [
            (DISK, "disk"),
            (MEMORY, "memory"),
            (OFF_HEAP, "offheap"),
            (DESERIALIZED, "deserialized"),
        ];
        f.write_str("StorageLevel(")?;
        for (flag, word) in words {
            if self.flags & flag != 0 {
                write!(f, "{word}, ")?;
            }
        }
        write!(f, "{} replicas)", self.replication)
    }
}

impl fmt::Debug for StorageLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => fmt::Display::fmt(self, f),
        }
    }
}
