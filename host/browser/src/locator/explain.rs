//! What a failure shows of the page, so that the next cell can be right without a look.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::steps::{CONTENT_FRAME, method_of};
use super::{Locator, split_ref};
use crate::args::{Args, REF_KEYS};
use crate::error::Error;
use crate::page::Page;
use crate::untrusted::defuse;

/// A failure waits no longer than this for the page to say more.
const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(3);

/// What `suggest` gives.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suggestions {
    count: usize,
    /// The first step in the frame that finds nothing.
    empty_step: usize,
    hidden_count: usize,
    elements: Vec<Suggested>,
    frames: Vec<Suggested>,
    complaints: Vec<Complaint>,
}

/// A field whose value the browser refuses, or an alert.
#[derive(Deserialize)]
struct Complaint {
    steps: Vec<Value>,
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suggested {
    steps: Vec<Value>,
    is_hidden: bool,
    is_disabled: bool,
}

/// Adds the page's address to a failure that is about one of the call's locators, and the elements that it may mean.
pub(crate) async fn explain(error: Error, page: &Page, args: Args<'_>) -> Error {
    let mut given = REF_KEYS.into_iter().filter_map(|key| Locator::in_field(args, key).ok().flatten());
    let failed = given.find_map(|locator| {
        let mut with_holders = std::iter::successors(Some(locator), |inner| inner.split_at_frame().0);
        with_holders.find(|locator| error.is_about(locator))
    });
    let Some(locator) = failed else { return error };
    let lines = timeout(EXPLAIN_TIMEOUT, describe(locator, page)).await.ok().flatten().unwrap_or_default();
    error.followed_by(&defuse(&format!("\nThe page is {}{lines}", page.url())))
}

async fn describe(mut locator: Locator, page: &Page) -> Option<String> {
    let mut lines = String::new();
    let suggestions: Suggestions = loop {
        match locator.value(page, page::LOCATE_AND_SUGGEST, json!({ "want": "suggest" })).await.ok()? {
            Some(suggestions) => break serde_json::from_value(suggestions).ok()?,
            None => locator = locator.split_at_frame().0?,
        }
        lines = format!("\nThere is no frame at {locator}.");
    };
    let Suggestions { count, empty_step, hidden_count, elements, frames, complaints } = suggestions;
    let (_, inner) = locator.split_at_frame();
    let outer = &locator.steps[..locator.steps.len() - inner.len()];
    let in_frame = |steps: &[Value]| Locator { steps: [outer, steps].concat() };
    let later_steps = inner.get(empty_step + 1..).unwrap_or_default();
    if count == 0 && split_ref(inner).is_none() && later_steps.iter().any(|step| method_of(step) != "first") {
        lines += &format!("\nAlready {} matches nothing.", in_frame(&inner[..=empty_step]));
    }
    if hidden_count > 0 {
        lines += &format!("\n{hidden_count} hidden element(s) would match. Open what holds them first.");
    }
    for Complaint { steps, text } in complaints {
        lines += &format!("\n{} says {text:?}", in_frame(&steps));
    }
    for frame in frames {
        let inside = in_frame(&[&frame.steps[..], &[json!([CONTENT_FRAME])], inner].concat());
        if inside.count(page).await.is_ok_and(|count| count > 0) {
            lines += &format!("\nIt matches in a frame: {inside}");
        }
    }
    lines += match count {
        _ if elements.is_empty() => "",
        0 => "\nNearest:",
        _ => "\nIt matches:",
    };
    for Suggested { steps, is_hidden, is_disabled } in elements {
        let state = [(is_hidden, " (hidden)"), (is_disabled, " (disabled)")].into_iter().find(|(holds, _)| *holds);
        lines += &format!("\n  {}{}", in_frame(&steps), state.unwrap_or_default().1);
    }
    Some(lines)
}
