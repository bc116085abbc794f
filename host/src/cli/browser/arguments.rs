//! The grammar of `codecell browser`. The fields of a command serialise to the input of its action.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::Value;

pub(in crate::cli) const EXAMPLES: &str = r#"Examples:
  codecell browser open https://example.com --label docs
  codecell browser snapshot --interactive
  codecell browser batch --actions '[{"kind":"click","ref":"e3"}]'
  codecell browser call emulate device='iPhone 15'
  codecell browser --json tabs
  codecell browser stop"#;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The browser profile [default: browser.defaultProfile, or the managed one]
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) browser_profile: Option<String>,
    /// Print the full details, as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Action(Action),
    /// Check what the browser needs, and give the fix for what it lacks
    #[command(after_help = "Example:\n  codecell browser doctor --deep")]
    Doctor {
        /// Also take a snapshot, which starts the browser
        #[arg(long)]
        deep: bool,
    },
    /// Choose a tab by its position
    #[command(subcommand, after_help = "Example:\n  codecell browser tab select 2")]
    Tab(Tab),
    /// Run a list of acts on one tab
    #[command(after_help = "Example:\n  codecell browser batch --actions '[{\"kind\":\"press\",\"key\":\"Enter\"}]'")]
    Batch(Batch),
    /// Run any action of the browser tool
    #[command(after_help = "Example:\n  codecell browser call act kind=type ref=e4 text=hello submit:=true")]
    Call {
        /// Such as act, dialog, pdf, console, download or judge
        action: String,
        /// KEY=TEXT for a string, KEY:=JSON for any other value
        #[arg(value_name = "FIELD", value_parser = field)]
        fields: Vec<(String, Value)>,
    },
    /// Be the background owner of a profile
    #[command(hide = true)]
    Own {
        #[arg(long, default_value_t = 3600)]
        idle_seconds: u32,
    },
}

#[derive(Subcommand, Serialize)]
#[serde(tag = "action", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub(super) enum Action {
    /// Say whether the browser runs, without starting it
    #[command(after_help = "Example:\n  codecell browser status")]
    Status,
    /// Start the browser
    #[command(after_help = "Example:\n  codecell browser start")]
    Start,
    /// End a launched browser, or disconnect from an attached one
    #[command(after_help = "Example:\n  codecell browser stop")]
    Stop,
    /// List the profiles
    #[command(after_help = "Example:\n  codecell browser profiles")]
    Profiles,
    /// List the tabs
    #[command(after_help = "Example:\n  codecell browser tabs")]
    Tabs,
    /// Open an address in a new tab
    #[command(after_help = "Example:\n  codecell browser open https://example.com --label docs")]
    Open {
        url: String,
        /// A name for the tab
        #[arg(long)]
        label: Option<String>,
    },
    /// Bring a tab forward, and make it the current one
    #[command(after_help = "Example:\n  codecell browser focus docs")]
    Focus {
        /// A label, or an id such as t1
        #[arg(value_name = "ID")]
        target_id: String,
    },
    /// Close a tab
    #[command(after_help = "Example:\n  codecell browser close t2")]
    Close {
        /// A label, or an id such as t1 [default: the current tab]
        #[arg(value_name = "ID")]
        target_id: Option<String>,
    },
    /// Load an address in a tab, and wait for it
    #[command(after_help = "Example:\n  codecell browser navigate https://example.com --target-id docs")]
    Navigate {
        url: String,
        #[command(flatten)]
        #[serde(flatten)]
        tab: Target,
    },
    /// Print a page's text
    #[command(after_help = "Example:\n  codecell browser text --selector main")]
    Text {
        #[command(flatten)]
        #[serde(flatten)]
        part: Part,
    },
    /// Print a page's tree, with the refs that acts take
    #[command(after_help = "Example:\n  codecell browser snapshot --interactive --query 'sign in'")]
    Snapshot {
        #[command(flatten)]
        #[serde(flatten)]
        part: Part,
        /// Controls only
        #[arg(long)]
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        interactive: bool,
        /// Keep the lines that hold all these words
        #[arg(long, value_name = "WORDS")]
        query: Option<String>,
    },
    /// Take a picture, and print its path
    #[command(after_help = "Example:\n  codecell browser screenshot --full-page")]
    Screenshot {
        /// The whole document
        #[arg(long, conflicts_with_all = ["reference", "element"])]
        full_page: bool,
        /// Only the element with this ref
        #[arg(long = "ref", value_name = "REF")]
        #[serde(rename = "ref")]
        reference: Option<String>,
        /// Only the element that this selector matches
        #[arg(long, value_name = "CSS")]
        element: Option<String>,
        /// Draw the refs on the picture
        #[arg(long)]
        labels: bool,
        #[command(flatten)]
        #[serde(flatten)]
        tab: Target,
    },
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    /// The tab: a label, or an id such as t1 [default: the current tab]
    #[arg(long, value_name = "ID")]
    pub target_id: Option<String>,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Part {
    /// Only the element that this selector matches
    #[arg(long, value_name = "CSS")]
    selector: Option<String>,
    /// The most characters to print
    #[arg(long, value_name = "N")]
    max_chars: Option<NonZeroUsize>,
    #[command(flatten)]
    #[serde(flatten)]
    tab: Target,
}

#[derive(Subcommand)]
pub(super) enum Tab {
    /// Focus the Nth tab of `tabs`, counted from 1
    #[command(after_help = "Example:\n  codecell browser tab select 2")]
    Select {
        #[arg(value_name = "N")]
        position: NonZeroUsize,
    },
}

#[derive(Args)]
pub(super) struct Batch {
    /// The acts, as a JSON array
    #[arg(long, value_name = "JSON", required_unless_present = "actions_file", conflicts_with = "actions_file")]
    pub actions: Option<String>,
    /// The file that holds that array, or - for standard input
    #[arg(long, value_name = "PATH")]
    pub actions_file: Option<PathBuf>,
    /// Go on after an act fails
    #[arg(long = "continue")]
    pub go_on: bool,
    #[command(flatten)]
    pub tab: Target,
}

fn field(written: &str) -> Result<(String, Value), String> {
    let (key, value) = written.split_once('=').ok_or("write KEY=TEXT or KEY:=JSON")?;
    match key.strip_suffix(':') {
        Some(key) => Ok((key.into(), serde_json::from_str(value).map_err(|error| format!("not JSON: {error}"))?)),
        None => Ok((key.into(), value.into())),
    }
}
