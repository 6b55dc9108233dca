//! The engine whose answers are right by definition.

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::{SessionConfig, SessionContext};

/// Rules that give wrong answers: one casts exact bounds although a cast need not keep order, and
/// the other moves a filter on `a.id` to `b.id`.
const FAULTY_RULES: [&str; 2] = ["aggregate_statistics", "FilterPushdown"];

/// Plain DataFusion, which reads every row of every file for every query: it has no statistics, no
/// pruning, no dynamic filters and no memory of listings or footers.
pub fn oracle() -> SessionContext {
    let config = SessionConfig::new()
        .with_target_partitions(1)
        .with_collect_statistics(false)
        .with_parquet_pruning(false)
        .with_parquet_page_index_pruning(false)
        .with_parquet_bloom_filter_pruning(false)
        .set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false);
    let runtime =
        RuntimeEnvBuilder::new().with_object_list_cache_limit(0).with_metadata_cache_limit(0);
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| !FAULTY_RULES.iter().any(|name| rule.name().starts_with(name)));
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(runtime.build_arc().expect("a runtime"))
        .with_physical_optimizer_rules(rules);
    SessionContext::new_with_state(state.build())
}
