use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

/// The ref of the control with this name in the details of a navigation.
fn named(page: &Value, name: &str) -> String {
    let text = page["pageState"]["text"].as_str().unwrap();
    let line = text.lines().find(|line| line.contains(&format!("{name:?}"))).unwrap_or_else(|| panic!("{text}"));
    line.split("[ref=").nth(1).unwrap().split(']').next().unwrap().into()
}

#[tokio::test]
async fn select_takes_values_or_labels_and_says_why_it_cannot() {
    let h = Harness::new().await;
    let next = h.serve("/next", "Next");
    h.visit(
        "<select id=a oninput='seen.push(1)' onchange='seen.push(value)'><option value=x>y<option value=y>Why
        <option disabled>Off</select><select id=b multiple><option selected>1<option>2<option>3</select>
        <select id=c onchange='selectedIndex = 0'><option>p<option>q</select><input id=d>
        <select id=e onchange='location = value'><option>Here<option value=/next>There</select>",
    )
    .await;
    let select =
        |id: &str, values: Value| act("select", json!({ "selector": id, "values": values, "timeoutMs": 2000 }));
    assert_eq!(h.call(select("#a", json!(["y"]))).await.get("values"), None);
    h.call(select("#b", json!(["3", "2"]))).await;
    assert_eq!(h.call(select("#c", json!(["q"]))).await["values"], json!(["p"]));
    for (id, values, reason) in [
        ("#a", json!(["why"]), "it offers [\"y\", \"Why\"]"),
        ("#a", json!(["Off"]), "without an enabled option"),
        ("#a", json!(["x", "Why"]), "one option only"),
        ("#d", json!(["x"]), "not a <select>"),
        ("#a", json!([]), "ACT_INVALID_REQUEST"),
    ] {
        assert_contains(&h.error(select(id, values)).await, reason);
    }
    assert_eq!(read(&h, "[seen, [...b.selectedOptions].map((o) => o.value)]").await, json!([[1, "y"], ["2", "3"]]));
    assert_eq!(h.call(select("#e", json!(["There"]))).await["url"], next);
    h.finish().await;
}

#[tokio::test]
async fn fill_sets_every_kind_of_field_and_reads_it_back() {
    let h = Harness::new().await;
    let page = h
        .visit(
            "<input id=a aria-label=A maxlength=2><input id=b aria-label=B type=date>
            <input id=c aria-label=C type=range><input id=d aria-label=D type=color>
            <select id=e aria-label=E><option>1<option value=2>Two</select>
            <input id=f type=checkbox style='position:absolute; clip:rect(0 0 0 0); left:600px'><label for=f>F</label>
            <input id=g aria-label=G type=checkbox checked><input id=i aria-label=I type=radio>
            <b id=j role=switch aria-checked=false onclick='setTimeout(() => ariaChecked = true, 30)'>J</b>
            <input id=k aria-label=K type=checkbox onclick='return false'>
            <script>// As React does, this ignores events after a write that went through the element's own setter.
            const native = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value');
            let tracked = c.value;
            Object.defineProperty(c, 'value', { get: native.get, set(v) { native.set.call(c, tracked = v) } });
            c.oninput = () => c.value !== tracked && seen.push(c.value);</script>",
        )
        .await;
    let field = |name, kind: &str, value: Value| json!({ "ref": named(&page, name), "type": kind, "value": value });
    let fields = [
        field("A", "text", json!("abc")),
        field("B", "date", json!("2031-02-03")),
        field("C", "range", json!(70.0)),
        field("D", "color", json!("#00ff00")),
        field("E", "select", json!("Two")),
        field("F", "checkbox", json!("1")),
        field("G", "checkbox", Value::Null),
        field("I", "radio", json!(true)),
        field("J", "checkbox", json!(1)),
    ];
    // The second time finds the boxes as they should be.
    for _ in 0..2 {
        let filled = h.call(act("fill", json!({ "fields": fields, "timeoutMs": 10_000 }))).await;
        assert_eq!(filled["values"], json!({ named(&page, "A"): "ab" }));
        assert_eq!(
            read(&h, "[b.value, seen[0], d.value, e.value, f.checked, g.checked, i.checked, j.ariaChecked]").await,
            json!(["2031-02-03", "70", "#00ff00", "2", true, false, true, "true"])
        );
    }
    for (bad, reason) in [
        (field("K", "checkbox", json!(true)), "did not take the state"),
        (field("I", "radio", json!(false)), "cannot be cleared"),
        (field("A", "checkbox", json!(true)), "not a checkbox"),
        (field("G", "text", json!("maybe")), "true or false"),
        (field("C", "range", json!(101)), "type range"),
        (field("A", "text", json!([])), "ACT_INVALID_REQUEST"),
        (json!({ "ref": "e1", "text": "x" }), "ACT_INVALID_REQUEST"),
        (json!({ "value": "x" }), "ACT_INVALID_REQUEST"),
    ] {
        let error = h.error(act("fill", json!({ "fields": [fields[0], bad] }))).await;
        assert_contains(&error, reason);
        assert_contains(&error, "fields[1]");
    }
    h.finish().await;
}

#[tokio::test]
async fn fill_judges_each_field_as_the_one_before_it_left_it() {
    let h = Harness::new().await;
    let page = h
        .visit(
            "<input id=a aria-label=A oninput='b.disabled = false'>
            <input id=b aria-label=B disabled oninput='c.replaceWith(c.cloneNode())'><input id=c aria-label=C>",
        )
        .await;
    let fields = ["A", "B", "C"].map(|name| json!({ "ref": named(&page, name), "value": name }));
    let error = h.error(act("fill", json!({ "fields": fields }))).await;
    assert_contains(&error, "fields[2], with 2 filled");
    assert_contains(&error, "stale");
    assert_eq!(read(&h, "[a.value, b.value, c.value]").await, json!(["A", "B", ""]));
    h.finish().await;
}
