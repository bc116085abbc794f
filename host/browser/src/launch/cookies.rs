//! Keeps a launch away from cookies that it could not decrypt, because Chromium erases those.

use std::fs;
use std::path::Path;

use crate::cookie_store::{CookieStoreError, DatabaseCopy, FIXED_PASSWORD, IS_MACOS, Keys, PLACES, derive_key};
use crate::error::{Error, Result};

/// What `--use-mock-keychain` gives in place of the Keychain's password.
const MOCK_PASSWORD: &[u8] = b"mock_password";

/// Looks at each of Chromium's own profiles in `data_dir`, since it may open any of them.
/// With `has_keyring`, the launch uses the desktop's keyring, whose key cannot be tried here.
pub(super) fn check(data_dir: &Path, has_keyring: bool) -> Result<()> {
    let folders = fs::read_dir(data_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let databases = folders.chain([data_dir.to_owned()]).flat_map(|folder| PLACES.map(|place| folder.join(place)));
    for database in databases.filter(|database| database.is_file()) {
        let count = count_undecryptable(&database, has_keyring).map_err(|error| {
            Error::new(format!(
                "The browser was not started, because it might erase the cookies in {}, which could not be read: \
                 {error}. Quit the browser that uses them, or move that file away, or set another `userDataDir`.",
                database.display()
            ))
        })?;
        if count > 0 {
            let holder = if IS_MACOS { "the Keychain" } else { "a keyring" };
            return Err(Error::new(format!(
                "The browser was not started: {count} of the cookies in {} are encrypted with a key from {holder}. A \
                 browser that codecell launches cannot decrypt them, and would erase them. To use these sign-ins, \
                 start that browser yourself and give the profile `driver: \"existing-session\"`, or copy them with \
                 `importprofile`. Otherwise set `userDataDir` to another folder.",
                database.display()
            )));
        }
    }
    Ok(())
}

fn count_undecryptable(database: &Path, has_keyring: bool) -> Result<usize, CookieStoreError> {
    let copy = DatabaseCopy::of(database)?;
    // A browser that is killed as it starts leaves a database with no tables.
    if !copy.connection.table_exists(None, "cookies")? {
        return Ok(0);
    }
    // On Linux, Chromium also tries the empty password, which some of its versions used by mistake.
    let passwords: &[&[u8]] = if IS_MACOS { &[MOCK_PASSWORD] } else { &[FIXED_PASSWORD, b""] };
    let keys: Vec<_> = passwords.iter().map(|password| Keys { v10: derive_key(password), v11: None }).collect();
    let version = copy.version()?;
    let mut statement =
        copy.connection.prepare("SELECT host_key, encrypted_value FROM cookies WHERE length(encrypted_value) > 0")?;
    let (mut rows, mut count) = (statement.query([])?, 0);
    while let Some(row) = rows.next()? {
        let (host, encrypted) = (String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?), row.get_ref(1)?.as_bytes()?);
        let is_readable = (has_keyring && !encrypted.starts_with(b"v10"))
            || keys.iter().any(|keys| keys.decrypt(encrypted, &host, version).is_some());
        count += usize::from(!is_readable);
    }
    Ok(count)
}
