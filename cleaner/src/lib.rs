//! The ContextCleaner of Charcloth: it cleans up after things that nothing refers to any more.
//!
//! The cleaner does not know what it cleans. The owner of a resource registers a clean-up and
//! embeds the [`Reference`] that it gets in the resource's handles. When the last of them is
//! dropped, the clean-up runs on the cleaner's own thread, and then the listeners hear.
//!
//! ```
//! use charcloth_cleaner::{Cleaned, CleanerSettings, ContextCleaner};
//!
//! # futures::executor::block_on(async {
//! let cleaner = ContextCleaner::start(CleanerSettings::default(), Vec::new())?;
//! let reference = cleaner.register(Cleaned::Rdd(7), async {
//!     println!("removing the blocks of RDD 7");
//!     Ok(())
//! });
//! assert_eq!(cleaner.tracked(), 1);
//!
//! drop(reference);
//! cleaner.idle().await;
//! assert_eq!(cleaner.tracked(), 0);
//! # Ok::<(), charcloth_cleaner::CleanerError>(())
//! # }).unwrap();
//! ```

mod cleaner;
mod cleanup;
mod error;
mod listener;
mod reference;
mod settings;
mod sweepers;
mod thread;
mod worker;

pub use cleaner::ContextCleaner;
pub use error::CleanerError;
pub use listener::{Cleaned, CleanerListener};
pub use reference::Reference;
pub use settings::CleanerSettings;
