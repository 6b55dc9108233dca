//! Writing a block that starts on disk, and may end in the lower store.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use super::{Place, Slot, Tiers};

pub(super) struct TieredWriter {
    pub(super) file: Box<dyn Write + Send + Sync>,
    pub(super) size: u64,
    pub(super) may_go_down: bool,
    pub(super) slot: Arc<Slot>,
    pub(super) tiers: Arc<Tiers>,
    pub(super) mover: SyncSender<()>,
}

impl TieredWriter {
    fn go_down(&mut self) -> io::Result<()> {
        self.may_go_down = false;
        self.file.flush()?;
        let (copy, entry) = self.tiers.copy_down(&self.slot, self.size)?;
        self.file = copy;
        self.tiers.replace_file(&self.slot, entry);
        Ok(())
    }
}

impl Write for TieredWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match self.file.write(bytes) {
            Err(error) if error.kind() == ErrorKind::QuotaExceeded && self.may_go_down => {
                self.go_down()?;
                self.file.write(bytes)
            }
            outcome => outcome,
        }?;
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()?;
        if let Place::Disk(size) = &mut *self.slot.place.lock() {
            *size = Some(self.size);
        }
        if self.tiers.disk.is_overdrawn() {
            // If this fails, the mover has been called already.
            self.mover.try_send(()).ok();
        }
        Ok(())
    }
}
