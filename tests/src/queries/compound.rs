//! Relations made of one or two selections: joins, their totals, set operations, subqueries and the first rows.
//! Each has the same rows whatever its plan.

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::relation::{Column, Relation};
use super::select::{Select, some_of};
use crate::pick;

/// The most pairs of rows that a join may have to consider.
const MOST_PAIRS: usize = 20_000;

/// `None` if the two have no columns that suit the shape that was drawn.
pub(super) fn compound(rng: &mut TestRng, left: Select, right: Select) -> Option<Relation> {
    let pairs = left.from.rows * right.from.rows;
    match rng.random_range(0..11) {
        0..=3 if pairs <= MOST_PAIRS => join(rng, left, right),
        4 | 5 if pairs <= MOST_PAIRS => subquery(rng, left, right),
        6 => first_rows(rng, left),
        7 if pairs <= MOST_PAIRS => totals_of_join(rng, left, right),
        _ => set_operation(rng, left, right),
    }
}

/// Columns of one type, one from each side. `k` is made for joining, so it is the likeliest.
fn keys(rng: &mut TestRng, left: &Select, right: &Select) -> Option<(Column, Column)> {
    let mut pairs = Vec::new();
    for a in left.from.flat_columns() {
        for b in right.from.flat_columns().into_iter().filter(|b| b.data_type == a.data_type) {
            let weight = if a.name == "k" { 3 } else { 1 };
            pairs.extend(std::iter::repeat_n((a.clone(), b), weight));
        }
    }
    (!pairs.is_empty()).then(|| pick(rng, &pairs))
}

/// The selection with the relation's own columns, all but the fallible one, under an alias.
fn side(select: Select, alias: &str) -> String {
    let columns = select.from.columns.clone();
    format!("({}) AS {alias}", select.renaming(&columns, &columns).sql())
}

fn join(rng: &mut TestRng, left: Select, right: Select) -> Option<Relation> {
    let (a, b) = keys(rng, &left, &right)?;
    let equals = pick(rng, &["=", "=", "=", "=", "IS NOT DISTINCT FROM"]);
    let mut on = format!("(l.{} {equals} r.{})", a.name, b.name);
    if rng.random_bool(0.25) {
        let (a, b) = keys(rng, &left, &right)?;
        on += &format!(" AND l.{} {} r.{}", a.name, pick(rng, &["=", "<", "<>"]), b.name);
    }
    let kind =
        pick(rng, &["INNER", "INNER", "INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"]);
    // The oracle pads runs and dense unions with one of their values, and not with NULL.
    let mut all = left.from.columns.iter().chain(&right.from.columns);
    let pads_wrongly = all.any(|column| {
        ["RunEndEncoded", "Dense"].iter().any(|name| column.data_type.to_string().contains(name))
    });
    let kind = if pads_wrongly && !kind.contains(' ') { "INNER" } else { kind };
    let sides = [("l", &left), ("r", &right)];
    let (mut outputs, mut columns) = (Vec::new(), Vec::new());
    for (alias, select) in &sides[..if kind.contains(' ') { 1 } else { 2 }] {
        for column in some_of(rng, &select.from.columns, 3) {
            let name = format!("j{}", columns.len());
            outputs.push(format!("{alias}.{} AS {name}", column.name));
            columns.push(column.named(&name));
        }
    }
    let rows = left.from.rows * right.from.rows / a.values.len().max(1) + left.from.rows;
    let (outputs, left, right) = (outputs.join(", "), side(left, "l"), side(right, "r"));
    let sql = format!("SELECT {outputs} FROM {left} {kind} JOIN {right} ON {on}");
    Some(Relation::of_query(&sql, columns, rows))
}

/// Counts of one side's rows and keys, for each value of a column of the other side.
fn totals_of_join(rng: &mut TestRng, left: Select, right: Select) -> Option<Relation> {
    let (a, b) = keys(rng, &left, &right)?;
    let label = pick(rng, &left.from.flat_columns());
    let kind = pick(rng, &["INNER", "LEFT", "RIGHT", "FULL"]);
    let (columns, rows) = (
        vec![label.named("t0"), Column::of_counts("t1"), Column::of_counts("t2")],
        left.from.rows + 1,
    );
    let (label, a, b, left, right) =
        (label.name, a.name, b.name, side(left, "l"), side(right, "r"));
    let sql = format!(
        "SELECT l.{label} AS t0, count(*) AS t1, count(r.{b}) AS t2 \
         FROM {left} {kind} JOIN {right} ON l.{a} = r.{b} GROUP BY l.{label}"
    );
    Some(Relation::of_query(&sql, columns, rows))
}

fn subquery(rng: &mut TestRng, outer: Select, inner: Select) -> Option<Relation> {
    let (a, b) = keys(rng, &outer, &inner)?;
    let (a, b, inner) = (a.name, b.name, side(inner, "i"));
    let not = pick(rng, &["", "", "NOT "]);
    let conditions = [
        format!("o.{a} {not}IN (SELECT i.{b} FROM {inner})"),
        format!("{not}EXISTS (SELECT 1 FROM {inner} WHERE i.{b} = o.{a})"),
        format!("o.{a} < (SELECT max(i.{b}) FROM {inner})"),
        format!("(SELECT count(*) FROM {inner} WHERE i.{b} = o.{a}) < 2"),
    ];
    let (columns, rows) = (outer.from.columns.clone(), outer.from.rows);
    let sql = format!("SELECT * FROM {} WHERE {}", side(outer, "o"), pick(rng, &conditions));
    Some(Relation::of_query(&sql, columns, rows))
}

fn set_operation(rng: &mut TestRng, left: Select, right: Select) -> Option<Relation> {
    let pairs: Option<Vec<_>> =
        (0..rng.random_range(1..=3)).map(|_| keys(rng, &left, &right)).collect();
    let (a, b): (Vec<_>, Vec<_>) = pairs?.into_iter().unzip();
    let columns: Vec<_> = a.iter().enumerate().map(|(n, a)| a.named(&format!("s{n}"))).collect();
    let operator =
        pick(rng, &["UNION ALL", "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"]);
    let rows = left.from.rows + right.from.rows;
    let (left, right) = (left.renaming(&a, &columns).sql(), right.renaming(&b, &columns).sql());
    Some(Relation::of_query(&format!("{left} {operator} {right}"), columns, rows))
}

/// Sorted by every column, so that rows that tie are the same.
fn first_rows(rng: &mut TestRng, select: Select) -> Option<Relation> {
    let columns = some_of(rng, &select.from.flat_columns(), 3);
    let key = |column: &Column| format!("{} {}", column.name, pick(rng, &["ASC", "DESC"]));
    let order = columns.iter().map(key).reduce(|keys, key| format!("{keys}, {key}"))?;
    let rows = pick(rng, &[1, 10, 40]);
    let sql =
        format!("{} ORDER BY {order} LIMIT {rows}", select.renaming(&columns, &columns).sql());
    Some(Relation::of_query(&sql, columns, rows))
}
