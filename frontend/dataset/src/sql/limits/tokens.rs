//! Tells from a statement's tokens how deep its tree would be.
//!
//! The parser's own limit misses chains, types and `EXPLAIN`. And to learn that nested calls such
//! as `CAST` have an error, it parses each level twice.

use std::collections::BTreeMap;

use datafusion::error::Result;
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword::{self, *};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{CHAIN, COSTLY_NESTING, Limit};
use crate::sql::parser::keyword;

/// The precedence of `UNION`, `JOIN` and the like, which is beneath that of any other operator.
const RELATIONAL: u8 = 1;

/// The calls that are parsed twice on an error, or planned with an argument written twice.
const COSTLY_CALLS: &[Keyword] = &[
    ARRAY, CAST, CEIL, COALESCE, CONVERT, EXISTS, EXTRACT, FLOOR, INTERVAL, NOT, OVERLAY, POSITION,
    SAFE_CAST, STRUCT, SUBSTR, SUBSTRING, TRIM, TRY_CAST,
];

/// Gives the tokens back, if they nest no deeper than `most` and are within the other limits.
pub(in crate::sql) fn check_tokens(
    tokens: Vec<TokenWithSpan>,
    dialect: &dyn Dialect,
    most: usize,
) -> Result<Vec<TokenWithSpan>> {
    let nesting = Limit {
        most,
        of: "levels of nesting",
        instead: "flatten it, or raise datafusion.sql_parser.recursion_limit",
    };
    let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens);
    let mut groups = Groups::default();
    while parser.peek_token_ref().token != Token::EOF {
        groups.read(&parser)?;
        nesting.check(groups.inner.len().max(groups.dimensions))?;
        COSTLY_NESTING.check(groups.inner.iter().filter(|group| group.is_costly).count())?;
        parser.advance_token();
    }
    while groups.close() {}
    CHAIN.check(groups.outermost.depth())?;
    Ok(parser.into_tokens())
}

#[derive(Default)]
struct Groups {
    outermost: Group,
    inner: Vec<Group>,
    /// The square brackets in a row, as in `INT[][]`.
    dimensions: usize,
}

#[derive(Default)]
struct Group {
    kind: Kind,
    /// Whether it doubles the time that parsing or planning its content can take.
    is_costly: bool,
    /// For each precedence, the operators since one of a lower precedence, and the most so far.
    chains: BTreeMap<u8, (usize, usize)>,
    deepest_inside: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Brackets,
    /// As in `ARRAY<INT>`.
    Angles,
    /// What follows `CASE` or `EXPLAIN`.
    Words,
}

impl Groups {
    /// Takes account of the parser's next token.
    fn read(&mut self, parser: &Parser) -> Result<()> {
        let (last, token) = (&parser.get_current_token().token, &parser.peek_token_ref().token);
        let before = keyword(last);
        match (token, keyword(token)) {
            (Token::LParen, _) => {
                let is_query =
                    matches!(keyword(&parser.peek_nth_token_ref(1).token), SELECT | WITH);
                let is_table =
                    matches!(before, FROM | JOIN | AS | UNION | ALL | EXCEPT | INTERSECT);
                self.open(
                    Kind::Brackets,
                    COSTLY_CALLS.contains(&before) || (is_query && !is_table),
                );
            }
            (Token::LBracket | Token::LBrace, _) => {
                self.dimensions = if *last == Token::RBracket { self.dimensions + 1 } else { 1 };
                self.innermost().link(parser.get_next_precedence()?);
                self.open(Kind::Brackets, false);
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) => {
                // These were columns with the names of keywords.
                while self.close_if(Kind::Angles) || self.close_if(Kind::Words) {}
                self.close();
            }
            (Token::Lt, _) if matches!(before, ARRAY | STRUCT) => self.open(Kind::Angles, false),
            (Token::Gt, _) if self.close_if(Kind::Angles) => {}
            (Token::ShiftRight, _) if self.close_if(Kind::Angles) => {
                self.close_if(Kind::Angles);
            }
            (_, CASE | EXPLAIN) if *last != Token::Period => self.open(Kind::Words, false),
            (_, END) if self.close_if(Kind::Words) => {}
            (Token::VerticalBarRightAngleBracket, _)
            | (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT) => {
                self.innermost().link(RELATIONAL)
            }
            (Token::Comma, _) | (_, WHEN | THEN | ELSE) => self.innermost().end_above(RELATIONAL),
            _ => self.innermost().link(parser.get_next_precedence()?),
        }
        Ok(())
    }

    fn innermost(&mut self) -> &mut Group {
        self.inner.last_mut().unwrap_or(&mut self.outermost)
    }

    fn open(&mut self, kind: Kind, is_costly: bool) {
        self.inner.push(Group { kind, is_costly, ..Group::default() });
    }

    fn close_if(&mut self, kind: Kind) -> bool {
        self.innermost().kind == kind && self.close()
    }

    /// False if no group is open.
    fn close(&mut self) -> bool {
        let Some(closed) = self.inner.pop() else { return false };
        let deepest = &mut self.innermost().deepest_inside;
        *deepest = closed.depth().max(*deepest);
        true
    }
}

impl Group {
    /// A precedence of 0 is that of a token that is no operator.
    fn link(&mut self, precedence: u8) {
        if precedence > 0 {
            self.end_above(precedence);
            let (current, longest) = self.chains.entry(precedence).or_default();
            *current += 1;
            *longest = (*longest).max(*current);
        }
    }

    fn end_above(&mut self, precedence: u8) {
        let tighter = self.chains.iter_mut().filter(|(other, _)| **other > precedence);
        tighter.for_each(|(_, (current, _))| *current = 0);
    }

    /// As if the longest chains all stood beneath each other.
    fn depth(&self) -> usize {
        self.chains.values().map(|(_, longest)| longest).sum::<usize>() + self.deepest_inside
    }
}
