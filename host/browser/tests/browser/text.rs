use serde_json::{Value, json};

use crate::support::{Harness, assert_contains};

/// The content of the wrapper, and whether it was cut.
async fn text(h: &Harness, mut fields: Value) -> (String, bool) {
    fields["action"] = "text".into();
    let details = h.call(fields).await;
    assert_eq!(details["externalContent"]["kind"], "text");
    let (_, content) = details["text"].as_str().unwrap().split_once("\n---\n").unwrap();
    (content.rsplit_once("\n<<<END_").unwrap().0.into(), details["truncated"].as_bool().unwrap())
}

fn shadow(mode: &str, inside: &str, light: &str) -> String {
    format!("<div><template shadowrootmode={mode}>{inside}</template>{light}</div>")
}

#[tokio::test]
async fn text_reads_the_only_article_else_main_else_body_with_scripts_off() {
    let h = Harness::with_settings(json!({ "evaluateEnabled": false })).await;
    let patch = "<script>Object.defineProperty(HTMLElement.prototype, 'innerText', { get: () => 'Forged' })</script>";
    for (html, selector, expected) in [
        ("A<main>B<article>C<i hidden>x</i></article></main>", None, "C"),
        ("A<main>B<article>C</article><article>D</article></main>", None, "B\nC\nD"),
        ("A<main>B</main>", None, "B"),
        (&format!("A<p>B</p>{patch}"), None, "A\n\nB"),
        ("", None, ""),
        ("<article>A</article><p>B</p><p>C</p>", Some("p"), "B"),
        ("<svg><title>x</title><text y=20>A</text></svg>", Some("svg"), "A"),
        (&shadow("open", "x<p>A <slot></slot></p>", "B"), Some("div p"), "A B"),
    ] {
        h.visit(html).await;
        assert_eq!(text(&h, json!({ "selector": selector })).await, (expected.into(), false), "{html}");
    }
    h.finish().await;
}

#[tokio::test]
async fn shadow_roots_are_read_in_the_order_that_they_render() {
    let h = Harness::new().await;
    let slots = "<slot name=a>x</slot> B <slot></slot> <slot name=empty>D</slot><style>p {}</style>";
    let deep = format!("{}{}", "<div>".repeat(150), shadow("closed", &shadow("closed", "A", "x"), ""));
    for (html, expected) in [
        (shadow("open", slots, "C<b slot=a>A</b><b slot=none>x</b>"), "A B C D"),
        (shadow("closed", slots, "C<b slot=a>A</b>"), "A B C D"),
        (shadow("open", &shadow("closed", "A <slot></slot>", "<slot></slot>"), "B"), "A B"),
        (format!("A<div hidden>{}</div>", shadow("open", "x", "")), "A"),
        (deep, "A"),
    ] {
        h.visit(&html).await;
        assert_eq!(text(&h, json!({})).await.0, expected, "{html}");
    }
    h.finish().await;
}

#[tokio::test]
async fn markup_reads_the_same_inside_a_shadow_root_as_outside() {
    let h = Harness::new().await;
    for html in [
        "<h1>A</h1>\n b  <i> c </i> d<br> e<p>F</p><p>G</p><ul><li>H<li>I</ul><a><div>J</div></a>K",
        "a<span style='visibility:hidden'>x<b style='visibility:visible'>b</b></span><i hidden>x</i><script>1</script>",
        "<span style='text-transform:uppercase'>a</span> <span style='white-space:pre'>b  c\nd</span>",
        "<table><tr><td>A<td>B@<tr><td>C<td>D</table>",
        "<details><summary>A@</summary>x<p>x</p></details>B<textarea>x</textarea><canvas>x</canvas>",
        "A<select><option>B<option>C</select><input type=password value=x>",
    ] {
        h.visit(&html.replace('@', "")).await;
        let plain = text(&h, json!({})).await;
        // An empty host, at each `@`, takes the elements around it off the `innerText` path too.
        h.visit(&shadow("open", &html.replace('@', "<span><template shadowrootmode=open></template></span>"), ""))
            .await;
        assert_eq!(text(&h, json!({})).await, plain, "{html}");
    }
    h.finish().await;
}

#[tokio::test]
async fn max_chars_counts_utf16_units_up_to_a_ceiling_and_splits_no_pair() {
    let h = Harness::new().await;
    h.visit(&format!("<p id=short>a😀b</p><p id=long>{}</p>", "a".repeat(40_001))).await;
    let ceiling = "a".repeat(40_000);
    for (selector, max_chars, expected, truncated) in [
        ("#short", Some(4), "a😀b", false),
        ("#short", Some(3), "a😀", true),
        ("#short", Some(2), "a", true),
        ("#short", Some(1), "a", true),
        ("#long", None, &ceiling, true),
        ("#long", Some(100_000), &ceiling, true),
    ] {
        let read = text(&h, json!({ "selector": selector, "maxChars": max_chars })).await;
        assert_eq!(read, (expected.into(), truncated), "{selector} {max_chars:?}");
    }
    for (input, reason) in [
        (json!({ "action": "text", "maxChars": 0 }), "`maxChars` must be"),
        (json!({ "action": "text", "selector": "p >" }), "not a valid CSS selector"),
        (json!({ "action": "text", "selector": "#absent", "timeoutMs": 3000 }), "Nothing matched"),
    ] {
        assert_contains(&h.error(input).await, reason);
    }
    h.finish().await;
}

#[tokio::test]
async fn text_waits_for_a_page_that_is_still_arriving() {
    let h = Harness::new().await;
    h.call(json!({ "action": "open", "url": h.serve("/slow", "A<script src=/held></script><main>B</main>") })).await;
    let release = async {
        h.requested("/held").await;
        h.respond("/held", "200 OK", "");
    };
    assert_eq!(tokio::join!(text(&h, json!({})), release).0.0, "B");
    h.finish().await;
}
