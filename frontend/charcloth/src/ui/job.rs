//! One job: its lineage, its stages and their tasks.

use maud::{Markup, Render, html};
use serde::Serialize;

use super::jobs::Job;
use super::layout::{badge, figures, progress, table};
use super::lineage::Lineage;
use super::secrets::without_credentials;
use super::values::{BLANK, Seconds, or_blank};
use super::{Page, Sources};
use crate::Result;
use crate::journal::{StageRecord, Step, TaskRecord};

#[derive(Serialize)]
pub(super) struct JobPage {
    #[serde(flatten)]
    job: Job,
    error: Option<String>,
    /// Those that were skipped, and then the others in the order that they began.
    stages: Vec<Stage>,
    lineage: Lineage,
}

#[derive(Serialize)]
struct Stage {
    /// The RDD whose shuffle it writes. The stage that gives the result has none.
    shuffle: Option<u32>,
    state: String,
    tasks: usize,
    tasks_succeeded: usize,
    seconds: Option<Seconds>,
    ended_tasks: Vec<Task>,
}

#[derive(Serialize)]
struct Task {
    partition: usize,
    state: &'static str,
    node: Option<String>,
    seconds: Option<Seconds>,
}

impl Page for JobPage {
    const TAB: &str = "Jobs";
    type Key = u64;

    async fn read(sources: &Sources, id: u64) -> Result<Option<Self>> {
        let job = sources.rdds.journal().jobs().into_iter().find(|job| job.id == id);
        Ok(job.map(|job| {
            let mut stages = Vec::from_iter(job.skipped().map(Stage::skipped));
            stages.reverse();
            stages.extend(job.stages.iter().map(|stage| Stage::of(stage, sources)));
            let error = job.error.as_deref().map(without_credentials);
            Self { job: Job::of(&job), error, stages, lineage: Lineage::of(&job) }
        }))
    }
}

impl Render for JobPage {
    fn render(&self) -> Markup {
        let job = &self.job;
        let stages = self.stages.iter().map(Stage::row);
        let tasks = self.stages.iter().flat_map(Stage::task_rows);
        let task_headings = ["Stage", ">Partition", "State", "Node", ">Time"];
        html! {
            h1 { "Job " (job.id) }
            p.subtitle { span.kind { (job.kind) } (badge(&job.state)) }
            pre.card { (job.title) @if let Some(location) = &job.location { " at " (location) } }
            @if let Some(error) = &self.error { pre.card.error { (error) } }
            (figures(&[
                ("Time", &job.seconds),
                ("Began", &job.started),
                ("Stages", &job.stages()),
                ("Tasks", &job.tasks()),
            ]))
            @if !self.stages.is_empty() {
                (table("Stages", &["Stage", "State", "Tasks", ">Time"], stages, ""))
            }
            (self.lineage)
            @if !self.stages.is_empty() {
                (table("Tasks", &task_headings, tasks, "No task has ended."))
            }
        }
    }
}

impl Stage {
    fn skipped(step: &Step) -> Self {
        Self {
            shuffle: Some(step.id),
            state: "skipped".into(),
            tasks: step.map_tasks.unwrap_or_default(),
            tasks_succeeded: 0,
            seconds: None,
            ended_tasks: Vec::new(),
        }
    }

    fn of(stage: &StageRecord, sources: &Sources) -> Self {
        let task = |TaskRecord { partition, success }: &TaskRecord| Task {
            partition: *partition,
            state: if success.is_some() { "succeeded" } else { "failed" },
            node: success.as_ref().map(|(node, _)| sources.name_of(node)),
            seconds: success.as_ref().map(|(_, duration)| Seconds(*duration)),
        };
        let mut ended_tasks = Vec::from_iter(stage.ended.iter().map(task));
        ended_tasks.sort_by_key(|task| task.partition);
        Self {
            shuffle: stage.shuffle,
            state: stage.state.to_string(),
            tasks: stage.tasks,
            tasks_succeeded: stage.succeeded,
            seconds: Some(Seconds(stage.duration)).filter(|time| !time.0.is_zero()),
            ended_tasks,
        }
    }

    fn name(&self) -> String {
        self.shuffle.map_or("Result".into(), |rdd| format!("Shuffle for RDD {rdd}"))
    }

    fn row(&self) -> Markup {
        html! {
            td.name { (self.name()) }
            td { (badge(&self.state)) }
            td { (progress(self.tasks_succeeded as u64, self.tasks as u64)) }
            td.number { (or_blank(self.seconds)) }
        }
    }

    fn task_rows(&self) -> impl Iterator<Item = Markup> {
        self.ended_tasks.iter().map(|task| {
            html! {
                td { (self.name()) }
                td.number { (task.partition) }
                td { (badge(task.state)) }
                td { (task.node.as_deref().unwrap_or(BLANK)) }
                td.number { (or_blank(task.seconds)) }
            }
        })
    }
}
