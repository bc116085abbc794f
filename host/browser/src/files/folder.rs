//! `uploadDir` or `downloadDir`: the paths that stay inside it, and the names that a page may give a file there.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::Owner;
use crate::error::{Error, Result};
use crate::folders::{create_private, expand_home};
use crate::snap::{Snap, temporary_folder};

/// Leaves room for a counter within the 255 bytes that file systems allow.
const MAX_STEM_BYTES: usize = 180;
const MAX_EXTENSION_BYTES: usize = 32;

pub(crate) struct Folder {
    setting: &'static str,
    root: PathBuf,
    /// Present if the folder may hold other tokens' files.
    pub owner: Option<Owner>,
}

impl Folder {
    /// Nothing is created yet. Without a configured place, the folder is a private one with an unguessable name.
    pub fn new(setting: &'static str, configured: Option<&Path>, snap: Option<&Snap>) -> Self {
        let private = || temporary_folder(snap).join(format!("codecell-{setting}-{}", uuid::Uuid::new_v4().simple()));
        let root = configured.map_or_else(private, expand_home);
        Self { setting, root: std::path::absolute(&root).unwrap_or(root), owner: None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn refusal(&self, path: &Path, problem: impl std::fmt::Display) -> Error {
        let (setting, root) = (self.setting, self.root.display());
        Error::new(format!("The path {path:?} {problem}. Name a plain file inside {root} (`browser.{setting}`)."))
    }

    /// The place that a path names, if it is inside the folder and no part of it below the folder is a link.
    fn confine(&self, path: &Path) -> Result<PathBuf> {
        let real_root = create_private(&self.root).and_then(|()| self.root.canonicalize()).map_err(|error| {
            let (setting, root) = (self.setting, self.root.display());
            Error::new(format!("{root} cannot be used: {error}. Set `browser.{setting}` to a folder of yours."))
        })?;
        let mut place = self.root.clone();
        for part in path.strip_prefix(&self.root).or_else(|_| path.strip_prefix(real_root)).unwrap_or(path).components()
        {
            match part {
                Component::Normal(name) => place.push(name),
                Component::CurDir => {}
                Component::ParentDir if place != self.root => drop(place.pop()),
                _ => return Err(self.refusal(path, "leads outside the folder")),
            }
            if place != self.root && place.is_symlink() {
                return Err(self.refusal(path, "is or goes through a link"));
            }
        }
        Ok(place)
    }

    /// A file that may be handed to a page.
    pub fn source(&self, path: &Path) -> Result<String> {
        let place = self.confine(path)?;
        if self.owner.as_ref().is_some_and(|owner| owner.is_foreign(place.strip_prefix(&self.root).unwrap_or(&place))) {
            return Err(self.refusal(path, "is among the downloads of another token, or of an earlier codecell"));
        }
        let unreadable = |error| self.refusal(path, format_args!("cannot be read: {error}"));
        match place.metadata().map_err(unreadable)? {
            found if !found.is_file() => Err(self.refusal(path, "is not a file")),
            found if found.nlink() > 1 => Err(self.refusal(path, "is a hard link")),
            _ => File::open(&place).map(|_| place.to_string_lossy().into()).map_err(unreadable),
        }
    }

    /// A place where a download may be saved.
    pub fn destination(&self, path: &Path) -> Result<PathBuf> {
        let place = self.confine(path)?;
        match place.metadata() {
            Ok(found) if !found.is_file() => Err(self.refusal(path, "is not a file")),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(self.refusal(path, format_args!("cannot be written: {error}")))
            }
            _ => Ok(place),
        }
    }

    /// Moves a finished download to the caller's path, or else to a free name like the one that the page suggested.
    pub fn keep(&self, arrived: &Path, path: Option<&Path>, suggested: &str) -> Result<PathBuf> {
        let place = match path {
            // The folder may have changed while the file was on its way.
            Some(path) => Ok(self.destination(path)?),
            None => self.reserve(suggested),
        };
        let moved = place.and_then(|place| {
            place.parent().map_or(Ok(()), create_private)?;
            fs::rename(arrived, &place).map(|()| place)
        });
        moved.map_err(|error| {
            let root = self.root.display();
            Error::new(format!("The download could not be saved in {root}: {error}. Check the folder, and try again."))
        })
    }

    fn reserve(&self, suggested: &str) -> io::Result<PathBuf> {
        let (stem, extension) = safe_name(suggested);
        let mut place = self.root.join(format!("{stem}{extension}"));
        let mut copies = 0;
        loop {
            match File::create_new(&place) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => copies += 1,
                created => return created.map(|_| place),
            }
            place.set_file_name(format!("{stem} ({copies}){extension}"));
        }
    }
}

/// The stem and extension of a name that is one visible file, reads as what it is, and is no command-line option.
fn safe_name(suggested: &str) -> (String, String) {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '/' | '\\' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let name = suggested.replace(is_unsafe, "_");
    let name = name.trim_start_matches(['.', '-', ' ']).trim_end_matches(['.', ' ']);
    let dot = name.rfind('.').filter(|dot| name.len() - dot <= MAX_EXTENSION_BYTES);
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let fitting = stem.char_indices().take_while(|(at, _)| *at < MAX_STEM_BYTES).map(|(_, c)| c);
    (if stem.is_empty() { "download".into() } else { fitting.collect() }, extension.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_suggested_name_becomes_one_plain_file() {
        for (suggested, expected) in [
            ("보고서 1.csv", "보고서 1.csv"),
            ("../../a\\b.txt", "_.._a_b.txt"),
            (".bashrc", "bashrc"),
            ("--force", "force"),
            ("..", "download"),
            ("a\n\u{202e}txt.sh", "a__txt.sh"),
            (&format!("{}.pdf", "한".repeat(200)), &format!("{}.pdf", "한".repeat(60))),
        ] {
            let (stem, extension) = super::safe_name(suggested);
            assert_eq!(stem + &extension, expected);
        }
    }
}
