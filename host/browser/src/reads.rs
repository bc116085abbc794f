//! The action `read`, behind the members of `page` that give a value and change nothing.

use std::time::Duration;

use codecell_js::page;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::args::Args;
use crate::error::{Error, Result, within};
use crate::locator::{Locator, MISSING};
use crate::page::{Details, plain_value};
use crate::settings::Settings;
use crate::tabs::Tab;
use crate::{act, element, images, markdown, navigate, snapshot};

/// For a read that waits for nothing but the page's answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a page that is still arriving is waited for, by a read of all of it.
const PARSE_TIMEOUT: Duration = Duration::from_secs(5);
/// The page function's `READS` that wait for their element.
const OF_AN_ELEMENT: [&str; 10] = [
    "textContent",
    "innerText",
    "innerHTML",
    "inputValue",
    "attribute",
    "selected",
    "enabled",
    "checked",
    "editable",
    "table",
];

pub(crate) struct Read<'a> {
    what: What<'a>,
    args: Args<'a>,
    timeout: Duration,
}

enum What<'a> {
    /// The tab's ids and address, which every reply has.
    State,
    /// The response that brought the document.
    Response,
    Document(&'a str),
    Count(Locator),
    Visible(Locator),
    OfOne(Locator, &'a str),
    OfAll(Locator, &'a str),
    BoundingBox(Locator),
    Markdown(Option<Locator>),
    Snapshot(Option<Locator>, snapshot::Options),
    Tools,
    Body(&'a str),
    Download(u64),
    ScriptResult,
}

/// Whether it takes what an earlier act caused, which a later page would not have.
pub(crate) fn is_of_an_event(args: Args<'_>) -> bool {
    matches!(args.word("what"), Some("body" | "download" | "scriptResult"))
}

impl<'a> Read<'a> {
    pub fn parse(args: Args<'a>, settings: &Settings) -> Result<Self> {
        let name = args.string("what")?.filter(|_| args.is_of_page()).unwrap_or_default();
        let what = match (name, Locator::or_ref(args, "ref")?, args.string("id")?) {
            ("state", ..) => What::State,
            ("response", ..) => What::Response,
            ("title" | "content", ..) => What::Document(name),
            ("count", Some(locator), _) => What::Count(locator),
            ("visible", Some(locator), _) => What::Visible(locator),
            ("textContent" | "innerText", Some(locator), _) if args.flag("all")? => What::OfAll(locator, name),
            (_, Some(locator), _) if OF_AN_ELEMENT.contains(&name) => What::OfOne(locator, name),
            ("boundingBox", Some(locator), _) => What::BoundingBox(locator),
            ("markdown", locator, _) => What::Markdown(locator),
            ("snapshot", locator, _) => {
                What::Snapshot(locator, snapshot::Options::parse(args, settings.prefers_efficient_snapshots())?)
            }
            ("tools", ..) => What::Tools,
            ("body", _, Some(id)) => What::Body(id),
            ("download", _, Some(id)) => What::Download(id.parse().unwrap_or_default()),
            ("scriptResult", ..) => What::ScriptResult,
            _ => return Err(Error::new("`read` serves `page`. Use that, or the actions `text` and `snapshot`.")),
        };
        Ok(Self { what, args, timeout: args.timeout(5000, 1..=120_000)? })
    }

    /// An address is told even where the page may not be read.
    pub fn asks_the_page(&self) -> bool {
        !matches!(self.what, What::State)
    }

    pub async fn run(&self, tab: &Tab) -> Result<Value> {
        match &self.what {
            What::State => Ok(tab.details(Details::new())),
            What::ScriptResult => tab.run_action(act::result_of_script(&tab.unanswered, self.args)).await,
            What::Download(number) => {
                let download = tab
                    .downloads
                    .numbered(*number)
                    .ok_or_else(|| Error::new("The tab has forgotten that download."))?;
                Ok(tab.details(plain_value(download.saved(Instant::now() + self.timeout).await?["path"].take())))
            }
            What::Snapshot(..) | What::Markdown(_) => tab.run_action(navigate::qualify(tab, self.read(tab))).await,
            _ => tab.run_action(self.read(tab)).await,
        }
    }

    async fn read(&self, tab: &Tab) -> Result<Details> {
        let (limit, name) = (self.timeout, self.args.text("name")?);
        let value = match &self.what {
            What::Response => tab.events.response_to(&tab.main_frame()?.loader).into(),
            What::Document(what) => {
                steadily(|| async {
                    element::call(tab, &tab.main_frame()?, page::READ_DOCUMENT, &[(*what).into()]).await
                })
                .await?
            }
            What::Count(locator) => steadily(|| locator.count(tab)).await?.into(),
            What::Visible(locator) => steadily(|| locator.read(tab, "visible", None)).await?.unwrap_or(false.into()),
            What::OfAll(locator, read) => steadily(|| locator.read_all(tab, read)).await?,
            What::OfOne(locator, "table") => {
                tab.until_parsed(Instant::now() + PARSE_TIMEOUT).await?;
                locator.element(tab, limit).await?;
                locator.wait(ANSWER_TIMEOUT, MISSING, || locator.read(tab, "table", None)).await?
            }
            What::OfOne(locator, read) => locator.wait(limit, MISSING, || locator.read(tab, read, name)).await?,
            What::BoundingBox(locator) => {
                steadily(|| async { images::bounding_box(tab, &locator.element(tab, limit).await?).await }).await?
            }
            What::Markdown(locator) => {
                tab.until_parsed(Instant::now() + PARSE_TIMEOUT).await?;
                let read = || async {
                    match locator {
                        Some(locator) => markdown::of_element(tab, &locator.element(tab, limit).await?).await,
                        None => markdown::of_frame(tab, &tab.main_frame()?).await,
                    }
                };
                steadily(read).await?.into()
            }
            What::Snapshot(locator, options) => {
                let mut options = options.clone();
                if let Some(locator) = locator {
                    let root = locator.element(tab, limit).await?;
                    options.root = Some((root.frame.id.clone(), within(limit, root.describe()).await?.backend_node_id));
                }
                snapshot::plain(tab, &tab.baselines, &options, self.args.flag("changes")?, ANSWER_TIMEOUT).await?.into()
            }
            What::Tools => within(ANSWER_TIMEOUT, tab.tools.list(tab)).await?,
            What::Body(id) => timeout(limit, tab.events.network.body(id)).await.map_err(|_| unended(limit))??.into(),
            What::State | What::ScriptResult | What::Download(_) => Value::Null,
        };
        Ok(plain_value(value))
    }
}

/// Reads again if the page navigates meanwhile.
async fn steadily<T, F: Future<Output = Result<T>>>(read: impl Fn() -> F) -> Result<T> {
    within(ANSWER_TIMEOUT, async {
        loop {
            match read().await {
                Err(error) if error.is_refusal() => tokio::time::sleep(Duration::from_millis(10)).await,
                outcome => return outcome,
            }
        }
    })
    .await
}

fn unended(limit: Duration) -> Error {
    Error::new(format!(
        "The response's body had not ended after {} ms. It is a stream, or one that the page does not read.",
        limit.as_millis()
    ))
    .timed_out()
}
