use futures::{future::BoxFuture, poll};
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use super::*;
use crate::{
    catalog::Catalog,
    config::{Endpoint, Exposure, Program},
    tool::{Outcome, to_json},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/host/src/upstream/test-server.mjs");

fn program(mode: &str) -> Program {
    let env = [("TOKEN".into(), "correct-horse".into())].into();
    Program { command: "node".into(), args: vec![SCRIPT.into(), mode.into()], env, cwd: Some("/".into()) }
}

fn server(name: &str, exposure: Exposure, program: Program) -> ServerConfig {
    let endpoint = Endpoint::Stdio(program);
    ServerConfig { name: name.into(), endpoint, timeout: None, exposure, supports_parallel_calls: false }
}

struct Rig {
    upstreams: Upstreams,
    catalog: Catalog,
}

impl Rig {
    async fn start(configs: &[ServerConfig]) -> Self {
        let upstreams = Upstreams::start(configs, Path::new("unused"));
        // Not `ready`, whose limit a loaded machine could reach.
        join_all(upstreams.servers.iter().map(|server| server.settled())).await;
        Self { catalog: Catalog::new(upstreams.sources()), upstreams }
    }

    async fn one(exposure: Exposure) -> Self {
        Self::start(&[server("s", exposure, program(""))]).await
    }

    fn call(&self, name: &str, input: Value) -> BoxFuture<'static, Outcome> {
        self.catalog.prepare(name, &to_json(&input)).unwrap().send()
    }

    /// The JSON text of the value, or the message of the error.
    async fn text(&self, name: &str, input: Value) -> String {
        self.call(name, input).await.map_or_else(|error| format!("error: {error}"), |json| json.get().to_owned())
    }

    async fn answered_with(&self, name: &str, result: &str) -> String {
        self.text(name, json!({ "text": reply(result) })).await
    }

    /// A connection that closes when the server's own child process ends.
    async fn grandchild(&self) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        self.call("child", json!({ "port": listener.local_addr().unwrap().port() })).await.unwrap();
        listener.accept().await.unwrap().0
    }
}

fn reply(result: &str) -> String {
    format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":ID}}\r\n")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}

