//! The tool itself: checks a call, and hands it to the feature that its action names.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::act::Act;
use crate::action::Action;
use crate::args::Args;
use crate::call::{self, Invocation, Stops};
use crate::consequences::with_consequences;
use crate::contract::{Caller, Effect, Intent, Observation, Reply, Target};
use crate::error::{Code, Error, Result};
use crate::event_wait::EventWait;
use crate::goto::Goto;
use crate::page::{DialogResponse, Engine};
use crate::policy::{Policy, UiAddresses};
use crate::profile::{Profile, Profiles, START_TIMEOUT};
use crate::reads::Read;
use crate::set_files::SetFiles;
use crate::settings::Settings;
use crate::snap::Snap;
use crate::tabs::MAX_TABS;
use crate::{
    delivery, dialog, doctor, download, emulate, files, images, import, judge, lightpanda, logs, navigate, snapshot,
    text, upload,
};

const PARSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The tool. A browser is launched on first use, and ends with `shutdown` or when this is dropped.
pub struct Browser {
    settings: Settings,
    policy: Policy,
    profiles: Profiles,
    images: images::Folder,
    upload_dir: files::Folder,
    /// Of the folders of the tools made by `isolated`.
    owners: files::Owners,
    state_dir: PathBuf,
    /// The browsers in which the tools made by `isolated` have their contexts.
    shared: OnceLock<Profiles>,
    is_isolated: bool,
    stops: Stops,
}

/// A call in a few words, such as `click #pay`. It holds no typed text.
pub fn summary(input: &Map<String, Value>) -> Option<String> {
    call::summary(Args::new(input), None)
}

/// Equal for two inputs that ask for the same, although they are not written alike.
pub fn reuse_key(input: &Map<String, Value>) -> String {
    call::reuse_key(Args::new(input))
}

fn upload_dir(settings: &Settings) -> files::Folder {
    let snap = Snap::of(settings.executable_path.as_deref());
    files::Folder::new("uploadDir", settings.upload_dir.as_deref(), snap.as_ref())
}

impl Browser {
    /// Managed profiles are kept under `state_dir`. Nothing is read or started yet.
    pub fn new(mut settings: Settings, state_dir: PathBuf) -> Self {
        settings.ui_addresses = UiAddresses::of(&state_dir);
        Self {
            policy: Policy::new(&settings.ssrf_policy).refusing(&settings.ui_addresses),
            profiles: Profiles::new(&settings, &state_dir),
            images: images::Folder::new(&state_dir),
            upload_dir: upload_dir(&settings),
            owners: Default::default(),
            settings,
            state_dir,
            shared: OnceLock::new(),
            is_isolated: false,
            stops: Stops::default(),
        }
    }

    /// The tool for one client among many. They share a Chromium, in which each has its own tabs, cookies and files
    /// until its tool is dropped. That Chromium has a data directory of its own, so this tool's profiles stay free.
    pub fn isolated(&self) -> Self {
        let (mut settings, state_dir) = (self.settings.clone(), self.state_dir.join("clients"));
        let shared = self.shared.get_or_init(|| {
            let mut settings = settings.clone();
            settings.profiles.values_mut().for_each(|profile| profile.user_data_dir = None);
            Profiles::new(&settings, &state_dir)
        });
        let name = format!("client-{}", uuid::Uuid::new_v4().simple());
        settings.download_dir = settings.download_dir.map(|folder| folder.join(&name));
        let mut upload_dir = upload_dir(&settings);
        upload_dir.owner = settings.has_several_tokens.then(|| files::Owner::new(self.owners.clone(), name.clone()));
        Self {
            policy: self.policy.clone(),
            profiles: shared.contexts(&settings, &state_dir),
            images: images::Folder::temporary(&state_dir, &name),
            upload_dir,
            owners: Default::default(),
            settings,
            state_dir,
            shared: OnceLock::new(),
            is_isolated: true,
            stops: Stops::default(),
        }
    }

    /// Runs one action for a caller with no past. Calls may overlap, and dropping the future cancels the call.
    pub async fn call(&self, input: Map<String, Value>) -> Result<Value, Error> {
        let caller = Caller::default();
        let call = self.accept(&caller, &input)?;
        call.run(self.start(&call)).await.0
    }

