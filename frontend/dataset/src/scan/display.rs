//! The scan in `EXPLAIN`.

use std::fmt;

use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};

use super::CacheScanExec;
use super::leaders::Leaders;

impl DisplayAs for CacheScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
            items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
        }
        let schema = self.schema();
        let output = if self.aggregation.is_some() { "partial_aggregate" } else { "projection" };
        let mut parts = vec![
            format!("cache={}", self.request.name),
            format!("partitions={}", self.splits.len()),
            format!("{output}=[{}]", listed(schema.fields().iter().map(|field| field.name()))),
        ];
        for (label, filters) in
            [("filters", &self.request.filters), ("dynamic_filters", &self.hints.filters)]
        {
            parts.extend((!filters.is_empty()).then(|| format!("{label}=[{}]", listed(filters))));
        }
        let table = self.request.snapshot.format().schema();
        let sifted = self.hints.keys.iter().map(|(column, _)| table.field(*column).name());
        parts.extend((sifted.len() > 0).then(|| format!("join_keys=[{}]", listed(sifted))));
        let top = |leaders: Leaders| {
            format!("top={} by {}", leaders.rows, table.field(leaders.column).name())
        };
        parts.extend(self.hints.leaders.map(top));
        parts.extend(self.fetch.map(|fetch| format!("fetch={fetch}")));
        match format {
            DisplayFormatType::TreeRender => write!(f, "{}", parts.join("\n")),
            _ => write!(f, "{}: {}", self.name(), parts.join(", ")),
        }
    }
}
