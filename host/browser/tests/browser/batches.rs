use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

fn script(source: &str) -> Value {
    json!({ "kind": "evaluate", "fn": source })
}

fn batch(actions: &[Value]) -> Value {
    act("batch", json!({ "actions": actions }))
}

#[tokio::test]
async fn a_malformed_batch_runs_nothing_and_a_failure_ends_a_sound_one() {
    let h = Harness::new().await;
    h.visit("").await;
    let push = || script("seen.push(1)");
    let nest = |depth| (0..depth).fold(push(), |inner, _| batch(&[inner]));
    for (bad, reason) in [
        (json!({ "kind": "click" }), "ACT_INVALID_REQUEST: At actions[1]"),
        (json!({ "kind": "navigate" }), "ACT_KIND_REQUIRED"),
        (json!({ "action": "snapshot" }), "acts only"),
        (json!("click"), "array of objects"),
        (batch(&[json!({ "kind": "close", "targetId": "t99" })]), "ACT_TARGET_ID_MISMATCH"),
        (batch(&vec![push(); 99]), "1 to 100"),
        (nest(6), "at most 5 deep"),
    ] {
        assert_contains(&h.error(batch(&[push(), bad])).await, reason);
    }
    assert_eq!(read(&h, "seen").await, json!([]));
    let mut failing = batch(&[nest(5), batch(&[script("absent"), push()]), push()]);
    let stopped = h.call(failing.clone()).await;
    assert_eq!((&stopped["results"][0], stopped["results"].get(2)), (&json!({ "ok": true }), None));
    assert_contains(stopped["results"][1]["error"].as_str().unwrap(), "absent is not defined");
    assert_eq!(stopped.get("aborted"), None);
    failing["stopOnError"] = false.into();
    assert_eq!(h.call(failing).await["results"][2], json!({ "ok": true }));
    assert_eq!(read(&h, "seen").await, json!([1, 1, 1]));
    h.finish().await;
}

#[tokio::test]
async fn every_main_frame_navigation_ends_a_batch() {
    let h = Harness::new().await;
    let page = "<a href=/next>Go</a><iframe></iframe>";
    h.serve("/next", page);
    let later = || script("seen.push(1)");
    for leave in [
        json!({ "kind": "click", "selector": "a" }),
        script(&format!("location = {:?}", h.other_url("/next"))),
        script("location.reload()"),
        script("history.pushState(1, '')"),
        batch(&[script("history.pushState(1, '', '/route')"), later()]),
    ] {
        h.visit(page).await;
        let details = h.call(batch(&[script("frames[0].location = '/next'"), leave.clone(), later()])).await;
        let url = &details["url"];
        assert_eq!(
            details["results"],
            json!([{ "ok": true }, { "ok": true, "navigated": true, "url": url }]),
            "{leave}"
        );
        assert_eq!(details["aborted"], json!({ "reason": "navigation", "afterAction": 2, "url": url, "skipped": 1 }));
        assert_contains(details["pageState"]["text"].as_str().unwrap(), "link \"Go\"");
        assert_eq!(read(&h, "seen").await, json!([]));
    }
    let last = h.call(batch(&[script("location.reload()")])).await;
    assert_eq!((last.get("aborted"), last["pageState"].is_object()), (None, true));
    let closed = h.call(batch(&[batch(&[json!({ "kind": "close" }), later()])])).await;
    assert_eq!((&closed["aborted"]["reason"], &closed["aborted"]["skipped"]), (&json!("closed"), &json!(1)));
    h.finish().await;
}

#[tokio::test]
async fn a_dialog_drops_the_rest_of_a_batch_and_shows_how_far_it_got() {
    let h = Harness::new().await;
    h.visit("").await;
    let details = h.call(batch(&[script("1"), script("alert('Hi')"), script("2")])).await;
    assert_eq!((&details["blockedByDialog"], &details["results"]), (&json!(true), &json!([{ "ok": true }])));
    h.finish().await;
}

#[tokio::test]
async fn entries_inherit_the_timeout_and_outlast_a_replace_state_that_keeps_the_url() {
    let h = Harness::new().await;
    h.visit("").await;
    let wait = json!({ "kind": "wait", "text": "Never" });
    let own = json!({ "kind": "wait", "text": "Never", "timeoutMs": 600 });
    let actions = [script("history.replaceState(1, '')"), batch(&[wait]), own];
    let details = h.call(act("batch", json!({ "actions": actions, "timeoutMs": 900, "stopOnError": false }))).await;
    assert_eq!(details["results"][0], json!({ "ok": true }));
    assert_contains(&details["results"][1].to_string(), "after 900 ms");
    assert_contains(&details["results"][2].to_string(), "after 600 ms");
    let moved = h.call(batch(&[script("history.replaceState(1, '', '/moved')"), script("1")])).await;
    assert_eq!(moved["aborted"]["reason"], "navigation");
    h.finish().await;
}
