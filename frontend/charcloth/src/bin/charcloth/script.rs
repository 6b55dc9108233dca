//! Cuts text into statements with the parser's own tokenizer, so the two agree on what is quoted.

use charcloth::dataset::MAX_STATEMENT_BYTES;
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

#[derive(Clone, Debug)]
pub struct Statement {
    /// Without its semicolon.
    pub sql: String,
    /// The script's lines before the one on which it begins.
    pub lines_before: usize,
}

/// The text that has arrived since the last complete statement.
#[derive(Default)]
pub struct Script {
    pending: String,
    lines_before: usize,
    /// The bytes that are known to end no statement, so that a long one is read only once.
    scanned: usize,
    /// Whether those are more than spaces and comments.
    has_words: bool,
}

impl Script {
    /// Adds whole lines, and gives the statements that they complete.
    pub fn push(&mut self, lines: &str, dialect: &dyn Dialect) -> Vec<Statement> {
        self.pending.push_str(match self.pending.is_empty() {
            true => lines.trim_start_matches('\u{feff}'),
            false => lines,
        });
        let mut statements = if lines.contains(';') { self.cut(dialect) } else { Vec::new() };
        // It is sure to be refused, so its end is not waited for.
        if self.pending.len() > MAX_STATEMENT_BYTES {
            statements.extend(std::mem::take(self).finish(dialect));
        }
        statements
    }

    fn cut(&mut self, dialect: &dyn Dialect) -> Vec<Statement> {
        let (unread, mut tokens) = (&self.pending[self.scanned..], Vec::new());
        // An unfinished string or comment is an error here, and is tried again with more text.
        let _ = Tokenizer::new(dialect, unread).tokenize_with_location_into_buf(&mut tokens);

        let (mut statements, mut start, skipped) = (Vec::new(), 0, self.scanned);
        let mut places = locate_characters(unread).map(|(offset, at)| (skipped + offset, at));
        for token in &tokens {
            if token.token != Token::SemiColon {
                self.has_words |= !is_space(&token.token);
            } else if let Some((end, _)) = places.find(|(_, at)| *at == token.span.start) {
                let text = &self.pending[start..end];
                statements.extend(self.has_words.then(|| Statement::new(text, self.lines_before)));
                self.lines_before += text.matches('\n').count();
                (start, self.has_words) = (end + 1, false);
            }
        }
        let end = tokens.last().and_then(|last| places.find(|(_, at)| *at == last.span.end));
        self.scanned = end.map_or(skipped, |(end, _)| end).saturating_sub(start);
        drop(places);
        self.pending.drain(..start);
        statements
    }

    /// The last statement, which needs no semicolon. `None` if only spaces and comments are left.
    pub fn finish(self, dialect: &dyn Dialect) -> Option<Statement> {
        let tokens = Tokenizer::new(dialect, &self.pending).tokenize();
        let is_blank = tokens.is_ok_and(|tokens| tokens.iter().all(is_space));
        (!is_blank).then(|| Statement::new(&self.pending, self.lines_before))
    }
}

impl Statement {
    fn new(text: &str, lines_before: usize) -> Self {
        let blank = &text[..text.len() - text.trim_start().len()];
        Self {
            sql: text.trim().to_owned(),
            lines_before: lines_before + blank.matches('\n').count(),
        }
    }
}

fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

/// The byte offset of each character and of the end, with the tokenizer's line and column.
fn locate_characters(text: &str) -> impl Iterator<Item = (usize, Location)> {
    let mut next = Location::new(1, 1);
    text.char_indices().chain([(text.len(), ' ')]).map(move |(offset, character)| {
        let here = next;
        next = match character {
            '\n' => Location::new(here.line + 1, 1),
            _ => Location::new(here.line, here.column + 1),
        };
        (offset, here)
    })
}
