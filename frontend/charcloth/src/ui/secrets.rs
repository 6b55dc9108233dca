//! Keeping credentials off the page.

const HIDDEN: &str = "*****";

/// As in Spark's `spark.redaction.regex`, with a few more.
const SECRET_WORDS: [&str; 8] =
    ["secret", "password", "token", "credential", "accesskey", "apikey", "privatekey", "keyashex"];

/// A setting's value, unless it or its key looks secret.
pub(super) fn shown_value(key: &str, value: &str) -> String {
    let looks_secret = |text: &str| {
        let text = text.to_lowercase().replace(['.', '_', '-'], "");
        SECRET_WORDS.iter().any(|word| text.contains(word))
    };
    let is_secret = looks_secret(key) || key.to_lowercase().ends_with("key") || looks_secret(value);
    if is_secret && !value.is_empty() { HIDDEN.into() } else { without_credentials(value) }
}

/// The text without the user, password and query of any URL in it.
pub(super) fn without_credentials(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || "'\"".contains(c);
    let shown = |piece: &str| {
        let word = piece.trim_end_matches(ends_url);
        let Some((scheme, rest)) = word.split_once("://") else { return piece.to_owned() };
        // A password may hold `/`, which makes the URL invalid and the password no less secret.
        let is_login = |&at: &usize| rest[..at].contains(':') || !rest[..at].contains('/');
        let rest = match rest.rmatch_indices('@').map(|(at, _)| at).find(is_login) {
            Some(at) => format!("{HIDDEN}{}", &rest[at..]),
            None => rest.to_owned(),
        };
        match rest.split_once('?') {
            Some((place, _)) => format!("{scheme}://{place}?{HIDDEN}{}", &piece[word.len()..]),
            None => format!("{scheme}://{rest}{}", &piece[word.len()..]),
        }
    };
    text.split_inclusive(ends_url).map(shown).collect()
}
