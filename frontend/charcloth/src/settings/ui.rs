//! The settings of the status page.

use super::Setting;
use super::value::Value;

pub(crate) const ENABLED: &str = "spark.ui.enabled";

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub is_enabled: bool,
    pub port: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self { is_enabled: false, port: 4040 }
    }
}

pub(super) const SETTINGS: &[Setting] = &[
    Setting {
        key: ENABLED,
        fixed_at_start_up: true,
        get: |s| s.ui.is_enabled.show(),
        set: |s, text| Value::parse(text).map(|on| s.ui.is_enabled = on),
    },
    Setting {
        key: "spark.ui.port",
        fixed_at_start_up: true,
        get: |s| s.ui.port.show(),
        set: |s, text| Value::parse(text).map(|port| s.ui.port = port),
    },
];
