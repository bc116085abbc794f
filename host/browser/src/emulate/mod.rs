//! The `emulate` action. A session keeps its overrides across navigation, but each frame in another process has a
//! session of its own, so the tab remembers them for the frames to come.

mod devices;

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide::cdp::browser_protocol::emulation::{
    MediaFeature, ScreenOrientation, ScreenOrientationType, SetDeviceMetricsOverrideParams, SetEmulatedMediaParams,
    SetLocaleOverrideParams, SetTimezoneOverrideParams, SetTouchEmulationEnabledParams, SetUserAgentOverrideParams,
};
use codecell_js::page;
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::args::Args;
use crate::devtools::{Reply, Session};
use crate::element;
use crate::error::{Error, Result, within};
use crate::page::{Details, Page};
use devices::Device;

const TIMEOUT: Duration = Duration::from_secs(20);
/// How long a frame in another process is waited for. A busy one takes the change when it can.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LOCALE_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Setting {
    Device,
    ColorScheme,
    Timezone,
    Locale,
}

const SETTINGS: [(Setting, &str); 4] = [
    (Setting::Device, "device"),
    (Setting::ColorScheme, "colorScheme"),
    (Setting::Timezone, "timezoneId"),
    (Setting::Locale, "locale"),
];

/// What a call asks for, or what a tab has been given.
#[derive(Clone, Default)]
pub(crate) struct Emulation {
    device: Option<Device>,
    user_agent: String,
    color_scheme: Option<String>,
    timezone: Option<String>,
    locale: Option<String>,
}

