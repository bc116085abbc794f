//! A call goes only to the browser, tab and element that its caller means.

use codecell_browser::{Effect, Expected, IssuedIds, Reply, Visit};
use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{self, Harness, Run, assert_contains, fields, navigate, ref_of};

const PAGE: &str = "<button onclick='seen.push(1)'>Pay</button>";

fn click() -> Value {
    act("click", json!({ "selector": "button" }))
}

fn in_scope(visit: &Visit) -> Option<Expected> {
    Some(Expected::Scope { scope: visit.scope.clone() })
}

fn unchanged(visit: &Visit, location: &str) -> Option<Expected> {
    Some(Expected::Unchanged {
        scope: visit.scope.clone(),
        location: codecell_browser::Location::At(location.into()),
        revision: visit.revision,
    })
}

#[track_caller]
fn assert_not_sent(reply: Reply, cause: &str) {
    assert_eq!(reply.effect, Effect::NotSent, "{:?}", reply.outcome);
    assert_contains(&reply.outcome.unwrap_err(), cause);
}

#[tokio::test]
async fn ids_of_an_earlier_browser_are_refused_and_new_ones_are_higher() {
    let h = Harness::new().await;
    let url = h.serve("/", PAGE);
    let earlier = support::browser(json!({}), &h.state_dir);
    let mut run = Run::new(&earlier, "a");
    run.visit(navigate(&url)).await;
    let old = ref_of(&run.snapshot().await, "Pay");
    earlier.shutdown().await;
    assert_not_sent(run.call(None, act("click", json!({ "ref": old }))).await, "earlier browser");
    assert_eq!(run.call(None, json!({ "action": "status" })).await.outcome.unwrap()["running"], false);

    run.browser = &h.browser;
    let mut other = Run::new(&h.browser, "b");
    other.visit(navigate(&url)).await;
    assert_eq!(ref_of(&other.snapshot().await, "Pay"), old);
    for input in [
        json!({ "action": "text", "targetId": "t1" }),
        json!({ "action": "act", "request": { "kind": "click", "ref": format!("@{old}") } }),
        act("batch", json!({ "actions": [{ "kind": "fill", "fields": [{ "ref": old.replace('e', "ax") }] }] })),
        act("drag", json!({ "startSelector": "button", "endRef": old })),
        json!({ "action": "download", "ref": old }),
        json!({ "action": "screenshot", "ref": old }),
    ] {
        assert_contains(&run.locate(None, input.clone()).await.unwrap_err(), "earlier browser");
        assert_not_sent(run.call(None, input).await, "earlier browser");
    }
    let listed = run.call(None, json!({ "action": "tabs" })).await.outcome.unwrap()["tabs"][0].take();
    assert_eq!(listed["suggestedTargetId"], listed["targetId"]);
    let new = ref_of(&run.snapshot().await, "Pay");
    let reply = run.call(None, act("click", json!({ "ref": new, "targetId": listed["targetId"] }))).await;
    assert_eq!(reply.effect, Effect::Done);
    assert_eq!(other.call(None, act("click", json!({ "ref": old }))).await.effect, Effect::Done);
    assert_eq!(read(&h, "seen").await, json!([1, 1]));

    let mut stored = Run::new(&h.browser, "c");
    stored.issued_ids.push(IssuedIds { source: String::new(), instance: String::new(), counts: Vec::new() });
    assert_not_sent(stored.call(None, act("click", json!({ "ref": new }))).await, "earlier browser");
    let opened = stored.call(None, json!({ "action": "open", "url": url })).await.outcome.unwrap();
    assert_eq!(opened["tabId"], "t1001");
    let fresh = ref_of(&stored.snapshot().await, "Pay");
    assert_eq!(
        stored.call(None, act("click", json!({ "ref": fresh, "targetId": "t1001" }))).await.effect,
        Effect::Done
    );
    h.finish().await;
}

#[tokio::test]
async fn after_a_restart_only_a_navigation_goes_on_unless_the_run_stopped_the_browser() {
    let h = Harness::new().await;
    let url = h.serve("/", PAGE);
    let (mut run, mut other) = (Run::new(&h.browser, "a"), Run::new(&h.browser, "b"));
    let visit = run.visit(navigate(&url)).await;
    let instance = |scope: &str| Some(Expected::Instance { scope: scope.into() });
    assert_eq!(run.call(instance(&visit.scope), click()).await.effect, Effect::Done);
    assert_not_sent(run.call(instance(""), click()).await, "restarted");
    other.call(None, json!({ "action": "stop" })).await;
    assert_not_sent(run.call(instance(&visit.scope), click()).await, "restarted");
    assert_eq!(run.locate(in_scope(&visit), navigate(&url)).await.unwrap().visit, None);
    assert_eq!(h.call(json!({ "action": "status" })).await["running"], false);

    let next = run.call(instance(&visit.scope), navigate(&url)).await.observation.visit.unwrap();
    assert_not_sent(run.call(instance(&visit.scope), json!({ "action": "close" })).await, "restarted");
    run.call(None, json!({ "action": "stop" })).await;
    assert_eq!(run.call(instance(&next.scope), json!({ "action": "text" })).await.effect, Effect::Done);
    h.finish().await;
}

