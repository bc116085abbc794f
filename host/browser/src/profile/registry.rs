//! The profiles that a tool knows, by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::imports::Imports;
use super::{MANAGED, MANAGED_ALIAS, Profile};
use crate::attach::EXISTING_SESSION;
use crate::error::{Error, Result};
use crate::settings::{ProfileSettings, Settings};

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
        let context =
            |(name, shared): (&String, &Arc<Profile>)| (name.clone(), Arc::new(Profile::context_in(shared, settings)));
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
        let default = canonical(&self.default);
        futures::future::join_all(self.all().map(|profile| profile.describe(default))).await
    }

    pub async fn stop_all(&self) {
        futures::future::join_all(self.all().map(Profile::stop)).await;
    }
}

fn canonical(name: &str) -> &str {
    if name == MANAGED_ALIAS { MANAGED } else { name }
}
