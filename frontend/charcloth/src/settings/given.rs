//! The settings that a context is started with.

use super::{Keys, Owner, Settings};
use crate::Result;

pub(crate) struct Given {
    pub settings: Settings,
    pub keys: Keys,
    /// In order, and without those that mean nothing here.
    pub pairs: Vec<(String, String)>,
    pub for_datafusion: Vec<(String, String)>,
}

impl Given {
    /// A later pair overrides an earlier one.
    pub fn read(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let (settings, keys) = Default::default();
        let mut given = Self { settings, keys, pairs: Vec::new(), for_datafusion: Vec::new() };
        pairs.into_iter().try_for_each(|(key, value)| given.add(key, value))?;
        Ok(given)
    }

    fn add(&mut self, key: String, value: String) -> Result<()> {
        match self.keys.owner(&key)? {
            Owner::Charcloth(setting) => setting.apply(&mut self.settings, &value)?,
            Owner::Spark => return Ok(()),
            Owner::DataFusion => self.for_datafusion.push((key.clone(), value.clone())),
        }
        self.pairs.push((key, value));
        Ok(())
    }

    /// Gives a setting, unless it has been given. True if it had not.
    #[cfg(feature = "cluster")]
    pub fn or_default(&mut self, key: &str, value: impl ToString) -> Result<bool> {
        let is_new = self.pairs.iter().all(|(given, _)| !given.eq_ignore_ascii_case(key));
        if is_new {
            self.add(key.to_owned(), value.to_string())?;
        }
        Ok(is_new)
    }
}
