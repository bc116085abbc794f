//! One browser for each profile, shared between processes: a call runs in the process that owns its profile.

mod address;
mod reach;
mod serve;
mod wire;

use std::{
    collections::{HashMap, VecDeque},
    io,
    path::PathBuf,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::action::Action;
use crate::contract::{Caller, Effect, Intent, Observation, Reply};
use crate::import::DEFAULT_IMPORT;
use crate::profile::Profile;
use crate::settings::Settings;
use crate::tool::Browser;
use address::Address;
use reach::Owner;
use serve::Claim;

type Input = Map<String, Value>;
type Outcome = Result<Value, String>;
type Located = Result<Observation, String>;

/// An owner that is starting or ending holds the lock but does not listen, and nothing announces the change.
const RETRY_PAUSE: Duration = Duration::from_millis(25);
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes the command that starts a background owner of the named profile. That process calls [`SharedBrowser::own`].
pub type OwnerCommand = Box<dyn Fn(&str) -> io::Result<std::process::Command> + Send + Sync>;

/// What a process does about a profile that has no owner, or has another.
pub enum Role {
    /// Uses a background owner, and otherwise launches a browser itself.
    Server,
    /// Uses any owner, and otherwise starts a background one.
    Command(OwnerCommand),
    /// Is a background owner.
    Background,
}

/// The tool, with each call routed to the process that owns its profile.
pub struct SharedBrowser {
    me: Weak<Self>,
    browser: Browser,
    settings: Settings,
    state_dir: PathBuf,
    role: Role,
    /// Each `profile` argument seen so far. Held while a call is routed, so that calls start in order.
    routing: tokio::sync::Mutex<HashMap<Option<String>, Identity>>,
    claims: Mutex<HashMap<String, Arc<Claim>>>,
    /// The pictures that other processes took for this one.
    owners_pictures: Mutex<VecDeque<String>>,
    used: Notify,
    closing: CancellationToken,
}

#[derive(Clone)]
struct Identity {
    name: String,
    attaches: bool,
}

enum Route {
    Here(Option<Arc<Claim>>),
    There(Box<Owner>, String),
}

impl SharedBrowser {
    /// Nothing is read, made or started before the first call.
    pub fn new(settings: Settings, state_dir: PathBuf, role: Role) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            browser: Browser::new(settings.clone(), state_dir.clone()),
            settings,
            state_dir,
            role,
            routing: Default::default(),
            claims: Mutex::default(),
            owners_pictures: Mutex::default(),
            used: Notify::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Runs one action for a caller with no past. Calls may overlap, and dropping the future cancels the call.
    pub async fn call(&self, input: Input) -> Outcome {
        self.call_as(Caller::default(), input).await.outcome
    }

    /// `call`, which holds to what the caller expects, and also says what effect it had and where.
    pub async fn call_as(&self, mut caller: Caller, input: Input) -> Reply {
        let action = Action::of(&input);
        let route = match action {
            _ if !self.settings.enabled => Ok(Route::Here(None)),
            Some(Action::ImportProfile) if !self.settings.allow_system_profile_import => Ok(Route::Here(None)),
            Some(Action::Profiles) => {
                let listed = self.profiles(input).await;
                let effect = if listed.is_ok() { Effect::Done } else { Effect::NotSent };
                return Reply::new(listed, effect);
            }
            _ => self.route(&input).await,
        };
        match route {
            Ok(Route::Here(_claim)) => Box::pin(self.browser.call_as(caller, input)).await,
            Ok(Route::There(owner, profile)) => {
                // A background owner ends with its browser, so only this process can remember who stopped it.
                self.browser.stops().apply(&mut caller);
                let reply = self.call_owner(*owner, &profile, &caller, input).await;
                if action == Some(Action::Stop) {
                    self.browser.stops().note(&caller, &reply.observation);
                }
                reply
            }
            Err(message) => Reply::new(Err(message), Effect::NotSent),
        }
    }

    /// Where a call would run now.
    pub async fn locate_as(&self, mut caller: Caller, input: Input) -> Located {
        let route = if self.settings.enabled { self.route(&input).await? } else { Route::Here(None) };
        match route {
            Route::Here(_claim) => self.locate_here(caller, input).await,
            Route::There(owner, profile) => {
                self.browser.stops().apply(&mut caller);
                self.locate_at_owner(*owner, &profile, &caller, input).await
            }
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn intent_of(&self, input: &Input) -> Option<Intent> {
        self.browser.intent(input)
    }

    /// A tool with its own tabs and cookies, which no other process reaches.
    pub fn isolated(&self) -> Browser {
        self.browser.isolated()
    }

    /// The file of a picture that was taken for this process. Any other path is refused.
    pub fn read_picture(&self, path: &str) -> Result<Vec<u8>, String> {
        if self.owners_pictures.lock().iter().any(|taken| taken == path) {
            return std::fs::read(path).map_err(|error| format!("Cannot read the picture: {error}. Take a new one."));
        }
        self.browser.read_picture(path).map_err(|error| error.to_string())
    }

    /// Ends the browsers that this process launched. Their profiles are given up only once they are free.
    pub async fn shutdown(&self) {
        self.closing.cancel();
        self.browser.shutdown().await;
        self.claims().clear();
    }

    async fn route(&self, input: &Input) -> Result<Route, String> {
        let mut known = self.routing.lock().await;
        let action = Action::of(input);
        let given = input.get("profile").and_then(Value::as_str).map(str::to_owned);
        let Identity { name, attaches } = match known.get(&given) {
            // An import launches the profile that it makes, and its session cookies live only in that browser.
            _ if action == Some(Action::ImportProfile) => {
                let into = input.get("into").and_then(Value::as_str).unwrap_or(DEFAULT_IMPORT);
                Identity { name: into.into(), attaches: false }
            }
            Some(identity) => identity.clone(),
            None => {
                let identity = self.identify(given.as_deref())?;
                known.entry(given).or_insert(identity).clone()
            }
        };
        let claim = self.claims().get(&name).cloned();
        if claim.is_some() || self.browser.profile(Some(&name)).is_ok_and(Profile::is_temporary) {
            return Ok(Route::Here(claim));
        }
        // Listing the tabs of an attached browser names them, and the names must last.
        let needs_owner = may_launch(action) || (attaches && action == Some(Action::Tabs));
        let (address, since, mut started) = (Address::new(&self.state_dir, &name), Instant::now(), None);
        while since.elapsed() < HANDOVER_TIMEOUT {
            match (Owner::find(&address).await, &self.role) {
                (Ok(Some(owner)), role) if owner.greeting.background || matches!(role, Role::Command(_)) => {
                    return Ok(Route::There(Box::new(owner), name));
                }
                (Err(silent), Role::Command(_)) => return Err(silent),
                (Ok(None), Role::Command(command)) if needs_owner => {
                    self.start_owner(command, &name, &mut started)?;
                }
                (Ok(None), _) if needs_owner => match self.claim(&name) {
                    Ok(None) => {}
                    Ok(claim) => return Ok(Route::Here(claim)),
                    Err(error) => {
                        tracing::warn!("{}", self.unusable_folder(&error));
                        return Ok(Route::Here(None));
                    }
                },
                _ => return Ok(Route::Here(None)),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        let lock = address.file("lock");
        Err(format!("The process that holds {} does not listen. End it, or set another `stateDir`.", lock.display()))
    }

    /// The list of profiles, with the state of each as its owner sees it.
    async fn profiles(&self, input: Input) -> Outcome {
        let mut details = self.call_here(input.clone()).await?;
        for entry in details["profiles"].as_array_mut().into_iter().flatten() {
            let mut input = input.clone();
            input.insert("profile".into(), entry["name"].clone());
            if let Ok(Route::There(owner, name)) = self.route(&input).await
                && let Ok(theirs) = self.call_owner(*owner, &name, &Caller::default(), input).await.outcome
                && let Some(theirs) =
                    theirs["profiles"].as_array().and_then(|all| all.iter().find(|p| p["name"] == name))
            {
                for key in ["running", "tabCount"] {
                    entry[key] = theirs[key].clone();
                }
            }
        }
        Ok(details)
    }

    fn identify(&self, profile: Option<&str>) -> Result<Identity, String> {
        let profile = self.browser.profile(profile).map_err(|error| error.to_string())?;
        Ok(Identity { name: profile.name().into(), attaches: profile.attaches() })
    }

    async fn call_here(&self, input: Input) -> Outcome {
        Box::pin(self.browser.call(input)).await.map_err(|error| error.to_string())
    }

    async fn locate_here(&self, caller: Caller, input: Input) -> Located {
        self.browser.locate(caller, input).await.map_err(|error| error.to_string())
    }

    fn claims(&self) -> MutexGuard<'_, HashMap<String, Arc<Claim>>> {
        self.claims.lock()
    }

    fn unusable_folder(&self, error: &io::Error) -> String {
        let folder = self.state_dir.display();
        format!("The browser cannot be shared through {folder}: {error}. Set `stateDir` to a folder of your own.")
    }
}

/// An action that is not known counts as one that may.
fn may_launch(action: Option<Action>) -> bool {
    action.is_none_or(Action::may_launch)
}
