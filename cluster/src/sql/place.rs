//! Decides which operators of a plan run on the executors.

use std::fmt;
use std::sync::{Arc, Weak};

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::codec::Codec;
use super::exchange::{Exchange, ExchangeExec};
use super::{Operators, Plan, Role, join, travel};
use crate::Cluster;

/// The last physical optimizer rule of a driver's session.
#[derive(Clone, Debug)]
pub struct Distribute(pub(super) Arc<Shared>);

pub(super) struct Shared {
    /// Weak, so that a frame does not keep the executors running.
    pub cluster: Weak<Cluster>,
    pub operators: Arc<dyn Operators>,
    known: Arc<TaskContext>,
    has_store: Box<dyn Fn(&ObjectStoreUrl) -> bool + Send + Sync>,
    driver_rows: usize,
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("operators", &self.operators).finish_non_exhaustive()
    }
}

enum Placed {
    Driver(Plan),
    Executors(Plan),
}

impl Distribute {
    /// Every executor has the functions of `known`, the local files, and the stores that
    /// `has_store` accepts.
    pub fn new(
        cluster: &Arc<Cluster>,
        operators: Arc<dyn Operators>,
        known: Arc<TaskContext>,
        has_store: impl Fn(&ObjectStoreUrl) -> bool + Send + Sync + 'static,
    ) -> Self {
        let local = ObjectStoreUrl::local_filesystem();
        let has_store = Box::new(move |url: &ObjectStoreUrl| *url == local || has_store(url));
        let (driver_rows, cluster) = (cluster.settings().driver_rows, Arc::downgrade(cluster));
        Self(Arc::new(Shared { cluster, operators, known, has_store, driver_rows }))
    }

    /// The plan with exchanges round the parts that the executors are to run.
    pub fn distribute(&self, plan: Plan) -> Result<Plan> {
        if self.0.cluster.strong_count() == 0 {
            return Ok(plan);
        }
        let plan =
            Self::undo(plan)?.transform_up(|node| match node.downcast_ref::<HashJoinExec>() {
                Some(join) => join::for_cluster(join).map(Transformed::yes),
                None => Ok(Transformed::no(node)),
            });
        Ok(self.on_driver(self.place(plan?.data)?))
    }

    /// The plan without its exchanges, as one process would run it.
    pub fn undo(plan: Plan) -> Result<Plan> {
        let inner = |node: Plan| match node.downcast_ref::<ExchangeExec>() {
            Some(exchange) => Ok(Transformed::yes(exchange.input.clone())),
            None => Ok(Transformed::no(node)),
        };
        plan.transform_up(inner).data()
    }

    /// Whether executors can run every operator of a plan.
    pub fn can_run(&self, plan: &Plan) -> bool {
        plan.exists(|node| Ok(!self.can_take(node))).is_ok_and(|found| !found)
    }

    pub(super) fn codec(&self) -> Codec {
        Codec::new(&*self.0.operators, &self.0.known)
    }

    fn place(&self, node: Plan) -> Result<Placed> {
        let inputs = node.children().into_iter().map(|child| self.place(child.clone()));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let shared = usize::from(join::shares_left(node.as_ref()));
        let is_wanted = inputs.is_empty()
            || inputs[shared..].iter().any(|input| matches!(input, Placed::Executors(_)))
            || matches!(self.0.operators.role(node.as_ref()), Some(Role::Sink { .. }));
        let is_shuffle = node.is::<RepartitionExec>();
        if !is_wanted || (is_shuffle && self.has_few_rows(node.as_ref())) || !self.can_take(&node) {
            let inputs = inputs.into_iter().map(|input| self.on_driver(input)).collect();
            return replace_children_if_necessary(node, inputs).map(Placed::Driver);
        }
        let inputs = inputs.into_iter().enumerate().map(|(place, input)| match input {
            input if place < shared => self.broadcast(self.on_driver(input)),
            Placed::Driver(plan) => Ok(self.exchange(Exchange::Scatter, plan)),
            Placed::Executors(plan) => Ok(plan),
        });
        let node = replace_children_if_necessary(node, inputs.collect::<Result<_>>()?)?;
        Ok(Placed::Executors(if is_shuffle {
            self.exchange(Exchange::Shuffle, node)
        } else {
            node
        }))
    }

    /// The steps on top of a join's shared side stay with the join, since they may tell the other
    /// side what they have seen.
    fn broadcast(&self, plan: Plan) -> Result<Plan> {
        match (self.0.operators.role(plan.as_ref()), &plan.children()[..]) {
            (Some(Role::Step), &[input]) => {
                let input = self.broadcast(input.clone())?;
                replace_children_if_necessary(plan, vec![input])
            }
            _ => Ok(self.exchange(Exchange::Broadcast, plan)),
        }
    }

    fn on_driver(&self, placed: Placed) -> Plan {
        match placed {
            Placed::Driver(plan) => plan,
            Placed::Executors(plan) => self.exchange(Exchange::Gather, plan),
        }
    }

    fn exchange(&self, kind: Exchange, input: Plan) -> Plan {
        Arc::new(ExchangeExec::new(kind, input, self.clone()))
    }

    /// Whether the driver would finish its rows sooner than another stage could start.
    fn has_few_rows(&self, plan: &dyn ExecutionPlan) -> bool {
        let statistics = StatisticsContext::new().compute(plan, &StatisticsArgs::new());
        let rows = statistics.ok().and_then(|known| known.num_rows.get_value().copied());
        rows.is_some_and(|rows| rows <= self.0.driver_rows)
    }

    fn can_take(&self, node: &Plan) -> bool {
        let is_known = match travel::files_of(node.as_ref()) {
            Some(files) => (self.0.has_store)(&files.object_store_url) && travel::is_plain(files),
            None => self.0.operators.role(node.as_ref()).is_some() || is_step(node.as_ref()),
        };
        let has_tasks = node.output_partitioning().partition_count() > 0;
        let stays = |cause: &_| tracing::debug!("{} stays on the driver: {cause}", node.name());
        is_known
            && has_tasks
            && !node.boundedness().is_unbounded()
            && travel::check(node, &self.codec()).inspect_err(stays).is_ok()
    }
}

/// Whether it is one of DataFusion's operators that keep nothing in common between partitions.
fn is_step(node: &dyn ExecutionPlan) -> bool {
    node.is::<ProjectionExec>()
        || node.is::<RepartitionExec>()
        || node.is::<FilterExec>()
        || node.is::<AggregateExec>()
        || node.is::<SortExec>()
        || node.is::<LocalLimitExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<WindowAggExec>()
        || node.is::<BoundedWindowAggExec>()
        || node.is::<UnnestExec>()
        || node.is::<CooperativeExec>()
        || node.is::<UnionExec>()
        || node.is::<InterleaveExec>()
        || node.is::<SortMergeJoinExec>()
        || join::is_independent(node)
}

impl PhysicalOptimizerRule for Distribute {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        self.distribute(plan)
    }

    fn name(&self) -> &str {
        "distribute"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
