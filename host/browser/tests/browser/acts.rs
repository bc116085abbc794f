use serde_json::{Value, json};

use crate::support::{Harness, assert_contains};

pub fn act(kind: &str, mut fields: Value) -> Value {
    (fields["action"], fields["kind"]) = ("act".into(), kind.into());
    fields
}

pub async fn read(h: &Harness, script: &str) -> Value {
    h.call(act("evaluate", json!({ "fn": script }))).await["result"].take()
}

#[tokio::test]
async fn clicks_are_trusted_and_carry_their_button_count_and_modifiers() {
    let h = Harness::new().await;
    h.visit(
        "<div style='height:3000px'></div><button>Go</button><script>
        for (const type of ['click', 'dblclick', 'auxclick']) $('button').addEventListener(type, (e) =>
          seen.push([type, e.button, e.isTrusted, e.shiftKey].join()));
        oncontextmenu = () => false;</script>",
    )
    .await;
    for mut fields in
        [json!({ "doubleClick": true }), json!({ "button": "right" }), json!({ "modifiers": ["Shift"], "delayMs": 1 })]
    {
        fields["selector"] = "button".into();
        h.call(act("click", fields)).await;
    }
    let plain = "click,0,true,false";
    assert_eq!(
        read(&h, "seen").await,
        json!([plain, plain, "dblclick,0,true,false", "auxclick,2,true,false", "click,0,true,true"])
    );
    h.finish().await;
}

#[tokio::test]
async fn a_click_that_cannot_land_names_the_obstacle_and_touches_nothing() {
    let h = Harness::new().await;
    h.visit(
        "<style>@keyframes slide { to { margin-left: 500px } } .box { position: relative }
        .cover { position: absolute; inset: 0 } .trap:hover .cover { display: block !important }</style>
        <div class=box><button id=covered>A</button><div class=cover id=banner>Cookies</div></div>
        <fieldset disabled><button id=disabled>B</button></fieldset><button id=hidden hidden>C</button>
        <button id=moving style='animation: slide 60s linear'>D</button>
        <div class='box trap'><button id=trapped>E</button><div class=cover style='display:none'></div></div>
        <script>onclick = (e) => seen.push(e.target.outerHTML)</script>",
    )
    .await;
    for (selector, reason) in [
        ("#covered", "covered by <div#banner> \"Cookies\""),
        ("#disabled", "still disabled"),
        ("#hidden", "not visible"),
        ("#moving", "still moving"),
        ("#trapped", "covered by <div.cover>"),
        ("#absent", "not in the page"),
        ("button", "matches 5 elements"),
    ] {
        let error = h.error(act("click", json!({ "selector": selector, "timeoutMs": 1500 }))).await;
        assert_contains(&error, "ACT_OPERATION_FAILED");
        assert_contains(&error, reason);
    }
    assert_eq!(read(&h, "seen").await, json!([]));
    h.finish().await;
}

#[tokio::test]
async fn a_click_waits_for_its_element_without_holding_up_the_act_that_readies_it() {
    let h = Harness::new().await;
    h.visit(
        "<button id=a disabled onclick='seen.push(1)'>A</button><button id=b onclick='a.disabled = false'>B</button>",
    )
    .await;
    tokio::join!(h.call(act("click", json!({ "selector": "#a" }))), h.call(act("click", json!({ "selector": "#b" }))));
    assert_eq!(read(&h, "seen").await, json!([1]));
    h.finish().await;
}

#[tokio::test]
async fn selectors_pierce_shadow_roots_and_clicks_reach_slots_and_styled_checkboxes() {
    let h = Harness::new().await;
    h.visit(
        "<div id=host>Slotted text</div>
        <label style='position:relative'><input type=checkbox><b style='position:absolute; inset:-9px'></b></label>
        <script>host.attachShadow({ mode: 'open' }).innerHTML =
          `<p></p><button title='a > b, c' onclick='seen.push(1)'><slot></slot></button>`</script>",
    )
    .await;
    for selector in ["#host button", "body > #host>p + [title='a > b, c'], #absent", "label input"] {
        h.call(act("click", json!({ "selector": selector, "timeoutMs": 5000 }))).await;
    }
    assert_eq!(read(&h, "[seen, $('input').checked]").await, json!([[1, 1], true]));
    h.finish().await;
}

