//! The sign-in that a connection uses. It follows the user, who may sign in while codecell runs.

use std::path::Path;

use reqwest::Response;
use tokio::sync::Mutex;
use url::Url;

use super::{
    challenge::Challenge,
    store::{RecordFile, SignInId},
    token_source::TokenSource,
};

pub(in crate::upstream) struct Credentials {
    server_name: String,
    url: Url,
    file: RecordFile,
    current: Mutex<(Option<SignInId>, Option<TokenSource>)>,
}

impl Credentials {
    pub async fn restore(server_name: &str, url: Url, state_dir: &Path) -> Result<Self, String> {
        let file = RecordFile::new(state_dir, server_name, &url);
        let current = (file.sign_in_id(), TokenSource::restore(server_name, &url, file.clone()).await?);
        Ok(Self { server_name: server_name.into(), url, file, current: Mutex::new(current) })
    }

    /// Absent if the user is not signed in.
    pub async fn token(&self) -> Result<Option<String>, String> {
        let Some(source) = self.current.lock().await.1.clone() else { return Ok(None) };
        source.current().await.map_err(|error| error.to_string())
    }

    /// In place of one that the server has refused: that of a later sign-in, or else a refreshed one.
    pub async fn other_token(&self, refused: Option<String>, may_refresh: bool) -> Result<Option<String>, String> {
        let source = {
            let (mut current, id) = (self.current.lock().await, self.file.sign_in_id());
            if id.is_some() && id != current.0 {
                *current = (id, TokenSource::restore(&self.server_name, &self.url, self.file.clone()).await?);
            }
            current.1.clone()
        };
        let token = match (source, &refused) {
            (None, _) => Ok(None),
            (Some(source), Some(refused)) if may_refresh => source.replace(refused.clone()).await,
            (Some(source), _) => source.current().await,
        };
        Ok(token.map_err(|error| error.to_string())?.filter(|token| Some(token) != refused.as_ref()))
    }

    pub fn note_challenge(&self, response: &Response) {
        Challenge::note(&self.file.challenge_path(), response);
    }
}
