//! Writing down one job as it runs.

use std::borrow::Cow;
use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use crate::{JobCounts, JobKind, JobRecord, StageRecord, State, Step, TaskRecord};

const MOST_STAGES: usize = 200;
const MOST_TASKS: usize = 1000;
const LONGEST_TEXT: usize = 4000;

/// Tells a [`Journal`](crate::Journal) of one job, which is cancelled if the last clone is dropped
/// before its [`end`](Self::end). The default tells nobody.
#[derive(Clone, Debug, Default)]
pub struct Recorder(Option<Arc<Open>>);

#[derive(Debug)]
struct Open {
    progress: Arc<Mutex<Progress>>,
    counts: Arc<Mutex<JobCounts>>,
}

#[derive(Debug)]
pub(crate) struct Progress {
    job: JobRecord,
    began: Instant,
    stage_began: Instant,
    tasks_kept: usize,
}

impl Recorder {
    pub(crate) fn new(progress: Arc<Mutex<Progress>>, counts: Arc<Mutex<JobCounts>>) -> Self {
        Self(Some(Arc::new(Open { progress, counts })))
    }

    /// Whether anyone hears of the job.
    pub fn is_heard(&self) -> bool {
        self.0.is_some()
    }

    /// Gives the job its lineage, unless it has one.
    pub fn describe(&self, lineage: impl FnOnce() -> Vec<Step>) {
        if let Some(open) = &self.0
            && open.progress.lock().job.lineage.is_empty()
        {
            let lineage = lineage();
            open.progress.lock().job.lineage = lineage;
        }
    }

    /// Notes the start of a stage, which writes a step's shuffle or else gives the result. A job's
    /// stages run one after another.
    pub fn begin_stage(&self, shuffle: Option<u32>, tasks: usize) {
        self.0.iter().for_each(|open| open.progress.lock().begin_stage(shuffle, tasks));
    }

    /// Notes the end of a task of the latest stage.
    pub fn end_task(&self, task: TaskRecord) {
        if let Some(open) = &self.0 {
            open.progress.lock().end_task(task);
        }
    }

    /// Notes the job's outcome. Only the first counts.
    pub fn end<R>(&self, outcome: &Result<R, impl Display>) {
        match (&self.0, outcome) {
            (Some(open), Ok(_)) => open.end(State::Succeeded, None),
            (Some(open), Err(error)) => open.end(State::Failed, Some(shortened(error.to_string()))),
            (None, _) => {}
        }
    }
}

impl Open {
    fn end(&self, state: State, error: Option<String>) {
        let mut progress = self.progress.lock();
        if progress.is_running() {
            progress.abandon_stage();
            let Progress { job, began, .. } = &mut *progress;
            (job.state, job.error, job.duration) = (state, error, began.elapsed());
            self.counts.lock().end(state);
            tracing::debug!(job = job.id, %state, duration = ?job.duration, error = job.error, "job ended");
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.end(State::Cancelled, None);
    }
}

impl Progress {
    pub fn begin(
        id: u64,
        kind: JobKind,
        location: Option<&'static Location<'static>>,
        mut title: Cow<'static, str>,
    ) -> Self {
        if title.len() > LONGEST_TEXT {
            title = shortened(title.into_owned()).into();
        }
        tracing::debug!(job = id, %kind, title = &*title, "job began");
        let job = JobRecord {
            id,
            kind,
            title,
            location,
            started: SystemTime::now(),
            duration: Duration::ZERO,
            state: State::Running,
            error: None,
            lineage: Vec::new(),
            stages: Default::default(),
            earlier_stages: 0,
        };
        let began = Instant::now();
        Self { job, began, stage_began: began, tasks_kept: 0 }
    }

    pub fn is_running(&self) -> bool {
        self.job.state == State::Running
    }

    pub fn now(&self) -> JobRecord {
        let duration = if self.is_running() { self.began.elapsed() } else { self.job.duration };
        JobRecord { duration, ..self.job.clone() }
    }

    fn begin_stage(&mut self, shuffle: Option<u32>, tasks: usize) {
        tracing::debug!(job = self.job.id, shuffle, tasks, "stage began");
        self.abandon_stage();
        if self.job.stages.len() == MOST_STAGES {
            self.job.stages.pop_front();
            self.job.earlier_stages += 1;
        }
        let state = if tasks == 0 { State::Succeeded } else { State::Running };
        let (succeeded, duration, ended) = Default::default();
        self.job.stages.push_back(StageRecord {
            shuffle,
            state,
            tasks,
            succeeded,
            duration,
            ended,
        });
        self.stage_began = Instant::now();
    }

    fn end_task(&mut self, task: TaskRecord) {
        let Some(stage) = self.job.stages.back_mut() else { return };
        stage.duration = self.stage_began.elapsed();
        stage.succeeded += usize::from(task.success.is_some());
        if task.success.is_none() {
            stage.state = State::Failed;
        } else if stage.succeeded == stage.tasks {
            stage.state = State::Succeeded;
        }
        if self.tasks_kept < MOST_TASKS {
            self.tasks_kept += 1;
            stage.ended.push(task);
        }
    }

    fn abandon_stage(&mut self) {
        if let Some(stage) = self.job.stages.back_mut().filter(|s| s.state == State::Running) {
            stage.state = State::Cancelled;
        }
    }
}

fn shortened(text: String) -> String {
    match text.floor_char_boundary(LONGEST_TEXT) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text,
    }
}
