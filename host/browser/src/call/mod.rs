//! One call: chooses its browser and tab as its caller expects, and reports what it did there.

mod ids;
mod intent;
mod of_page;
mod scope;
mod signature;
mod stops;
mod summary;
mod unknown_fields;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::{Map, Value};

use crate::action::Action;
use crate::args::Args;
use crate::contract::{Caller, Effect, Expected, IssuedIds, Kind, Observation, Visit};
use crate::delivery::{self, Delivery, Recipient};
use crate::error::{Error, Result};
use crate::images::thumbnail;
use crate::page::{Engine, warn, with_refs_above};
use crate::profile::{Profile, START_TIMEOUT};
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::tabs::{Hold, Tab, Tabs};
use crate::untrusted::defuse;
use crate::{locator, memory};
use ids::EarlierIds;
pub(crate) use intent::intent;
use of_page::GLOBAL_PAGE;
use scope::Scope;
pub(crate) use signature::reuse_key;
pub(crate) use stops::Stops;
pub(crate) use summary::summary;

pub(crate) struct Invocation<'a> {
    pub profile: &'a Profile,
    pub args: Args<'a>,
    pub action: Action,
    input: &'a Map<String, Value>,
    caller: &'a Caller,
    secrets: &'a Secrets,
    kind: Option<Kind>,
    /// The browser that ran as the call began.
    running: Option<Arc<Tabs>>,
    delivery: Arc<Delivery>,
    /// The browser that the call uses. It never moves on to a later one.
    tabs: OnceLock<Arc<Tabs>>,
    used: OnceLock<UsedTab>,
    warnings: OnceLock<Vec<String>>,
}

/// The call's tab, and what was true of it before anything was sent.
struct UsedTab {
    tab: Arc<Tab>,
    _hold: Hold,
    location: String,
    signatures: Vec<String>,
    summary: Option<String>,
}

impl<'a> Invocation<'a> {
    pub fn new(
        action: Action,
        profile: &'a Profile,
        caller: &'a Caller,
        input: &'a Map<String, Value>,
        settings: &'a Settings,
    ) -> Self {
        let args = Args::new(input).with_act_timeout(settings.act_timeout_ms);
        let kind = intent::kind(action, args);
        Self {
            profile,
            args,
            action,
            input,
            caller,
            secrets: &settings.secrets,
            kind,
            running: profile.ready_tabs(),
            delivery: Delivery::new(caller.run.as_deref(), matches!(kind, Some(Kind::Act | Kind::Navigation))),
            tabs: OnceLock::new(),
            used: OnceLock::new(),
            warnings: OnceLock::new(),
        }
    }

    /// Runs the call's work, and says what effect it had.
    pub async fn run(&self, work: impl Future<Output = Result<Value>>) -> (Result<Value>, Effect) {
        let earlier = self.earlier_ids(self.running.as_deref());
        self.profile.number_tabs_above(earlier.tab);
        let began = Instant::now();
        let mut outcome = self.delivery.track(with_refs_above(earlier.element, work)).await;
        if let (Err(error), Some(used)) = (&outcome, self.used.get()) {
            outcome = Err(Box::pin(locator::explain(
                error.clone(),
                &used.tab,
                self.args.of_act().unwrap_or(self.args),
            ))
            .await);
        }
        if self.args.is_of_page() {
            outcome = self.reply_to_page(outcome, began.elapsed());
        }
        // A batch would report this as the failure of an entry.
        let mut outcome = self.delivery.refusal().map_or(outcome, Err);
        match &mut outcome {
            Ok(details) => self.secrets.redact_details(details),
            Err(error) => self.secrets.redact(error.message_mut()),
        }
        self.note_warnings(outcome.as_mut().ok().and_then(Value::as_object_mut));
        if matches!(self.action, Action::Close | Action::Stop) {
            memory::note_garbage();
        }
        memory::release_soon();
        let has_sent = self.delivery.has_sent();
        if let Some(used) = self.used.get().filter(|_| has_sent && !self.secrets.named_in(self.input).is_empty()) {
            *used.tab.secret_document.lock() = used.tab.main_frame().ok().map(|frame| frame.document);
        }
        match outcome {
            Err(error) if self.kind == Some(Kind::Navigation) && error.is_failed_load() => {
                (Err(error), Effect::Refused)
            }
            Err(error) if has_sent => (Err(error.after_sending()), Effect::Unknown),
            Err(error) => (Err(error), Effect::NotSent),
            Ok(details) => {
                let has_failed =
                    details["results"].as_array().into_iter().flatten().any(|result| result["ok"] == false);
                let effect = match has_sent {
                    true if has_failed => Effect::Unknown,
                    false if has_failed || details["blockedByDialog"] == true => Effect::Refused,
                    _ => Effect::Done,
                };
                (Ok(details), effect)
            }
        }
    }

    fn note_warnings(&self, details: Option<&mut Map<String, Value>>) {
        let mut warnings = unknown_fields::warnings(self.input);
        if let Some(details) = details {
            warnings.drain(..).for_each(|warning| warn(details, warning));
            let all = details.get("warnings").and_then(Value::as_array).into_iter().flatten();
            warnings.extend(all.filter_map(Value::as_str).map(defuse));
        }
        self.warnings.get_or_init(|| warnings);
    }