#[tokio::test]
async fn input_that_navigates_returns_at_the_new_address() {
    let h = Harness::new().await;
    let (next, empty) = (h.other_url("/next"), h.respond("/empty", "204 No Content", ""));
    h.serve("/next", "Next");
    let page = format!(
        "<a id=go href={next}>Go</a> <a id=stay href={empty}>Stay</a><form action={next}><input name=q></form>"
    );
    let start = h.visit(&page).await["url"].take();
    assert_eq!(h.call(act("click", json!({ "selector": "#stay" }))).await["url"], start);
    assert_eq!(h.call(act("click", json!({ "selector": "#go" }))).await["url"], next);
    h.visit(&page).await;
    let typed = h.call(act("type", json!({ "selector": "input", "text": "a b", "submit": true }))).await;
    assert_eq!(typed["url"], format!("{next}?q=a+b"));
    h.finish().await;
}

#[tokio::test]
async fn type_replaces_content_and_reads_it_back() {
    let h = Harness::new().await;
    h.visit(
        "<input id=a value=old><textarea id=b>old</textarea><div id=c contenteditable><b>old</b></div>
        <input id=d type=date><input id=e maxlength=3><input id=f onbeforeinput='return false'>
        <input id=g readonly><input id=i type=number value=7><input id=j type=checkbox>",
    )
    .await;
    let text = "한 👩‍👩‍👧 \"</script>";
    let typing = |id: &str, text: &str| act("type", json!({ "selector": id, "text": text, "timeoutMs": 2000 }));
    tokio::join!(h.call(typing("#a", text)), h.call(typing("#b", "")), h.call(typing("#c", text)));
    h.call(typing("#d", "2031-02-03")).await;
    assert_eq!(h.call(typing("#e", "abcdef")).await["value"], "abc");
    for (id, reason) in
        [("#f", "ignored"), ("#g", "read-only"), ("#i", "type number"), ("#d", "type date"), ("#j", "not editable")]
    {
        assert_contains(&h.error(typing(id, "x")).await, reason);
    }
    assert_eq!(
        read(&h, "[a.value, b.value, c.innerText, d.value, i.value]").await,
        json!([text, "", text, "2031-02-03", "7"])
    );
    h.finish().await;
}

#[tokio::test]
async fn keys_arrive_one_by_one_with_their_modifiers() {
    let h = Harness::new().await;
    h.visit("<input value=x onkeydown='seen.push(event.key)'>").await;
    h.call(act("type", json!({ "selector": "input", "text": "A한😀", "slowly": true }))).await;
    for key in ["Shift+Digit1", "Space", "Control+b"] {
        h.call(act("press", json!({ "key": key }))).await;
    }
    let keys = ["A", "한", "😀", "Shift", "!", " ", "Control", "b"];
    assert_eq!(read(&h, "[$('input').value, seen]").await, json!(["xA한😀! ", keys]));
    h.call(act("press", json!({ "key": "ControlOrMeta+a", "delayMs": 1 }))).await;
    h.call(act("press", json!({ "key": "Del" }))).await;
    assert_eq!(read(&h, "$('input').value").await, "");
    h.finish().await;
}

#[tokio::test]
async fn evaluate_takes_each_form_and_survives_bad_scripts() {
    let h = Harness::new().await;
    h.visit("<meta http-equiv=Content-Security-Policy content=\"script-src 'none'\"><title>T</title>").await;
    for (script, result) in [
        ("() => document.title;", json!("T")),
        ("async function () { return 1 } // one", json!(1)),
        ("{ a: new Date(0), b: 2n }", json!({ "a": "1970-01-01T00:00:00.000Z", "b": "2" })),
        ("const n = await 20; return n + 1", json!(21)),
        ("'😀'.slice(0, 1)", json!("\u{fffd}")),
    ] {
        assert_eq!(read(&h, script).await, result, "{script}");
    }
    for (script, reason) in [
        ("(seen.push(1), JSON.parse('{'))", "SyntaxError"),
        ("throw { code: 17 }", "17"),
        ("1 +", "ACT_INVALID_REQUEST"),
        ("window", "circular"),
        ("new Promise(() => {})", "did not finish"),
        ("for (;;);", "did not finish"),
    ] {
        assert_contains(&h.error(act("evaluate", json!({ "fn": script, "timeoutMs": 1500 }))).await, reason);
    }
    assert_eq!(read(&h, "seen").await, json!([1]), "a script that throws runs once");
    h.finish().await;
}

