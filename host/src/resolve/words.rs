//! Which of an agent's own words are harmless enough for the card. Users name their models, and providers their
//! plans and limits, so none of these is passed on unchecked.

use kit::catalog;

const MODEL_FAMILIES: &str = "claude codegemma codellama codestral codex command deepseek devstral ernie gemini gemma \
    glm gpt granite grok hermes kimi llama magistral mimo minimax ministral mistral mixtral nemotron nova o1 o3 o4 \
    olmo phi qwen qwq starcoder";
const LONGEST_MODEL_ID: usize = 48;
const EFFORTS: &str = "none minimal low medium high xhigh max ultra auto";

/// The catalog's name, or an id that is a plain slug of a public family.
pub fn model(id: &str) -> Option<&str> {
    match catalog::model(id) {
        Some(known) => Some(known.name),
        None => (is_plain_slug(id) && has_public_family(id)).then_some(id),
    }
}

pub fn is_effort(word: &str) -> bool {
    EFFORTS.split_ascii_whitespace().any(|known| known == word)
}

/// Ollama adds a size after a colon: `qwen3-coder:30b`.
fn is_plain_slug(id: &str) -> bool {
    let is_slug = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
    };
    let is_size = |tag: &str| {
        tag == "latest" || tag.starts_with(|c: char| c.is_ascii_digit()) && is_slug(tag)
    };
    let plain = match id.split_once(':') {
        Some((name, tag)) => is_slug(name) && is_size(tag),
        None => is_slug(id),
    };
    plain && id.len() <= LONGEST_MODEL_ID
}

/// The family is a word of its own: `phi4` has one, and `philip-notes` has none.
fn has_public_family(id: &str) -> bool {
    let id = id.to_ascii_lowercase();
    let mut rests = MODEL_FAMILIES
        .split_ascii_whitespace()
        .filter_map(|family| id.strip_prefix(family));
    rests.any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic()))
}
