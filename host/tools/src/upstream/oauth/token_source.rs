//! The access tokens of a server that the user has signed in to.

use std::sync::Arc;

use rmcp::transport::auth::{AuthError, AuthorizationManager};
use tokio::sync::Mutex;
use url::Url;

use super::{
    challenge::Challenge,
    manager::{describe, manager},
    store::{RecordFile, Tokens},
};

/// Its methods give `None` when only a new sign-in can help.
#[derive(Clone)]
pub(super) struct TokenSource(Arc<Mutex<AuthorizationManager>>);

impl TokenSource {
    /// Gives `None` if the user is not signed in to this server.
    pub async fn restore(server_name: &str, url: &Url, file: RecordFile) -> Result<Option<Self>, String> {
        let record =
            file.read().map_err(|error| format!("{error}; run `codecell login {server_name}` to replace it"))?;
        let Some((registration, Some(credentials))) = record.map(|record| (record.registration, record.credentials))
        else {
            return Ok(None);
        };
        let restore = async {
            let mut manager = manager(url).await?;
            // The server may name its metadata only as it refuses a call.
            if let Some(header) = Challenge::read(&file.challenge_path()).header
                && let Ok(found) = manager.resolve_metadata_from_challenge(Some(&header)).await
            {
                manager.set_metadata(found.metadata);
            }
            manager.set_credential_store(Tokens::new(file, credentials));
            if !manager.initialize_from_store().await? {
                return Ok(None);
            }
            // rmcp restores the client's id, but not its secret.
            manager.configure_client(registration.client())?;
            Ok(Some(Self(Arc::new(Mutex::new(manager)))))
        };
        restore.await.map_err(|error| format!("its sign-in could not be restored: {}", describe(&error, url)))
    }

    /// Refreshes a token that has expired.
    pub async fn current(&self) -> Result<Option<String>, AuthError> {
        let manager = self.0.clone().lock_owned().await;
        run_to_end(async move { manager.get_access_token().await.map(Some) }).await
    }

    /// Another token than the one that the server has rejected.
    pub async fn replace(&self, rejected: String) -> Result<Option<String>, AuthError> {
        let manager = self.0.clone().lock_owned().await;
        run_to_end(async move {
            // Another request may have refreshed it meanwhile.
            let current = manager.get_access_token().await?;
            if current != rejected {
                return Ok(Some(current));
            }
            // rmcp does not export the trait that reads this field.
            let response = serde_json::json!(manager.refresh_token().await?);
            Ok(response["access_token"].as_str().filter(|fresh| *fresh != rejected).map(str::to_owned))
        })
        .await
    }
}

/// In a task of its own: a refresh that a cancelled call cut short would spend the refresh token, and save no new one.
async fn run_to_end(
    work: impl Future<Output = Result<Option<String>, AuthError>> + Send + 'static,
) -> Result<Option<String>, AuthError> {
    match tokio::spawn(work).await.unwrap_or_else(|error| Err(AuthError::InternalError(error.to_string()))) {
        Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
        token => token,
    }
}
