//! A browser that is installed as a snap, as Ubuntu's Chromium is. It has a /tmp of its own, and no way into the
//! hidden folders of a home.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::executable;
use crate::folders::expand_home;

const MAX_LINKS: usize = 8;
const MAX_SCRIPT_BYTES: u64 = 16 << 10;

pub(crate) struct Snap {
    pub name: String,
    home: PathBuf,
}

impl Snap {
    /// The snap that this executable starts, or that the installed browser does.
    pub fn of(configured: Option<&Path>) -> Option<Self> {
        let program = executable::choose(configured.map(expand_home).as_deref()).ok()?;
        let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let mut paths = std::iter::successors(Some(program.clone()), follow).take(MAX_LINKS);
        let name = paths.find_map(|path| name_in(path.to_str()?)).or_else(|| name_in_script(&program))?;
        Some(Self { name, home: std::env::home_dir()? })
    }

    /// A folder that the snap may write, and that outlives its updates.
    pub fn folder(&self) -> PathBuf {
        self.home.join("snap").join(&self.name).join("common/codecell")
    }

    pub fn can_write(&self, path: &Path) -> bool {
        let is_visible = |inner: &Path| !inner.as_os_str().as_encoded_bytes().starts_with(b".");
        path.strip_prefix(&self.home).is_ok_and(is_visible)
            || ["/mnt", "/media"].iter().any(|top| path.starts_with(top))
    }

    /// `path` if the snap may write it, and else a place that stands for it.
    pub fn writable(&self, path: PathBuf) -> PathBuf {
        if self.can_write(&path) {
            return path;
        }
        let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
        self.folder().join(format!("{}-{digest:.12x}", path.file_name().unwrap_or_default().display()))
    }
}

/// Where to make temporary folders that the browser must reach too.
pub(crate) fn temporary_folder(snap: Option<&Snap>) -> PathBuf {
    snap.map_or_else(std::env::temp_dir, |snap| snap.folder().join("tmp"))
}

/// The `chromium` of `/snap/bin/chromium`, or of `/snap/bin/chromium.launcher`.
fn name_in(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("/snap/bin/")?;
    let name: String = rest.chars().take_while(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).collect();
    (!name.is_empty()).then_some(name)
}

/// Ubuntu's `chromium-browser` is a script that starts the snap.
fn name_in_script(program: &Path) -> Option<String> {
    let mut script = String::new();
    File::open(program).ok()?.take(MAX_SCRIPT_BYTES).read_to_string(&mut script).ok()?;
    script.lines().filter(|line| line.trim_start().starts_with("exec ")).find_map(name_in)
}
