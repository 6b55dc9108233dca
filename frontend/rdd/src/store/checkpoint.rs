//! Writing an RDD to files, which then stand in for its lineage.

use std::any::type_name;
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use charcloth_cleaner::{Cleaned, Reference};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;
use uuid::Uuid;

use super::Chunker;
use super::codec::Header;
use crate::action::{Plain, Unbuilt};
use crate::context::Engine;
use crate::files::{Download, Files, Place, PrivateUpload};
use crate::lineage::{Layout, Lineage};
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::{Job, Rdd, RddError, Storable};

const OPERATION: &str = "checkpoint";

/// A file for each partition, of its chunks back to back. Only this says where each one ends, so
/// the files mean nothing after their application.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    folder: String,
    stem: String,
    partitions: Vec<Vec<Frame>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Frame {
    header: Header,
    length: usize,
    checksum: u64,
}

/// Where a checkpoint's tasks write.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    folder: String,
    stem: String,
    /// Tasks hold it, so that a failed job's files go after its last write.
    #[serde(skip)]
    _reference: Option<Reference>,
}

impl<T: Storable> Rdd<T> {
    /// Writes every partition to `spark.checkpoint.dir`, and then forgets how it was computed, so
    /// that its ancestors and their blocks can go. The files go when it does.
    #[track_caller]
    pub fn checkpoint(&self) -> Job<()> {
        let unbuilt = Unbuilt::Executors(Plain::Checkpoint);
        self.action(OPERATION, unbuilt, Self::checkpoint_task, |tasks| async move {
            let rdd = &tasks.rdd;
            if rdd.is_checkpointed() {
                return Ok(());
            }
            let (node, engine) = (rdd.node(), rdd.node().engine());
            let folder = engine.settings.checkpoint_dir.as_ref();
            let folder = engine.files.anchor(folder.ok_or(RddError::NoCheckpointFolder)?)?;
            let stem = format!("checkpoint-{}-rdd-{}", Uuid::new_v4(), node.id);
            let place = engine.files.private_place(&folder)?;
            let files: Arc<[_]> =
                (0..node.partitions()).map(|at| file(&place, &stem, at)).collect();
            let reference = engine.checkpoints.track(engine, node.id, &stem, files);

            let _reference = Some(reference.clone());
            let target = Target { folder: folder.clone(), stem: stem.clone(), _reference };
            let partitions = tasks.run_all(target).await?;
            rdd.cut_lineage(Arc::new(Checkpoint { folder, stem, partitions }), Some(reference));
            Ok(())
        })
    }

    pub(crate) fn checkpoint_task(
        &self,
        attempt: &Attempt,
        partition: usize,
        target: &Target,
    ) -> Flow<Vec<Frame>> {
        let folder = attempt.engine.files.private_place(&target.folder)?;
        write(self, attempt, partition, &file(&folder, &target.stem, partition))
    }

    /// Whether it is read from a checkpoint.
    pub fn is_checkpointed(&self) -> bool {
        self.node().lineage().operation == OPERATION
    }

    /// There is no `reference` where the RDD was rebuilt, because the driver's frees the files.
    pub(crate) fn cut_lineage(&self, checkpoint: Arc<Checkpoint>, reference: Option<Reference>) {
        let (node, old) = (self.node(), self.node().lineage());
        let mut lineage = checkpoint.lineage().placed(old.scheme.clone());
        let is_custom = old.has_custom_scheme();
        lineage.origin =
            old.origin.as_ref().map(|origin| origin.checkpointed(checkpoint.clone(), is_custom));
        *self.0.compute.write() = Arc::new(move |attempt, partition, sink| {
            let _held = &reference;
            checkpoint.read(attempt, partition, sink)
        });
        node.set_lineage(lineage);
        node.release(Cleaned::Shuffle(node.id));
    }
}

fn file(folder: &Place, stem: &str, partition: usize) -> Place {
    folder.child(&format!("{stem}-part-{partition:05}"))
}

fn write<T: Storable>(
    rdd: &Rdd<T>,
    attempt: &Attempt,
    partition: usize,
    file: &Place,
) -> Flow<Vec<Frame>> {
    let packer = attempt.engine.packer();
    let mut upload = PrivateUpload::new(&attempt.engine.files, file)?;
    let mut frames = Vec::new();
    let mut append = |records: Vec<T>| -> Flow {
        if frames.is_empty() {
            packer.check(&records[0])?;
        }
        let packed = packer.pack(&records);
        let (header, bytes) = packed.map_err(|e| RddError::Serialization(type_name::<T>(), e))?;
        frames.push(Frame { header, length: bytes.len(), checksum: XxHash3_64::oneshot(&bytes) });
        Ok(upload.write(bytes)?)
    };
    let mut chunker = Chunker::new(attempt.engine.budget.chunk_bytes);
    let mut gather = attempt.each(|record: Cow<T>| {
        if chunker.push(record.into_owned()) {
            append(chunker.take_alone().records)
        } else {
            Ok(())
        }
    });
    rdd.read(attempt, partition, &mut gather)?;
    chunker.finish().map_or(Ok(()), |last| append(last.records))?;
    attempt.proceed()?;
    upload.finish()?;
    Ok(frames)
}

impl Checkpoint {
    pub fn lineage(&self) -> Lineage {
        Lineage::new(OPERATION, Layout::Fixed(self.partitions.len()), Vec::new())
    }

    pub fn read<T: Storable>(
        &self,
        attempt: &Attempt,
        partition: usize,
        sink: &mut dyn Sink<T>,
    ) -> Flow {
        let (files, frames) = (&attempt.engine.files, &self.partitions[partition]);
        let file = file(&files.private_place(&self.folder)?, &self.stem, partition);
        let size = frames.iter().map(|frame| frame.length as u64).sum();
        let mut download = Download::new(files, &file, None, 0..size, size);
        let (packer, mut bytes) = (attempt.engine.packer(), Vec::new());
        for frame in frames {
            bytes.resize(frame.length, 0);
            download.read_exact(&mut bytes).map_err(|cause| file.error(cause))?;
            if XxHash3_64::oneshot(&bytes) != frame.checksum {
                return Err(file.error("the checkpoint is corrupt").into());
            }
            sink.give_all(packer.unpack(frame.header, &bytes).map_err(|cause| file.error(cause))?)?;
        }
        Ok(())
    }
}

/// The files of the checkpoints that have not been removed, by their stem.
#[derive(Default)]
pub(crate) struct Checkpoints(Arc<Mutex<HashMap<String, Arc<[Place]>>>>);

impl Checkpoints {
    fn track(&self, engine: &Engine, rdd: u32, stem: &str, files: Arc<[Place]>) -> Reference {
        let (live, stem, runtime) =
            (self.0.clone(), stem.to_owned(), engine.files.runtime().clone());
        live.lock().insert(stem.clone(), files.clone());
        engine.cleaner.register(Cleaned::Checkpoint(rdd), async move {
            // The runtime cancels this only if the context has gone, and took the files with it.
            if let Ok(removed) = runtime.spawn(Place::delete_all(files)).await {
                removed?;
                live.lock().remove(&stem);
            }
            Ok(())
        })
    }

    /// For the end of the application.
    pub fn remove_all(&self, files: &Files) {
        let left = self.0.lock().drain().flat_map(|(_, files)| files.to_vec()).collect();
        if let Err(error) = files.delete_now(left) {
            tracing::warn!("checkpoints are left behind: {error}");
        }
    }
}
