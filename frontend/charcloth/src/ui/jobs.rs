//! The latest jobs.

use std::collections::BTreeMap;

use maud::{Markup, Render, html};
use serde::Serialize;

use super::layout::{badge, figures, progress, table};
use super::secrets::without_credentials;
use super::values::{BLANK, Count, Seconds, Time, file_and_line, or_blank};
use super::{Page, Sources};
use crate::Result;
use crate::journal::{JobRecord, State};

pub(super) const STATES: [State; 4] =
    [State::Running, State::Succeeded, State::Failed, State::Cancelled];

#[derive(Serialize)]
pub(super) struct Jobs {
    /// By their state, since the context began.
    counts: BTreeMap<String, Count>,
    /// Newest first.
    jobs: Vec<Job>,
}

#[derive(Serialize)]
pub(super) struct Job {
    pub id: u64,
    pub kind: String,
    pub title: String,
    pub location: Option<String>,
    pub state: String,
    pub started: Time,
    pub seconds: Seconds,
    pub stages_run: usize,
    pub stages_skipped: usize,
    tasks: usize,
    tasks_succeeded: usize,
    /// The cached steps of its lineage.
    caches: Vec<String>,
}

impl Job {
    pub fn of(job: &JobRecord) -> Self {
        let cached = job.lineage.iter().filter(|step| step.cached.is_some());
        let names = cached.map(|step| match &step.name {
            Some(name) => without_credentials(name),
            None => format!("RDD {}", step.id),
        });
        let mut caches = Vec::from_iter(names);
        caches.sort();
        caches.dedup();
        Self {
            id: job.id,
            kind: job.kind.to_string(),
            title: without_credentials(&job.title),
            location: job.location.map(file_and_line),
            state: job.state.to_string(),
            started: Time(job.started),
            seconds: Seconds(job.duration),
            stages_run: job.earlier_stages + job.stages.len(),
            stages_skipped: job.skipped().count(),
            tasks: job.stages.iter().map(|stage| stage.tasks).sum(),
            tasks_succeeded: job.stages.iter().map(|stage| stage.succeeded).sum(),
            caches,
        }
    }

    pub fn stages(&self) -> Markup {
        html! {
            (or_blank(Some(self.stages_run).filter(|count| *count > 0)))
            @if self.stages_skipped > 0 { span.quiet { " + " (self.stages_skipped) " skipped" } }
        }
    }

    pub fn tasks(&self) -> Markup {
        match self.tasks {
            0 => BLANK.render(),
            all => progress(self.tasks_succeeded as u64, all as u64),
        }
    }

    fn row(&self) -> Markup {
        html! {
            td.number.quiet { (self.id) }
            td.wide {
                span.kind { (self.kind) }
                a.name href={ "/jobs/" (self.id) } { (self.title) }
                @if let Some(location) = &self.location { span.quiet { " at " (location) } }
            }
            td { (badge(&self.state)) }
            td.caches { (self.caches.join(", ")) }
            td { (self.stages()) }
            td { (self.tasks()) }
            td.number { (self.seconds) }
            td.number.quiet { (self.started) }
        }
    }
}

impl Page for Jobs {
    const TAB: &str = "Jobs";
    type Key = ();

    async fn read(sources: &Sources, (): ()) -> Result<Option<Self>> {
        let (counts, jobs) = (sources.rdds.journal().counts(), sources.rdds.journal().jobs());
        let counts = STATES.map(|state| (state.to_string(), Count(counts.of(state)))).into();
        Ok(Some(Self { counts, jobs: jobs.iter().map(Job::of).collect() }))
    }
}

impl Render for Jobs {
    fn render(&self) -> Markup {
        let states = STATES.map(|state| state.to_string());
        let counts = states.each_ref().map(|state| (&**state, &self.counts[state] as &dyn Render));
        let headings = [">#", "Job", "State", "Caches", "Stages", "Tasks", ">Time", ">Began"];
        let rows = self.jobs.iter().map(Job::row);
        html! {
            (figures(&counts))
            (table("Latest jobs", &headings, rows, "No query or action has run yet."))
        }
    }
}
