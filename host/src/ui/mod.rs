//! The page at `/ui`: its files, who may use it, and the JSON behind it.

mod access;
mod inbox;
mod runs;
mod tools;

use std::sync::{Arc, LazyLock};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::{BoxFuture, Shared};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use self::access::Access;
use crate::{host::Host, http_checks::Origins, http_server::trust, records::Records};
use codecell_js::ui::{FILES, INDEX};
use codecell_runs::storage::StorageError;
use codecell_tools::policy::Audit;

const MAX_BODY_BYTES: usize = 256 << 10;

/// It may be started only when it is first awaited.
pub(crate) type LazyHost = Shared<BoxFuture<'static, Result<Arc<Host>, String>>>;

pub(crate) struct Ui {
    pub records: Records,
    pub audit: Arc<Audit>,
    pub origins: Origins,
    pub access: Access,
    pub host: LazyHost,
    pub inbox: inbox::Cache,
}

/// The name of the person who has sent a request.
#[derive(Clone)]
struct Person(String);

/// Its text is a sentence for that person.
struct Refusal(StatusCode, String);

type Answer = Result<Json<Value>, Refusal>;

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<StorageError> for Refusal {
    fn from(error: StorageError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("This cannot be done now, because {error}."))
    }
}

impl Ui {
    pub fn routes(self) -> Router {
        let ui = Arc::new(self);
        let api = Router::new()
            .route("/ui/api/runs", get(runs::list))
            .route("/ui/api/runs/{run}", get(runs::show))
            .route("/ui/api/runs/{run}/calls/{request}", get(runs::call))
            .route("/ui/api/runs/{run}/recording", get(runs::recording))
            .route("/ui/api/runs/{run}/save", post(runs::save))
            .route("/ui/api/runs/{run}/decide", post(inbox::decide))
            .route("/ui/api/runs/{run}/cancel", post(inbox::cancel))
            .route("/ui/api/inbox", get(inbox::list))
            .route("/ui/api/tools", get(tools::list))
            .route_layer(middleware::from_fn_with_state(ui.clone(), admit));
        api.route("/ui", get(Redirect::permanent("ui/")))
            .route("/ui/", get(Html(INDEX)))
            .route("/ui/files/{*path}", get(file))
            .route("/ui/api/session", get(how_to_sign_in).post(sign_in))
            .route_layer(middleware::from_fn_with_state(ui.clone(), guard))
            .route_layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(ui)
    }
}

async fn guard(State(ui): State<Arc<Ui>>, request: Request, next: Next) -> Response {
    static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
        // The import map is the page's one inline script.
        let map = INDEX.split_once(r#"<script type="importmap">"#).and_then(|(_, rest)| rest.split_once("</script>"));
        let digest = STANDARD.encode(Sha256::digest(map.expect("the page has an import map").0));
        let policy = format!(
            "default-src 'none'; script-src 'self' 'sha256-{digest}'; style-src 'self'; img-src data:; connect-src 'self'; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
        );
        policy.try_into().expect("it is ASCII")
    });
    let mut response = match ui.origins.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(rejection) => rejection.into_response(),
    };
    let fixed = [
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    let headers = response.headers_mut();
    headers.extend(fixed.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    headers.insert(header::CONTENT_SECURITY_POLICY, POLICY.clone());
    response
}

async fn admit(State(ui): State<Arc<Ui>>, mut request: Request, next: Next) -> Response {
    match ui.access.admit(request.headers()) {
        Ok(name) => {
            trust(&request);
            request.extensions_mut().insert(Person(name));
            next.run(request).await
        }
        Err(rejection) => rejection.into_response(),
    }
}

async fn file(Path(path): Path<String>) -> Response {
    let kind = if path.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    match FILES.iter().find(|(name, _)| *name == path) {
        Some((_, text)) => ([(header::CONTENT_TYPE, kind)], *text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn how_to_sign_in(State(ui): State<Arc<Ui>>) -> Json<Value> {
    Json(json!({ "access": ui.access.kind() }))
}

#[derive(Deserialize)]
struct SignIn {
    key: String,
}

async fn sign_in(State(ui): State<Arc<Ui>>, Json(SignIn { key }): Json<SignIn>) -> Answer {
    let refusal = match ui.access {
        Access::Keys { .. } => "That key has been used, or is from an earlier start.",
        Access::Operators(_) => "That is not an operator's token.",
    };
    let token = ui.access.sign_in(key.trim()).ok_or(Refusal(StatusCode::FORBIDDEN, refusal.into()))?;
    Ok(Json(json!({ "token": token })))
}
