//! What admits a process to a cluster.

use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use crate::{NetworkError, Result};

/// The secret that every call in a cluster must carry. `Debug` hides it.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// The fewest bytes that a secret may have.
    pub const MIN_LEN: usize = 16;

    /// A new secret, from the operating system's randomness.
    pub fn generate() -> Self {
        Self(format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()).into())
    }

    /// A secret of the user's own. One shorter than [`MIN_LEN`](Self::MIN_LEN) is refused.
    pub fn new(text: String) -> Result<Self> {
        if text.len() < Self::MIN_LEN {
            return Err(NetworkError::WeakSecret);
        }
        Ok(Self(text.into()))
    }

    /// The text, to hand to an executor. Keep it off command lines and out of logs.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
