//! The `importprofile` action: an installed browser's cookies, copied into a fresh managed profile.

mod cookies;
mod installed;
mod key;

use std::collections::BTreeSet;

use chromiumoxide::cdp::browser_protocol::storage::{GetCookiesParams, SetCookiesParams};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::args::Args;
use crate::error::{Error, Result};
use crate::profile::Profiles;
use crate::settings::Settings;
pub(crate) use installed::system_profiles;

/// The profile that an import makes when `into` is not given.
pub(crate) const DEFAULT_IMPORT: &str = "imported";
const COOKIES_AT_ONCE: usize = 256;

/// The reply to `Storage.getCookies`, without the values.
#[derive(Deserialize)]
struct Stored {
    cookies: Vec<StoredCookie>,
}

#[derive(Deserialize)]
struct StoredCookie {
    domain: String,
}

pub(crate) async fn import(args: Args<'_>, settings: &Settings, profiles: &Profiles) -> Result<Value> {
    if !settings.allow_system_profile_import {
        return Err(Error::new("`importprofile` is off. Set `browser.allowSystemProfileImport` to true to use it."));
    }
    let password = key::Password::locate(settings)?;
    let browser = installed::browser(args.string("browser")?.unwrap_or("chrome"))?;
    let into = args.string("into")?.unwrap_or(DEFAULT_IMPORT);
    let domains = args.strings("domains")?.into_iter().map(domain).collect::<Result<Vec<_>>>()?;
    let _alone = profiles.imports.importing.lock().await;
    profiles.imports.check_target(into, profiles.get(Some(into)).is_ok())?;
    let source = browser.profile(args.string("systemProfile")?.unwrap_or("Default"))?;
    let database = source.cookies.ok_or_else(|| {
        Error::new(format!("The profile {:?} has no cookies. `profiles` lists those that have.", source.id))
    })?;
    let keys = password.keys(browser).await?;
    let jar = tokio::task::spawn_blocking(move || cookies::read(&database, &keys, &domains))
        .await
        .map_err(|_| Error::new("Reading the cookies was interrupted. Try again."))??;

    let tabs = profiles.imports.start_fresh(into).await?;
    for batch in jar.cookies.chunks(COOKIES_AT_ONCE) {
        // A command for each, since Chromium refuses a whole list for one bad cookie.
        let set = batch.iter().map(|cookie| tabs.browser().run(SetCookiesParams::new(vec![cookie.clone()])));
        futures::future::join_all(set).await;
    }
    // Chromium drops some cookies without a word, so what counts is what it holds.
    let stored: Stored = tabs.browser().send(GetCookiesParams::default()).await?;
    let imported = stored.cookies.len();
    let failed = (jar.total - jar.skipped).saturating_sub(imported);
    let domains: BTreeSet<_> = stored.cookies.iter().map(|cookie| cookie.domain.trim_start_matches('.')).collect();
    Ok(json!({
        "ok": true,
        "browser": browser.id,
        "systemProfile": source.id,
        "into": into,
        "cookies": { "total": jar.total, "imported": imported, "failed": failed, "skipped": jar.skipped },
        "domains": domains,
    }))
}

/// An entry of `domains`, spelled as the database spells hosts.
fn domain(entry: &str) -> Result<String> {
    let host = url::Host::parse(entry.trim().trim_start_matches("*.").trim_matches('.'));
    host.map(|host| host.to_string())
        .map_err(|_| Error::new(format!("{entry:?} in `domains` is not a host. Give a name such as example.com.")))
}