    /// Finds the tab that the call would use. It does not become the current one.
    pub async fn locate(&self) -> Result<()> {
        let running = self.running.as_deref();
        let is_gone = self.expected_scope().is_some() && running.and_then(|tabs| self.expected_tab(tabs)).is_none();
        if is_gone {
            return Ok(());
        }
        self.profile.number_tabs_above(self.earlier_ids(running).tab);
        if matches!(self.action, Action::Focus | Action::Close) {
            let tab = self.chosen_tab().await?.ok_or_else(no_tab)?;
            self.record_tab(&tab);
            return Ok(());
        }
        self.attach(&self.chosen_or_blank_tab().await?).await
    }

    pub fn observation(&self) -> Observation {
        let (used, summary) = (self.used.get(), || summary(self.args, None));
        let tabs = self.tabs.get().cloned().or_else(|| self.profile.ready_tabs()).or_else(|| self.running.clone());
        let issued_ids = tabs.as_ref().map(|tabs| IssuedIds {
            source: self.profile.name().into(),
            instance: tabs.instance().into(),
            counts: tabs.highest_ids(used.map(|used| &*used.tab)).into(),
        });
        let visit = tabs.zip(used).map(|(tabs, used)| {
            let mut handles = tabs.handles_of(&used.tab, intent::target_id(self.args).ok().flatten());
            if self.is_of_global_page() && !handles.is_empty() {
                handles.push(GLOBAL_PAGE.into());
            }
            let revision = self.delivery.revision();
            Visit {
                scope: Scope::name(&tabs, &used.tab),
                handles: handles.iter().map(|word| intent::handle(self.profile.name(), word)).collect(),
                location: self.delivery.location().unwrap_or_else(|| used.location.clone()),
                signatures: used.signatures.clone(),
                revision: revision.number,
                is_own_revision: revision.is_by(self.caller.run.as_deref()),
            }
        });
        let warnings = self.warnings.get().cloned().unwrap_or_default();
        let summary = used.map_or_else(summary, |used| used.summary.clone()).map(|words| self.secrets.redacted(words));
        Observation { summary, issued_ids, visit, warnings, is_unwrapped: self.args.is_of_page(), picture: None }
    }

    pub fn changes_the_page(&self) -> bool {
        matches!(self.kind, Some(Kind::Act | Kind::Navigation))
    }

    /// Of the call's tab, if the caller wants one and may see that tab.
    pub async fn picture(&self) -> Option<String> {
        let tab =
            &self.used.get().filter(|_| self.caller.wants_picture && self.profile.engine != Engine::Lightpanda)?.tab;
        tab.check_address().await.ok()?;
        let was_typed_into = || tab.secret_document.lock().is_some_and(|document| tab.shows(document));
        if was_typed_into() {
            return None;
        }
        let details = tab
            .run_action(async { Ok(Map::from_iter([("picture".into(), thumbnail(tab, self.secrets).await.into())])) });
        Some(details.await.ok()?["picture"].as_str()?.to_owned()).filter(|_| !was_typed_into())
    }

    /// The call's browser, which is launched if need be. A call that is refused launches none.
    pub async fn tabs(&self) -> Result<&Arc<Tabs>> {
        if let Some(tabs) = self.tabs.get() {
            return Ok(tabs);
        }
        let running = self.profile.ready_tabs();
        if self.action != Action::Open {
            self.earlier_ids(running.as_deref()).check(self.input, running.as_deref())?;
            self.check_expected(running.as_deref())?;
        }
        let tabs = match running {
            Some(tabs) => tabs,
            None => self.profile.start(START_TIMEOUT).await?,
        };
        Ok(self.tabs.get_or_init(|| tabs))
    }

    /// The list of `tabs`, in which no suggested id is one that this caller would be refused.
    pub async fn describe(&self, tabs: &Arc<Tabs>) -> Result<Vec<Value>> {
        let earlier = self.earlier_ids(Some(self.tabs.get_or_init(|| tabs.clone())));
        let mut listed = tabs.describe().await?;
        for tab in &mut listed {
            if tab.get("label").is_none() && tab["tabId"].as_str().is_some_and(|id| earlier.has_tab(id)) {
                tab["suggestedTargetId"] = tab["targetId"].clone();
            }
        }
        Ok(listed)
    }

    /// The blank tab that `open` begins with.
    pub async fn new_tab(&self) -> Result<Arc<Tab>> {
        let tabs = self.tabs().await?;
        let _choosing = if self.args.is_of_page() { Some(tabs.choosing.lock().await) } else { None };
        let tab = tabs.open_blank().await?;
        self.record_tab(&tab);
        Ok(tab)
    }

    /// The tab of `focus` or `close`, which ask its page nothing.
    pub async fn open_tab(&self) -> Result<Arc<Tab>> {
        let tab = self.chosen_tab().await?.ok_or_else(no_tab)?;
        self.record_tab(&tab);
        delivery::check()?;
        Ok(tab)
    }

