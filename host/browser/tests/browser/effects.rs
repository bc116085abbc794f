//! What a reply says of its call: the effect, the intent, the summary and the visit.

use codecell_browser::{Effect, Intent, Kind, Target};
use serde_json::json;

use crate::acts::{act, read};
use crate::support::{Harness, Run, assert_contains, fields, navigate, ref_of};

const WARNING: &str = "may have taken effect";

#[tokio::test]
async fn a_failure_is_unknown_only_once_something_has_gone_out() {
    let h = Harness::new().await;
    h.respond("/pay", "303 See Other\r\nLocation: http://blocked.localhost/", "");
    h.visit(
        "<form method=post action=/pay><button id=pay>Pay</button></form><button id=plain>Plain</button>
        <input id=off disabled><input id=deaf onbeforeinput='return false'><select><option>a</select>",
    )
    .await;
    let batch = |selectors: &[&str]| {
        let clicks: Vec<_> = selectors.iter().map(|s| json!({ "kind": "click", "selector": s })).collect();
        act("batch", json!({ "actions": clicks, "timeoutMs": 500 }))
    };
    let mut run = Run::new(&h.browser, "a");
    for (input, is_ok, effect) in [
        (act("click", json!({})), false, Effect::NotSent),
        (act("click", json!({ "selector": "#absent", "timeoutMs": 500 })), false, Effect::NotSent),
        (act("click", json!({ "ref": "e999" })), false, Effect::NotSent),
        (act("type", json!({ "selector": "#off", "text": "x", "timeoutMs": 500 })), false, Effect::NotSent),
        (act("type", json!({ "selector": "#plain", "text": "x" })), false, Effect::NotSent),
        (act("select", json!({ "selector": "select", "values": ["b"], "timeoutMs": 500 })), false, Effect::NotSent),
        (act("evaluate", json!({ "fn": "(" })), false, Effect::NotSent),
        (act("wait", json!({ "text": "never", "timeoutMs": 500 })), false, Effect::NotSent),
        (json!({ "action": "dialog", "accept": true, "dialogId": "d9" }), false, Effect::NotSent),
        (json!({ "action": "text", "selector": "(" }), false, Effect::NotSent),
        (batch(&["#absent", "#plain"]), true, Effect::Refused),
        (batch(&["#plain", "#absent"]), true, Effect::Unknown),
        (batch(&["#plain", "#plain"]), true, Effect::Done),
        (act("type", json!({ "selector": "#deaf", "text": "x" })), false, Effect::Unknown),
        (act("evaluate", json!({ "fn": "JSON.parse('(')" })), false, Effect::Unknown),
        (act("evaluate", json!({ "fn": "new Promise(() => {})", "timeoutMs": 500 })), false, Effect::Unknown),
        (act("click", json!({ "selector": "#pay" })), false, Effect::Unknown),
        (act("evaluate", json!({ "fn": "alert(1)" })), true, Effect::Done),
        (act("click", json!({ "selector": "#plain" })), true, Effect::Refused),
        (json!({ "action": "dialog", "accept": true }), true, Effect::Done),
    ] {
        let reply = run.call(None, input.clone()).await;
        assert_eq!((reply.outcome.is_ok(), reply.effect), (is_ok, effect), "{input}: {:?}", reply.outcome);
        if let Err(message) = reply.outcome {
            assert_eq!(message.matches(WARNING).count(), usize::from(effect == Effect::Unknown), "{message}");
        }
    }
    h.finish().await;
}

#[tokio::test]
async fn a_navigation_is_refused_if_its_failure_is_known() {
    let h = Harness::new().await;
    // Bound, so that no other server takes the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed_url = format!("http://{}/", closed.local_addr().unwrap());
    let redirect = h.respond("/away", "302 Found\r\nLocation: http://blocked.localhost/", "");
    let mut run = Run::new(&h.browser, "a");
    for (url, effect) in [
        ("http://blocked.localhost/", Effect::Refused),
        (&closed_url, Effect::Refused),
        (&redirect, Effect::Refused),
        (&h.url("/held"), Effect::Unknown),
    ] {
        let reply = run.call(None, json!({ "action": "navigate", "url": url, "timeoutMs": 3000 })).await;
        assert_eq!(reply.effect, effect, "{url}: {:?}", reply.outcome);
    }
    let reply = run.call(None, json!({ "action": "open", "url": closed_url })).await;
    assert_eq!((reply.effect, reply.observation.visit.unwrap().handles), (Effect::Refused, vec![]));
    h.finish().await;
}

#[tokio::test]
async fn a_click_is_unknown_if_the_browser_dies_and_counts_if_it_is_cancelled() {
    let h = Harness::new().await;
    let form = |path: &str| format!("<form method=post action={path}><button>Pay</button></form>");
    let click = || act("click", json!({ "selector": "button" }));
    let (mut run, mut other) = (Run::new(&h.browser, "a"), Run::new(&h.browser, "b"));
    let before = run.visit(navigate(&h.serve("/", &form("/held-1")))).await;
    tokio::select! {
        reply = other.call(None, click()) => panic!("{reply:?}"),
        () = h.requested("/held-1") => {}
    }
    let after = run.locate(None, click()).await.unwrap().visit.unwrap();
    assert_eq!((after.revision, after.is_own_revision), (before.revision + 1, false));

    h.visit(&form("/held-2")).await;
    let pid = h.call(json!({ "action": "status" })).await["pid"].take();
    let kill = async {
        h.requested("/held-2").await;
        crate::lifecycle::signal(&pid, libc::SIGKILL);
    };
    let (reply, ()) = tokio::join!(run.call(None, click()), kill);
    assert_eq!(reply.effect, Effect::Unknown);
    assert_contains(&reply.outcome.unwrap_err(), WARNING);
    assert_eq!(reply.observation.visit.unwrap().scope, before.scope);
    h.finish().await;
}

