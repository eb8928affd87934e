//! Where OMP's tools differ from pi's.

use plugins_api::{Activity, Kind, split_drive};

use crate::agents::pi;
use crate::engine::summary::Block;

pub fn summarize(mut block: Block) -> Activity {
    if block.name.as_deref() == Some("yield") {
        return Kind::Thinking.into();
    }
    if let Some(input) = &mut block.input {
        let path = input
            .path
            .as_str()
            .map(without_selector)
            .or_else(|| edited_file(input.input.as_str()?));
        input.path = path.into();
    }
    pi::reader::summarize(block)
}

/// `cart.rs:10-20` reads some lines, and `shop.db:orders` a table.
fn without_selector(path: &str) -> &str {
    let drive = if split_drive(path).is_some() { 2 } else { 0 };
    match path[drive..].find(':') {
        Some(colon) if !path.contains("://") => &path[..drive + colon],
        _ => path,
    }
}

/// In the default edit mode, the first line is `[src/cart.rs#A1B2]` or `¶src/cart.rs#A1B2`.
fn edited_file(edit: &str) -> Option<&str> {
    let header = edit
        .lines()
        .find(|line| !line.trim().is_empty() && line.trim() != "*** Begin Patch")?
        .trim();
    let inside = header
        .strip_prefix('¶')
        .or_else(|| header.strip_prefix('[')?.strip_suffix(']'))?;
    let (path, hash) = inside.rsplit_once('#')?;
    hash.chars()
        .all(|c| c.is_ascii_alphanumeric())
        .then_some(path)
}
