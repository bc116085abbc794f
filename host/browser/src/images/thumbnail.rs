//! A small picture of what a tab shows, for a person who looks at a run.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use chromiumoxide::cdp::browser_protocol::{
    dom_snapshot::CaptureSnapshotParams,
    page::{CaptureScreenshotFormat, CaptureScreenshotParams},
};
use image::codecs::jpeg::JpegEncoder;
use serde::Deserialize;

use super::camera::Encoded;
use crate::page::Page;
use crate::secrets::Secrets;

const MAX_SIDE: u32 = 800;
const QUALITY: u8 = 60;
const TIMEOUT: Duration = Duration::from_secs(2);

/// A JPEG as base64. There is none if the page holds a secret, or cannot be drawn in time.
pub(crate) async fn thumbnail(page: &Page, secrets: &Secrets) -> Option<String> {
    let take = async {
        // A scaled capture would change the view, which the page can notice.
        let format = Some(CaptureScreenshotFormat::Jpeg);
        let capture = CaptureScreenshotParams { format, optimize_for_speed: Some(true), ..Default::default() };
        is_free_of(secrets, page).await.then_some(())?;
        let picture = page.session().ok()?.send::<Encoded>(capture).await.ok()?.bytes().ok()?;
        is_free_of(secrets, page).await.then_some(picture)
    };
    let picture = tokio::time::timeout(TIMEOUT, take).await.ok()??;
    let shrink = move || {
        let (whole, mut small) = (image::load_from_memory(&picture).ok()?, Vec::new());
        JpegEncoder::new_with_quality(&mut small, QUALITY)
            .encode_image(&whole.thumbnail(MAX_SIDE, MAX_SIDE).into_rgb8())
            .ok()?;
        Some(STANDARD.encode(small))
    };
    tokio::task::spawn_blocking(shrink).await.ok()?
}

#[derive(Deserialize)]
struct Snapshot {
    strings: Vec<String>,
    documents: Vec<Document>,
}

#[derive(Deserialize)]
struct Document {
    layout: Layout,
}

#[derive(Deserialize)]
struct Layout {
    /// Indexes of `strings`, or -1.
    text: Vec<i64>,
}

impl Snapshot {
    fn holds(&self, secrets: &Secrets) -> bool {
        // A secret may be spread over several elements.
        let indexes = self.documents.iter().flat_map(|document| &document.layout.text);
        let drawn: String =
            indexes.filter_map(|&index| Some(self.strings.get(usize::try_from(index).ok()?)?.as_str())).collect();
        secrets.are_in(&drawn) || secrets.are_in(&self.strings.concat())
    }
}

/// It looks at all text, values and attributes in every frame. A frame that does not answer may hold anything.
async fn is_free_of(secrets: &Secrets, page: &Page) -> bool {
    if secrets.is_empty() {
        return true;
    }
    for session in page.sessions() {
        // An empty list of styles would be left out, and Chromium requires one.
        let snapshot = session.send::<Snapshot>(CaptureSnapshotParams::new(vec!["display".to_owned()])).await;
        if !snapshot.is_ok_and(|snapshot| !snapshot.holds(secrets)) {
            return false;
        }
    }
    true
}