#[tokio::test]
async fn a_visit_says_where_a_call_ran_and_what_it_did() {
    let h = Harness::new().await;
    let url = h.serve("/", "<button onclick='seen.push(1)'>Pay</button><input aria-label=Email>");
    let mut run = Run::new(&h.browser, "a");
    let opened = run.visit(json!({ "action": "open", "url": url, "label": "shop" })).await;
    let raw = opened.scope.split_once('/').unwrap().1;
    assert_eq!(opened.handles, ["", "t1", "shop", raw].map(|word| format!("codecell/{word}")));
    assert_eq!((opened.revision, opened.is_own_revision), (1, true));

    let first = ref_of(&run.snapshot().await, "Pay");
    let flat = act("click", json!({ "ref": first, "targetId": "shop", "timeoutMs": 9000, "button": "left" }));
    let located = run.locate(None, flat.clone()).await.unwrap();
    assert_eq!(located.summary.as_deref(), Some("click \"Pay\""));
    let (located, clicked) = (located.visit.unwrap(), run.visit(flat).await);
    assert_eq!((located.revision, clicked.revision, &clicked.location), (1, 2, &url));
    assert_eq!(located.signatures, clicked.signatures);
    let body = run.visit(act("evaluate", json!({ "fn": "const n = 1; return n" }))).await;
    let failed = run.visit(act("evaluate", json!({ "fn": "(" }))).await;
    assert_eq!((body.revision, failed.revision), (3, 3));
    assert_eq!(read(&h, "seen").await, json!([1]));

    run.visit(navigate(&url)).await;
    let snapshot = run.snapshot().await;
    let (second, field) = (ref_of(&snapshot, "Pay"), ref_of(&snapshot, "Email"));
    assert_ne!(first, second);
    let nested = json!({ "action": "act", "profile": "openclaw", "request": { "ref": second, "kind": "click" } });
    assert_eq!(run.visit(nested).await.signatures, clicked.signatures);
    assert_ne!(run.visit(act("click", json!({ "ref": field }))).await.signatures, clicked.signatures);
    let typed = run.call(None, act("type", json!({ "ref": field, "text": "secret" }))).await.observation;
    assert_eq!(typed.summary.as_deref(), Some("type into \"Email\""));
    let retyped = run.visit(act("type", json!({ "ref": field, "text": "secret " }))).await;
    assert_ne!(typed.visit.unwrap().signatures, retyped.signatures);
    assert!(run.visit(json!({ "action": "close" })).await.handles.is_empty());
    h.finish().await;
}

#[tokio::test]
async fn input_alone_gives_the_intent_and_a_summary() {
    let h = Harness::new().await;
    let on = |kind, handle: &str| Some(Intent { kind, target: Target::Handle(handle.into()) });
    let (current, all) = (|kind| on(kind, "codecell/"), Some(Intent { kind: Kind::Read, target: Target::All }));
    let (pause, typing) = (json!({ "kind": "wait", "timeMs": 1 }), json!({ "kind": "type", "ref": "e1", "text": "x" }));
    let nested = json!({ "action": "act", "request": { "kind": "click", "selector": "#pay", "targetId": "t2" } });
    let open = json!({ "action": "open", "url": "about:blank" });
    let cases = [
        (nested, on(Kind::Act, "codecell/t2"), "click #pay"),
        (json!({ "action": "text", "profile": "openclaw", "targetId": "a" }), on(Kind::Read, "codecell/a"), "text"),
        (act("wait", json!({ "text": "Done" })), current(Kind::Read), "wait for text"),
        (act("wait", json!({ "fn": "ready" })), current(Kind::Act), "wait for fn"),
        (act("press", json!({ "key": "s" })), current(Kind::Act), "press a key"),
        (act("batch", json!({ "actions": [pause] })), current(Kind::Read), "batch of 1: wait"),
        (act("batch", json!({ "actions": [pause, typing] })), current(Kind::Act), "batch of 2: wait, type into e1"),
        (act("close", json!({})), current(Kind::Navigation), "close"),
        (json!({ "action": "requests", "clear": true }), current(Kind::Event), "requests"),
        (navigate("about:blank"), current(Kind::Navigation), "navigate about:blank"),
        (open, Some(Intent { kind: Kind::Navigation, target: Target::New }), "open about:blank"),
        (json!({ "action": "tabs" }), all, "tabs"),
        (json!({ "action": "stop" }), Some(Intent { kind: Kind::Navigation, target: Target::All }), "stop"),
        (act("click", json!({})), None, "click"),
    ];
    for (input, intent, summary) in cases {
        let input = fields(input);
        assert_eq!((h.browser.intent(&input), codecell_browser::summary(&input)), (intent, Some(summary.into())));
    }
    let long = codecell_browser::summary(&fields(navigate(&"é".repeat(500)))).unwrap();
    assert_eq!(long.chars().count(), 80);
}

#[test]
fn subjects_name_every_nested_act() {
    let input = json!({ "action": "act", "request": { "kind": "batch", "actions": [{ "kind": "wait", "fn": "1" }] } });
    let subjects = codecell_browser::subjects(&fields(input));
    assert_eq!(subjects, ["browser:act", "browser:act:batch", "browser:act:wait", "browser:act:evaluate"]);
    assert!(subjects.iter().all(|subject| codecell_browser::possible_subjects().contains(subject)));
}
