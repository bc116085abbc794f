//! The devices that `emulate` knows.

use crate::error::{Error, Result};

const TABLE: &str = include_str!("devices.txt");
const SUGGESTIONS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Device {
    pub viewport: (i64, i64),
    pub screen: (i64, i64),
    pub landscape: bool,
    pub pixel_ratio: f64,
    browser: &'static str,
    platform: &'static str,
}

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().skip(1).filter_map(|line| line.split_once('|'))
}

impl Device {
    pub fn named(name: &str) -> Result<Self> {
        let wanted = name.to_lowercase();
        let upright = wanted.strip_suffix(" landscape");
        let row = rows().find(|(known, _)| known.eq_ignore_ascii_case(upright.unwrap_or(&wanted)));
        row.and_then(|(_, row)| Self::parse(row, upright.is_some())).ok_or_else(|| {
            let likeness = |known: &str| strsim::sorensen_dice(&known.to_lowercase(), upright.unwrap_or(&wanted));
            let mut names: Vec<_> = rows().map(|(known, _)| (likeness(known), known)).collect();
            names.sort_by(|a, b| b.0.total_cmp(&a.0));
            let near: Vec<_> = names.iter().take(SUGGESTIONS).map(|(_, known)| *known).collect();
            Error::new(format!(
                "The device {name:?} is unknown. The nearest names are: {}. Add \" landscape\" to turn a phone or \
                 tablet, or use the act `resize` for any size.",
                near.join(", ")
            ))
        })
    }

    fn parse(row: &'static str, landscape: bool) -> Option<Self> {
        let size = |text: &str| text.split_once('x').and_then(|(x, y)| x.parse().ok().zip(y.parse().ok()));
        let [upright, screen, turned, ratio, browser, platform] = row.split('|').collect::<Vec<_>>()[..] else {
            return None;
        };
        let screen = size(screen)?;
        Some(Self {
            viewport: size(if landscape { turned } else { upright })?,
            screen: if landscape { (screen.1, screen.0) } else { screen },
            landscape,
            pixel_ratio: ratio.parse().ok()?,
            browser,
            platform,
        })
    }

    pub fn is_mobile(&self) -> bool {
        matches!(self.browser, "ios" | "android" | "android-tablet")
    }

    /// `version` is the major version of the Chromium that is running, which Firefox's keeps close to.
    pub fn user_agent(&self, version: &str) -> String {
        let chrome = format!("AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0");
        let safari = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/26.0";
        let product = match self.browser {
            "firefox" => {
                return format!("Mozilla/5.0 ({}; rv:{version}.0) Gecko/20100101 Firefox/{version}.0", self.platform);
            }
            "ios" => format!("{safari} Mobile/15E148 Safari/604.1"),
            "safari" => format!("{safari} Safari/605.1.15"),
            "android" => format!("{chrome} Mobile Safari/537.36"),
            "edge" => format!("{chrome} Safari/537.36 Edg/{version}.0.0.0"),
            _ => format!("{chrome} Safari/537.36"),
        };
        format!("Mozilla/5.0 ({}) {product}", self.platform)
    }
}

#[test]
fn every_row_is_a_device() {
    assert_eq!(rows().count(), TABLE.lines().count() - 1);
    for (name, _) in rows() {
        let turns = Device::named(&format!("{name} landscape")).is_ok();
        assert_eq!(Device::named(name).unwrap().is_mobile(), turns, "{name}");
    }
}
