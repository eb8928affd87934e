//! Which of an agent's own words are harmless enough for the card. Users name their models, and providers their
//! plans and limits, so none of these is passed on unchecked.

use kit::catalog;

const MODEL_FAMILIES: &str = "claude codegemma codellama codestral codex command deepseek devstral ernie gemini gemma \
    glm gpt granite grok hermes kimi llama magistral mimo minimax ministral mistral mixtral nemotron nova o1 o3 o4 \
    olmo phi qwen qwq starcoder";
/// The words that makers add to a family's name. A deployment or a fine-tune is named with others.
const MODEL_WORDS: &str = "air astra audio awq base beta chat cloud code coder codex cyber deep dev distill exp fable \
    fast flash gguf haiku high highspeed instant instruct it large latest lite live llama low luna maverick max medium \
    micro mini mlx moe mythos nano nemo next nova omni opus oss plus preview pro qwen realtime reasoner reasoning \
    research scout search small sol sonnet spark speciale super terra thinking tiny turbo ultra vision vl";
const LONGEST_MODEL_ID: usize = 48;
const EFFORTS: &str = "none minimal low medium high xhigh max ultra auto";

/// The catalog's name, or an id that is a plain slug of a public family.
pub fn model(id: &str) -> Option<&str> {
    match catalog::model(id) {
        Some(known) => Some(known.name),
        None => (is_plain_slug(id) && has_public_family(id) && has_public_words(id)).then_some(id),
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
        matches!(tag, "latest" | "cloud")
            || tag.starts_with(|c: char| c.is_ascii_digit()) && is_slug(tag)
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

fn has_public_words(id: &str) -> bool {
    let id = id.to_ascii_lowercase();
    // Versions and sizes: `3.5`, `4o`, `30b`, `a3b`, `v3`, `q4`.
    let is_figure = |word: &str| word.chars().filter(char::is_ascii_alphabetic).count() <= 2;
    let is_public = |word: &&str| {
        is_figure(word)
            || MODEL_WORDS
                .split_ascii_whitespace()
                .any(|known| known == *word)
    };
    let words: Vec<&str> = id.split(['-', '_', ':']).collect();
    words[1..].iter().all(is_public) || is_a_new_release(&words)
}

/// `gpt-7-zenith`: a version that nobody has deployed yet comes with a name that we cannot know.
fn is_a_new_release(words: &[&str]) -> bool {
    let [family @ ("gpt" | "gemini"), version, _name] = words else {
        return false;
    };
    version
        .parse::<f32>()
        .is_ok_and(|version| version > catalog::newest_version(family))
}

/// Claude Code names a worktree's branch after the worktree, whose own name we do not show.
pub fn repeats_worktree(branch: &str) -> bool {
    branch.starts_with("worktree-")
}
