//! The keys with which Chromium encrypts cookie values.

use std::time::Duration;

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockDecryptMut, KeyIvInit};
use tokio::process::Command;

use super::installed::Installed;
use crate::error::{Error, Result};
use crate::settings::Settings;

const IS_MACOS: bool = cfg!(target_os = "macos");
const PROMPT_TIMEOUT: Duration = Duration::from_secs(120);
/// What Chromium uses on Linux when it has no keyring.
const FIXED_PASSWORD: &[u8] = b"peanuts";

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
        let own = derive(&match self {
            Self::Given(password) => password.into_bytes(),
            Self::Keychain => ask_keychain(browser.account).await?,
        });
        Ok(Keys { v10: if IS_MACOS { own } else { derive(FIXED_PASSWORD) }, v11: own })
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

fn derive(password: &[u8]) -> [u8; 16] {
    pbkdf2::pbkdf2_hmac_array::<sha1::Sha1, 16>(password, b"saltysalt", if IS_MACOS { 1003 } else { 1 })
}

/// A key for each prefix that an encrypted value can have.
pub(super) struct Keys {
    pub v10: [u8; 16],
    pub v11: [u8; 16],
}

impl Keys {
    pub fn decrypt(&self, encrypted: &[u8]) -> Option<Vec<u8>> {
        let (key, blocks) = match encrypted.split_at_checked(3)? {
            (b"v10", blocks) => (self.v10, blocks),
            (b"v11", blocks) => (self.v11, blocks),
            _ => return None,
        };
        cbc::Decryptor::<aes::Aes128>::new(&key.into(), &[b' '; 16].into()).decrypt_padded_vec_mut::<Pkcs7>(blocks).ok()
    }
}
