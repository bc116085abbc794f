//! `upload` to the file input that a locator finds: files of the upload folder, files that a cell made, or none.

use std::time::Duration;

use codecell_js::page;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::args::Args;
use crate::delivery;
use crate::element::{self, Element, Returned, World};
use crate::error::{Code, Result, within};
use crate::files::{Folder, set_files};
use crate::locator::Locator;
use crate::page::{Details, Page};

pub(crate) struct SetFiles<'a> {
    /// A file chooser's input is named by its ref, since it may be in no document.
    locator: Option<Locator>,
    chosen: Option<&'a str>,
    paths: Vec<String>,
    made: Vec<MadeFile>,
    timeout: Duration,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct MadeFile {
    name: String,
    mime_type: String,
    base64: String,
}

impl<'a> SetFiles<'a> {
    /// There is none for an `upload` of the older kind.
    pub fn parse(args: Args<'a>, folder: &Folder) -> Result<Option<Self>> {
        let locator = Locator::in_field(args, "inputRef")?;
        if locator.is_none() && !args.is_of_page() {
            return Ok(None);
        }
        Ok(Some(Self {
            chosen: args.word("inputRef"),
            locator,
            paths: args.strings("paths")?.iter().map(|path| folder.source(path.as_ref())).collect::<Result<_>>()?,
            made: args.shaped("files", "an array of { name, mimeType, buffer }")?.unwrap_or_default(),
            timeout: args.timeout(20_000, 500..=120_000)?,
        }))
    }

    pub async fn run(self, page: &Page) -> Result<Details> {
        let found = match &self.locator {
            Some(locator) => locator.element(page, self.timeout).await?,
            None => Element::of_ref(page, self.chosen.unwrap_or_default(), World::Ours).await?,
        };
        within(self.timeout, self.set(page, &found)).await.map(|()| Details::new())
    }

    async fn set(self, page: &Page, found: &Element) -> Result<()> {
        let input = element::call_for_nodes(page, &found.frame, Some(found), page::FILE_INPUT, &[], false).await?;
        let Returned::Element(input) = input else {
            return Err(Code::OperationFailed.error(
                "The element is not a file input. If a click on it opens a chooser, use page.waitForEvent(\"filechooser\").",
            ));
        };
        let node = input.describe().await?;
        let takes_several = node.attributes.iter().step_by(2).any(|name| name == "multiple");
        if !self.paths.is_empty() {
            return set_files(&input.frame.session, node.backend_node_id, takes_several, self.paths)?.await.map(drop);
        }
        if self.made.len() > 1 && !takes_several {
            return Err(Code::OperationFailed.error("The file input takes one file, so none was set."));
        }
        delivery::mark()?;
        input.call(page::PUT_FILES, &[json!(self.made)]).await
    }
}
