use std::fs::File;
use std::io::Write;

use plugins_api::{Damage, Line};

use super::line::{BUFFER, LONGEST_LINE};
use super::*;

/// Collects the `n` of each line.
struct Numbers(Vec<u64>);

impl Parser for Numbers {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        #[derive(serde::Deserialize)]
        struct Numbered {
            n: u64,
        }
        self.0.push(line.parse::<Numbered>()?.n);
        Ok(())
    }

    fn skip(&mut self) {
        self.0.push(0);
    }

    fn knows_present(&self) -> bool {
        self.0.last() != Some(&0)
    }
}

fn line(n: u64, padding: usize) -> String {
    format!("{{\"pad\":\"{}\",\"n\":{n}}}\n", "x".repeat(padding))
}

fn follow(text: &str) -> (tempfile::TempDir, Tail<Numbers>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), text).unwrap();
    let tail = Tail::new(folder.path().join("file"), || Numbers(Vec::new()));
    (folder, tail)
}

fn append(tail: &Tail<Numbers>, bytes: &[u8]) {
    File::options()
        .append(true)
        .open(tail.path())
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

fn numbers(tail: &mut Tail<Numbers>) -> Vec<u64> {
    tail.refresh(&mut Budget(u64::MAX));
    tail.parser().0.clone()
}

#[test]
fn lines_of_any_length_arrive_once_however_the_bytes_do() {
    let mut dice = fastrand::Rng::with_seed(2);
    let sizes = [
        0,
        4070,
        4080,
        BUFFER - 17,
        BUFFER - 16,
        BUFFER - 15,
        BUFFER - 18,
        3 * BUFFER,
        5,
    ];
    let text: String = sizes
        .iter()
        .zip(1..)
        .map(|(&size, n)| line(n, size))
        .collect();
    for _ in 0..10 {
        let (_folder, mut tail) = follow("");
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let most = 1 << dice.u32(1..20);
            append(
                &tail,
                rest.split_off(..dice.usize(1..=most).min(rest.len()))
                    .unwrap(),
            );
            numbers(&mut tail);
        }
        assert_eq!(numbers(&mut tail), [1, 2, 3, 4, 5, 6, 7, 8, 9]);
        assert_eq!(tail.problem(), None);
    }
}

#[test]
fn a_damaged_or_oversized_line_costs_only_itself() {
    let (_folder, mut tail) =
        follow(&(line(1, 0) + "{\"n\":\n\r\n" + &line(2, LONGEST_LINE as usize)));
    append(&tail, b"\xff\xfe\0}\n{\"pad\":\"\xff\",\"n\":3}\r\n");
    assert_eq!(numbers(&mut tail), [1, 3]);
    assert!(
        tail.problem()
            .unwrap()
            .message
            .ends_with("skipped 3 damaged lines; the first is at byte 17: it is cut short")
    );
}

#[test]
fn a_file_that_shrinks_or_is_rewritten_is_read_again() {
    let (folder, mut tail) = follow(&(line(1, 9) + &line(2, 9)));
    assert_eq!(numbers(&mut tail), [1, 2]);
    fs::write(tail.path(), line(3, 9)).unwrap();
    assert_eq!(numbers(&mut tail), [3]);
    fs::write(tail.path(), line(4, 9) + &line(5, 9)).unwrap();
    assert_eq!(numbers(&mut tail), [4, 5]);
    fs::write(folder.path().join("new"), line(6, 9) + &line(7, 10)).unwrap();
    fs::rename(folder.path().join("new"), tail.path()).unwrap();
    assert_eq!(numbers(&mut tail), [6, 7]);
}

#[test]
fn a_large_file_is_previewed_and_followed_while_it_is_counted() {
    let (_folder, mut tail) =
        follow(&((1..=50).map(|n| line(n, 100_000)).collect::<String>() + &line(51, 400_000)));
    tail.refresh(&mut Budget(MIB));
    assert!(!tail.is_exact());
    assert_eq!(
        (&tail.parser().0[..2], tail.parser().0.last()),
        (&[1, 0][..], Some(&51))
    );
    append(&tail, line(52, 0).as_bytes());
    tail.refresh(&mut Budget(MIB));
    assert_eq!(
        (tail.is_exact(), tail.parser().0.last()),
        (false, Some(&52))
    );
    (0..5).for_each(|_| _ = tail.refresh(&mut Budget(MIB)));
    assert_eq!(tail.parser().0, (1..=52).collect::<Vec<_>>());
}
