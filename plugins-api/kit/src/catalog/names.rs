//! Makes a model's name of its id, in its maker's manner.

use super::spelling::without_date;
use crate::text::capitalized;

const SPELLINGS: [&str; 6] = ["DeepSeek", "GLM", "GPT", "MiniMax", "QwQ", "VL"];

pub(super) fn name(id: &str) -> String {
    let id = without_date(id);
    let family = id.split('-').next().unwrap_or(id);
    let separator = match family {
        "o1" | "o3" | "o4" => return id.into(),
        "gpt" | "glm" => '-',
        _ => ' ',
    };
    let is_digit = |word: &str| word.len() == 1 && word.as_bytes()[0].is_ascii_digit();
    let mut name = String::new();
    let mut previous = "";
    for word in id.split('-') {
        if is_digit(previous) && is_digit(word) {
            name.push('.');
        } else if !name.is_empty() {
            name.push(separator);
        }
        let spelling = SPELLINGS.iter().find(|it| it.eq_ignore_ascii_case(word));
        name += &spelling.map_or_else(|| capitalized(word), |it| it.to_string());
        previous = word;
    }
    name
}
