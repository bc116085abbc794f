//! Whether a call has sent anything that can change its page or the world, and whether it still may.
//!
//! Every DevTools command passes through `admit`, so no act can forget its input. The router cannot tell a script that
//! changes something from one that reads, so those are announced with `mark`.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use crate::contract::Location;
use crate::error::{Error, Result};

tokio::task_local! {
    static DELIVERY: Arc<Delivery>;
}

/// The last act or navigation that may have reached a tab.
#[derive(Clone, Default)]
pub(crate) struct Revision {
    pub number: u64,
    run: Option<Arc<str>>,
}

impl Revision {
    pub fn is_by(&self, run: Option<&str>) -> bool {
        run.is_some() && self.run.as_deref() == run
    }
}

#[derive(Default)]
pub(crate) struct Revisions {
    latest: Revision,
    /// A number that was withdrawn goes to no other call, since someone may have seen it.
    issued: u64,
}

/// The tab of a call.
pub(crate) struct Recipient {
    pub revisions: Arc<Mutex<Revisions>>,
    pub url: Box<dyn Fn() -> String + Send + Sync>,
    /// The address and the revision that the tab must still have.
    pub unchanged: Option<(Location, u64)>,
}

/// What one call has sent.
pub(crate) struct Delivery {
    run: Option<Arc<str>>,
    /// False for a read, whose commands change nothing that lasts.
    may_change: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    recipient: Option<Recipient>,
    /// The commands and scripts that went out, less those that are known to have changed nothing.
    sent: usize,
    /// The tab's revision before the first of those.
    before: Revision,
    /// The tab's address at that moment.
    location: Option<String>,
    /// The revision that this call made last.
    own: Revision,
    /// Another run used the tab between two of this call's commands.
    was_interrupted: bool,
    /// Once the call has been held back, it stays so.
    refusal: Option<Error>,
    progress: Progress,
}

/// How far an act has got, for a cell that goes on with it once it has answered a dialog.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Progress {
    None,
    /// Only what leads up to the input: a move of the mouse or of the focus.
    Prepared,
    /// Some of the input, from which there is no going on.
    Part,
    /// So many characters of a text.
    Keys(usize),
    #[default]
    All,
}

impl Delivery {
    pub fn new(run: Option<&str>, may_change: bool) -> Arc<Self> {
        Arc::new(Self { run: run.map(Arc::from), may_change, state: Mutex::default() })
    }

    /// Charges what `work` sends to this call.
    pub fn track<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        DELIVERY.scope(self.clone(), work)
    }

    pub fn address_to(&self, recipient: Recipient) {
        let mut state = self.state.lock();
        state.before = recipient.revisions.lock().latest.clone();
        state.recipient = Some(recipient);
    }

    pub fn has_sent(&self) -> bool {
        self.state.lock().sent > 0
    }

    /// How much of its input the call has sent.
    pub fn progress(&self) -> Progress {
        let state = self.state.lock();
        if state.sent == 0 { Progress::None } else { state.progress }
    }

    /// Where the call's first input went.
    pub fn location(&self) -> Option<String> {
        self.state.lock().location.clone()
    }

    /// Why the call was held back before it had sent anything.
    pub fn refusal(&self) -> Option<Error> {
        let state = self.state.lock();
        state.refusal.clone().filter(|_| state.sent == 0)
    }

    /// The tab's revision as this call made or found it. What others did later is left out, so it shows as a change.
    pub fn revision(&self) -> Revision {
        let state = self.state.lock();
        if state.sent > 0 { state.own.clone() } else { state.before.clone() }
    }

    fn check(&self, state: &mut State, latest: &Revision) -> Result<()> {
        if state.refusal.is_none() {
            state.refusal = self.change(state, latest).map(|change| {
                let outcome = if state.sent == 0 { "nothing was sent" } else { "the rest of the call was not sent" };
                Error::new(format!("{change}, so {outcome}. Take a new snapshot, and act on what it shows."))
            });
        }
        state.refusal.clone().map_or(Ok(()), Err)
    }

    /// How the tab differs from what the caller counts on.
    fn change(&self, state: &State, latest: &Revision) -> Option<String> {
        let recipient = state.recipient.as_ref()?;
        let (location, revision) = recipient.unchanged.as_ref()?;
        // The call's own input may change the address.
        match ((state.sent == 0).then(&recipient.url), location) {
            (Some(url), Location::At(meant)) if url != *meant => {
                return Some(format!("The tab is now at {url}, and this call was meant for {meant}"));
            }
            (Some(url), Location::NotAt(done)) if done.contains(&url) => {
                return Some(format!("The tab is now at {url}, where an earlier run has done the same"));
            }
            _ => {}
        }
        let known = if state.sent == 0 { *revision } else { state.own.number };
        let is_used = state.was_interrupted || (latest.number != known && !latest.is_by(self.run.as_deref()));
        is_used.then(|| "Another cell has used the tab in the meantime".into())
    }

    /// Checks, counts and sends under the tab's lock, so that no other call's command comes between the three.
    fn send<T>(&self, step: Step, send: impl FnOnce() -> T) -> Result<T> {
        let state = &mut *self.state.lock();
        let revisions = state.recipient.as_ref().map(|recipient| recipient.revisions.clone()).unwrap_or_default();
        let revisions = &mut *revisions.lock();
        // A button or key that is down must come up again.
        if state.sent == 0 || step == Step::Whole {
            self.check(state, &revisions.latest)?;
        }
        let is_interrupted = state.sent > 0 && revisions.latest.run != self.run;
        if state.sent == 0 {
            state.before = revisions.latest.clone();
            state.location = state.recipient.as_ref().map(|recipient| (recipient.url)());
        }
        if state.sent == 0 || is_interrupted {
            if state.own.number == 0 || state.own.number != revisions.issued {
                revisions.issued += 1;
            }
            state.own = Revision { number: revisions.issued, run: self.run.clone() };
            revisions.latest = state.own.clone();
        }
        state.was_interrupted |= is_interrupted;
        state.sent += 1;
        Ok(send())
    }

    fn withdraw(&self) {
        let state = &mut *self.state.lock();
        state.sent -= 1;
        if let (0, false, Some(recipient)) = (state.sent, state.was_interrupted, &state.recipient) {
            let mut revisions = recipient.revisions.lock();
            if revisions.latest.number == state.own.number {
                revisions.latest = state.before.clone();
            }
        }
    }
}