    /// `call`, which holds to what the caller expects, and also says what effect it had and where.
    pub async fn call_as(&self, mut caller: Caller, input: Map<String, Value>) -> Reply {
        self.stops.apply(&mut caller);
        let call = match self.accept(&caller, &input) {
            Ok(call) => call,
            Err(error) => return Reply::new(Err(error.to_string()), Effect::NotSent),
        };
        let (outcome, effect) = call.run(self.start(&call)).await;
        let mut observation = call.observation();
        if caller.wants_picture && (call.changes_the_page() || outcome.is_err()) {
            observation.picture = Box::pin(call.picture()).await;
        }
        if call.action == Action::Stop {
            self.stops.note(&caller, &observation);
        }
        Reply { outcome: outcome.map_err(|error| error.to_string()), effect, observation }
    }

    /// Where a call would run now. Nothing is sent to that tab, but the browser and a blank tab are opened if the call
    /// would open them. There is no visit if the tab that the caller expects is gone.
    pub async fn locate(&self, mut caller: Caller, input: Map<String, Value>) -> Result<Observation, Error> {
        self.stops.apply(&mut caller);
        let call = self.accept(&caller, &input)?;
        if let Some(Intent { target: Target::Handle(_), .. }) = self.intent(&input) {
            Box::pin(call.locate()).await?;
        }
        Ok(Observation { picture: Box::pin(call.picture()).await, ..call.observation() })
    }

    /// What a call would do. It is absent for `start`, `stop`, `importprofile` and input that would be refused.
    pub fn intent(&self, input: &Map<String, Value>) -> Option<Intent> {
        let args = Args::new(input);
        call::intent(args, self.profiles.canonical_name(args.string("profile").ok()?), &self.settings)
    }

    /// For a caller that has another process run some of its calls.
    pub(crate) fn stops(&self) -> &Stops {
        &self.stops
    }

    /// The profile that a call with this `profile` field would use.
    pub(crate) fn profile(&self, name: Option<&str>) -> Result<&Profile> {
        self.profiles.get(name.map(str::trim).filter(|name| !name.is_empty()))
    }

