//! A real Chromium, and a loopback site whose pages each test writes for itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use codecell_browser::{Browser, Caller, Error, Expected, IssuedIds, Observation, Reply, Visit};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit, watch};

/// More browsers at once than this would starve a small machine.
static BROWSERS: Semaphore = Semaphore::const_new(3);

/// Every page starts with this, and may record what happens to it in `seen`.
const PAGE_START: &str = r#"<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script>const seen = (window.seen = []), $ = (s) => document.querySelector(s);</script>"#;

#[derive(Default)]
struct Site {
    /// Whole responses by path. A request for a path under `/held` waits until it has one.
    responses: watch::Sender<HashMap<String, String>>,
    requested: watch::Sender<Vec<String>>,
}

impl Site {
    async fn answer(self: Arc<Self>, stream: TcpStream) -> Option<()> {
        let mut lines = BufReader::new(stream).lines();
        let request = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let path = request.split([' ', '?']).nth(1)?;
        self.requested.send_modify(|paths| paths.push(path.into()));
        let mut responses = self.responses.subscribe();
        let found = responses
            .wait_for(|all| all.contains_key(path) || !path.starts_with("/held"))
            .await
            .ok()?
            .get(path)
            .cloned();
        let response = found.unwrap_or_else(|| "HTTP/1.0 404 Not Found\r\n\r\nNot found".into());
        lines.get_mut().write_all(response.as_bytes()).await.ok()
    }
}

pub struct Harness {
    pub browser: Browser,
    pub state_dir: TempDir,
    site: Arc<Site>,
    port: u16,
    page_count: Mutex<u32>,
    _permit: SemaphorePermit<'static>,
}

impl Harness {
    pub async fn new() -> Self {
        Self::with_settings(json!({})).await
    }

    /// `overrides` replaces keys of the `browser` settings.
    pub async fn with_settings(overrides: Value) -> Self {
        let permit = BROWSERS.acquire().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let site = Arc::<Site>::default();
        let served = site.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(served.clone().answer(stream));
            }
        });
        let state_dir = TempDir::new().unwrap();
        let browser = browser(overrides, &state_dir);
        Self { browser, state_dir, site, port, page_count: Mutex::default(), _permit: permit }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The same path on another site, which Chromium puts in another process.
    pub fn other_url(&self, path: &str) -> String {
        format!("http://localhost:{}{path}", self.port)
    }

    /// Serves a page, and returns its URL.
    pub fn serve(&self, path: &str, html: &str) -> String {
        self.respond(
            path,
            "200 OK\r\nContent-Type: text/html\r\nCache-Control: no-store",
            &format!("{PAGE_START}{html}"),
        )
    }

    /// Serves any response: `head` is the status and the headers.
    pub fn respond(&self, path: &str, head: &str, body: &str) -> String {
        self.site.responses.send_modify(|all| drop(all.insert(path.into(), format!("HTTP/1.0 {head}\r\n\r\n{body}"))));
        self.url(path)
    }

    /// Waits until the site has been asked for a path.
    pub async fn requested(&self, path: &str) {
        self.site.requested.subscribe().wait_for(|paths| paths.iter().any(|seen| seen == path)).await.unwrap();
    }

    /// Every path that the site has been asked for.
    pub fn requests(&self) -> Vec<String> {
        self.site.requested.borrow().clone()
    }

    /// Loads a new page in the current tab, and returns the details of that navigation.
    pub async fn visit(&self, html: &str) -> Value {
        let path = {
            let mut count = self.page_count.lock().unwrap();
            *count += 1;
            format!("/page{count}")
        };
        self.call(json!({ "action": "navigate", "url": self.serve(&path, html) })).await
    }

    pub async fn try_call(&self, input: Value) -> Result<Value, Error> {
        self.browser.call(serde_json::from_value(input).unwrap()).await
    }

    pub async fn call(&self, input: Value) -> Value {
        self.try_call(input.clone()).await.unwrap_or_else(|error| panic!("{input} failed: {error}"))
    }

    /// The message of a call that must fail.
    pub async fn error(&self, input: Value) -> String {
        match self.try_call(input.clone()).await {
            Ok(details) => panic!("{input} should have failed, but gave {details}"),
            Err(error) => error.to_string(),
        }
    }

    /// Ends the browser before its profile is deleted.
    pub async fn finish(self) {
        self.browser.shutdown().await;
    }
}

pub fn browser(overrides: Value, state_dir: &TempDir) -> Browser {
    let mut settings = json!({ "headless": true, "noSandbox": true, "ssrfPolicy": { "allowedHostnames": ["127.0.0.1", "localhost"] } });
    settings.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    Browser::new(serde_json::from_value(settings).unwrap(), state_dir.path().into())
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from: {text}");
}

pub fn fields(input: Value) -> Map<String, Value> {
    serde_json::from_value(input).unwrap()
}

pub fn navigate(url: &str) -> Value {
    json!({ "action": "navigate", "url": url })
}

/// The ref on the line of a snapshot that has this name.
pub fn ref_of(snapshot: &str, name: &str) -> String {
    let after_name = snapshot.split_once(&format!("\"{name}\"")).unwrap_or_else(|| panic!("no {name}: {snapshot}")).1;
    after_name.split_once("[ref=").unwrap().1.split(']').next().unwrap().into()
}

/// A caller that brings back the ids of its replies, as the host's runs do.
pub struct Run<'a> {
    pub browser: &'a Browser,
    pub issued_ids: Vec<IssuedIds>,
    name: &'a str,
}

impl<'a> Run<'a> {
    pub fn new(browser: &'a Browser, name: &'a str) -> Self {
        Self { browser, issued_ids: Vec::new(), name }
    }

    fn caller(&self, expected: Option<Expected>) -> Caller {
        Caller { run: Some(self.name.into()), issued_ids: self.issued_ids.clone(), expected, ..Caller::default() }
    }

    pub async fn call(&mut self, expected: Option<Expected>, input: Value) -> Reply {
        let reply = self.browser.call_as(self.caller(expected), fields(input)).await;
        self.issued_ids.extend(reply.observation.issued_ids.clone());
        reply
    }

    pub async fn locate(&self, expected: Option<Expected>, input: Value) -> Result<Observation, String> {
        self.browser.locate(self.caller(expected), fields(input)).await.map_err(|error| error.to_string())
    }

    pub async fn visit(&mut self, input: Value) -> Visit {
        let reply = self.call(None, input).await;
        reply.observation.visit.unwrap_or_else(|| panic!("no visit: {:?}", reply.outcome))
    }

    pub async fn snapshot(&mut self) -> String {
        self.call(None, json!({ "action": "act", "kind": "wait", "loadState": "load" })).await;
        self.call(None, json!({ "action": "snapshot" })).await.outcome.unwrap()["text"].as_str().unwrap().into()
    }
}