#[tokio::test]
async fn a_call_runs_in_the_expected_tab_whichever_is_current() {
    let h = Harness::new().await;
    let url = h.serve("/", PAGE);
    let open = json!({ "action": "open", "url": url, "label": "shop" });
    let mut run = Run::new(&h.browser, "a");
    let (first, second) = (run.visit(open.clone()).await, run.visit(open).await);
    assert_eq!(run.locate(in_scope(&first), click()).await.unwrap().visit.unwrap().scope, first.scope);
    assert_eq!(run.locate(None, click()).await.unwrap().visit.unwrap().scope, second.scope);
    assert_eq!(run.call(in_scope(&first), click()).await.observation.visit.unwrap().scope, first.scope);
    let by_label = json!({ "action": "text", "targetId": "shop" });
    assert_not_sent(run.call(in_scope(&first), by_label).await, "no longer names");
    assert_contains(&run.locate(None, json!({ "action": "text", "targetId": "none" })).await.unwrap_err(), "No tab");

    h.call(json!({ "action": "close", "targetId": "t1" })).await;
    assert_eq!(run.locate(in_scope(&first), click()).await.unwrap().visit, None);
    for input in [click(), json!({ "action": "close" }), act("close", json!({}))] {
        assert_not_sent(run.call(in_scope(&first), input).await, "was closed");
    }
    assert_eq!(read(&h, "seen").await, json!([]));
    let reply = run.call(unchanged(&first, "elsewhere"), navigate(&url)).await;
    assert_eq!(reply.effect, Effect::Done);
    assert!(![first.scope, second.scope].contains(&reply.observation.visit.unwrap().scope), "it took over a tab");
    h.finish().await;
}

#[tokio::test]
async fn nothing_is_sent_to_a_page_that_has_changed() {
    let h = Harness::new().await;
    let url = h.serve("/", PAGE);
    let mut run = Run::new(&h.browser, "a");
    let visit = run.visit(navigate(&url)).await;
    for _ in 0..2 {
        assert_eq!(run.call(unchanged(&visit, &url), click()).await.effect, Effect::Done);
    }
    assert_not_sent(run.call(unchanged(&visit, &h.url("/other")), click()).await, &format!("now at {url}"));
    h.call(act("hover", json!({ "selector": "button" }))).await;
    for input in [click(), act("evaluate", json!({ "fn": "seen.push(2)" })), navigate(&url), act("close", json!({}))] {
        assert_not_sent(run.call(unchanged(&visit, &url), input).await, "Another cell");
    }
    assert_eq!(read(&h, "seen").await, json!([1, 1]));
    h.finish().await;
}

#[tokio::test]
async fn an_act_that_waits_does_not_land_on_the_page_of_another_caller() {
    let h = Harness::new().await;
    let mut run = Run::new(&h.browser, "a");
    let in_batch = act("batch", json!({ "actions": [{ "kind": "hover", "selector": "p" }, click()] }));
    for (path, input, effect) in [("/one", click(), Effect::NotSent), ("/two", in_batch, Effect::Unknown)] {
        // An act scrolls to its element, and so shows that it has begun to wait.
        let covered = format!(
            "<p style='position:fixed;z-index:2'>Text</p><div style='position:fixed;inset:0;z-index:1'></div>
            <div style='height:5000px'></div>{PAGE}<script>onscroll = () => fetch('{path}-scrolled')</script>"
        );
        let url = h.serve(path, &covered);
        let visit = run.visit(navigate(&url)).await;
        let reload = async {
            h.requested(&format!("{path}-scrolled")).await;
            h.serve(path, PAGE);
            h.browser.call(fields(navigate(&url))).await.unwrap();
        };
        let (reply, ()) = tokio::join!(run.call(unchanged(&visit, &url), input), reload);
        assert_eq!(reply.effect, effect);
        assert_contains(&format!("{:?}", reply.outcome), "Another cell");
        assert_eq!(read(&h, "seen").await, json!([]));
    }
    h.finish().await;
}
