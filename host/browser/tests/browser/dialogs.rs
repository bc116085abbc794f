use serde_json::json;

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

#[tokio::test]
async fn dialogs_are_answered_during_a_load_in_frames_and_in_advance() {
    let h = Harness::new().await;
    let loaded = h.visit("<script>seen.push(prompt('Name?', 'anon'))</script>").await;
    assert_eq!(loaded["browserState"]["dialogs"]["pending"][0]["defaultValue"], "anon");
    assert_contains(&h.error(json!({ "action": "text" })).await, "the action `dialog`");
    assert_contains(&h.error(json!({ "action": "dialog", "accept": true, "dialogId": "d9" })).await, "open one is d1");
    assert_contains(&h.error(json!({ "action": "dialog" })).await, "needs `accept`");
    h.call(json!({ "action": "dialog", "accept": true })).await;
    assert_eq!(read(&h, "seen").await, json!(["anon"]));

    h.call(json!({ "action": "dialog", "accept": true, "promptText": "" })).await;
    assert_eq!(read(&h, "prompt('Again?', 'anon')").await, "");

    h.serve("/asks", "<script>onmessage = () => parent.postMessage(confirm('Framed?'), '*')</script>");
    h.visit(&format!(
        "<iframe src='{}'></iframe><script>onmessage = (e) => seen.push(e.data)</script>",
        h.other_url("/asks")
    ))
    .await;
    let waited = h.call(act("wait", json!({ "fn": "void (window.sent ??= !frames[0].postMessage(0, '*'))" }))).await;
    assert_eq!(waited["browserState"]["dialogs"]["pending"][0]["message"], "Framed?");
    h.call(json!({ "action": "dialog", "accept": true })).await;
    h.call(act("wait", json!({ "fn": "seen[0] === true" }))).await;

    let snapshot = h.call(json!({ "action": "snapshot" })).await;
    let recent = snapshot["browserState"]["dialogs"]["recent"].as_array().unwrap();
    assert_eq!(recent.iter().map(|dialog| &dialog["closedBy"]).collect::<Vec<_>>(), ["agent", "armed", "agent"]);
    h.finish().await;
}

#[tokio::test]
async fn navigate_reports_beforeunload_and_goes_on_only_when_it_is_accepted() {
    let h = Harness::new().await;
    let first = h.visit("<button onclick='onbeforeunload = (e) => e.preventDefault()'>Edit</button>").await;
    h.call(act("click", json!({ "selector": "button" }))).await;
    let next = h.serve("/next", "Next");
    for (accept, url) in [(false, &first["url"]), (true, &json!(next))] {
        let asked = h.call(json!({ "action": "navigate", "url": next })).await;
        assert_eq!(asked["browserState"]["dialogs"]["pending"][0]["type"], "beforeunload");
        h.call(json!({ "action": "dialog", "accept": accept })).await;
        assert_eq!(&read(&h, "location.href").await, url);
    }
    h.finish().await;
}
