//! The effect of a call over HTTP, for each way in which a server can answer it.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{Response, StatusCode},
    routing::post,
};
use tokio::{sync::Notify, task::JoinHandle};

use super::*;
use crate::upstream::settings::Remote;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const RESULT: &str = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[],"structuredContent":{"error":1}}}"#;
const ERROR: &str = r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32603,"message":"no funds","data":7}}"#;
const ERROR_WITHOUT_ID: &str = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no funds"}}"#;

#[derive(Default)]
struct Seen {
    calls: AtomicUsize,
    open_stream: Notify,
}

/// Answers `tools/call` as its arguments say, with the request's id in place of `ID`.
async fn answer(State(seen): State<Arc<Seen>>, request: String) -> Response<Body> {
    let request: Value = serde_json::from_str(&request).unwrap();
    let response = Response::builder().header("mcp-session-id", "1").header("connection", "close");
    let result = match request["method"].as_str().unwrap_or_default() {
        _ if request["id"].is_null() => return response.status(StatusCode::ACCEPTED).body(Body::empty()).unwrap(),
        "initialize" => json!({
            "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "h", "version": "1" }
        }),
        "tools/list" => json!({ "tools": [{ "name": "pay" }] }),
        "tools/call" => {
            seen.calls.fetch_add(1, Ordering::Relaxed);
            let input = &request["params"]["arguments"];
            let body = match input["body"].as_str() {
                Some(text) => Body::from(text.replace("ID", &request["id"].to_string())),
                None => Body::from_stream(futures::stream::once(async move {
                    seen.open_stream.notify_one();
                    std::future::pending::<std::io::Result<String>>().await
                })),
            };
            let response = response.status(input["status"].as_u64().unwrap() as u16).header("retry-after", "9");
            return response.header("content-type", input["type"].as_str().unwrap()).body(body).unwrap();
        }
        _ => json!({}),
    };
    let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
    response.header("content-type", JSON).body(reply.to_string().into()).unwrap()
}

async fn start() -> (Rig, Arc<Seen>, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let remote = Remote { url: format!("http://{}/mcp", listener.local_addr().unwrap()), ..Remote::default() };
    let seen = Arc::new(Seen::default());
    let router = Router::new().route("/mcp", post(answer)).with_state(seen.clone());
    let serving = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    let config = ServerConfig { endpoint: Endpoint::Http(remote), ..server("h", Exposure::Global, program("")) };
    (Rig::start(&[config]).await, seen, serving)
}

#[tokio::test]
async fn each_answer_has_its_effect_and_no_call_is_sent_twice() {
    use Effect::{Done, Refused, Unknown};
    let (rig, seen, _serving) = start().await;
    let event = |message: &str| format!("data: {message}\n\n");
    let not_json = RESULT.replace(":1", ":NaN");
    for (status, kind, body, effect, words) in [
        (200, JSON, RESULT, Done, r#"{"error":1}"#),
        (200, EVENTS, &event(RESULT), Done, r#"{"error":1}"#),
        (200, JSON, ERROR, Refused, "no funds (JSON-RPC error -32603, data 7)"),
        (200, EVENTS, &event(ERROR), Refused, "no funds (JSON-RPC error -32603, data 7)"),
        (429, "text/plain", "", Refused, "HTTP 429 (Retry-After: 9)"),
        (429, JSON, ERROR, Refused, "HTTP 429 (Retry-After: 9)"),
        (413, "text/plain", "", Refused, "HTTP 413"),
        (403, JSON, ERROR, Refused, "HTTP 403"),
        (401, JSON, ERROR, Refused, "codecell login h"),
        (400, JSON, ERROR, Refused, "no funds"),
        (400, JSON, ERROR_WITHOUT_ID, Refused, "no funds"),
        (400, JSON, "{", Refused, "HTTP 400"),
        (408, JSON, ERROR, Unknown, "HTTP 408"),
        (303, "text/plain", "", Unknown, "redirects"),
        (500, JSON, ERROR, Unknown, "HTTP 500: no funds"),
        (502, JSON, ERROR_WITHOUT_ID, Unknown, "HTTP 502"),
        (503, "text/html", "", Unknown, "HTTP 503 (Retry-After: 9)"),
        (202, JSON, "", Unknown, "no reply"),
        (200, JSON, "", Unknown, "not MCP"),
        (200, JSON, &not_json, Unknown, "not MCP"),
        (200, JSON, &RESULT.replace("ID", "999999"), Unknown, "no reply"),
        (200, JSON, &ERROR.replace("ID", "999999"), Unknown, "no reply"),
        (200, JSON, &RESULT.replace("[]", "\"prose\""), Unknown, "form that MCP requires"),
        (200, "text/html", "ok", Unknown, "neither JSON nor"),
        (200, EVENTS, "", Unknown, "ended before the reply"),
        (200, EVENTS, &event(&not_json), Unknown, "ended before the reply"),
    ] {
        let reply = rig.text_and_effect("pay", json!({ "status": status, "type": kind, "body": body })).await;
        assert_reply(reply, effect, &[words]);
        assert_eq!(seen.calls.swap(0, Ordering::Relaxed), 1, "{status} {body}");
    }
}

#[tokio::test]
async fn a_lost_session_refuses_the_new_call_and_leaves_the_running_one_unknown() {
    let (rig, seen, _serving) = start().await;
    let running = rig.text_and_effect("pay", json!({ "status": 200, "type": EVENTS }));
    let refused = async {
        seen.open_stream.notified().await;
        rig.text_and_effect("pay", json!({ "status": 404, "type": JSON, "body": ERROR })).await
    };
    let (running, refused) = futures::join!(running, refused);
    assert_reply(running, Effect::Unknown, &["may have had effects"]);
    assert_reply(refused, Effect::Refused, &["HTTP 404"]);
    // Only the call that got the 404 goes to the new session.
    assert_eq!(seen.calls.load(Ordering::Relaxed), 3);
}

#[tokio::test]
async fn a_refused_connection_sends_nothing() {
    let (rig, _, serving) = start().await;
    serving.abort();
    serving.await.unwrap_err();
    assert_reply(rig.text_and_effect("pay", json!({})).await, Effect::NotSent, &["cannot be reached"]);
}
