//! Codex's hooks, which show the waits of sessions outside the daemon. The hook command leaves a note for each
//! thread, and this source reads the notes.

mod file;
mod install;
mod installer;
mod note;
pub mod trust;

use anyhow::Result;
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kit::files;
use kit::wake::{Interest, Waker};
use note::{Event, Note};
use plugins_api::{
    Check, Claim, Context, Kind, Liveness, Progress, Report, Source, SourcePlugin, Standing,
    Witness,
};

use crate::agents::codex::claim_for;

/// Hooks run in the background and can be late. One that only says what the rollout says too counts from this
/// much earlier, so that it cannot undo a newer line.
const LATENESS: SignedDuration = SignedDuration::from_secs(1);

inventory::submit! {
    SourcePlugin::new("hooks", "Waits that Codex's hooks report, once `hooks install` has run", create)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let mut waker = Waker::new(context.timing, Interest::Saves, note::is_note).seldom();
    waker.watch(vec![note::folder(context)], Vec::new());
    Ok(Box::new(Hooks {
        context: context.clone(),
        waker,
    }))
}

struct Hooks {
    context: Context,
    waker: Waker,
}

#[async_trait(?Send)]
impl Source for Hooks {
    async fn read(&mut self) -> Result<Report> {
        let mut paths: Vec<_> = files::list(&note::folder(&self.context))
            .filter(|path| note::is_note(path))
            .collect();
        paths.sort();
        let horizon = self.context.timing.horizon();
        let (mut sessions, mut at_work) = (Vec::new(), Vec::new());
        for path in paths {
            let Some(note) = files::read_json::<Note>(&path) else {
                continue;
            };
            let is_recent = Timestamp::now().duration_since(note.at) < horizon;
            if is_recent && !matches!(note.event, Event::Stopped | Event::Ended) {
                at_work.push(path);
            }
            if is_recent || note.event != Event::Ended {
                sessions.push(claim(note));
            }
        }
        self.waker.follow(at_work);
        Ok(Report {
            sessions,
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        self.waker.wait().await;
        Ok(())
    }

    async fn check(&mut self, _: &Report) -> Vec<Check> {
        trust::check(&self.context).await
    }
}

fn claim(note: Note) -> Claim {
    let earlier = note.at.checked_sub(LATENESS).unwrap_or(note.at);
    let progress = match note.event {
        Event::Approval => Progress::new(Witness::Hook, Kind::Approval, note.at),
        Event::Question => Progress {
            asking: true,
            ..Progress::new(Witness::Hook, Kind::Waiting, note.at)
        },
        Event::Working => Progress::new(Witness::Hook, Kind::Thinking, earlier),
        Event::Stopped | Event::Ended => Progress::new(Witness::Hook, Kind::Waiting, earlier),
    };
    let ended = note.event == Event::Ended && note.agent.is_none();
    Claim {
        standing: Standing::Supplement,
        liveness: if ended {
            Liveness::Ended
        } else {
            Liveness::Unknown
        },
        ended_at: ended.then_some(note.at),
        progress: vec![Progress {
            thread: note.agent,
            ..progress
        }],
        ..claim_for(note.session)
    }
}
