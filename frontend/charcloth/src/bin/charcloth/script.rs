//! Cuts text into statements with the parser's own tokenizer, so the two agree on what is quoted.

use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

/// The text that has arrived since the last complete statement.
#[derive(Default)]
pub struct Script {
    pending: String,
}

impl Script {
    /// Adds whole lines, and gives the statements that they complete, without their semicolons.
    pub fn push(&mut self, lines: &str, dialect: &dyn Dialect) -> Vec<String> {
        self.pending.push_str(match self.pending.is_empty() {
            true => lines.trim_start_matches('\u{feff}'),
            false => lines,
        });
        if !lines.contains(';') {
            return Vec::new();
        }
        let mut tokens = Vec::new();
        // An unfinished string or comment is an error here, and is tried again with more text.
        let _ = Tokenizer::new(dialect, &self.pending).tokenize_with_location_into_buf(&mut tokens);

        let mut statements = Vec::new();
        let mut start = 0;
        let mut is_blank = true;
        let mut characters = locate_characters(&self.pending);
        for token in tokens {
            if token.token != Token::SemiColon {
                is_blank &= is_space(&token.token);
            } else if let Some((end, _)) = characters.find(|(_, at)| *at == token.span.start) {
                if !is_blank {
                    statements.push(self.pending[start..end].trim().to_owned());
                }
                (start, is_blank) = (end + 1, true);
            }
        }
        drop(characters);
        self.pending.drain(..start);
        statements
    }

    /// Whether only spaces and comments are pending.
    pub fn is_blank(&self, dialect: &dyn Dialect) -> bool {
        let tokens = Tokenizer::new(dialect, &self.pending).tokenize();
        tokens.is_ok_and(|tokens| tokens.iter().all(is_space))
    }

    /// The last statement, which needs no semicolon.
    pub fn finish(self, dialect: &dyn Dialect) -> Option<String> {
        (!self.is_blank(dialect)).then(|| self.pending.trim().to_owned())
    }
}

fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

/// Each character's byte offset, and its line and column as the tokenizer counts them.
fn locate_characters(text: &str) -> impl Iterator<Item = (usize, Location)> {
    let mut next = Location::new(1, 1);
    text.char_indices().map(move |(offset, character)| {
        let here = next;
        next = match character {
            '\n' => Location::new(here.line + 1, 1),
            _ => Location::new(here.line, here.column + 1),
        };
        (offset, here)
    })
}
