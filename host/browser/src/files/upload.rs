//! `upload`: files go to a file input, or to the chooser that a click opens.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use chromiumoxide::cdp::browser_protocol::page::SetInterceptFileChooserDialogParams;
use codecell_js::page;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Folder;
use crate::act::Act;
use crate::args::Args;
use crate::delivery;
use crate::devtools::{Reply, Session};
use crate::element::{Element, World, stale_ref};
use crate::error::{Code, Error, Result, within};
use crate::settings::Settings;
use crate::tabs::{Details, Tab, Tabs};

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
    pub fn parse(args: Args<'a>, folder: &Folder, settings: &Settings) -> Result<Self> {
        let paths = args.strings("paths")?;
        if !(1..=MAX_FILES).contains(&paths.len()) {
            let root = folder.root().display();
            return Err(Error::new(format!("`upload` needs `paths`: 1 to {MAX_FILES} files inside {root}.")));
        }
        let files = paths.iter().map(|path| folder.source(path.as_ref())).collect::<Result<_>>()?;
        let named = (args.string("ref")?, args.string("inputRef")?, args.string("element")?);
        let timeout = args.timeout(if named == (None, None, None) { 120_000 } else { 20_000 }, 500..=120_000)?;
        let way = match named {
            (Some(word), None, None) => Way::Click(super::click(word, timeout, settings)?.into()),
            (None, Some(word), None) => Way::InputRef(word),
            (None, None, Some(selector)) => Way::InputSelector(selector),
            (None, None, None) => Way::NextChooser,
            _ => return Err(Error::new("`upload` takes only one of `ref`, `inputRef` and `element`.")),
        };
        Ok(Self { files, way, timeout })
    }

    pub async fn run(self, tabs: &Tabs, tab: &Arc<Tab>) -> Result<Value> {
        let mut details = tab.answer_or_report_new_dialog(self.deliver(tabs, tab)).await?;
        if details.get("blockedByDialog").is_none() {
            details = json!({ "ok": true });
        }
        Ok(details)
    }

    async fn deliver(self, tabs: &Tabs, tab: &Arc<Tab>) -> Result<Details> {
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
                let mut arming = Arming::new(tab, self.files);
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
                let mut arming = Arming::new(tab, self.files);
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

fn set_files(session: &Session, node: i64, takes_several: bool, files: Vec<String>) -> Result<Reply<IgnoredAny>> {
    if files.len() > 1 && !takes_several {
        let count = files.len();
        return Err(Code::OperationFailed
            .error(format!("The file input takes one file, not {count}, so none was set. Upload them one by one.")));
    }
    let backend_node_id = Some(BackendNodeId::new(node));
    Ok(session.run(SetFileInputFilesParams { backend_node_id, ..SetFileInputFilesParams::new(files) }))
}

/// The files that wait for a tab's next chooser. At other times choosers are left to the person at the window.
#[derive(Default)]
pub(crate) struct Chooser {
    armed: Mutex<Option<Armed>>,
    /// Why the last chooser got no files.
    failure: Mutex<Option<Error>>,
}

struct Armed {
    files: Vec<String>,
    answer: oneshot::Sender<Result<Reply<IgnoredAny>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Opened {
    mode: String,
    backend_node_id: Option<i64>,
}

impl Chooser {
    pub fn subscribe(&self, session: &Session) {
        if self.armed.lock().is_some() {
            session.post(SetInterceptFileChooserDialogParams::new(true));
        }
    }

    pub fn opened(&self, session: &Session, opened: Option<Opened>) {
        let Some((opened, armed)) = opened.zip(self.armed.lock().take()) else { return };
        let setting = match opened.backend_node_id {
            Some(node) => set_files(session, node, opened.mode == "selectMultiple", armed.files),
            None => Err(Code::OperationFailed
                .error("The page's chooser belongs to no file input, so it cannot be answered. Look for an input.")),
        };
        *self.failure.lock() = setting.as_ref().err().cloned();
        let _ = armed.answer.send(setting);
    }

    /// Runs an act, which fails if it opened a chooser that could not take the armed files.
    pub(super) async fn check<T>(&self, act: impl Future<Output = Result<T>>) -> Result<T> {
        self.failure.lock().take();
        let outcome = act.await?;
        self.failure.lock().take().map_or(Ok(outcome), Err)
    }
}

/// Intercepts a tab's choosers until it is dropped. A later one takes its place.
struct Arming {
    tab: Arc<Tab>,
    answer: oneshot::Receiver<Result<Reply<IgnoredAny>>>,
}

impl Arming {
    fn new(tab: &Arc<Tab>, files: Vec<String>) -> Self {
        let (sender, answer) = oneshot::channel();
        let mut armed = tab.chooser.armed.lock();
        *armed = Some(Armed { files, answer: sender });
        intercept(tab, true);
        Self { tab: tab.clone(), answer }
    }
}

impl Drop for Arming {
    fn drop(&mut self) {
        self.answer.close();
        let mut armed = self.tab.chooser.armed.lock();
        if armed.as_ref().is_none_or(|armed| armed.answer.is_closed()) {
            *armed = None;
            intercept(&self.tab, false);
        }
    }
}

fn intercept(tab: &Tab, enabled: bool) {
    let mut frames = tab.frames();
    frames.dedup_by(|a, b| a.session == b.session);
    frames.iter().for_each(|frame| frame.session.post(SetInterceptFileChooserDialogParams::new(enabled)));
}
