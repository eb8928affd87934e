//! Claude Code's `settings.json`: reading it, and writing it so that the change can be undone.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use kit::files::{self, Keep, MIB};
use kit::jsonc::{self, Document};
use plugins_api::Context;
use serde::de::IgnoredAny;

use super::entries;
use super::undo::{Content, Undo};
use crate::agents::claude::folders::name_for;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn path(config_folder: &Path) -> PathBuf {
    config_folder.join("settings.json")
}

fn undo_folder(context: &Context) -> PathBuf {
    context.state_folder().join("claude-undo")
}

/// The config folders that we have installed into.
pub fn changed_folders(context: &Context) -> impl Iterator<Item = PathBuf> {
    files::list(&undo_folder(context))
        .filter_map(|path| Some(files::read_json::<Undo>(&path)?.config_folder))
}

/// The file as it was when it was read.
pub struct SettingsFile {
    pub folder: PathBuf,
    pub path: PathBuf,
    undo_folder: PathBuf,
    content: Content,
    text: String,
}

impl SettingsFile {
    pub fn read(context: &Context, folder: &Path) -> Result<Self> {
        let path = path(folder);
        let text = jsonc::read(&path)?;
        let content = text.as_ref().map(|_| files::read(&path, MIB));
        Ok(Self {
            content: content.transpose()?,
            text: text.unwrap_or_default(),
            undo_folder: undo_folder(context),
            folder: path::absolute(folder)?,
            path,
        })
    }

    pub fn document(&self) -> Result<Document> {
        Document::parse(&self.text)
    }

    /// We read more forms of JSON than Claude Code does.
    pub fn require_plain_json(&self) -> Result<()> {
        ensure!(
            !matches!(self.content.as_deref(), Some([0xfe, 0xff, ..])),
            "Claude Code ignores settings in big-endian UTF-16: save them as UTF-8"
        );
        if !self.text.trim().is_empty() {
            serde_json::from_str::<IgnoredAny>(&self.text).context(
                "Claude Code reads only plain JSON, with no comments or trailing commas",
            )?;
        }
        Ok(())
    }

    pub fn save_with_our_entries(&self, document: &Document) -> Result<()> {
        let bytes = self.encode(&document.text());
        ensure!(
            bytes.len() as u64 <= MIB,
            "the change would make it larger than 1 MiB"
        );
        let undo = Undo::between(&self.folder, &self.without_our_entries()?, &bytes);
        self.replace(&bytes)?;
        let undo = serde_json::to_vec(&undo)?;
        Ok(files::replace(&self.undo_path(), &undo, Keep::Settings)?)
    }

    /// Returns whether there were any.
    pub fn remove_our_entries(&self) -> Result<bool> {
        let undo_path = self.undo_path();
        let original = self.without_our_entries()?;
        let is_changed = original != self.content;
        match original {
            _ if !is_changed => {}
            Some(bytes) => self.replace(&bytes)?,
            // The user has since put a link in the place of the file that we made.
            None if self.path.is_symlink() => self.replace(b"{}\n")?,
            None => fs::remove_file(&self.path)?,
        }
        fs::remove_file(undo_path).ok();
        Ok(is_changed)
    }

    /// As it was before we installed, or else as it is with our entries taken out.
    fn without_our_entries(&self) -> Result<Content> {
        let Some(present) = &self.content else {
            return Ok(None);
        };
        let undo = files::read_json::<Undo>(&self.undo_path());
        if let Some(original) = undo.and_then(|undo| undo.original(present)) {
            return Ok(original);
        }
        let document = self.document()?;
        entries::remove(&document)?;
        Ok(Some(self.encode(&document.text())))
    }

    /// In the encoding that the file has.
    fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("{BYTE_ORDER_MARK}{text}");
        match self.content.as_deref().unwrap_or_default() {
            [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
            [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into(),
        }
    }

    fn replace(&self, bytes: &[u8]) -> Result<()> {
        let is_read_only = fs::metadata(&self.path).is_ok_and(|old| old.permissions().readonly());
        ensure!(!is_read_only, "it is read-only, so it was left alone");
        Ok(files::replace(&self.path, bytes, Keep::Settings)?)
    }

    fn undo_path(&self) -> PathBuf {
        self.undo_folder.join(name_for(&self.path))
    }
}
