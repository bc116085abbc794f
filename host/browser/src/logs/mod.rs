//! A tab's three logs, kept from the events of all its frames: `console`, `errors` and `requests`.

mod console;
mod requests;
mod traffic;

use std::collections::VecDeque;

use chromiumoxide::cdp::browser_protocol::{log, network};
use chromiumoxide::cdp::js_protocol::runtime;
use codecell_js::strings::clip_utf16;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use crate::action::Action;
use crate::args::Args;
use crate::clock::now;
use crate::devtools::{Event, Session};
use crate::error::{Error, Result};
use crate::page::Details;
use crate::untrusted;
use console::{Console, Level};
pub(crate) use requests::Load;
use requests::{NetworkEvent, Requests};
use traffic::Traffic;

/// The most characters in one field of an entry.
const MAX_FIELD: usize = 2000;
const DEFAULT_LIMIT: u64 = 50;

#[derive(Default)]
pub(crate) struct Logs {
    console: Mutex<Console>,
    requests: Mutex<Requests>,
    pub traffic: Traffic,
}

impl Logs {
    pub fn subscribe(session: &Session) {
        session.post(runtime::EnableParams::default());
        session.post(log::EnableParams::default());
        // No bodies are kept or sent. For posted data, 0 would mean no limit.
        session.post(network::EnableParams {
            max_total_buffer_size: Some(0),
            max_resource_buffer_size: Some(0),
            max_post_data_size: Some(1),
            ..Default::default()
        });
    }

    pub fn load(&self, loader: &str) -> Load {
        self.requests.lock().load(loader)
    }

    /// `expect_download` is called when a navigation ends in a file.
    pub fn observe(&self, session: &Session, event: &Event<'_>, expect_download: impl FnOnce()) -> Option<()> {
        match event.method {
            "Runtime.consoleAPICalled" => self.console.lock().called(session, event.params()?),
            "Runtime.exceptionThrown" => self.console.lock().thrown(session, event.params()?),
            "Log.entryAdded" => self.console.lock().reported(event.params()?),
            "Page.frameNavigated" => self.traffic.committed(event.params()?),
            "Page.frameDetached" => self.traffic.recount(),
            "Network.dataReceived" => self.traffic.received(&event.params()?),
            "Network.loadingFinished" => drop(self.traffic.ended(&event.params()?)),
            "Network.requestWillBeSent" => {
                let sent = event.params().filter(NetworkEvent::is_of_interest)?;
                self.traffic.began(&sent);
                self.requests.lock().began(sent);
            }
            "Network.responseReceived" => {
                let answered = event.params()?;
                self.traffic.answered(&answered);
                let mut requests = self.requests.lock();
                requests.answered(&answered);
                requests.note_load(&answered);
            }
            "Network.loadingFailed" => {
                let failed = event.params()?;
                if self.traffic.ended(&failed) && failed.canceled {
                    expect_download();
                }
                let mut requests = self.requests.lock();
                requests.failed(&failed);
                requests.note_load(&failed);
            }
            _ => {}
        }
        Some(())
    }
}

/// The actions `console`, `errors` and `requests`.
pub(crate) enum Query<'a> {
    Console(Level),
    Errors(Window),
    Requests(Window, &'a str),
}

pub(crate) struct Window {
    limit: usize,
    clear: bool,
}

impl<'a> Query<'a> {
    pub fn parse(action: Action, args: Args<'a>) -> Result<Self> {
        if action == Action::Console {
            let unknown = || Error::new("`level` must be debug, log, info, warning, warn or error.");
            return Level::named(args.string("level")?.unwrap_or("debug")).map(Self::Console).ok_or_else(unknown);
        }
        let limit = args.integer("limit", 1..=u64::MAX)?.unwrap_or(DEFAULT_LIMIT) as usize;
        let window = Window { limit, clear: args.flag("clear")? };
        Ok(match action {
            Action::Errors => Self::Errors(window),
            _ => Self::Requests(window, args.string("filter")?.unwrap_or_default()),
        })
    }

    pub fn run(&self, logs: &Logs) -> Details {
        match self {
            Self::Console(least) => {
                let console = logs.console.lock();
                let messages: Vec<_> = console.messages.0.iter().filter(|message| message.level() >= *least).collect();
                let mut details = wrapped("console", "messages", &messages);
                details.insert("messageCount".into(), messages.len().into());
                details
            }
            Self::Errors(window) => window.read("errors", &mut logs.console.lock().errors, |_| true),
            Self::Requests(window, filter) => {
                window.read("requests", &mut logs.requests.lock().log, |request| request.matches(filter))
            }
        }
    }
}

impl Window {
    fn read<T: Serialize, const N: usize>(
        &self,
        name: &str,
        log: &mut Log<T, N>,
        keep: impl Fn(&T) -> bool,
    ) -> Details {
        let matches: Vec<_> = log.0.iter().filter(|entry| keep(entry)).collect();
        let latest = &matches[matches.len().saturating_sub(self.limit)..];
        let mut details = wrapped(name, name, latest);
        details.insert("total".into(), matches.len().into());
        details.insert("returned".into(), latest.len().into());
        details.insert("truncated".into(), (latest.len() < matches.len()).into());
        if self.clear {
            log.0.clear();
        }
        details
    }
}

fn wrapped(kind: &str, key: &str, entries: &[impl Serialize]) -> Details {
    untrusted::details(kind, None, &format!("{:#}", json!({ key: entries })))
}

/// The last `N` entries, oldest first.
struct Log<T, const N: usize>(VecDeque<T>);

impl<T, const N: usize> Default for Log<T, N> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T, const N: usize> Log<T, N> {
    fn push(&mut self, entry: T) {
        if self.0.len() == N {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }
}

/// A page's text, cut to the size of a field.
pub(crate) fn field(text: &str) -> String {
    let kept = clip_utf16(text, MAX_FIELD);
    if kept.len() < text.len() { format!("{kept}…") } else { kept.into() }
}
