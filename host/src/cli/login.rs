//! `codecell login`: signs in to a server that uses OAuth.

use std::{
    io::IsTerminal,
    process::{Command, ExitCode, Stdio},
    time::Duration,
};

use url::Url;

use super::Problem;
use crate::config::Config;
use codecell_tools::upstream::oauth::{SignIn, SignInOptions, url_for_sign_in};
use codecell_tools::upstream::{Endpoint, OAuthSettings};

const SECRET_VARIABLE: &str = "CODECELL_CLIENT_SECRET";
const SYSTEM_OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The server's name in mcpServers
    name: String,
    /// A client that you registered with the provider; its secret, if any, is read from $CODECELL_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The https address of a client ID metadata document, for a provider that takes one in place of a registration
    #[arg(long, value_name = "URL", conflicts_with_all = ["client_id", "register"])]
    client_metadata_url: Option<String>,
    /// The callback address that the provider knows [default: http://127.0.0.1:PORT/callback]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<String>,
    /// The port to listen on for the callback [default: that address's, the one used last, or a free one]
    #[arg(long)]
    port: Option<u16>,
    /// A scope to ask for; may be repeated [default: those that the server names]
    #[arg(long)]
    scope: Vec<String>,
    /// Register a new client, for a provider that has forgotten the saved one
    #[arg(long, conflicts_with = "client_id")]
    register: bool,
    /// How long to wait for the sign-in
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(super) async fn run(arguments: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let Arguments { name, client_id, client_metadata_url, redirect_uri, port, scope, register, timeout } = arguments;
    let (url, configured) =
        url_of(&name, &config).map_err(|reason| Problem::WrongUse(format!("cannot sign in to {name:?}: {reason}.")))?;
    let client_secret = std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
    let client_secret = client_secret.or(configured.client_secret.filter(|_| client_id.is_none()));
    let widens_scopes = scope.is_empty();
    let settings = OAuthSettings {
        client_id: client_id.or(configured.client_id.filter(|_| !register && client_metadata_url.is_none())),
        client_secret,
        client_metadata_url: client_metadata_url.or(configured.client_metadata_url.filter(|_| !register)),
        scopes: if widens_scopes { configured.scopes } else { scope },
        redirect_uri: redirect_uri.or(configured.redirect_uri),
        port: port.or(configured.port),
    };
    if settings.client_metadata_url.as_ref().is_some_and(|address| !address.starts_with("https://")) {
        return Err(Problem::WrongUse(format!("the clientMetadataUrl of {name:?} must start with https://.")));
    }
    let options = SignInOptions { settings, widens_scopes, registers_again: register };
    let limit = humantime::format_duration(timeout);
    let work = async {
        let sign_in = SignIn::begin(&name, &url, &config.state_dir, options).await?;
        let scopes =
            if sign_in.scopes.is_empty() { String::new() } else { format!(" for {:?}", sign_in.scopes.join(" ")) };
        eprintln!("To sign in to {name:?}{scopes}, open this address within {limit}:\n\n{}\n", sign_in.address);
        open(&sign_in.address);
        sign_in.finish().await
    };
    let outcome = tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
        Err(format!("no answer came within {limit}. Try again, with --register if the page did not know the client"))
    });
    outcome.map_err(|reason| Problem::Failed(format!("could not sign in to {name:?}: {reason}.")))?;
    println!("Signed in to {name:?}.");
    Ok(ExitCode::SUCCESS)
}

fn url_of(name: &str, config: &Config) -> Result<(Url, OAuthSettings), String> {
    match config.servers.iter().find(|server| server.name == name).map(|server| &server.endpoint) {
        Some(Endpoint::Http(remote)) => Ok((url_for_sign_in(remote)?, remote.oauth.clone())),
        Some(Endpoint::Stdio(_)) => Err(r#"it has a "command", and only a server with a "url" uses OAuth"#.into()),
        Some(Endpoint::Unusable(reason)) => Err(reason.clone()),
        None if config.servers.is_empty() => {
            Err("no server is configured. Add it to mcpServers, and name the file with --config".into())
        }
        None => {
            let names: Vec<_> = config.servers.iter().map(|server| &server.name).collect();
            Err(format!("mcpServers has no enabled server of that name. It has {names:?}"))
        }
    }
}

fn open(address: &Url) {
    let chosen = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty());
    let Some(program) = chosen.or_else(|| std::io::stderr().is_terminal().then(|| SYSTEM_OPENER.into())) else {
        return;
    };
    let mut command = Command::new(&program);
    command.arg(address.as_str()).env_remove(SECRET_VARIABLE);
    // Not waited for: a browser that starts now runs until the user quits it.
    if let Err(error) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        eprintln!("{} could not be started ({error}), so open the address yourself.", program.display());
    }
}
