use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

/// Some fields of each entry of a log.
async fn entries(h: &Harness, input: Value, fields: &[&str]) -> Value {
    let details = h.call(input).await;
    let text = details["text"].as_str().unwrap();
    let log: Value = serde_json::from_str(&text[text.find("\n{").unwrap()..=text.rfind('}').unwrap()]).unwrap();
    let entries = log.as_object().unwrap().values().next().unwrap().as_array().unwrap();
    entries.iter().map(|entry| fields.iter().map(|field| entry[field].clone()).collect::<Value>()).collect()
}

#[tokio::test]
async fn logs_cover_the_first_load_and_other_origins_and_are_bounded() {
    let h = Harness::new().await;
    h.serve("/frame", "<script>console.warn('framed'); throw 'bare'</script>");
    let page = h.serve(
        "/top",
        &format!(
            "<script>console.log('top', 1, null, undefined, {{ a: 1 }}, [2]); throw new TypeError('a: b')</script>
            <iframe src='{}'></iframe>",
            h.other_url("/frame")
        ),
    );
    let url = h.respond("/moved", &format!("302 Found\r\nLocation: {page}"), "");
    h.call(json!({ "action": "open", "url": url })).await;
    h.call(act("wait", json!({ "loadState": "networkidle" }))).await;
    assert_eq!(
        entries(&h, json!({ "action": "console" }), &["type", "text"]).await,
        json!([["log", "top 1 null undefined {a: 1} [2]"], ["warning", "framed"]])
    );
    assert_eq!(
        entries(&h, json!({ "action": "errors" }), &["name", "message"]).await,
        json!([["TypeError", "a: b"], ["", "bare"]])
    );
    assert_eq!(
        entries(&h, json!({ "action": "requests", "filter": "document" }), &["url", "status", "ok"]).await,
        json!([[url, 302, false], [page, 200, true], [h.other_url("/frame"), 200, true]])
    );
    read(&h, "for (let i = 0; i < 600; i++) console.info({ i }); console.error('x'.repeat(1e5)); return 0").await;
    assert_eq!(h.call(json!({ "action": "console" })).await["messageCount"], 500);
    let long = entries(&h, json!({ "action": "console", "level": "error" }), &["text"]).await;
    assert_eq!(long, json!([["x".repeat(2000) + "…"]]));
    assert_contains(&h.error(json!({ "action": "console", "level": "loud" })).await, "`level` must be");
    h.finish().await;
}

#[tokio::test]
async fn networkidle_waits_for_answers_but_not_for_unread_bodies_or_workers() {
    let h = Harness::new().await;
    h.respond("/unread", "200 OK\r\nCache-Control: no-store", &"x".repeat(4 << 20));
    h.respond("/worker.js", "200 OK\r\nContent-Type: text/javascript", "");
    h.visit("<script>fetch('/unread').then((r) => seen.push(r)); seen.push(new Worker('/worker.js'))</script>").await;
    let idle = |limit: u64| act("wait", json!({ "loadState": "networkidle", "timeoutMs": limit }));
    h.call(idle(30_000)).await;
    read(&h, "void fetch('/held').then((r) => r.text())").await;
    assert_contains(&h.error(idle(1000)).await, "ran out");
    h.respond("/held", "200 OK", "late");
    h.call(idle(30_000)).await;
    h.finish().await;
}
