//! A snapshot as `page` gives it: its text alone, whole or as what has changed since the last.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use parking_lot::Mutex;

use super::lines::{self, Line};
use super::tree::Node;
use super::{Baselines, Options, read_steadily};
use crate::error::Result;
use crate::page::{Page, Ref};
use crate::untrusted::units;

pub(crate) async fn plain(
    page: &Page,
    baselines: &Mutex<Baselines>,
    options: &Options,
    only_changes: bool,
    limit: Duration,
) -> Result<String> {
    let (tree, frames) = read_steadily(page, options, limit).await?;
    let (mut refs, mut lines) = (page.refs(), Vec::new());
    lines::write(&tree.nodes, options, &mut |node: &Node| node.assign_ref(&mut refs, &frames), &mut |line| {
        lines.extend(options.matches_query(&line.text).then_some(line));
        ControlFlow::Continue(())
    });
    drop(refs);
    let document = frames[0].document;
    let last = baselines.lock().swap_lines(Options { max_chars: 0, ..options.clone() }, document, lines.clone());
    let whole = || lines.iter().map(|line| line.text.clone());
    let (texts, otherwise) = match last.filter(|_| only_changes) {
        Some((same, last)) if same == document => (changes(&last, &lines), "(no changes)"),
        Some(_) => (std::iter::once("(a new page, so all of it is new)".into()).chain(whole()).collect(), ""),
        None => (whole().collect(), if options.query.is_empty() { "(empty)" } else { "(no matches)" }),
    };
    let mut used = 0;
    let fits = |text: &&String| {
        used += units(text) + 1;
        used <= options.max_chars
    };
    let kept = texts.iter().take_while(fits).count();
    let cut = (kept < texts.len()).then(|| {
        format!(
            "[{} more lines are cut. Take the snapshot of a locator, or pass `query` or `maxChars`.]",
            texts.len() - kept
        )
    });
    let text = texts.into_iter().take(kept).chain(cut).collect::<Vec<_>>().join("\n");
    Ok(if text.is_empty() { otherwise.into() } else { text })
}

/// The lines that are new or changed, in the page's order, and then those that are gone.
fn changes(before: &[Line], now: &[Line]) -> Vec<String> {
    fn said(line: &Line) -> &str {
        line.text.trim_start().trim_start_matches("- ").trim_end_matches(':')
    }
    let mut unmatched = HashMap::<&str, usize>::new();
    before.iter().for_each(|line| *unmatched.entry(said(line)).or_default() += 1);
    let mut take =
        |line: &Line| unmatched.get_mut(said(line)).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    let differing: Vec<_> = now.iter().filter(|line| !take(line)).collect();
    let gone: Vec<_> = before.iter().filter(|line| take(line)).collect();
    let mut earlier: HashMap<Ref, &Line> = gone.iter().filter_map(|line| Some((line.element?, *line))).collect();
    let describe = |line: &Line| match line.element.and_then(|element| earlier.remove(&element)) {
        Some(_) => format!("changed: {}", said(line)),
        None => format!("new: {}", said(line)),
    };
    let mut changes: Vec<_> = differing.into_iter().map(describe).collect();
    let is_gone = |line: &&Line| line.element.is_none_or(|element| earlier.contains_key(&element));
    changes.extend(gone.into_iter().filter(is_gone).map(|line| format!("gone: {}", said(line))));
    changes
}
