//! Values that are exact in JSON, and rounded for people in HTML.

use std::iter::Sum;
use std::panic::Location;
use std::time::{Duration, SystemTime};

use datafusion::common::{human_readable_duration, human_readable_size};
use maud::{Markup, Render, html};
use serde::{Serialize, Serializer};

/// What stands for zero or nothing in a table.
pub(super) const BLANK: &str = "–";

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Bytes(pub u64);

impl Render for Bytes {
    fn render(&self) -> Markup {
        html! { @if self.0 == 0 { (BLANK) } @else { (human_readable_size(self.0 as usize)) } }
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        Self(sizes.fold(0, |sum, size| sum.saturating_add(size.0)))
    }
}

/// In JSON, a number of seconds.
#[derive(Clone, Copy)]
pub(super) struct Seconds(pub Duration);

impl Render for Seconds {
    fn render(&self) -> Markup {
        html! { (human_readable_duration(self.0.as_nanos() as u64)) }
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_secs_f64().serialize(serializer)
    }
}

/// In JSON, RFC 3339. In HTML, how long ago, which is the same in every time zone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(pub SystemTime);

impl Render for Time {
    fn render(&self) -> Markup {
        let seconds = self.0.elapsed().unwrap_or_default().as_secs();
        let exact = humantime::format_rfc3339_seconds(self.0).to_string();
        html! {
            time datetime=(exact) title=(exact) {
                @match seconds {
                    0 => "just now",
                    1..120 => { (seconds) " s ago" }
                    120..7200 => { (seconds / 60) " min ago" }
                    _ => { (seconds / 3600) " h ago" }
                }
            }
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(self.0))
    }
}

/// A count, with its thousands apart.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Count(pub u64);

impl Render for Count {
    fn render(&self) -> Markup {
        match self.0 {
            0..1000 => html! { (self.0) },
            count => html! { (Self(count / 1000)) (format!(",{:03}", count % 1000)) },
        }
    }
}

/// The value, or else a blank.
pub(super) fn or_blank(value: Option<impl Render>) -> Markup {
    value.map_or_else(|| BLANK.render(), |value| value.render())
}

pub(super) fn file_and_line(location: &Location) -> String {
    format!("{}:{}", location.file(), location.line())
}
