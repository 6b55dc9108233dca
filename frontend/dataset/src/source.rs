//! The identity of what a scan reads, which DataFusion's plan equality ignores.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::DefaultTableSource;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingTable, ListingTableUrl};
use datafusion::logical_expr::TableSource;

/// A table that a plan reads. Two are equal only if they must give the same rows.
///
/// It owns its provider, so that no other provider can take that address.
#[derive(Clone)]
pub(crate) struct Source(Arc<dyn TableSource>);

impl Source {
    pub fn new(table: &Arc<dyn TableSource>) -> Self {
        Self(Arc::clone(table))
    }

    pub fn table(&self) -> &dyn TableSource {
        self.0.as_ref()
    }

    pub fn files(&self) -> Option<&ListingTable> {
        provider_as(self.table())
    }

    /// The files and folders that it reads, where those are known.
    pub fn paths(&self) -> &[ListingTableUrl] {
        self.files().map_or(&[], |files| files.table_paths())
    }

    pub fn is_provided_by(&self, provider: &Arc<dyn TableProvider>) -> bool {
        std::ptr::addr_eq(self.address(), Arc::as_ptr(provider))
    }

    /// DataFusion wraps a provider anew for each query, so the wrapper's address says nothing.
    fn address(&self) -> *const () {
        match provider(self.table()) {
            Some(provider) => Arc::as_ptr(provider).cast(),
            None => Arc::as_ptr(&self.0).cast(),
        }
    }

    /// A recursive query's work table is named in, and defined by, the plan around it.
    fn work_table(&self) -> Option<&str> {
        provider_as(self.table()).map(CteWorkTable::name)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
            || both(self.files(), other.files(), same_files)
            || both(self.work_table(), other.work_table(), |a, b| a == b)
    }
}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match (self.files(), self.work_table()) {
            (Some(_), _) => self.paths().iter().for_each(|url| url.as_str().hash(state)),
            (_, Some(name)) => name.hash(state),
            _ => self.address().hash(state),
        }
    }
}

/// The provider behind a scan's source, if it is a `T`.
pub(crate) fn provider_as<T: TableProvider>(table: &dyn TableSource) -> Option<&T> {
    provider(table)?.downcast_ref()
}

/// Whether `inner` is `outer` or lies beneath it, comparing whole path components.
pub(crate) fn lies_within(inner: &ListingTableUrl, outer: &ListingTableUrl) -> bool {
    inner.prefix().prefix_matches(outer.prefix()) && inner.object_store() == outer.object_store()
}

fn provider(table: &dyn TableSource) -> Option<&Arc<dyn TableProvider>> {
    let wrapper = table.downcast_ref::<DefaultTableSource>()?;
    Some(&wrapper.table_provider)
}

fn both<T>(a: Option<T>, b: Option<T>, agree: impl FnOnce(T, T) -> bool) -> bool {
    a.zip(b).is_some_and(|(a, b)| agree(a, b))
}

fn same_files(a: &ListingTable, b: &ListingTable) -> bool {
    fn locations(table: &ListingTable) -> impl Iterator<Item = (&str, Option<&str>)> {
        let paths = table.table_paths().iter();
        paths.map(|url| (url.as_str(), url.get_glob().as_ref().map(|g| g.as_str())))
    }
    let (ours, theirs) = (a.options(), b.options());
    locations(a).eq(locations(b))
        && a.schema() == b.schema()
        && a.constraints() == b.constraints()
        && ours.file_extension == theirs.file_extension
        && ours.table_partition_cols == theirs.table_partition_cols
        && ours.file_sort_order == theirs.file_sort_order
        && ours.output_partitioning == theirs.output_partitioning
        && same_format(ours.format.as_ref(), theirs.format.as_ref())
        && !adapts_columns(a)
        && !adapts_columns(b)
}

/// A user's own format has options that cannot be compared, so it equals no other.
fn same_format(a: &dyn FileFormat, b: &dyn FileFormat) -> bool {
    fn same<F: FileFormat, O: PartialEq>(
        a: &dyn FileFormat,
        b: &dyn FileFormat,
        options: fn(&F) -> &O,
    ) -> bool {
        both(a.downcast_ref(), b.downcast_ref(), |a, b| options(a) == options(b))
    }
    same(a, b, ParquetFormat::options)
        || same(a, b, CsvFormat::options)
        || same(a, b, charcloth_files::CsvFormat::dialect)
        || same(a, b, JsonFormat::options)
        || (a.is::<ArrowFormat>() && b.is::<ArrowFormat>())
}

/// An expression adapter can change any value, and only `Debug` shows that a table has one.
fn adapts_columns(table: &ListingTable) -> bool {
    !format!("{table:?}").contains("expr_adapter_factory: None")
}
