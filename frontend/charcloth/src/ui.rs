//! The status page: what a context holds and does, as HTML, JSON and Prometheus metrics.
//!
//! Each page is a value that is read from the [`Sources`] when it is asked for. It serializes as
//! its JSON and renders as its HTML, so the two cannot disagree.

mod broadcasts;
mod budget;
mod cache;
mod caches;
mod executors;
mod job;
mod jobs;
mod layout;
mod lineage;
mod metrics;
mod routes;
mod secrets;
mod server;
mod settings;
mod sources;
mod storage;
mod values;

use maud::Render;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::server::Server;
use self::sources::Sources;
use crate::settings::ui::ENABLED;
use crate::{Context, ContextBuilder, Result};

trait Page: Serialize + Render + Sized + 'static {
    /// The tab that it is under.
    const TAB: &str;
    /// The parameters in its path.
    type Key: DeserializeOwned + Send;

    /// `None` if there is no such thing, or no longer.
    fn read(sources: &Sources, key: Self::Key)
    -> impl Future<Output = Result<Option<Self>>> + Send;
}

impl ContextBuilder {
    /// Serves the status page on 127.0.0.1, at `spark.ui.port` or the next free port, for as long as
    /// the context lives. It is the setting `spark.ui.enabled`.
    ///
    /// ```no_run
    /// # async fn example() -> charcloth::Result<()> {
    /// let ctx = charcloth::Context::builder().ui().build().await?;
    /// assert_eq!(ctx.ui_url().as_deref(), Some("http://127.0.0.1:4040"));
    /// # Ok(())
    /// # }
    /// ```
    pub fn ui(self) -> Self {
        self.set(ENABLED, "true")
    }
}

impl Context {
    /// The address of the [status page](ContextBuilder::ui), while it is being served.
    pub fn ui_url(&self) -> Option<String> {
        self.0.ui.lock().as_ref().map(Server::url)
    }

    /// Starts the status page, if the settings ask for it.
    pub(crate) fn start_ui(&self) -> Result<()> {
        let settings = self.0.settings.current(self.cache_manager()).ui;
        if settings.is_enabled {
            self.0.rdds.journal().keep_jobs();
            *self.0.ui.lock() = Some(Server::start(settings.port, Sources::of(self))?);
        }
        Ok(())
    }

    pub(crate) fn stop_ui(&self) {
        let server = self.0.ui.lock().take();
        drop(server);
    }
}
