//! The authorization code flow, from discovery to saved tokens.

use std::path::Path;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
};
use url::Url;
use uuid::Uuid;

use super::{
    callback::{self, Listeners, is_loopback},
    challenge::{Challenge, add_scopes},
    manager::{address_policy, describe, manager},
    store::{Record, RecordFile, Registration},
};
use crate::upstream::settings::OAuthSettings;

pub struct SignInOptions {
    /// With no scopes, those that the server asks for.
    pub settings: OAuthSettings,
    /// Whether the scopes that calls were refused for are asked for too.
    pub widens_scopes: bool,
    pub registers_again: bool,
}

/// A sign-in that waits for the user. An earlier one stays in force until this one has succeeded.
pub struct SignIn {
    /// The page for the user to open.
    pub address: Url,
    pub scopes: Vec<String>,
    url: Url,
    manager: AuthorizationManager,
    tokens: InMemoryCredentialStore,
    listeners: Listeners,
    registration: Registration,
    file: RecordFile,
}

impl SignIn {
    pub async fn begin(server_name: &str, url: &Url, state_dir: &Path, options: SignInOptions) -> Result<Self, String> {
        let explain = |error: AuthError| describe(&error, url);
        let mut manager = manager(url).await.map_err(explain)?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        let file = RecordFile::new(state_dir, server_name, url);
        let challenge = Challenge::read(&file.challenge_path());
        let found = match manager.resolve_metadata_from_challenge(challenge.header.as_deref()).await {
            // The challenge may be an old one.
            Err(_) if challenge.header.is_some() => manager.resolve_metadata().await,
            found => found,
        };
        let found = found.map_err(explain)?;
        check_endpoints(&found.metadata, url)?;
        manager.set_metadata(found.metadata.clone());

        let SignInOptions { settings, widens_scopes, registers_again } = options;
        // A damaged file is replaced.
        let saved = file.read().ok().flatten();
        let saved = saved.filter(|saved| saved.registration.token_endpoint == found.metadata.token_endpoint);
        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        if widens_scopes && !challenge.scopes.is_empty() {
            let granted = saved.iter().flat_map(|saved| &saved.credentials).flat_map(|tokens| &tokens.granted_scopes);
            add_scopes(&mut scopes, granted.chain(&challenge.scopes));
        }

        let saved = saved.map(|saved| saved.registration).filter(|_| !registers_again);
        let (mut registration, listeners) = choose_client(settings, saved, &found.metadata, &scopes).await?;
        let names: Vec<_> = scopes.iter().map(String::as_str).collect();
        if registration.client_id.is_empty() {
            let advice = if found.source.is_discovered() {
                "Register a client with the provider yourself, and give --client-id and --port"
            } else {
                "The server publishes no OAuth metadata: check its \"url\", or give it a key in \"headers\""
            };
            let registered = register(&mut manager, &mut registration, &names).await;
            registered.map_err(|error| format!("{}. {advice}", explain(error)))?;
        }
        manager.configure_client(registration.client()).map_err(explain)?;
        let address = manager.get_authorization_url(&names).await.map_err(explain)?;
        let address = Url::parse(&address).map_err(|error| error.to_string())?;

        // Saved now, so that an attempt that is given up does not cost another registration.
        let _lock = file.lock().await?;
        if file.sign_in_id().is_none() {
            file.write(&Record { registration: registration.clone(), credentials: None, id: Uuid::nil() })?;
        }
        Ok(Self { address, scopes, url: url.clone(), manager, tokens, listeners, registration, file })
    }

    /// Waits for the user's answer, and saves the tokens.
    pub async fn finish(self) -> Result<(), String> {
        let explain = |error: AuthError| describe(&error, &self.url);
        let state = self.address.query_pairs().filter(|(key, _)| key == "state").last();
        let state = state.ok_or("the request has no state")?.1.into_owned();
        let answer = callback::receive(self.listeners, state.clone()).await.ok_or("the callback listener stopped")?;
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
        self.file.write(&Record { registration: self.registration, credentials, id: Uuid::new_v4() })
    }
}

