//! The owner's side: answers other processes' calls on the profiles that this one has claimed.

use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use serde::Serialize;
use tokio::net::UnixListener;
use tokio_util::sync::DropGuard;

use super::{
    Located, Outcome, RETRY_PAUSE, Role, SharedBrowser,
    address::{Address, Lock, is_same_user},
    may_launch,
    wire::{Connection, Greeting, Request, Rules, Verb},
};
use crate::action::Action;
use crate::contract::Reply;
use crate::profile::Profile;

/// This process's ownership of a profile. Each call in progress holds a reference.
pub(super) struct Claim {
    _listening: DropGuard,
    _lock: Lock,
}

/// The caller knows which it asked for.
#[derive(Serialize)]
#[serde(untagged)]
enum Response {
    Bare(Outcome),
    Reply(Reply),
    Located(Located),
}

impl SharedBrowser {
    /// Gives `None` if another process owns the profile.
    pub(super) fn claim(&self, profile: &str) -> io::Result<Option<Arc<Claim>>> {
        let Some((lock, listener)) = Address::new(&self.state_dir, profile).listen()? else { return Ok(None) };
        let listening = self.closing.child_token();
        tokio::spawn(listening.clone().run_until_cancelled_owned(accept(self.me.clone(), listener, profile.into())));
        let claim = Arc::new(Claim { _listening: listening.drop_guard(), _lock: lock });
        self.claims().insert(profile.into(), claim.clone());
        Ok(Some(claim))
    }

    /// Owns a profile until its browser is stopped or has had no call for `idle`. Returns at once if it has an owner.
    pub async fn own(&self, profile: Option<&str>, idle: Duration) -> Result<(), String> {
        // A named profile may be one that an import has yet to make.
        let profile = match profile {
            Some(name) => name.to_owned(),
            None => self.identify(None)?.name,
        };
        if self.claim(&profile).map_err(|error| self.unusable_folder(&error))?.is_none() {
            return Ok(());
        }
        loop {
            tokio::select! {
                () = self.closing.cancelled() => return Ok(()),
                () = self.used.notified() => {}
                () = tokio::time::sleep(idle) => if !self.is_in_use(&profile) { return Ok(()) },
            }
        }
    }

    fn is_in_use(&self, profile: &str) -> bool {
        self.claims().get(profile).is_some_and(|claim| Arc::strong_count(claim) > 1)
    }

    fn has_nothing_to_own(&self, profile: &str) -> bool {
        // A call may begin while the profile is asked.
        !self.is_in_use(profile)
            && !self.browser.profile(Some(profile)).is_ok_and(Profile::has_browser)
            && !self.is_in_use(profile)
    }

    async fn serve_call(&self, mut connection: Connection, profile: &str) -> Option<()> {
        let background = matches!(self.role, Role::Background);
        if !background && self.has_nothing_to_own(profile) {
            // The caller sees the connection close, and may then claim the profile.
            self.claims().remove(profile);
            return None;
        }
        let claim = self.claims().get(profile)?.clone();
        let rules = Rules::new(&self.settings, profile);
        connection.send(&Greeting { pid: std::process::id(), background, rules, takes_callers: true }).await?;
        let Request { asked, mut input } = Request::read(connection.receive().await?)?;
        let action = Action::of(&input);
        if action != Some(Action::ImportProfile) {
            input.insert("profile".into(), profile.into());
        }
        self.used.notify_one();
        let work = async {
            match asked {
                None => Response::Bare(self.call_here(input).await),
                Some((Verb::Call, caller)) => Response::Reply(Box::pin(self.browser.call_as(caller, input)).await),
                Some((Verb::Locate, caller)) => Response::Located(self.locate_here(caller, input).await),
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            _ = connection.receive::<()>() => return None,
        };
        self.used.notify_one();
        connection.send(&outcome).await;
        drop(claim);
        if background && (action == Some(Action::Stop) || (may_launch(action) && self.has_nothing_to_own(profile))) {
            self.closing.cancel();
        }
        Some(())
    }
}

async fn accept(owner: Weak<SharedBrowser>, listener: UnixListener, profile: String) {
    loop {
        match (listener.accept().await, owner.upgrade()) {
            (_, None) => return,
            (Ok((stream, _)), Some(owner)) if is_same_user(&stream) => {
                let profile = profile.clone();
                tokio::spawn(async move {
                    owner.closing.run_until_cancelled(owner.serve_call(Connection::new(stream), &profile)).await;
                });
            }
            _ => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
}
