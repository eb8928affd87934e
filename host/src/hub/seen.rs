//! Sets the marks of what the user has seen, and shares them with other runs through a file.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use kit::files::{self, Keep};
use plugins_api::{
    Action, ActionKind, Attention, Command, Context, Outcome, SessionKey, Snapshot, Stamp,
};
use tokio::sync::oneshot;

use super::Hub;
use crate::seen_marks::SeenMarks;

pub struct MarksFile {
    path: PathBuf,
    /// The file as it was when last read.
    stamp: Option<Stamp>,
}

impl MarksFile {
    pub fn new(context: &Context) -> Self {
        Self {
            path: context.state_folder().join("seen.json"),
            stamp: None,
        }
    }

    fn read_if_changed(&mut self) -> Option<SeenMarks> {
        let stamp = Stamp::of_file(&self.path);
        let has_changed = std::mem::replace(&mut self.stamp, stamp) != stamp;
        has_changed.then(|| files::read_json(&self.path).unwrap_or_default())
    }

    fn write(&self, marks: &SeenMarks) -> io::Result<()> {
        files::replace(&self.path, &serde_json::to_vec(marks)?, Keep::Derived)
    }
}

impl Hub {
    /// Takes in the marks that another run has set.
    pub(super) fn reload_marks(&mut self) {
        if let Some(marks) = self
            .marks_file
            .as_mut()
            .and_then(MarksFile::read_if_changed)
        {
            self.memory.seen = Arc::new(marks);
        }
    }

    /// The change holds for this run even if it cannot be saved.
    fn change_marks(&mut self, change: impl FnOnce(&mut SeenMarks)) -> io::Result<()> {
        self.reload_marks();
        let marks = Arc::make_mut(&mut self.memory.seen);
        marks.kept_since.get_or_insert_with(Timestamp::now);
        change(marks);
        self.marks_file
            .as_ref()
            .map_or(Ok(()), |file| file.write(marks))
    }

    /// From the first finished turn that an instance shows, such turns stay done for however long nobody looks.
    pub(super) fn begin_marks(&mut self, snapshot: &Snapshot) {
        let mut attentions = snapshot.sessions.iter().map(|session| session.attention);
        if self.memory.seen.kept_since.is_none()
            && attentions.any(|own| own == Some(Attention::Done))
        {
            self.change_marks(|_| ()).ok();
        }
    }

    pub fn mark_seen(&mut self, key: &SessionKey) -> Outcome {
        // The turn may have ended by a clock that is ahead of ours.
        let reports = self.plugins.reports();
        let claims = reports.iter().flat_map(|(_, report)| &report.sessions);
        let seen_at = claims
            .filter(|claim| claim.key() == *key)
            .flat_map(|claim| &claim.progress)
            .filter(|progress| progress.thread.is_none() && progress.ending.is_some())
            .map(|progress| progress.since)
            .fold(Timestamp::now(), Timestamp::max);
        let saved = self.change_marks(|marks| marks.add(key, seen_at));
        self.publish();
        saved
            .map(|()| "Marked as seen.".into())
            .map_err(|error| format!("cannot remember that it was seen: {error}"))
    }

    /// Runs an action. A session that was brought to the front has been seen.
    pub(super) fn act(&self, action: Action) -> impl Future<Output = Outcome> + use<> {
        let focused = (action.kind() == ActionKind::Focus).then(|| action.session.clone());
        let (outcome, commands) = (self.plugins.act(action), self.commands.clone());
        async move {
            let outcome = outcome.await?;
            if let Some(session) = focused {
                let (reply, marked) = oneshot::channel();
                commands.send((Command::MarkSeen(session), reply)).ok();
                marked.await.ok();
            }
            Ok(outcome)
        }
    }
}
