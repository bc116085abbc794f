//! A profile: one browser, launched or attached to on first use, and how it starts and stops.

mod imports;
mod registry;
mod status;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::CloseParams;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::attach::{Attachment, EXISTING_SESSION};
use crate::devtools::{pipe, websocket};
use crate::error::{Error, Result};
use crate::files::Folder;
use crate::launch::{Plan, Process};
use crate::page::Engine;
use crate::permissions::Permissions;
use crate::policy::Policy;
use crate::settings::{ProfileSettings, Settings};
use crate::tabs::{BrowserMode, Context, Tabs};
pub(crate) use registry::Profiles;

const MANAGED: &str = "codecell";
/// Cells written for OpenClaw call the managed profile by this name.
const MANAGED_ALIAS: &str = "openclaw";
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Profile {
    name: String,
    settings: ProfileSettings,
    kind: ProfileKind,
    pub engine: Engine,
    is_enabled: bool,
    permissions: Permissions,
    /// A proxy resolves names itself, out of the navigation policy's sight.
    proxy_is_allowed: bool,
    policy: Policy,
    pub download_dir: Arc<Folder>,
    /// Whose share its context counts against, if there are several tokens.
    pub token: OnceLock<String>,
    /// Outlives each browser, so that a `tabId` is never reused in this process.
    tab_count: Arc<AtomicU64>,
    running: Mutex<Option<Arc<Running>>>,
    /// Held while a browser starts or stops.
    transition: tokio::sync::Mutex<()>,
}

enum ProfileKind {
    Launched(Plan),
    Attached(Attachment),
    /// One client's tabs and cookies, in the browser of that profile.
    Context(Arc<Profile>),
}

impl ProfileKind {
    fn source(&self) -> Source<'_> {
        match self {
            Self::Launched(plan) => Source::Launch(plan),
            Self::Attached(attachment) => Source::Attach(attachment),
            Self::Context(shared) => shared.source(),
        }
    }
}

/// Where a profile's browser comes from. A context has that of the profile which it is in.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Launch(&'a Plan),
    Attach(&'a Attachment),
}

struct Running {
    tabs: Arc<Tabs>,
    link: Link,
}

enum Link {
    Process(Arc<Process>),
    /// Cancelling this hangs up.
    Socket(CancellationToken),
    Context {
        _disposed_on_drop: Context,
    },
}

impl Running {
    fn process(&self) -> Option<&Arc<Process>> {
        match &self.link {
            Link::Process(process) => Some(process),
            Link::Socket(_) | Link::Context { .. } => None,
        }
    }
}

impl Profile {
    fn new(name: &str, own: ProfileSettings, settings: &Settings, state_dir: &Path) -> Self {
        let folder: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let data_dir = state_dir.join("browser").join(format!("profile-{folder}"));
        let kind = match Attachment::of(name, &own, settings) {
            Some(attachment) => ProfileKind::Attached(attachment),
            None => ProfileKind::Launched(Plan::new(settings, &own, data_dir)),
        };
        Self::of_kind(kind, name, own, settings)
    }

    fn context_in(shared: &Arc<Self>, settings: &Settings) -> Self {
        Self::of_kind(ProfileKind::Context(shared.clone()), &shared.name, shared.settings.clone(), settings)
    }

    fn of_kind(kind: ProfileKind, name: &str, own: ProfileSettings, settings: &Settings) -> Self {
        let snap = if let Source::Launch(plan) = kind.source() { plan.snap.as_ref() } else { None };
        let download_dir = Folder::new("downloadDir", settings.download_dir.as_deref(), snap).into();
        Self {
            name: name.into(),
            kind,
            engine: if own.engine.as_deref() == Some("lightpanda") { Engine::Lightpanda } else { Engine::Chromium },
            is_enabled: settings.enabled,
            permissions: settings.permissions.clone(),
            proxy_is_allowed: settings.ssrf_policy.allows_private_network(),
            policy: Policy::new(&settings.ssrf_policy)
                .with_credentials(&settings.http_credentials)
                .refusing(&settings.ui_addresses),
            download_dir,
            token: OnceLock::new(),
            settings: own,
            tab_count: Arc::default(),
            running: Mutex::default(),
            transition: tokio::sync::Mutex::default(),
        }
    }

