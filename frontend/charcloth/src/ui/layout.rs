//! What the pages have in common.

use axum::http::Uri;
use maud::{DOCTYPE, Markup, Render, html};

const TABS: [&str; 5] = ["Storage", "Jobs", "Executors", "Broadcasts", "Settings"];

/// The query that has a page reload itself.
const LIVE: &str = "live";

/// A whole page. `uri` is its own, unless it is an error.
pub(super) fn document(tab: &str, uri: Option<&Uri>, content: impl Render) -> Markup {
    let is_live = uri.and_then(Uri::query) == Some(LIVE);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if is_live { meta http-equiv="refresh" content="2"; }
                title { (tab) " · Charcloth" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
            }
            body {
                header {
                    a.brand href="/" { img src="/icon.svg" alt=""; "Charcloth" }
                    nav {
                        @for name in TABS {
                            @let current = (name == tab).then_some("page");
                            a href={ "/" (name.to_lowercase()) } aria-current=[current] { (name) }
                        }
                    }
                    @if let Some(path) = uri.map(Uri::path) {
                        nav.tools {
                            @if is_live {
                                a href=(path) { "Stop reloading" }
                            } @else {
                                a href={ (path) "?" (LIVE) } { "Keep reloading" }
                            }
                            a href={ "/api" (path) } { "JSON" }
                            a href="/metrics" { "Metrics" }
                        }
                    }
                }
                main { (content) }
            }
        }
    }
}

/// A titled table, or `if_empty` in its place. A heading that begins with `>` is of numbers.
pub(super) fn table(
    title: &str,
    headings: &[&str],
    rows: impl IntoIterator<Item = Markup>,
    if_empty: &str,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! {
        section {
            h2 { (title) }
            @if rows.peek().is_none() {
                (nothing(if_empty))
            } @else {
                div.card { table {
                    thead { tr {
                        @for heading in headings {
                            th.number[heading.starts_with('>')] { (heading.trim_start_matches('>')) }
                        }
                    } }
                    tbody { @for row in rows { tr { (row) } } }
                } }
            }
        }
    }
}

pub(super) fn nothing(message: impl Render) -> Markup {
    html! { p.card.nothing { (message) } }
}

/// A row of large figures.
pub(super) fn figures(figures: &[(&str, &dyn Render)]) -> Markup {
    html! {
        dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
    }
}

/// The parts of `whole`, each with its class. The policy allows no inline style, so it is drawn.
pub(super) fn bar(parts: &[(&str, u64)], whole: u64) -> Markup {
    let percent = |part: u64| format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64);
    html! {
        svg.bar aria-hidden="true" {
            @for (place, (class, part)) in parts.iter().enumerate() {
                @let start = parts[..place].iter().map(|(_, part)| part).sum();
                rect class=(class) x=(percent(start)) width=(percent(*part)) height="100%" {}
            }
        }
    }
}

/// A small bar, and then its numbers.
pub(super) fn progress(done: u64, all: u64) -> Markup {
    html! { span.progress { (bar(&[("cached", done)], all)) (done) " of " (all) } }
}

/// A word in the colour that the style sheet gives it.
pub(super) fn badge(word: &str) -> Markup {
    html! { span.badge data-word=(word) { (word) } }
}