/// The client's id is empty if it has yet to be registered.
async fn choose_client(
    settings: OAuthSettings,
    saved: Option<Registration>,
    metadata: &AuthorizationMetadata,
    scopes: &[String],
) -> Result<(Registration, Listeners), String> {
    let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
    let given_id = settings.client_id.or(settings.client_metadata_url.filter(|_| takes_documents));
    let is_dynamic = given_id.is_none() && saved.as_ref().is_none_or(|saved| saved.is_dynamic);

    let redirect = settings.redirect_uri.as_deref().map(Url::parse).transpose();
    let redirect = redirect.map_err(|error| format!("its redirectUri is not an address: {error}"))?;
    let local_redirect = redirect.filter(is_loopback);
    let given_port = settings.port.or(local_redirect.as_ref().and_then(Url::port));
    let listeners = match Listeners::bind(given_port.or(saved.as_ref().map(|saved| saved.port)).unwrap_or(0)).await {
        Err(_) if is_dynamic && given_port.is_none() => Listeners::bind(0).await,
        listeners => listeners,
    }?;
    let port = listeners.port;
    let redirect_uri = match local_redirect {
        Some(mut redirect) if redirect.port().is_none() => redirect.set_port(Some(port)).ok().map(|()| redirect.into()),
        // As it was written, since providers compare the text.
        _ => settings.redirect_uri,
    };
    let saved_redirect = saved.as_ref().filter(|saved| saved.port == port).and_then(|saved| saved.redirect_uri.clone());
    let wanted = Registration {
        token_endpoint: metadata.token_endpoint.clone(),
        client_secret: settings.client_secret.filter(|_| given_id.is_some()),
        client_id: given_id.unwrap_or_default(),
        port,
        redirect_uri: redirect_uri.or(saved_redirect),
        scopes: scopes.to_vec(),
        is_dynamic,
    };
    // A provider may hold a client to the address and the scopes that it was registered with.
    let fits = |saved: &Registration| {
        let has_scopes = saved.scopes.is_empty() || scopes.iter().all(|scope| saved.scopes.contains(scope));
        wanted.client_id.is_empty() && (!is_dynamic || (saved.callback() == wanted.callback() && has_scopes))
    };
    let registration = match saved.filter(fits) {
        Some(saved) => Registration { port, redirect_uri: wanted.redirect_uri, ..saved },
        None => wanted,
    };
    Ok((registration, listeners))
}

async fn register(
    manager: &mut AuthorizationManager,
    registration: &mut Registration,
    scopes: &[&str],
) -> Result<(), AuthError> {
    let client = match manager.register_client("codecell", &registration.callback(), scopes).await {
        // Some providers take no address in digits.
        Err(refusal) if registration.redirect_uri.is_none() => {
            registration.redirect_uri = Some(format!("http://localhost:{}/callback", registration.port));
            manager.register_client("codecell", &registration.callback(), scopes).await.or(Err(refusal))
        }
        client => client,
    }?;
    (registration.client_id, registration.client_secret) = (client.client_id, client.client_secret);
    Ok(())
}

/// The server chooses these addresses. One goes to the system's opener, and another is sent secrets.
fn check_endpoints(metadata: &AuthorizationMetadata, server: &Url) -> Result<(), String> {
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
        let fault = match Url::parse(endpoint) {
            Ok(url) if url.scheme() == "http" && is_loopback(&url) && is_loopback(server) => continue,
            Ok(url) if url.scheme() == "https" && address_policy(server).allows_url(&url) => continue,
            Ok(url) if url.scheme() == "https" => "an address that a sign-in may reach",
            _ => "an https address",
        };
        return Err(format!("the server names {endpoint:?} for signing in, which is not {fault}"));
    }
    Ok(())
}
