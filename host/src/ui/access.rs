//! Who may use the page. Each request carries a bearer token, which no other site can make a browser send.

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::http_checks::{Rejection, Tokens, bearer};

const MAX_SESSIONS: usize = 1000;

pub(crate) enum Access {
    /// `serve.operators`.
    Operators(Tokens),
    /// Whoever can read the terminal of `codecell ui`.
    Keys { user: String, state: Mutex<Keys>, announce: Box<dyn Fn(&str) + Send + Sync> },
}

pub(crate) struct Keys {
    unused: Tokens,
    sessions: Tokens,
}

fn random() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

fn new_key(announce: impl Fn(&str)) -> Tokens {
    let key = random();
    announce(&key);
    Tokens::from_iter([(String::new(), key)])
}

impl Access {
    /// `announce` is given the first key now, and another whenever one has been used.
    pub fn by_keys(user: String, announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let state = Mutex::new(Keys { unused: new_key(&announce), sessions: Tokens::default() });
        Self::Keys { user, state, announce: Box::new(announce) }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Keys { .. } => "key",
            Self::Operators(operators) if operators.names().is_empty() => "nobody",
            Self::Operators(_) => "operator",
        }
    }

    /// Gives the bearer token for later requests.
    pub(super) fn sign_in(&self, key: &str) -> Option<String> {
        let (user, state, announce) = match self {
            Self::Operators(operators) => return operators.find(key).map(|_| key.to_owned()),
            Self::Keys { user, state, announce } => (user, state, announce),
        };
        let (mut state, token) = (state.lock(), random());
        state.unused.find(key)?;
        if state.sessions.names().len() == MAX_SESSIONS {
            state.sessions = Tokens::default();
        }
        state.sessions.add(user.clone(), &token);
        state.unused = new_key(announce);
        Some(token)
    }

    /// The person's name, for the audit log.
    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<String, Rejection> {
        let name = |tokens: &Tokens| Some(tokens.names()[tokens.find(bearer(headers)?)?].to_owned());
        let name = match self {
            Self::Operators(operators) => name(operators),
            Self::Keys { state, .. } => name(&state.lock().sessions),
        };
        name.ok_or((StatusCode::UNAUTHORIZED, "Sign in first.\n"))
    }
}
