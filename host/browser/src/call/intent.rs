//! What a call would do, read from its input alone.

use crate::act::Act;
use crate::args::Args;
use crate::contract::{Intent, Kind, Target};
use crate::emulate::Emulation;
use crate::error::Result;
use crate::settings::Settings;
use crate::{images, logs, navigate, snapshot, tabs, text};

/// None for `importprofile`, and for input that would be refused.
pub(crate) fn intent(args: Args<'_>, profile: &str, settings: &Settings) -> Option<Intent> {
    let action = args.word("action")?;
    let kind = kind(args)?;
    check_fields(action, args, settings).ok()?;
    let target = match action {
        "tabs" | "status" | "doctor" | "profiles" | "start" | "stop" => Target::All,
        "open" => Target::New,
        _ => Target::Handle(handle(profile, target_id(args).ok()?.unwrap_or_default())),
    };
    Some(Intent { kind, target })
}

pub(super) fn handle(profile: &str, target_id: &str) -> String {
    format!("{profile}/{target_id}")
}

/// The tab that a call names.
pub(super) fn target_id<'a>(args: Args<'a>) -> Result<Option<&'a str>> {
    if args.word("action") == Some("act") { args.of_act()? } else { args }.string("targetId")
}

pub(super) fn kind(args: Args<'_>) -> Option<Kind> {
    Some(match args.word("action")? {
        "errors" | "requests" if args.flag("clear").ok()? => Kind::Event,
        "waitfordownload" => Kind::Event,
        "tabs" | "status" | "doctor" | "profiles" | "focus" => Kind::Read,
        "text" | "snapshot" | "screenshot" | "pdf" | "judge" | "console" | "errors" | "requests" => Kind::Read,
        "navigate" | "open" | "close" | "start" | "stop" => Kind::Navigation,
        "dialog" | "upload" | "download" | "emulate" => Kind::Act,
        "act" => match args.of_act().ok()? {
            act if act.word("kind") == Some("close") => Kind::Navigation,
            act if only_waits(act) => Kind::Read,
            _ => Kind::Act,
        },
        _ => return None,
    })
}

fn only_waits(act: Args<'_>) -> bool {
    match act.word("kind") {
        Some("wait") => act.word("fn").is_none(),
        Some("batch") => act.objects("actions").is_ok_and(|entries| entries.into_iter().all(only_waits)),
        _ => false,
    }
}

/// The checks that need neither the disk nor the network, and so give the same answer each time.
fn check_fields(action: &str, args: Args<'_>, settings: &Settings) -> Result<()> {
    match action {
        "act" => Act::parse(args.of_act()?, settings).map(drop),
        "open" => navigate::label(args).and(navigate::address(args)).map(drop),
        "navigate" => navigate::address(args).map(drop),
        "text" => text::Text::parse(args).map(drop),
        "snapshot" => snapshot::Options::parse(args, settings).map(drop),
        "screenshot" => images::Screenshot::parse(args).map(drop),
        "console" | "errors" | "requests" => logs::Query::parse(action, args).map(drop),
        "dialog" => tabs::Answer::parse(args).map(drop),
        "emulate" => Emulation::parse(args).map(drop),
        _ => Ok(()),
    }
}
