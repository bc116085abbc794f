//! The `browser` block of the configuration file.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use crate::args::DEFAULT_ACT_TIMEOUT_MS;
use crate::permissions::Permissions;
use crate::policy::SsrfPolicy;
use crate::secrets::{HttpCredentials, Secrets};

/// The `browser` block of the configuration file. docs/reference/browser-settings.md describes each key.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub enabled: bool,
    pub evaluate_enabled: bool,
    pub act_timeout_ms: u64,
    pub headless: Option<bool>,
    pub executable_path: Option<PathBuf>,
    pub no_sandbox: bool,
    pub extra_args: Vec<String>,
    pub attach_only: bool,
    pub max_tabs: NonZeroUsize,
    pub default_profile: Option<String>,
    pub profiles: BTreeMap<String, ProfileSettings>,
    pub snapshot_defaults: SnapshotDefaults,
    pub allow_system_profile_import: bool,
    pub import_password_env: Option<String>,
    pub decision: Option<crate::judge::Provider>,
    pub permissions: Permissions,
    pub ssrf_policy: SsrfPolicy,
    pub upload_dir: Option<PathBuf>,
    pub download_dir: Option<PathBuf>,
    pub http_credentials: Vec<HttpCredentials>,
    /// From the top level of the file.
    #[serde(skip)]
    pub secrets: Secrets,
    /// From the state folder.
    #[serde(skip)]
    pub ui_addresses: crate::policy::UiAddresses,
    /// Whether the clients come from several tokens, which are then kept from each other's contexts and downloads.
    #[serde(skip)]
    pub has_several_tokens: bool,
}

impl Settings {
    pub(crate) fn prefers_efficient_snapshots(&self) -> bool {
        self.snapshot_defaults.mode.is_some()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            evaluate_enabled: true,
            act_timeout_ms: DEFAULT_ACT_TIMEOUT_MS,
            headless: None,
            executable_path: None,
            no_sandbox: false,
            extra_args: Vec::new(),
            attach_only: false,
            max_tabs: NonZeroUsize::new(8).expect("8 is not zero"),
            default_profile: None,
            profiles: BTreeMap::new(),
            snapshot_defaults: SnapshotDefaults::default(),
            allow_system_profile_import: true,
            import_password_env: None,
            decision: None,
            permissions: Permissions::default(),
            ssrf_policy: SsrfPolicy::default(),
            upload_dir: None,
            download_dir: None,
            has_several_tokens: false,
            http_credentials: Vec::new(),
            secrets: Secrets::default(),
            ui_addresses: Default::default(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileSettings {
    pub driver: Option<String>,
    pub engine: Option<String>,
    pub cdp_port: Option<u16>,
    pub cdp_url: Option<String>,
    pub user_data_dir: Option<PathBuf>,
    pub attach_only: Option<bool>,
    pub headless: Option<bool>,
    pub executable_path: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct SnapshotDefaults {
    pub mode: Option<SnapshotMode>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SnapshotMode {
    Efficient,
}
