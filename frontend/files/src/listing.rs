//! Finding a table's files, and the type and partition columns that they share.

use std::path::{self, Path};
use std::sync::Arc;

use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore};
use url::{Position, Url};

use crate::FileError;
use crate::file_type::{FileType, Format};

#[derive(Clone, Debug)]
pub(crate) enum Location {
    Text(String),
    Url(Box<ListingTableUrl>),
}

impl Location {
    /// A path that exists means itself, even with `*`, `?` or `[` in it. Any other is a glob.
    fn url(&self) -> Result<ListingTableUrl> {
        let text = match self {
            Self::Url(url) => return Ok(ListingTableUrl::clone(url)),
            Self::Text(text) => text,
        };
        let missing = || FileError::Missing(format!("'{text}'"));
        if text.is_empty() || Path::new(text).exists() {
            let path = path::absolute(text).map_err(|_| missing())?;
            let url = if path.is_dir() {
                Url::from_directory_path(path)
            } else {
                Url::from_file_path(path)
            };
            return ListingTableUrl::parse(url.map_err(|()| missing())?);
        }
        match text.rsplit_once('/') {
            Some((folder, glob)) if is_listable_url(text) && glob.contains(['*', '?', '[']) => {
                ListingTableUrl::parse(format!("{folder}/"))?.with_glob(glob)
            }
            _ => ListingTableUrl::parse(text),
        }
    }
}

fn is_listable_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| !matches!(scheme, "http" | "https"))
}

/// The files at some locations, in the order of their paths.
pub(crate) struct Listing {
    pub urls: Vec<ListingTableUrl>,
    pub store: Arc<dyn ObjectStore>,
    pub files: Vec<ObjectMeta>,
}

impl Listing {
    pub async fn of(locations: &[Location], state: &SessionState) -> Result<Self> {
        let urls = locations.iter().map(Location::url).collect::<Result<Vec<_>>>()?;
        let first = urls.first().ok_or_else(|| FileError::Missing("no path was given".into()))?;
        let store = state.runtime_env().object_store(first)?;
        let mut files = Vec::new();
        for url in &urls {
            let parts = url.get_url();
            if parts.query().or(parts.fragment()).is_some() {
                return Err(FileError::Query(parts[..Position::AfterPath].to_owned()).into());
            }
            if url.object_store() != first.object_store() {
                return Err(FileError::MixedStores(first.to_string(), url.to_string()).into());
            }
            let found = url.list_all_files(state, &store, "").await?;
            files.extend(found.try_collect::<Vec<_>>().await?);
        }
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(Self { urls, store, files })
    }

    /// The first location, for messages.
    pub fn name(&self) -> String {
        let url = &self.urls[0];
        format!("{url}{}", url.get_glob().as_ref().map_or("", |glob| glob.as_str()))
    }

    pub fn missing(&self) -> FileError {
        match self.urls[0].get_glob() {
            Some(glob) if glob.as_str().contains('/') => FileError::FolderGlob(self.name()),
            _ => FileError::Missing(self.name()),
        }
    }

    /// The type of the files in a known format, or in `wanted`. The others, such as `_SUCCESS`,
    /// are passed over, unless `takes_any_file` and they are not hidden, or there is nothing else.
    pub fn file_type(
        &self,
        wanted: Option<Format>,
        takes_any_file: bool,
    ) -> Result<FileType, FileError> {
        let is_named =
            |file: &ObjectMeta| self.urls.iter().any(|url| *url.prefix() == file.location);
        let visible = (self.files.iter())
            .filter(|file| is_named(file) || !file_name(file).starts_with(['.', '_']));
        let (known, others): (Vec<_>, Vec<_>) =
            visible.map(|file| FileType::of(file_name(file))).partition(|kind| {
                kind.format.is_some() && wanted.is_none_or(|_| kind.format == wanted)
            });
        let takes_all = wanted.is_some() && (takes_any_file || self.files.iter().all(is_named));
        let mut kinds = known.into_iter();
        let Some(mut first) = kinds.next() else {
            let hint = others.into_iter().next().unwrap_or_else(|| FileType::of(&self.name()));
            return Ok(FileType { extension: String::new(), format: wanted, ..hint });
        };
        let mut is_mixed = !others.is_empty();
        for other in kinds.filter(|other| other.extension != first.extension) {
            if !takes_all || other.compression != first.compression {
                return Err(FileError::MixedExtensions(first.extension, other.extension));
            }
            is_mixed = true;
        }
        if takes_all && is_mixed {
            first.extension.clear();
        }
        Ok(first)
    }

    /// The keys of the `key=value` folders that every file is in. DataFusion's own inference looks
    /// at ten files, and its scan passes over those that differ.
    pub fn partition_keys(&self) -> Result<Vec<String>, FileError> {
        let first = self.files.first().map(|file| self.keys(file)).unwrap_or_default();
        self.check_files(&first, |keys| keys == first)?;
        Ok(first)
    }

    /// Checks that the outermost folders of every file are for these columns.
    pub fn check_partitions(&self, columns: &[String]) -> Result<(), FileError> {
        self.check_files(columns, |keys| keys.starts_with(columns))
    }

    fn check_files(
        &self,
        columns: &[String],
        fits: impl Fn(&[String]) -> bool,
    ) -> Result<(), FileError> {
        match self.files.iter().find(|file| !fits(&self.keys(file))) {
            Some(odd) => Err(FileError::MixedPartitions(odd.location.to_string(), columns.into())),
            None => Ok(()),
        }
    }

    fn keys(&self, file: &ObjectMeta) -> Vec<String> {
        let beneath = self.urls.iter().find_map(|url| url.strip_prefix(&file.location));
        let mut folders: Vec<_> = beneath.into_iter().flatten().collect();
        folders.pop();
        folders.iter().filter_map(|folder| Some(folder.split_once('=')?.0.to_owned())).collect()
    }
}

pub(crate) fn file_name(file: &ObjectMeta) -> &str {
    file.location.filename().unwrap_or_default()
}
