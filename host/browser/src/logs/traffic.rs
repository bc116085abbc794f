//! The requests that a tab has in flight, for `networkidle`.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::requests::NetworkEvent;
use crate::error::Result;
use crate::page::{LoadState, Page};

const QUIET: Duration = Duration::from_millis(500);
/// A body that the page leaves unread never ends, and no event tells it from a slow one.
const UNREAD_BODY: Duration = Duration::from_secs(2);
/// Above what Chromium lets one page have outstanding.
const MAX_IN_FLIGHT: usize = 4096;

#[derive(Default)]
pub(crate) struct Traffic(watch::Sender<Flights>);

#[derive(Default)]
struct Flights {
    by_id: HashMap<String, Flight>,
    last_end: Option<Instant>,
}

struct Flight {
    frame: String,
    loader: String,
    /// When the last part came of a body that the page is free not to read.
    last_heard: Option<Instant>,
    /// A navigation that has its content, but has not made a document of it.
    may_be_file: bool,
}

#[derive(Deserialize)]
pub(super) struct Commit {
    frame: Committed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Committed {
    id: String,
    parent_id: Option<String>,
    loader_id: String,
}

impl Traffic {
    pub(super) fn began(&self, event: &NetworkEvent) {
        // An event stream never ends, and a worker's script (it has no loader) ends in the worker's own session.
        if event.r#type == "EventSource" || event.loader_id.is_empty() || self.0.borrow().by_id.len() >= MAX_IN_FLIGHT {
            return;
        }
        let (frame, loader) = (event.frame_id.clone(), event.loader_id.clone());
        let flight = Flight { frame, loader, last_heard: None, may_be_file: false };
        self.0.send_modify(|flights| drop(flights.by_id.insert(event.request_id.clone(), flight)));
    }

    pub(super) fn answered(&self, event: &NetworkEvent) {
        self.change(event, |flight| match event.r#type.as_str() {
            "Document" => flight.may_be_file = event.response.as_ref().is_some_and(|r| (200..204).contains(&r.status)),
            "Fetch" | "Media" | "Ping" | "Prefetch" | "Other" => flight.last_heard = Some(Instant::now()),
            _ => {}
        });
    }

    pub(super) fn received(&self, event: &NetworkEvent) {
        self.change(event, |flight| flight.last_heard = flight.last_heard.map(|_| Instant::now()));
    }

    fn change(&self, event: &NetworkEvent, change: impl FnOnce(&mut Flight)) {
        self.0.send_if_modified(|flights| flights.by_id.get_mut(&event.request_id).map(change).is_some());
    }

    /// Gives whether this was a navigation whose content became no document.
    pub(super) fn ended(&self, event: &NetworkEvent) -> bool {
        let mut ended = None;
        self.0.send_modify(|flights| {
            ended = flights.by_id.remove(&event.request_id);
            flights.last_end = Some(Instant::now());
        });
        ended.is_some_and(|flight| flight.may_be_file)
    }

    /// The requests of a document that has been replaced may end without an event.
    pub(super) fn committed(&self, Commit { frame }: Commit) {
        self.0.send_modify(|flights| {
            flights.by_id.retain(|_, flight| {
                let is_own = flight.loader == frame.loader_id;
                flight.may_be_file &= !is_own;
                is_own || (frame.parent_id.is_some() && flight.frame != frame.id)
            });
        });
    }

    pub(super) fn recount(&self) {
        self.0.send_modify(|_| {});
    }

    /// Returns once the page has loaded, and none of its frames has had a request in flight for a while.
    pub async fn idle(&self, page: &Page) -> Result<()> {
        let mut changes = self.0.subscribe();
        loop {
            page.until(|frames| frames.main().is_some_and(|main| main.load_state >= LoadState::Load)).await?;
            let frames: Vec<_> = page.frames().into_iter().map(|frame| frame.id).collect();
            let idle_at = changes.borrow_and_update().idle_at(&frames);
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(idle_at.unwrap_or_else(Instant::now)), if idle_at.is_some() => return Ok(()),
                ended = page.until(|_| false) => return ended,
            }
        }
    }
}

impl Flights {
    /// When the network counts as idle if nothing more happens, or nothing while an answer is due.
    fn idle_at(&self, frames: &[String]) -> Option<Instant> {
        let quiet = self.last_end.map_or_else(Instant::now, |end| end + QUIET);
        let mut live = self.by_id.values().filter(|flight| frames.contains(&flight.frame));
        live.try_fold(quiet, |latest, flight| Some(latest.max(flight.last_heard? + UNREAD_BODY)))
    }
}
