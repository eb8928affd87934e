//! Tells what kind of error ended a turn. The error's own words go no further than this.

use plugins_api::Failure;

/// These come first, since providers send a full context as a 400, and an empty account as a 400 or a 403.
const TELLING_WORDS: [(Failure, &[&str]); 2] = [
    (
        Failure::Context,
        &[
            "context window",
            "context length",
            "context limit",
            "contextoverflow",
            "prompt is too long",
            "maximum number of tokens",
        ],
    ),
    (
        Failure::Limit,
        &[
            "usage limit",
            "rate limit",
            "spend limit",
            "budget",
            "quota",
            "billing",
            "credit balance",
        ],
    ),
];

const WORDS_WITHOUT_STATUS: [(Failure, &[&str]); 2] = [
    (
        Failure::Login,
        &["unauthorized", "authentication", "providerauth"],
    ),
    (
        Failure::Server,
        &[
            "server error",
            "overloaded",
            "unavailable",
            "connection",
            "disconnected",
            "timed out",
            "fetch failed",
        ],
    ),
];

/// `words` are the error's code or its message, which may hold the HTTP status if that is not known apart.
pub fn classify(status: Option<u16>, words: &str) -> Failure {
    let words = words.to_lowercase().replace('_', " ");
    let by_words = |table: &[(Failure, &[&str])]| {
        let mut rows = table.iter();
        rows.find(|(_, signs)| signs.iter().any(|sign| words.contains(sign)))
            .map(|(failure, _)| *failure)
    };
    by_words(&TELLING_WORDS)
        .or_else(|| by_status(status.or_else(|| status_in(&words))?))
        .or_else(|| by_words(&WORDS_WITHOUT_STATUS))
        .unwrap_or(Failure::Error)
}

fn by_status(status: u16) -> Option<Failure> {
    match status {
        401 => Some(Failure::Login),
        402 | 429 => Some(Failure::Limit),
        500..600 => Some(Failure::Server),
        _ => None,
    }
}

/// A message starts with its status, or quotes JSON that has it as a code.
fn status_in(words: &str) -> Option<u16> {
    let leading_number = |text: &str| {
        let mut numbers = text.trim_start().split(|c: char| !c.is_ascii_digit());
        numbers.next()?.parse().ok()
    };
    leading_number(words).or_else(|| leading_number(words.split_once("code\":")?.1))
}

#[cfg(test)]
mod tests {
    use Failure::*;

    use super::*;

    #[test]
    fn each_agents_way_of_saying_it_gives_the_kind() {
        for (status, words, kind) in [
            (None, "usage_limit_exceeded", Limit),
            (None, "api_key_spend_limit_exceeded", Limit),
            (None, "context_window_exceeded", Context),
            (None, "internal_server_error", Server),
            (None, "unauthorized", Login),
            (None, "cyber_policy", Error),
            (
                None,
                r#"{"http_connection_failed":{"http_status_code":401}}"#,
                Login,
            ),
            (
                None,
                r#"{"http_connection_failed":{"http_status_code":null}}"#,
                Server,
            ),
            (
                None,
                r#"400 {"message":"prompt is too long: 500 tokens over"}"#,
                Context,
            ),
            (None, r#"400 {"message":"line 503 is wrong"}"#, Error),
            (None, r#"529 {"type":"error"}"#, Server),
            (None, r#"[API Error: {"error":{"code":429}}]"#, Limit),
            (Some(400), "billing_error", Limit),
            (Some(429), "query", Limit),
            (None, "ProviderAuthError", Login),
            (None, "", Error),
        ] {
            assert_eq!(classify(status, words), kind, "{words}");
        }
    }
}
