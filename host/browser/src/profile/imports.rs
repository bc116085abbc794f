//! The profiles that imports made. A marker in its folder makes one known, to later processes too.

use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{Profile, START_TIMEOUT};
use crate::error::{Error, Result};
use crate::settings::{ProfileSettings, Settings};
use crate::tabs::Tabs;

const MARKER: &str = "codecell.imported";
const MAX_IMPORTS: usize = 64;

pub(crate) struct Imports {
    settings: Settings,
    state_dir: PathBuf,
    /// Filled in order and never emptied, so that a profile can be lent out while another is added.
    slots: Vec<OnceLock<(String, Profile)>>,
    pub importing: tokio::sync::Mutex<()>,
}

impl Imports {
    pub fn new(settings: &Settings, state_dir: &Path) -> Self {
        let slots = (0..MAX_IMPORTS).map(|_| OnceLock::new()).collect();
        Self { settings: settings.clone(), state_dir: state_dir.into(), slots, importing: Default::default() }
    }

    pub fn get(&self, name: &str) -> Option<&Profile> {
        self.is_import(name).then(|| self.slot(name))?
    }

    /// Every import, be it made by this process or another.
    pub fn all(&self) -> impl Iterator<Item = &Profile> {
        for entry in fs::read_dir(self.state_dir.join("browser")).into_iter().flatten().flatten() {
            if let Some(name) = entry.file_name().to_string_lossy().strip_prefix("profile-") {
                self.get(name);
            }
        }
        self.slots.iter().map_while(OnceLock::get).map(|(_, profile)| profile)
    }

    fn slot(&self, name: &str) -> Option<&Profile> {
        let own = || ProfileSettings { attach_only: Some(false), ..Default::default() };
        let new = || (name.to_owned(), Profile::new(name, own(), &self.settings, &self.state_dir));
        self.slots.iter().map(|slot| slot.get_or_init(new)).find(|(held, _)| held == name).map(|(_, profile)| profile)
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.state_dir.join("browser").join(format!("profile-{name}"))
    }

    /// An import that the user has since put in the configuration is theirs.
    fn is_import(&self, name: &str) -> bool {
        is_valid(name) && !self.settings.profiles.contains_key(name) && self.folder(name).join(MARKER).exists()
    }

    pub fn check_target(&self, name: &str, is_a_profile: bool) -> Result<()> {
        if self.settings.attach_only {
            return Err(Error::new("An import launches a browser, which `browser.attachOnly` forbids. Turn that off."));
        }
        if !is_valid(name) {
            return Err(Error::new("`into` must be 1 to 64 lowercase letters, digits, hyphens or underscores."));
        }
        if !self.is_import(name) && (is_a_profile || self.folder(name).exists()) {
            return Err(Error::new(format!(
                "The profile {name:?} exists and is not an import, so it is left alone. Give another `into`."
            )));
        }
        Ok(())
    }

    /// Starts the profile `name` with nothing in it.
    pub async fn start_fresh(&self, name: &str) -> Result<Arc<Tabs>> {
        let profile = self.slot(name).ok_or_else(|| {
            Error::new(format!("There are {MAX_IMPORTS} imported profiles already. Give one of them as `into`."))
        })?;
        let folder = self.folder(name);
        let unwritable = |error: io::Error| {
            Error::new(format!("{} cannot be written: {error}. Check `stateDir`.", folder.display()))
        };
        if self.is_import(name) {
            // The earlier import goes only once it is clear that a browser starts, and that no other process uses it.
            start_as_owner(profile, name).await?;
            profile.stop().await;
            fs::remove_dir_all(&folder).map_err(unwritable)?;
        }
        crate::folders::create_private(&folder).map_err(unwritable)?;
        fs::write(folder.join(MARKER), "").map_err(unwritable)?;
        start_as_owner(profile, name).await
    }
}

async fn start_as_owner(profile: &Profile, name: &str) -> Result<Arc<Tabs>> {
    let tabs = profile.start(START_TIMEOUT).await?;
    if profile.is_temporary() {
        profile.stop().await;
        return Err(Error::new(format!(
            "Another codecell process is using the profile {name:?}. `stop` it there, or give another `into`."
        )));
    }
    Ok(tabs)
}

/// Lowercase, since two names must not share a folder where the file system ignores case.
fn is_valid(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}
