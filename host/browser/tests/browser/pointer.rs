use serde_json::json;

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

const CARD: &str = "<p id=card draggable=true ondragstart='event.dataTransfer.setData(`text/plain`, `card`)'
    onclick='seen.push(`click`)'>Card</p>";
const BIN: &str = "<p id=bin ondragover='return false' ondrop='event.preventDefault();
    top.postMessage(event.dataTransfer.getData(`text/plain`), `*`)'>Bin</p>";
const LISTEN: &str = "<script>onmessage = (e) => seen.push(e.data)</script>";
const GAP: &str = "<div style='height:2000px'></div>";

#[tokio::test]
async fn hover_scroll_and_coordinates_reach_what_they_name() {
    let h = Harness::new().await;
    h.visit(&format!(
        "<canvas style='position:fixed; left:300px; top:0' onmouseup='seen.push([event.offsetX, event.detail])'></canvas>
        <b id=lost style='position:fixed; top:-99px'>Lost</b>{GAP}
        <div style='height:99px; overflow:auto'>{GAP}<b id=deep>Deep</b></div>{GAP}<b id=menu>Menu</b>"
    ))
    .await;
    h.call(act("scrollIntoView", json!({ "selector": "#deep" }))).await;
    let hit = "const { x, y } = deep.getBoundingClientRect(); return document.elementFromPoint(x + 2, y + 5).id";
    assert_eq!(read(&h, hit).await, "deep");
    h.call(act("hover", json!({ "selector": "#menu" }))).await;
    assert_eq!(read(&h, "menu.matches(':hover')").await, true);
    h.call(act("clickCoords", json!({ "x": 330, "y": 9, "doubleClick": true, "delayMs": 1 }))).await;
    assert_eq!(read(&h, "seen").await, json!([[30, 1], [30, 2]]));
    for kind in ["hover", "scrollIntoView"] {
        let error = h.error(act(kind, json!({ "selector": "#lost", "timeoutMs": 2000 }))).await;
        assert_contains(&error, "outside the viewport");
    }
    h.finish().await;
}

#[tokio::test]
async fn html_drags_cross_scrolls_and_frames() {
    let h = Harness::new().await;
    let (near_bin, near_card) = (h.serve("/bin", BIN), h.serve("/card", CARD));
    let frame = |url: &str| format!("<iframe src={url}></iframe>");
    for (start, end) in [
        (CARD.into(), BIN.into()),
        (CARD.into(), frame(&near_bin)),
        (frame(&near_card), BIN.into()),
        (CARD.into(), frame(&h.other_url("/bin"))),
        (frame(&h.other_url("/card")), BIN.into()),
    ] {
        h.visit(&format!("{LISTEN}{start}{GAP}{end}")).await;
        let snapshot = h.call(json!({ "action": "snapshot" })).await;
        let ref_of = |text: &str| {
            let line = snapshot["text"].as_str().unwrap().lines().find(|line| line.contains(text)).unwrap();
            line.split("[ref=").nth(1).unwrap().split(']').next().unwrap().to_owned()
        };
        h.call(act("drag", json!({ "startRef": ref_of("Card"), "endRef": ref_of("Bin") }))).await;
        let dropped = h.try_call(act("wait", json!({ "fn": "seen.length", "timeoutMs": 5000 }))).await;
        assert!(dropped.is_ok(), "no drop from {start} to {end}");
        assert_eq!(read(&h, "seen").await, json!(["card"]));
    }
    h.finish().await;
}

#[tokio::test]
async fn a_pointer_drag_passes_under_its_own_overlay_and_a_failed_drag_lets_go() {
    let h = Harness::new().await;
    h.visit(&format!(
        "{CARD}<p id=grip style='user-select:none' onpointerdown='veil.hidden = false'>Grip</p><p id=slot>Slot</p>
        <div id=veil hidden style='position:fixed; inset:0' onpointerup='hidden = true;
          seen.push(document.elementFromPoint(event.x, event.y).id)'></div>
        <div style='position:relative'><p id=under>Under</p><div id=lid style='position:absolute; inset:0'></div></div>"
    ))
    .await;
    let drag = |from, to| act("drag", json!({ "startSelector": from, "endSelector": to, "timeoutMs": 3000 }));
    assert_contains(&h.error(drag("#grip", "#under")).await, "covered by <div#lid>");
    assert_contains(&h.error(drag("#card", "#absent")).await, "\"#absent\" was still not in the page");
    h.call(drag("#grip", "#slot")).await;
    assert_eq!(read(&h, "seen").await, json!(["slot"]));
    h.finish().await;
}

#[tokio::test]
async fn a_viewport_belongs_to_its_tab_and_outlives_navigation() {
    let h = Harness::new().await;
    h.visit("<script>onresize = () => seen.push(innerWidth)</script>").await;
    h.call(act("resize", json!({ "width": 432, "height": 321 }))).await;
    assert_eq!(read(&h, "seen.at(-1)").await, 432);
    h.visit("").await;
    assert_eq!(read(&h, "[innerWidth, innerHeight]").await, json!([432, 321]));
    let other = h.call(json!({ "action": "open", "url": "about:blank" })).await["tabId"].take();
    assert_ne!(read(&h, "innerWidth").await, 432);
    h.call(act("close", json!({}))).await;
    assert_contains(&h.error(json!({ "action": "focus", "targetId": other })).await, "No tab matches");
    for (kind, fields) in [
        ("resize", json!({ "width": 0, "height": 1 })),
        ("resize", json!({ "width": 1 })),
        ("clickCoords", json!({ "x": -1, "y": 1 })),
        ("drag", json!({ "startRef": "e1" })),
        ("hover", json!({})),
        ("fill", json!({ "fields": [] })),
    ] {
        assert_contains(&h.error(act(kind, fields)).await, "ACT_INVALID_REQUEST");
    }
    for kind in ["clickCoords", "fill", "resize", "close"] {
        assert_contains(&h.error(act(kind, json!({ "selector": "p" }))).await, "ACT_SELECTOR_UNSUPPORTED");
    }
    h.finish().await;
}

#[tokio::test]
async fn the_pointer_reaches_elements_on_a_phone_whose_visual_viewport_is_panned() {
    let h = Harness::new().await;
    h.call(json!({ "action": "emulate", "device": "iPhone 15" })).await;
    h.visit(&format!(
        "<meta name=viewport content='width=device-width,initial-scale=1'><div style='height:2500px;width:600px'></div>
        <button onclick='seen.push(visualViewport.offsetTop > 0)'>Go</button>{CARD}{BIN}{LISTEN}"
    ))
    .await;
    h.call(act("click", json!({ "selector": "button", "timeoutMs": 10_000 }))).await;
    h.call(act("hover", json!({ "selector": "#bin" }))).await;
    assert_eq!(read(&h, "bin.matches(':hover')").await, true);
    h.call(act("drag", json!({ "startSelector": "#card", "endSelector": "#bin" }))).await;
    h.call(act("wait", json!({ "fn": "seen.length === 2", "timeoutMs": 10_000 }))).await;
    assert_eq!(read(&h, "seen").await, json!([true, "card"]));
    h.finish().await;
}
