//! `upload`: files go to a file input, or to the chooser that a click opens.

use std::time::Duration;

use codecell_js::page;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::act::Act;
use crate::args::Args;
use crate::delivery;
use crate::element::{Element, World, stale_ref};
use crate::error::{Code, Error, Result, within};
use crate::files::{Arming, Folder, set_files};
use crate::page::Details;
use crate::tabs::{Tab, Tabs};

const MAX_FILES: usize = 1000;
/// Between two looks for an input that is not in the page yet.
const POLL_PAUSE: Duration = Duration::from_millis(25);

pub(crate) struct Upload<'a> {
    files: Vec<String>,
    way: Way<'a>,
    timeout: Duration,
}

enum Way<'a> {
    Click(Box<Act>),
    InputRef(&'a str),
    InputSelector(&'a str),
    NextChooser,
}

impl<'a> Upload<'a> {
    pub fn parse(args: Args<'a>, folder: &Folder) -> Result<Self> {
        let paths = args.strings("paths")?;
        if !(1..=MAX_FILES).contains(&paths.len()) {
            let root = folder.root().display();
            return Err(Error::new(format!("`upload` needs `paths`: 1 to {MAX_FILES} files inside {root}.")));
        }
        let files = paths.iter().map(|path| folder.source(path.as_ref())).collect::<Result<_>>()?;
        let named = (args.get("ref").filter(|given| *given != ""), args.string("inputRef")?, args.string("element")?);
        let timeout = args.timeout(if named == (None, None, None) { 120_000 } else { 20_000 }, 500..=120_000)?;
        let way = match (Act::click_on(args, timeout)?, named.1, named.2) {
            (Some(click), None, None) => Way::Click(click.into()),
            (None, Some(word), None) => Way::InputRef(word),
            (None, None, Some(selector)) => Way::InputSelector(selector),
            (None, None, None) => Way::NextChooser,
            _ => return Err(Error::new("`upload` takes only one of `ref`, `inputRef` and `element`.")),
        };
        Ok(Self { files, way, timeout })
    }

    pub async fn run(self, tabs: &Tabs, tab: &Tab) -> Result<Value> {
        let mut details = tab.run_or_report_new_dialog(self.deliver(tabs, tab)).await?;
        if details.get("blockedByDialog").is_none() {
            details = json!({ "ok": true });
        }
        Ok(details)
    }

    async fn deliver(self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        let (limit, deadline) = (self.timeout, Instant::now() + self.timeout);
        match self.way {
            Way::InputRef(word) => {
                let set = async { set_input(&Element::of_ref(tab, word, World::Ours).await?, word, self.files).await };
                within(limit, set).await?;
            }
            Way::InputSelector(selector) => {
                let input = timeout(limit, find(tab, selector)).await.map_err(|_| {
                    let waited = limit.as_millis();
                    Code::OperationFailed.error(format!(
                        "Nothing matched {selector:?} within {waited} ms. For an input in a frame, use `inputRef`."
                    ))
                })??;
                within(limit, set_input(&input, selector, self.files)).await?;
            }
            Way::Click(click) => {
                let mut arming = Arming::new(&tab.page, &tab.chooser, self.files);
                Box::pin(click.run(tabs, tab)).await?;
                let Ok(Ok(answer)) = timeout_at(deadline, &mut arming.answer).await else {
                    return Err(Code::OperationFailed.error(
                        "The click opened no file chooser. Take a snapshot to see what it did, or name the file \
                         input with `inputRef` or `element`.",
                    ));
                };
                within(limit, answer?).await?;
            }
            Way::NextChooser => {
                delivery::mark()?;
                let mut arming = Arming::new(&tab.page, &tab.chooser, self.files);
                tokio::spawn(async move {
                    if let Ok(Ok(Ok(setting))) = timeout(limit, &mut arming.answer).await {
                        let _ = timeout(limit, setting).await;
                    }
                });
            }
        }
        Ok(Details::new())
    }
}

async fn find(tab: &Tab, selector: &str) -> Result<Element> {
    loop {
        match Element::only(tab, &tab.main_frame()?, selector).await {
            Ok(Some(element)) => return Ok(element),
            Err(error) if !error.is_refusal() => return Err(error),
            _ => sleep(POLL_PAUSE).await,
        }
        delivery::check()?;
    }
}

async fn set_input(input: &Element, name: &str, files: Vec<String>) -> Result<()> {
    let (kind, node) = tokio::try_join!(input.call::<String>(page::FILE_INPUT_KIND, &[]), input.describe())?;
    let problem = match kind.as_str() {
        "single" | "multiple" => {
            return set_files(&input.frame.session, node.backend_node_id, kind == "multiple", files)?.await.map(drop);
        }
        "detached" => return Err(stale_ref(name)),
        "disabled" => "is disabled. Take a snapshot to see what the page needs first",
        "folder" => "takes a folder, and only files can be uploaded. Look for another input",
        _ => "is not a file input. If a click on it opens a file chooser, pass it as `ref`",
    };
    Err(Code::OperationFailed.error(format!("The element {name:?} {problem}.")))
}
