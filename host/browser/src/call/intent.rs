//! What a call would do, read from its input alone.

use crate::action::{ActKind, Action};
use crate::args::Args;
use crate::contract::{Intent, Kind, Target};
use crate::emulate::Emulation;
use crate::error::Result;
use crate::page::DialogResponse;
use crate::settings::Settings;
use crate::{act, event_wait, goto, images, logs, navigate, reads, snapshot, text};

/// None for `importprofile`, and for input that would be refused.
pub(crate) fn intent(args: Args<'_>, profile: &str, settings: &Settings) -> Option<Intent> {
    use Action::*;
    let action = Action::named_in(args)?;
    let kind = kind(action, args)?;
    check_fields(action, args, settings).ok()?;
    let target = match action {
        Tabs | Status | Doctor | Profiles | Start | Stop => Target::All,
        Open => Target::New,
        ImportProfile | Focus | Close | Navigate | Text | Snapshot | Act | Dialog | Screenshot | Pdf | Upload
        | Download | WaitForDownload | Console | Requests | Errors | Emulate | Judge | Read | WaitForEvent => {
            Target::Handle(handle(profile, target_id(args).ok()?.unwrap_or_default()))
        }
    };
    Some(Intent { kind, target })
}

pub(super) fn handle(profile: &str, target_id: &str) -> String {
    format!("{profile}/{target_id}")
}

/// The tab that a call names.
pub(super) fn target_id<'a>(args: Args<'a>) -> Result<Option<&'a str>> {
    if Action::named_in(args) == Some(Action::Act) { args.of_act()? } else { args }.string("targetId")
}

pub(super) fn kind(action: Action, args: Args<'_>) -> Option<Kind> {
    use Action::*;
    Some(match action {
        Errors | Requests if args.flag("clear").ok()? => Kind::Event,
        WaitForDownload | WaitForEvent => Kind::Event,
        Read if reads::is_of_an_event(args) => Kind::Event,
        Read => Kind::Read,
        // Where these lead depends on where the tab is, and a reload may send a form again.
        Navigate if args.word("history").is_some() => Kind::Act,
        Tabs | Status | Doctor | Profiles | Focus => Kind::Read,
        Text | Snapshot | Screenshot | Pdf | Judge | Console | Errors | Requests => Kind::Read,
        Navigate | Open | Close | Start | Stop => Kind::Navigation,
        Dialog | Upload | Download | Emulate => Kind::Act,
        Act => match args.of_act().ok()? {
            act if ActKind::named_in(act) == Some(ActKind::Close) => Kind::Navigation,
            act if only_waits(act) => Kind::Read,
            _ => Kind::Act,
        },
        ImportProfile => return None,
    })
}

fn only_waits(act: Args<'_>) -> bool {
    use ActKind::*;
    match ActKind::named_in(act) {
        Some(Wait) => act.word("fn").is_none(),
        Some(Batch) => act.objects("actions").is_ok_and(|entries| entries.into_iter().all(only_waits)),
        Some(
            Click | ClickCoords | Type | Press | Hover | ScrollIntoView | Drag | Select | Fill | Resize | Evaluate
            | Close | Check | Focus | Mouse | CallTool,
        )
        | None => false,
    }
}

/// The checks that need neither the disk nor the network, and so give the same answer each time.
fn check_fields(action: Action, args: Args<'_>, settings: &Settings) -> Result<()> {
    use Action::*;
    match action {
        Act => act::Act::parse(args.of_act()?, settings).map(drop),
        Open => navigate::label(args).and(navigate::address(args)).map(drop),
        Navigate if args.is_of_page() => goto::Goto::parse(args).map(drop),
        Read => reads::Read::parse(args, settings).map(drop),
        WaitForEvent => event_wait::EventWait::parse(args).map(drop),
        Navigate => navigate::address(args).map(drop),
        Text => text::Text::parse(args).map(drop),
        Snapshot => snapshot::Options::parse(args, settings.prefers_efficient_snapshots()).map(drop),
        Screenshot => images::Screenshot::parse(args).map(drop),
        Console | Errors | Requests => logs::Query::parse(action, args).map(drop),
        Dialog => DialogResponse::parse(args).map(drop),
        Emulate => Emulation::parse(args).map(drop),
        Status | Start | Stop | Doctor | Profiles | ImportProfile | Tabs | Focus | Close | Pdf | Upload | Download
        | WaitForDownload | Judge => Ok(()),
    }
}
