//! The `snapshot` action: capture the documents, build one accessibility tree, and write it out.

mod ai;
mod aria;
mod aria_owns;
mod baselines;
mod build;
mod capture;
mod dom;
mod editors;
mod facts;
mod hints;
mod lines;
mod marks;
mod names;
mod options;
mod plain;
mod reported;
mod roles;
mod states;
mod tree;

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::element::Element;
use crate::error::{Error, Result, within};
use crate::page::{Details, Engine, Frame, Page};
pub(crate) use baselines::Baselines;
use capture::Capture;
pub(crate) use facts::{Question, named_by_content};
pub(crate) use marks::{Mark, controls};
pub(crate) use options::Options;
use options::{Format, RefScheme};
pub(crate) use plain::plain;
use tree::{Node, Tree};

/// How often a page that navigates meanwhile is read again.
const ATTEMPTS: usize = 4;
/// How long a page that is still arriving is waited for.
const PARSE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an action waits for the snapshot that it adds to its own result.
const PAGE_STATE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn snapshot(
    page: &Page,
    baselines: &Mutex<Baselines>,
    options: &Options,
    limit: Duration,
) -> Result<Details> {
    snapshot_and_mark(page, baselines, options, limit, None).await
}

async fn read_steadily(page: &Page, options: &Options, limit: Duration) -> Result<(Tree, Vec<Frame>)> {
    let parsed_by = Instant::now() + PARSE_TIMEOUT.min(limit / 2);
    within(limit, async {
        for _ in 1..ATTEMPTS {
            page.until_parsed(parsed_by).await?;
            match read(page, options, Coverage::EveryFrame).await {
                Err(error) if error.is_refusal() => {}
                outcome => return outcome,
            }
        }
        read(page, options, Coverage::UnchangedFrames).await
    })
    .await
}

/// `snapshot`, which also fills `marks` with the elements to label.
pub(crate) async fn snapshot_and_mark(
    page: &Page,
    baselines: &Mutex<Baselines>,
    options: &Options,
    limit: Duration,
    marks: Option<&mut Vec<Mark>>,
) -> Result<Details> {
    let refs = if page.engine == Engine::Lightpanda { RefScheme::Aria } else { options.refs };
    let options = &Options { refs, ..options.clone() };
    let (tree, frames) = read_steadily(page, options, limit).await?;
    let mut refs = page.refs();
    let ref_of = &mut |node: &Node| node.assign_ref(&mut refs, &frames);
    if options.format == Format::Aria {
        return Ok(aria::details(page, &tree, options, ref_of));
    }
    let mut baselines = baselines.lock();
    let document = frames[0].document;
    let (details, shown) = ai::details(&tree, options, baselines.take(document, options).as_ref(), ref_of);
    if let Some(marks) = marks {
        *marks = marks::among(&mut refs, &tree, &frames, &shown);
    }
    baselines.keep(document, options.clone(), shown);
    Ok(details)
}

/// The field `pageState`, if a snapshot can be taken.
pub(crate) async fn page_state(page: &Page, baselines: &Mutex<Baselines>) -> Option<(String, Value)> {
    let options = Options::efficient();
    let state = page.run_action(page.qualify(snapshot(page, baselines, &options, PAGE_STATE_TIMEOUT))).await;
    state.ok().map(|state| ("pageState".into(), state))
}

/// Which frames a read must hold, when some navigate during it.
#[derive(PartialEq)]
enum Coverage {
    EveryFrame,
    UnchangedFrames,
}

/// The tree, and the frames that its places count in.
async fn read(page: &Page, options: &Options, coverage: Coverage) -> Result<(Tree, Vec<Frame>)> {
    if page.engine == Engine::Lightpanda {
        return reported::read(page).await;
    }
    let frame = match (&options.root, &options.frame) {
        (Some((frame, _)), _) => page.frame(frame).ok_or_else(Error::document_gone)?,
        (None, Some(selector)) => frame_in(page, selector).await?,
        (None, None) => page.main_frame()?,
    };
    let mut root = options.root.as_ref().map(|(_, node)| *node);
    if let Some(selector) = &options.selector {
        let Some(element) = Element::first(page, &frame, selector).await? else {
            return Ok((Tree { title: String::new(), root: None, nodes: Vec::new() }, vec![frame]));
        };
        root = Some(element.describe().await?.backend_node_id);
    }
    let mut capture = Capture::take(page, &frame).await?;
    if coverage == Coverage::EveryFrame && !capture.is_whole() {
        return Err(Error::document_gone());
    }
    let built = tokio::task::spawn_blocking(move || {
        let tree = build::tree(&capture.parse()?, 0, root).ok_or_else(Error::document_gone)?;
        Ok((tree, capture.frames))
    });
    built
        .await
        .map_err(|error| Error::new(format!("The snapshot could not be built ({error}). Use `text` instead.")))?
}

async fn frame_in(page: &Page, selector: &str) -> Result<Frame> {
    let held = match Element::first(page, &page.main_frame()?, selector).await? {
        Some(element) => element.describe().await?.frame_id,
        None => None,
    };
    held.and_then(|id| page.frame(&id)).ok_or_else(|| {
        Error::new(format!("`frame` ({selector:?}) matches no iframe. Leave it out: a snapshot enters every frame."))
    })
}

/// Our own words above the wrapper.
fn notice(options: &Options, match_count: usize, truncated: bool) -> Option<String> {
    let matches = (!options.query.is_empty()).then(|| format!("{match_count} line(s) match the query."));
    let advice = match options.format {
        Format::Ai => "The snapshot is cut short. Narrow it with `query` or `selector`, or raise `maxChars`.",
        Format::Aria => "The snapshot is cut short. Narrow it with `query` or `selector`, or raise `limit`.",
    };
    matches.into_iter().chain(truncated.then(|| advice.to_owned())).reduce(|first, second| first + " " + &second)
}