    pub fn source(&self) -> Source<'_> {
        self.kind.source()
    }

    pub fn attaches(&self) -> bool {
        matches!(self.source(), Source::Attach(_))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives every later tab a higher number than `count`.
    pub fn number_tabs_above(&self, count: u64) {
        self.tab_count.fetch_max(count, Ordering::Relaxed);
    }

    fn running(&self) -> Option<Arc<Running>> {
        self.running.lock().clone().filter(|running| running.tabs.browser().is_connected())
    }

    /// The tabs of the browser, or none if it is ours to launch and stopped.
    pub async fn tabs_if_running(&self) -> Result<Option<Arc<Tabs>>> {
        match self.source() {
            Source::Attach(_) => self.start(START_TIMEOUT).await.map(Some),
            Source::Launch(_) => Ok(self.ready_tabs()),
        }
    }

    /// None if the browser does not run. This neither launches nor connects.
    async fn count_tabs(&self) -> Option<usize> {
        match (self.ready_tabs(), self.source()) {
            (Some(tabs), _) => Some(tabs.count()),
            (None, Source::Attach(attachment)) => Box::pin(attachment.look()).await.ok().map(Option::unwrap_or_default),
            (None, Source::Launch(_)) => self.running().map(|_| 0),
        }
    }

    pub fn ready_tabs(&self) -> Option<Arc<Tabs>> {
        self.running().map(|running| running.tabs.clone()).filter(|tabs| tabs.is_ready())
    }

    /// The tabs of the browser, which is launched or attached to if need be.
    pub async fn start(&self, timeout: Duration) -> Result<Arc<Tabs>> {
        match (self.ready_tabs(), &self.kind) {
            (Some(tabs), _) => Ok(tabs),
            (None, ProfileKind::Context(shared)) => Box::pin(self.start_context(shared, timeout)).await,
            (None, ProfileKind::Launched(_) | ProfileKind::Attached(_)) => self.start_browser(timeout).await,
        }
    }

    async fn start_context(&self, shared: &Self, timeout: Duration) -> Result<Arc<Tabs>> {
        let _transition = self.transition.lock().await;
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        // A launch that times out is ended, and others may be waiting for this one.
        let whole = shared.start_browser(timeout.max(START_TIMEOUT)).await?;
        let context = Context::open(whole, self.token.get(), self.tab_count.clone(), self.download_dir.clone()).await?;
        Ok(self.keep(context.tabs.clone(), Link::Context { _disposed_on_drop: context }).tabs.clone())
    }

    async fn start_browser(&self, timeout: Duration) -> Result<Arc<Tabs>> {
        let _transition = self.transition.lock().await;
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        self.check_settings()?;
        match self.source() {
            Source::Launch(plan) => self.start_process(plan, timeout).await,
            Source::Attach(attachment) => Box::pin(self.attach(attachment, timeout)).await,
        }
    }

    async fn start_process(&self, plan: &Plan, timeout: Duration) -> Result<Arc<Tabs>> {
        let starting = self.running().and_then(|running| Some((running.tabs.clone(), running.process()?.clone())));
        let (tabs, process) = match starting {
            Some(starting) => starting,
            None => self.launch(plan).await?,
        };
        let program = process.executable.display();
        match tokio::time::timeout(timeout, tabs.discover()).await {
            Ok(Ok(())) => Ok(tabs),
            Ok(Err(_)) => Err(Error::new(format!(
                "The browser {program} did not start. Check `browser.executablePath` and `browser.extraArgs`; if it \
                 complains of its sandbox, set `browser.noSandbox`. It ended with {}",
                process.end().await
            ))),
            Err(_) => {
                self.end_browser().await;
                Err(Error::new(format!(
                    "The browser {program} was not ready within {} ms. Call `start` with a larger `timeoutMs`.",
                    timeout.as_millis()
                )))
            }
        }
    }

    /// The browser is kept from the start, so that a caller who gives up does not waste the launch.
    async fn launch(&self, plan: &Plan) -> Result<(Arc<Tabs>, Arc<Process>)> {
        self.end_browser().await;
        let (process, socket) = plan.launch()?;
        let (reader, writer) = socket.into_split();
        let messages = pipe::messages(reader, pipe::MAX_MESSAGE_BYTES);
        let tabs = Tabs::connect(
            messages,
            pipe::sink(writer),
            self.tab_count.clone(),
            self.policy.clone(),
            self.download_dir.clone(),
            BrowserMode::Launched,
            self.engine,
        );
        let process = Arc::new(process);
        self.keep(tabs.clone(), Link::Process(process.clone()));
        Ok((tabs, process))
    }

    async fn attach(&self, attachment: &Attachment, timeout: Duration) -> Result<Arc<Tabs>> {
        self.end_browser().await;
        let hang_up = CancellationToken::new();
        let (messages, sink) = websocket::split(attachment.connect(timeout).await?, hang_up.clone());
        let mode = BrowserMode::Attached { is_remote: attachment.is_remote() };
        let tabs = Tabs::connect(
            messages,
            sink,
            self.tab_count.clone(),
            self.policy.clone(),
            self.download_dir.clone(),
            mode,
            self.engine,
        );
        self.keep(tabs.clone(), Link::Socket(hang_up));
        let failure = match tokio::time::timeout(timeout, tabs.discover()).await {
            Ok(Ok(())) => return Ok(tabs),
            Ok(Err(_)) => attachment.unreachable("what answers there does not list a browser's tabs"),
            Err(_) => attachment.silent(timeout),
        };
        self.end_browser().await;
        Err(failure)
    }

    fn keep(&self, tabs: Arc<Tabs>, link: Link) -> Arc<Running> {
        self.permissions.grant(tabs.browser(), tabs.context_id());
        self.running.lock().insert(Arc::new(Running { tabs, link })).clone()
    }

    /// Refuses a context in a browser that codecell did not launch.
    pub fn check_separable(&self) -> Result<()> {
        if matches!(self.kind, ProfileKind::Context(_)) && self.attaches() {
            return Err(Error::new(format!(
                "Profile {:?} attaches to a running browser, whose tabs and sign-ins every client of this server \
                 would share. Use a profile that codecell launches (`profiles` lists them), or `codecell mcp`.",
                self.name
            )));
        }
        Ok(())
    }

    pub fn check_settings(&self) -> Result<()> {
        if self.engine == Engine::Lightpanda && self.settings.cdp_url.is_none() {
            return Err(Error::new(format!(
                "Profile {:?} has no `cdpUrl`, and codecell does not launch Lightpanda. Run `lightpanda serve`, and \
                 set `cdpUrl` to its address.",
                self.name
            )));
        }
        // Taken for a managed profile, a misspelt driver would silently lack the person's sign-ins.
        if let Some(driver) = self.settings.driver.as_deref()
            && !["managed", MANAGED, MANAGED_ALIAS, EXISTING_SESSION].contains(&driver)
        {
            return Err(Error::new(format!(
                "Profile {:?} has the unknown `driver` {driver:?}. Use {EXISTING_SESSION:?}, or leave it out.",
                self.name
            )));
        }
        match self.source() {
            Source::Launch(plan) => self.check_proxy(plan),
            Source::Attach(attachment) => attachment.check_settings(),
        }
    }

    fn check_proxy(&self, plan: &Plan) -> Result<()> {
        if plan.uses_proxy() && !self.proxy_is_allowed {
            return Err(Error::new(
                "`browser.extraArgs` sets a proxy, behind which the navigation policy cannot check addresses. \
                 Remove it, or set `browser.ssrfPolicy.dangerouslyAllowPrivateNetwork`.",
            ));
        }
        Ok(())
    }

    pub async fn stop(&self) {
        let _transition = self.transition.lock().await;
        if let ProfileKind::Attached(attachment) = &self.kind {
            attachment.give_up().await;
        }
        self.end_browser().await;
    }

    async fn end_browser(&self) {
        let Some(running) = self.running.lock().clone() else { return };
        match &running.link {
            Link::Process(process) => {
                running.tabs.browser().post(CloseParams {});
                process.end().await;
            }
            Link::Socket(hang_up) => hang_up.cancel(),
            Link::Context { .. } => {}
        }
        *self.running.lock() = None;
    }
}
