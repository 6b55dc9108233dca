//! The store that `charcloth.disk.overflow.path` names.

use std::sync::Arc;

use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::DataFusionError;

use crate::storage::{BlockStore, DiskBlockManager, DiskStore, ObjectBlockStore};
use crate::{Result, open_store};

/// A folder is kept as a local directory is: private, and cleared after a killed process.
pub(crate) fn open(path: &str, sub_directories: usize) -> Result<Arc<dyn BlockStore>> {
    let folder = match path.contains("://").then(|| ListingTableUrl::parse(path)).transpose()? {
        None => path.into(),
        Some(url) => match url.get_url().to_file_path() {
            Ok(folder) if url.scheme() == "file" => folder,
            _ => return open_bucket(&url),
        },
    };
    Ok(Arc::new(DiskStore::new(DiskBlockManager::new(vec![folder], sub_directories)?)))
}

/// With a client of its own, which shares no connection with a query that is waiting for a block.
fn open_bucket(url: &ListingTableUrl) -> Result<Arc<dyn BlockStore>> {
    let store = open_store(url.get_url()).map_err(|e| DataFusionError::External(Box::new(e)))?;
    let timeout = ObjectBlockStore::DEFAULT_TIMEOUT;
    Ok(Arc::new(ObjectBlockStore::new(store, url.prefix().clone(), timeout)?))
}
