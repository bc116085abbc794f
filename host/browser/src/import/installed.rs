//! The browsers that the user has installed, and their profiles.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cookie_store::PLACES;
use crate::error::{Error, Result};
use crate::settings::Settings;

pub(super) struct Installed {
    pub id: &'static str,
    /// The account of its Keychain item.
    pub account: &'static str,
    on_macos: &'static str,
    on_linux: &'static str,
}

const BRAVE: &str = "BraveSoftware/Brave-Browser";
static BROWSERS: [Installed; 4] = [
    Installed { id: "chrome", account: "Chrome", on_macos: "Google/Chrome", on_linux: "google-chrome" },
    Installed { id: "brave", account: "Brave", on_macos: BRAVE, on_linux: BRAVE },
    Installed { id: "edge", account: "Microsoft Edge", on_macos: "Microsoft Edge", on_linux: "microsoft-edge" },
    Installed { id: "chromium", account: "Chromium", on_macos: "Chromium", on_linux: "chromium" },
];

pub(super) struct SystemProfile {
    /// The name of its folder.
    pub id: String,
    name: String,
    pub cookies: Option<PathBuf>,
}

pub(super) fn browser(id: &str) -> Result<&'static Installed> {
    let found = BROWSERS.iter().find(|browser| browser.id.eq_ignore_ascii_case(id));
    found.ok_or_else(|| Error::new(format!("Unknown `browser` {id:?}. Use chrome, brave, edge or chromium.")))
}

/// The field `systemProfiles` of the `profiles` action.
pub(crate) fn system_profiles(settings: &Settings) -> Vec<Value> {
    let mut all = Vec::new();
    for browser in BROWSERS.iter().filter(|_| settings.allow_system_profile_import) {
        for SystemProfile { id, name, cookies } in browser.profiles() {
            all.push(json!({ "browser": browser.id, "id": id, "name": name, "hasCookies": cookies.is_some() }));
        }
    }
    all
}

impl Installed {
    pub fn profile(&self, id: &str) -> Result<SystemProfile> {
        self.profiles().into_iter().find(|profile| profile.id == id).ok_or_else(|| {
            Error::new(format!(
                "{} has no profile {id:?}. Use a `browser` and an `id` from the `systemProfiles` that `profiles` lists.",
                self.id
            ))
        })
    }

    fn data_dir(&self) -> Option<PathBuf> {
        if cfg!(target_os = "macos") {
            return Some(std::env::home_dir()?.join("Library/Application Support").join(self.on_macos));
        }
        let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(config.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join(self.on_linux))
    }

    fn profiles(&self) -> Vec<SystemProfile> {
        let Some(root) = self.data_dir() else { return Vec::new() };
        let state = fs::read(root.join("Local State")).unwrap_or_default();
        let state: Value = serde_json::from_slice(&state).unwrap_or_default();
        let read = |entry: fs::DirEntry| {
            let id = entry.file_name().into_string().ok()?;
            let name = state["profile"]["info_cache"][&id]["name"].as_str();
            if name.is_none() && id != "Default" && !id.starts_with("Profile ") {
                return None;
            }
            let places = PLACES.map(|place| entry.path().join(place));
            let cookies = places.into_iter().find(|path| path.is_file());
            Some(SystemProfile { name: name.unwrap_or(&id).to_owned(), id, cookies })
        };
        let mut profiles: Vec<_> = fs::read_dir(&root).into_iter().flatten().flatten().filter_map(read).collect();
        profiles.sort_by(|a, b| a.id.cmp(&b.id));
        profiles
    }
}
