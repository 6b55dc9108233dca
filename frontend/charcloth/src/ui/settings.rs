//! The settings in force.

use std::collections::BTreeMap;

use maud::{Markup, Render, html};
use serde::Serialize;

use super::layout::table;
use super::secrets::shown_value;
use super::{Page, Sources};
use crate::Result;
use crate::settings::live::datafusion_entries;

type Values = BTreeMap<String, String>;

#[derive(Serialize)]
pub(super) struct Settings {
    charcloth: Values,
    /// Its own, and its extensions'.
    datafusion: Values,
}

impl Page for Settings {
    const TAB: &str = "Settings";
    type Key = ();

    async fn read(sources: &Sources, (): ()) -> Result<Option<Self>> {
        let shown = |key: &str, value: &str| (key.to_owned(), shown_value(key, value));
        let current = sources.settings.current(&sources.tables);
        let ours =
            crate::settings::all().map(|setting| shown(setting.key, &(setting.get)(&current)));
        let theirs = datafusion_entries(&sources.session).into_iter();
        let theirs = theirs.map(|entry| shown(&entry.key, &entry.value.unwrap_or_default()));
        Ok(Some(Self { charcloth: ours.collect(), datafusion: theirs.collect() }))
    }
}

impl Render for Settings {
    fn render(&self) -> Markup {
        let section = |title, values: &Values| {
            let row = |(key, value)| html! { td.key { code { (key) } } td.value { (value) } };
            table(title, &["Key", "Value"], values.iter().map(row), "")
        };
        html! { (section("Charcloth", &self.charcloth)) (section("DataFusion", &self.datafusion)) }
    }
}
