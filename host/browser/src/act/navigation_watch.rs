//! After input: waiting for a navigation that it started to commit.

use std::time::Duration;

use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use tokio::time::timeout;

use super::INPUT_TIMEOUT;
use crate::error::{Error, MAY_HAVE_TAKEN_EFFECT, Result};
use crate::page::{Frame, Navigation, Page};

/// A navigation that the page asked for has been cancelled if it has not started by then.
const START_TIMEOUT: Duration = Duration::from_secs(1);

/// The frames that input may navigate, as they were before it: the one that gets it, and those around that one.
pub(super) struct NavigationWatch<'a> {
    page: &'a Page,
    before: Vec<Frame>,
}

impl<'a> NavigationWatch<'a> {
    pub fn of_input_to(page: &'a Page, frame: &Frame) -> Self {
        page.note_input();
        let before = std::iter::successors(page.frame(&frame.id), |frame| page.frame(frame.parent.as_ref()?));
        Self { page, before: before.collect() }
    }

    /// Waits until the page has sent the events of all that it has done so far.
    pub async fn flush(&self) -> Result<()> {
        match self.before.first() {
            Some(frame) => frame.session.run(EvaluateParams::new("0")).await.map(drop),
            None => Ok(()),
        }
    }

    /// Runs `input`, which must end with a round trip to the page, and waits for what it started.
    /// Gives nothing if the input took its own document or tab away, which is no failure.
    pub async fn run_and_wait<T>(&self, input: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let finished = async {
            let outcome = match input.await {
                Err(error) if error.is_refusal() => None,
                outcome => Some(outcome?),
            };
            let _ = timeout(START_TIMEOUT, self.while_navigation(|state| state == Navigation::Requested)).await;
            self.while_navigation(|state| state == Navigation::Started).await?;
            Ok::<_, Error>(outcome)
        };
        match timeout(INPUT_TIMEOUT, finished).await {
            Ok(Err(error)) if error.is_tab_closed() => Ok(None),
            Ok(outcome) => outcome,
            Err(_) => Err(Error::new(format!(
                "The input was sent, but the page, or the one that it leads to, has not answered for {} s. \
                 It {MAY_HAVE_TAKEN_EFFECT}. Do not repeat it before a snapshot shows what happened.",
                INPUT_TIMEOUT.as_secs()
            ))),
        }
    }

    async fn while_navigation(&self, is_pending: impl Fn(Navigation) -> bool) -> Result<()> {
        let is_busy = |old: &Frame, new: &Frame| new.navigations > old.navigations && is_pending(new.navigation);
        self.page
            .until(|now| !self.before.iter().any(|old| now.get(&old.id).is_some_and(|new| is_busy(old, new))))
            .await
    }
}
