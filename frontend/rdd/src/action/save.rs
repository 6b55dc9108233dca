//! Writing records as lines of text.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::mem;
use std::sync::Arc;

use object_store::{ObjectStoreExt, PutPayload};

use crate::files::{Place, Upload};
use crate::run::Attempt;
use crate::sink::Flow;
use crate::{Job, Rdd, RddError, Record};

const BUFFER_BYTES: usize = 256 << 10;

impl<T: Record + Display> Rdd<T> {
    /// Writes a line for each record, in the files `part-00000` and on of a new folder, and then
    /// `_SUCCESS`. A job that fails removes its files.
    #[track_caller]
    pub fn save_as_text_file(&self, folder: impl Into<String>) -> Job<()> {
        let name = folder.into();
        self.job(|rdd| async move {
            let files = &rdd.node().engine().files;
            let folder = files.place(&name)?;
            let probe = folder.clone();
            if files.run(async move { probe.exists().await }).await? {
                return Err(RddError::OutputExists(name));
            }
            // All as long as the last, so that they are read back in order.
            let digits = rdd.node().partitions().saturating_sub(1).to_string().len().max(5);
            let part = |partition| folder.child(&format!("part-{partition:0digits$}"));
            let parts: Arc<[Place]> = (0..rdd.node().partitions()).map(part).collect();

            let targets = parts.clone();
            let write = move |rdd: &Self, attempt: &Attempt, at: usize| {
                rdd.write_lines(attempt, at, &targets[at])
            };
            if let Err(failure) = rdd.run(0..parts.len(), write).await {
                if let Err(error) = files.run(Place::delete_all(parts)).await {
                    tracing::warn!("a failed job's output is left behind: {error}");
                }
                return Err(failure);
            }
            let marker = folder.child("_SUCCESS");
            let mark = async move {
                let put = marker.store.put(&marker.path, PutPayload::new()).await;
                put.map(drop).map_err(|cause| marker.error(cause))
            };
            files.run(mark).await
        })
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
        Ok(upload.finish()?)
    }
}
