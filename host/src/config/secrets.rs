//! `secrets` and `browser.httpCredentials`, whose values come from the environment.

use std::collections::BTreeMap;

use codecell_browser::{Secrets, Settings};
use serde_json::{Map, Value};

use super::{reader::Reader, variables::expand};

impl Reader {
    /// A variable that is not set spoils only the entry that needs it.
    pub(super) fn browser(&mut self, mut browser: Settings, written: Map<String, Value>) -> Result<Settings, String> {
        let mut secrets = BTreeMap::new();
        for (name, entry) in written {
            // OpenClaw has sections of its own under the same key.
            if entry.is_object() && entry.get("value").is_none() && entry.get("origins").is_none() {
                continue;
            }
            // The message of a value that is in the wrong place or of the wrong type would quote it.
            if !entry["value"].is_string() {
                return Err(format!(
                    "secrets.{name} needs a string as its value. Write it as {{ value: \"${{NAME}}\", origins: [\"https://…\"] }}."
                ));
            }
            let settings = self.section(&["secrets", &name], entry)?;
            secrets.insert(name, settings);
        }
        browser.http_credentials.retain_mut(|entry| {
            let expanded = expand(&entry.username).and_then(|username| Ok((username, expand(&entry.password.0)?)));
            let warn =
                |problem: &String| self.warn(format!("an entry of browser.httpCredentials is ignored: {problem}"));
            expanded.inspect_err(warn).map(|both| (entry.username, entry.password.0) = both).is_ok()
        });
        browser.secrets = Secrets::new(secrets, &browser.http_credentials, expand);
        Ok(browser)
    }
}