    /// The tab that the call reads or acts on.
    pub async fn use_tab(&self) -> Result<Arc<Tab>> {
        let tab = self.make_tab_current().await?;
        tab.check_address().await?;
        delivery::check()?;
        Ok(tab)
    }

    /// The call's tab at any address, attached and made current. A blank one is opened if need be.
    pub async fn make_tab_current(&self) -> Result<Arc<Tab>> {
        let tab = self.chosen_or_blank_tab().await?;
        self.tabs().await?.make_current(&tab);
        self.attach(&tab).await?;
        Ok(tab)
    }

    async fn attach(&self, tab: &Arc<Tab>) -> Result<()> {
        // A tab's address is known only once it is attached.
        let attached = tab.page.attach().await;
        self.record_tab(tab);
        attached
    }

    async fn chosen_or_blank_tab(&self) -> Result<Arc<Tab>> {
        match self.chosen_tab().await? {
            Some(tab) => Ok(tab),
            None => self.tabs().await?.open_blank().await,
        }
    }

    async fn chosen_tab(&self) -> Result<Option<Arc<Tab>>> {
        let handle = intent::target_id(self.args)?;
        let tabs = self.tabs().await?;
        if self.is_of_global_page() {
            return self.tab_of_global_page(tabs).await.map(Some);
        }
        let Some(expected) = self.expected_tab(tabs) else {
            // The tab may have closed since `tabs` looked.
            self.check_expected(Some(tabs))?;
            // In place of one that is gone, the current tab would be someone else's.
            let current = || tabs.current().filter(|_| self.expected_scope().is_none());
            return handle.map_or_else(|| Ok(current()), |handle| tabs.resolve(handle).map(Some));
        };
        if let Some(handle) = handle
            && !tabs.resolve(handle).is_ok_and(|named| Arc::ptr_eq(&named, &expected))
        {
            return Err(Error::new(format!(
                "The targetId {handle:?} no longer names the tab that this call was meant for, so nothing was sent. \
                 Find the tab in `tabs`, and take a new snapshot."
            )));
        }
        Ok(Some(expected))
    }

    fn record_tab(&self, tab: &Arc<Tab>) {
        let is_expected = self.tabs.get().is_some_and(|tabs| self.expected_scope() == Some(&Scope::name(tabs, tab)));
        let unchanged = match &self.caller.expected {
            Some(Expected::Unchanged { location, revision, .. }) if is_expected => Some((location.clone(), *revision)),
            _ => None,
        };
        if self.args.is_of_page() {
            self.claim(tab);
        }
        let (watched, secrets) = (tab.clone(), self.secrets.clone());
        let url = Box::new(move || secrets.redacted(watched.url()));
        self.delivery.address_to(Recipient { revisions: tab.revisions.clone(), url, unchanged });
        self.used.get_or_init(|| UsedTab {
            tab: tab.clone(),
            _hold: tab.hold(),
            location: self.secrets.redacted(tab.url()),
            signatures: signature::signatures(self.args, tab),
            summary: summary(self.args, Some(tab)),
        });
    }

    fn earlier_ids(&self, running: Option<&Tabs>) -> EarlierIds {
        EarlierIds::new(&self.caller.issued_ids, self.profile.name(), running)
    }

    /// The scope that the call must run in.
    fn expected_scope(&self) -> Option<&str> {
        match self.caller.expected.as_ref()? {
            Expected::Instance { .. } => None,
            Expected::Scope { scope } | Expected::Unchanged { scope, .. } => Some(scope),
        }
    }

    fn expected_tab(&self, tabs: &Tabs) -> Option<Arc<Tab>> {
        Scope::parse(self.expected_scope()?).tab(tabs)
    }

    /// Refuses a call whose browser or tab is gone.
    fn check_expected(&self, running: Option<&Tabs>) -> Result<()> {
        let Some(Expected::Instance { scope } | Expected::Scope { scope } | Expected::Unchanged { scope, .. }) =
            &self.caller.expected
        else {
            return Ok(());
        };
        // A label may have passed to another tab, and a `close` that names none would take whichever is current.
        let names_a_tab = matches!(intent::target_id(self.args), Ok(Some(_))) && !self.is_of_global_page();
        let may_go_on = match self.expected_scope() {
            Some(_) => self.action == Action::Navigate && !names_a_tab,
            None => self.action == Action::Navigate || (self.kind == Some(Kind::Navigation) && names_a_tab),
        };
        if may_go_on && self.args.word("history").is_none() {
            return Ok(());
        }
        match running.filter(|tabs| Scope::parse(scope).is_in(tabs)) {
            None => Err(Error::new(
                "The browser was restarted, and the page that this call was meant for is gone, so nothing was sent. \
                 `navigate` to it again, and take a new snapshot.",
            )),
            Some(tabs) if self.expected_scope().is_some() && self.expected_tab(tabs).is_none() => Err(Error::new(
                "The tab that this call was meant for was closed, so nothing was sent. `open` the page again, and \
                 take a new snapshot.",
            )),
            Some(_) => Ok(()),
        }
    }
}

fn no_tab() -> Error {
    Error::new("There is no open tab to close.")
}
