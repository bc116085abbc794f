//! The keys with which an installed browser encrypts its cookies.

use std::time::Duration;

use tokio::process::Command;

use super::installed::Installed;
use crate::cookie_store::{FIXED_PASSWORD, IS_MACOS, Keys, derive_key};
use crate::error::{Error, Result};
use crate::settings::Settings;

const PROMPT_TIMEOUT: Duration = Duration::from_secs(120);

/// Where the browser's "Safe Storage" password comes from.
pub(super) enum Password {
    Given(String),
    Keychain,
}

impl Password {
    pub fn locate(settings: &Settings) -> Result<Self> {
        match &settings.import_password_env {
            Some(name) => std::env::var(name).map(Self::Given).map_err(|_| {
                Error::new(
                    "The variable that `browser.importPasswordEnv` names is not set. Set it, and restart codecell.",
                )
            }),
            None if IS_MACOS => Ok(Self::Keychain),
            None => Err(Error::new(
                "`importprofile` works on macOS only, where the Keychain has the cookies' key. Sign in within a \
                 managed profile, or supply the key's password through `browser.importPasswordEnv`.",
            )),
        }
    }

    pub async fn keys(self, browser: &Installed) -> Result<Keys> {
        let own = derive_key(&match self {
            Self::Given(password) => password.into_bytes(),
            Self::Keychain => ask_keychain(browser.account).await?,
        });
        Ok(Keys { v10: if IS_MACOS { own } else { derive_key(FIXED_PASSWORD) }, v11: Some(own) })
    }
}

async fn ask_keychain(account: &str) -> Result<Vec<u8>> {
    let service = format!("{account} Safe Storage");
    let mut command = Command::new("/usr/bin/security");
    command.args(["find-generic-password", "-w", "-a", account, "-s", &service]).kill_on_drop(true);
    match tokio::time::timeout(PROMPT_TIMEOUT, command.stdin(std::process::Stdio::null()).output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(output.stdout.trim_ascii_end().to_vec()),
        _ => Err(Error::new(format!("The Keychain did not give {service:?}. Try again, and allow it at the prompt."))),
    }
}
