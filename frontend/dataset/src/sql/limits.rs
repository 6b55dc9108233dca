//! Refuses statements that would overflow the stack, or take minutes to plan.
//!
//! Each step is checked before the next can choke on it: the text before it is cut into tokens, the
//! tokens before they become a tree, the tree before it is planned, and the plan before it is
//! optimized.

mod tables;
mod tokens;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;

pub(super) use self::tables::check_tables;
pub(super) use self::tokens::check_tokens;
use crate::error::CacheError;

/// The longest statement that [`CacheManager::sql`](crate::CacheManager::sql) accepts.
pub const MAX_STATEMENT_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
struct Limit {
    most: usize,
    of: &'static str,
    instead: &'static str,
}

const BYTES: Limit = Limit {
    most: MAX_STATEMENT_BYTES,
    of: "bytes",
    instead: "look for an unclosed quote, or read the data from a file",
};

const CHAIN: Limit = Limit {
    most: 1000,
    of: "chained operators, such as OR, + or UNION",
    instead: "use IN, a join or a table",
};

const COSTLY_NESTING: Limit = Limit {
    most: 16,
    of: "levels of subqueries in expressions, or of calls such as CAST and COALESCE",
    instead: "name some of them with WITH",
};

const COLUMNS: Limit =
    Limit { most: 5000, of: "items in a SELECT list", instead: "select fewer at a time" };

const TABLES: Limit = Limit {
    most: 1000,
    of: "tables and subqueries, with each use of a WITH name or view written out",
    instead: STORE_A_PART,
};

const DEPTH: Limit = Limit {
    most: 200,
    of: "steps, such as joins, filters and projections, on top of each other",
    instead: STORE_A_PART,
};

const STORE_A_PART: &str = "store a part of it with CREATE TABLE AS";

impl Limit {
    fn check(self, count: usize) -> Result<(), CacheError> {
        let Self { most, of, instead } = self;
        if count > most { Err(CacheError::TooLarge { most, of, instead }) } else { Ok(()) }
    }
}

pub(super) fn check_text(sql: &str) -> Result<(), CacheError> {
    BYTES.check(sql.len())
}

/// Only the plan shows what is behind its views.
pub(super) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    check_steps(plan, 1, &mut 0).map(drop)
}

fn check_steps(plan: &LogicalPlan, depth: usize, leaves: &mut usize) -> Result<TreeNodeRecursion> {
    DEPTH.check(depth)?;
    // The optimizer makes one step of a run of unions.
    let mut run = vec![plan];
    while let Some(step) = run.pop() {
        let inputs = step.inputs();
        *leaves += usize::from(inputs.is_empty());
        TABLES.check(*leaves)?;
        step.apply_subqueries(|subquery| check_steps(subquery, depth + 1, leaves))?;
        for input in inputs {
            if is_union(step) && is_union(input) {
                run.push(input);
            } else {
                check_steps(input, depth + 1, leaves)?;
            }
        }
    }
    Ok(TreeNodeRecursion::Continue)
}

fn is_union(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Distinct(distinct) => matches!(**distinct.input(), LogicalPlan::Union(_)),
        other => matches!(other, LogicalPlan::Union(_)),
    }
}
