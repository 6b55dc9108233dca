//! A job's lineage as a picture: its sources above, and its result at the bottom.

use std::collections::HashMap;

use maud::{Markup, Render, html};
use serde::Serialize;

use super::secrets::without_credentials;
use super::values::file_and_line;
use crate::journal::{JobKind, JobRecord};

const WIDTH: usize = 220;
const HEIGHT: usize = 46;
/// Between the boxes, and around them.
const GAP: usize = 30;
/// As many characters as fit on a line of a box.
const LINE: usize = 30;

/// The result first, and each step before its parents.
#[derive(Serialize)]
pub(super) struct Lineage(Vec<Step>);

#[derive(Serialize)]
struct Step {
    id: u32,
    operation: &'static str,
    name: Option<String>,
    location: Option<String>,
    parents: Vec<u32>,
    /// Its level.
    cached: Option<String>,
    /// `skipped` or `needed`, if it reads a shuffle.
    shuffle: Option<&'static str>,
    #[serde(skip)]
    is_rdd: bool,
}

/// The top left corner of a box.
#[derive(Clone, Copy)]
struct Place {
    x: usize,
    y: usize,
}

impl Lineage {
    pub fn of(job: &JobRecord) -> Self {
        let skipped = Vec::from_iter(job.skipped().map(|step| step.id));
        let steps = job.lineage.iter().map(|step| Step {
            id: step.id,
            operation: step.operation,
            name: step.name.as_deref().map(without_credentials),
            location: step.location.map(file_and_line),
            parents: step.parents.clone(),
            cached: step.cached.map(|level| format!("{level:?}")),
            shuffle: (step.map_tasks)
                .map(|_| if skipped.contains(&step.id) { "skipped" } else { "needed" }),
            is_rdd: job.kind == JobKind::Action,
        });
        Self(steps.collect())
    }

    /// A step is a row above the highest step that reads it, and as nearly over the first of them as
    /// there is room for.
    fn places(&self) -> HashMap<u32, Place> {
        let mut rows = HashMap::<u32, usize>::new();
        for step in &self.0 {
            let above = *rows.entry(step.id).or_default() + 1;
            for parent in &step.parents {
                rows.entry(*parent).and_modify(|row| *row = above.max(*row)).or_insert(above);
            }
        }
        let top = self.0.iter().map(|step| rows[&step.id]).max().unwrap_or(0);
        let (mut places, mut first_free) = (HashMap::new(), vec![0; top + 1]);
        let mut waiting = Vec::from_iter(self.0.first().map(|result| (result.id, 0)));
        while let Some((id, wanted)) = waiting.pop() {
            let step = self.0.iter().find(|step| step.id == id && !places.contains_key(&id));
            let Some(step) = step else { continue };
            let (row, column) = (rows[&id], first_free[rows[&id]].max(wanted));
            first_free[row] = column + 1;
            let (x, y) = (GAP + column * (WIDTH + GAP), GAP + (top - row) * (HEIGHT + GAP));
            places.insert(id, Place { x, y });
            waiting.extend(step.parents.iter().rev().map(|parent| (*parent, column)));
        }
        places
    }
}

impl Render for Lineage {
    fn render(&self) -> Markup {
        let places = self.places();
        let width = places.values().map(|place| place.x + WIDTH + GAP).max().unwrap_or(0);
        let height = places.values().map(|place| place.y + HEIGHT + GAP).max().unwrap_or(0);
        let placed = || self.0.iter().filter_map(|step| Some((step, *places.get(&step.id)?)));
        let is_cut =
            self.0.iter().flat_map(|step| &step.parents).any(|id| !places.contains_key(id));
        html! {
            @if !self.0.is_empty() { section {
                h2 { "Lineage" }
                div.card.lineage {
                    svg width=(width) height=(height) role="img" aria-label="The job's lineage" {
                        @for (step, to) in placed() {
                            @for from in step.parents.iter().filter_map(|parent| places.get(parent)) {
                                path.edge.shuffle[step.shuffle.is_some()] d=(edge(*from, to)) {}
                            }
                        }
                        @for (step, place) in placed() { (step.draw(place)) }
                    }
                }
                p.note {
                    "Rows flow downwards. A dot marks a cached step"
                    @if self.0.iter().any(|step| step.shuffle.is_some()) { ", and a dashed line a shuffle" }
                    "."
                    @if is_cut { " Only the " (self.0.len()) " steps nearest to the result are shown." }
                }
            } }
        }
    }
}

impl Step {
    fn draw(&self, Place { x, y }: Place) -> Markup {
        let id = self.is_rdd.then(|| format!("RDD {}", self.id));
        let file = self.location.as_ref().and_then(|path| path.rsplit(['/', '\\']).next());
        let detail = joined([id.as_deref(), self.name.as_deref().or(file)]);
        let whole = joined([&self.name, &self.location, &self.cached].map(Option::as_deref));
        let middle = y + HEIGHT / 2;
        html! {
            g.step.cached[self.cached.is_some()] {
                title { (whole) }
                rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="7" {}
                text.operation x=(x + 12) y=(if detail.is_empty() { middle + 4 } else { middle - 3 }) {
                    (self.operation)
                }
                text x=(x + 12) y=(middle + 13) { (shortened(&detail)) }
                @if self.cached.is_some() { circle cx=(x + WIDTH - 14) cy=(y + 14) r="5" {} }
                @if self.shuffle == Some("skipped") {
                    text x=(x + WIDTH / 2 - 8) y=(y - 10) text-anchor="end" { "skipped" }
                }
            }
        }
    }
}

/// One that would pass behind the boxes between its ends goes round their left.
fn edge(from: Place, to: Place) -> String {
    if from.x == to.x && to.y - from.y > HEIGHT + GAP {
        let (x, beside) = (from.x, from.x - GAP + 4);
        let (start, end) = (from.y + HEIGHT / 2, to.y + HEIGHT / 2);
        return format!("M{x} {start}C{beside} {start} {beside} {end} {x} {end}");
    }
    let (x, y, end_x, end_y) = (from.x + WIDTH / 2, from.y + HEIGHT, to.x + WIDTH / 2, to.y);
    let (bend, middle) = (end_y - GAP, end_y - GAP / 2);
    format!("M{x} {y}V{bend}C{x} {} {end_x} {middle} {end_x} {end_y}", middle + GAP / 4)
}

fn joined<const N: usize>(parts: [Option<&str>; N]) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LINE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
