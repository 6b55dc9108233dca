//! The columns that a `FROM` clause brings into scope.

use datafusion::sql::sqlparser::ast::{
    JoinConstraint, JoinOperator, TableFactor, TableWithJoins, VisitMut,
};

use super::names::{find_all, last_part};
use super::resolver::Resolver;
use super::scope::{Flow, Scope};

impl Resolver<'_> {
    /// Respells the clause, and gives its columns.
    pub fn from(&mut self, from: &mut [TableWithJoins]) -> Flow<Scope> {
        let mut all = Scope::default();
        for tables in from {
            let mut joined = self.relation(&mut tables.relation, &all)?;
            for join in &mut tables.joins {
                let right = self.relation(&mut join.relation, &joined)?;
                if let Some(JoinConstraint::Using(names)) = constraint(&mut join.join_operator) {
                    find_all(&joined, names)?;
                }
                joined.extend(right);
                self.beside(&joined, |this| join.join_operator.visit(&mut this.names()))?;
            }
            all.extend(joined);
        }
        Flow::Continue(all)
    }

    /// `left` is what a lateral relation can see.
    fn relation(&mut self, relation: &mut TableFactor, left: &Scope) -> Flow<Scope> {
        Flow::Continue(match relation {
            TableFactor::Table { name, alias, args, .. } => {
                let is_range = ["range", "generate_series"]
                    .iter()
                    .any(|known| name.to_string().eq_ignore_ascii_case(known));
                let columns = match args {
                    None => self.table(name),
                    Some(_) if is_range => Scope::of(["value".to_owned()]),
                    Some(_) => Scope::unknown(),
                };
                let own = last_part(name).map(|name| columns.named(name));
                own.unwrap_or_else(Scope::unknown).aliased(alias.as_ref())
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let seen = if *lateral { left } else { &Scope::default() };
                self.beside(seen, |this| this.query(subquery))?.aliased(alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.from(std::slice::from_mut(table_with_joins))?.aliased(alias.as_ref())
            }
            TableFactor::UNNEST { array_exprs, alias, .. } => {
                self.beside(left, |this| array_exprs.visit(&mut this.names()))?;
                Scope::default().aliased(alias.as_ref())
            }
            _ => Scope::unknown(),
        })
    }

    fn beside<T>(&mut self, scope: &Scope, step: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.scopes.push(scope.clone());
        let outcome = step(self);
        self.scopes.pop();
        outcome
    }
}

fn constraint(join: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match join {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
        | FullOuter(on) | Semi(on) | LeftSemi(on) | RightSemi(on) | Anti(on) | LeftAnti(on)
        | RightAnti(on) => Some(on),
        _ => None,
    }
}