impl Emulation {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let asked = Self {
            device: args.string("device")?.map(Device::named).transpose()?,
            user_agent: String::new(),
            color_scheme: match args.string("colorScheme")? {
                None => None,
                Some("none") => Some(String::new()),
                Some(scheme @ ("dark" | "light" | "no-preference")) => Some(scheme.into()),
                Some(_) => return Err(Error::new("`colorScheme` must be dark, light, no-preference or none.")),
            },
            timezone: args.string("timezoneId")?.map(String::from),
            locale: args.string("locale")?.map(language_tag).transpose()?,
        };
        if !SETTINGS.iter().any(|(setting, _)| asked.has(*setting)) {
            return Err(Error::new(
                "`emulate` needs one or more of `device`, `colorScheme`, `timezoneId` and `locale`.",
            ));
        }
        Ok(asked)
    }

    pub async fn run(&self, page: &Page, in_effect: &Mutex<Self>) -> Result<Value> {
        let mut details = page.run_action(within(TIMEOUT, self.apply(page, in_effect))).await?;
        details.as_object_mut().map(|details| details.shift_remove("url"));
        Ok(details)
    }

    async fn apply(&self, page: &Page, in_effect: &Mutex<Self>) -> Result<Details> {
        let _input_lock = page.input.lock().await;
        let own = page.main_frame()?.session;
        let mut applied = Vec::new();
        for (setting, name) in SETTINGS.into_iter().filter(|(setting, _)| self.has(*setting)) {
            let mut next = in_effect.lock().clone();
            match setting {
                Setting::Device => next.device = self.device,
                Setting::ColorScheme => next.color_scheme.clone_from(&self.color_scheme),
                Setting::Timezone => next.timezone.clone_from(&self.timezone),
                Setting::Locale => next.locale.clone_from(&self.locale),
            }
            if let (Setting::Device, Some(device)) = (setting, self.device) {
                next.user_agent = device.user_agent(&major_version(&own).await?);
                own.run(next.metrics(device.viewport.0, device.viewport.1)).await?;
            }
            // Once a zone is in effect, Chromium ignores an unknown one without a word.
            if let Setting::Timezone = setting
                && !element::call::<bool>(page, &page.main_frame()?, page::KNOWS_ZONE, &[json!(next.timezone)]).await?
            {
                return Err(refusal(Error::refused("the zone", "unknown"), setting, &applied));
            }
            try_join_all(next.send(setting, &own)).await.map_err(|error| refusal(error, setting, &applied))?;
            *in_effect.lock() = next.clone();
            let frames = page.frames();
            let others = frames.iter().filter(|frame| frame.session != own);
            // A frame refuses a zone or locale that its process already has from another frame.
            let sent: Vec<_> = others.flat_map(|frame| next.send(setting, &frame.session)).collect();
            let _ = tokio::time::timeout(FRAME_TIMEOUT, join_all(sent)).await;
            applied.push(name);
        }
        Ok(Details::from_iter([("applied".into(), json!(applied))]))
    }

    /// Gives a new frame's session what the tab has.
    pub fn extend_to(&self, session: &Session) {
        for (setting, _) in SETTINGS.into_iter().filter(|(setting, _)| self.has(*setting)) {
            drop(self.send(setting, session));
        }
    }

    /// The command for a viewport of this size, on the emulated device if there is one.
    pub fn metrics(&self, width: i64, height: i64) -> SetDeviceMetricsOverrideParams {
        let Some(device) = self.device else { return SetDeviceMetricsOverrideParams::new(width, height, 0.0, false) };
        let orientation = match device.landscape {
            true => ScreenOrientation::new(ScreenOrientationType::LandscapePrimary, 90),
            false => ScreenOrientation::new(ScreenOrientationType::PortraitPrimary, 0),
        };
        SetDeviceMetricsOverrideParams {
            screen_width: Some(device.screen.0.max(width)),
            screen_height: Some(device.screen.1.max(height)),
            screen_orientation: device.is_mobile().then_some(orientation),
            ..SetDeviceMetricsOverrideParams::new(width, height, device.pixel_ratio, device.is_mobile())
        }
    }

    fn has(&self, setting: Setting) -> bool {
        match setting {
            Setting::Device => self.device.is_some(),
            Setting::ColorScheme => self.color_scheme.is_some(),
            Setting::Timezone => self.timezone.is_some(),
            Setting::Locale => self.locale.is_some(),
        }
    }

    fn send(&self, setting: Setting, session: &Session) -> Vec<Reply<IgnoredAny>> {
        // One command sets both, and an empty user agent leaves the browser's own.
        let identity = || SetUserAgentOverrideParams {
            accept_language: self.locale.clone(),
            ..SetUserAgentOverrideParams::new(&self.user_agent)
        };
        match setting {
            Setting::Device => {
                let touch = SetTouchEmulationEnabledParams::new(self.device.is_some_and(|device| device.is_mobile()));
                vec![session.run(touch), session.run(identity())]
            }
            Setting::ColorScheme => {
                let scheme = MediaFeature::new("prefers-color-scheme", self.color_scheme.clone().unwrap_or_default());
                vec![session.run(SetEmulatedMediaParams { media: None, features: Some(vec![scheme]) })]
            }
            Setting::Timezone => {
                vec![session.run(SetTimezoneOverrideParams::new(self.timezone.clone().unwrap_or_default()))]
            }
            Setting::Locale => {
                vec![session.run(SetLocaleOverrideParams { locale: self.locale.clone() }), session.run(identity())]
            }
        }
    }
}

/// Chromium takes nearly anything for a locale, and it goes into a header.
fn language_tag(given: &str) -> Result<String> {
    let tag = given.replace('_', "-");
    let is_part = |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_language = |part: &str| matches!(part.len(), 2 | 3) && part.bytes().all(|byte| byte.is_ascii_alphabetic());
    match tag.len() <= MAX_LOCALE_BYTES && tag.split('-').all(is_part) && tag.split('-').take(1).all(is_language) {
        true => Ok(tag),
        false => Err(Error::new("`locale` must be a language tag, such as \"de-DE\".")),
    }
}

async fn major_version(session: &Session) -> Result<String> {
    #[derive(Deserialize)]
    struct Version {
        product: String,
    }
    let version: Version = session.send(GetVersionParams {}).await?;
    Ok(version.product.split(['/', '.']).nth(1).unwrap_or_default().into())
}

fn refusal(error: Error, setting: Setting, applied: &[&str]) -> Error {
    let cause = match setting {
        Setting::Timezone | Setting::Locale if error.to_string().contains("already in effect") => {
            "This tab shares its process with one that emulates another zone or locale. Close that, or `open` a new tab."
        }
        Setting::Timezone if error.is_refusal() => "`timezoneId` is unknown. Use an IANA name, such as \"Asia/Seoul\".",
        _ => return error,
    };
    Error::new(format!("{cause} Applied before that: {}.", json!(applied)))
}
