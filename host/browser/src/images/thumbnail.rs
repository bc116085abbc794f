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

/// It looks at all text, values and attributes in every frame. A frame that does not answer may hold anything.
async fn is_free_of(secrets: &Secrets, page: &Page) -> bool {
    #[derive(Deserialize)]
    struct Snapshot {
        strings: Vec<String>,
    }
    if secrets.is_empty() {
        return true;
    }
    for session in page.sessions() {
        let snapshot = session.send::<Snapshot>(CaptureSnapshotParams::new(Vec::<String>::new())).await;
        if !snapshot.is_ok_and(|snapshot| !secrets.are_in(&snapshot.strings.concat())) {
            return false;
        }
    }
    true
}
