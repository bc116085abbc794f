//! The `browser` tool: drives Chromium over the DevTools protocol.

mod act;
mod args;
mod attach;
mod call;
mod closed_roots;
mod contract;
mod cookie_store;
mod delivery;
mod devtools;
mod doctor;
mod element;
mod emulate;
mod error;
mod files;
mod images;
mod import;
mod judge;
mod launch;
mod lightpanda;
mod logs;
mod navigate;
mod permissions;
mod policy;
mod profile;
mod schema;
mod settings;
mod snapshot;
mod subjects;
mod tabs;
mod text;
mod untrusted;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};

use act::Act;
use args::Args;
use call::Call;
pub use call::Stops;
pub use contract::{Caller, Effect, Expected, Intent, IssuedIds, Kind, Location, Observation, Reply, Target, Visit};
pub use error::Error;
use error::{Code, Result};
pub use import::DEFAULT_IMPORT;
use policy::Policy;
use profile::{Profiles, START_TIMEOUT};
pub use schema::{ACTIONS, DESCRIPTION, INPUT_HINT, OUTPUT_HINT, guide, input_schema};
pub use settings::Settings;
pub use subjects::{possible_subjects, subjects};
use tabs::Details;

/// The tool. A browser is launched on first use, and ends with `shutdown` or when this is dropped.
pub struct Browser {
    settings: Settings,
    policy: Policy,
    profiles: Profiles,
    images: images::Folder,
    upload_dir: files::Folder,
    state_dir: PathBuf,
    /// The browsers in which the tools made by `apart` have their contexts.
    shared: OnceLock<Profiles>,
    is_apart: bool,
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

impl Browser {
    /// Managed profiles are kept under `state_dir`. Nothing is read or started yet.
    pub fn new(settings: Settings, state_dir: PathBuf) -> Self {
        Self {
            policy: Policy::new(&settings.ssrf_policy),
            profiles: Profiles::new(&settings, &state_dir),
            images: images::Folder::new(&state_dir),
            upload_dir: files::Folder::new("uploadDir", settings.upload_dir.as_deref()),
            settings,
            state_dir,
            shared: OnceLock::new(),
            is_apart: false,
            stops: Stops::default(),
        }
    }

    /// The tool for one client among many. They share a Chromium, in which each has its own tabs, cookies and files
    /// until its tool is dropped. That Chromium has a data directory of its own, so this tool's profiles stay free.
    pub fn apart(&self) -> Self {
        let (mut settings, state_dir) = (self.settings.clone(), self.state_dir.join("clients"));
        let shared = self.shared.get_or_init(|| {
            let mut settings = settings.clone();
            settings.profiles.values_mut().for_each(|profile| profile.user_data_dir = None);
            Profiles::new(&settings, &state_dir)
        });
        let name = format!("client-{}", uuid::Uuid::new_v4().simple());
        settings.download_dir = settings.download_dir.map(|folder| folder.join(&name));
        Self {
            policy: self.policy.clone(),
            profiles: shared.contexts(&settings, &state_dir),
            images: images::Folder::temporary(&state_dir, &name),
            upload_dir: files::Folder::new("uploadDir", settings.upload_dir.as_deref()),
            settings,
            state_dir,
            shared: OnceLock::new(),
            is_apart: true,
            stops: Stops::default(),
        }
    }

    /// Runs one action for a caller with no past. Calls may overlap, and dropping the future cancels the call.
    pub async fn call(&self, input: Map<String, Value>) -> Result<Value, Error> {
        let caller = Caller::default();
        let call = self.accept(&caller, &input)?;
        call.run(Box::pin(self.perform(&call))).await.0
    }

    /// `call`, which holds to what the caller expects, and also says what effect it had and where.
    pub async fn call_as(&self, mut caller: Caller, input: Map<String, Value>) -> Reply {
        self.stops.apply(&mut caller);
        let call = match self.accept(&caller, &input) {
            Ok(call) => call,
            Err(error) => return Reply::new(Err(error.to_string()), Effect::NotSent),
        };
        let (outcome, effect) = call.run(Box::pin(self.perform(&call))).await;
        let observation = call.observation();
        if call.action == "stop" {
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
        Ok(call.observation())
    }

    /// What a call would do. It is absent for `start`, `stop`, `importprofile` and input that would be refused.
    pub fn intent(&self, input: &Map<String, Value>) -> Option<Intent> {
        let args = Args::new(input);
        call::intent(args, self.profiles.canonical_name(args.string("profile").ok()?), &self.settings)
    }

    /// For a caller that has another process run some of its calls.
    pub fn stops(&self) -> &Stops {
        &self.stops
    }

    fn accept<'a>(&'a self, caller: &'a Caller, input: &'a Map<String, Value>) -> Result<Call<'a>> {
        let args = Args::new(input);
        let action = args.string("action")?.unwrap_or_default();
        let profile = self.profiles.get(args.string("profile")?)?;
        if !self.settings.enabled && !matches!(action, "status" | "doctor") {
            return Err(Error::new("The browser tool is off. Set `browser.enabled` to true to use it."));
        }
        if !matches!(action, "profiles" | "importprofile") {
            profile.check_separable()?;
        }
        if profile.is_lightpanda() {
            lightpanda::check(action, args, profile)?;
        }
        Ok(Call::new(profile, caller, input))
    }