#[derive(PartialEq)]
enum Step {
    Whole,
    /// One of several commands that belong together, as those of a click do.
    Part,
}

/// Something that counts as sent.
pub(crate) struct Mark(Option<Arc<Delivery>>);

impl Mark {
    /// For when the answer proves that nothing changed.
    pub fn withdraw(self) {
        self.0.inspect(|delivery| delivery.withdraw());
    }
}

fn current() -> Option<Arc<Delivery>> {
    DELIVERY.try_get().ok().filter(|delivery| delivery.may_change)
}

/// Fails if the running call's tab is no longer as its caller expects.
pub(crate) fn check() -> Result<()> {
    let Ok(delivery) = DELIVERY.try_get() else { return Ok(()) };
    let state = &mut *delivery.state.lock();
    let Some(latest) = state.recipient.as_ref().map(|to| to.revisions.lock().latest.clone()) else { return Ok(()) };
    delivery.check(state, &latest)
}

/// For an act of several inputs, which a dialog may end in between: how far the next of them takes it.
pub(crate) fn set_progress(progress: Progress) {
    current().inspect(|delivery| delivery.state.lock().progress = progress);
}

pub(crate) fn has_sent() -> bool {
    current().is_some_and(|delivery| delivery.has_sent())
}

/// To be called before a step that may change something, unless `admit` knows its command.
pub(crate) fn mark() -> Result<Mark> {
    mark_and_send(|| ()).map(|(mark, ())| mark)
}

/// `mark`, for a script that is bound to no element and so would run on whatever page came first.
pub(crate) fn mark_and_send<T>(send: impl FnOnce() -> T) -> Result<(Mark, T)> {
    let Some(delivery) = current() else { return Ok((Mark(None), send())) };
    let sent = delivery.send(Step::Whole, send)?;
    Ok((Mark(Some(delivery)), sent))
}

/// Queues a DevTools command, unless the running call is held back. `queue` fails only if the command stays here.
pub(crate) fn admit(method: &str, queue: impl FnOnce() -> Result<()>) -> Result<()> {
    let changes_page = method.starts_with("Input.")
        || method.starts_with("Emulation.")
        || matches!(method, "Page.navigate" | "Page.handleJavaScriptDialog" | "DOM.setFileInputFiles");
    match changes_page.then(current).flatten() {
        Some(delivery) => delivery.send(Step::Part, queue)?.inspect_err(|_| delivery.withdraw()),
        None => queue(),
    }
}
