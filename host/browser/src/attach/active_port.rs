//! Finds a running browser through the `DevToolsActivePort` file that it writes into its data directory.

use std::path::{Path, PathBuf};

use super::endpoint::Endpoint;

#[cfg(not(target_os = "macos"))]
const FOLDERS: (&str, &[&str]) = (
    ".config",
    &[
        "google-chrome",
        "BraveSoftware/Brave-Browser",
        "microsoft-edge",
        "chromium",
        "../snap/chromium/common/chromium",
        "google-chrome-canary",
    ],
);

#[cfg(target_os = "macos")]
const FOLDERS: (&str, &[&str]) = (
    "Library/Application Support",
    &["Google/Chrome", "BraveSoftware/Brave-Browser", "Microsoft Edge", "Chromium", "Google/Chrome Canary"],
);

/// The data directories of Chrome, Brave, Edge, Chromium and Canary, in that order.
pub(super) fn usual_folders() -> Vec<PathBuf> {
    let (root, names) = FOLDERS;
    let roots =
        [std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from), std::env::home_dir().map(|home| home.join(root))];
    let roots = roots.iter().flatten().filter(|root| root.is_absolute());
    roots.flat_map(|root| names.iter().map(move |name| root.join(name))).collect()
}

/// The first folder whose browser listens. One that has exited leaves its file behind.
pub(super) async fn find(folders: &[PathBuf]) -> Result<(Endpoint, PathBuf), String> {
    let mut stale = None;
    for folder in folders {
        let Some(endpoint) = read(folder) else { continue };
        match endpoint.knock().await {
            Ok(()) => return Ok((endpoint, folder.clone())),
            Err(_) => stale = Some(format!("nothing listens on the port that {} names", file(folder).display())),
        }
    }
    Err(stale.unwrap_or_else(|| match folders {
        [folder] => format!("{} is missing or not valid", file(folder).display()),
        _ => "no installed browser has a DevToolsActivePort file in its data directory".into(),
    }))
}

fn file(folder: &Path) -> PathBuf {
    folder.join("DevToolsActivePort")
}

fn read(folder: &Path) -> Option<Endpoint> {
    let text = std::fs::read_to_string(file(folder)).ok()?;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let port: u16 = lines.next()?.parse().ok()?;
    Some(Endpoint::parse(&format!("ws://127.0.0.1:{port}"))?.with_path(lines.next()?))
}
