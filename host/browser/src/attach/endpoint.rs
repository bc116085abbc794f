//! A DevTools address. It may hold credentials, so only `Display` and the requests to it ever see it.

use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_tungstenite::tungstenite::Error as SocketError;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use url::{Host, Url};

use crate::devtools::websocket::{self, Socket};

const MAX_ANSWER_BYTES: usize = 16 << 20;

/// The error is a cause without an address in it.
type Outcome<T> = Result<T, String>;

#[derive(Clone)]
pub(super) struct Endpoint(Url);

impl fmt::Display for Endpoint {
    /// Services put a token in the user name, the query or the path.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = Some(self.0.path()).filter(|path| path.starts_with("/devtools/browser"));
        write!(f, "{}{}", self.0.origin().ascii_serialization(), path.unwrap_or_default())
    }
}

impl Endpoint {
    pub fn parse(text: &str) -> Option<Self> {
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss")).map(Self)
    }

    pub fn port(&self) -> Option<u16> {
        self.0.port_or_known_default()
    }

    pub fn is_remote(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => !address.is_loopback(),
            Some(Host::Ipv6(address)) => !address.is_loopback(),
            host => host != Some(Host::Domain("localhost")),
        }
    }

    pub fn is_http(&self) -> bool {
        self.0.scheme().starts_with("http")
    }

    /// Whether anything listens. Unlike a handshake, this makes no browser ask its user.
    pub async fn knock(&self) -> Outcome<()> {
        let address = format!("{}:{}", self.0.host_str().unwrap_or_default(), self.port().unwrap_or_default());
        tokio::net::TcpStream::connect(address).await.map(drop).map_err(|error| error.to_string())
    }

    pub async fn count_tabs(&self) -> Outcome<usize> {
        let targets: Vec<serde_json::Value> = self.get("list").await?;
        Ok(targets.iter().filter(|target| target["type"] == "page").count())
    }

    pub async fn connect(&self) -> Outcome<Socket> {
        if self.is_http() {
            return self.discover().await?.handshake().await;
        }
        match (self.handshake().await, self.0.path()) {
            // Chromium's socket is not at the root, and its path changes with each launch.
            (Err(cause), "/") => self.discover().await.map_err(|_| cause)?.handshake().await,
            (outcome, _) => outcome,
        }
    }

    /// The socket that `/json/version` names, on this host: a browser in a container does not know its outer address,
    /// and credentials must go to no other.
    pub async fn discover(&self) -> Outcome<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            web_socket_debugger_url: String,
        }
        let version: Version = self.get("version").await?;
        let named = Url::parse(&version.web_socket_debugger_url).map_err(|_| "it names no WebSocket address")?;
        let mut url = self.with_scheme("ws", "wss");
        url.set_path(named.path());
        for (key, value) in named.query_pairs().filter(|(key, _)| self.0.query_pairs().all(|(own, _)| own != *key)) {
            url.query_pairs_mut().append_pair(&key, &value);
        }
        Ok(Self(url))
    }

    pub fn with_path(&self, path: &str) -> Self {
        let mut url = self.with_scheme("ws", "wss");
        url.set_path(path);
        Self(url)
    }

    fn with_scheme(&self, plain: &str, secure: &str) -> Url {
        let mut url = self.0.clone();
        let scheme = if matches!(url.scheme(), "https" | "wss") { secure } else { plain };
        url.set_scheme(scheme).expect("all four schemes are of one kind");
        url
    }

    async fn get<T: DeserializeOwned>(&self, name: &str) -> Outcome<T> {
        let mut url = self.with_scheme("http", "https");
        url.set_path(&format!("{}/json/{name}", self.0.path().trim_end_matches('/').trim_end_matches("/json/version")));
        let mut response = client()?.get(url).send().await.map_err(root_cause)?;
        if !response.status().is_success() {
            return Err(format!("/json/{name} answered HTTP {}", response.status()));
        }
        let mut body = Vec::new();
        while body.len() <= MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(root_cause)?
        {
            body.extend(chunk);
        }
        serde_json::from_slice(&body).map_err(|_| format!("the answer of /json/{name} is not a browser's"))
    }

    async fn handshake(&self) -> Outcome<Socket> {
        // reqwest moves a user name and password from the URL into a header.
        let signed = client()?.get(self.0.clone()).build().map_err(root_cause)?;
        let mut request = signed.url().as_str().into_client_request().map_err(|_| "the address is not valid")?;
        request.headers_mut().extend(signed.headers().clone());
        websocket::connect(request).await.map_err(|error| match *error {
            SocketError::Http(response) => format!("the WebSocket was refused with HTTP {}", response.status()),
            SocketError::Io(error) => error.to_string(),
            _ => "the WebSocket handshake failed".into(),
        })
    }
}

fn client() -> Outcome<reqwest::Client> {
    crate::tls::install_provider();
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().map_err(root_cause)
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
