//! The setting `permissions`: the origins that get the camera or the microphone without a prompt.

use chromiumoxide::cdp::browser_protocol::browser::{
    BrowserContextId, PermissionDescriptor, PermissionSetting, SetPermissionParams,
};
use serde::Deserialize;
use url::Url;

use crate::devtools::Session;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    camera: Vec<Origin>,
    microphone: Vec<Origin>,
}

#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
struct Origin(String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A path would suggest a narrower grant than the browser can make.
        let is_bare = |url: &Url| url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let url = Url::parse(&text).ok().filter(|url| url.scheme().starts_with("http") && !text.contains('*'));
        url.filter(is_bare).map(|url| Self(url.origin().ascii_serialization())).ok_or_else(|| {
            format!("{text:?} is not an origin: write it like \"https://meet.google.com\", with no path or wildcard")
        })
    }
}

impl Permissions {
    /// The grants last as long as the connection, and are not saved in the profile.
    pub(crate) fn grant(&self, browser: &Session, context: Option<BrowserContextId>) {
        for (name, origins) in [("camera", &self.camera), ("microphone", &self.microphone)] {
            for Origin(origin) in origins {
                let grant = SetPermissionParams::new(PermissionDescriptor::new(name), PermissionSetting::Granted);
                browser.post(SetPermissionParams {
                    origin: Some(origin.clone()),
                    browser_context_id: context.clone(),
                    ..grant
                });
            }
        }
    }
}
