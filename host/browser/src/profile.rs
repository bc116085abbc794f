//! A profile: one browser, launched or attached to on first use, and its status.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::CloseParams;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::attach::{Attachment, EXISTING_SESSION};
use crate::devtools::{pipe, websocket};
use crate::error::{Error, Result};
use crate::files::Folder;
use crate::import::Imports;
use crate::launch::{Plan, Process, executable};
use crate::permissions::Permissions;
use crate::policy::Policy;
use crate::settings::{ProfileSettings, Settings};
use crate::tabs::{Context, Tabs, Tenure};

const MANAGED: &str = "codecell";
/// Cells written for OpenClaw call the managed profile by this name.
const MANAGED_ALIAS: &str = "openclaw";
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Profiles {
    default: String,
    by_name: BTreeMap<String, Arc<Profile>>,
    pub imports: Imports,
}

impl Profiles {
    pub fn new(settings: &Settings, state_dir: &Path) -> Self {
        let user = ProfileSettings { driver: Some(EXISTING_SESSION.into()), ..Default::default() };
        let mut all = BTreeMap::from([(MANAGED, ProfileSettings::default()), ("user", user)]);
        all.extend(settings.profiles.iter().map(|(name, profile)| (canonical(name), profile.clone())));
        let by_name =
            all.into_iter().map(|(name, own)| (name.into(), Profile::new(name, own, settings, state_dir).into()));
        Self {
            default: settings.default_profile.as_deref().unwrap_or(MANAGED).into(),
            by_name: by_name.collect(),
            imports: Imports::new(settings, state_dir),
        }
    }

    /// Profiles of the same names, each of which is a context in the browser of its namesake here.
    pub fn contexts(&self, settings: &Settings, state_dir: &Path) -> Self {
        let context = |(name, shared): (&String, &Arc<Profile>)| {
            let profile = Profile::new(name, shared.settings.clone(), settings, state_dir);
            (name.clone(), Arc::new(Profile { shared: Some(shared.clone()), ..profile }))
        };
        let by_name = self.by_name.iter().map(context).collect();
        Self { default: self.default.clone(), by_name, imports: Imports::new(settings, state_dir) }
    }

    /// The name that `get` would find the profile under.
    pub fn canonical_name<'a>(&'a self, name: Option<&'a str>) -> &'a str {
        canonical(name.unwrap_or(&self.default))
    }

    pub fn get(&self, name: Option<&str>) -> Result<&Profile> {
        let name = name.unwrap_or(&self.default);
        self.by_name.get(canonical(name)).map(Arc::as_ref).or_else(|| self.imports.get(name)).ok_or_else(|| {
            let known: Vec<_> = self.all().map(|profile| profile.name.as_str()).collect();
            Error::new(format!("There is no browser profile {name:?}. Use one of: {}.", known.join(", ")))
        })
    }

    fn all(&self) -> impl Iterator<Item = &Profile> {
        self.by_name
            .values()
            .map(Arc::as_ref)
            .filter(|profile| profile.check_separable().is_ok())
            .chain(self.imports.all())
    }

    /// Each profile as the `profiles` action lists it.
    pub async fn describe(&self) -> Vec<Value> {
        let all: Vec<_> = self.all().collect();
        let counts = futures::future::join_all(all.iter().copied().map(Profile::count_tabs)).await;
        let describe = |(profile, tab_count): (&Profile, Option<usize>)| {
            let status = profile.report(true, tab_count.is_some());
            json!({
                "name": profile.name,
                "driver": status["driver"],
                "transport": status["transport"],
                "cdpPort": status["cdpPort"],
                "cdpUrl": status["cdpUrl"],
                "running": status["running"],
                "tabCount": tab_count.unwrap_or(0),
                "isDefault": profile.name == canonical(&self.default),
                "isRemote": profile.attachment.as_ref().is_some_and(Attachment::is_remote),
            })
        };
        all.into_iter().zip(counts).map(describe).collect()
    }

    pub async fn stop_all(&self) {
        futures::future::join_all(self.all().map(Profile::stop)).await;
    }
}

fn canonical(name: &str) -> &str {
    if name == MANAGED_ALIAS { MANAGED } else { name }
}

