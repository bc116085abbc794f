//! Finds the browser to launch.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Chrome, Brave, Edge, Chromium and Canary, in that order.
#[cfg(not(target_os = "macos"))]
const CANDIDATES: &[&str] = &[
    "google-chrome",
    "google-chrome-stable",
    "/opt/google/chrome/chrome",
    "brave-browser",
    "brave",
    "microsoft-edge",
    "microsoft-edge-stable",
    "chromium",
    "chromium-browser",
    "/usr/bin/chromium",
    "/snap/bin/chromium",
    "google-chrome-canary",
];

#[cfg(target_os = "macos")]
const CANDIDATES: &[&str] = &[
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome Canary.app/Contents/MacOS/Google Chrome Canary",
];

pub(crate) fn detect() -> Option<PathBuf> {
    CANDIDATES.iter().find_map(|name| which::which(name).ok())
}

pub(crate) fn choose(configured: Option<&Path>) -> Result<PathBuf> {
    match configured {
        Some(path) => which::which(path).map_err(|_| {
            Error::new(format!(
                "There is no executable browser at {}. Correct `browser.executablePath`, or remove it to use an \
                 installed browser.",
                path.display()
            ))
        }),
        None => detect().ok_or_else(|| {
            Error::new(
                "No browser was found. Install Chrome, Brave, Edge or Chromium (on Debian: apt install chromium), \
                 or set `browser.executablePath`.",
            )
        }),
    }
}
