//! Picks the replies out of what a host prints.

use anyhow::{Result, ensure};
use kit::compat::wire::Row;
use plugins_api::Claim;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::claim::{Origin, Titles};

/// Our script prints this first, with the host's clock and home folder.
pub const GREETING: &str = "@codex-discord-presence";
pub const LONGEST_REPLY: usize = 1 << 20;
const MOST_ROWS: usize = 256;

pub struct Replies {
    origin: Origin,
    /// The start of an array that goes on over several lines.
    unfinished: Vec<u8>,
    /// This counts banners and errors too.
    bytes_since_reply: usize,
}

impl Replies {
    pub fn new(host: &str, titles: Titles) -> Self {
        Self {
            origin: Origin::new(host, titles),
            unfinished: Vec::new(),
            bytes_since_reply: 0,
        }
    }

    /// Gives the sessions if the line completes a reply.
    pub fn read_line(&mut self, line: &[u8]) -> Result<Option<Vec<Claim>>> {
        self.bytes_since_reply += line.len();
        ensure!(
            self.bytes_since_reply <= LONGEST_REPLY,
            "its reply is larger than 1 MiB"
        );
        if let Some(greeting) = line.strip_prefix(GREETING.as_bytes()) {
            self.origin
                .read_greeting(String::from_utf8_lossy(greeting).trim());
            self.unfinished.clear();
            return Ok(None);
        }
        let opens_array = line.starts_with(b"[");
        if opens_array {
            self.unfinished.clear();
        } else if self.unfinished.is_empty() {
            return Ok(None);
        }
        self.unfinished.extend(line);
        if !opens_array && !line.starts_with(b"]") {
            return Ok(None);
        }
        let parsed = parse_arrays(&self.unfinished, &self.origin.host);
        if !(opens_array && parsed.is_cut_short) {
            self.unfinished.clear();
        }
        let Some(rows) = parsed.last_reply else {
            return Ok(None);
        };
        self.bytes_since_reply = 0;
        Ok(Some(
            rows.into_iter()
                .filter_map(|row| self.origin.claim(row))
                .collect(),
        ))
    }
}

#[derive(Default)]
struct Parsed {
    last_reply: Option<Vec<Row>>,
    /// The text ends inside an array.
    is_cut_short: bool,
}

fn parse_arrays(text: &[u8], host: &str) -> Parsed {
    let mut parsed = Parsed::default();
    for array in Deserializer::from_slice(text).into_iter::<Vec<&RawValue>>() {
        let array = match array {
            Ok(array) => array,
            Err(error) => {
                parsed.is_cut_short = error.is_eof();
                break;
            }
        };
        // One bad row costs only itself.
        let first_rows = array.iter().take(MOST_ROWS);
        let rows: Vec<Row> = first_rows
            .filter_map(|row| serde_json::from_str(row.get()).ok())
            .collect();
        let left_out = array.len() - rows.len();
        if left_out > 0 {
            log::debug!("ssh: {host}: {left_out} rows are not listed: malformed, or too many");
        }
        // An array with no good row is an error, such as CodexBar prints.
        if !rows.is_empty() || array.is_empty() {
            parsed.last_reply = Some(rows);
        }
    }
    parsed
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    const ROW: &str = r#"{"id":"a\u001b[2J","provider":"pi","dialect":"omp","source":"cli","state":"active","host":"x","sessionName":"Secret","lastActivityAt":"2001-09-09T01:46:30Z"}"#;

    fn replies(output: &[u8]) -> Vec<Vec<Claim>> {
        let mut replies = Replies::new("build", Titles::Dropped);
        output
            .split_inclusive(|&byte| byte == b'\n')
            .filter_map(|line| replies.read_line(line).unwrap())
            .collect()
    }

    #[test]
    fn banners_errors_and_bad_rows_are_passed_over_and_the_clock_is_corrected() {
        let output = format!(
            "[motd] hi\n[\n{GREETING} 1000000000 /home/a\n[{{\"error\":1}}]\n[\n  {{\"id\":7}},\n  {ROW}\n]\n[{{}}][]"
        );
        let heard = replies(output.as_bytes());
        assert_eq!(heard.iter().map(Vec::len).collect::<Vec<_>>(), [1, 0]);
        let claim = &heard[0][0];
        assert_eq!(
            (
                &*claim.id,
                claim.provider.as_str(),
                &claim.title,
                claim.host.as_deref()
            ),
            ("a[2J", "omp", &None, Some("build"))
        );
        assert!(
            (10..60).contains(
                &Timestamp::now()
                    .duration_since(claim.last_activity.unwrap())
                    .as_secs()
            )
        );
    }

    #[test]
    fn no_garbage_keeps_the_next_reply_from_being_read() {
        let mut dice = fastrand::Rng::with_seed(9);
        let pieces = [
            "[",
            "]",
            "{",
            "}",
            "\n",
            "\"",
            ",",
            GREETING,
            " -99999999999999",
            ROW,
            "\\",
            "\u{9b}",
        ];
        for _ in 0..5000 {
            let noise: String = (0..dice.usize(..12))
                .map(|_| *dice.choice(&pieces).unwrap())
                .collect();
            let heard = replies(format!("{noise}\n[{ROW}]\n").as_bytes());
            assert_eq!(heard.last().map(Vec::len), Some(1), "{noise}");
        }
    }
}