#[tokio::test]
async fn a_global_result_follows_the_first_rule_that_fits() {
    let rig = Rig::one(Exposure::Global).await;
    let mixed =
        r#"{"content":[{"type":"text","text":"a"},{"type":"hologram","n":1.50,"big":12345678901234567890123}]}"#;
    for (result, expected) in [
        (r#"{"content":[{"type":"text","text":"no"}],"structuredContent":{},"isError":true}"#, "error: no"),
        (r#"{"structuredContent":{"why":1},"isError":true}"#, r#"error: raw failed: {"why":1}"#),
        (r#"{"content":null,"structuredContent":{"b":1,"a":2}}"#, r#"{"b":1,"a":2}"#),
        (r#"{"content":[{"type":"text","text":"{}"},{"type":"text","text":"\ud83d"}]}"#, "\"{}\\n\u{fffd}\""),
        (mixed, mixed),
    ] {
        assert_eq!(rig.answered_with("raw", result).await, expected);
    }
    assert_eq!(rig.text("where", json!({})).await, r#"["/","correct-horse"]"#);
    assert_eq!(rig.text("ping", json!({})).await, "{}");
}

#[tokio::test]
async fn a_namespaced_result_loses_only_its_metadata() {
    let rig = Rig::one(Exposure::Namespace).await;
    let result = rig.answered_with("MCP.s.raw", r#"{"_meta":{},"content":[{"x":1}],"isError":true}"#).await;
    assert_eq!(result, r#"{"content":[{"x":1}],"isError":true}"#);
    assert_eq!(rig.text("MCP.s.resources.list", json!({})).await, r#"{"resources":[{"uri":"a"},{"uri":"b"}]}"#);
    assert!(rig.catalog.describe("MCP.s.prompts.list").is_err());
    assert!(rig.catalog.describe("MCP.s.deep").is_ok() && rig.catalog.describe("MCP.s.raw2").is_err());
}

#[tokio::test]
async fn an_unreadable_reply_fails_only_its_call() {
    let rig = Rig::one(Exposure::Global).await;
    let mut bystander = rig.call("hang", json!({}));
    assert!(poll!(&mut bystander).is_pending());
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    for (line, expected) in [
        (reply(r#"{"structuredContent":{"id":0,"s":"\"}","n":NaN}}"#), "not valid JSON"),
        (reply(r#"{"content":"prose"}"#), "form that MCP requires"),
        (reply(r#""prose""#), "form that MCP requires"),
        (reply("null"), "neither a result nor an error"),
        ("{\"jsonrpc\":\"2.0\",\"id\":\"ID\",\"result\":{\"a\":\"cut\n".into(), "not valid JSON"),
        ("{\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":\"just text\"}\n".into(), "just text"),
        (reply(r#""","error":{"message":"the real cause"}"#), "the real cause"),
        (format!("{{\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":{deep}}}\n"), "recursion limit"),
    ] {
        assert_has(
            &rig.text("raw", json!({ "text": line })).await,
            &["error: raw failed on MCP server \"s\"", expected],
        );
    }
    assert_has(&rig.text("huge", json!({ "bytes": transport::MAX_MESSAGE_BYTES })).await, &["larger than 128 MiB"]);
    assert_eq!(rig.answered_with("raw", &format!("{{\"structuredContent\":{deep}}}")).await, deep);
    assert!(poll!(&mut bystander).is_pending());
}

#[tokio::test]
async fn a_reply_with_no_id_fails_the_call_that_is_left_over() {
    let rig = Rig::one(Exposure::Global).await;
    let lost = rig.text("raw", json!({ "text": "{\"jsonrpc\":\"2.0\",\"result\":{\"cut\n" }));
    let (lost, other) = futures::join!(lost, rig.text("events", json!({})));
    assert_has(&lost, &["error: raw failed"]);
    assert_eq!(other, "[]");
}

#[tokio::test]
async fn stray_output_is_skipped() {
    let rig = Rig::one(Exposure::Global).await;
    let noise = "\n{\"id\":ID,\"result\":\"a log line\"}\n{ a: \"b\n\
                 {\"jsonrpc\":\"2.0\",\"id\":null,\"result\":[]}\n\
                 {\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32601}}\nworking... ";
    let text = format!("{noise}{}", reply(r#"{"structuredContent":1}"#));
    assert_eq!(rig.text("raw", json!({ "text": text })).await, "1");
}

#[tokio::test]
async fn serial_calls_wait_their_turn_and_a_dropped_call_is_cancelled() {
    let rig = Rig::one(Exposure::Namespace).await;
    let mut calls = ["hang", "hang", "events"].map(|name| rig.call(&format!("MCP.s.{name}"), json!({})));
    for call in &mut calls {
        assert!(poll!(call).is_pending());
    }
    let [running, queued, events] = calls;
    drop((queued, running));
    assert_has(events.await.unwrap().get(), &[r#"["hang","cancelled"]"#]);
}

#[tokio::test]
async fn a_timeout_names_the_tool_and_the_limit() {
    let config =
        ServerConfig { timeout: Some(Duration::from_millis(20)), ..server("s", Exposure::Global, program("")) };
    let rig = Rig::start(&[config]).await;
    assert_has(&rig.text("hang", json!({})).await, &["hang failed", "timeoutMs of 20 ms"]);
}

#[tokio::test]
async fn a_death_fails_every_call_even_if_a_child_holds_the_pipes() {
    let rig = Rig::one(Exposure::Global).await;
    let mut grandchild = rig.grandchild().await;
    let changes = rig.upstreams.changes();
    let (pending, fatal) = futures::join!(rig.text("hang", json!({})), rig.text("die", json!({})));
    for message in [pending, fatal, rig.text("events", json!({})).await, rig.upstreams.warnings().concat()] {
        assert_has(&message, &["\"s\" has stopped", "exit status: 3", "cannot sign in with $TOKEN"]);
    }
    assert!(changes.has_changed().unwrap());
    assert_eq!(rig.upstreams.sources().len(), 1);
    assert_eq!(grandchild.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn shutdown_ends_processes_that_ignore_requests_to_stop() {
    let rig = Rig::one(Exposure::Global).await;
    let mut grandchild = rig.grandchild().await;
    rig.upstreams.shutdown().await;
    assert_eq!(grandchild.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn servers_that_cannot_start_are_named_and_the_others_work() {
    let named = |name, program| server(name, Exposure::Namespace, program);
    let rig = Rig::start(&[
        named("missing", Program { command: "no-such-program".into(), ..program("") }),
        named("one-string", Program { command: "node server.mjs".into(), ..program("") }),
        named("lost", Program { cwd: Some("/no/such/folder".into()), ..program("") }),
        named("crash", program("crash")),
        named("endless", program("endless")),
        ServerConfig { endpoint: Endpoint::Unusable("not supported".into()), ..named("remote", program("")) },
        named("toolless", program("toolless")),
    ])
    .await;
    let warnings = rig.upstreams.warnings();
    let expected = [
        ["\"missing\" failed to start", "not found"],
        ["\"one-string\"", "\"args\""],
        ["\"lost\"", "/no/such/folder, is not a folder"],
        ["\"crash\"", "cannot sign in"],
        ["\"endless\"", "does not end"],
        ["\"remote\"", "not supported"],
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    warnings.iter().zip(expected).for_each(|(warning, parts)| assert_has(warning, &parts));
    assert_has(&rig.text("MCP.toolless.resources.list", json!({})).await, &["\"uri\""]);
}

#[tokio::test]
async fn a_late_server_is_not_waited_for_and_joins_later() {
    let gate = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let env = [("PORT".into(), gate.local_addr().unwrap().port().to_string())].into();
    let mut upstreams =
        Upstreams::start(&[server("late", Exposure::Global, Program { env, ..program("gated") })], Path::new("unused"));
    let mut changes = upstreams.changes();
    let held = gate.accept().await.unwrap();
    assert!(poll!(Box::pin(upstreams.ready())).is_pending());
    upstreams.start_deadline = Instant::now() + Duration::from_millis(1);
    upstreams.ready().await;
    assert_has(&upstreams.warnings().concat(), &["\"late\" is still starting"]);
    assert!(upstreams.sources().is_empty());
    drop(held);
    changes.changed().await.unwrap();
    assert_eq!((upstreams.sources().len(), upstreams.warnings().len()), (1, 0));
}
