//! Sends the keys of a join's build side to the scans that feed its probe side.

use std::sync::Arc;

use charcloth_storage_columnar::ordinal;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::JoinKeys;
use crate::tap::{Role, TapExec};

use super::{Plan, column_origins, passed_columns};
use crate::scan::{CacheScanExec, column};

pub(super) fn pass_keys(plan: Plan) -> Result<Transformed<Plan>> {
    // A probe row without a match must make no difference.
    let join = plan
        .downcast_ref()
        .filter(|join| is_strict(join) && join.join_type().on_lr_is_preserved().1);
    let Some(join) = join else { return Ok(Transformed::no(plan)) };
    let (mut probe, mut wanted) = (Arc::clone(join.right()), Vec::new());
    for (left, right) in join.on() {
        let (Some(left), Some(right)) = (column(left), column(right)) else { continue };
        let data_type = probe.schema().field(right).data_type().clone();
        // A join equates -0.0 and 0.0, whose ordinals differ.
        if !ordinal::supports(&data_type)
            || data_type.is_floating()
            || *join.left().schema().field(left).data_type() != data_type
        {
            continue;
        }
        let keys = Arc::new(JoinKeys::default());
        if let Some(sifted) = sift(&probe, right, &keys)? {
            probe = sifted;
            wanted.push((left, keys));
        }
    }
    if wanted.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let build = Role::CollectKeys(wanted).over(Arc::clone(join.left()));
    replace_children_if_necessary(plan, vec![build, probe]).map(Transformed::yes)
}

/// Whether a null key matches nothing, and a row matters only to those that it matches.
fn is_strict(join: &HashJoinExec) -> bool {
    join.null_equality() == NullEquality::NullEqualsNothing && !join.null_aware
}

/// `plan`, free to leave out the rows whose column at `place` is not among `keys`. `None` if no scan
/// can do that.
fn sift(plan: &Plan, place: usize, keys: &Arc<JoinKeys>) -> Result<Option<Plan>> {
    if let Some(scan) = plan.downcast_ref::<CacheScanExec>() {
        keys.will_sift(scan.size().map_or(0, |(.., domains)| domains[place] as usize));
        return Ok(scan.sifted(place, keys).map(|scan| Arc::new(scan) as _));
    }
    let mut children: Vec<_> = plan.children().into_iter().cloned().collect();
    let mut is_sifted = false;
    for (child, place) in origins(plan, place) {
        if let Some(sifted) = sift(&children[child], place, keys)? {
            (children[child], is_sifted) = (sifted, true);
        }
    }
    if !is_sifted {
        return Ok(None);
    }
    let sifted = replace_children_if_necessary(Arc::clone(plan), children)?;
    Ok(Some(if invents_rows(plan) {
        Role::Sift((place, Arc::clone(keys))).over(sifted)
    } else {
        sifted
    }))
}

/// Whether leaving out some input rows can give rows that never existed, such as a group without all
/// its members. They have to go before an expression can fail on them.
fn invents_rows(plan: &Plan) -> bool {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        return !matches!(
            join.join_type(),
            JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi
        );
    }
    plan.downcast_ref::<AggregateExec>()
        .is_some_and(|aggregate| *aggregate.mode() != AggregateMode::Partial)
}

/// The children, and their columns, whose rows only reach output rows with their own value at `place`.
fn origins(plan: &Plan, place: usize) -> Vec<(usize, usize)> {
    let only_child = |place: Option<usize>| Vec::from_iter(place.map(|place| (0, place)));
    if plan.fetch().is_some() {
        Vec::new()
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        only_child(passed_columns(projection).nth(place).flatten())
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        only_child(Some(filter.projection().as_ref().map_or(place, |kept| kept[place])))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let is_plain =
            !aggregate.group_expr().has_grouping_set() && aggregate.limit_options().is_none();
        only_child(
            aggregate
                .group_expr()
                .expr()
                .get(place)
                .filter(|_| is_plain)
                .and_then(|(key, _)| column(key)),
        )
    } else if plan.downcast_ref().is_some_and(TapExec::is_for_join) {
        only_child(Some(place))
    } else {
        plan.downcast_ref()
            .filter(|join| is_strict(join))
            .map_or_else(Vec::new, |join| join_origins(join, place))
    }
}

fn join_origins(join: &HashJoinExec, place: usize) -> Vec<(usize, usize)> {
    let origin = &column_origins(join)[place];
    // Leaving out rows of an optional side would make others appear, padded with nulls.
    let side = match (origin.side, join.join_type()) {
        (JoinSide::None, _) | (_, JoinType::Full) => return Vec::new(),
        (JoinSide::Left, JoinType::Right) | (JoinSide::Right, JoinType::Left) => return Vec::new(),
        (side, _) => usize::from(side == JoinSide::Right),
    };
    // The other side's rows with that key match only rows that may be left out.
    let pairs = join.on().iter().map(|(left, right)| [column(left), column(right)]);
    let partner =
        pairs.filter(|pair| pair[side] == Some(origin.index)).find_map(|pair| pair[1 - side]);
    std::iter::once((side, origin.index)).chain(partner.map(|place| (1 - side, place))).collect()
}
