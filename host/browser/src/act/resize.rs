//! `resize`: the size of one tab's viewport. The window and the other tabs stay as they are.

use codecell_js::page;

use super::INPUT_TIMEOUT;
use crate::args::Args;
use crate::element;
use crate::error::{Result, within};
use crate::tabs::Tab;

pub(crate) struct Resize {
    width: i64,
    height: i64,
}

impl Resize {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        match (args.integer("width", 1..=8192)?, args.integer("height", 1..=8192)?) {
            (Some(width), Some(height)) => Ok(Self { width: width as i64, height: height as i64 }),
            _ => Err(args.invalid("`resize` needs `width` and `height`, in CSS pixels.")),
        }
    }

    pub async fn run(&self, tab: &Tab) -> Result<()> {
        let resize = async {
            let _input_lock = super::lock_input(tab).await?;
            let metrics = tab.emulation.lock().metrics(self.width, self.height);
            tab.session()?.run(metrics).await?;
            // The page hears of its new size with its next frame.
            match element::call(tab, &tab.main_frame()?, page::AWAIT_FRAME, &[]).await {
                Err(error) if error.is_refusal() => Ok(()),
                outcome => outcome,
            }
        };
        within(INPUT_TIMEOUT, resize).await
    }
}
