//! What a page renders, as Markdown, through frames and shadow roots.

use std::time::Duration;

use codecell_js::page;
use futures::future::join_all;
use serde::Deserialize;

use crate::closed_roots;
use crate::element::Element;
use crate::error::{Result, within};
use crate::page::{Frame, Page};
use crate::text::{WHOLE_PAGE, reveal_frames};

/// How long a frame may take before the text goes on without it.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Parts {
    pieces: Vec<String>,
    /// The frame that belongs after each piece but the last.
    frames: Vec<String>,
}

pub(crate) async fn of_frame(page: &Page, frame: &Frame) -> Result<String> {
    if let Some(note) = frame.pdf_note() {
        return Ok(note);
    }
    match Element::first(page, frame, WHOLE_PAGE).await? {
        Some(body) => of_element(page, &body).await,
        None => Ok(String::new()),
    }
}

pub(crate) async fn of_element(page: &Page, element: &Element) -> Result<String> {
    reveal_frames(page, &element.frame).await;
    closed_roots::reveal(page, element).await?;
    let Parts { pieces, frames } = element.call(page::READ_MARKDOWN, &[]).await?;
    let inner = join_all(frames.iter().map(|id| async {
        let Some(frame) = page.frame(id) else { return String::new() };
        let read = within(FRAME_TIMEOUT, Box::pin(of_frame(page, &frame))).await;
        read.unwrap_or_else(|_| format!("[The frame {} could not be read]", frame.url))
    }));
    Ok(pieces.into_iter().zip(inner.await.into_iter().chain([String::new()])).flat_map(<[String; 2]>::from).collect())
}
