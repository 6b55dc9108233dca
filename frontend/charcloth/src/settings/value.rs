//! Settings' values, as Spark spells them.

use std::num::NonZero;
use std::time::Duration;

use crate::StorageLevel;
use crate::dataset::Revalidate;
use crate::storage::{EvictionPolicy, GreedyDualSize, Lru};

pub(super) trait Value: Sized {
    /// Fails with a description of what is accepted.
    fn parse(text: &str) -> Result<Self, String>;

    /// Text that parses to this value.
    fn show(&self) -> String;
}

/// A number of bytes.
#[derive(Clone, Copy)]
pub(crate) struct Size(pub u64);

/// Each is 1,024 of the one before.
const SIZE_UNITS: [&str; 6] = ["", "k", "m", "g", "t", "p"];

impl Value for Size {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let text = text.strip_suffix('b').unwrap_or(&text);
        let size = (0..).zip(SIZE_UNITS).find_map(|(power, unit)| {
            let count: u64 = text.strip_suffix(unit)?.parse().ok()?;
            count.checked_mul(1024_u64.checked_pow(power)?)
        });
        size.map(Self).ok_or_else(|| {
            "a whole number of bytes, or of k, m, g, t or p, such as 512m or 4g".to_owned()
        })
    }

    fn show(&self) -> String {
        let (mut count, mut unit) = (self.0, 0);
        while count > 0 && count.is_multiple_of(1024) && unit + 1 < SIZE_UNITS.len() {
            (count, unit) = (count / 1024, unit + 1);
        }
        format!("{count}{}", SIZE_UNITS[unit])
    }
}

/// Empty text stands for none.
impl Value for Option<Size> {
    fn parse(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| Size::parse(text)).transpose()
    }

    fn show(&self) -> String {
        self.as_ref().map(Size::show).unwrap_or_default()
    }
}

/// One of the built-in eviction policies.
#[derive(Clone, Copy)]
pub(crate) enum Eviction {
    Lru,
    Cost,
}

impl Eviction {
    pub fn policy(self) -> Box<dyn EvictionPolicy> {
        match self {
            Self::Lru => Box::new(Lru::default()),
            Self::Cost => Box::new(GreedyDualSize::default()),
        }
    }
}

impl Value for Eviction {
    fn parse(text: &str) -> Result<Self, String> {
        let named =
            [Self::Lru, Self::Cost].into_iter().find(|e| text.eq_ignore_ascii_case(&e.show()));
        named.ok_or_else(|| "lru or cost".to_owned())
    }

    fn show(&self) -> String {
        match self {
            Self::Lru => "lru".to_owned(),
            Self::Cost => "cost".to_owned(),
        }
    }
}

/// A size that is not zero.
impl Value for NonZero<u64> {
    fn parse(text: &str) -> Result<Self, String> {
        Self::new(Size::parse(text)?.0).ok_or_else(|| "a size above zero, such as 32m".to_owned())
    }

    fn show(&self) -> String {
        Size(self.get()).show()
    }
}

/// The bytes in a piece of a broadcast. As in Spark, a bare number is of KiB.
pub(crate) struct PieceSize(pub u64);

impl Value for PieceSize {
    fn parse(text: &str) -> Result<Self, String> {
        let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "k" } else { "" };
        match Size::parse(&format!("{text}{unit}")) {
            Ok(Size(bytes @ 1024..)) => Ok(Self(bytes / 1024 * 1024)),
            _ => Err("a size of at least 1k, such as 4m; a bare number is of KiB".to_owned()),
        }
    }

    fn show(&self) -> String {
        Size(self.0).show()
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy)]
pub(crate) struct Fraction(pub f64);

impl Value for Fraction {
    fn parse(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(share @ 0.0..=1.0) => Ok(Self(share)),
            _ => Err("a number from 0 to 1".to_owned()),
        }
    }

    fn show(&self) -> String {
        self.0.to_string()
    }
}

/// A count, which in Spark is a positive Java `int`.
impl Value for NonZero<usize> {
    fn parse(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count: &Self| count.get() <= i32::MAX as usize);
        count.ok_or_else(|| format!("a whole number from 1 to {}", i32::MAX))
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for usize {
    fn parse(text: &str) -> Result<Self, String> {
        Value::parse(text).map(NonZero::<Self>::get)
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for u16 {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "a port from 1 to 65535, or 0 for any that is free".to_owned())
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        (text.to_ascii_lowercase().parse()).map_err(|_| "true or false".to_owned())
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

/// Empty text stands for none.
impl Value for Option<String> {
    fn parse(text: &str) -> Result<Self, String> {
        Ok((!text.is_empty()).then(|| text.to_owned()))
    }

    fn show(&self) -> String {
        self.clone().unwrap_or_default()
    }
}

impl Value for StorageLevel {
    fn parse(text: &str) -> Result<Self, String> {
        text.to_ascii_uppercase().parse().map_err(|_| {
            let names: Vec<_> = Self::NAMED.iter().map(|(name, _)| *name).collect();
            format!("one of {}", names.join(", "))
        })
    }

    fn show(&self) -> String {
        format!("{self:?}")
    }
}

/// A time longer than zero. As in Spark, a bare number is of seconds.
impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let seconds = text.parse().map(Self::from_secs);
        match seconds.or_else(|_| humantime::parse_duration(&text.to_ascii_lowercase())) {
            Ok(time) if !time.is_zero() => Ok(time),
            _ => Err("a time longer than zero, such as 500ms, 30s, 30min, 2h or 1d".to_owned()),
        }
    }

    fn show(&self) -> String {
        humantime::format_duration(*self).to_string()
    }
}

impl Value for Revalidate {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            "watch" => Ok(Self::Watch),
            interval => humantime::parse_duration(interval).map(Self::Every).map_err(|_| {
                "always, never, watch, or an interval such as 500ms, 30s or 5min".to_owned()
            }),
        }
    }

    fn show(&self) -> String {
        match self {
            Self::Always => "always".to_owned(),
            Self::Never => "never".to_owned(),
            Self::Watch => "watch".to_owned(),
            Self::Every(interval) => interval.show(),
        }
    }
}
