//! Which sessions are listed, and in what order.

use kit::label;
use plugins_api::Session;

use super::Settings;

#[derive(Default)]
pub struct Inbox {
    pub filter: String,
    /// Indexes into the snapshot's sessions.
    pub order: Vec<usize>,
}

impl Inbox {
    pub fn arrange(&mut self, sessions: &[Session], settings: Settings) {
        let filter = self.filter.to_lowercase();
        let is_listed = |&index: &usize| {
            filter.is_empty() || {
                let text = searched_text(&sessions[index], settings);
                filter.split_whitespace().all(|word| text.contains(word))
            }
        };
        self.order = (0..sessions.len()).filter(is_listed).collect();
        self.order
            .sort_by_key(|&index| sessions[index].inbox_order());
    }
}

/// The one way to a session's title, so that a hidden one can neither be drawn nor found.
pub fn title(session: &Session, settings: Settings) -> Option<&str> {
    session.title.as_deref().filter(|_| settings.previews)
}

fn searched_text(session: &Session, settings: Settings) -> String {
    let fields = [
        session.provider.as_str(),
        &session.place(),
        session.branch.as_deref().unwrap_or_default(),
        title(session, settings).unwrap_or_default(),
        &session.doing(),
        session.tmux.as_deref().unwrap_or_default(),
        &label::model(session).unwrap_or_default(),
    ];
    fields.join(" ").to_lowercase()
}

/// `codex · shop (fix-tax) · tmux work:3`.
pub fn whereabouts(session: &Session) -> String {
    let mut words = format!("{} · {}", session.provider, session.place());
    if let Some(branch) = &session.branch {
        words += &format!(" ({branch})");
    }
    if let Some(tmux) = &session.tmux {
        words += &format!(" · tmux {tmux}");
    }
    words
}
