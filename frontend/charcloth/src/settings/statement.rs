//! `SET` and `RESET` as Spark reads them: a key keeps its case, and a value needs no quotes.

pub(crate) enum Statement<'a> {
    ShowAll,
    Show(&'a str),
    Set(&'a str, String),
    ResetAll,
    Reset(&'a str),
}

impl<'a> Statement<'a> {
    /// `None` for any other statement, and for forms without a dotted key, such as `SET TIME ZONE`.
    ///
    /// Every statement passes through here, so this reads no further than it must.
    pub fn parse(sql: &'a str) -> Option<Self> {
        let (verb, rest) = word(sql);
        let is_reset = verb.eq_ignore_ascii_case("reset");
        if !is_reset && !verb.eq_ignore_ascii_case("set") {
            return None;
        }
        let (key, rest) = word(rest);
        let key = key.trim_matches('`');
        match (is_reset, is_end(rest)) {
            (false, true) if key.is_empty() => Some(Self::ShowAll),
            (true, true) if key.is_empty() => Some(Self::ResetAll),
            _ if !key.contains('.') => None,
            (false, true) => Some(Self::Show(key)),
            (true, true) => Some(Self::Reset(key)),
            (false, false) => Some(Self::Set(key, value(after_assignment(rest)?)?)),
            (true, false) => None,
        }
    }
}

fn word(text: &str) -> (&str, &str) {
    let text = skip_space(text);
    let end = text.find(|c: char| !c.is_alphanumeric() && !"._`".contains(c));
    text.split_at(end.unwrap_or(text.len()))
}

fn after_assignment(text: &str) -> Option<&str> {
    match word(text) {
        ("", rest) => rest.strip_prefix('='),
        (word, rest) => word.eq_ignore_ascii_case("to").then_some(rest),
    }
}

/// A quoted value, in which a doubled quote stands for one, or else the bare text up to a comment.
fn value(text: &str) -> Option<String> {
    let text = text.trim_start();
    let Some(quote) = text.chars().next().filter(|c| "'\"`".contains(*c)) else {
        let mut ends = text.match_indices([';', ' ', '\t', '\r', '\n']);
        let end = ends.find(|(at, mark)| *mark == ";" || is_end(&text[*at..]));
        let (value, rest) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        return is_end(rest).then(|| value.to_owned());
    };
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some(inside) = rest.strip_prefix(quote) {
        let (part, after) = inside.split_once(quote)?;
        parts.push(part);
        rest = after;
    }
    is_end(rest).then(|| parts.join(&quote.to_string()))
}

fn is_end(text: &str) -> bool {
    skip_space(skip_space(text).trim_start_matches(';')).is_empty()
}

fn skip_space(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if text.starts_with("--") {
            text = text.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some((_, rest)) = text.strip_prefix("/*").and_then(|t| t.split_once("*/")) {
            text = rest;
        } else {
            return text;
        }
    }
}
