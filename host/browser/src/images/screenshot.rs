//! The `screenshot` action, and the picture of a labelled `snapshot`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::CaptureScreenshotFormat as Format;
use codecell_js::page;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::camera::Camera;
use super::geometry::{Holders, Rect};
use super::labels::{self, Label};
use super::{Folder, draw};
use crate::args::Args;
use crate::element::{Element, World, stale_ref};
use crate::error::{Code, Error, Result, within};
use crate::locator::Locator;
use crate::page::{Details, Page};
use crate::snapshot::{self, Baselines, Mark};

const MAX_BYTES: u64 = 5 << 20;
/// No event says that an element has appeared.
const PAUSE: Duration = Duration::from_millis(50);

enum Subject {
    Viewport,
    FullPage,
    Ref(String),
    Selector(String),
    Locator(Locator),
    /// A part of the viewport, or with `true` of the document.
    Clip(Clip, bool),
}

#[derive(Deserialize)]
struct Clip {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

pub(crate) struct Screenshot {
    subject: Subject,
    format: Format,
    labels: bool,
    limit: Duration,
}

impl Screenshot {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let given = match Locator::in_field(args, "ref")? {
            Some(locator) => Some(Subject::Locator(locator)),
            None => args.string("ref")?.map(|word| Subject::Ref(word.into())),
        };
        let clip = if args.is_of_page() { args.shaped("clip", "{ x, y, width, height }")? } else { None };
        let subject = match (args.flag("fullPage")?, given, args.string("element")?) {
            (false, None, None) => clip.map_or(Subject::Viewport, |clip| Subject::Clip(clip, false)),
            (true, None, None) => clip.map_or(Subject::FullPage, |clip| Subject::Clip(clip, true)),
            (false, Some(given), _) => given,
            (false, None, Some(selector)) => Subject::Selector(selector.into()),
            (true, ..) => return Err(Error::new("`fullPage` cannot go with `ref` or `element`. Give only one.")),
        };
        let format = match args.string("type")? {
            None | Some("png") => Format::Png,
            Some("jpeg") => Format::Jpeg,
            Some(other) => return Err(Error::new(format!("`type` cannot be {other:?}. Use \"png\" or \"jpeg\"."))),
        };
        Ok(Self { subject, format, labels: args.flag("labels")?, limit: args.timeout(20_000, 500..=120_000)? })
    }

    pub async fn run(&self, page: &Page, folder: &Folder) -> Result<Details> {
        let element = self.await_element(page).await?;
        within(self.limit, async {
            let marks = if self.labels { Some(snapshot::controls(page, self.limit).await?) } else { None };
            let (path, labels) = self.take(page, folder, element.as_ref(), marks.as_deref()).await?;
            Ok([("path".into(), path.into())].into_iter().chain(labels).collect())
        })
        .await
    }

    /// The element to picture, once it is rendered.
    async fn await_element(&self, page: &Page) -> Result<Option<Element>> {
        let deadline = Instant::now() + self.limit;
        let attempt = async || {
            let element = match &self.subject {
                Subject::Ref(word) => Some(Element::of_ref(page, word, World::Ours).await?),
                Subject::Selector(selector) => Element::first(page, &page.main_frame()?, selector).await?,
                Subject::Locator(locator) => locator.find(page).await?,
                Subject::Viewport | Subject::FullPage | Subject::Clip(..) => return Ok(Ok(None)),
            };
            let Some(element) = element else { return Ok(Err("not in the page")) };
            let _input_lock = page.input.lock().await;
            if let (false, Subject::Ref(word)) = (element.call(page::BRING_INTO_PICTURE, &[]).await?, &self.subject) {
                return Err(stale_ref(word));
            }
            Ok(if shown_part(page, &element).await?.is_some() { Ok(Some(element)) } else { Err("not visible") })
        };
        loop {
            let state = match within(self.limit, attempt()).await {
                Ok(Ok(element)) => return Ok(element),
                Ok(Err(state)) => state,
                Err(error) if error.is_refusal() => "not in the page",
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                let waited = self.limit.as_millis();
                let late = Code::OperationFailed.error(format!(
                    "The element to picture was still {state} after {waited} ms. Take a snapshot to see what is there."
                ));
                return Err(
                    if let Subject::Locator(locator) = &self.subject { late.about(locator) } else { late }.timed_out()
                );
            }
            sleep(PAUSE).await;
        }
    }

