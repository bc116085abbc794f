//! One connection carries one call, as three lines of JSON: the owner's greeting, the request and the answer.
//! Hanging up cancels the call.
//!
//! A process of an earlier version sends the bare input, and answers with the bare result. Its greeting lacks
//! `takes_callers`. An input is an object and a request is an array, so neither can be taken for the other.

use std::{collections::BTreeMap, path::PathBuf};

use futures::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::{
    io::AsyncWriteExt,
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
};
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::contract::Caller;
use crate::settings::Settings;

pub(super) const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub(super) struct Connection {
    lines: FramedRead<OwnedReadHalf, LinesCodec>,
    writer: OwnedWriteHalf,
}

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self { lines: FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES)), writer }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Option<()> {
        let mut line = serde_json::to_vec(message).ok()?;
        line.push(b'\n');
        self.writer.write_all(&line).await.ok()
    }

    pub async fn exchange<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Option<T> {
        self.send(request).await?;
        self.receive().await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let line = self.lines.next().await?.ok()?;
        serde_json::from_str(&line).ok()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    pub pid: u32,
    pub background: bool,
    pub rules: Rules,
    /// Whether the owner takes a [`Verb`] and a caller with the input.
    #[serde(default)]
    pub takes_callers: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Verb {
    Call,
    Locate,
}

/// Sent as `[verb, caller, input]`, or as the input alone.
pub(super) struct Request {
    pub asked: Option<(Verb, Caller)>,
    pub input: Map<String, Value>,
}

impl Request {
    pub fn read(message: Value) -> Option<Self> {
        if let Value::Object(input) = message {
            return Some(Self { asked: None, input });
        }
        let (verb, caller, input) = serde_json::from_value(message).ok()?;
        Some(Self { asked: Some((verb, caller)), input })
    }
}

/// The settings that bound what a call may do. An owner applies its own, so a caller compares them first.
#[derive(Serialize, Deserialize)]
pub(super) struct Rules {
    evaluate_enabled: bool,
    must_match: BTreeMap<String, String>,
}

impl Rules {
    pub fn new(settings: &Settings, profile: &str) -> Self {
        let folder = |path: &Option<PathBuf>| match path {
            Some(path) if !path.starts_with("~") => format!("{:?}", std::path::absolute(path).ok()),
            _ => format!("{path:?}"),
        };
        let must_match = [
            ("ssrfPolicy", format!("{:?}", settings.ssrf_policy)),
            ("uploadDir", folder(&settings.upload_dir)),
            ("downloadDir", folder(&settings.download_dir)),
            ("permissions", format!("{:?}", settings.permissions)),
            ("decision", format!("{:?}", settings.decision)),
            ("attachOnly", settings.attach_only.to_string()),
            ("profiles", format!("{:?}", settings.profiles.get(profile))),
        ];
        // An owner of an earlier version knows none of these, which is no conflict while they are not set.
        let defaults = Settings::default();
        let later = |settings: &Settings| {
            [
                ("actTimeoutMs", settings.act_timeout_ms.to_string()),
                ("httpCredentials", format!("{:?}", settings.http_credentials)),
                ("secrets", format!("{:?}", settings.secrets)),
            ]
        };
        let set = later(settings).into_iter().filter(|entry| !later(&defaults).contains(entry));
        Self {
            evaluate_enabled: settings.evaluate_enabled,
            must_match: must_match.into_iter().chain(set).map(|(key, value)| (key.to_owned(), value)).collect(),
        }
    }

    /// The key of a setting under which `owner` might do what these rules forbid.
    pub fn conflict_with(&self, owner: &Self) -> Option<&str> {
        if owner.evaluate_enabled && !self.evaluate_enabled {
            return Some("evaluateEnabled");
        }
        let differing = self.must_match.iter().find(|(key, value)| owner.must_match.get(*key) != Some(value));
        let only_the_owners = || {
            ["httpCredentials", "secrets"]
                .into_iter()
                .find(|key| owner.must_match.contains_key(*key) && !self.must_match.contains_key(*key))
        };
        differing.map(|(key, _)| key.as_str()).or_else(only_the_owners)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shapes_of_an_earlier_version_are_not_misread() {
        let rules = Rules::new(&Settings::default(), "codecell");
        let greeting: Greeting =
            serde_json::from_value(json!({ "pid": 1, "background": true, "rules": rules })).unwrap();
        assert!(!greeting.takes_callers);

        let input = json!({ "action": "tabs" });
        assert!(Request::read(input.clone()).unwrap().asked.is_none());
        let request = json!((Verb::Locate, Caller::default(), input));
        assert!(serde_json::from_value::<Map<String, Value>>(request.clone()).is_err(), "an earlier owner hangs up");
        assert!(matches!(Request::read(request).unwrap().asked, Some((Verb::Locate, _))));
    }
}
