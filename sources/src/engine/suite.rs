//! What holds for the reader of every registered agent, on each log in its fixtures.

use std::io::Write;
use std::path::{Path, PathBuf};

use plugins_api::{AgentPlugin, Context, Event, LineReader, Purpose, Reader};
use serde_json::Value;

use super::fold::{Folded, Repeats, Thread};
use super::listing::Listing;
use super::tail::{Budget, Parser, Tail};

type NewReader = Box<dyn Fn() -> Box<dyn LineReader> + Send>;

/// Calls `check` with each file of JSON lines, and with what makes its readers.
fn for_each_log(purpose: Purpose, mut check: impl FnMut(&Path, &dyn Fn() -> NewReader)) {
    let context = Context::from_environment().unwrap();
    for plugin in AgentPlugin::all() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../fixtures")
            .join(plugin.id.as_str());
        assert!(fixtures.is_dir(), "{} has no fixtures", plugin.id);
        for path in Listing::below(&fixtures, super::listing::is_json_lines).files {
            let reader = || (plugin.create)(&context).reader(&path.clone().into(), purpose);
            if matches!(reader(), Reader::Lines(_)) {
                check(&path, &|| match reader() {
                    Reader::Lines(new_reader) => new_reader,
                    Reader::Store(_) => unreachable!(),
                });
            }
        }
    }
}

/// Appends the pieces to a new file one by one, reading after each.
fn follow<'a, P: Parser>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    new_parser: impl Fn() -> P + 'static,
) -> Tail<P> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut tail = Tail::new(PathBuf::from(file.path()), new_parser);
    for piece in pieces {
        file.write_all(piece).unwrap();
        tail.refresh(&mut { Budget::UNLIMITED });
    }
    assert_eq!(tail.problem(), None);
    tail
}

#[test]
fn a_log_in_arbitrary_chunks_gives_the_same_thread_as_the_whole_file() {
    let mut dice = fastrand::Rng::with_seed(5);
    for_each_log(Purpose::Everything, |path, make| {
        let folded = || {
            let new_reader = make();
            move || Folded {
                reader: new_reader(),
                thread: Thread::new(Repeats::Anywhere),
            }
        };
        let bytes = std::fs::read(path).unwrap();
        for end in [
            bytes.len(),
            dice.usize(..bytes.len()),
            dice.usize(..bytes.len()),
        ] {
            let (mut rest, most) = (&bytes[..end], 1 << dice.u32(7..13));
            let chunks =
                std::iter::from_fn(|| rest.split_off(..dice.usize(1..most).min(rest.len().max(1))));
            let (chunked, whole) = (follow(chunks, folded()), follow([&bytes[..end]], folded()));
            assert_eq!(
                chunked.parser().thread,
                whole.parser().thread,
                "{} up to byte {end}",
                path.display()
            );
        }
    });
}

struct Billings {
    reader: Box<dyn LineReader>,
    events: Vec<Bill>,
}

#[derive(Clone, Debug, PartialEq)]
struct Bill {
    content: String,
    has_id: bool,
    at: jiff::Timestamp,
}

/// Saying a bill again changes nothing, so a reader may leave that out.
fn without_repeats(mut bills: Vec<Bill>) -> Vec<Bill> {
    bills.dedup_by(|later, first| first.has_id && later.content == first.content);
    bills
}

impl Parser for Billings {
    fn line(&mut self, line: &plugins_api::Line<'_>) -> Result<(), plugins_api::Damage> {
        self.reader.line(line, &mut |event| {
            if let Event::Billed(billed) | Event::Copied(billed) = event {
                let bill = format!("{:?}", (billed.id, billed.model, billed.response));
                self.events.push(Bill {
                    content: bill,
                    has_id: billed.id.is_some(),
                    at: billed.at,
                });
            }
        })
    }
}

fn billings(bytes: &[u8], new_reader: NewReader, checkpoint: Option<Value>) -> (Vec<Bill>, Value) {
    let tail = follow([bytes], move || {
        let mut reader = new_reader();
        checkpoint
            .iter()
            .for_each(|checkpoint| reader.resume(checkpoint.clone()));
        Billings {
            reader,
            events: Vec::new(),
        }
    });
    (
        tail.parser().events.clone(),
        tail.parser().reader.checkpoint(),
    )
}

#[test]
fn reading_for_usage_bills_the_same_as_reading_everything_and_can_resume_at_any_line() {
    let mut whole = Vec::new();
    for_each_log(Purpose::Everything, |path, make| {
        whole.push(without_repeats(
            billings(&std::fs::read(path).unwrap(), make(), None).0,
        ))
    });
    let (mut dice, mut whole) = (fastrand::Rng::with_seed(6), whole.into_iter());
    for_each_log(Purpose::Usage, |path, make| {
        let (bytes, expected) = (std::fs::read(path).unwrap(), whole.next().unwrap());
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', &bytes)
            .map(|newline| newline + 1)
            .collect();
        for _ in 0..4 {
            let (head, rest) = bytes.split_at(*dice.choice(&ends).unwrap());
            let (first, checkpoint) = billings(head, make(), None);
            let (second, _) = billings(rest, make(), Some(checkpoint));
            assert_eq!(
                without_repeats([first, second].concat()),
                expected,
                "{} from byte {}",
                path.display(),
                head.len()
            );
        }
    });
}
