//! Refuses clauses that DataFusion parses and then ignores, which would give wrong rows.

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::CacheError;

pub(super) fn refuse(tokens: &[TokenWithSpan], state: &SessionState) -> Result<(), CacheError> {
    use Keyword::*;
    let mut words = tokens
        .iter()
        .map(|token| &token.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)));
    while let Some(word) = words.next() {
        let mut ahead = words.clone();
        let mut next = || ahead.next().unwrap_or(&Token::EOF);
        let (syntax, instead) = match keyword(word) {
            // A user's own relation planner may implement it.
            TABLESAMPLE if state.relation_planners().is_empty() && begins_sample(next()) => {
                ("TABLESAMPLE", "use WHERE random() < fraction, or LIMIT")
            }
            WITH => match (keyword(next()), next()) {
                // A common table expression of that name.
                (_, after) if *after == Token::LParen || keyword(after) == AS => continue,
                (ROLLUP, _) => ("WITH ROLLUP", "use GROUP BY ROLLUP (columns)"),
                (CUBE, _) => ("WITH CUBE", "use GROUP BY CUBE (columns)"),
                _ => continue,
            },
            _ => continue,
        };
        return Err(CacheError::Unsupported { syntax, instead });
    }
    Ok(())
}

fn begins_sample(token: &Token) -> bool {
    use Keyword::*;
    matches!(token, Token::LParen | Token::Number(..))
        || matches!(keyword(token), BERNOULLI | SYSTEM | ROW | BLOCK)
}

pub(super) fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}
