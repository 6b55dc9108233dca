//! Shows and changes the settings of a running context.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::config::ConfigEntry;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{self, LogicalPlan, LogicalPlanBuilder, ResetVariable, SetVariable};
use datafusion::prelude::{DataFrame, SessionContext};
use parking_lot::Mutex;

use super::statement::Statement;
use super::{Keys, Owner, Setting, Settings};
use crate::dataset::CacheManager;
use crate::{Context, Error, Result, spills};

pub(crate) struct LiveSettings {
    /// What `RESET` returns to. All that can change since is held by the cache manager.
    at_start_up: Settings,
    /// Held throughout a change, so that two at once do not undo each other.
    keys: Mutex<Keys>,
}

impl LiveSettings {
    pub fn new(at_start_up: Settings, keys: Keys) -> Self {
        Self { at_start_up, keys: Mutex::new(keys) }
    }

    pub async fn run(&self, ctx: &Context, statement: Statement<'_>) -> Result<DataFrame> {
        let cache = ctx.cache_manager();
        let owner = |key| self.keys.lock().owner(key);
        match statement {
            Statement::ShowAll => {
                let current = self.current(cache);
                return table(ctx, super::all().map(|s| (s.key, Some((s.get)(&current)))));
            }
            Statement::Show(key) => {
                let value = match owner(key)? {
                    Owner::Charcloth(setting) => Some((setting.get)(&self.current(cache))),
                    Owner::Spark => None,
                    Owner::DataFusion => datafusion_value(ctx, key)?,
                };
                return table(ctx, [(key, value)]);
            }
            Statement::Set(key, value) => match owner(key)? {
                Owner::Charcloth(setting) => self.change(cache, setting, &value)?,
                Owner::Spark => {}
                Owner::DataFusion => set_in_datafusion(ctx, key, Some(value)).await?,
            },
            Statement::Reset(key) => match owner(key)? {
                Owner::Charcloth(setting) => {
                    self.change(cache, setting, &(setting.get)(&self.at_start_up))?
                }
                Owner::Spark => {}
                Owner::DataFusion => set_in_datafusion(ctx, key, None).await?,
            },
            Statement::ResetAll => cache.set_settings(self.at_start_up.cache.clone()),
        }
        let nothing = LogicalPlanBuilder::empty(false).build()?;
        Ok(DataFrame::new(ctx.state(), nothing))
    }

    pub fn current(&self, cache: &CacheManager) -> Settings {
        Settings { cache: cache.settings(), ..self.at_start_up.clone() }
    }

    fn change(&self, cache: &CacheManager, setting: &Setting, value: &str) -> Result<()> {
        if setting.fixed_at_start_up {
            return Err(Error::FixedAtStartUp(setting.key));
        }
        let _one_at_a_time = self.keys.lock();
        let mut settings = self.current(cache);
        setting.apply(&mut settings, value)?;
        cache.set_settings(settings.cache);
        Ok(())
    }
}

/// `None` restores DataFusion's default.
pub(crate) async fn set_in_datafusion(
    session: &SessionContext,
    key: &str,
    value: Option<String>,
) -> Result<()> {
    if let Some(copy) = spills::limit_named(&key.to_lowercase()) {
        let scratch = SessionContext::new();
        run_in_datafusion(&scratch, key, value).await?;
        return Ok(copy(&scratch.runtime_env().disk_manager, &session.runtime_env().disk_manager)?);
    }
    run_in_datafusion(session, key, value).await
}

async fn run_in_datafusion(
    session: &SessionContext,
    key: &str,
    value: Option<String>,
) -> Result<()> {
    let variable = key.to_lowercase();
    let statement = match value {
        Some(value) => logical_expr::Statement::SetVariable(SetVariable { variable, value }),
        None => logical_expr::Statement::ResetVariable(ResetVariable { variable }),
    };
    let outcome = session.execute_logical_plan(LogicalPlan::Statement(statement));
    (outcome.await.map(drop)).map_err(|source| Error::DataFusionSetting {
        key: key.to_owned(),
        source: Box::new(source),
    })
}

pub(crate) fn datafusion_entries(session: &SessionContext) -> Vec<ConfigEntry> {
    let mut entries = session.copied_config().options().entries();
    entries.extend(session.runtime_env().config_entries());
    entries
}

fn datafusion_value(session: &SessionContext, key: &str) -> Result<Option<String>> {
    let entry = datafusion_entries(session).into_iter().find(|e| e.key.eq_ignore_ascii_case(key));
    Ok(entry.ok_or_else(|| Error::UnknownSetting(key.to_owned()))?.value)
}

fn table<'a>(
    session: &SessionContext,
    rows: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> Result<DataFrame> {
    let (keys, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let batch = RecordBatch::try_from_iter([
        ("key", Arc::new(StringArray::from(keys)) as ArrayRef),
        ("value", Arc::new(StringArray::from(values))),
    ]);
    Ok(session.read_batch(batch.map_err(DataFusionError::from)?)?)
}