pub(crate) struct Profile {
    name: String,
    settings: ProfileSettings,
    /// Set unless codecell launches the browser.
    pub attachment: Option<Attachment>,
    /// Set if this is only a context in the browser of that profile.
    shared: Option<Arc<Profile>>,
    permissions: Permissions,
    /// A proxy resolves names itself, out of the navigation policy's sight.
    proxy_is_allowed: bool,
    policy: Policy,
    pub plan: Plan,
    pub download_dir: Arc<Folder>,
    /// Outlives each browser, so that a `tabId` is never reused.
    tab_count: Arc<AtomicU64>,
    running: Mutex<Option<Arc<Running>>>,
    /// Held while a browser starts or stops.
    transition: tokio::sync::Mutex<()>,
}

struct Running {
    tabs: Arc<Tabs>,
    link: Link,
}

enum Link {
    Process(Process),
    /// Cancelling this hangs up.
    Socket(CancellationToken),
    Context {
        _disposed_on_drop: Context,
    },
}

impl Running {
    fn process(&self) -> Option<&Process> {
        match &self.link {
            Link::Process(process) => Some(process),
            Link::Socket(_) | Link::Context { .. } => None,
        }
    }
}

impl Profile {
    pub fn new(name: &str, own: ProfileSettings, settings: &Settings, state_dir: &Path) -> Self {
        let folder: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        Self {
            name: name.into(),
            attachment: Attachment::of(name, &own, settings),
            shared: None,
            permissions: settings.permissions.clone(),
            proxy_is_allowed: settings.ssrf_policy.allows_private_network(),
            policy: Policy::new(&settings.ssrf_policy),
            plan: Plan::new(settings, &own, state_dir.join("browser").join(format!("profile-{folder}"))),
            download_dir: Folder::new("downloadDir", settings.download_dir.as_deref()).into(),
            settings: own,
            tab_count: Arc::default(),
            running: Mutex::default(),
            transition: tokio::sync::Mutex::default(),
        }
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
        match self.attachment {
            Some(_) => self.start(START_TIMEOUT).await.map(Some),
            None => Ok(self.ready_tabs()),
        }
    }

    /// None if the browser does not run. This neither launches nor connects.
    async fn count_tabs(&self) -> Option<usize> {
        match (self.ready_tabs(), &self.attachment) {
            (Some(tabs), _) => Some(tabs.count()),
            (None, Some(attachment)) => Box::pin(attachment.look()).await.ok().map(Option::unwrap_or_default),
            (None, None) => self.running().map(|_| 0),
        }
    }

    pub fn ready_tabs(&self) -> Option<Arc<Tabs>> {
        self.running().map(|running| running.tabs.clone()).filter(|tabs| tabs.is_ready())
    }

    /// The tabs of the browser, which is launched or attached to if need be.
    pub async fn start(&self, timeout: Duration) -> Result<Arc<Tabs>> {
        match (self.ready_tabs(), &self.shared) {
            (Some(tabs), _) => Ok(tabs),
            (None, Some(shared)) => Box::pin(self.start_context(shared, timeout)).await,
            (None, None) => self.start_browser(timeout).await,
        }
    }

    async fn start_context(&self, shared: &Self, timeout: Duration) -> Result<Arc<Tabs>> {
        let _transition = self.transition.lock().await;
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        // A launch that times out is ended, and others may be waiting for this one.
        let whole = shared.start_browser(timeout.max(START_TIMEOUT)).await?;
        let context = Context::open(whole, self.tab_count.clone(), self.download_dir.clone()).await?;
        Ok(self.keep(context.tabs.clone(), Link::Context { _disposed_on_drop: context }).tabs.clone())
    }

