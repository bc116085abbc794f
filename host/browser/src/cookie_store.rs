//! Chromium's cookie database, and the encryption of its values.

use std::path::Path;
use std::{fs, io};

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockDecryptMut, KeyIvInit};
use rusqlite::Connection;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub(crate) const IS_MACOS: bool = cfg!(target_os = "macos");
/// What Chromium uses on Linux when it has no keyring.
pub(crate) const FIXED_PASSWORD: &[u8] = b"peanuts";
/// Where the database is within the folder of one of Chromium's own profiles, the newer place first.
pub(crate) const PLACES: [&str; 2] = ["Network/Cookies", "Cookies"];
/// From this version on, a value is encrypted with the SHA-256 of its host before it.
const HOST_HASH_VERSION: i64 = 24;

pub(crate) type CookieStoreError = Box<dyn std::error::Error>;

/// A private copy of a database. SQLite writes even to read, when it recovers a log, and a running browser holds a lock.
pub(crate) struct DatabaseCopy {
    pub connection: Connection,
    _folder: TempDir,
}

impl DatabaseCopy {
    pub fn of(database: &Path) -> Result<Self, CookieStoreError> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir()?;
        for name in ["Cookies", "Cookies-wal", "Cookies-journal"] {
            match fs::File::open(database.with_file_name(name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                source => _ = io::copy(&mut source?, &mut fs::File::create(folder.path().join(name))?)?,
            }
        }
        Ok(Self { connection: Connection::open(folder.path().join("Cookies"))?, _folder: folder })
    }

    pub fn version(&self) -> rusqlite::Result<i64> {
        self.connection.query_row("SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'version'", [], |row| row.get(0))
    }
}

pub(crate) fn derive_key(password: &[u8]) -> [u8; 16] {
    pbkdf2::pbkdf2_hmac_array::<sha1::Sha1, 16>(password, b"saltysalt", if IS_MACOS { 1003 } else { 1 })
}

/// A key for each prefix that an encrypted value can have.
pub(crate) struct Keys {
    pub v10: [u8; 16],
    /// Linux keeps this one in a keyring.
    pub v11: Option<[u8; 16]>,
}

impl Keys {
    /// The value of a cookie of `host`, in a database of this `version`.
    pub fn decrypt(&self, encrypted: &[u8], host: &str, version: i64) -> Option<Vec<u8>> {
        let (key, blocks) = match encrypted.split_at_checked(3)? {
            (b"v10", blocks) => (self.v10, blocks),
            (b"v11", blocks) => (self.v11?, blocks),
            _ => return None,
        };
        let cipher = cbc::Decryptor::<aes::Aes128>::new(&key.into(), &[b' '; 16].into());
        let plain = cipher.decrypt_padded_vec_mut::<Pkcs7>(blocks).ok()?;
        if version < HOST_HASH_VERSION {
            return Some(plain);
        }
        plain.strip_prefix(&Sha256::digest(host)[..]).map(<[u8]>::to_vec)
    }
}
