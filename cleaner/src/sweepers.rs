//! Looks for things whose end no drop announces.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cleanup::survive;

#[derive(Default)]
pub(crate) struct Sweepers(Mutex<Vec<Sweeper>>);

#[derive(Clone)]
struct Sweeper {
    owner: Weak<dyn Send + Sync>,
    sweep: Arc<dyn Fn() + Send + Sync>,
}

impl Sweepers {
    pub fn add<T: Send + Sync + 'static>(&self, owner: &Arc<T>, sweep: fn(&T)) {
        let owner = Arc::downgrade(owner);
        let sweeper = Sweeper {
            owner: Weak::<T>::clone(&owner),
            sweep: Arc::new(move || {
                if let Some(owner) = owner.upgrade() {
                    sweep(&owner);
                }
            }),
        };
        let mut sweepers = self.0.lock();
        sweepers.retain(|sweeper| sweeper.owner.strong_count() > 0);
        sweepers.push(sweeper);
    }

    pub fn run(&self) {
        // A copy, because a sweeper may add another.
        let sweepers = self.0.lock().clone();
        for sweeper in sweepers {
            survive("a sweeper", &*sweeper.sweep);
        }
    }

    pub async fn run_every(self: Arc<Self>, interval: Duration) {
        loop {
            tokio::time::sleep(interval).await;
            self.run();
        }
    }
}
