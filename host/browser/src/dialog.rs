//! The `dialog` action: answers the open dialog, or arms an answer for the next.

use std::time::Duration;

use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::delivery;
use crate::download::with_downloads;
use crate::error::{Result, within};
use crate::page::{Details, DialogResponse, Frame, Navigation};
use crate::tabs::Tab;

/// How long `dialog` waits for what the page does with the answer.
const RESUME_TIMEOUT: Duration = Duration::from_secs(2);

/// The act that met the dialog has returned, so this call reports what the page does next.
pub(crate) async fn respond(response: DialogResponse, tab: &Tab) -> Result<Value> {
    let (main, before, limit) = (tab.main_frame()?, tab.frames(), response.timeout);
    // An armed answer goes out later, with no call to count it.
    let mark = delivery::mark()?;
    let answer = tab.respond_to_dialog(response);
    let Some(command) = answer.inspect_err(|_| mark.withdraw())? else {
        return Ok(json!({ "ok": true }));
    };
    let answered = async {
        tab.take_over_loads();
        within(limit, main.session.run(command.params)).await?;
        let _ = tokio::time::timeout(RESUME_TIMEOUT, resumed(tab, &before, command.leaves_page.then_some(&main))).await;
        Ok(Details::new())
    };
    with_downloads(tab, async {
        tab.run_or_report_dialog(Box::pin(tab.guard_act(tab.downloads.let_begin(answered)))).await?;
        Ok(json!({ "ok": true }))
    })
    .await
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
