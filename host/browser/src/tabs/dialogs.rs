//! A tab's `alert`, `confirm`, `prompt` and `beforeunload` dialogs. One that is open stops the page's scripts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Details, Frame, Navigation, Tab};
use crate::args::Args;
use crate::delivery;
use crate::devtools::Session;
use crate::error::{Error, Result, within};
use crate::files::with_downloads;
use crate::logs::now;

const MAX_RECENT: usize = 20;
/// How long `dialog` waits for what the page does with the answer.
const RESUME_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default, Serialize)]
pub(super) struct Dialogs {
    pub pending: Vec<Dialog>,
    pub recent: VecDeque<Dialog>,
    /// Its answer is on the way, so it blocks nothing.
    #[serde(skip)]
    answered: Option<Dialog>,
    #[serde(skip)]
    armed: Option<(Answer, Instant)>,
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

/// The `dialog` action.
#[derive(Clone)]
pub(crate) struct Answer {
    accept: bool,
    prompt_text: Option<String>,
    dialog_id: Option<String>,
    timeout: Duration,
}

impl Answer {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let missing = || Error::new("`dialog` needs `accept`: true for OK or Leave, false for Cancel or Stay.");
        Ok(Self {
            accept: args.boolean("accept")?.ok_or_else(missing)?,
            prompt_text: args.text("promptText")?.map(String::from),
            dialog_id: args.string("dialogId")?.map(String::from),
            timeout: args.timeout(120_000, 500..=120_000)?,
        })
    }

    /// The act that met the dialog has returned, so this call answers for what the page goes on to do.
    pub async fn run(self, tab: &Tab) -> Result<Value> {
        let (main, before, limit) = (tab.main_frame()?, tab.frames(), self.timeout);
        // An armed answer goes out later, with no call to count it.
        let mark = delivery::mark()?;
        let answer = tab.change_dialogs(|dialogs| dialogs.answer_or_arm(self));
        let Some((command, leaves)) = answer.inspect_err(|_| mark.withdraw())? else {
            return Ok(json!({ "ok": true }));
        };
        let answered = async {
            tab.take_over_loads();
            within(limit, main.session.run(command)).await?;
            let _ = tokio::time::timeout(RESUME_PATIENCE, resumed(tab, &before, leaves.then_some(&main))).await;
            Ok(Details::new())
        };
        with_downloads(tab, async {
            tab.answer_or_report_dialog(Box::pin(tab.guard_act(tab.downloads.let_begin(answered)))).await?;
            Ok(json!({ "ok": true }))
        })
        .await
    }
}

/// Waits for the script that the dialog held up, and for the navigations that it starts or lets through.
async fn resumed(tab: &Tab, before: &[Frame], leaving: Option<&Frame>) -> Result<()> {
    let mut sessions: Vec<_> = before.iter().map(|frame| &frame.session).collect();
    sessions.dedup();
    join_all(sessions.into_iter().map(|session| session.run(EvaluateParams::new("0")))).await;
    let is_loading = |old: &Frame, new: &Frame| new.navigations > old.navigations && new.navigation != Navigation::Idle;
    tab.until(|now| {
        leaving.is_none_or(|main| now.showing(main.document).is_none())
            && !before.iter().any(|old| now.get(&old.id).is_some_and(|new| is_loading(old, new)))
    })
    .await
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
        Some(Error::new(format!(
            "The tab is blocked by a dialog ({id}, {type}: {message:?}). Answer it with the action `dialog` and \
             `accept: true` or `false`."
        )))
    }

    /// The command that answers the pending dialog, and whether the page is then left.
    fn answer_or_arm(&mut self, answer: Answer) -> Result<Option<(HandleJavaScriptDialogParams, bool)>> {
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
        let leaves = answer.accept && dialog.r#type == "beforeunload";
        Ok(Some((self.answer(dialog, answer, "agent"), leaves)))
    }

    fn answer(&mut self, dialog: Dialog, answer: Answer, by: &'static str) -> HandleJavaScriptDialogParams {
        // OK on an untouched prompt gives its default, which Chromium does not fill in.
        let prompt_text = answer.prompt_text.or_else(|| dialog.default_value.clone());
        self.answered = Some(Dialog { closed_by: Some(by), ..dialog });
        HandleJavaScriptDialogParams { accept: answer.accept, prompt_text }
    }
}
