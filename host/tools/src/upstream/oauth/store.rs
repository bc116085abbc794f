//! The file that holds one server's client registration and tokens.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;
use uuid::Uuid;

use crate::{private_folder, state_file};

/// Tells one sign-in from the next. A refresh keeps it.
pub(in crate::upstream) type SignInId = Uuid;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub registration: Registration,
    pub credentials: Option<StoredCredentials>,
    #[serde(default)]
    pub id: SignInId,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    /// Identifies the authorization server that knows this client.
    pub token_endpoint: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Many servers accept only the very callback address that was registered.
    pub port: u16,
    /// Absent for the usual one.
    pub redirect_uri: Option<String>,
    /// Those that a dynamic client was registered for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Whether codecell registered the client itself, and so can do it again.
    pub is_dynamic: bool,
}

impl Registration {
    pub fn callback(&self) -> String {
        self.redirect_uri.clone().unwrap_or_else(|| super::callback::usual_address(self.port))
    }

    pub fn client(&self) -> OAuthClientConfig {
        let mut client = OAuthClientConfig::new(&self.client_id, self.callback());
        client.client_secret = self.client_secret.clone();
        client
    }
}

#[derive(Clone)]
pub(in crate::upstream) struct RecordFile {
    folder: PathBuf,
    path: PathBuf,
}

impl RecordFile {
    /// An entry whose URL changes gets another file, so a token goes only to the server that it was issued for.
    pub fn new(state_dir: &Path, server_name: &str, url: &Url) -> Self {
        let folder = state_dir.join("sign-ins");
        let path = folder.join(format!("{:x}.json", Sha256::digest(format!("{url} {server_name}"))));
        Self { folder, path }
    }

    pub(super) fn challenge_path(&self) -> PathBuf {
        self.path.with_extension("challenge")
    }

    /// Absent if the user is not signed in.
    pub fn sign_in_id(&self) -> Option<SignInId> {
        self.read().ok().flatten().filter(|record| record.credentials.is_some()).map(|record| record.id)
    }

    pub(super) fn read(&self) -> Result<Option<Record>, String> {
        match fs::read(&self.path) {
            // The parser's own message may quote a token.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| self.problem("is damaged")),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(self.problem(&format!("cannot be read: {error}"))),
        }
    }

    /// The caller holds the lock.
    pub(super) fn write(&self, record: &Record) -> Result<(), String> {
        state_file::write(&self.path, record).map_err(|error| self.problem(&format!("cannot be written: {error}")))
    }

    /// Keeps other processes out until it is dropped: a refresh token may be good for one use only.
    pub async fn lock(&self) -> Result<File, String> {
        let (folder, path) = (self.folder.clone(), self.path.with_extension("lock"));
        let lock = tokio::task::spawn_blocking(move || -> io::Result<File> {
            private_folder::create(&folder)?;
            let file = File::options().append(true).create(true).mode(0o600).open(path)?;
            file.lock()?;
            Ok(file)
        });
        let locked = lock.await.unwrap_or_else(|error| Err(error.into()));
        locked.map_err(|error| self.problem(&format!("cannot be written: {error}")))
    }

    fn problem(&self, what: &str) -> String {
        format!("the sign-in file {} {what}", self.path.display())
    }
}

/// The tokens of one connection. rmcp asks for them at every request, so they are kept in memory.
pub(super) struct Tokens {
    file: RecordFile,
    current: Mutex<Option<StoredCredentials>>,
}

impl Tokens {
    pub fn new(file: RecordFile, credentials: StoredCredentials) -> Self {
        Self { file, current: Mutex::new(Some(credentials)) }
    }

    fn reload(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let record = self.file.read().map_err(AuthError::CredentialStoreError)?;
        let credentials = record.and_then(|record| record.credentials);
        self.current.lock().clone_from(&credentials);
        Ok(credentials)
    }

    /// Leaves the registration as it is. rmcp holds the refresh guard meanwhile.
    fn replace(&self, credentials: Option<StoredCredentials>) -> Result<(), AuthError> {
        self.current.lock().clone_from(&credentials);
        let saved = self.file.read().and_then(|record| match record {
            Some(record) => self.file.write(&Record { credentials, ..record }),
            None => Ok(()),
        });
        saved.map_err(AuthError::CredentialStoreError)
    }
}

type StoreFuture<'f, T> = BoxFuture<'f, Result<T, AuthError>>;

// The signatures are those that `async_trait` gives the trait.
impl CredentialStore for Tokens {
    fn load<'s: 'f, 'f>(&'s self) -> StoreFuture<'f, Option<StoredCredentials>> {
        let current = self.current.lock().clone();
        Box::pin(async move { if current.is_some() { Ok(current) } else { self.reload() } })
    }

    fn save<'s: 'f, 'f>(&'s self, credentials: StoredCredentials) -> StoreFuture<'f, ()> {
        // rmcp saves without tokens for the same reason as it clears.
        Box::pin(
            async move { if credentials.token_response.is_some() { self.replace(Some(credentials)) } else { Ok(()) } },
        )
    }

    /// rmcp calls it when discovery names another issuer, and does not use the tokens then. A server that is half up
    /// can look like that, so the file stays.
    fn clear<'s: 'f, 'f>(&'s self) -> StoreFuture<'f, ()> {
        Box::pin(async { Ok(()) })
    }

    fn on_refresh_token_rejected<'s: 'f, 'c: 'f, 'f>(&'s self, _: &'c StoredCredentials) -> StoreFuture<'f, ()> {
        Box::pin(async move { self.replace(None) })
    }

    fn acquire_refresh_guard<'s: 'f, 'f>(&'s self) -> StoreFuture<'f, Option<CredentialRefreshGuard>> {
        Box::pin(async move {
            let lock = self.file.lock().await.map_err(AuthError::CredentialStoreError)?;
            // Another process may have refreshed, or signed in again.
            self.reload()?;
            Ok(Some(CredentialRefreshGuard::new(lock)))
        })
    }
}