    async fn start_browser(&self, timeout: Duration) -> Result<Arc<Tabs>> {
        let _transition = self.transition.lock().await;
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        self.check_settings()?;
        if let Some(attachment) = &self.attachment {
            return Box::pin(self.attach(attachment, timeout)).await;
        }
        let running = match self.running() {
            Some(starting) => starting,
            None => self.launch().await?,
        };
        let process = running.process().expect("a profile without an attachment only launches");
        let program = process.executable.display();
        match tokio::time::timeout(timeout, running.tabs.discover()).await {
            Ok(Ok(())) => Ok(running.tabs.clone()),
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
    async fn launch(&self) -> Result<Arc<Running>> {
        self.end_browser().await;
        let (process, socket) = self.plan.launch()?;
        let (reader, writer) = socket.into_split();
        let messages = pipe::messages(reader, pipe::MAX_MESSAGE_BYTES);
        let tabs = Tabs::connect(
            messages,
            pipe::sink(writer),
            self.tab_count.clone(),
            self.policy.clone(),
            self.download_dir.clone(),
            Tenure::Launched,
        );
        Ok(self.keep(tabs, Link::Process(process)))
    }

    async fn attach(&self, attachment: &Attachment, timeout: Duration) -> Result<Arc<Tabs>> {
        self.end_browser().await;
        let hang_up = CancellationToken::new();
        let (messages, sink) = websocket::split(attachment.connect(timeout).await?, hang_up.clone());
        let tenure = Tenure::Attached { is_remote: attachment.is_remote() };
        let tabs = Tabs::connect(
            messages,
            sink,
            self.tab_count.clone(),
            self.policy.clone(),
            self.download_dir.clone(),
            tenure,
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
        self.permissions.grant(&tabs);
        self.running.lock().insert(Arc::new(Running { tabs, link })).clone()
    }

    pub fn is_lightpanda(&self) -> bool {
        self.settings.engine.as_deref() == Some(crate::lightpanda::ENGINE)
    }

    pub fn check_separable(&self) -> Result<()> {
        if self.shared.is_some() && self.attachment.is_some() {
            return Err(Error::new(format!(
                "Profile {:?} attaches to a running browser, whose tabs and sign-ins every client of this server \
                 would share. Use a profile that codecell launches (`profiles` lists them), or `codecell mcp`.",
                self.name
            )));
        }
        Ok(())
    }

    pub fn check_settings(&self) -> Result<()> {
        if self.is_lightpanda() && self.settings.cdp_url.is_none() {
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
        self.attachment.as_ref().map_or_else(|| self.check_proxy(), Attachment::check_settings)
    }

    fn check_proxy(&self) -> Result<()> {
        if self.plan.uses_proxy() && !self.proxy_is_allowed {
            return Err(Error::new(
                "`browser.extraArgs` sets a proxy, behind which the navigation policy cannot check addresses. \
                 Remove it, or set `browser.ssrfPolicy.dangerouslyAllowPrivateNetwork`.",
            ));
        }
        Ok(())
    }

    pub async fn stop(&self) {
        let _transition = self.transition.lock().await;
        if let Some(attachment) = &self.attachment {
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

    pub async fn status(&self, enabled: bool) -> Value {
        self.report(enabled, enabled && self.count_tabs().await.is_some())
    }

    fn report(&self, enabled: bool, is_running: bool) -> Value {
        let running = self.running();
        let process = running.as_ref().and_then(|running| running.process());
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let mut status = json!({
            "enabled": enabled,
            "profile": self.name,
            "driver": self.settings.driver.as_deref().unwrap_or(if self.attachment.is_some() { "cdp" } else { "managed" }),
            "transport": "cdp",
            "running": is_running,
            "cdpReady": running.as_ref().is_some_and(|running| running.tabs.is_ready()),
            "pid": process.and_then(|process| process.pid),
            "cdpPort": null,
            "cdpUrl": null,
            "headless": self.plan.headless,
            "noSandbox": self.plan.no_sandbox,
            "attachOnly": self.attachment.is_some(),
            "executablePath": process.map(|process| &process.executable).or(self.plan.executable.as_ref()).map(|p| path(p)),
            "detectedExecutablePath": executable::detect().as_deref().map(path),
            "userDataDir": path(process.map_or(&self.plan.data_dir, |process| &process.data_dir)),
        });
        if let Some(attachment) = &self.attachment {
            status["cdpUrl"] = attachment.shown_url().into();
            status["cdpPort"] = attachment.port().into();
            status["userDataDir"] = attachment.data_dir().as_deref().map(path).into();
            for unknown in ["headless", "noSandbox", "executablePath"] {
                status[unknown] = Value::Null;
            }
        }
        if process.is_some_and(|process| process.data_dir_is_temporary) {
            status["temporaryProfile"] = true.into();
            status["note"] = "Another codecell process holds this profile, so this browser has a temporary one: \
                              it has no saved sign-ins, and is deleted when it stops."
                .into();
        }
        status
    }
}
