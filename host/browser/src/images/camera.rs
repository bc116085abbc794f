//! Has Chromium draw a part of the page, at a size that it scales to itself.

use base64::{Engine, engine::general_purpose::STANDARD};
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, GetLayoutMetricsParams, Viewport,
};
use codecell_js::page;
use serde::Deserialize;

use super::geometry::Rect;
use crate::devtools::Session;
use crate::element;
use crate::error::{Error, Result};
use crate::page::Page;

const MAX_SIDE: f64 = 2000.0;
const JPEG_QUALITY: i64 = 85;
/// A window that is wider than its visual viewport by more than this is zoomed in, as on a phone.
const MAX_SCROLLBAR: f64 = 24.0;

/// A reply that holds a file.
#[derive(Deserialize)]
pub(super) struct Encoded {
    pub data: String,
}

impl Encoded {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        STANDARD.decode(&self.data).map_err(|error| Error::new(format!("The browser sent a broken file: {error}.")))
    }
}

/// The page's extent and scroll position, in CSS pixels from the corner of the document.
pub(super) struct Camera {
    session: Session,
    pub document: Rect,
    pub viewport: Rect,
    /// Where the coordinates of elements start.
    pub origin: (f64, f64),
    pixel_ratio: f64,
    /// Below 1 where a phone shrinks a page to fit.
    pinch: f64,
    zoom: f64,
}

impl Camera {
    pub async fn aim(page: &Page) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metrics {
            css_visual_viewport: chromiumoxide::cdp::browser_protocol::page::VisualViewport,
            css_content_size: chromiumoxide::cdp::browser_protocol::dom::Rect,
        }
        let frame = page.main_frame()?;
        let (Metrics { css_visual_viewport: view, css_content_size: content }, [width, height, pixel_ratio]) = tokio::try_join!(
            frame.session.send(GetLayoutMetricsParams {}),
            element::call::<[f64; 3]>(page, &frame, page::MEASURE_WINDOW, &[]),
        )?;
        let with_scrollbar = |inner: f64, outer: f64| if outer - inner <= MAX_SCROLLBAR { outer } else { inner };
        let (width, height) = (with_scrollbar(view.client_width, width), with_scrollbar(view.client_height, height));
        Ok(Self {
            session: frame.session,
            document: Rect::new(0.0, 0.0, content.width, content.height),
            viewport: Rect::new(view.page_x, view.page_y, width, height),
            origin: (view.page_x - view.offset_x, view.page_y - view.offset_y),
            pixel_ratio,
            pinch: view.scale,
            zoom: view.zoom.unwrap_or(1.0),
        })
    }

    pub fn sees(&self, region: Rect) -> bool {
        region.within(self.viewport.rounded()).area() >= region.area()
    }

    /// Draws `region`, or else the viewport. `shrink`, at most 1, makes it smaller than the limit on sides demands.
    /// A `quick` PNG has the same pixels in a larger file.
    pub async fn shoot(
        &self,
        region: Option<Rect>,
        format: CaptureScreenshotFormat,
        shrink: f64,
        quick: bool,
    ) -> Result<Vec<u8>> {
        let area = region.unwrap_or(self.viewport);
        let fitting = MAX_SIDE / (area.width().max(area.height()) * self.pixel_ratio);
        let scale = fitting.min(self.pinch) * shrink;
        // Chromium never answers for a picture that is under a pixel wide.
        let side = |length: f64| (length * self.zoom).max((1.0 / scale).ceil());
        let clip = (region.is_some() || scale < self.pinch).then(|| Viewport {
            x: area.left * self.zoom,
            y: area.top * self.zoom,
            width: side(area.width()),
            height: side(area.height()),
            scale,
        });
        let capture = CaptureScreenshotParams {
            quality: (format == CaptureScreenshotFormat::Jpeg).then_some(JPEG_QUALITY),
            format: Some(format),
            optimize_for_speed: Some(quick),
            clip,
            capture_beyond_viewport: region.map(|region| !self.sees(region)),
            ..Default::default()
        };
        self.session.send::<Encoded>(capture).await?.bytes()
    }

    /// Drawing beyond the viewport drops the scrollbars, which moves the content. One pixel is enough to bring that
    /// about, so that what is measured afterwards agrees with the picture.
    pub async fn drop_scrollbars(&self) -> Result<()> {
        let clip = Some(Viewport { x: 0.0, y: 0.0, width: 1.0, height: 1.0, scale: 1.0 });
        let capture = CaptureScreenshotParams { clip, capture_beyond_viewport: Some(true), ..Default::default() };
        self.session.run(capture).await.map(drop)
    }
}
