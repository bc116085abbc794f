//! A session over HTTP: its headers, its event streams and its end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, Method, Response},
    routing::any,
};
use futures::{StreamExt, stream};
use tokio::sync::Notify;

use super::*;

#[derive(Default)]
struct Mock {
    /// The JSON-RPC method of each POST, and the HTTP method of anything else.
    seen: watch::Sender<Vec<String>>,
    announce: Notify,
    is_busy: AtomicBool,
    has_forgotten_session: AtomicBool,
    release: Notify,
}

impl Mock {
    fn count(&self, what: &str) -> usize {
        self.seen.borrow().iter().filter(|seen| *seen == what).count()
    }

    async fn until(&self, what: &str, count: usize) {
        let is_reached = |seen: &Vec<String>| seen.iter().filter(|seen| *seen == what).count() >= count;
        self.seen.subscribe().wait_for(is_reached).await.unwrap();
    }
}

/// It lacks `ping`, and breaks off the stream of each call, whose reply it gives only to a client that resumes.
async fn respond(State(mock): State<Arc<Mock>>, verb: Method, headers: HeaderMap, body: String) -> Response<Body> {
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let (id, method) = (&request["id"], request["method"].as_str().unwrap_or(verb.as_str()));
    if method == "server/discover" {
        return Response::builder().status(400).body(Body::empty()).unwrap();
    }
    if method != "initialize" {
        assert_eq!([&headers["mcp-session-id"], &headers["mcp-protocol-version"]], ["7", "2025-06-18"]);
    }
    mock.seen.send_modify(|seen| seen.push(method.into()));
    let with = |kind, body| Response::builder().header("mcp-session-id", "7").header("content-type", kind).body(body);
    let events = |body| with("text/event-stream", body).unwrap();
    let reply = |key: &str, value| {
        with("application/json", format!("{:#}", json!({ "jsonrpc": "2.0", "id": id, key: value })).into()).unwrap()
    };
    if method == "tools/call" && mock.has_forgotten_session.swap(false, Relaxed) {
        return Response::builder().status(404).body(Body::empty()).unwrap();
    }
    match (method, headers.get("last-event-id")) {
        ("initialize", _) => {
            let info = json!({ "name": "h", "version": "1" });
            reply(
                "result",
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": info }),
            )
        }
        ("tools/list", _) if mock.is_busy.load(Relaxed) => reply("error", json!({ "code": -32000, "message": "busy" })),
        ("tools/call", _) if request["params"]["arguments"]["hold"] == true => {
            mock.release.notified().await;
            reply("result", json!({ "structuredContent": 2 }))
        }
        ("tools/list", _) => {
            reply("result", json!({ "tools": [{ "name": "pay" }, { "name": "fail" }, { "name": "look" }] }))
        }
        ("tools/call", _) if request["params"]["name"] == "look" => {
            reply("result", json!({ "structuredContent": [1] }))
        }
        ("tools/call", _) if request["params"]["name"] == "pay" => {
            events(format!("id: {id}\nretry: 1\ndata:\n\n").into())
        }
        ("tools/call" | "ping", _) => reply("error", json!({ "code": -32603, "message": "no" })),
        ("GET", Some(event)) => {
            let result =
                json!({ "jsonrpc": "2.0", "id": event.to_str().unwrap(), "result": { "structuredContent": 1 } });
            events(format!("data: {result}\n\n").into())
        }
        ("GET", None) => {
            let notice = stream::once(async move {
                mock.announce.notified().await;
                std::io::Result::Ok("data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n")
            });
            events(Body::from_stream(stream::iter([Ok("retry: 1\n\n")]).chain(notice)))
        }
        _ => Response::builder().status(202).body(Body::empty()).unwrap(),
    }
}

async fn start() -> (Rig, Arc<Mock>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let remote = Remote { url: format!("http://{}/mcp", listener.local_addr().unwrap()), ..Remote::default() };
    let mock = Arc::new(Mock::default());
    let router = Router::new().route("/mcp", any(respond)).with_state(mock.clone());
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    let config = ServerConfig { endpoint: Endpoint::Http(remote), ..server("h", Exposure::Global, program("")) };
    (Rig::start(&[config]).await, mock)
}

#[tokio::test]
async fn a_broken_stream_is_resumed_without_sending_the_call_again() {
    let (rig, mock) = start().await;
    assert_eq!(rig.text_and_effect("pay", json!({})).await, ("1".into(), Effect::Done));
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn the_servers_own_stream_is_opened_again_and_shutdown_ends_the_session() {
    let (rig, mock) = start().await;
    for listings in [2, 3] {
        mock.announce.notify_one();
        mock.until("tools/list", listings).await;
    }
    rig.upstreams.shutdown().await;
    mock.until("DELETE", 1).await;
}

#[tokio::test]
async fn a_server_without_ping_keeps_its_session() {
    let (rig, mock) = start().await;
    for listings in [2, 3] {
        assert_reply(rig.text_and_effect("fail", json!({})).await, Effect::Refused, &["JSON-RPC error"]);
        mock.until("tools/list", listings).await;
    }
    assert_eq!(mock.count("initialize"), 1);
}

#[tokio::test]
async fn a_result_on_several_lines_is_passed_on_as_one() {
    let (rig, _) = start().await;
    let text = rig.text("look", json!({})).await;
    assert!(!text.contains('\n') && serde_json::from_str::<Value>(&text).unwrap() == json!([1]), "{text}");
}

#[tokio::test]
async fn a_busy_server_keeps_its_running_calls() {
    let (rig, mock) = start().await;
    let disturb = async {
        mock.until("tools/call", 1).await;
        mock.is_busy.store(true, Relaxed);
        // The second check begins only once the first has been judged.
        for listings in [2, 3] {
            rig.text("fail", json!({})).await;
            mock.until("tools/list", listings).await;
        }
        mock.release.notify_one();
    };
    assert_eq!(tokio::join!(rig.text("look", json!({ "hold": true })), disturb).0, "2");
}

#[tokio::test]
async fn a_call_that_an_expired_session_never_answers_ends_as_unknown() {
    let (rig, mock) = start().await;
    let expire = async {
        mock.until("tools/call", 1).await;
        mock.has_forgotten_session.store(true, Relaxed);
        rig.text_and_effect("look", json!({})).await.1
    };
    let (held, next) = tokio::join!(rig.text_and_effect("look", json!({ "hold": true })), expire);
    assert_eq!((held.1, next), (Effect::Unknown, Effect::Done));
}
