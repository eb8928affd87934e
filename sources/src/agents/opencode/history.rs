//! Lists every session once, whichever stores hold it.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use plugins_api::{Check, History, Log, PastLog};

use super::json_store::{self, JsonStore};
use super::session::Session;
use super::{database, tables};

/// A session, and the file of the newest store that has it.
struct Stored {
    session: Session,
    path: PathBuf,
}

pub fn list(database: &Path, files: &JsonStore) -> History {
    let listing = files.session_files();
    let mut problems = listing.problems;
    let mut all = BTreeMap::new();
    let mut add = |session: Session, path| all.insert(session.id.clone(), Stored { session, path });
    for path in listing.files {
        match json_store::read_session(&path) {
            Ok(session) => _ = add(session, path),
            Err(error) => problems.push(Check::warning(
                format!("{error:#}"),
                "restore or remove the file; totals lack this session",
            )),
        }
    }
    let mut revisions: HashMap<String, DefaultHasher> = HashMap::new();
    let listed = database::read(database, |tables| {
        for tally in tables::tallies(tables)? {
            tally.hash(revisions.entry(tally.session.clone()).or_default());
        }
        for session in tables::sessions(tables)? {
            add(session, database.into());
        }
        Ok(())
    });
    database::close();
    problems.extend(listed.err().as_ref().map(database::problem));

    let find = |id: &str| Some(all.get(id)?.session.clone());
    let logs = all.values().map(|Stored { session, path }| {
        let mut revision = revisions.remove(&session.id).unwrap_or_default();
        files.hash_messages(&session.id, &mut revision);
        (&session.folder, session.created_at).hash(&mut revision);
        PastLog {
            log: Log {
                path: path.clone(),
                key: Some(session.id.clone()),
            },
            session: session.clone().root(find).id,
            folder: Some(session.folder.clone()),
            revision: Some(revision.finish()),
        }
    });
    History {
        logs: logs.collect(),
        problems,
    }
}

#[cfg(test)]
mod tests {
    use plugins_api::{Event, Purpose, StoreReader, Tokens};
    use rusqlite::Connection;
    use serde_json::Value;

    use super::super::passages;
    use super::super::reader::SessionReader;
    use super::*;
    use crate::engine::preview;

    struct Recording {
        _folder: tempfile::TempDir,
        database: PathBuf,
        home: PathBuf,
        expected: Value,
    }

    impl Recording {
        fn restore(scenario: &str) -> Self {
            let root = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("../fixtures/opencode")
                .join(scenario);
            let home = root.join(".local/share/opencode");
            let folder = tempfile::tempdir().unwrap();
            let recording = Self {
                database: folder.path().join("opencode.db"),
                expected: kit::files::read_json(&root.join("expected.json")).unwrap(),
                _folder: folder,
                home,
            };
            recording
                .change(&std::fs::read_to_string(recording.home.join("opencode.db.sql")).unwrap());
            recording
        }

        fn change(&self, sql: &str) {
            let connection = Connection::open(&self.database).unwrap();
            connection
                .pragma_update(None, "foreign_keys", false)
                .unwrap();
            connection.execute_batch(sql).unwrap();
        }

        fn logs(&self) -> Vec<PastLog> {
            let history = list(&self.database, &JsonStore::in_home(&self.home));
            assert_eq!(history.problems, []);
            history.logs
        }

        fn tokens_by_model(&self) -> BTreeMap<String, Tokens> {
            let mut sums: BTreeMap<String, Tokens> = BTreeMap::new();
            for past in self.logs() {
                let files = JsonStore::in_home(&self.home);
                let mut reader =
                    SessionReader::new(&past.log, &self.database, files, Purpose::Usage);
                let result = reader.read(&mut |event| {
                    if let Event::Billed(billed) = event {
                        *sums.entry(billed.model.unwrap().into()).or_default() +=
                            billed.response.tokens;
                    }
                });
                result.unwrap();
            }
            sums
        }
    }

    #[test]
    fn forks_subagents_and_copies_in_other_stores_are_billed_once() {
        for scenario in [
            "forked-resumed",
            "new-session-subagent",
            "resumed-after-kill",
            "upgraded-to-v2",
        ] {
            let recording = Recording::restore(scenario);
            let days = recording.expected["history"].as_array().unwrap();
            let expected = days.iter().map(|day| {
                let [input, read, written, output, reasoning] =
                    ["input", "cacheRead", "cacheWrite5m", "output", "reasoning"]
                        .map(|key| day["usage"][key].as_u64().unwrap());
                let tokens = Tokens::new(input + read + written, read, written, output, reasoning);
                (day["model"].as_str().unwrap().to_owned(), tokens)
            });
            assert_eq!(
                recording.tokens_by_model(),
                expected.collect(),
                "{scenario}"
            );
        }
    }

    #[test]
    fn the_preview_is_the_last_reply_in_either_layout() {
        for (scenario, session, reply) in [
            (
                "new-session-subagent",
                "ses_d1e9e9fa5ffegV0ObW82lhyzvj",
                "Child finished.",
            ),
            (
                "upgraded-to-v2",
                "ses_d1e9baca8ffe9IkpNrHd0EEzTK",
                "Thought it over.",
            ),
        ] {
            let recording = Recording::restore(scenario);
            let read = database::read(&recording.database, |tables| passages::of(tables, session));
            assert_eq!(preview::of(read.unwrap().into_iter().rev()), reply);
        }
    }

    #[test]
    fn a_subagent_counts_for_its_parent_and_a_change_moves_only_its_revision() {
        let recording = Recording::restore("new-session-subagent");
        let before = recording.logs();
        recording.change(
            "UPDATE message SET time_updated = time_updated + 1
             WHERE session_id IN (SELECT id FROM session WHERE parent_id IS NOT NULL)",
        );
        let mut changed = recording.logs();
        changed.retain(|past| !before.contains(past));
        assert_eq!(changed.len(), 1);
        assert_eq!(
            changed[0].log.key.as_deref(),
            Some("ses_d1e9e9fa5ffegV0ObW82lhyzvj")
        );
        assert_eq!(changed[0].session, "ses_d1e9ea05cffeA4Vcx2LJ0GBtKq");
    }
}
