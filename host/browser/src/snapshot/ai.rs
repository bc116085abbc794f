//! The details of a snapshot in the `ai` format: its lines, searched, bounded and compared with the last.

use std::collections::HashSet;
use std::ops::ControlFlow;

use codecell_js::strings::clip_utf16;
use serde_json::json;

use super::lines::{self, Line};
use super::options::Options;
use super::tree::{Node, Tree};
use crate::page::{Details, Ref};
use crate::untrusted::{self, units};

const NEW: &str = " [new]";
const TRUNCATED: &str = "[truncated]";

/// The details, and the refs that they show.
pub(super) fn details(
    tree: &Tree,
    options: &Options,
    baseline: Option<&HashSet<Ref>>,
    ref_of: &mut dyn FnMut(&Node) -> Ref,
) -> (Details, HashSet<Ref>) {
    let is_new = |line: &Line| line.element.zip(baseline).is_some_and(|(element, known)| !known.contains(&element));
    let (mut kept, mut used, mut match_count) = (Vec::new(), 0, 0);
    lines::write(&tree.nodes, options, ref_of, &mut |mut line| {
        if options.matches_query(&line.text) {
            match_count += 1;
            if used <= options.max_chars {
                line.text = untrusted::defuse(&line.text);
                line.text.push_str(if is_new(&line) { NEW } else { "" });
                used += units(&line.text) + 1;
                kept.push(line);
            }
        }
        let has_enough = match_count > kept.len() && options.query.is_empty();
        if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });

    let mut new_count = kept.iter().filter(|line| is_new(line)).count();
    let closing = |truncated: bool, new_count: usize| {
        let footer = (new_count > 0).then(|| format!("{new_count} new element(s) since last snapshot"));
        truncated.then(|| TRUNCATED.to_owned()).into_iter().chain(footer).collect::<Vec<_>>()
    };
    let length = |closing: Vec<String>| closing.iter().map(|line| line.len() + 1).sum::<usize>();
    while used + length(closing(kept.len() < match_count, new_count)) > options.max_chars.saturating_add(1) {
        let Some(line) = kept.pop() else { break };
        used -= units(&line.text) + 1;
        new_count -= usize::from(is_new(&line));
    }
    let truncated = kept.len() < match_count;
    let closing = closing(truncated, new_count);
    let all: Vec<_> = kept.iter().map(|line| line.text.as_str()).chain(closing.iter().map(String::as_str)).collect();
    let text = all.join("\n");
    let text = match text.as_str() {
        "" if !options.query.is_empty() => "(no matches)",
        "" if options.interactive => "(no interactive elements)",
        "" => "(empty)",
        text => clip_utf16(text, options.max_chars),
    };

    let shown: HashSet<_> = kept.iter().filter_map(|line| line.element).collect();
    let controls = kept.iter().filter(|line| line.is_control).count();
    let mut details = Details::from_iter([("format".into(), "ai".into())]);
    details.extend(untrusted::details("snapshot", super::notice(options, match_count, truncated).as_deref(), text));
    let stats =
        json!({ "lines": all.len().max(1), "chars": units(text), "refs": shown.len(), "interactive": controls });
    details.extend([("stats".into(), stats), ("refs".into(), shown.len().into())]);
    details.extend(truncated.then(|| ("truncated".into(), true.into())));
    details.extend(baseline.map(|_| ("newElements".into(), new_count.into())));
    details.extend((!options.query.is_empty()).then(|| ("matchCount".into(), match_count.into())));
    (details, shown)
}
