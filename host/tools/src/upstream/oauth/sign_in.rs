//! The authorization code flow, from discovery to saved tokens.

use std::{net::Ipv4Addr, path::Path};

use rmcp::transport::auth::{AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore};
use tokio::net::TcpListener;
use url::{Host, Url};

use super::{
    callback, describe, manager,
    store::{Record, RecordFile, Registration},
};

pub struct SignInOptions {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub port: Option<u16>,
    /// With none, those that the server asks for.
    pub scopes: Vec<String>,
    pub registers_again: bool,
}

/// A sign-in that waits for the user. An earlier one stays in force until this one has succeeded.
pub struct SignIn {
    /// The page for the user to open.
    pub address: Url,
    url: Url,
    manager: AuthorizationManager,
    tokens: InMemoryCredentialStore,
    listener: TcpListener,
    registration: Registration,
    file: RecordFile,
}

impl SignIn {
    pub async fn begin(server_name: &str, url: &Url, state_dir: &Path, options: SignInOptions) -> Result<Self, String> {
        let explain = |error: AuthError| describe(&error, url);
        let mut manager = manager(url).await.map_err(explain)?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        let found = manager.resolve_metadata().await.map_err(explain)?;
        let token_endpoint = found.metadata.token_endpoint.clone();
        check_endpoint(&found.metadata.authorization_endpoint, url)?;
        check_endpoint(&token_endpoint, url)?;
        manager.set_metadata(found.metadata);
        let scopes = if options.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { options.scopes };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();

        let file = RecordFile::new(state_dir, server_name, url);
        // A damaged file is replaced.
        let saved = file.read().ok().flatten().map(|record| record.registration);
        let saved = saved.filter(|saved| saved.token_endpoint == token_endpoint && !options.registers_again);
        let is_dynamic = options.client_id.is_none() && saved.as_ref().is_none_or(|saved| saved.is_dynamic);
        let wanted_port = options.port.or(saved.as_ref().map(|saved| saved.port)).unwrap_or(0);
        let listener = match listen(wanted_port).await {
            Err(_) if is_dynamic && options.port.is_none() => listen(0).await,
            listener => listener,
        }?;
        let port = listener.local_addr().map_err(|error| error.to_string())?.port();

        let (client_id, client_secret) = match (options.client_id, saved) {
            (Some(client_id), _) => (client_id, options.client_secret),
            (None, Some(saved)) if !is_dynamic || saved.port == port => (saved.client_id, saved.client_secret),
            (None, _) => {
                let advice = if found.source.is_discovered() {
                    "Register a client with the provider yourself, and give --client-id and --port"
                } else {
                    "The server publishes no OAuth metadata: check its \"url\", or give it a key in \"headers\""
                };
                let client = manager.register_client("codecell", &callback::address(port), &scopes).await;
                let client = client.map_err(|error| format!("{}. {advice}", explain(error)))?;
                (client.client_id, client.client_secret)
            }
        };
        let registration = Registration { token_endpoint, client_id, client_secret, port, is_dynamic };
        manager.configure_client(registration.client()).map_err(explain)?;
        let address = manager.get_authorization_url(&scopes).await.map_err(explain)?;
        let address = Url::parse(&address).map_err(|error| error.to_string())?;

        // Saved now, so that an attempt that is given up does not cost another registration.
        let _lock = file.lock().await?;
        if file.read().ok().flatten().is_none_or(|record| record.credentials.is_none()) {
            file.write(&Record { registration: registration.clone(), credentials: None })?;
        }
        Ok(Self { address, url: url.clone(), manager, tokens, listener, registration, file })
    }

    /// Waits for the user's answer, and saves the tokens.
    pub async fn finish(self) -> Result<(), String> {
        let explain = |error: AuthError| describe(&error, &self.url);
        let state = self.address.query_pairs().filter(|(key, _)| key == "state").last();
        let state = state.ok_or("the request has no state")?.1.into_owned();
        let answer = callback::receive(self.listener, state.clone()).await.ok_or("the callback listener stopped")?;
        let Some(code) = answer.code else {
            let reason: Vec<_> = [answer.error, answer.error_description].into_iter().flatten().collect();
            // Quoted, so that no control character reaches the terminal.
            return Err(format!("the authorization server refused: {:?}", reason.join(": ")));
        };
        self.manager
            .exchange_code_for_token_with_issuer(&code, &state, answer.iss.as_deref())
            .await
            .map_err(explain)?;
        let credentials = self.tokens.load().await.map_err(explain)?;
        let _lock = self.file.lock().await?;
        self.file.write(&Record { registration: self.registration, credentials })
    }
}

async fn listen(port: u16) -> Result<TcpListener, String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.map_err(|error| format!("cannot listen on port {port}: {error}. Free it, or give another with --port"))
}

/// The server chooses these addresses. One goes to the system's opener, and the other is sent secrets.
fn check_endpoint(endpoint: &str, server: &Url) -> Result<(), String> {
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    match Url::parse(endpoint) {
        Ok(url) if url.scheme() == "https" => Ok(()),
        Ok(url) if url.scheme() == "http" && is_loopback(&url) && is_loopback(server) => Ok(()),
        _ => Err(format!("the server names {endpoint:?} for signing in, which is not an https address")),
    }
}
