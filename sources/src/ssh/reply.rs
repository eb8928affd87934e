//! Picks the replies out of what a host prints, and trusts nothing in them.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kit::compat::wire::Row;
use kit::text;
use plugins_api::{
    Bucket, Claim, Folder, Kind, Ledger, Liveness, Process, Progress, Tier, Witness,
};
use serde_json::value::RawValue;

/// Our script prints this first, with the host's clock and home folder.
pub const GREETING: &str = "@codex-discord-presence";
pub const LONGEST_REPLY: usize = 1 << 20;
const MOST_ROWS: usize = 256;
/// A smaller difference is the time that the greeting took to arrive.
const LEAST_SKEW: SignedDuration = SignedDuration::from_secs(3);

pub struct Replies {
    host: String,
    titles: bool,
    /// What to add to the host's times.
    skew: SignedDuration,
    home: Option<String>,
    /// An array that goes on over several lines.
    open: Vec<u8>,
    /// Bytes since the last reply: banners, errors and `open`.
    unanswered: usize,
}

impl Replies {
    pub fn new(host: &str, titles: bool) -> Self {
        Self {
            host: host.into(),
            titles,
            skew: SignedDuration::ZERO,
            home: None,
            open: Vec::new(),
            unanswered: 0,
        }
    }

    /// Takes one line, and gives the sessions if it completes a reply.
    pub fn take_in(&mut self, line: &[u8]) -> Result<Option<Vec<Claim>>> {
        self.unanswered += line.len();
        ensure!(
            self.unanswered <= LONGEST_REPLY,
            "its reply is larger than 1 MiB"
        );
        if let Some(greeting) = line.strip_prefix(GREETING.as_bytes()) {
            self.greet(String::from_utf8_lossy(greeting).trim());
            return Ok(None);
        } else if line.starts_with(b"[") {
            self.open.clear();
        } else if self.open.is_empty() {
            return Ok(None);
        }
        self.open.extend(line);
        if !matches!(line.first(), Some(b'[' | b']')) {
            return Ok(None);
        }
        let (mut last, mut unfinished) = (None, false);
        for array in serde_json::Deserializer::from_slice(&self.open).into_iter::<Vec<&RawValue>>()
        {
            let Ok(array) =
                array.inspect_err(|error| unfinished = error.is_eof() && line[0] == b'[')
            else {
                break;
            };
            // One bad row costs itself. An array with no good row is an error, such as CodexBar prints.
            let rows: Vec<Row> = array
                .iter()
                .take(MOST_ROWS)
                .filter_map(|row| serde_json::from_str(row.get()).ok())
                .collect();
            if !rows.is_empty() || array.is_empty() {
                last = Some(rows);
            }
        }
        if !unfinished {
            self.open.clear();
        }
        self.unanswered *= usize::from(last.is_none());
        Ok(last.map(|rows| {
            rows.into_iter()
                .map(|row| self.claim(row))
                .filter(|claim| !claim.id.is_empty())
                .collect()
        }))
    }

    fn greet(&mut self, greeting: &str) {
        let (clock, home) = greeting.split_once(' ').unwrap_or((greeting, ""));
        let clock = clock
            .parse()
            .ok()
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
        self.skew = clock
            .map(|clock| Timestamp::now().duration_since(clock))
            .filter(|skew| skew.abs() >= LEAST_SKEW)
            .unwrap_or_default();
        self.home = Some(text::line(home)).filter(|home| !home.is_empty());
        self.open.clear();
    }

    fn claim(&self, row: Row) -> Claim {
        let (provider, surface, mut activity) = (row.agent(), row.surface(), row.activity());
        let more = row.more;
        let name = |text: Option<String>| {
            text.as_deref()
                .map(text::name)
                .filter(|text| !text.is_empty())
        };
        let time = |time: Option<Timestamp>| time?.checked_add(self.skew).ok();
        let needs_you = more.needs_you == Some(true);
        activity.target = name(activity.target);
        if needs_you && activity.kind != Kind::Approval {
            activity = Kind::Waiting.into();
        }
        let last_activity = time(more.last_activity_at);
        let at = time(more.activity_since)
            .or(last_activity)
            .or(time(more.started_at))
            .unwrap_or_default();
        let bare = |path| Folder {
            path,
            ..Folder::default()
        };
        let folder = more.folder.or(more.cwd.map(bare)).map(|folder| Folder {
            path: text::line(&folder.path),
            aliases: folder
                .aliases
                .iter()
                .take(8)
                .map(|alias| text::line(alias))
                .collect(),
            home: self.home.clone(),
            branch: name(folder.branch),
            repository: folder.repository.as_deref().map(text::line),
            checkout: folder.checkout.as_deref().map(text::line),
            ..folder
        });
        // The host has priced its responses; the sums cannot be priced again.
        let bucket = |usage: plugins_api::ModelUsage| Bucket {
            model: name(usage.model),
            sum: plugins_api::Response {
                tier: Tier::Other,
                tokens: usage.tokens,
                recorded: usage.cost,
                ..Default::default()
            },
            ..Bucket::default()
        };
        Claim {
            id: text::name(&row.id),
            provider,
            host: Some(self.host.clone()),
            offers: vec![plugins_api::ActionKind::Focus],
            surface,
            folder,
            title: more
                .session_name
                .filter(|_| self.titles)
                .map(|title| text::clean(&title, 64)),
            transcript: more
                .transcript_path
                .filter(|_| self.titles)
                .map(|path| text::line(&path)),
            model: name(more.model),
            effort: name(more.effort),
            fast: more.fast,
            started_at: time(more.started_at),
            last_activity,
            liveness: Liveness::Live,
            process: more.pid.map_or(Process::Elsewhere, Process::Terminal),
            progress: vec![Progress {
                asking: needs_you && activity.kind == Kind::Waiting,
                ..Progress::new(Witness::Files, activity, at)
            }],
            subagents: more.subagents.unwrap_or(0),
            usage: more
                .models
                .map(|models| Ledger(models.into_iter().take(64).map(bucket).collect())),
            context: more.context,
            verdict: more.verdict,
            ..Claim::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str = r#"{"id":"a\u001b[2J","provider":"pi","dialect":"omp","source":"cli","state":"active","host":"x","sessionName":"Secret","lastActivityAt":"2001-09-09T01:46:30Z"}"#;

    fn replies(output: &[u8]) -> Vec<Vec<Claim>> {
        let mut replies = Replies::new("build", false);
        output
            .split_inclusive(|&byte| byte == b'\n')
            .filter_map(|line| replies.take_in(line).unwrap())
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
