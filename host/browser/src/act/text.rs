//! What is typed: a cell's text, or a secret that only the browser knows.

use std::sync::Arc;

use codecell_js::page;

use crate::args::Args;
use crate::element::Element;
use crate::error::{Code, Error, Result};
use crate::page::{Frame, Page};
use crate::secrets::Secret;
use crate::settings::Settings;

#[derive(Clone)]
pub(super) enum Text {
    Plain(String),
    Secret(Arc<Secret>),
}

impl Text {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        if let Some(secret) = Self::secret(args, "text", settings)? {
            return Ok(secret);
        }
        let text = args.text("text")?.ok_or_else(|| args.invalid("`type` needs `text`; \"\" clears the field."))?;
        Ok(Self::Plain(text.into()))
    }

    /// The secret that a field names as `{ secret: NAME }`.
    pub fn secret(args: Args<'_>, key: &str, settings: &Settings) -> Result<Option<Self>> {
        let name = args.get(key).and_then(|given| given["secret"].as_str());
        name.map(|name| settings.secrets.get(name).map(Self::Secret)).transpose()
    }

    /// What may go to this frame.
    pub fn for_frame(&self, frame: &Frame) -> Result<&str> {
        match self {
            Self::Plain(text) => Ok(text),
            Self::Secret(secret) => secret.value_for(&frame.url),
        }
    }
}

/// Puts a secret into the focused field of a frame.
pub(super) async fn enter_secret(page: &Page, frame: &Frame, secret: &Secret, as_keys: bool) -> Result<()> {
    let arguments = [secret.value_for(&frame.url)?.into(), as_keys.into()];
    // After a navigation the id of a world may name another page's, but that of an element names nothing.
    let root = Element::first(page, frame, ":root").await?.ok_or_else(Error::document_gone)?;
    crate::delivery::mark()?;
    match root.call(page::ENTER_SECRET, &arguments).await? {
        true => Ok(()),
        false => {
            Err(Code::OperationFailed
                .error("No field had the focus to take all of the secret. Use `fill` on the field."))
        }
    }
}

/// The frame that keys would go to.
pub(super) async fn focused_frame(page: &Page) -> Result<Frame> {
    let mut frame = page.main_frame()?;
    while let Some(focused) = Element::returned_by(page, &frame, page::FOCUSED_ELEMENT, &[]).await?
        && let Some(inner) = focused.describe().await?.frame_id.filter(|id| *id != frame.id)
    {
        frame = page.frame(&inner).ok_or_else(Error::document_gone)?;
    }
    Ok(frame)
}
