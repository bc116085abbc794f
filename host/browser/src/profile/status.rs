//! What a profile reports about itself.

use std::path::Path;

use serde_json::{Value, json};

use super::{Profile, Source};
use crate::attach::Attachment;
use crate::executable;

impl Profile {
    /// Whether its browser runs on a temporary data directory, because another process has the real one.
    pub fn is_temporary(&self) -> bool {
        self.running().is_some_and(|running| running.process().is_some_and(|process| process.data_dir_is_temporary))
    }

    /// Whether this process has launched its browser or is connected to it.
    pub fn has_browser(&self) -> bool {
        self.running().is_some_and(|running| running.tabs.is_ready() || running.process().is_some())
    }

    /// The result of the `status` action.
    pub async fn status(&self) -> Value {
        let is_running = self.is_enabled && self.count_tabs().await.is_some();
        let running = self.running();
        let process = running.as_ref().and_then(|running| running.process());
        let (plan, program, data_dir) = match (self.source(), process) {
            (Source::Launch(plan), Some(process)) => {
                (Some(plan), Some(&process.executable), Some(process.data_dir.clone()))
            }
            (Source::Launch(plan), None) => (Some(plan), plan.executable.as_ref(), Some(plan.data_dir.clone())),
            (Source::Attach(attachment), _) => (None, None, attachment.data_dir()),
        };
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let mut status = json!({
            "enabled": self.is_enabled,
            "profile": self.name,
            "driver": self.driver(),
            "transport": "cdp",
            "running": is_running,
            "cdpReady": running.as_ref().is_some_and(|running| running.tabs.is_ready()),
            "pid": process.and_then(|process| process.pid),
            "cdpPort": self.attachment().map(Attachment::port),
            "cdpUrl": self.attachment().map(Attachment::shown_url),
            "headless": plan.map(|plan| plan.headless),
            "noSandbox": plan.map(|plan| plan.no_sandbox),
            "attachOnly": self.attaches(),
            "executablePath": program.map(|program| path(program)),
            "detectedExecutablePath": executable::detect().as_deref().map(path),
            "userDataDir": data_dir.as_deref().map(path),
        });
        if process.is_some_and(|process| process.data_dir_is_temporary) {
            status["temporaryProfile"] = true.into();
            status["note"] = "Another codecell process holds this profile, so this browser has a temporary one: \
                              it has no saved sign-ins, and is deleted when it stops."
                .into();
        }
        status
    }

    /// The profile as the `profiles` action lists it.
    pub(super) async fn describe(&self, default_profile: &str) -> Value {
        let tab_count = self.count_tabs().await;
        json!({
            "name": self.name,
            "driver": self.driver(),
            "transport": "cdp",
            "cdpPort": self.attachment().map(Attachment::port),
            "cdpUrl": self.attachment().map(Attachment::shown_url),
            "running": tab_count.is_some(),
            "tabCount": tab_count.unwrap_or(0),
            "isDefault": self.name == default_profile,
            "isRemote": self.attachment().is_some_and(Attachment::is_remote),
        })
    }

    fn driver(&self) -> &str {
        self.settings.driver.as_deref().unwrap_or(if self.attaches() { "cdp" } else { "managed" })
    }

    fn attachment(&self) -> Option<&Attachment> {
        match self.source() {
            Source::Attach(attachment) => Some(attachment),
            Source::Launch(_) => None,
        }
    }
}
