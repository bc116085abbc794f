//! Popups, and what could take a tab's place.

use serde_json::json;

use crate::acts::act;
use crate::support::Harness;

#[tokio::test]
async fn a_dialog_that_a_popup_opens_at_once_is_reported() {
    let h = Harness::new().await;
    h.serve("/popup", "<script>alert('First thing')</script>");
    h.visit("<a href=/popup target=_blank>Open</a>").await;
    h.call(act("click", json!({ "selector": "a" }))).await;
    h.requested("/popup").await;
    let blocked = h.call(act("wait", json!({ "text": "never", "targetId": "t2" }))).await;
    assert_eq!(blocked["browserState"]["dialogs"]["pending"][0]["message"], "First thing");
    h.finish().await;
}

#[tokio::test]
async fn a_tab_keeps_its_handles_across_a_prerendered_page_and_another_site() {
    let h = Harness::new().await;
    h.serve("/next", &format!("<a href={}>On</a>", h.other_url("/last")));
    h.serve("/last", "Last");
    let rules = r#"<script type=speculationrules>{"prerender": [{"urls": ["/next"]}]}</script><a href=/next>On</a>"#;
    let opened = h.call(json!({ "action": "open", "url": h.serve("/first", rules), "label": "kept" })).await;
    for url in [h.url("/next"), h.other_url("/last")] {
        assert_eq!(h.call(act("click", json!({ "selector": "a", "targetId": "kept" }))).await["url"], url);
    }
    let tabs = h.call(json!({ "action": "tabs" })).await;
    assert_eq!((&tabs["tabCount"], &tabs["tabs"][0]["tabId"]), (&json!(1), &opened["tabId"]));
    h.finish().await;
}