    fn accept<'a>(&'a self, caller: &'a Caller, input: &'a Map<String, Value>) -> Result<Invocation<'a>> {
        let args = Args::new(input);
        let name = args.string("action")?.unwrap_or_default();
        let action = name.parse().ok();
        let profile = self.profiles.get(args.string("profile")?)?;
        if !self.settings.enabled && !matches!(action, Some(Action::Status | Action::Doctor)) {
            return Err(Error::new("The browser tool is off. Set `browser.enabled` to true to use it."));
        }
        if !matches!(action, Some(Action::Profiles | Action::ImportProfile)) {
            profile.check_separable()?;
        }
        let action = action.ok_or_else(|| Action::unknown(name))?;
        if profile.engine == Engine::Lightpanda {
            lightpanda::check(action, args, profile)?;
        }
        if let Some(token) = &caller.token {
            self.settings.secrets.check_token(input, token)?;
            if let Some(owner) = &self.upload_dir.owner {
                owner.claim(profile.download_dir.root(), token);
                profile.token.get_or_init(|| token.clone());
            }
        }
        Ok(Invocation::new(action, profile, caller, input, &self.settings))
    }

    /// A future is compiled in each crate that polls it. Behind a box, every action is compiled once, here.
    #[inline(never)]
    fn start<'a>(&'a self, call: &'a Invocation<'a>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(self.perform(call))
    }

    async fn perform(&self, call: &Invocation<'_>) -> Result<Value> {
        let Invocation { profile, args, action, .. } = *call;
        // The large futures are boxed: each wrapper around one would otherwise copy it on the stack.
        match action {
            Action::Profiles if self.is_isolated => {
                Ok(json!({ "profiles": self.profiles.describe().await, "systemProfiles": [] }))
            }
            Action::ImportProfile if self.is_isolated => Err(Error::new(
                "`importprofile` would hand the sign-ins of this server's user to one of its clients. Sign in on the \
                 page instead, or use `codecell mcp` on your own machine.",
            )),
            Action::Profiles => Ok(
                json!({ "profiles": self.profiles.describe().await, "systemProfiles": import::system_profiles(&self.settings) }),
            ),
            Action::ImportProfile => Box::pin(import::import(args, &self.settings, &self.profiles)).await,
            Action::Status => Ok(Box::pin(profile.status()).await),
            Action::Doctor => Ok(Box::pin(doctor::doctor(profile, &self.settings)).await),
            Action::Judge => {
                let tab = call.use_tab().await?;
                tab.run_action(judge::judge(&tab, self.settings.decision.as_ref(), &self.settings.secrets)).await
            }
            Action::Start => {
                profile.start(args.timeout(START_TIMEOUT.as_millis() as u64, 1000..=120_000)?).await?;
                Ok(Box::pin(profile.status()).await)
            }
            Action::Stop => {
                profile.stop().await;
                Ok(Box::pin(profile.status()).await)
            }
            Action::Tabs => {
                let running = profile.tabs_if_running().await?;
                let tabs = match &running {
                    Some(tabs) => call.describe(tabs).await?,
                    None => Vec::new(),
                };
                Ok(json!({ "ok": true, "running": running.is_some(), "tabCount": tabs.len(), "tabs": tabs }))
            }
            Action::Open => {
                let label = navigate::label(args)?;
                let url = navigate::destination(args, &self.policy).await?;
                navigate::open(call.tabs().await?, call.new_tab().await?, &url, label, self.max_tabs()).await
            }
            Action::Focus => {
                if args.string("targetId")?.is_none() {
                    return Err(Error::new("`focus` needs a `targetId`. `tabs` lists them."));
                }
                let tab = call.open_tab().await?;
                call.tabs().await?.focus(&tab).await?;
                Ok(json!({ "ok": true, "targetId": tab.target_id() }))
            }
            Action::Close => {
                let (tabs, tab) = (call.tabs().await?, call.open_tab().await?);
                delivery::mark()?;
                tabs.close(&tab);
                Ok(json!({ "ok": true, "targetId": tab.target_id() }))
            }
            Action::Navigate if args.is_of_page() => {
                let goto = Goto::parse(args)?;
                let url =
                    if goto.offset.is_none() { Some(navigate::destination(args, &self.policy).await?) } else { None };
                let tab = call.make_tab_current().await?;
                tab.run_action(tab.guard_navigation(Box::pin(goto.run(&tab, url.as_ref())))).await
            }
            Action::Read => {
                let read = Read::parse(args, &self.settings)?;
                let tab = if read.asks_the_page() { call.use_tab().await? } else { call.make_tab_current().await? };
                Box::pin(read.run(&tab)).await
            }
            Action::WaitForEvent => {
                let wait = EventWait::parse(args)?;
                Box::pin(wait.run(call.tabs().await?, &*call.use_tab().await?)).await
            }
            Action::Navigate => Box::pin(self.navigate(call)).await,
            Action::Text => {
                let text = text::Text::parse(args)?;
                let tab = call.use_tab().await?;
                tab.run_action(navigate::qualify(&tab, text.run(&tab))).await
            }
            Action::Snapshot => {
                let options = snapshot::Options::parse(args, self.settings.prefers_efficient_snapshots())?;
                let limit = args.timeout(20_000, 500..=120_000)?;
                let tab = call.use_tab().await?;
                tab.run_or_report_dialog(navigate::qualify(&tab, async {
                    let mut details = match args.flag("labels")? {
                        true => {
                            Box::pin(images::labelled_snapshot(&tab, &tab.baselines, &self.images, &options, limit))
                                .await?
                        }
                        false => Box::pin(snapshot::snapshot(&tab, &tab.baselines, &options, limit)).await?,
                    };
                    details.extend(tab.browser_state());
                    Ok(details)
                }))
                .await
            }
            Action::Dialog => {
                let (response, tab) = (DialogResponse::parse(args)?, call.use_tab().await?);
                with_consequences(call.tabs().await?, &tab, self.max_tabs(), dialog::respond(response, &tab)).await
            }
            Action::Upload => {
                if let Some(files) = SetFiles::parse(args, &self.upload_dir)? {
                    let tab = call.use_tab().await?;
                    return tab.run_or_report_new_dialog(Box::pin(files.run(&tab))).await;
                }
                let upload = upload::Upload::parse(args, &self.upload_dir)?;
                Box::pin(upload.run(call.tabs().await?, &*call.use_tab().await?)).await
            }
            Action::Download | Action::WaitForDownload => {
                let fetch = download::Fetch::parse(action, args, &profile.download_dir)?;
                Box::pin(fetch.run(call.tabs().await?, &*call.use_tab().await?)).await
            }
            Action::Console | Action::Errors | Action::Requests => {
                let query = logs::Query::parse(action, args)?;
                let tab = call.use_tab().await?;
                tab.run_action(async { Ok(query.run(&tab.logs)) }).await
            }
            Action::Screenshot => {
                let screenshot = images::Screenshot::parse(args)?;
                let tab = call.use_tab().await?;
                tab.run_action(navigate::qualify(&tab, screenshot.run(&tab, &self.images))).await
            }
            Action::Pdf => {
                let limit = images::pdf::timeout(args)?;
                let tab = call.use_tab().await?;
                tab.run_action(navigate::qualify(&tab, images::pdf::print(&tab, &self.images, limit))).await
            }
            Action::Emulate => {
                let emulation = emulate::Emulation::parse(args)?;
                let tab = call.use_tab().await?;
                emulation.run(&tab, &tab.emulation).await
            }
            Action::Act => Box::pin(self.act(call)).await,
        }
    }

    /// The file of a screenshot or labelled snapshot that this tool took. Any other path is refused.
    pub fn read_picture(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.images.read_picture(path)
    }

    /// Ends every browser that was launched, giving each time to save its cookies.
    pub async fn shutdown(&self) {
        futures::future::join_all(self.shared.get().into_iter().chain([&self.profiles]).map(Profiles::stop_all)).await;
    }

    async fn navigate(&self, call: &Invocation<'_>) -> Result<Value> {
        let limit = call.args.timeout(20_000, 1000..=120_000)?;
        let url = navigate::destination(call.args, &self.policy).await?;
        let tab = call.make_tab_current().await?;
        tab.run_or_report_new_dialog(download::or_download(
            &tab,
            limit,
            Box::pin(async {
                tab.guard_navigation(navigate::navigate(&tab, &url, limit)).await?;
                let mut details = tab.qualify(async { Ok(navigate::load_details(&tab)) }).await?;
                details.extend(snapshot::page_state(&tab, &tab.baselines).await);
                Ok(details)
            }),
        ))
        .await
    }

    async fn act(&self, call: &Invocation<'_>) -> Result<Value> {
        let args = call.args.of_act()?;
        let act = Act::parse(args, &self.settings)?;
        if let (Some(outer), Some(nested)) = (call.args.string("targetId")?, args.string("targetId")?)
            && outer != nested
        {
            let tabs = call.tabs().await?;
            let meant = tabs.resolve(outer)?;
            if !tabs.resolve(nested).is_ok_and(|tab| Arc::ptr_eq(&tab, &meant)) {
                return Err(Code::TargetIdMismatch.error(format!(
                    "`request.targetId` {nested:?} is not the tab {outer:?} that `targetId` names. Give only one."
                )));
            }
        }
        let tab = call.use_tab().await?;
        let tabs = call.tabs().await?;
        act.check_stays_in(tabs, &tab)?;
        if args.is_of_page() {
            let document = tab.main_frame()?.document;
            let acting = async {
                let details = Box::pin(act.run(tabs, &tab)).await?;
                // A read that waits for nothing, such as `count`, would otherwise see half of the page that a click brought.
                if !tab.shows(document) {
                    let _ = tab.until_parsed(Instant::now() + PARSE_TIMEOUT).await;
                }
                Ok(details)
            };
            let reported = async { act.despite_dialog(&tab, tab.run_or_report_dialog(acting).await?) };
            return with_consequences(tabs, &tab, self.max_tabs(), reported).await;
        }
        let acting = download::with_downloads(&tab, tab.run_or_report_dialog(Box::pin(act.run(tabs, &tab))));
        Ok(act.with_progress(with_consequences(tabs, &tab, self.max_tabs(), acting).await?))
    }

    fn max_tabs(&self) -> usize {
        self.settings.max_tabs.get().min(MAX_TABS)
    }
}
