//! Which token each client's folder belongs to, since `uploadDir` may contain those folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// How the name of a client's folder begins, in lower case: inside `downloadDir`, and when none is configured.
const PREFIXES: [&str; 2] = ["client-", "codecell-downloaddir-"];

/// Token names, by the name of the folder.
pub(crate) type Owners = Arc<Mutex<HashMap<String, String>>>;

/// One client's view of the owners.
pub(crate) struct Owner {
    all: Owners,
    name: String,
    token: OnceLock<String>,
    folders: Mutex<Vec<PathBuf>>,
}

impl Owner {
    /// `name` is that of the client's own folders.
    pub fn new(all: Owners, name: String) -> Self {
        Self { all, name, token: OnceLock::new(), folders: Mutex::default() }
    }

    pub fn claim(&self, folder: &Path, token: &str) {
        self.token.get_or_init(|| token.into());
        let mut folders = self.folders.lock();
        if !folders.iter().any(|known| known == folder) {
            folders.push(folder.into());
            self.all.lock().insert(name_of(folder), token.into());
        }
    }

    /// Whether the path goes through a client's folder that is not known to be this token's.
    pub fn is_foreign(&self, path: &Path) -> bool {
        let is_id = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_own = |name: &String| {
            *name == self.name || self.all.lock().get(name).is_some_and(|owner| Some(owner) == self.token.get())
        };
        (path.ancestors().map(name_of))
            .any(|name| PREFIXES.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_id)) && !is_own(&name))
    }
}

impl Drop for Owner {
    /// Most clients download nothing, and need not be remembered.
    fn drop(&mut self) {
        for folder in self.folders.get_mut().iter().filter(|folder| !folder.exists()) {
            self.all.lock().remove(&name_of(folder));
        }
    }
}

/// Some file systems ignore case.
fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
