//! The block stores that settings name by a path: for overflow, and for decommissioning.

use std::sync::Arc;

use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::object_store::ObjectStoreRegistry;

use crate::Result;
use crate::storage::{BlockStore, DiskBlockManager, DiskStore, ObjectBlockStore};
use crate::stores::Stores;

/// A folder is kept as a local directory is: private, and cleared after a killed process.
///
/// `stores` must be new, so that a client shares no connection with a query that is waiting for a block.
pub(crate) fn open(
    path: &str,
    sub_directories: usize,
    stores: &Stores,
) -> Result<Arc<dyn BlockStore>> {
    let folder = match path.contains("://").then(|| ListingTableUrl::parse(path)).transpose()? {
        None => path.into(),
        Some(url) => match url.get_url().to_file_path() {
            Ok(folder) if url.scheme() == "file" => folder,
            _ => return open_bucket(&url, stores),
        },
    };
    Ok(Arc::new(DiskStore::new(DiskBlockManager::new(vec![folder], sub_directories)?)))
}

fn open_bucket(url: &ListingTableUrl, stores: &Stores) -> Result<Arc<dyn BlockStore>> {
    let (store, timeout) = (stores.get_store(url.get_url())?, ObjectBlockStore::DEFAULT_TIMEOUT);
    Ok(Arc::new(ObjectBlockStore::new(store, url.prefix().clone(), timeout)?))
}
