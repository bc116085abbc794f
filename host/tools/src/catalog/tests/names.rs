use std::collections::HashSet;

use proptest::{prelude::*, test_runner::RngSeed};

use crate::catalog::{
    is_reserved,
    names::{callable_names, is_identifier, is_reserved_in_namespace, method_names, server_identifiers},
};

/// Short names over few characters, so that many collide.
fn tool_names() -> impl Strategy<Value = Vec<String>> {
    let awkward = prop::sample::select(vec!["delete", "Math", "text", "text2", "__proto__", "set-timeout", "tool"]);
    let name = prop_oneof![4 => "[aA2_$. é🙂-]{0,3}", 1 => awkward.prop_map(String::from), 1 => any::<String>()];
    prop::collection::btree_set(name, 0..40).prop_map(Vec::from_iter).prop_shuffle()
}

fn all_distinct_identifiers(names: &[String]) -> bool {
    names.iter().all(|name| is_identifier(name)) && names.iter().collect::<HashSet<_>>().len() == names.len()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn callable_names_are_unique_free_identifiers(first in tool_names(), second in tool_names()) {
        let tools: Vec<_> =
            first.iter().map(|name| (Some("one"), &**name)).chain(second.iter().map(|name| (None, &**name))).collect();
        let names = callable_names(&tools);
        prop_assert!(all_distinct_identifiers(&names) && !names.iter().any(|name| is_reserved(name)), "{names:?}");
        for (original, name) in first.iter().zip(&names).filter(|(name, _)| is_identifier(name) && !is_reserved(name)) {
            prop_assert_eq!(original, name);
        }
    }

    #[test]
    fn an_unrelated_tool_renames_nothing(names in tool_names()) {
        let mut tools: Vec<_> = names.iter().map(|name| (Some("one"), &**name)).collect();
        let before = callable_names(&tools);
        tools.insert(0, (Some("other"), "quite_unrelated"));
        prop_assert_eq!(&callable_names(&tools)[1..], before);
    }

    #[test]
    fn methods_are_unique_identifiers_in_any_listing_order(names in tool_names()) {
        let mut tools: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut methods = method_names(&tools);
        for names in [&methods, &server_identifiers(&tools)] {
            prop_assert!(all_distinct_identifiers(names), "{names:?}");
            prop_assert!(!names.iter().any(|name| is_reserved_in_namespace(name) || name.contains(['$', '_'])));
        }
        tools.reverse();
        methods.reverse();
        prop_assert_eq!(method_names(&tools), methods);
    }
}

#[test]
fn callable_names_follow_the_documented_examples() {
    let tools = ["fetch-page", "2fa", "delete", "get-user", "get_user", "image"].map(|name| (Some("fx"), name));
    // The suffixes are pinned, because recorded cells hold them.
    assert_eq!(
        callable_names(&tools),
        ["fetch_page", "tool_2fa", "delete_0f41c0bb", "get_user_e681f98d", "get_user", "image"]
    );
}

#[test]
fn methods_follow_the_documented_examples() {
    let methods = method_names(&["list_invoices", "2fa", "delete", "get-user", "get_user", "Text", "text2", "日本"]);
    assert_eq!(methods, ["listInvoices", "fa", "delete2", "getUser2", "getUser", "text3", "text2", "tool"]);
}
