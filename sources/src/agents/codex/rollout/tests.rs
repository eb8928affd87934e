//! Properties of the rollout parser, over every recorded file.

use std::io::Write;
use std::path::{Path, PathBuf};

use kit::files::list;
use plugins_api::Depth;

use super::family::{RolloutTail, tail_of};
use crate::engine::tail::Budget;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/codex")
}

fn rollouts(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = list(folder)
        .flat_map(|path| {
            if path.is_dir() {
                rollouts(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    found.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    found.sort();
    found
}

/// Appends the pieces to a new file one by one, reading after each.
fn follow<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> RolloutTail {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut tail = tail_of(file.path().into());
    for piece in pieces {
        file.write_all(piece).unwrap();
        tail.refresh(&mut Budget::for_later_report(Depth::Whole));
    }
    tail
}

#[test]
fn a_mutated_line_costs_at_most_one_response() {
    let mut dice = fastrand::Rng::with_seed(6);
    let bytes = std::fs::read(&rollouts(&fixtures().join("0.177.4/code-mode-tools"))[0]).unwrap();
    let input = |bytes: &[u8]| {
        follow([bytes])
            .parser()
            .thread
            .bills
            .ledger(|_| true)
            .0
            .iter()
            .map(|bucket| bucket.sum.tokens.input)
            .sum::<u64>()
    };
    let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    let whole = input(&bytes);
    for _ in 0..300 {
        let mut mutated: Vec<Vec<u8>> = lines.iter().map(|line| line.to_vec()).collect();
        let line = &mut mutated[dice.usize(..lines.len())];
        let at = dice.usize(..line.len() - 1);
        let junk: &[u8] = dice
            .choice([
                &b"\xff"[..],
                b"\"",
                b"\\",
                b"}",
                b"\n",
                b"null",
                b"-",
                b"\0",
            ])
            .unwrap();
        line.splice(at..dice.usize(at..line.len()), junk.iter().copied());
        assert!(whole.abs_diff(input(&mutated.concat())) <= 64_000);
    }
}

#[test]
fn the_verified_versions_are_those_with_fixtures() {
    let mut folders: Vec<_> = list(&fixtures())
        .filter(|path| path.is_dir())
        .map(|path| path.file_name().unwrap().to_owned())
        .collect();
    folders.sort();
    assert_eq!(folders, super::VERIFIED_ROLLOUTS);
}

#[test]
fn a_slow_command_keeps_running_across_its_early_returns() {
    let bytes = std::fs::read(&rollouts(&fixtures().join("0.177.4/long-command"))[0]).unwrap();
    let ends = bytes
        .iter()
        .enumerate()
        .filter(|(_, byte)| **byte == b'\n')
        .map(|(end, _)| end + 1);
    let mut shown: Vec<_> = ends
        .filter_map(|end| follow([&bytes[..end]]).parser().thread.turn.progress())
        .map(|p| p.activity.to_string())
        .collect();
    shown.dedup();
    assert_eq!(
        shown,
        [
            "Thinking",
            "Running sleep",
            "Thinking",
            "Running sleep",
            "Thinking",
            "Waiting for input"
        ]
    );
}
