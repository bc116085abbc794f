//! A tab's `alert`, `confirm`, `prompt` and `beforeunload` dialogs. One that is open stops the page's scripts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use serde::{Deserialize, Serialize};

use super::Page;
use crate::args::Args;
use crate::clock::now;
use crate::devtools::Session;
use crate::error::{Error, Result};

const MAX_RECENT: usize = 20;

#[derive(Default, Serialize)]
pub(super) struct Dialogs {
    pub pending: Vec<Dialog>,
    pub recent: VecDeque<Dialog>,
    /// Its answer is on the way, so it blocks nothing.
    #[serde(skip)]
    answered: Option<Dialog>,
    #[serde(skip)]
    armed: Option<(DialogResponse, Instant)>,
    #[serde(skip)]
    count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Dialog {
    id: String,
    r#type: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value: Option<String>,
    opened_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_by: Option<&'static str>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Opening {
    r#type: String,
    message: String,
    default_prompt: Option<String>,
}

/// What the `dialog` action asks for.
#[derive(Clone)]
pub(crate) struct DialogResponse {
    accept: bool,
    prompt_text: Option<String>,
    dialog_id: Option<String>,
    pub timeout: Duration,
}

impl DialogResponse {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let missing = || Error::new("`dialog` needs `accept`: true for OK or Leave, false for Cancel or Stay.");
        Ok(Self {
            accept: args.boolean("accept")?.ok_or_else(missing)?,
            prompt_text: args.text("promptText")?.map(String::from),
            dialog_id: args.string("dialogId")?.map(String::from),
            timeout: args.timeout(120_000, 500..=120_000)?,
        })
    }
}

impl Page {
    /// Takes the pending dialog to answer it. If none is open, the response is kept for the next.
    pub fn respond_to_dialog(&self, response: DialogResponse) -> Result<Option<DialogCommand>> {
        self.change_dialogs(|dialogs| dialogs.answer_or_arm(response))
    }
}

/// The command that answers a dialog.
pub(crate) struct DialogCommand {
    pub params: HandleJavaScriptDialogParams,
    pub leaves_page: bool,
}

impl Dialogs {
    pub fn opened(&mut self, session: &Session, opening: Opening) {
        // A tab shows one dialog at a time.
        self.closed();
        self.count += 1;
        let dialog = Dialog {
            id: format!("d{}", self.count),
            default_value: opening.default_prompt.filter(|_| opening.r#type == "prompt"),
            r#type: opening.r#type,
            message: opening.message,
            opened_at: now(),
            closed_at: None,
            closed_by: None,
        };
        match self.armed.take().filter(|(_, expiry)| Instant::now() < *expiry) {
            Some((answer, _)) => session.post(self.answer(dialog, answer, "armed")),
            None => self.pending.push(dialog),
        }
    }

    pub fn closed(&mut self) {
        let Some(dialog) = self.pending.pop().or_else(|| self.answered.take()) else { return };
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        let closed_by = dialog.closed_by.or(Some("remote"));
        self.recent.push_back(Dialog { closed_at: Some(now()), closed_by, ..dialog });
    }

    /// Why the page cannot answer, if a dialog is open.
    pub fn obstacle(&self) -> Option<Error> {
        let Dialog { id, r#type, message, .. } = self.pending.first()?;
        Some(Error::blocked(format!(
            "The tab is blocked by a dialog ({id}, {type}: {message:?}). Answer it with the action `dialog` and \
             `accept: true` or `false`."
        )))
    }

    fn answer_or_arm(&mut self, answer: DialogResponse) -> Result<Option<DialogCommand>> {
        let open = self.pending.first().map(|dialog| &dialog.id);
        if let Some(id) = answer.dialog_id.as_ref().filter(|id| open != Some(id)) {
            let advice = match open {
                Some(open) => format!("The open one is {open}."),
                None => "None is open; leave `dialogId` out to arm an answer for the next.".into(),
            };
            return Err(Error::new(format!("This tab has no pending dialog {id:?}. {advice}")));
        }
        let Some(dialog) = self.pending.pop() else {
            let expiry = Instant::now() + answer.timeout;
            self.armed = Some((answer, expiry));
            return Ok(None);
        };
        let leaves_page = answer.accept && dialog.r#type == "beforeunload";
        Ok(Some(DialogCommand { params: self.answer(dialog, answer, "agent"), leaves_page }))
    }

    fn answer(&mut self, dialog: Dialog, answer: DialogResponse, by: &'static str) -> HandleJavaScriptDialogParams {
        // OK on an untouched prompt gives its default, which Chromium does not fill in.
        let prompt_text = answer.prompt_text.or_else(|| dialog.default_value.clone());
        self.answered = Some(Dialog { closed_by: Some(by), ..dialog });
        HandleJavaScriptDialogParams { accept: answer.accept, prompt_text }
    }
}
