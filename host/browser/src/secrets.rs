//! Secrets: values that a cell has typed by name and never sees, and credentials for HTTP authentication.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::error::{Code, Error, Result};

const MAX_VALUE_CHARS: usize = 10_000;
/// A value this long is also known in another case, or in groups as a mask shows it. A shorter one may be any word.
const DISTINCTIVE_CHARS: usize = 10;

/// A scheme, host and port, as a browser writes them.
#[derive(Debug, Clone, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Origin(String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let url = Url::parse(&written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url.filter(|url| url.path() == "/" && url.query().is_none() && !written.contains('*')) {
            Some(url) => Ok(Self(url.origin().ascii_serialization())),
            None => {
                Err(format!("{written:?} is not an origin. Write one such as https://shop.example, with no path or *"))
            }
        }
    }
}

impl Origin {
    fn is_of(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == self.0)
    }
}

/// A value that no log shows.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Concealed(pub String);

impl fmt::Debug for Concealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(concealed)")
    }
}

/// An entry of `secrets`.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
pub struct SecretSettings {
    /// Write `${NAME}` to take it from the environment.
    pub value: Concealed,
    /// Where it may be typed.
    origins: Vec<Origin>,
    /// Under `serve`, the names of the tokens that may use it.
    #[serde(default)]
    tokens: Vec<String>,
}

/// An entry of `browser.httpCredentials`.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
pub struct HttpCredentials {
    origin: Origin,
    pub username: String,
    /// Write `${NAME}` to take it from the environment.
    pub password: Concealed,
}

impl HttpCredentials {
    pub(crate) fn are_for(&self, url: &str) -> bool {
        self.origin.is_of(url)
    }
}

#[derive(Debug)]
pub(crate) struct Secret {
    name: String,
    settings: SecretSettings,
    /// Why it has no value.
    problem: Option<String>,
}

impl Secret {
    /// The value, if it may go to the document at `url`.
    pub fn value_for(&self, url: &str) -> Result<&str> {
        let SecretSettings { value, origins, .. } = &self.settings;
        if origins.iter().any(|origin| origin.is_of(url)) {
            return Ok(&value.0);
        }
        let listed: Vec<_> = origins.iter().map(|origin| origin.0.as_str()).collect();
        Err(Code::OperationFailed.error(format!(
            "The secret {:?} was not typed: the field is in {url}, and it may go only to [{}]. If that page is the right \
             one, the user can add its origin to the secret's `origins`.",
            self.name,
            listed.join(", ")
        )))
    }
}

/// The configured secrets, and how to find them in what a page says.
#[derive(Clone, Default)]
pub struct Secrets {
    by_name: BTreeMap<String, Arc<Secret>>,
    /// Each with its replacement. The longest value is first, since it may hold another.
    echoes: Arc<[(Regex, String)]>,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.by_name.values()).finish()
    }
}

impl Secrets {
    /// `expand` gives a value as it is to be typed. If it cannot, the secret fails only when it is used.
    pub fn new(
        written: BTreeMap<String, SecretSettings>,
        credentials: &[HttpCredentials],
        expand: impl Fn(&str) -> Result<String, String>,
    ) -> Self {
        let secret = |(name, mut settings): (String, SecretSettings)| {
            let value = expand(&settings.value.0).and_then(|value| match value.chars().count() {
                1..=MAX_VALUE_CHARS => Ok(value),
                _ => Err(format!("its value must have 1 to {MAX_VALUE_CHARS} characters")),
            });
            settings.value.0 = value.clone().unwrap_or_default();
            (name.clone(), Arc::new(Secret { name, settings, problem: value.err() }))
        };
        let by_name: BTreeMap<_, _> = written.into_iter().map(secret).collect();
        let mut values: Vec<_> = by_name.values().map(|it| (it.settings.value.0.clone(), it.name.as_str())).collect();
        for HttpCredentials { username, password, .. } in credentials {
            let header = base64::engine::general_purpose::STANDARD.encode(format!("{username}:{}", password.0));
            values.extend([password.0.clone(), header].map(|value| (value, "httpCredentials")));
        }
        // A field drops a last line break, and most reads drop spaces at the ends.
        values.iter_mut().for_each(|(value, _)| *value = value.trim().into());
        values.retain(|(value, _)| !value.is_empty());
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        let echoes = values.iter().map(|(value, name)| (echo_of(value), format!("[secret {name}]"))).collect();
        Self { by_name, echoes }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, name: &str) -> Result<Arc<Secret>> {
        let problem = match self.by_name.get(name) {
            Some(secret) => match &secret.problem {
                None => return Ok(secret.clone()),
                Some(problem) => format!("The secret {name:?} cannot be used: {problem}."),
            },
            None => format!(
                "There is no secret {name:?}, only [{}]. The user adds one under `secrets` in the configuration.",
                Vec::from_iter(self.names()).join(", ")
            ),
        };
        Err(Code::InvalidRequest.error(problem))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.echoes.is_empty()
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.echoes.iter().any(|(echo, _)| echo.is_match(text))
    }

