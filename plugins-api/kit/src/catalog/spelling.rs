//! The ways in which providers spell one model's id.

use std::cmp::Ordering;

/// Bedrock writes the maker before the id, and may write a region before that.
const BEDROCK_MAKERS: &str =
    "anthropic google minimax mistral moonshot moonshotai openai qwen xai zai";
/// OpenRouter's variants that leave the rates as they are. `:free` is not one of them.
const ROUTING_VARIANTS: [&str; 5] = ["beta", "exacto", "floor", "nitro", "thinking"];

/// Offers `find` the id as it is, then without what a provider added, then without its date too.
pub fn find_by_spelling<T>(id: &str, find: impl Fn(&str) -> Option<T>) -> Option<T> {
    find(id).or_else(|| {
        let id = id.trim().to_ascii_lowercase();
        let makers_id = without_provider(&id);
        find(&id)
            .or_else(|| find(makers_id))
            .or_else(|| find(without_date(makers_id)))
    })
}

/// Case does not count, and some providers write `claude-sonnet-4.6` for `claude-sonnet-4-6`.
pub fn compare_ids(a: &str, b: &str) -> Ordering {
    a.bytes().map(plain).cmp(b.bytes().map(plain))
}

/// Equal for the ids that [`compare_ids`] takes for one.
pub(super) fn key(id: &str) -> Vec<u8> {
    id.bytes().map(plain).collect()
}

fn plain(byte: u8) -> u8 {
    match byte {
        b'.' => b'-',
        _ => byte.to_ascii_lowercase(),
    }
}

/// `claude-opus-4-5-20251101`, from `us.anthropic.claude-opus-4-5-20251101-v1:0`. A path or an ARN ends in the id.
fn without_provider(id: &str) -> &str {
    let id = id.rsplit('/').next().unwrap_or(id);
    let id = id.split(['@', '[']).next().unwrap_or(id);
    if let Some(id) = after_bedrock_maker(id) {
        return without_revision(id.split(':').next().unwrap_or(id));
    }
    let id = match id.split_once(':') {
        Some((id, variant)) if ROUTING_VARIANTS.contains(&variant) => id,
        _ => id,
    };
    // In other families a `-v2` is another model.
    if id.starts_with("claude-") || id.starts_with("gpt-") {
        without_revision(id)
    } else {
        id
    }
}

fn after_bedrock_maker(id: &str) -> Option<&str> {
    let is_maker = |word: &str| BEDROCK_MAKERS.split(' ').any(|maker| maker == word);
    let (first, rest) = id.split_once('.')?;
    if is_maker(first) {
        return Some(rest);
    }
    let (second, rest) = rest.split_once('.')?;
    is_maker(second).then_some(rest)
}

fn without_revision(id: &str) -> &str {
    without_ending(without_ending(id, "-v#:#"), "-v#")
}

pub(super) fn without_date(id: &str) -> &str {
    without_ending(without_ending(id, "-########"), "-####-##-##")
}

/// `#` in `shape` stands for a digit.
fn without_ending<'a>(id: &'a str, shape: &str) -> &'a str {
    let fits = |(byte, wanted): (u8, u8)| match wanted {
        b'#' => byte.is_ascii_digit(),
        _ => byte == wanted,
    };
    match id.split_at_checked(id.len().saturating_sub(shape.len())) {
        Some((rest, ending)) if !rest.is_empty() && ending.bytes().zip(shape.bytes()).all(fits) => {
            rest
        }
        _ => id,
    }
}
