//! Reads a copy of Chromium's cookie database.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use chromiumoxide::cdp::browser_protocol::network::CookieParam;
use rusqlite::Row;
use serde_json::json;

use crate::cookie_store::{CookieStoreError, DatabaseCopy, Keys};
use crate::error::{Error, Result};

/// Chromium itself keeps about 3 300, and some more that are partitioned.
const MAX_COOKIES: usize = 100_000;
const SECONDS_FROM_1601_TO_1970: f64 = 11_644_473_600.0;

#[derive(Default)]
pub(super) struct Jar {
    pub cookies: Vec<CookieParam>,
    pub total: usize,
    /// Expired, or outside `domains`.
    pub skipped: usize,
}

pub(super) fn read(database: &Path, keys: &Keys, domains: &[String]) -> Result<Jar> {
    let jar = read_copy(database, keys, domains).map_err(|error| {
        Error::new(format!("{} could not be read: {error}. Quit that browser and try again.", database.display()))
    })?;
    if jar.total == jar.skipped {
        return Err(Error::new(format!(
            "None of the profile's {} cookies is both unexpired and within `domains`, so nothing was imported. \
             Check `domains` and `systemProfile`.",
            jar.total
        )));
    }
    if jar.cookies.is_empty() {
        return Err(Error::new(
            "No cookie could be decrypted, so nothing was imported. Check that the password, from the Keychain or \
             `browser.importPasswordEnv`, is this browser's.",
        ));
    }
    Ok(jar)
}

fn read_copy(database: &Path, keys: &Keys, domains: &[String]) -> Result<Jar, CookieStoreError> {
    let copy = DatabaseCopy::of(database)?;
    let version = copy.version()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    let mut statement = copy.connection.prepare("SELECT * FROM cookies")?;
    let mut rows = statement.query([])?;
    let mut jar = Jar::default();
    while let Some(row) = rows.next()? {
        jar.total += 1;
        if jar.total > MAX_COOKIES {
            return Err(format!("it has over {MAX_COOKIES} cookies").into());
        }
        let host = text(row, "host_key").unwrap_or_default();
        let is_wanted = domains.is_empty() || domains.iter().any(|domain| is_within(host, domain));
        if !is_wanted || expiry(row).is_some_and(|expiry| expiry <= now) {
            jar.skipped += 1;
        } else {
            jar.cookies.extend(value(row, host, keys, version).and_then(|value| cookie(row, host, &value)));
        }
    }
    Ok(jar)
}

fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn text<'a>(row: &'a Row<'_>, column: &str) -> Option<&'a str> {
    str::from_utf8(row.get_ref(column).ok()?.as_bytes().ok()?).ok()
}

fn number(row: &Row<'_>, column: &str) -> Option<i64> {
    row.get(column).ok()
}

/// In Unix seconds. A session cookie has none.
fn expiry(row: &Row<'_>) -> Option<f64> {
    number(row, "expires_utc")
        .filter(|&micros| micros != 0)
        .map(|micros| micros as f64 / 1e6 - SECONDS_FROM_1601_TO_1970)
}

fn value(row: &Row<'_>, host: &str, keys: &Keys, version: i64) -> Option<String> {
    let encrypted = row.get_ref("encrypted_value").ok()?.as_bytes().unwrap_or_default();
    if encrypted.is_empty() {
        return text(row, "value").map(str::to_owned);
    }
    String::from_utf8(keys.decrypt(encrypted, host, version)?).ok()
}

fn cookie(row: &Row<'_>, host: &str, value: &str) -> Option<CookieParam> {
    let named = |column, names: [&'static str; 3]| names.get(usize::try_from(number(row, column)?).ok()?).copied();
    let secure = number(row, "is_secure")? != 0;
    let partition = text(row, "top_frame_site_key").filter(|site| !site.is_empty()).map(|site| {
        json!({ "topLevelSite": site, "hasCrossSiteAncestor": number(row, "has_cross_site_ancestor") != Some(0) })
    });
    let mut cookie = json!({
        "name": text(row, "name")?,
        "value": value,
        // Without a leading dot, the cookie stays with this one host.
        "domain": host,
        "path": text(row, "path")?,
        "secure": secure,
        "httpOnly": number(row, "is_httponly")? != 0,
        "sameSite": named("samesite", ["None", "Lax", "Strict"]),
        "priority": named("priority", ["Low", "Medium", "High"]),
        "expires": expiry(row),
        // The protocol works this out for a secure cookie, and refuses one that says otherwise.
        "sourceScheme": named("source_scheme", ["Unset", "NonSecure", "Secure"]).filter(|_| !secure),
        "sourcePort": number(row, "source_port"),
        "partitionKey": partition,
    });
    // The protocol's types take an absent field, but not a null one.
    cookie.as_object_mut()?.retain(|_, field| !field.is_null());
    serde_json::from_value(cookie).ok()
}

#[cfg(test)]
mod tests {
    use aes::cipher::block_padding::Pkcs7;
    use aes::cipher::{BlockEncryptMut, KeyIvInit};
    use rusqlite::Connection;

    use super::*;

    #[test]
    fn rows_still_in_the_log_are_read_as_their_version_requires() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("Cookies");
        let source = Connection::open(&path).unwrap();
        let schema = "PRAGMA journal_mode = WAL;
            CREATE TABLE meta (key, value); INSERT INTO meta VALUES ('version', '23');
            CREATE TABLE cookies (host_key, name, value, encrypted_value, path, expires_utc, is_secure, is_httponly);
            INSERT INTO cookies VALUES ('a.test', 'plain', 'p', x'', '/', 0, 0, 0),
                ('a.test', 'expired', 'e', x'', '/', 1, 0, 0), ('nota.test', 'other', 'o', x'', '/', 0, 0, 0);";
        source.execute_batch(schema).unwrap();
        let keys = Keys { v10: [1; 16], v11: Some([2; 16]) };
        let cipher = cbc::Encryptor::<aes::Aes128>::new(&[2; 16].into(), &[b' '; 16].into());
        let encrypted = [b"v11".to_vec(), cipher.encrypt_padded_vec_mut::<Pkcs7>(b"old")].concat();
        source
            .execute("INSERT INTO cookies VALUES ('.www.a.test', 'sealed', '', ?, '/', 0, 1, 1)", [encrypted])
            .unwrap();
        let values = || {
            let jar = read(&path, &keys, &["a.test".into()]).unwrap();
            assert_eq!((jar.total, jar.skipped), (4, 2));
            jar.cookies.into_iter().map(|cookie| cookie.value).collect::<Vec<_>>()
        };
        assert_eq!(values(), ["p", "old"]);
        source.execute("UPDATE meta SET value = '24'", []).unwrap();
        assert_eq!(values(), ["p"], "a value without its host's hash is refused");
    }
}
