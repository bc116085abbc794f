//! Writes files with a backup, and remembers enough to undo that.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{clients::ClientKind, edit::Document, entry};
use crate::config::{default_state_dir, file};

const PRIVATE: u32 = 0o600;

pub(crate) struct Change {
    pub document: Document,
    pub summary: String,
    /// Absent for codecell's own file.
    pub(super) client: Option<ClientKind>,
    pub(super) added_entry: bool,
}

impl Change {
    pub(super) fn check(&self) -> Result<(), String> {
        let path = &self.document.path;
        if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(format!(
                "{} is read-only, so nothing was changed. Make it writable, or edit its source.",
                path.display()
            ));
        }
        Ok(())
    }
}

/// What has been done to each file, and not undone.
pub(crate) struct ChangeLog {
    path: PathBuf,
    files: BTreeMap<PathBuf, Written>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    client: Option<ClientKind>,
    /// The file's permissions before. Absent if there was no file.
    mode: Option<u32>,
    added_entry: bool,
    /// Of the text as it was written. Absent once another program has changed the file too.
    digest: Option<String>,
}

fn digest(text: &str) -> Option<String> {
    Some(format!("{:x}", Sha256::digest(text)))
}

fn backup_of(path: &Path) -> PathBuf {
    path.with_added_extension("codecell-backup")
}

fn mode_of(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|file| file.permissions().mode())
}

/// Replaces the file at once, through any link to it, and keeps its owner.
fn write(path: &Path, text: &str, mode: u32) -> Result<(), String> {
    let write = || -> io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
        codecell_tools::private_folder::create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(earlier) = target.metadata() {
            // Only root may do this, and only root needs to.
            let _ = fchown(&file, Some(earlier.uid()), Some(earlier.gid()));
        }
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        Ok(file.persist(target).map(drop)?)
    };
    write().map_err(|error| format!("cannot write {}: {error}. Check its folder's permissions.", path.display()))
}

fn remove(path: &Path) -> Result<(), String> {
    fs::remove_file(path).map_err(|error| format!("cannot remove {}: {error}.", path.display()))
}

impl ChangeLog {
    pub fn open() -> Result<Self, String> {
        let Document { path, value, .. } = Document::open(default_state_dir().join("init-1.json"))?;
        let files = serde_json::from_value(value).map_err(|_| format!("{} is damaged. Delete it.", path.display()))?;
        Ok(Self { path, files })
    }

    fn save(&self) -> Result<(), String> {
        write(&self.path, &serde_json::to_string(&self.files).map_err(|error| error.to_string())?, PRIVATE)
    }

    /// Gives the backup, which is of the file before the first change.
    pub fn apply(&mut self, Change { document, client, added_entry, .. }: &Change) -> Result<Option<PathBuf>, String> {
        let Document { path, original, text, .. } = document;
        if Document::open(path.clone())?.original != *original {
            return Err(format!("{} has changed meanwhile, and was not written. Run this again.", path.display()));
        }
        let (before, backup) = (original.as_deref().and_then(digest), backup_of(path));
        let earlier =
            self.files.remove(path).filter(|earlier| original.is_some() && (earlier.mode.is_none() || backup.exists()));
        if let (None, Some(original)) = (&earlier, original) {
            write(&backup, original, PRIVATE)?;
        }
        let earlier = earlier.unwrap_or(Written {
            client: *client,
            mode: mode_of(path),
            added_entry: false,
            digest: before.clone(),
        });
        let has_backup = earlier.mode.is_some();
        let digest = digest(text).filter(|_| earlier.digest == before);
        self.files
            .insert(path.clone(), Written { added_entry: earlier.added_entry || *added_entry, digest, ..earlier });
        self.save()?;
        // codecell's own file gets the secrets of the entries that are copied into it.
        write(path, text, client.and(mode_of(path)).unwrap_or(PRIVATE))?;
        Ok(has_backup.then_some(backup))
    }

    /// The files of one client or of all, and codecell's own once no client is left that needs it.
    pub fn files_to_undo(&self, client: Option<ClientKind>) -> Vec<PathBuf> {
        let is_meant = |written: &Written| client.is_none() || written.client == client;
        let is_last = self.files.values().all(|written| written.client.is_none() || is_meant(written));
        let files =
            self.files.iter().filter(|(_, written)| if written.client.is_some() { is_meant(written) } else { is_last });
        files.map(|(path, _)| path.clone()).collect()
    }

    /// Says what it does. A change that somebody else has made since is never lost.
    pub fn undo(&mut self, path: &Path, is_dry_run: bool) -> Result<String, String> {
        let (written, backup) = (&self.files[path], backup_of(path));
        let mut document = Document::open(path.to_owned())?;
        let is_untouched = written.digest.is_some() && written.digest == digest(&document.text);
        let kept =
            if backup.exists() { format!("; the earlier text is in {}", backup.display()) } else { String::new() };
        let summary = match (written.mode, written.client) {
            _ if document.original.is_none() => format!("it is gone already{kept}"),
            (None, _) if is_untouched => {
                if !is_dry_run {
                    remove(path)?;
                }
                "remove it".into()
            }
            (Some(mode), _) if is_untouched && backup.exists() => {
                if !is_dry_run {
                    let text = file::read(&backup).map_err(|problem| format!("{}: {problem}", backup.display()))?;
                    write(path, &text, mode)?;
                    remove(&backup)?;
                }
                "restore it from its backup".into()
            }
            (_, Some(client)) if written.added_entry => {
                document.remove(&[client.block(), entry::NAME])?;
                if !is_dry_run {
                    write(path, &document.text, mode_of(path).unwrap_or(PRIVATE))?;
                }
                format!("take out only codecell's entry, since the file has changed{kept}")
            }
            _ => format!("leave it, since it has changed{kept}"),
        };
        if !is_dry_run {
            self.files.remove(path);
            if self.files.is_empty() { remove(&self.path)? } else { self.save()? }
        }
        Ok(summary)
    }
}