    /// The part of the document to draw, unless that is the viewport.
    async fn frame(&self, page: &Page, element: Option<&Element>) -> Result<(Camera, Option<Rect>)> {
        let camera = Camera::aim(page).await?;
        let Some(element) = element else {
            let region = match &self.subject {
                Subject::Clip(Clip { x, y, width, height }, of_document) => {
                    let (area, origin) =
                        if *of_document { (camera.document, (0.0, 0.0)) } else { (camera.viewport, camera.origin) };
                    let region = Rect::new(x + origin.0, y + origin.1, *width, *height).within(area).rounded();
                    Some(
                        Some(region)
                            .filter(|region| region.area() > 0.0)
                            .ok_or_else(|| Error::new("`clip` lies outside the picture."))?,
                    )
                }
                subject => matches!(subject, Subject::FullPage).then_some(camera.document),
            };
            return Ok((camera, region));
        };
        let shown = shown_part(page, element).await?;
        let region = shown.map(|rect| rect.moved(camera.origin.0, camera.origin.1).within(camera.document).rounded());
        let region = region.filter(|region| region.area() > 0.0).ok_or_else(|| {
            Code::OperationFailed.error("The element to picture lies outside the page. Picture its container instead.")
        })?;
        Ok((camera, Some(region)))
    }

    /// The picture's path, and the fields about its labels.
    async fn take(
        &self,
        page: &Page,
        folder: &Folder,
        element: Option<&Element>,
        marks: Option<&[Mark]>,
    ) -> Result<(String, Details)> {
        // Chromium changes the view while it draws, which would mislead an act or another screenshot.
        let _input_lock = page.input.lock().await;
        let document = page.main_frame()?.document;
        let (mut camera, mut region) = self.frame(page, element).await?;
        if region.is_some_and(|region| !camera.sees(region)) {
            camera.drop_scrollbars().await?;
            (camera, region) = self.frame(page, element).await?;
        }
        let area = region.unwrap_or(camera.viewport);
        let labels = labels::choose(page, marks.unwrap_or_default(), area.moved(-camera.origin.0, -camera.origin.1));
        let labels: Arc<[Label]> = labels.await.into();
        let path = folder.new_path(if self.format == Format::Png { "png" } else { "jpg" }).await?;
        let mut shrink = 1.0;
        let has_labels = !labels.is_empty();
        let mut quick = self.format == Format::Png || has_labels;
        let scale = loop {
            let format = if has_labels { Format::Png } else { self.format.clone() };
            let picture = camera.shoot(region, format, shrink, quick).await?;
            if marks.is_some() && !page.shows(document) {
                return Err(Error::document_gone());
            }
            let (path, labels) = (path.clone(), labels.clone());
            let saved = tokio::task::spawn_blocking(move || save(&picture, &labels, area, &path)).await;
            match saved.map_err(|error| folder.unwritable(error))?.map_err(|error| folder.unwritable(error))? {
                (..=MAX_BYTES, scale) => break scale,
                // Full compression comes before any loss of detail.
                _ if quick && !has_labels => quick = false,
                (bytes, _) => shrink *= 0.9 * (MAX_BYTES as f64 / bytes as f64).sqrt(),
            }
        };
        let details = marks.map(|marks| labels::details(&labels, marks.len(), scale));
        Ok((folder.add_picture(&path), details.unwrap_or_default()))
    }
}

/// A snapshot with a picture of the viewport, on which its refs are drawn.
pub(crate) async fn labelled_snapshot(
    page: &Page,
    baselines: &Mutex<Baselines>,
    folder: &Folder,
    options: &snapshot::Options,
    limit: Duration,
) -> Result<Details> {
    let mut marks = Vec::new();
    let mut details = snapshot::snapshot_and_mark(page, baselines, options, limit, Some(&mut marks)).await?;
    let screenshot = Screenshot { subject: Subject::Viewport, format: Format::Png, labels: true, limit };
    let (path, labels) = within(limit, screenshot.take(page, folder, None, Some(&marks))).await?;
    details.extend([("imagePath".into(), path.into()), ("imageType".into(), "png".into())]);
    details.extend(labels);
    Ok(details)
}

async fn shown_part(page: &Page, element: &Element) -> Result<Option<Rect>> {
    let Some(holders) = Holders::of(page, &element.frame).await? else { return Ok(None) };
    Ok(holders.locate(element).await?.map(|position| position.shown).filter(|shown| shown.area() > 0.0))
}

/// Gives the size of the file and, if there are labels, its pixels for each CSS pixel of `area`.
fn save(picture: &[u8], labels: &[Label], area: Rect, path: &Path) -> image::ImageResult<(u64, f64)> {
    if labels.is_empty() {
        std::fs::write(path, picture)?;
        return Ok((picture.len() as u64, 1.0));
    }
    let mut image = image::load_from_memory(picture)?.into_rgb8();
    let scale = f64::from(image.width().max(image.height())) / area.width().max(area.height());
    draw::labels(&mut image, labels, scale);
    image::save_buffer(path, &image, image.width(), image.height(), image::ColorType::Rgb8)?;
    Ok((path.metadata()?.len(), scale))
}
