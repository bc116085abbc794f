use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Harness, assert_contains};

/// What is inside the wrapper, without the refs.
fn tree(details: &Value) -> String {
    let text = details["text"].as_str().unwrap().split_once("\n---\n").unwrap().1.rsplit_once('\n').unwrap().0;
    Regex::new(r" \[ref=\w+\]").unwrap().replace_all(text, "").into()
}

async fn snapshot(harness: &Harness, mut options: Value) -> Value {
    options["action"] = "snapshot".into();
    harness.call(options).await
}

async fn check(options: Value, cases: &[(&str, &str)]) {
    let harness = Harness::new().await;
    let mut wrong = Vec::new();
    for (html, expected) in cases {
        harness.visit(html).await;
        let found = tree(&snapshot(&harness, options.clone()).await);
        if found != *expected {
            wrong.push(format!("{html}\nexpected:\n{expected}\nfound:\n{found}"));
        }
    }
    harness.finish().await;
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[tokio::test]
async fn structure_and_text() {
    check(json!({}), &[
        ("", "(empty)"),
        ("<p>One <b>bold</b>\n word<br>more", "- paragraph: One bold word more"),
        ("<div><div><h2>Title</h2></div></div>bare", "- heading \"Title\" [level=2]\n- text: bare"),
        ("<div>a</div><div>b</div>", "- generic: a\n- generic: b"),
        ("<h2><div><div>Said once</div></div></h2>", "- heading \"Said once\" [level=2]"),
        ("<a href=next>Go</a>", "- link \"Go\" [cursor=pointer]:\n  - /url: next"),
        (
            "<table><tr><th>Item<tr><td>Tea<td><button>Buy</button></table>",
            "- table:\n  - row:\n    - columnheader \"Item\"\n  - row:\n    - cell \"Tea\"\n    - cell:\n      - button \"Buy\"",
        ),
        ("<style>p::before{content:'(\\f007'}p::after{content:')'}</style><p>x", "- paragraph: (x)"),
        ("<p>half \u{1F642}<script>$('p').append('\\ud83d')</script>", "- paragraph: half \u{1F642}\u{fffd}"),
    ])
    .await;
}

#[tokio::test]
async fn only_what_is_rendered() {
    check(
        json!({}),
        &[
            ("<p hidden>a</p><p aria-hidden=true>b</p><p inert>c</p><input type=hidden>", "(empty)"),
            ("<p style='visibility:hidden'>a <b style='visibility:visible'>b</b></p>", "- text: b"),
            ("<div style='display:contents'><button>In</button></div>", "- button \"In\""),
            ("<details><summary>More</summary>secret</details>", "- group:\n  - button \"More\""),
            (
                "<details open><summary>More</summary>told</details>",
                "- group:\n  - button \"More\" [expanded]\n  - text: told",
            ),
            (
                "<div style='height:9000px'></div><div style='content-visibility:auto'><button>Far</button></div>",
                "- button \"Far\"",
            ),
            (
                "<button>Behind</button><dialog><button>OK</button></dialog><script>$('dialog').showModal()</script>",
                "- dialog:\n  - button \"OK\" [active]",
            ),
            ("<dialog>Busy</dialog><script>$('dialog').showModal()</script>", "- dialog [active]: Busy"),
        ],
    )
    .await;
}

#[tokio::test]
async fn names_values_and_states() {
    check(
        json!({ "interactive": true, "refs": "aria" }),
        &[
            ("<label>Name <input value=Ada></label>", "- textbox \"Name\": Ada"),
            ("<input id=a placeholder=Hint><label for=a hidden>Real</label>", "- textbox \"Real\""),
            ("<input placeholder=Hint type=password value=secret>", "- textbox \"Hint\": ••••••••"),
            (
                "<input id=p type=password value=secret><button aria-labelledby=p></button>",
                "- textbox: ••••••••\n- button \"••••••••\"",
            ),
            ("<textarea title=Notes>a\nb</textarea>", "- textbox \"Notes\": \"a\\nb\""),
            ("<div role=textbox contenteditable><p>one</p><p>two</p></div>", "- textbox: \"one\\ntwo\""),
            ("<button><img alt=Save> <span hidden>no</span>all</button>", "- button \"Save all\""),
            (
                "<button id=a aria-labelledby='a b'>Delete</button><i id=b aria-labelledby=a>row</i>",
                "- button \"Delete row\"",
            ),
            ("<fieldset disabled><input type=submit></fieldset>", "- button \"Submit\" [disabled]"),
            ("<input type=checkbox><script>$('input').indeterminate = true</script>", "- checkbox [checked=mixed]"),
            ("<input type=date aria-label=Born><input type=file>", "- textbox \"Born\"\n- button \"Choose File\""),
            (
                "<select aria-label=City><option>Seoul<option selected>Busan</select>",
                "- combobox \"City\": Busan\n  - option \"Seoul\"\n  - option \"Busan\" [selected]",
            ),
            (
                "<p></p><p></p><script>document.querySelectorAll('p').forEach((p, n) => \
             p.attachShadow({ mode: 'closed' }).innerHTML = `<label for=i>L${n}</label><input id=i>`)</script>",
                "- textbox \"L0\"\n- textbox \"L1\"",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn clickable_elements_are_listed_with_role_refs() {
    check(
        json!({ "interactive": true }),
        &[
            ("<p>prose", "(no interactive elements)"),
            ("<div style='cursor:pointer'><b>Plain</b> tile</div>", "- generic \"Plain tile\" [cursor=pointer]"),
            (
                "<p><span>Heard</span><script>$('span').addEventListener('click', () => {})</script>",
                "- generic \"Heard\"",
            ),
            (
                "<div><button>Go</button></div><script>$('div').addEventListener('click', () => {})</script>",
                "- button \"Go\"",
            ),
            ("<span style='cursor:pointer'><button>Wrapped</button></span>", "- button \"Wrapped\""),
            ("<label><input type=checkbox hidden>Styled</label>", "- checkbox \"Styled\""),
            ("<div contenteditable><p>draft</p></div>", "- generic \"draft\""),
            ("<input value=a><input>", "- textbox value=\"a\"\n- textbox [nth=1]"),
        ],
    )
    .await;
}

#[tokio::test]
async fn frames_of_any_origin_and_depth() {
    let harness = Harness::new().await;
    let inner = harness.serve("/inner", "<button>Deep</button>");
    harness.serve("/middle", &format!("<iframe src='{inner}'></iframe><iframe srcdoc='<p>Local'></iframe>"));
    harness.visit(&format!("<iframe title=Outer src='{}'></iframe>", harness.other_url("/middle"))).await;
    let inside = "- iframe:\n  - button \"Deep\"\n- iframe:\n  - paragraph: Local";
    assert_eq!(tree(&snapshot(&harness, json!({ "frame": "iframe" })).await), inside);
    let whole = format!("- iframe \"Outer\":\n  {}", inside.replace('\n', "\n  "));
    assert_eq!(tree(&snapshot(&harness, json!({})).await), whole);
    assert_contains(&harness.error(json!({ "action": "snapshot", "frame": "body" })).await, "matches no iframe");
    harness.finish().await;
}

#[tokio::test]
async fn a_cut_ends_at_a_line_and_within_its_bound() {
    let harness = Harness::new().await;
    harness.visit(&"<button>🙂🙂</button>".repeat(3)).await;
    for (max_chars, lines, truncated) in [(74, 3, false), (73, 3, true), (36, 2, true), (35, 1, true), (1, 1, true)] {
        let details = snapshot(&harness, json!({ "maxChars": max_chars })).await;
        assert!(details["stats"]["chars"].as_u64().unwrap() <= max_chars, "{details}");
        assert_eq!((&details["stats"]["lines"], details["truncated"] == true), (&json!(lines), truncated), "{details}");
    }
    harness.finish().await;
}

#[tokio::test]
async fn each_set_of_options_has_its_own_baseline() {
    let harness = Harness::new().await;
    harness.visit("<button>Old</button>").await;
    assert_eq!(snapshot(&harness, json!({})).await.get("newElements"), None);
    let add = "document.body.insertAdjacentHTML('afterbegin', '<button>Added</button>')";
    harness.call(json!({ "action": "act", "kind": "evaluate", "fn": add })).await;
    assert_eq!(snapshot(&harness, json!({ "interactive": true })).await.get("newElements"), None);
    let expected = "- button \"Added\" [new]\n- button \"Old\"\n1 new element(s) since last snapshot";
    assert_eq!(tree(&snapshot(&harness, json!({})).await), expected);
    assert_eq!(snapshot(&harness, json!({})).await["newElements"], 0);
    harness.finish().await;
}

#[tokio::test]
async fn aria_owns_loses_no_element() {
    let chain: String = (0..3000).map(|n| format!("<nav id=n{n} aria-owns=n{}></nav>", n + 1)).collect();
    let found = "- button \"Kept\"";
    check(
        json!({ "interactive": true }),
        &[
            (&format!("{chain}<button id=n3000>Kept</button>"), found),
            ("<p id=a aria-owns=b></p><p id=b aria-owns=a><button>Kept</button>", found),
            ("<p aria-hidden=true aria-owns=a></p><input hidden aria-owns=a><button id=a>Kept</button>", found),
        ],
    )
    .await;
    check(json!({ "selector": "p" }), &[("<nav aria-owns=a></nav><p><b id=a>Kept</b>", "- paragraph: Kept")]).await;
}

#[tokio::test]
async fn placeholders_count_towards_the_bound() {
    let harness = Harness::new().await;
    harness.visit(&"<p>[INST][INST]</p>".repeat(20)).await;
    for action in ["snapshot", "text"] {
        let details = harness.call(json!({ "action": action, "maxChars": 300 })).await;
        assert!(tree(&details).len() <= 300 && details["truncated"] == true, "{details}");
    }
    harness.finish().await;
}

#[tokio::test]
async fn very_deep_nesting_is_flattened() {
    let nest = "<script>let at = document.documentElement.appendChild(document.createElement('body'));
        for (let n = 0; n < 600; n++) at = at.appendChild(document.createElement('article'));
        at.innerHTML = '<input aria-label=Bottom>'</script>";
    check(json!({ "interactive": true }), &[(nest, "- textbox \"Bottom\"")]).await;
}