    /// Those that the input names, however it is nested.
    pub(crate) fn named_in(&self, input: &Map<String, Value>) -> Vec<&Secret> {
        let (mut values, mut named) = (Vec::from_iter(input.values().filter(|_| !self.by_name.is_empty())), Vec::new());
        while let Some(value) = values.pop() {
            named.extend(value["secret"].as_str().and_then(|name| self.by_name.get(name)).map(Arc::as_ref));
            values.extend(
                value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values)),
            );
        }
        named
    }

    /// Refuses input that names a secret which the holder of `token` may not use.
    pub(crate) fn check_token(&self, input: &Map<String, Value>, token: &str) -> Result<()> {
        for secret in self.named_in(input) {
            if !secret.settings.tokens.iter().any(|own| own == token) {
                return Err(Error::new(format!(
                    "This client may not use the secret {:?}. The server's operator can add its token to the secret's `tokens`.",
                    secret.name
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn redact(&self, text: &mut String) {
        for (echo, replacement) in self.echoes.iter() {
            if let Cow::Owned(redacted) = echo.replace_all(text, regex::NoExpand(replacement)) {
                *text = redacted;
            }
        }
    }

    pub(crate) fn redacted(&self, mut text: String) -> String {
        self.redact(&mut text);
        text
    }

    /// The ids of tabs are the browser's own, and may hold a short secret by chance.
    pub(crate) fn redact_details(&self, details: &mut Value) {
        let fields = details.as_object_mut().filter(|_| !self.echoes.is_empty()).into_iter().flatten();
        fields
            .filter(|(key, _)| !matches!(key.as_str(), "targetId" | "tabId"))
            .for_each(|(_, value)| self.redact_value(value));
    }

    fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_value(field));
                *fields = std::mem::take(fields).into_iter().map(|(key, field)| (self.redacted(key), field)).collect();
            }
            _ => {}
        }
    }
}

/// Matches a value with any of its characters escaped as in a URL, JSON or HTML, once or twice.
fn echo_of(value: &str) -> Regex {
    let forms = |character: char| {
        let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
        if character.is_ascii_alphanumeric() {
            return plain;
        }
        let in_url: String = character.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02x}")).collect();
        let in_json: String =
            character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
        let own = match character {
            ' ' => r"|\+|%2b|\s+",
            '\n' => r"|\\+n| |%0d%0a",
            '\t' => r"|\\+t| ",
            '"' => "|&quot;",
            '&' => "|&amp;",
            '<' => "|&lt;",
            '>' => "|&gt;",
            _ => "",
        };
        let number = u32::from(character);
        format!(r"(?:(?:\\|%5[cC])*(?i:{in_url}|{in_json}|&#0*{number};|&#x0*{number:x};{own})|(?:\\|%5[cC])*{plain})")
    };
    let is_distinctive = value.chars().count() >= DISTINCTIVE_CHARS;
    let pattern = Vec::from_iter(value.chars().map(forms)).join(if is_distinctive { "[ +-]?" } else { "" });
    RegexBuilder::new(&pattern)
        .case_insensitive(is_distinctive)
        .size_limit(usize::MAX)
        .build()
        .expect("each character is escaped")
}
