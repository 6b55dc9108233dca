//! Writing records as lines of text.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::mem;
use std::sync::Arc;

use object_store::{ObjectStoreExt, PutPayload};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Unbuilt;
use crate::files::{Place, Upload};
use crate::run::Attempt;
use crate::sink::Flow;
use crate::{Job, Rdd, RddContext, RddError, Record};

const BUFFER_BYTES: usize = 256 << 10;

impl<T: Record + Display> Rdd<T> {
    /// Writes a line for each record, in the files `part-00000` and on of a new folder, and then
    /// `_SUCCESS`. A job that fails or is cancelled removes its files.
    #[track_caller]
    pub fn save_as_text_file(&self, folder: impl Into<String>) -> Job<()> {
        let name = folder.into();
        self.action("save_as_text_file", Unbuilt::Driver, Self::save_task, |tasks| async move {
            let rdd = &tasks.rdd;
            let files = &rdd.node().engine().files;
            let folder = files.place(&name)?;
            let probe = folder.clone();
            if files.run(async move { probe.exists().await }).await? {
                return Err(RddError::OutputExists(name));
            }
            // All as long as the last, so that they are read back in order.
            let digits = rdd.node().partitions().saturating_sub(1).to_string().len().max(5);
            let parts =
                Arc::new(Parts { context: rdd.context().clone(), written: Mutex::default() });
            let target =
                Target { folder: files.anchor(&name)?, digits, parts: Some(parts.clone()) };
            if tasks.are_remote() {
                // A task that is lost or cancelled does not say what it has written.
                let all = (0..rdd.node().partitions()).map(|at| target.file(&folder, at));
                parts.written.lock().extend(all);
            }
            let outcome = tasks.run_all(target).await;

            let (written, marker) = (parts.take(), folder.child("_SUCCESS"));
            // All on the I/O runtime, where a cancellation cannot stop it half-way.
            let conclude = async move {
                let outcome = match outcome {
                    Ok(_) => {
                        let put = marker.store.put(&marker.path, PutPayload::new()).await;
                        put.map(drop).map_err(|cause| marker.error(cause))
                    }
                    Err(failure) => Err(failure),
                };
                if outcome.is_err()
                    && let Err(error) = Place::delete_all(written).await
                {
                    tracing::warn!("a failed job's output is left behind: {error}");
                }
                outcome
            };
            files.run(conclude).await
        })
    }

    fn save_task(&self, attempt: &Attempt, partition: usize, target: &Target) -> Flow {
        let file = target.file(&attempt.engine.files.place(&target.folder)?, partition);
        self.write_lines(attempt, partition, &file)?;
        if let Some(parts) = &target.parts {
            parts.written.lock().push(file);
        }
        Ok(())
    }

    fn write_lines(&self, attempt: &Attempt, partition: usize, file: &Place) -> Flow {
        let mut upload = Upload::new(&attempt.engine.files, file);
        let mut text = Vec::new();
        let mut write = attempt.each(|record: Cow<T>| {
            writeln!(text, "{record}").map_err(|cause| file.error(cause))?;
            if text.len() >= BUFFER_BYTES {
                upload.write(mem::take(&mut text).into())?;
            }
            Ok(())
        });
        self.read(attempt, partition, &mut write)?;
        upload.write(text.into())?;
        // The folder may be another job's by now.
        attempt.proceed()?;
        Ok(upload.finish()?)
    }
}

/// Where a save's tasks write.
#[derive(Clone, Serialize, Deserialize)]
struct Target {
    folder: String,
    digits: usize,
    #[serde(skip)]
    parts: Option<Arc<Parts>>,
}

impl Target {
    fn file(&self, folder: &Place, partition: usize) -> Place {
        folder.child(&format!("part-{partition:0digits$}", digits = self.digits))
    }
}

/// The files that a save has written. If it is cancelled, they go after its last task.
struct Parts {
    context: RddContext,
    written: Mutex<Vec<Place>>,
}

impl Parts {
    fn take(&self) -> Arc<[Place]> {
        mem::take(&mut *self.written.lock()).into()
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if let Err(error) = self.context.0.files.delete_now(self.take()) {
            tracing::warn!("a cancelled job's output is left behind: {error}");
        }
    }
}
