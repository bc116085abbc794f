//! A profile: one browser, started on first use, and its status.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::CloseParams;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::devtools::pipe;
use crate::error::{Error, Result};
use crate::files::Folder;
use crate::import::Imports;
use crate::launch::{Plan, Process, executable};
use crate::policy::Policy;
use crate::settings::{ProfileSettings, Settings};
use crate::tabs::Tabs;

const MANAGED: &str = "codecell";
/// Cells written for OpenClaw call the managed profile by this name.
const MANAGED_ALIAS: &str = "openclaw";
const EXISTING_SESSION: &str = "existing-session";
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Profiles {
    default: String,
    by_name: BTreeMap<String, Profile>,
    pub imports: Imports,
}

impl Profiles {
    pub fn new(settings: &Settings, state_dir: &Path) -> Self {
        let user = ProfileSettings { driver: Some(EXISTING_SESSION.into()), ..Default::default() };
        let mut all = BTreeMap::from([(MANAGED, ProfileSettings::default()), ("user", user)]);
        all.extend(settings.profiles.iter().map(|(name, profile)| (canonical(name), profile.clone())));
        let by_name = all.into_iter().map(|(name, own)| (name.into(), Profile::new(name, own, settings, state_dir)));
        Self {
            default: settings.default_profile.as_deref().unwrap_or(MANAGED).into(),
            by_name: by_name.collect(),
            imports: Imports::new(settings, state_dir),
        }
    }

    pub fn get(&self, name: Option<&str>) -> Result<&Profile> {
        let name = name.unwrap_or(&self.default);
        self.by_name.get(canonical(name)).or_else(|| self.imports.get(name)).ok_or_else(|| {
            let known: Vec<_> = self.all().map(|profile| profile.name.as_str()).collect();
            Error::new(format!("There is no browser profile {name:?}. Use one of: {}.", known.join(", ")))
        })
    }

    fn all(&self) -> impl Iterator<Item = &Profile> {
        self.by_name.values().chain(self.imports.all())
    }

    /// Each profile as the `profiles` action lists it.
    pub fn describe(&self) -> Vec<Value> {
        let describe = |profile: &Profile| {
            let (status, tabs) = (profile.status(true), profile.ready_tabs());
            json!({
                "name": profile.name,
                "driver": status["driver"],
                "transport": status["transport"],
                "cdpPort": status["cdpPort"],
                "cdpUrl": status["cdpUrl"],
                "running": status["running"],
                "tabCount": tabs.map_or(0, |tabs| tabs.count()),
                "isDefault": profile.name == canonical(&self.default),
                "isRemote": false,
            })
        };
        self.all().map(describe).collect()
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
    attach_only: bool,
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
    process: Process,
}

impl Profile {
    pub fn new(name: &str, own: ProfileSettings, settings: &Settings, state_dir: &Path) -> Self {
        let folder: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        Self {
            name: name.into(),
            attach_only: own.attach_only.unwrap_or(settings.attach_only)
                || own.cdp_url.is_some()
                || own.driver.as_deref() == Some(EXISTING_SESSION),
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

    fn running(&self) -> Option<Arc<Running>> {
        self.running.lock().clone().filter(|running| running.tabs.browser().is_connected())
    }

    /// The tabs of the browser, or none if it is stopped.
    pub fn tabs_if_running(&self) -> Result<Option<Arc<Tabs>>> {
        self.check_managed()?;
        Ok(self.ready_tabs())
    }

    fn ready_tabs(&self) -> Option<Arc<Tabs>> {
        self.running().map(|running| running.tabs.clone()).filter(|tabs| tabs.is_ready())
    }

    /// The tabs of the browser, which is launched unless it runs.
    pub async fn start(&self, timeout: Duration) -> Result<Arc<Tabs>> {
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        let _transition = self.transition.lock().await;
        if let Some(tabs) = self.ready_tabs() {
            return Ok(tabs);
        }
        let running = match self.running() {
            Some(starting) => starting,
            None => self.launch().await?,
        };
        let program = running.process.executable.display();
        match tokio::time::timeout(timeout, running.tabs.discover()).await {
            Ok(Ok(())) => Ok(running.tabs.clone()),
            Ok(Err(_)) => Err(Error::new(format!(
                "The browser {program} did not start. Check `browser.executablePath` and `browser.extraArgs`; if it \
                 complains of its sandbox, set `browser.noSandbox`. It ended with {}",
                running.process.end().await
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
        self.check_settings()?;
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
        );
        Ok(self.running.lock().insert(Arc::new(Running { tabs, process })).clone())
    }

    pub fn check_settings(&self) -> Result<()> {
        self.check_managed().and_then(|()| self.check_proxy())
    }

    fn check_managed(&self) -> Result<()> {
        if self.attach_only {
            return Err(Error::new(format!(
                "Profile {:?} attaches to a running browser, which this version cannot do. Use a managed profile: \
                 one without `cdpUrl`, `attachOnly` or `driver`.",
                self.name
            )));
        }
        Ok(())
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
        self.end_browser().await;
    }

    async fn end_browser(&self) {
        let Some(running) = self.running.lock().clone() else { return };
        running.tabs.browser().post(CloseParams {});
        running.process.end().await;
        *self.running.lock() = None;
    }

    pub fn status(&self, enabled: bool) -> Value {
        let running = self.running();
        let process = running.as_ref().map(|running| &running.process);
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let mut status = json!({
            "enabled": enabled,
            "profile": self.name,
            "driver": self.settings.driver.as_deref().unwrap_or("managed"),
            "transport": "cdp",
            "running": running.is_some(),
            "cdpReady": running.as_ref().is_some_and(|running| running.tabs.is_ready()),
            "pid": process.and_then(|process| process.pid),
            "cdpPort": null,
            "cdpUrl": null,
            "headless": self.plan.headless,
            "noSandbox": self.plan.no_sandbox,
            "attachOnly": self.attach_only,
            "executablePath": process.map(|process| &process.executable).or(self.plan.executable.as_ref()).map(|p| path(p)),
            "detectedExecutablePath": executable::detect().as_deref().map(path),
            "userDataDir": path(process.map_or(&self.plan.data_dir, |process| &process.data_dir)),
        });
        if process.is_some_and(|process| process.data_dir_is_temporary) {
            status["temporaryProfile"] = true.into();
            status["note"] = "Another codecell process holds this profile, so this browser has a temporary one: \
                              it has no saved sign-ins, and is deleted when it stops."
                .into();
        }
        status
    }
}
