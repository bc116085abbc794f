//! The `pdf` action.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::PrintToPdfParams;

use super::Folder;
use super::camera::Encoded;
use crate::args::Args;
use crate::error::{Result, within};
use crate::page::{Details, Page};

pub(crate) fn timeout(args: Args<'_>) -> Result<Duration> {
    args.timeout(60_000, 500..=120_000)
}

pub(crate) async fn print(page: &Page, folder: &Folder, limit: Duration) -> Result<Details> {
    let printed: Encoded = within(limit, async {
        // Printing lays the page out anew, which would mislead an act.
        let _input_lock = page.input.lock().await;
        page.main_frame()?.session.send(PrintToPdfParams { print_background: Some(true), ..Default::default() }).await
    })
    .await?;
    let path = folder.new_path("pdf").await?;
    tokio::fs::write(&path, printed.bytes()?).await.map_err(|error| folder.unwritable(error))?;
    Ok(Details::from_iter([("path".into(), path.to_string_lossy().into())]))
}