    async fn perform(&self, call: &Call<'_>) -> Result<Value> {
        let Call { profile, args, action, .. } = *call;
        // The large futures are boxed: each wrapper around one would otherwise copy it on the stack.
        match action {
            "profiles" if self.is_apart => {
                Ok(json!({ "profiles": self.profiles.describe().await, "systemProfiles": [] }))
            }
            "importprofile" if self.is_apart => Err(Error::new(
                "`importprofile` would hand the sign-ins of this server's user to one of its clients. Sign in on the \
                 page instead, or use `codecell mcp` on your own machine.",
            )),
            "profiles" => Ok(
                json!({ "profiles": self.profiles.describe().await, "systemProfiles": import::system_profiles(&self.settings) }),
            ),
            "importprofile" => Box::pin(import::import(args, &self.settings, &self.profiles)).await,
            "status" => Ok(Box::pin(profile.status(self.settings.enabled)).await),
            "doctor" => Ok(Box::pin(doctor::doctor(profile, &self.settings)).await),
            "judge" => {
                let tab = call.use_tab().await?;
                tab.answer(judge::judge(&tab, self.settings.decision.as_ref())).await
            }
            "start" => {
                profile.start(args.timeout(START_TIMEOUT.as_millis() as u64, 1000..=120_000)?).await?;
                Ok(Box::pin(profile.status(true)).await)
            }
            "stop" => {
                profile.stop().await;
                Ok(Box::pin(profile.status(true)).await)
            }
            "tabs" => {
                let running = profile.tabs_if_running().await?;
                let tabs = match &running {
                    Some(tabs) => call.describe(tabs).await?,
                    None => Vec::new(),
                };
                Ok(json!({ "ok": true, "running": running.is_some(), "tabCount": tabs.len(), "tabs": tabs }))
            }
            "open" => {
                let label = navigate::label(args)?;
                let url = navigate::destination(args, &self.policy).await?;
                navigate::open(call.tabs().await?, call.new_tab().await?, &url, label).await
            }
            "focus" => {
                if args.string("targetId")?.is_none() {
                    return Err(Error::new("`focus` needs a `targetId`. `tabs` lists them."));
                }
                let tab = call.open_tab().await?;
                call.tabs().await?.focus(&tab).await?;
                Ok(json!({ "ok": true, "targetId": tab.target_id() }))
            }
            "close" => {
                let (tabs, tab) = (call.tabs().await?, call.open_tab().await?);
                delivery::mark()?;
                tabs.close(&tab);
                Ok(json!({ "ok": true, "targetId": tab.target_id() }))
            }
            "navigate" => Box::pin(self.navigate(call)).await,
            "text" => {
                let text = text::Text::parse(args)?;
                let tab = call.use_tab().await?;
                tab.answer(text.run(&tab)).await
            }
            "snapshot" => {
                let options = snapshot::Options::parse(args, &self.settings)?;
                let limit = args.timeout(20_000, 500..=120_000)?;
                let tab = call.use_tab().await?;
                tab.answer_or_report_dialog(async {
                    let mut details = match args.flag("labels")? {
                        true => Box::pin(images::labelled_snapshot(&tab, &self.images, &options, limit)).await?,
                        false => Box::pin(snapshot::snapshot(&tab, &options, limit)).await?,
                    };
                    details.extend(tab.browser_state());
                    Ok(details)
                })
                .await
            }
            "dialog" => tabs::Answer::parse(args)?.run(&*call.use_tab().await?).await,
            "upload" => {
                let upload = files::Upload::parse(args, &self.upload_dir, &self.settings)?;
                Box::pin(upload.run(call.tabs().await?, &call.use_tab().await?)).await
            }
            "download" | "waitfordownload" => {
                let fetch = files::Fetch::parse(action, args, &profile.download_dir, &self.settings)?;
                Box::pin(fetch.run(call.tabs().await?, &*call.use_tab().await?)).await
            }
            "console" | "errors" | "requests" => {
                let query = logs::Query::parse(action, args)?;
                let tab = call.use_tab().await?;
                tab.answer(async { Ok(query.run(&tab.logs)) }).await
            }
            "screenshot" => {
                let screenshot = images::Screenshot::parse(args)?;
                let tab = call.use_tab().await?;
                tab.answer(screenshot.run(&tab, &self.images)).await
            }
            "pdf" => {
                let limit = images::pdf::timeout(args)?;
                let tab = call.use_tab().await?;
                tab.answer(images::pdf::print(&tab, &self.images, limit)).await
            }
            "emulate" => emulate::Emulation::parse(args)?.run(&*call.use_tab().await?).await,
            "act" => Box::pin(self.act(call)).await,
            _ => Err(Error::new(format!("Unknown action {action:?}. Set `action` to one of: {}.", ACTIONS.join(", ")))),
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

    async fn navigate(&self, call: &Call<'_>) -> Result<Value> {
        let limit = call.args.timeout(20_000, 1000..=120_000)?;
        let url = navigate::destination(call.args, &self.policy).await?;
        let tab = call.make_tab_current().await?;
        tab.answer_or_report_new_dialog(files::or_download(
            &tab,
            limit,
            Box::pin(async {
                tab.guard_navigation(navigate::navigate(&tab, &url, limit)).await?;
                Ok(Details::from_iter(snapshot::page_state(&tab).await))
            }),
        ))
        .await
    }

    async fn act(&self, call: &Call<'_>) -> Result<Value> {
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
        Ok(act.with_progress(
            files::with_downloads(&tab, tab.answer_or_report_dialog(Box::pin(act.run(tabs, &tab)))).await?,
        ))
    }
}