#[tokio::test]
async fn wait_sees_only_what_is_visible_and_outlasts_a_navigation() {
    let h = Harness::new().await;
    h.serve(
        "/next",
        "<div id=host></div><script>host.attachShadow({ mode: 'open' }).innerHTML = '<p>All  Done</p>'</script>",
    );
    h.visit("<p hidden>All done</p><p>Working</p>").await;
    for (fields, reason) in [
        (json!({ "text": "all done", "timeoutMs": 500 }), "`text`"),
        (json!({ "selector": "p", "timeoutMs": 500 }), "`selector`"),
        (json!({ "textGone": "working", "timeoutMs": 500 }), "`textGone`"),
        (json!({ "fn": "absent.ready", "timeoutMs": 1500 }), "absent is not defined"),
    ] {
        assert_contains(&h.error(act("wait", fields)).await, reason);
    }
    let all = json!({ "text": "all done", "textGone": "Working", "selector": "#host p", "url": "**/next",
                      "loadState": "networkidle", "fn": "$('#host')" });
    let leave = json!({ "action": "navigate", "url": h.other_url("/next") });
    let (waited, _) = tokio::join!(h.call(act("wait", all)), h.call(leave));
    assert_eq!(waited["url"], h.other_url("/next"));
    h.finish().await;
}

#[tokio::test]
async fn bad_acts_get_their_codes() {
    let h = Harness::with_settings(json!({ "evaluateEnabled": false })).await;
    let other = h.call(json!({ "action": "open", "url": "about:blank" })).await["tabId"].take();
    h.call(json!({ "action": "open", "url": "about:blank", "label": "mine" })).await;
    for (input, code) in [
        (json!({ "action": "act" }), "ACT_KIND_REQUIRED"),
        (act("fly", json!({})), "ACT_KIND_REQUIRED"),
        (act("click", json!({})), "ACT_INVALID_REQUEST"),
        (act("click", json!({ "selector": "a", "delayMs": 5001 })), "ACT_INVALID_REQUEST"),
        (act("click", json!({ "selector": "a", "modifiers": ["a"] })), "ACT_INVALID_REQUEST"),
        (act("click", json!({ "selector": "a >" })), "ACT_INVALID_REQUEST"),
        (act("type", json!({ "selector": "a", "text": 1 })), "ACT_INVALID_REQUEST"),
        (act("wait", json!({})), "ACT_INVALID_REQUEST"),
        (act("wait", json!({ "selector": "a >" })), "ACT_INVALID_REQUEST"),
        (act("press", json!({ "key": "a", "selector": "a" })), "ACT_SELECTOR_UNSUPPORTED"),
        (act("evaluate", json!({ "fn": "1" })), "ACT_EVALUATE_DISABLED"),
        (act("wait", json!({ "request": { "fn": "1" } })), "ACT_EVALUATE_DISABLED"),
        (act("click", json!({ "ref": "e1" })), "ACT_OPERATION_FAILED"),
        (
            act("wait", json!({ "targetId": "mine", "request": { "timeMs": 0, "targetId": other } })),
            "ACT_TARGET_ID_MISMATCH",
        ),
    ] {
        assert_contains(&h.error(input).await, code);
    }
    h.finish().await;
}

#[tokio::test]
async fn a_dialog_is_reported_and_blocks_only_its_own_tab() {
    let h = Harness::new().await;
    let blocked = h.visit("<button onclick='confirm(`Sure?`)'>Go</button>").await["targetId"].take();
    for input in [act("click", json!({ "selector": "button" })), act("evaluate", json!({ "fn": "1" }))] {
        let details = h.call(input).await;
        assert_eq!(details["blockedByDialog"], true);
        assert_eq!(details["browserState"]["dialogs"]["pending"][0]["message"], "Sure?");
    }
    assert_contains(&h.error(json!({ "action": "navigate", "url": "about:blank" })).await, "Sure?");
    h.call(json!({ "action": "open", "url": "about:blank" })).await;
    assert_eq!(read(&h, "1").await, 1);
    h.call(json!({ "action": "close", "targetId": blocked })).await;
    h.call(json!({ "action": "open", "url": h.serve("/alert", "<script>alert('Hi')</script>") })).await;
    assert_eq!(h.call(act("wait", json!({ "loadState": "load" }))).await["blockedByDialog"], true);
    h.finish().await;
}
